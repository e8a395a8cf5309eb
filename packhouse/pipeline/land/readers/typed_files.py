"""Reads files whose values have their own types: Parquet, SQLite and DuckDB."""

import glob
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import duckdb

from packhouse.core.sql_quoting import identifier, literal, parquet
from packhouse.errors import ConfigError, DataError, PackhouseError, suggest
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import MACHINE_ERRORS, RawTable
from packhouse.pipeline.land.text_files import encoding_error


def read_parquet(raw: RawTable, file: str) -> None:
    """Append the rows of one Parquet file to `raw`, with its partition folders as columns."""
    # Folders such as day=2024-01-02 hold a column, but only those that the glob matched are part of the source.
    pattern = Path(raw.job.source.path or "").parts
    fixed = next((index for index, part in enumerate(pattern) if glob.has_magic(part)), len(pattern))
    partitions = dict(part.split("=", 1) for part in Path(file).parts[fixed:-1] if "=" in part)
    rows = parquet(raw.job.root / file)
    try:
        stored = {name.lower() for name in raw.db.sql(f"from {rows}").columns}
        added = (
            f", nullif(url_decode({literal(value)}), '__HIVE_DEFAULT_PARTITION__') as {identifier(name)}"
            for name, value in partitions.items()
            if name and name.lower() not in stored
        )
        raw.add_query(f"select *{''.join(added)} from {rows}")
    except MACHINE_ERRORS:
        raise
    except duckdb.Error:
        raise DataError(f"{raw.location}: the Parquet file is cut off or damaged. Export it again.") from None


def read_sqlite(raw: RawTable, file: str) -> None:
    """Append the rows of a SQLite table to `raw`."""
    from packhouse.pipeline.land.python_rows import add_rows  # it loads pyarrow, which the other two do without

    job = raw.job
    raw.untyped_times = True
    try:
        path = (job.root / file).resolve()
        database = raw.snapshot.share(path, partial(_sqlite_transaction, path))
        listing = "select name from sqlite_master where type in ('table', 'view') and name not glob 'sqlite_*'"
        database.text_factory = lambda text: text.decode(job.source.encoding)
        table = identifier(_choose(job, file, [name for (name,) in database.execute(listing)]))
        columns = raw.select([one[0] for one in database.execute(f"select * from {table} limit 0").description])
        # Without the hint, SQLite may read the rows in the order of an index that covers them.
        query = f"select {', '.join(map(identifier, columns)) or 'null'} from {table} not indexed"
        with closing(database.execute(query)) as rows:
            add_rows(raw, list(columns.values()) or [""], rows)
    except UnicodeError:
        raise encoding_error(job, file) from None
    except sqlite3.Error as error:
        kind = PackhouseError if "locked" in str(error) else DataError
        raise kind(f"{job.at(file)}: SQLite cannot read it: {error}. Mend that and build again.") from None


@contextmanager
def _sqlite_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30, isolation_level=None)) as database:
        database.execute("begin")
        yield database


def read_duckdb(raw: RawTable, file: str) -> None:
    """Append the rows of a DuckDB table to `raw`."""
    job = raw.job
    # A view, such as one that dbt made, may name its tables' database, which DuckDB calls after the file.
    stem = Path(file).name.partition(".")[0]
    catalog = stem if stem.lower() not in ("", "main", "memory", "system", "temp") else "origin"
    try:
        raw.db.execute(f"attach {literal(job.root / file)} as {identifier(catalog)} (type duckdb, read_only)")
    except duckdb.Error as error:
        raise PackhouseError(
            f"{job.at(file)}: DuckDB cannot open it. Close any program that writes to it, and build again. {error}"
        ) from None
    listing = "select table_schema, table_name from information_schema.tables where table_catalog = ?"
    tables = {
        name if schema == "main" else f"{schema}.{name}": ".".join(map(identifier, (catalog, schema, name)))
        for schema, name in raw.db.execute(listing, [catalog]).fetchall()
    }
    try:
        raw.add_query(f"from {tables[_choose(job, file, list(tables))]}")
    except (duckdb.BinderException, duckdb.CatalogException) as error:
        raise DataError(f"{job.at(file)}: the view cannot be read: {str(error).splitlines()[0]}") from None
    raw.db.execute(f"detach {identifier(catalog)}")


def _choose(job: LandJob, file: str, tables: list[str]) -> str:
    if not (table := job.source.table):
        raise ConfigError(f"{job.at(file)}: a database needs `{job.setting('table')}`. {suggest('', tables)}")
    for name in tables:
        if table.lower() in (name.lower(), f"main.{name.lower()}"):
            return name
    raise ConfigError(f"{job.setting('table')}: {file} has no table {table!r}. {suggest(table, tables)}")
