"""Create and open a candidate's two DuckDB files: a copy of history, and the scratch warehouse that dbt builds."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from packhouse.core.sql_quoting import literal
from packhouse.errors import PackhouseError
from packhouse.pipeline.publish.failures import RESTORE_HISTORY

Connection = duckdb.DuckDBPyConnection
FORMAT = 1

# With dbt's four snapshots and the table `weights`, this is the stored format of history.
# Instants are microseconds since 1970.
_HISTORY = f"""
create table if not exists history.format as select {FORMAT} as version;
create table if not exists history.batches (
    batch varchar, source varchar, clock bigint, row_count bigint, digest varchar, retracted_at bigint
);
create table if not exists history.live_events (
    position bigint, id varchar, entities varchar[], change varchar, retracted_at bigint
);
create table if not exists history.extracts (source varchar, clock bigint, extracted_at bigint);
create table if not exists history.type_extracts (
    type varchar, clock bigint, row_extracted_at bigint, column_extracts varchar
);
create table if not exists history.empty_rates (
    clock bigint, kind varchar, name varchar, row_count bigint, empty_count bigint, usual_rate double
);
create table if not exists history.erasures (seal varchar);
create table if not exists history.relearnings (clock bigint, row_count bigint);
"""


def history_file(candidate: Path) -> Path:
    return candidate / "history.duckdb"


def create_candidate_files(candidate: Path, published: Path | None) -> None:
    if published:
        open_history(published).close()
        shutil.copyfile(published, history_file(candidate))
    with open_warehouse(candidate) as warehouse:
        warehouse.execute(_HISTORY)


@contextmanager
def open_warehouse(candidate: Path) -> Iterator[Connection]:
    with duckdb.connect(candidate / "warehouse.duckdb", config={"autoinstall_known_extensions": False}) as warehouse:
        warehouse.execute(f"set TimeZone = 'UTC'; attach if not exists {literal(history_file(candidate))} as history")
        warehouse.execute("set enable_progress_bar = false")
        yield warehouse


def open_history(file: Path) -> Connection:
    """Open a published history file read-only, and check its format and size."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        connection.execute(f"attach {literal(file)} as history (read_only); use history")
        found = fetch_value(connection, "select version from history.format")
        _require_every_block(connection, file)
    except (duckdb.Error, EOFError) as error:
        connection.close()
        reason = str(error).partition("\n")[0].rstrip(".")
        raise PackhouseError(f"History, in {file}, is damaged or missing: {reason}. {RESTORE_HISTORY}") from None
    if found > FORMAT:
        connection.close()
        raise PackhouseError(f"{file} has format {found}, and this Packhouse reads {FORMAT}. Upgrade it.")
    return connection


def _require_every_block(connection: Connection, file: Path) -> None:
    """Refuse a truncated file. DuckDB opens one, and fails only when a query needs a missing block."""
    block_size = fetch_value(
        connection, "select block_size from pragma_database_size() where database_name = 'history'"
    )
    for (table,) in connection.execute("show tables").fetchall():
        last = fetch_value(connection, f"select coalesce(max(block_id), -1) from pragma_storage_info({literal(table)})")
        if file.stat().st_size < (last + 1) * block_size:
            raise EOFError("it is cut short")


def fetch_value(warehouse: Connection, sql: str, *parameters: object) -> Any:
    return warehouse.execute(sql, parameters).fetchall()[0][0]


def create_table(warehouse: Connection, table: str, columns: str, rows: Sequence[Sequence[object]]) -> None:
    """Create a table with these rows. They are inserted as Arrow, since `executemany` takes about 1 ms for each."""
    warehouse.execute(f"create or replace table {table} ({columns})")
    if rows:
        schema = warehouse.table(table).limit(0).to_arrow_table().schema
        given = pa.table([list(column) for column in zip(*rows, strict=True)], schema=schema)
        warehouse.from_arrow(given).insert_into(table)
