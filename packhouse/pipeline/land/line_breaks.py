"""Detects a truncated text file, by the absence of a final line break that earlier deliveries had.

Nothing else in the file shows the cut: `1250` cut to `12` is still a valid cell.
"""

from collections.abc import Mapping

from packhouse.config import Workspace
from packhouse.core.files import digest, load_cached, save_cached
from packhouse.core.state_paths import StatePaths
from packhouse.errors import DataError
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.release.manifest import read_pointer

LineBreaks = dict[str, bool]
"""For the digest of each file's name: whether the file ended in a line break."""
_FILE = "line-breaks.json"
"""The file is kept outside the folder of landed copies, since those are deleted after an erasure."""


def load_line_breaks(state: StatePaths) -> dict[str, LineBreaks]:
    """Load, for each source, whether its files ended in a line break last time."""
    return load_cached(state.folder / _FILE, dict[str, LineBreaks]) or {}


def save_line_breaks(state: StatePaths, before: dict[str, LineBreaks], landed: Mapping[str, LandedSource]) -> None:
    """Save whether each source's files ended in a line break. An empty delivery leaves the previous record in place."""
    now = {name: seen for name, one in landed.items() if (seen := one.line_breaks or before.get(name))}
    if now != before:
        save_cached(state.folder / _FILE, now)


def built_without_record(workspace: Workspace, recorded: Mapping[str, LineBreaks]) -> dict[str, int]:
    """Return the sources that Packhouse 0.2.0 built last, each with the time of that build in nanoseconds."""
    pointer = read_pointer(workspace.state)
    if not (pointer and (history := workspace.state.history / pointer.history).is_file()):
        return {}
    names = (name for name, one in pointer.arrivals.items() if one.accepted is None and name not in recorded)
    return dict.fromkeys(names, history.stat().st_mtime_ns)


def check(job: LandJob, file: str, ends_in_line_break: bool) -> LineBreaks:
    """Reject the file if it seems to be truncated, and otherwise return what to record about it."""
    name, rule, before = digest(file), job.source.last_line_break, job.line_breaks
    if not ends_in_line_break and rule != "optional":
        setting = job.setting("last_line_break")
        if rule == "required" or before.get(name, bool(before) and all(before.values())):
            reason = f"`{setting}` requires one" if rule == "required" else "earlier deliveries did"
            raise DataError(
                f"{job.at(file)}: the file does not end in a line break, although {reason}, so it seems to be cut "
                f"off. Export or copy it again. If it is whole, end its last line, or set `{setting}: optional`."
            )
        if file in job.unverified_files:
            raise DataError(
                f"{job.at(file)}: the file does not end in a line break, so it may be cut off. It has changed since "
                "the last build, and Packhouse 0.2.0 did not record how it ended then. Export or copy it again. If "
                f"it is whole, end its last line, or set `{setting}: optional` for one build."
            )
    return {name: ends_in_line_break}
