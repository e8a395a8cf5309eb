"""What is known about the data, and the draft that is made of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packhouse.pipeline.init import naming
from packhouse.pipeline.init.naming import Words
from packhouse.pipeline.init.nested_columns import Shape

Kind = Literal["text", "integer", "whole", "time", "binary", "nested", "other"]
"""`whole` is a column of fractions that all end in .0, as exports write integers with gaps."""


class FormatHints(NamedTuple):
    """What the user says about files that leave it open."""

    timezone: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None


class Selection(NamedTuple):
    """Which tables the user wants, and how to reach them."""

    schemas: tuple[str, ...] = ()
    views: bool = False
    dbt: Path | None = None
    """A dbt project's manifest."""
    selectors: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """A file system's options, each as NAME=VALUE."""


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    table: str
    """In the same database, as its source's `table` spells it."""
    key: tuple[str, ...]
    """Empty where it is the table's primary key."""


@dataclass(eq=False)
class FoundTable:
    """Something that may be a table."""

    title: str
    settings: dict[str, Any]
    """As under `sources`."""
    primary_key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    """The files of a glob, the smallest first."""
    may_be_prose: bool = False
    is_view: bool = False
    is_sample: bool = False
    """Whether only some of its rows were read."""
    description: str = ""
    descriptions: dict[str, str] = field(default_factory=dict)
    """By a column's normalised name, its comment."""
    personal: dict[str, bool] = field(default_factory=dict)
    """By a column's normalised name, whether it is declared to be personal. That outranks any guess."""
    kept: dict[str, str] = field(default_factory=dict)
    """Of a nested source: the parent's columns that it copies, each with its name here."""
    links: list[tuple[list[str], "Table"]] = field(default_factory=list)
    """Of a nested source: the columns that are known to hold another table's key, the parent's first."""
    map_key_doubt: str | None = None
    """Of a nested map: what is uncertain about the table that its keys refer to."""


@dataclass(eq=False)
class Column:
    name: str
    kind: Kind
    sql_type: str
    filled: int
    sample: list[str]
    """Values from all over the table, cut short."""
    personal: bool = False
    inner: "Column | None" = None
    """The values that it holds in a list or an object."""
    sql: str = ""
    """Of an inner column: how a query takes its values out."""
    prefix: int = 0
    """How many words every column of its table starts with, as in `o_orderkey`."""
    shape: Shape | None = None
    is_bookkeeping: bool = False
    """Whether it only says where in its parent's list or map an element was."""

    @property
    def words(self) -> Words:
        return naming.stems(self.name)[self.prefix :]

    @property
    def is_id(self) -> bool:
        return bool(naming.ID.end(self.words))

    @property
    def stem(self) -> Words:
        """What it is the id of. Both `customer_id` and `id_customer` give `customer`."""
        named = self.words
        return named[1:] if named[:1] in (("id",), ("fk",)) else naming.ID.cut(named)

    @property
    def length(self) -> float:
        return sum(map(len, self.sample)) / max(1, len(self.sample))

    @property
    def can_identify(self) -> bool:
        fits = self.kind in ("text", "integer", "whole") and self.length <= 100
        return fits and self.filled > 0 and naming.is_usable_in_config(self.name)


@dataclass(eq=False)
class Table:
    source: str
    found: FoundTable
    view: str
    """Its name in SQL."""
    rows: int
    columns: list[Column]
    noun: Words
    is_trimmed: bool = False
    """Whether some of its source's columns have become a table of their own."""
    key: list[Column] = field(default_factory=list)
    references: list["Reference"] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """About how its rows are mapped."""

    def reference(self, column: Column) -> "Reference | None":
        return next((one for one in self.references if one.columns == [column]), None)


@dataclass
class Reference:
    columns: list[Column]
    target: Table
    doubt: str | None = None


@dataclass
class DraftEntry:
    """One item under a key of `packhouse.yml`. With no settings, only its doubts are written."""

    name: str
    settings: dict[str, Any] | None
    doubts: list[str] = field(default_factory=list)
    active: bool = True
    """Whether it builds as it is. Otherwise it is written as a comment."""
    public: list[str] = field(default_factory=list)
    """The restricted columns that seem to hold public names."""

    @property
    def is_used(self) -> bool:
        return self.active and self.settings is not None


def remarks(*doubts: str) -> list[DraftEntry]:
    return [DraftEntry("", None, list(doubts))] if doubts else []


@dataclass
class Draft:
    sources: list[DraftEntry] = field(default_factory=list)
    entities: list[DraftEntry] = field(default_factory=list)
    relations: list[DraftEntry] = field(default_factory=list)
    events: list[DraftEntry] = field(default_factory=list)
    documents: list[DraftEntry] = field(default_factory=list)
    callers: dict[str, str] = field(default_factory=dict)
    """For each type of people who may ask questions, the claim that would hold their key."""
    has_times: bool = False
    mask: bool = False
    example: str | None = None
    """The id of an entity that exists."""
    topic: str = ""
    """Words that some document is likely to hold."""
