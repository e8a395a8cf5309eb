"""Checking the live release. It never waits for a build."""

import time

import msgspec

from packhouse import publish, report, times
from packhouse.build.undo import remodelled
from packhouse.check import compiled, freshness, gates, results, suites, tables
from packhouse.check.results import Findings, Result
from packhouse.errors import PackhouseError
from packhouse.files import recall, store
from packhouse.model import dbt
from packhouse.model.warehouse import create
from packhouse.reader import Release
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer
from packhouse.report.runs import Checkup
from packhouse.workspace import Workspace

_WHOLE = "Every file is as it was published."


def check_live(workspace: Workspace) -> Checkup:
    """Records what it finds in the report, and marks the facts of a breached SLA stale."""
    state, config = workspace.state, workspace.config
    pointer = stored.required(state)
    try:
        release = Release(state, pointer.release, thorough=True)
    except (PackhouseError, OSError) as error:
        damaged = Result("release", _WHOLE, True, [f"{error} Run `packhouse build` or `packhouse rollback`."], rows=1)
        checkup = Checkup(times.now(), pointer.release, [damaged], freshness.readings(config, pointer, times.now()))
    else:
        readings = freshness.readings(config, pointer, times.now(), _seconds_to_catch_up(release))
        frames, sampled = gates.release_frames(release)
        rows = [msgspec.structs.asdict(one) | {"breached": int(one.breached)} for one in readings]
        frames["freshness"] = compiled.frame(rows, [*freshness.Reading.__struct_fields__, "breached"])
        live = gates.check_frames(workspace, release.manifest.plan, frames, "live")
        again = {result.suite for result in live}
        built = [result for result in _as_built(workspace, pointer, release) if result.suite not in again]
        found = [Result("release", _WHOLE, True, [], rows=len(release.manifest.files)), *built, *live]
        checkup = Checkup(times.now(), pointer.release, found, readings, sampled.packs)
    _mark_stale(workspace, checkup)
    report.write(workspace, checkup)
    return checkup


def _seconds_to_catch_up(release: Release) -> float | None:
    """A reader applies the journal before each answer, so the longest wait is that of one that has applied nothing."""
    if release.journal.position() <= release.graph.position:
        return None
    release.graph.count(["a running reader has its tokenizer loaded"])
    started = time.perf_counter()
    release.graph.catch_up()
    return time.perf_counter() - started


def _as_built(workspace: Workspace, pointer: Pointer, release: Release) -> list[Result]:
    """A release never changes, so neither does its graph's health. One that no build checked is measured once."""
    cached = workspace.state.cache / "findings.json"
    if findings := recall(release.folder / results.FILE, Findings):
        return findings.results
    if (known := recall(cached, dict[str, list[Result]])) and pointer.release in known:
        return known[pointer.release]
    with publish.free_turn(workspace.state) as free:
        if not free or stored.required(workspace.state) != pointer:
            return []
        store(cached, {pointer.release: (found := _measure(workspace, pointer))})
        return found


def _measure(workspace: Workspace, pointer: Pointer) -> list[Result]:
    measured = [*suites.GRAPH, "relation_health"]
    # Compared with itself, since no earlier build is there to differ from.
    with remodelled(workspace, pointer, pointer.restore_to, between=(times.LATEST, times.LATEST)) as candidate:
        plan = candidate.plan
        with candidate.opened() as warehouse:
            tables.load_limits(warehouse, workspace.config, plan)
            relations = [(name, 1.0) for name in plan.relation_types]
            create(warehouse, "inputs.relations", "relation varchar, max_dangling double", relations)
        dbt.build(workspace.state, candidate.folder, measured)
        with candidate.opened() as warehouse:
            frames = {table: tables.model_frame(warehouse, plan, table) for table in (*measured, "weight_health")}
    return gates.check_frames(workspace, plan, frames, "data")


def _mark_stale(workspace: Workspace, checkup: Checkup) -> None:
    """The other SLAs have their deadlines in the pointer already. A build in progress sets all of them anew."""
    with publish.free_turn(workspace.state) as free:
        pointer = stored.required(workspace.state)
        hot = [one.source for one in checkup.readings if one.sla == "hot" and one.breached]
        since = min([checkup.at, pointer.stale_after.get(hot[0], checkup.at)]) if hot else None
        marked = freshness.with_deadlines(workspace.config, pointer, since)
        if free and pointer.release == checkup.release and marked != pointer:
            stored.write(workspace.state.pointer, marked)
