"""Checks the live release, for `packhouse check` and the `health` DAG. It never waits for a build."""

import time

import msgspec

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.files import load_cached, save_cached
from packhouse.errors import PackhouseError
from packhouse.integrations.object_storage.ownership import require_latest
from packhouse.integrations.object_storage.upload import is_unsent
from packhouse.pipeline import publish, report
from packhouse.pipeline.check import compiled_frames, freshness, gates, results, suites, warehouse_frames
from packhouse.pipeline.check.results import CheckResult, ReleaseChecks, refusal_reasons
from packhouse.pipeline.model import dbt
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.operations.undo import candidate_from_history
from packhouse.pipeline.report import release_profile
from packhouse.pipeline.report.run_log import HealthRun
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer

_NOT_MEASURED = CheckResult(
    "release",
    "The graph of the live release has been checked.",
    False,
    ["The graph was not checked, because a build is running or this host only mirrors. Run `packhouse check` again."],
    rows=1,
    failure="The graph was not checked.",
)
_NOT_UPLOADED = CheckResult(
    "release",
    "The store has the live release.",
    True,
    ["The upload to `store` failed, so other hosts may serve an earlier release, with its access rules. See the log."],
    rows=1,
    failure="The store lacks the live release.",
)


def check_live_release(workspace: Workspace) -> HealthRun:
    """Check the live release and the SLAs, record the results for the report, and mark late sources stale."""
    state, config = workspace.state, workspace.config
    require_latest(state)
    pointer = stored.require_pointer(state)
    try:
        release = OpenRelease(state, pointer.release, thorough=True)
    except (PackhouseError, OSError) as error:
        damaged = results.release_files(str(error))
        checkup = HealthRun(
            times.now(), pointer.release, [damaged], freshness.sla_statuses(config, pointer, times.now())
        )
    else:
        readings = freshness.sla_statuses(config, pointer, times.now(), _seconds_to_catch_up(release))
        frames, sampled = gates.release_frames(release)
        rows = [msgspec.structs.asdict(one) | {"breached": int(one.breached)} for one in readings]
        frames["freshness"] = compiled_frames.make_frame(rows, [*freshness.SlaStatus.__struct_fields__, "breached"])
        live = gates.check_frames(workspace, release.manifest.plan, frames, "live")
        again = {result.suite for result in live}
        history = [] if state.mirrored.exists() else [_history(workspace, pointer)]
        as_built = [] if refusal_reasons(history) else _as_built(workspace, pointer, release)
        built = [result for result in as_built if result.suite not in again]
        built = results.with_warnings(built, release_profile.read(release.folder).kept.warnings)
        found = [results.release_files(files=len(release.manifest.files)), *history, *built, *live]
        checkup = HealthRun(times.now(), pointer.release, found, readings, sampled.packs)
    # Releasing the publishing lock finishes any interrupted upload. If a build holds it, that build may be uploading.
    if _mark_stale(workspace, checkup) and is_unsent(state):
        checkup.results.append(_NOT_UPLOADED)
    report.write(workspace.root, checkup, config)
    return checkup


def _history(workspace: Workspace, pointer: Pointer) -> CheckResult:
    result = CheckResult("release", "History can be opened.", True, [], rows=1, failure="History cannot be opened.")
    try:
        house.open_history(workspace.state.history / pointer.history).close()
    except PackhouseError as error:
        if stored.require_pointer(workspace.state).history == pointer.history:  # or else a build has just replaced it
            result.problems.append(str(error))
    return result


def _seconds_to_catch_up(release: OpenRelease) -> float | None:
    """Time how long a new reader takes to apply all live events, which is the longest that one can take to show."""
    if release.journal.position() <= release.graph.position:
        return None
    release.graph.count(["a running reader has its tokenizer loaded"])
    started = time.perf_counter()
    release.graph.catch_up()
    return time.perf_counter() - started


def _as_built(workspace: Workspace, pointer: Pointer, release: OpenRelease) -> list[CheckResult]:
    """Return the graph checks from the release's build. If it was published without checks, run them once now."""
    cached = workspace.state.cache / "findings.json"
    key = f"{pointer.release}@{release.manifest.at}"  # a restored backup gives a release's number out again
    if findings := load_cached(release.folder / results.FILE, ReleaseChecks):
        return findings.results
    if (known := load_cached(cached, dict[str, list[CheckResult]])) and key in known:
        return known[key]
    with publish.try_publishing_lock(workspace.state) as free:
        if not free or stored.require_pointer(workspace.state) != pointer:
            return [_NOT_MEASURED]
        save_cached(cached, {key: (found := _measure(workspace, pointer))})
        return found


def _measure(workspace: Workspace, pointer: Pointer) -> list[CheckResult]:
    measured = [*suites.GRAPH, "relation_health", "reference_health"]
    # Compared with itself, since no earlier build is there to differ from.
    with candidate_from_history(
        workspace, pointer, pointer.restore_to, between=(times.LATEST, times.LATEST)
    ) as candidate:
        plan = candidate.plan
        with candidate.opened() as warehouse:
            warehouse_frames.load_limits(warehouse, workspace.config, plan)
            relations = [(name, 1.0) for name in plan.relation_types]
            house.create_table(warehouse, "inputs.relations", "relation varchar, max_dangling double", relations)
        dbt.build(workspace.state, candidate.folder, measured)
        with candidate.opened() as warehouse:
            frames = {
                table: warehouse_frames.model_frame(warehouse, plan, table) for table in (*measured, "weight_health")
            }
    return gates.check_frames(workspace, plan, frames, "data")


def _mark_stale(workspace: Workspace, checkup: HealthRun) -> bool:
    """Record a breach of the hot SLA in the pointer, and return whether the build lock was free.

    A running build resets every deadline anyway. The other SLAs already have their deadlines in the pointer.
    """
    with publish.try_publishing_lock(workspace.state) as free:
        pointer = stored.require_pointer(workspace.state)
        hot = [one.source for one in checkup.readings if one.sla == "hot" and one.breached]
        since = min([checkup.at, pointer.stale_after.get(hot[0], checkup.at)]) if hot else None
        marked = freshness.with_deadlines(workspace.config, pointer, since)
        if free and pointer.release == checkup.release and marked != pointer:
            stored.write(workspace.state.pointer, marked)
        return free
