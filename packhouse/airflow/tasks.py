"""The Packhouse side of a task, which runs in a subprocess and needs no Airflow."""

import logging
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, cast

import msgspec

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.stages import ALERTED, STAGES, Stage
from packhouse.errors import ConfigError, DataError, PackhouseError, Refused
from packhouse.integrations import sync
from packhouse.integrations.object_storage.ownership import require_latest
from packhouse.pipeline import report
from packhouse.pipeline.check import refusal_reasons
from packhouse.pipeline.publish.first_build import require_first_build
from packhouse.pipeline.report.run_log import HealthRun
from packhouse.pipeline.runner import document_backlog, relearn_step
from packhouse.pipeline.runner.build import build
from packhouse.pipeline.upkeep import agent_state as agents
from packhouse.pipeline.upkeep import releases
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)


class TaskResult(msgspec.Struct):
    """What a task's subprocess reports back to Airflow."""

    status: Literal["done", "idle", "retry", "final", "known"]
    """`idle` means that later tasks have nothing to do. `known` is a failure that has already been alerted."""
    message: str = ""


def run_task(
    root: Path, name: str, *, scheduled: bool = True, at: str | None = None, allow_loss: Collection[str] = ()
) -> TaskResult:
    """Run the stage that an Airflow task names, and report how it ended."""
    try:
        is_build = name in STAGES and not (name == "relearn" and scheduled)
        with report.recording_failure(root) if is_build else nullcontext():
            workspace = Workspace.open(root)
            clock = _parse_clock(workspace, at) if is_build else None
        if name == "health":
            return _health(workspace)
        if name == "fold":
            releases.fold_journal(workspace)
        elif name == "prune":
            releases.prune_releases(workspace)
            if workspace.state.pointer.exists():
                agents.delete_expired(workspace)
        elif name == "relearn" and scheduled:
            return _nightly(workspace)
        elif name == "embed":
            if not (workspace.config.documents and document_backlog.prepare_documents(workspace)):
                return TaskResult("idle", "No document has changed.")
        else:
            return _stage(workspace, cast("Stage", name), scheduled, clock, allow_loss)
    except PackhouseError as error:
        return TaskResult("final" if isinstance(error, ConfigError | DataError | Refused) else "retry", str(error))
    return TaskResult("done")


def _parse_clock(workspace: Workspace, at: str | None) -> int | None:
    try:
        return times.parse(at, workspace.config.zone) if at else None
    except ValueError:
        raise ConfigError("at: write a date, or a time such as 2024-05-22T12:00:00Z.") from None


def _stage(
    workspace: Workspace, name: Stage, scheduled: bool, clock: int | None, allow_loss: Collection[str]
) -> TaskResult:
    reuse = name != "land"
    outcome = build(
        workspace, at=clock, allow_loss=allow_loss, through=name, run="airflow", scheduled=scheduled, reuse=reuse
    )
    for line in () if outcome.unfinished else outcome.describe():
        log.info("%s", line)
    if outcome.unfinished or outcome.published:
        return TaskResult("done")
    return TaskResult("idle", f"Nothing has changed. Release {outcome.release} is still live.")


def _nightly(workspace: Workspace) -> TaskResult:
    try:
        if workspace.config.causes and relearn_step.prepare_weights(workspace):
            return TaskResult("done")
        return TaskResult("idle", "There are no `causes`, or no events that were not learned from.")
    finally:  # a failed Spark job must not let sessions expire before their memories are extracted
        if workspace.state.pointer.exists():
            agents.run_nightly(workspace)


def _health(workspace: Workspace) -> TaskResult:
    require_latest(workspace.state)
    if not stored.read_pointer(workspace.state):
        require_first_build(workspace.state)
        return TaskResult("idle", "Nothing is published yet.")
    from packhouse.pipeline.check.health import check_live_release

    behind = sync.sync_services(workspace.config, workspace.state)
    alerted, checkup = workspace.state.reports / ALERTED, check_live_release(workspace)
    before = set(alerted.read_text().splitlines()) if alerted.exists() else set()
    alerted.write_text("\n".join(failing := _failures(checkup) | behind.keys()))
    if not failing:
        return TaskResult("done")
    reasons = [*refusal_reasons(checkup.results), *behind.values()]
    message = "\n".join([f"Release {checkup.release} is unwell.", *(f"- {reason}" for reason in reasons)])
    return TaskResult("known" if failing <= before else "final", message)


def _failures(checkup: HealthRun) -> set[str]:
    failing = {result.description for result in checkup.results if result.stops and result.problems}
    return failing | {report.run_log.series_name(reading) for reading in checkup.readings if reading.breached}
