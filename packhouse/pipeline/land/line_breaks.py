"""Telling that a text file is cut off: it lacks the last line break that its earlier deliveries had.

`1250` cut to `12` is still a valid cell, so nothing in the file itself shows the cut.
"""

from collections.abc import Mapping

from packhouse.core.files import digest, load_cached, save_cached
from packhouse.core.state_paths import StatePaths
from packhouse.errors import DataError
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource

LineBreaks = dict[str, bool]
"""For the digest of each file's name: whether the file ended in a line break."""
_FILE = "line-breaks.json"
"""Beside the landed copies and not among them, since those are deleted after an erasure."""


def remembered(state: StatePaths) -> dict[str, LineBreaks]:
    return load_cached(state.folder / _FILE, dict[str, LineBreaks]) or {}


def remember(state: StatePaths, before: dict[str, LineBreaks], landed: Mapping[str, LandedSource]) -> None:
    """An empty delivery says nothing of how the exporter ends its files, so the last one stands."""
    now = {name: seen for name, one in landed.items() if (seen := one.line_breaks or before.get(name))}
    if now != before:
        save_cached(state.folder / _FILE, now)


def check(job: LandJob, file: str, ends_in_line_break: bool) -> LineBreaks:
    """Refuse the file if it seems to be cut off. Returns what to remember about it."""
    name, rule, before = digest(file), job.source.last_line_break, job.line_breaks
    if not ends_in_line_break and rule != "optional":
        setting = job.setting("last_line_break")
        if rule == "required" or before.get(name, bool(before) and all(before.values())):
            reason = f"`{setting}` requires one" if rule == "required" else "earlier deliveries did"
            raise DataError(
                f"{job.at(file)}: the file does not end in a line break, although {reason}, so it seems to be cut "
                f"off. Export or copy it again. If it is whole, end its last line, or set `{setting}: optional`."
            )
    return {name: ends_in_line_break}
