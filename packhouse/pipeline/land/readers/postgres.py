"""PostgreSQL specifics: one snapshot of several tables, and values that Python's own types cannot hold."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa

from packhouse.errors import PackhouseError

_ATTEMPTS = 3
_REPLACED_TABLES = """
    select count(*) from pg_locks as locks left join pg_class as class on class.oid = locks.relation
    where locks.pid = pg_backend_pid() and locks.locktype = 'relation'
        and (class.oid is null or class.relfilenode not in (0, pg_relation_filenode(class.oid)))
"""


def begin(connection: sa.Connection, tables: Sequence[sa.TableClause], joined: sa.Connection | None) -> None:
    """Begin a snapshot, or join that of another connection to the database.

    A table that is truncated and reloaded, or swapped for another, looks empty to an older snapshot. So each table is
    locked against that at the start, and the snapshot is taken again if one was replaced while the lock was awaited.
    """
    connection.execution_options(isolation_level="REPEATABLE READ")
    for _ in range(_ATTEMPTS):
        if joined:
            name: str = joined.exec_driver_sql("select quote_literal(pg_export_snapshot())").scalar_one()
            connection.exec_driver_sql(f"set transaction snapshot {name}")
        connection.exec_driver_sql("set local datestyle = iso")
        connection.exec_driver_sql("set local intervalstyle = postgres")
        for table in tables:
            connection.execute(sa.select(sa.null()).select_from(table).limit(0))
        if not connection.exec_driver_sql(_REPLACED_TABLES).scalar_one():
            return
        connection.rollback()
    raise PackhouseError(
        f"Of the tables {', '.join(table.name for table in tables)}, one was replaced while the build began to read "
        "them. Build again when the job that reloads it has finished."
    )


def load_every_value(connection: sa.Connection) -> None:
    """Have psycopg read `infinity` as the end of the calendar, and keep the months of an interval."""
    import psycopg
    from psycopg.adapt import Buffer, Loader

    adapters = connection.connection.driver_connection.adapters  # type: ignore[union-attr]

    def with_fallback(name: str, first: object, last: object) -> None:
        usual: Any = adapters.get_loader(adapters.types[name].oid, psycopg.pq.Format.TEXT)

        class Bounded(Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self._load = usual(oid, context).load

            def load(self, data: Buffer) -> object:
                try:
                    return self._load(data)
                except psycopg.DataError:  # with ISO output, only a value outside Python's range
                    text = bytes(data).decode()
                    return (first if text == "-infinity" or text.endswith("BC") else last) or text

        adapters.register_loader(name, Bounded)

    class Interval(Loader):
        def load(self, data: Buffer) -> str:
            return bytes(data).decode().replace("mon", "month")

    first, last = datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
    with_fallback("date", date.min, date.max)
    with_fallback("timestamptz", first, last)
    with_fallback("timestamp", first.replace(tzinfo=None), last.replace(tzinfo=None))
    with_fallback("time", None, None)  # 24:00:00
    with_fallback("timetz", None, None)
    adapters.register_loader("interval", Interval)


def estimated_rows(connection: sa.Connection, table: sa.Table) -> float:
    """Return the planner's count of a table's rows. It is 0 or less for a view, or where there are no statistics."""
    query = "select reltuples from pg_class where oid = to_regclass(:name) and relkind in ('r', 'm', 'p')"
    name = connection.dialect.identifier_preparer.format_table(table)
    return float(connection.scalar(sa.text(query), {"name": name}) or 0)


def child_tables(connection: sa.Connection) -> set[tuple[str, str]]:
    """Return the schema and name of each partition and inheriting table, whose rows its parent also has."""
    query = """
        select nspname, relname from pg_class join pg_namespace on pg_namespace.oid = relnamespace
        where pg_class.oid in (select inhrelid from pg_inherits)
    """
    return {(str(schema), str(name)) for schema, name in connection.exec_driver_sql(query)}
