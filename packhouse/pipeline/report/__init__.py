"""The analysts' report: one HTML page, written after every build, every health check and every move of the pointer."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from click import UsageError

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.core import files, times
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline.check import freshness
from packhouse.pipeline.report import pending_preview, run_log
from packhouse.pipeline.report.run_log import BuildRun, HealthRun, RunLog
from packhouse.release import manifest as stored

__all__ = [
    "describe_error",
    "follow_pointer",
    "recording_failure",
    "remove_messages_and_keys",
    "run_log",
    "try_to_write",
    "write",
]

_logger = logging.getLogger(__name__)


def write(root: Path, run: BuildRun | HealthRun | None = None, config: Config | None = None) -> Path:
    """Add `run` to the log, write the page, and return its path.

    Without `config`, packhouse.yml is read. The page is written even if that file or the pointer is damaged.
    """
    state, pointer = StatePaths.of(root), None
    with suppress(PackhouseError):
        config = config or Workspace.open(root).config
    with _log(state, config) as log:
        with suppress(PackhouseError):
            pointer = stored.read_pointer(state)
        if isinstance(run, BuildRun):
            run.release = pointer.release if pointer else None
            log.add(run, freshness.sla_statuses(config, pointer, times.now()) if config and pointer else [])
        elif run and pointer and run.release == pointer.release:  # an older release's keys may have been erased since
            log.add(run, run.readings)
    return state.reports / "index.html"


def try_to_write(root: Path, run: BuildRun | None = None, config: Config | None = None) -> None:
    """Write the page after something whose own outcome matters more. If that fails, delete the outdated page."""
    try:
        page = write(root, run, config)
    except (PackhouseError, OSError) as error:
        _logger.warning("The report could not be written: %s", error)
        with suppress(OSError):
            (StatePaths.of(root).reports / "index.html").unlink()
    else:
        if run:
            _logger.info("Report: %s", page)


def follow_pointer(state: StatePaths) -> None:
    """Write the page again if the pointer has changed since it was last written."""
    log = files.load_cached(state.reports / "runs.json", RunLog) or RunLog()
    if state.pointer.exists() and log.pointer != files.file_digest(state.pointer):
        try_to_write(state.folder.parent)


@contextmanager
def recording_failure(root: Path) -> Iterator[None]:
    """Report an error in the block, which prepares a build, as a failed build."""
    started = times.now()
    try:
        yield
    except Exception as error:
        if StatePaths.of(root).folder.is_dir():  # or else there is no report to correct, and maybe no workspace
            try_to_write(root, BuildRun(started, (times.now() - started) / 1e6, "failed", describe_error(error)))
        raise


def describe_error(error: Exception) -> str:
    """Return what the page may say of an error. A library's message may quote a value, so it is left out."""
    if isinstance(error, UsageError):
        return error.format_message()
    return str(error) if isinstance(error, PackhouseError) else f"{type(error).__name__}. See the build's log."


def remove_messages_and_keys(workspace: Workspace) -> None:
    """Drop every message, key and value, and the local Airflow's logs, so that no erased id stays.

    Call it once a clean release is live.
    """
    state = workspace.state
    with _log(state, workspace.config) as log:
        log.builds, log.checkup = [run_log.without_details(build) for build in log.builds], None
        pending_preview.path(state).unlink(missing_ok=True)
        shutil.rmtree(state.reports / "data-docs", ignore_errors=True)
        shutil.rmtree(state.airflow / "logs", ignore_errors=True)
        for draft in state.reports.glob(".*.draft"):
            draft.unlink()


@contextmanager
def _log(state: StatePaths, config: Config | None) -> Iterator[RunLog]:
    """Open the log, and on exit save it and write the page.

    The health check does not wait for the build lock, so the report has a lock of its own.
    """
    from packhouse.pipeline.report.page import render

    folder = state.reports
    state.create()
    folder.mkdir(exist_ok=True)
    with files.file_lock(folder / "lock"):
        if (log := files.load_cached(folder / "runs.json", RunLog)) is None:
            if (folder / "runs.json").exists():
                _logger.warning("%s is damaged. The report's log starts anew.", folder / "runs.json")
            log = RunLog()
        log.name = config.name if config else log.name
        yield log
        # Hashed before the page reads it, and saved after the page is written, so that no move is missed.
        shown = files.file_digest(state.pointer) if state.pointer.exists() else ""
        log.pointer = ""
        try:
            files.write_atomically(folder / "index.html", render(state, config, log))
            log.pointer = shown
        finally:
            files.save_cached(folder / "runs.json", log)
