"""The analysts' report: one HTML page, written again after every build and every health check."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packhouse import files, times
from packhouse.check import freshness
from packhouse.release import manifest as stored
from packhouse.report import runs
from packhouse.report.runs import Attempt, Checkup, Log
from packhouse.workspace import Workspace

__all__ = ["forget", "runs", "write"]


def write(workspace: Workspace, run: Attempt | Checkup | None = None) -> Path:
    """Add `run` to the log, write the page, and give its path."""
    with _log(workspace) as log:
        pointer = stored.current(workspace.state)
        if isinstance(run, Attempt):
            run.release = pointer.release if pointer else None
            log.add(run, freshness.readings(workspace.config, pointer, times.now()) if pointer else [])
        elif run and pointer and run.release == pointer.release:  # an older release's keys may have been erased since
            log.add(run, run.readings)
    return workspace.state.reports / "index.html"


def forget(workspace: Workspace) -> None:
    """Drop every message and key, and the local Airflow's logs, so that no erased id stays.

    Call it once a clean release is live.
    """
    with _log(workspace) as log:
        log.builds, log.checkup = [runs.bare(build) for build in log.builds], None
        shutil.rmtree(workspace.state.reports / "data-docs", ignore_errors=True)
        shutil.rmtree(workspace.state.airflow / "logs", ignore_errors=True)
        for draft in workspace.state.reports.glob(".*.draft"):
            draft.unlink()


@contextmanager
def _log(workspace: Workspace) -> Iterator[Log]:
    """The health check does not wait for a build's turn, so the report has a lock of its own."""
    from packhouse.report.page import render

    folder = workspace.state.reports
    workspace.state.create()
    folder.mkdir(exist_ok=True)
    with files.locked(folder / "lock"):
        if (log := files.recall(folder / "runs.json", Log)) is None:
            if (folder / "runs.json").exists():
                logging.getLogger(__name__).warning(
                    "%s is damaged. The report's log starts anew.", folder / "runs.json"
                )
            log = Log()
        yield log
        files.store(folder / "runs.json", log)
        files.write(folder / "index.html", render(workspace, log))
