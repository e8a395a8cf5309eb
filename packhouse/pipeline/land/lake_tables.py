"""Detects Delta, Iceberg and Hudi tables, whose Parquet files still hold deleted rows that only their log excludes."""

from collections.abc import Iterable
from pathlib import Path

from packhouse.errors import ConfigError

DELTA_LOG = "_delta_log"
_MARKS = {"Delta": DELTA_LOG, "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def format_of(folder: Path) -> str | None:
    """Return the lake table format of which this folder is the root, or None."""
    return next((name for name, mark in _MARKS.items() if any(folder.glob(mark))), None)


def is_job_output(file: Path) -> bool:
    """Return whether the file is Spark's or Hadoop's own: an unfinished attempt, or a marker such as `_SUCCESS`."""
    is_marker = file.name == "_SUCCESS" or file.name.startswith(("_committed_", "_started_"))
    return is_marker or not {"_temporary", "_spark_metadata"}.isdisjoint(file.parts)


def refuse_table_files(root: Path, source: str, files: Iterable[Path]) -> None:
    """Refuse data files that belong to a lake table, whichever of its folders the glob starts in."""
    data = {file.parent for file in files if file.suffix.lower() in (".parquet", ".pq") or DELTA_LOG in file.parts}
    for folder in sorted({above for own in data for above in (root / own / "file").resolve().parents}):
        if kind := format_of(folder):
            shown = folder.relative_to(root) if folder.is_relative_to(root) else folder
            raise ConfigError(
                f"sources.{source}.path: {shown} is a table in the {kind} format, whose files also hold rows that "
                f"were deleted or replaced. {how_to_read(kind, shown)}"
            )


def how_to_read(kind: str, folder: Path) -> str:
    """Return advice on how to read a lake table instead of matching its files."""
    if kind == "Delta":
        return f"Write the source as {{delta: {folder.as_posix()}}}."
    return "Export its current rows to another folder, or read it with its own library in a `python` source."
