"""Quoting for DuckDB, so that names and values from users stay text."""

import glob
from pathlib import Path


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parquet(file: Path | str) -> str:
    """The rows of one file. DuckDB would read its path as a glob, and `a=b` in it as a partition."""
    return f"read_parquet({literal(glob.escape(str(file)))}, hive_partitioning = false)"
