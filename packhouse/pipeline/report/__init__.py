"""The analysts' report: one HTML page, written again after every build and every health check."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packhouse.config import Workspace
from packhouse.core import files, times
from packhouse.pipeline.check import freshness
from packhouse.pipeline.report import run_log
from packhouse.pipeline.report.run_log import BuildRun, HealthRun, RunLog
from packhouse.release import manifest as stored

__all__ = ["remove_messages_and_keys", "run_log", "write"]


def write(workspace: Workspace, run: BuildRun | HealthRun | None = None) -> Path:
    """Add `run` to the log, write the page, and give its path."""
    with _log(workspace) as log:
        pointer = stored.read_pointer(workspace.state)
        if isinstance(run, BuildRun):
            run.release = pointer.release if pointer else None
            log.add(run, freshness.sla_statuses(workspace.config, pointer, times.now()) if pointer else [])
        elif run and pointer and run.release == pointer.release:  # an older release's keys may have been erased since
            log.add(run, run.readings)
    return workspace.state.reports / "index.html"


def remove_messages_and_keys(workspace: Workspace) -> None:
    """Drop every message and key, and the local Airflow's logs, so that no erased id stays.

    Call it once a clean release is live.
    """
    with _log(workspace) as log:
        log.builds, log.checkup = [run_log.without_details(build) for build in log.builds], None
        shutil.rmtree(workspace.state.reports / "data-docs", ignore_errors=True)
        shutil.rmtree(workspace.state.airflow / "logs", ignore_errors=True)
        for draft in workspace.state.reports.glob(".*.draft"):
            draft.unlink()


@contextmanager
def _log(workspace: Workspace) -> Iterator[RunLog]:
    """The health check does not wait for the build lock, so the report has a lock of its own."""
    from packhouse.pipeline.report.page import render

    folder = workspace.state.reports
    workspace.state.create()
    folder.mkdir(exist_ok=True)
    with files.file_lock(folder / "lock"):
        if (log := files.load_cached(folder / "runs.json", RunLog)) is None:
            if (folder / "runs.json").exists():
                logging.getLogger(__name__).warning(
                    "%s is damaged. The report's log starts anew.", folder / "runs.json"
                )
            log = RunLog()
        yield log
        files.save_cached(folder / "runs.json", log)
        files.write_atomically(folder / "index.html", render(workspace, log))
