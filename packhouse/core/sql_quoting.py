"""Quoting for DuckDB, so that names and values from users stay text."""

import glob
from pathlib import Path


def literal(text: str | Path) -> str:
    """Quote a value as a SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """Quote a table or column name."""
    return '"' + name.replace('"', '""') + '"'


def parquet(file: Path | str) -> str:
    """Return SQL that reads exactly one Parquet file, without treating its path as a glob or `a=b` as a partition."""
    return f"read_parquet({literal(glob.escape(str(file)))}, hive_partitioning = false)"
