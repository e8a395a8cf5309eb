"""Read the memory-mapped tables that the compiler writes for questions."""

from bisect import bisect_left
from pathlib import Path
from typing import Literal, get_args

import msgspec

from packhouse.release import mapped_arrays
from packhouse.release.graph import Rows

FOLDER = "questions"
IntentTag = Literal["rule", "procedure", "definition"]
TAG_BITS: dict[str, int] = {tag: 1 << place for place, tag in enumerate(get_args(IntentTag))}


class CustomIntent(msgspec.Struct, frozen=True):
    name: str
    phrases: tuple[str, ...]
    keyword_weight: float | None
    tags: tuple[str, ...]
    archive: bool


class Term(msgspec.Struct, frozen=True, array_like=True):
    names: list[str]
    passage: int
    """The place of its definition."""


class GroupedRows:
    """Rows that are sorted by an owner, and looked up by it."""

    def __init__(self, folder: Path, name: str) -> None:
        self._starts, self._rows = (
            mapped_arrays.open_integers(folder, f"{name}.starts"),
            mapped_arrays.open_array(folder, f"{name}.rows"),
        )

    def __getitem__(self, owner: int) -> Rows:
        return self._rows[self._starts[owner] : self._starts[owner + 1]]


class Lexicon:
    """Normalised names, each with its rows."""

    def __init__(self, folder: Path, name: str) -> None:
        self.names, self.groups = mapped_arrays.MappedStrings(folder, name), GroupedRows(folder, name)

    def look_up(self, name: str) -> bool | None:
        """Return True for a whole name, False for the start of one, and None otherwise."""
        place = bisect_left(self.names, name)
        if place == len(self.names) or not (following := self.names[place]).startswith(name):
            return None
        return following == name
