"""Everything that the landing of one source needs to know."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packhouse.config.schema import ColumnUse, Role
from packhouse.config.sources import Source
from packhouse.core.headers import normalise_header
from packhouse.errors import DataError
from packhouse.pipeline.land.decision_selection import DecisionSelection


class AmbiguousFormat(DataError):
    """The source would land with one of these settings. `types` is about the column."""

    def __init__(self, message: str, *settings: str, column: str = "") -> None:
        super().__init__(message)
        self.settings, self.column = settings, column


@dataclass(frozen=True)
class LandJob:
    name: str
    source: Source
    root: Path
    timezone: str
    uses: list[ColumnUse] = field(default_factory=list)
    passed_keys: list[str] = field(default_factory=list)
    """Folded names of columns that a sql source may pass on as keys."""
    restricted: list[str] = field(default_factory=list)
    """Folded names of columns whose values no message may quote."""
    discreet: bool = True
    """Whether restricted values may lie in any column: they have passed through SQL, or no mapping says yet."""
    decisions: DecisionSelection | None = None
    """Of a journal source."""
    columns: frozenset[str] | None = None
    """Folded names of the columns to land, or None for all."""
    line_breaks: dict[str, bool] = field(default_factory=dict)
    """For the digest of each file's name in the last delivery: whether the file ended in a line break."""
    kept: dict[str, str] = field(default_factory=dict)
    """Of a nested source: the parent's columns to copy, each with its name here."""
    split_columns: list[str] = field(default_factory=list)
    """Folded names of the columns that nested sources take apart."""

    @property
    def delta_folder(self) -> Path:
        return self.root / Path(self.source.delta or "").expanduser()

    def lands(self, header: str) -> bool:
        if self.columns is None or normalise_header(header) in self.columns:
            return True
        return normalise_header(header) in map(normalise_header, self.source.flatten)

    @cached_property
    def named(self) -> list[ColumnUse]:
        """The mapping's uses, and then the columns under `types`."""
        return [*self.uses, *(ColumnUse(column, "value", self.setting("types")) for column in self.source.types)]

    @cached_property
    def wanted(self) -> set[str]:
        return {normalise_header(use.column) for use in self.named}

    @property
    def holds_secrets(self) -> bool:
        """Whether another program's message, which may quote any value, must be kept back."""
        return self.discreet or bool(self.restricted)

    def needing(self, header: str, role: Role) -> str | None:
        """The key of the configuration that gives the column this role, if any does."""
        return next(
            (
                use.where
                for use in self.uses
                if use.role == role and normalise_header(use.column) == normalise_header(header)
            ),
            None,
        )

    def declared(self, header: str) -> str | None:
        """The column's entry under `types`."""
        return next(
            (kind for name, kind in self.source.types.items() if normalise_header(name) == normalise_header(header)),
            None,
        )

    def setting(self, key: str) -> str:
        return f"sources.{self.name}.{key}"

    def at(self, *places: str) -> str:
        """How a message starts."""
        return ", ".join(filter(None, (f"Source {self.name!r}", *places)))

    def quote(self, column: str, value: str) -> str:
        if self.discreet or normalise_header(column) in self.restricted:
            return "the value (not shown, as it may be restricted or erased)"
        return repr(value if len(value) <= 40 else value[:40] + "…")
