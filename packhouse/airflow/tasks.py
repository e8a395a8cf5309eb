"""Packhouse's side of a task. It needs no Airflow."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Literal, cast

import msgspec

from packhouse import report, services, times
from packhouse.agent import upkeep as agents
from packhouse.build import backlog, build, relearning, upkeep
from packhouse.check import refusal_reasons
from packhouse.errors import ConfigError, DataError, PackhouseError, Refused
from packhouse.publish.first import require_first_build
from packhouse.release import manifest as stored
from packhouse.report.runs import Checkup
from packhouse.stages import ALERTED, Stage
from packhouse.store.lineage import require_latest
from packhouse.workspace import Workspace

log = logging.getLogger(__name__)


class Ending(msgspec.Struct):
    status: Literal["done", "idle", "retry", "final", "known"]
    """With `idle`, what follows has nothing to do. A `known` failure has been alerted."""
    message: str = ""


def perform(
    root: Path, name: str, *, scheduled: bool = True, at: str | None = None, allow_loss: Collection[str] = ()
) -> Ending:
    try:
        workspace = Workspace.open(root)
        if name == "health":
            return _health(workspace)
        if name == "fold":
            upkeep.fold_journal(workspace)
        elif name == "prune":
            upkeep.prune_releases(workspace)
            if workspace.state.pointer.exists():
                agents.upkeep(workspace)
        elif name == "relearn" and scheduled:
            return _nightly(workspace)
        elif name == "embed":
            if not (workspace.config.documents and backlog.prepare(workspace)):
                return Ending("idle", "No document has changed.")
        else:
            return _stage(workspace, cast("Stage", name), scheduled, at, allow_loss)
    except PackhouseError as error:
        return Ending("final" if isinstance(error, ConfigError | DataError | Refused) else "retry", str(error))
    return Ending("done")


def _stage(workspace: Workspace, name: Stage, scheduled: bool, at: str | None, allow_loss: Collection[str]) -> Ending:
    try:
        clock = times.parse(at, workspace.config.zone) if at else None
    except ValueError:
        raise ConfigError("at: write a date, or a time such as 2024-05-22T12:00:00Z.") from None
    reuse = name != "land"
    outcome = build(
        workspace, at=clock, allow_loss=allow_loss, through=name, run="airflow", scheduled=scheduled, reuse=reuse
    )
    for warning in () if outcome.unfinished else outcome.warnings:
        log.warning("Warning: %s", warning)
    if outcome.unfinished or outcome.published:
        return Ending("done")
    return Ending("idle", f"Nothing has changed. Release {outcome.release} is still live.")


def _nightly(workspace: Workspace) -> Ending:
    try:
        if workspace.config.causes and relearning.prepare(workspace):
            return Ending("done")
        return Ending("idle", "There are no `causes`, or no events that were not learned from.")
    finally:  # a failed Spark job must not let sessions expire before their memories are extracted
        if workspace.state.pointer.exists():
            agents.nightly(workspace)


def _health(workspace: Workspace) -> Ending:
    require_latest(workspace.state)
    if not stored.current(workspace.state):
        require_first_build(workspace.state)
        return Ending("idle", "Nothing is published yet.")
    from packhouse.check.health import check_live

    behind = services.follow(workspace.config, workspace.state)
    alerted, checkup = workspace.state.reports / ALERTED, check_live(workspace)
    before = set(alerted.read_text().splitlines()) if alerted.exists() else set()
    alerted.write_text("\n".join(failing := _failures(checkup) | behind.keys()))
    if not failing:
        return Ending("done")
    reasons = [*refusal_reasons(checkup.results), *behind.values()]
    message = "\n".join([f"Release {checkup.release} is unwell.", *(f"- {reason}" for reason in reasons)])
    return Ending("known" if failing <= before else "final", message)


def _failures(checkup: Checkup) -> set[str]:
    failing = {result.description for result in checkup.results if result.stops and result.problems}
    return failing | {report.runs.series(reading) for reading in checkup.readings if reading.breached}
