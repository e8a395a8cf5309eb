"""Chooses the reader for a source, or for each of its files."""

from pathlib import Path
from pkgutil import resolve_name

from packhouse.errors import ConfigError
from packhouse.pipeline.land.raw_table import RawTable

_SUFFIXES = {
    "delimited": (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ""),
    "json": (".jsonl", ".ndjson", ".json"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "duckdb": (".duckdb", ".ddb"),
}
_SIGNATURES = {b"SQLite format 3\0": (0, "sqlite"), b"DUCK": (8, "duckdb"), b"PAR1\x15": (0, "parquet")}
"""The magic bytes of binary formats, with their offsets. SQLite and DuckDB files can both be named `.db`."""

_READERS = {
    "delimited": "csv:read",
    "json": "json:read",
    "workbook": "workbook:read",
    "parquet": "typed_files:read_parquet",
    "sqlite": "typed_files:read_sqlite",
    "duckdb": "typed_files:read_duckdb",
    "url": "database_server:read",
    "python": "python_function:read",
    "neo4j": "cypher:read",
    "prometheus": "prometheus:read",
    "journal": "decision_log:read",
    "delta": "delta:read",
    "iceberg": "iceberg:read",
}
"""For each file format and source kind, its `module:function` in `readers`. A library is imported only when needed."""


def has_table_suffix(path: Path) -> bool:
    """Return whether a file's name alone says that it holds a table."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix not in ("", ".txt") and any(suffix in suffixes for suffixes in _SUFFIXES.values())


def format_of(path: Path) -> str | None:
    """Detect a file's format from its first bytes and its suffix. Returns None if it is not supported."""
    with path.open("rb") as file:
        start = file.read(16)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    named = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)
    if suffix and named in ("delimited", "json"):
        return named
    return next((kind for mark, (at, kind) in _SIGNATURES.items() if start.startswith(mark, at)), named)


def read(raw: RawTable, files: list[str]) -> None:
    """Read a source into `raw`, with the reader for its kind or for each file's format."""
    job = raw.job
    if not job.source.path:
        resolve_name(f"{__package__}.readers.{_READERS[job.source.origin]}")(raw)
        return
    for file in files:
        if (path := (job.root / file).resolve()) not in raw.snapshot.formats:
            raw.snapshot.formats[path] = format_of(job.root / file)
        if (kind := raw.snapshot.formats[path]) is None:
            known = ", ".join(suffixes[0] for suffixes in _SUFFIXES.values())
            raise ConfigError(f"{job.at(file)}: this kind of file is not known. Its name must end in one of {known}.")
        if job.source.table and kind in ("delimited", "parquet"):
            raise ConfigError(f"{job.setting('table')}: {file} holds only one table. Remove this key.")
        raw.begin(file)
        if (job.root / file).stat().st_size:
            resolve_name(f"{__package__}.readers.{_READERS[kind]}")(raw, file)
