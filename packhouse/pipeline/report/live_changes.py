"""Records how the live release differs from the one that was live before it, in counts."""

import logging
import re
from collections import Counter

import msgspec

from packhouse.core import files
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline.report.release_profile import Change
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)
_FILE = "changes.json"


class LiveChanges(msgspec.Struct):
    """What changed for agents when `release` replaced `previous`."""

    previous: str | None
    release: str
    changes: list[Change]


def record(state: StatePaths, previous: str | None, release: str, measured: list[Change] | None = None) -> None:
    """Save the changes, just after the pointer has moved. Unless they were `measured`, compare the two releases.

    The move is already committed, so a failure here only leaves the changes unrecorded.
    """
    if previous == release:
        return
    try:
        (state.reports / _FILE).unlink(missing_ok=True)
        changes = _compare(state, previous, release) if previous and measured is None else measured or []
        state.reports.mkdir(exist_ok=True)
        files.save_cached(state.reports / _FILE, LiveChanges(previous, release, changes))
    except (PackhouseError, OSError) as error:
        log.info("The report will not say what changed. %s", error)


def read(state: StatePaths, release: str) -> LiveChanges | None:
    """Return the changes that made `release` live, or None if they were not recorded."""
    found = files.load_cached(state.reports / _FILE, LiveChanges)
    return found if found and found.release == release else None


def _compare(state: StatePaths, previous: str, release: str) -> list[Change]:
    from packhouse.pipeline.operations.release_diff import diff

    stored.verify_files(state.releases / previous, stored.read_manifest(state, previous), content=True)
    counted = Counter[tuple[str, str, str]]()
    for one in diff(state, previous, release, with_erased=True):
        if one.kind == "edge":
            subject = one.part[1:].partition("-> ")[0]
        else:
            subject = one.id if one.kind == "policy" else re.split("[:/]", one.id.removeprefix("doc:"))[0]
        counted[one.kind, subject, one.change] += 1
    return [Change(*change, count) for change, count in sorted(counted.items())]
