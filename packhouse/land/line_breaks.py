"""Telling that a text file is cut off: it lacks the last line break that its earlier deliveries had.

`1250` cut to `12` is still a valid cell, so nothing in the file itself shows the cut.
"""

from collections.abc import Mapping

from packhouse.errors import DataError
from packhouse.files import digest, recall, store
from packhouse.land.job import Job
from packhouse.land.receipt import Landed
from packhouse.state import State

LineBreaks = dict[str, bool]
"""For the digest of each file's name: whether the file ended in a line break."""
_FILE = "line-breaks.json"
"""Beside the landed copies and not among them, since those are deleted after an erasure."""


def remembered(state: State) -> dict[str, LineBreaks]:
    return recall(state.folder / _FILE, dict[str, LineBreaks]) or {}


def remember(state: State, before: dict[str, LineBreaks], landed: Mapping[str, Landed]) -> None:
    """An empty delivery says nothing of how the exporter ends its files, so the last one stands."""
    now = {name: seen for name, one in landed.items() if (seen := one.line_breaks or before.get(name))}
    if now != before:
        store(state.folder / _FILE, now)


def check(job: Job, file: str, ends_in_line_break: bool) -> LineBreaks:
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
