"""Works out which version of a document is in force at each time."""

from collections.abc import Sequence
from typing import NamedTuple

from packhouse.core.times import FOREVER


class Version(NamedTuple):
    """One row of the document snapshot, which the builds from `valid_from` until `valid_to` saw."""

    edition: str
    effective_from: int | None
    valid_from: int
    valid_to: int


class ValidInterval(NamedTuple):
    """A period during which one version of a document is in force."""

    in_force_from: int
    in_force_to: int
    version: int
    """An index into the versions."""


def valid_intervals(versions: Sequence[Version]) -> list[ValidInterval]:
    """Return the periods of one document's versions, in order and without overlaps.

    It replays the builds. Each build decides the whole future from the files that it saw, and changes the past only for
    a date that no earlier build saw.
    """
    spans: list[ValidInterval] = []
    dates_seen: set[tuple[str, int | None]] = set()
    for build in sorted({at for one in versions for at in (one.valid_from, one.valid_to)} - {FOREVER}):
        present = sorted(
            (one.valid_from if one.effective_from is None else one.effective_from, one.edition, index)
            for index, one in enumerate(versions)
            if one.valid_from <= build < one.valid_to
        )
        holder = next((span.version for span in spans if span.in_force_from < build <= span.in_force_to), None)
        spans = _clear(spans, build, FOREVER)
        if present and present[0][0] > build and holder is not None:
            # Only future texts are left. The old one stays if they replaced it, and not if it was just deleted.
            replaced = any(versions[index].valid_from == build for _, _, index in present)
            if replaced or versions[holder].valid_to < build:
                spans.append(ValidInterval(build, present[0][0], holder))
        for (start, edition, index), end in zip(present, [*(one[0] for one in present[1:]), FOREVER], strict=False):
            if (edition, versions[index].effective_from) in dates_seen:
                start = max(start, build)
            dates_seen.add((edition, versions[index].effective_from))
            if start < end:
                spans = [*_clear(spans, start, end), ValidInterval(start, end, index)]
    return sorted(spans)


def _clear(spans: list[ValidInterval], start: int, end: int) -> list[ValidInterval]:
    before = [
        ValidInterval(in_force_from, min(in_force_to, start), version)
        for in_force_from, in_force_to, version in spans
        if in_force_from < start
    ]
    return before + [
        ValidInterval(max(in_force_from, end), in_force_to, version)
        for in_force_from, in_force_to, version in spans
        if in_force_to > end
    ]
