"""What a landing produced, and what it was made from."""

import msgspec

from packhouse.land.stamps import Stamp

VERSION = 4
"""Raise it when the same input would land differently, so that every source is read again."""


class Landed(msgspec.Struct, frozen=True):
    name: str
    file: str
    """The absolute path of one Parquet file, with the rows in source order."""
    rows: int
    digest: str
    """Of the columns, types and values, whatever form the source gave them in."""
    columns: dict[str, str]
    """Each column's type as DuckDB's `describe` spells it, in order."""
    lineage: dict[str, list[tuple[str, str]]] = {}
    """Of a sql or journal source: each column, and every (source, column) that it may be computed from."""
    chosen_by: list[tuple[str, str]] = []
    """Of a sql source: every (source, column) that may decide which rows there are."""
    arranged_by: list[tuple[str, str]] = []
    """Of a sql source: those that decide only the order of the rows, or how often one is repeated."""
    inputs: list[str] = []
    """Of a sql source: the sources that it reads."""
    warnings: list[str] = []
    seconds: list[str] = []
    """The names given to columns whose header had come once before."""


class Receipt(msgspec.Struct, frozen=True):
    landed: Landed
    size: int
    """Of the landed file, in bytes."""
    recipe: str
    """A digest of the settings, and of a sql source's inputs."""
    stamps: dict[str, Stamp]
