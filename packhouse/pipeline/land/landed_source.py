"""Records what landing a source produced, and what it was made from."""

import msgspec

from packhouse.pipeline.land.file_fingerprints import Fingerprint

VERSION = 6
"""Increase this when the same input would land differently, so that every source is read again."""


class LandedSource(msgspec.Struct, frozen=True):
    """One source after landing: its Parquet file, its columns, and where they came from."""

    name: str
    file: str
    """The absolute path of one Parquet file, with the rows in source order."""
    rows: int
    digest: str
    """A hash of the columns, types and values, independent of the source's file format."""
    columns: dict[str, str]
    """Each column's type as DuckDB's `describe` spells it, in order."""
    lineage: dict[str, list[tuple[str, str]]] = {}
    """For a sql or journal source: each column, with every (source, column) that it may be computed from."""
    chosen_by: list[tuple[str, str]] = []
    """For a sql source: every (source, column) that may decide which rows it has."""
    arranged_by: list[tuple[str, str]] = []
    """For a sql source: those that decide only the order of the rows, or how often a row is repeated."""
    inputs: list[str] = []
    """Of a sql or nested source: the sources that it reads."""
    overlaps: list[str] = []
    """The other sources that read some of the same rows, from the same file or table."""
    kept: dict[str, str] = {}
    """Of a nested source: the parent's columns that it has a copy of, each with its name here."""
    warnings: list[str] = []
    seconds: list[str] = []
    """The names, such as `note_2`, that were given to columns with a repeated header."""
    line_breaks: dict[str, bool] = {}
    """For the digest of each CSV or JSON Lines file's name: whether the file ended in a line break."""
    modified_at: int | None = None
    """For a file source: when its newest file was last modified, in microseconds since 1970."""
    column_digests: dict[str, str] = {}
    """A hash of each column's values, by normalised name."""
    delivery: str = ""
    """A hash like `digest` that stays the same if only the mapping's choice of columns has changed."""
    unused: list[str] = []
    """The source's columns that were not landed, since no mapping uses them."""
    is_sample: bool = False
    """Whether only some of the rows were read, as `init` does with a large table."""
    held: list[str] = []
    """The new columns that are not yet approved. They are used only where the mapping or a query names them."""
    accepted: list[str] = []
    """The normalised names of the approved columns."""


class LandingRecord(msgspec.Struct, frozen=True):
    """What is saved after a source lands, so that the next build can skip it if nothing has changed."""

    landed: LandedSource
    size: int
    """The size of the landed file, in bytes."""
    recipe: str
    """A hash of the source's settings and, for a sql source, of its inputs."""
    stamps: dict[str, Fingerprint]
