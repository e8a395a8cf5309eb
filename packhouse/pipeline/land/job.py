"""The settings and context for landing one source."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packhouse.config.schema import ColumnUse, Role
from packhouse.config.sources import Source
from packhouse.core.headers import normalise_header
from packhouse.errors import DataError
from packhouse.pipeline.land.decision_selection import DecisionSelection


class AmbiguousFormat(DataError):
    """The source cannot be read without one of these settings. A `types` setting applies to the named column."""

    def __init__(self, message: str, *settings: str, column: str = "") -> None:
        super().__init__(message)
        self.settings, self.column = settings, column


@dataclass(frozen=True)
class LandJob:
    """One source to land: its settings, and how the mapping uses its columns."""

    name: str
    source: Source
    root: Path
    """The folder in which the paths of its files start. For a `path` at an address, that of their copies."""
    timezone: str
    uses: list[ColumnUse] = field(default_factory=list)
    passed_keys: list[str] = field(default_factory=list)
    """The normalised names of the columns that a sql source may pass on as keys."""
    restricted: list[str] = field(default_factory=list)
    """The normalised names of the columns whose values must not appear in a message."""
    hide_values: bool = True
    """Whether messages must quote no value at all: restricted ones have passed through SQL, or
    there is no mapping yet.
    """
    decisions: DecisionSelection | None = None
    """For a journal source: the decisions to include."""
    columns: frozenset[str] | None = None
    """The normalised names of the columns to land, or None for all."""
    line_breaks: dict[str, bool] = field(default_factory=dict)
    """For the digest of each file's name in the last delivery: whether the file ended in a line break."""
    unverified_files: frozenset[str] = frozenset()
    """The files that have changed since a build which did not record how they ended."""
    kept: dict[str, str] = field(default_factory=dict)
    """Of a nested source: the parent's columns to copy, each with its name here."""
    split_columns: list[str] = field(default_factory=list)
    """Folded names of the columns that nested sources take apart."""
    copies: Path = Path()
    """Of a lake table: the folder that keeps its version and its data files between builds."""
    sample_rows: int | None = None
    """Of a database server: about how many rows to read from a larger table. By default, all."""

    @property
    def table_location(self) -> str:
        """The address or the absolute path of the source's lake table."""
        location = self.source.location or ""
        return location if self.source.is_remote else str((self.root / Path(location).expanduser()).resolve())

    def should_land(self, header: str) -> bool:
        """Return whether the column with this header is landed."""
        if self.columns is None or normalise_header(header) in self.columns:
            return True
        return normalise_header(header) in map(normalise_header, self.source.flatten)

    @cached_property
    def named(self) -> list[ColumnUse]:
        """Every column that the configuration names: the mapping's uses, and then those under `types`."""
        return [*self.uses, *(ColumnUse(column, "value", self.setting("types")) for column in self.source.types)]

    @cached_property
    def wanted(self) -> set[str]:
        """The normalised names of the columns that the configuration names."""
        return {normalise_header(use.column) for use in self.named}

    @property
    def may_hold_restricted(self) -> bool:
        """Whether to suppress other programs' error messages, which might quote a restricted value."""
        return self.hide_values or bool(self.restricted)

    def key_requiring(self, header: str, role: Role) -> str | None:
        """Return the configuration key that uses the column in this role, if any does."""
        return next(
            (
                use.where
                for use in self.uses
                if use.role == role and normalise_header(use.column) == normalise_header(header)
            ),
            None,
        )

    def declared_type(self, header: str) -> str | None:
        """Return the column's type under `types`, if it has one."""
        return next(
            (kind for name, kind in self.source.types.items() if normalise_header(name) == normalise_header(header)),
            None,
        )

    def setting(self, key: str) -> str:
        """Return the full path of one of this source's settings, such as `sources.orders.decimal`."""
        return f"sources.{self.name}.{key}"

    def at(self, *places: str) -> str:
        """Return the start of a message, which names the source and a place in it."""
        return ", ".join(filter(None, (f"Source {self.name!r}", *places)))

    def quote(self, column: str, value: str) -> str:
        """Quote a value for a message, unless it may be restricted or erased."""
        if self.hide_values or normalise_header(column) in self.restricted:
            return "the value (not shown, as it may be restricted or erased)"
        return repr(value if len(value) <= 40 else value[:40] + "…")
