"""Detects Delta, Iceberg and Hudi tables, whose Parquet files still hold deleted rows that only their log excludes."""

import re
from collections.abc import Iterable
from pathlib import Path

from packhouse.errors import ConfigError

_DELTA_LOG = "_delta_log"
MARKS = {"Delta": _DELTA_LOG, "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
"""For each format, a glob that matches only in the root folder of such a table."""
SOURCE_KEYS = {"Delta": "delta", "Iceberg": "iceberg"}
_MARKED_FILES = {
    "Delta": re.compile(r"(|.*?/)_delta_log/.*"),
    "Iceberg": re.compile(r"(|.*?/)metadata/[^/]*\.metadata\.json[^/]*"),
    "Hudi": re.compile(r"(|.*?/)\.hoodie/.*"),
}


def format_of(folder: Path) -> str | None:
    """Return the lake table format of which this folder is the root, or None."""
    return next((name for name, mark in MARKS.items() if any(folder.glob(mark))), None)


def tables_among(files: Iterable[str]) -> dict[str, str]:
    """Return the format of each table that these paths are in, by its folder. That is empty, or ends in a slash."""
    marked = ((mark.fullmatch(file), kind) for file in files for kind, mark in _MARKED_FILES.items())
    found = {(match[1], kind) for match, kind in marked if match}
    return dict(sorted(found, reverse=True))  # a Delta table may also have Iceberg's metadata


def holds_data(file: Path) -> bool:
    """Return False for an unfinished attempt of Spark or Hadoop, a marker such as `_SUCCESS`, or Office's lock file."""
    is_marker = file.name == "_SUCCESS" or file.name.startswith(("_committed_", "_started_", "~$"))
    return not is_marker and {"_temporary", "_spark_metadata"}.isdisjoint(file.parts)


def may_be_in_table(file: Path) -> bool:
    """Return whether a lake table could have such a file."""
    return file.suffix.lower() in (".parquet", ".pq") or _DELTA_LOG in file.parts


def refuse_table_files(root: Path, source: str, files: Iterable[Path]) -> None:
    """Refuse data files that belong to a lake table, whichever of its folders the glob starts in."""
    data = {one.parent for file in files if may_be_in_table(file) for one in (file, (root / file).resolve())}
    for folder in sorted({above for own in data for above in (root / own / "file").resolve().parents}):
        if kind := format_of(folder):
            shown = folder.relative_to(root) if folder.is_relative_to(root) else folder
            raise refusal(f"sources.{source}.path", kind, shown.as_posix())


def refusal(where: str, kind: str, folder: str) -> ConfigError:
    """Return the error for a `path` that matches the files of a lake table."""
    return ConfigError(
        f"{where}: {folder} is a table in the {kind} format, whose files also hold rows that were deleted or "
        f"replaced. {how_to_read(kind, folder)}"
    )


def left_out_message(kind: str, folder: str) -> str:
    """Say why a draft has no source for a table in a format that no source reads."""
    return f"{folder} is left out, as a table in the {kind} format. {how_to_read(kind, folder)}"


def how_to_read(kind: str, folder: str) -> str:
    """Return advice on how to read a lake table instead of matching its files."""
    if kind in SOURCE_KEYS:
        return f"Write the source as {{{SOURCE_KEYS[kind]}: {folder}}}."
    return "Export its current rows to another folder, or read it with its own library in a `python` source."
