"""Holds a source's rows as they were read, in one DuckDB table, before their types are decided."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import duckdb

from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import literal
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.land.database_snapshot import DatabaseSnapshot
from packhouse.pipeline.land.job import AmbiguousFormat, LandJob

Content = Literal["cell", "text", "number", "float", "boolean", "time", "nested", "bytes"]
"""What a text column's values were in the source. A `cell` was typed by a person, so it may be anything."""

TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
INTEGERS = {sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
MAX_COLUMNS = 2000
MACHINE_ERRORS = (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.InterruptException)
"""Errors that come from the machine, and not from the data."""
_LINES_NAMED = {"stop": 200, "set_aside": 10}
PLACEHOLDERS = (
    *("", "-", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "None", "0000-00-00", "0000-00-00 00:00:00", "00.00.0000"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
"""Texts such as `N/A` that mean a missing value among numbers or dates, but are ordinary values among text and keys."""


@dataclass
class RawColumn:
    """One column of the raw table. Its methods return SQL conditions on its value."""

    header: str
    sql: str
    """Its name in the table `raw`. Headers stay out of SQL until the last step."""
    type: str
    holds: set[Content]
    unnamed: bool

    @property
    def is_placeholder(self) -> str:
        """SQL that is true if the value is a placeholder such as `N/A`."""
        return f"{self.sql} in ({', '.join(map(literal, PLACEHOLDERS))})"

    def matches(self, pattern: str) -> str:
        """Return SQL that is true if the whole value matches a regular expression."""
        return f"regexp_full_match({self.sql}, {literal(pattern)})"

    def does_not_fit(self, fits: str) -> str:
        """Return SQL that is true if the value neither meets the condition `fits` nor is a placeholder."""
        return f"case when {fits} then false else not {self.is_placeholder} end"


@dataclass(frozen=True)
class IncomingColumn:
    """One column of rows that are being added."""

    header: str
    sql: str
    type: str = "VARCHAR"
    holds: frozenset[Content] = frozenset({"text"})


@dataclass
class FileRows:
    """The range of the raw table's rows that came from one file."""

    label: str
    start: int
    unit: str = "row"
    columns: set[str] = field(default_factory=set)
    search: Callable[[str, str], int] | None = None
    """Finds the line on which a column has a value, if line numbers were not recorded while reading."""
    ends_above: int | None = None
    """The first line of the content below the table that was left out."""


class RawTable:
    """A source's untyped rows in DuckDB. Readers append to it, and the type rules then test and convert its columns."""

    def __init__(self, db: duckdb.DuckDBPyConnection, job: LandJob, scratch: Path, snapshot: DatabaseSnapshot) -> None:
        self.db = db
        self.job = job
        self.scratch = scratch
        self.snapshot = snapshot
        self.columns: dict[str, RawColumn] = {}
        self.parts: list[FileRows] = []
        self.rows = 0
        """How many were added, so also the next row's id."""
        self.delimiters: set[str] = set()
        self.decimal_marks: set[str] | None = None
        self.untyped_times = False
        """Whether the format has no type for times, so that text may hold them."""
        self.is_sample = False
        self.warnings: list[str] = []
        self.seconds: set[str] = set()
        """The names given to columns whose header had come once before."""
        self.units: dict[str, dict[str, list[int]]] = {}
        """For a workbook's column: each currency or unit that its number formats show, with the ids of those rows."""
        self.line_breaks: dict[str, bool] = {}
        db.execute("create table raw (line bigint)")

    def begin(self, label: str) -> None:
        """Start the rows of a new file or table, which messages call `label`."""
        self.parts.append(FileRows(label, self.rows))

    @property
    def location(self) -> str:
        """The start of a message about the file that is being read."""
        return self.job.at(self.parts[-1].label)

    def warn(self, message: str) -> None:
        """Add a warning about the file that is being read."""
        self.warnings.append(f"{self.location}: {message}")

    def add(self, incoming: Sequence[IncomingColumn], rest: str, line: str = "null") -> None:
        """Append the rows of `select <incoming> <rest>`, matching columns by name."""
        names = self.distinct([one.header for one in incoming])
        self.check_width(len(self.columns.keys() | map(normalise_header, names)))
        targets, values = ["line"], [line]
        for name, one in zip(names, incoming, strict=True):
            if (column := self.columns.get(normalise_header(name))) is None:
                column = RawColumn(name, f"c{len(self.columns)}", one.type, set(), unnamed=not one.header.strip())
                self.columns[normalise_header(name)] = column
                self.db.execute(f"alter table raw add column {column.sql} {column.type}")
            if column.type == "VARCHAR" and one.type != "VARCHAR" and not column.holds:  # it had no value to go by
                self.db.execute(f"alter table raw alter {column.sql} type {one.type} using null")
                column.type = one.type
            if one.type != column.type:  # through text, since DuckDB's common type may round
                self.as_text(column)
            value, holds = (one.sql, one.holds) if one.type == column.type else _spelled(one.sql, one.type, one.holds)
            column.holds |= holds if column.type == "VARCHAR" else set()
            self.parts[-1].columns.add(normalise_header(name))
            targets.append(column.sql)
            values.append(value)
        self.rows += self.fetch_one(f"insert into raw ({', '.join(targets)}) select {', '.join(values)} {rest}")[0]

    def add_query(self, query: str) -> list[str]:
        """Append the typed rows of a SQL query, and return its column names."""
        described = self.db.execute(f"describe from ({query})").fetchall()
        incoming = [IncomingColumn(name, f"#{index}", kind) for index, (name, kind, *_) in enumerate(described, 1)]
        headers = [one.header for one in incoming]
        selected = [
            one if self.job.should_land(name) else IncomingColumn(one.header, "null", holds=frozenset())
            for name, one in zip(self.distinct(headers), incoming, strict=True)
        ]
        self.add(selected, f"from ({query})")
        return headers

    def select(self, headers: Sequence[str]) -> dict[str, str]:
        """Choose which of a database table's columns to read, and the name under which to add each."""
        names = dict(zip(headers, self.distinct(headers), strict=True))
        self.declare(list(names.values()))  # all of them, so that a misspelt name finds its suggestion
        return {header: name for header, name in names.items() if self.job.should_land(name)}

    def check_width(self, columns: int) -> None:
        """Raise DataError if there are more columns than the limit."""
        if columns > MAX_COLUMNS:
            raise DataError(
                f"{self.location}: there are more than {MAX_COLUMNS:,} columns, which is the "
                "limit. Export only those that packs need."
            )

    def spans(self) -> list[tuple[FileRows, int]]:
        """Return each file's rows, with the number of the row after its last."""
        return list(zip(self.parts, [*(part.start for part in self.parts[1:]), self.rows], strict=True))

    def declare(self, headers: Sequence[str]) -> None:
        """Add columns that have no values yet."""
        unknown = [header for header in headers if normalise_header(header) not in self.columns]
        self.add([IncomingColumn(header, "null", holds=frozenset()) for header in unknown], "where false")
        self.parts[-1].columns.update(map(normalise_header, headers))

    def as_text(self, column: RawColumn) -> None:
        """Convert a typed column to text, in place."""
        if column.type != "VARCHAR":
            value, holds = _spelled(column.sql, column.type, frozenset())
            self.db.execute(f"alter table raw alter {column.sql} type varchar using {value}")
            column.type, column.holds = "VARCHAR", set(holds)

    def distinct(self, headers: Iterable[str]) -> list[str]:
        """Return a unique name for each header, numbering the repeated ones."""
        names: dict[str, str] = {}
        for position, header in enumerate(headers, 1):
            name = first = " ".join(header.split()) or f"column_{position}"
            if (
                normalise_header(name) in names
                and normalise_header(name) in self.job.wanted
                and normalise_header(f"{name}_2") not in self.job.wanted
            ):
                raise DataError(
                    f"{self.location}: two columns are called {name!r}, so the mapping could mean "
                    f"either. Rename one or, if it means the first, give the second, {name}_2, a type in "
                    f"`{self.job.setting('types')}`."
                )
            copies = 1
            while normalise_header(name) in names:
                name = f"{first}_{(copies := copies + 1)}"
            names[normalise_header(name)] = name
            self.seconds |= {name} if copies == 2 else set()
        return list(names.values())

    def require(self, found: set[str], label: str) -> None:
        """Raise an error if `found` lacks a column that the configuration names."""
        job = self.job
        for use in job.named:
            if normalise_header(use.column) not in found:
                hint = suggest(use.column, (column.header for key, column in self.columns.items() if key in found))
                if all(normalise_header(part) in found for part in use.column.split(",")):
                    hint = f"Write several columns as a list: [{use.column}]."
                elif job.may_hold_restricted and not found & job.wanted and not hint.endswith("?"):
                    hint = "None of the mapped columns is there: is the header missing?"  # if so, those are values
                raise ConfigError(
                    f"{job.at(label)}: there is no column {use.column!r}, which {use.where} names. {hint}"
                )

    def reject(self, lines: list[int], problem: str) -> None:
        """Raise an error for rows that cannot be parsed or, with `bad_rows: set_aside`, warn that
        they were left out.
        """
        count, most = len(lines), _LINES_NAMED[self.job.source.bad_rows]
        listed = ", ".join(map(str, lines[:most])) + (f" and {count - most:,} more" if count > most else "")
        rows, where = ("1 row", f"line {listed}") if count == 1 else (f"{count:,} rows", f"lines {listed}")
        said = f"cannot be parsed, at {where}. Line {lines[0]} {problem}."
        if self.job.source.bad_rows == "stop":
            raise AmbiguousFormat(
                f"{self.location}: {rows} {said} "
                f"Mend the file, or set `{self.job.setting('bad_rows')}: set_aside` to build without such rows.",
                "bad_rows",
            )
        self.warn(f"set aside {rows} that {said}")

    def fetch_one(self, query: str) -> tuple[Any, ...]:
        """Run a query and return its first row, or an empty tuple."""
        return next(iter(self.db.execute(query).fetchall()), ())

    def any(self, column: RawColumn, condition: str = "true") -> bool:
        """Return whether any value meets the condition.

        The first rows are tried first, since they usually settle it.
        """
        query = f"select 1 from raw where {column.sql} is not null and ({condition})"
        if self.fetch_one(f"{query} and rowid < 2048 limit 1"):
            return True
        return self.rows > 2048 and bool(self.fetch_one(f"{query} limit 1"))

    def all_fit(self, column: RawColumn, fits: str) -> bool:
        """Return whether every value meets the condition `fits`, or is a placeholder."""
        return not self.any(column, column.does_not_fit(fits))

    def fail_on_first(self, column: RawColumn, condition: str, problem: str) -> None:
        """Raise an error that cites the first value that meets the condition, if any does."""
        if self.any(column, condition):
            raise DataError(f"{self.cite(column, condition)} {problem}")

    def warn_of_first(self, column: RawColumn, condition: str, note: str) -> None:
        """Add a warning that cites the first value that meets the condition, if any does."""
        if self.any(column, condition):
            self.warnings.append(f"{self.cite(column, condition)} {note}")

    def first(self, condition: str) -> int:
        """Return the first row that meets the condition. At least one must."""
        return int(self.fetch_one(f"select min(rowid) from raw where {condition}")[0] or 0)

    def cite(self, column: RawColumn, condition: str) -> str:
        """Return the start of a message about the first value that meets the condition: its place, and the value."""
        row, line, value = self.fetch_one(
            f"select rowid, line, {column.sql} from raw where {column.sql} is not null and ({condition}) "
            "order by rowid limit 1"
        )
        part = next(part for part in reversed(self.parts) if part.start <= row)
        line = part.search(normalise_header(column.header), value) if part.search else line or row - part.start + 1
        place = self.job.at(part.label, f"{part.unit} {line}", f"column {column.header!r}")
        return f"{place}: {self.job.quote(column.header, value)}"


def _spelled(value: str, kind: str, holds: frozenset[Content]) -> tuple[str, frozenset[Content]]:
    """Return SQL that converts a typed value to text, and the kinds of content that this text then holds."""
    text = f"{value}::varchar"
    if kind == "VARCHAR":
        return value, holds
    if kind in ("FLOAT", "DOUBLE"):
        return rf"case when isfinite({value}) then regexp_replace({text}, '\.0$', '') end", frozenset({"float"})
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({value})::varchar", frozenset({"nested"})
    if kind in INTEGERS or kind.startswith("DECIMAL"):
        return text, frozenset({"number"})
    if kind == "DATE" or kind.startswith("TIMESTAMP"):
        return text, frozenset({"time"})
    if kind == "BLOB":
        return f"lower(hex({value}))", frozenset({"bytes"})
    return text, frozenset({"boolean" if kind == "BOOLEAN" else "text"})
