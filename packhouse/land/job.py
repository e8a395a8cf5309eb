"""Everything that the landing of one source needs to know."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packhouse.decisions.selection import Selection
from packhouse.errors import DataError
from packhouse.workspace.config import Role, Use
from packhouse.workspace.sources import Source

UNSEEN = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
"""Marks of no width, which cling to what is pasted from a web page or a phone."""


class Unsettled(DataError):
    """The source would land with one of these settings. `types` is about the column."""

    def __init__(self, message: str, *settings: str, column: str = "") -> None:
        super().__init__(message)
        self.settings, self.column = settings, column


def fold(header: str) -> str:
    """The form in which headers are compared: letter case, and spaces or underscores, make no difference."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", header).strip(UNSEEN).strip().casefold())


@dataclass(frozen=True)
class Job:
    name: str
    source: Source
    root: Path
    timezone: str
    uses: list[Use] = field(default_factory=list)
    passed_keys: list[str] = field(default_factory=list)
    """Folded names of columns that a sql source may pass on as keys."""
    restricted: list[str] = field(default_factory=list)
    """Folded names of columns whose values no message may quote."""
    discreet: bool = True
    """Whether restricted values may lie in any column: they have passed through SQL, or no mapping says yet."""
    decisions: Selection | None = None
    """Of a journal source."""
    columns: frozenset[str] | None = None
    """Folded names of the columns to land, or None for all."""
    line_breaks: dict[str, bool] = field(default_factory=dict)
    """For the digest of each file's name in the last delivery: whether the file ended in a line break."""

    @property
    def delta_folder(self) -> Path:
        return self.root / Path(self.source.delta or "").expanduser()

    def lands(self, header: str) -> bool:
        return self.columns is None or fold(header) in self.columns

    @cached_property
    def named(self) -> list[Use]:
        """The mapping's uses, and then the columns under `types`."""
        return [*self.uses, *(Use(column, "value", self.setting("types")) for column in self.source.types)]

    @cached_property
    def wanted(self) -> set[str]:
        return {fold(use.column) for use in self.named}

    @property
    def holds_secrets(self) -> bool:
        """Whether another program's message, which may quote any value, must be kept back."""
        return self.discreet or bool(self.restricted)

    def needing(self, header: str, role: Role) -> str | None:
        """The key of the configuration that gives the column this role, if any does."""
        return next((use.where for use in self.uses if use.role == role and fold(use.column) == fold(header)), None)

    def declared(self, header: str) -> str | None:
        """The column's entry under `types`."""
        return next((kind for name, kind in self.source.types.items() if fold(name) == fold(header)), None)

    def setting(self, key: str) -> str:
        return f"sources.{self.name}.{key}"

    def at(self, *places: str) -> str:
        """How a message starts."""
        return ", ".join(filter(None, (f"Source {self.name!r}", *places)))

    def quote(self, column: str, value: str) -> str:
        if self.discreet or fold(column) in self.restricted:
            return "the value (not shown, as it may be restricted or erased)"
        return repr(value if len(value) <= 40 else value[:40] + "…")
