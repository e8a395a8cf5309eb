"""What a landing produced, and what it was made from."""

import msgspec

from packhouse.pipeline.land.file_fingerprints import Fingerprint

VERSION = 6
"""Raise it when the same input would land differently, so that every source is read again."""


class LandedSource(msgspec.Struct, frozen=True):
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
    """Of a sql or nested source: the sources that it reads."""
    kept: dict[str, str] = {}
    """Of a nested source: the parent's columns that it has a copy of, each with its name here."""
    warnings: list[str] = []
    seconds: list[str] = []
    """The names given to columns whose header had come once before."""
    line_breaks: dict[str, bool] = {}
    """For the digest of each CSV or JSON Lines file's name: whether the file ended in a line break."""
    modified_at: int | None = None
    """Of a file source: when its newest file was last written, in microseconds since 1970."""
    column_digests: dict[str, str] = {}
    """By folded name."""
    delivery: str = ""
    """Like `digest`, but it stays the same when only the mapping's choice of columns has changed."""
    unused: list[str] = []
    """The source's columns that were not landed, since no mapping uses them."""
    held: list[str] = []
    """The columns that are new and not accepted yet. Only what names one gets it."""
    accepted: list[str] = []
    """The folded names of the columns that are accepted."""


class LandingRecord(msgspec.Struct, frozen=True):
    landed: LandedSource
    size: int
    """Of the landed file, in bytes."""
    recipe: str
    """A digest of the settings, and of a sql source's inputs."""
    stamps: dict[str, Fingerprint]
