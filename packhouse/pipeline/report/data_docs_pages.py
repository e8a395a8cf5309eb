"""Keeps the Data Docs of recent runs, and picks those of the results that the report shows."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packhouse.core import files
from packhouse.core.state_paths import StatePaths
from packhouse.pipeline.check.results import CheckResult

PAGES = ("data", "packs", "live")
_KEPT_RUNS = 10


def run_path(state: StatePaths, page: str) -> Path:
    """Return the path that each run of `page` is named after."""
    return state.reports / "data-docs" / "runs" / f"{page}.html"


def select(state: StatePaths, results: Iterable[CheckResult]) -> dict[str, tuple[str, bytes]]:
    """Make each page in `data-docs/` that of the last of `results` to have one, and delete the others.

    Returns, by page, the name of its run and its content.
    """
    names = list(dict.fromkeys(result.data_docs for result in results))
    wanted, found = {name.partition("-")[0]: name for name in names}, {}
    for page in PAGES:
        runs = run_path(state, page).parent
        shown = runs.with_name(f"{page}.html")
        if page in wanted and (run := runs / f"{wanted[page]}.html").exists():
            found[page] = wanted[page], run.read_bytes()
            if not shown.exists() or shown.read_bytes() != found[page][1]:
                files.write_atomically(shown, found[page][1])
        else:
            shown.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # an erasure is deleting them
            for old in sorted(runs.glob(f"{page}-*.html"), key=lambda path: path.stat().st_mtime)[:-_KEPT_RUNS]:
                if old.stem not in names:
                    old.unlink()
    return found
