"""Reads a table from a database server, streaming it through SQLAlchemy."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus
from uuid import UUID

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, PackhouseError, suggest
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.python_rows import BATCH_ROWS, add_rows, too_deep
from packhouse.pipeline.land.raw_table import RawTable

_INSTALL = "For PostgreSQL and MySQL, install Packhouse with its `databases` extra."
try:
    import sqlalchemy as sa
except ImportError:
    raise ConfigError(f"A database server needs the package sqlalchemy. {_INSTALL}") from None

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_CONNECT_SECONDS = "20"
_KEYS_AT_ONCE = 20_000
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MYSQL = ("mysql", "mariadb")
_PORTS = {"postgresql": 5432, "mysql": 3306}
_SNAPSHOT_LEVELS = {"mssql": "SNAPSHOT", "oracle": "SERIALIZABLE"}
"""The isolation levels at which a transaction reads one state and blocks no writer."""


class _Instant(sa.TypeDecorator[datetime]):
    """A column type that reads timestamps from text, treating zero dates as missing."""

    impl = sa.String
    cache_ok = True

    def process_result_value(self, value: Any, dialect: Any) -> datetime | None:
        return datetime.fromisoformat(value) if value and not value.startswith("0000") else None


def read(raw: RawTable) -> None:
    """Append the rows of the source's table to `raw`, inside the database's shared snapshot."""
    job = raw.job
    raw.begin(f"table {job.source.table}")
    url = _url(job)
    connection = raw.snapshot.share(url, partial(_transaction, raw, url))
    with _explained(connection.engine, job.setting("url"), job.may_hold_restricted):
        names, query = _select(raw, connection)
        try:
            add_rows(raw, names, connection.execute(query.execution_options(yield_per=BATCH_ROWS)))
        except RecursionError:  # from the JSON parser
            raise too_deep(raw.location) from None
    raw.is_sample |= raw.rows == job.sample_rows


def keys_among(address: str, table_name: str, key: str, values: set[str]) -> set[str]:
    """Ask the server which of these values are in a table's key column."""
    schema, _, name = table_name.rpartition(".")
    with connect(address, table_name, may_hold_restricted=True) as connection:
        table = sa.Table(name, sa.MetaData(), schema=schema or None, autoload_with=connection, resolve_fks=False)
        column = next(one for one in table.columns if normalise_header(one.name) == normalise_header(key))
        wanted: list[Any] = sorted(values)
        typed: sa.ColumnElement[Any]  # in the column's own type, so that its index is used.
        if isinstance(column.type, sa.Integer):
            typed, wanted = sa.type_coerce(column, sa.BigInteger), [int(v) for v in wanted if _INTEGER.fullmatch(v)]
        elif isinstance(column.type, sa.Uuid):
            typed, wanted = sa.type_coerce(column, sa.Uuid), [UUID(v) for v in wanted if _UUID.fullmatch(v)]
        else:
            typed = column if isinstance(column.type, sa.String) else sa.cast(column, sa.String(200))
        batches = (wanted[start : start + _KEYS_AT_ONCE] for start in range(0, len(wanted), _KEYS_AT_ONCE))
        queries = (sa.select(typed).where(typed.in_(batch)) for batch in batches)
        return {str(row[0]) for query in queries for row in connection.execute(query)}


def database_of(job: LandJob) -> object:
    """Return a key that is equal for sources that read the same database, whatever their drivers and logins."""
    url = _url(job)
    backend = url.get_backend_name().replace("mariadb", "mysql")
    place = [url.normalized_query.get(key) for key in ("host", "port", "dbname", "service", "unix_socket")]
    return backend, url.host, url.port or _PORTS.get(backend), url.database or url.username, *place


@contextmanager
def _transaction(raw: RawTable, url: sa.URL) -> Iterator[sa.Connection]:
    """Open one snapshot transaction for all the sources that have this URL."""
    job, snapshot = raw.job, raw.snapshot
    jobs = [other for other in snapshot.jobs if _url(other) == url]
    with connect(url, job.setting("url"), job.may_hold_restricted) as connection:
        tables, backend = [_table(other, connection) for other in jobs], connection.dialect.name
        connection.rollback()
        if backend == "postgresql":
            from packhouse.pipeline.land.readers import postgres

            postgres.begin(connection, tables, joined=next(iter(snapshot.held.values()), None))
            if connection.dialect.driver == "psycopg":
                postgres.load_every_value(connection)
        elif snapshot.held:
            raise ConfigError(
                f"{job.setting('url')}: it names the database of {snapshot.jobs[0].setting('url')} with another login "
                "or other options, so their tables cannot be read at one moment. Give both the same URL."
            )
        elif backend in _MYSQL:
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("set time_zone = '+00:00'")
            connection.exec_driver_sql("start transaction with consistent snapshot")
            for table in tables:  # holds off `truncate` and `alter` until the transaction ends
                connection.execute(sa.select(sa.null()).select_from(table).limit(0))
        elif len(jobs) > 1 and backend in _SNAPSHOT_LEVELS:
            connection.execution_options(isolation_level=_SNAPSHOT_LEVELS[backend])
        elif len(jobs) > 1:
            raw.warn(f"{backend} tables are read one after another, so a write in between shows in only some of them.")
        yield connection


@contextmanager
def connect(address: str | sa.URL, where: str, may_hold_restricted: bool) -> Iterator[sa.Connection]:
    """Connect to a database. An error's message starts with `where`, and never shows the password."""
    engine = _engine(_parsed(address, where) if isinstance(address, str) else address, where)
    with _explained(engine, where, may_hold_restricted), engine.connect() as connection:
        try:
            yield connection
        finally:
            connection.invalidate()  # nothing was written, and a rollback fails if the server has gone


@contextmanager
def _explained(engine: sa.Engine, where: str, may_hold_restricted: bool) -> Iterator[None]:
    driver = engine.dialect.loaded_dbapi
    try:
        yield
    except (sa.exc.SQLAlchemyError, driver.Error) as error:
        cause = getattr(error, "orig", None) or error
        said = _without_password(str(cause).strip(), engine.url).partition("\n")[0]
        advice = "Check the URL and the server."
        if isinstance(cause, driver.DataError):
            said = "a value cannot be converted" if may_hold_restricted else said  # the driver quotes the value
            advice = "Mend the value, or leave its column out of the mapping."
        raise PackhouseError(f"{where}: the database cannot be read: {said}. {advice}") from None


def _url(job: LandJob) -> sa.URL:
    assert job.source.url
    return _parsed(job.source.url.get_secret_value(), job.setting("url"))


def _parsed(address: str, where: str) -> sa.URL:
    if address.startswith(("sqlite:", "sqlite+", "duckdb:")):
        raise ConfigError(f"{where}: give a database file by its path, not as a URL.")
    try:
        url = sa.make_url(address)
    except (ValueError, sa.exc.ArgumentError):
        raise _not_a_url(where) from None
    # After a bare @ in a password, the rest would be taken for the host, and be sent to DNS and shown in errors.
    if url.password and "@" in f"{url.host}{url.database}":
        raise _not_a_url(where)
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _engine(url: sa.URL, where: str) -> sa.Engine:
    try:
        if url.get_driver_name() in ("psycopg", "pymysql") and "connect_timeout" not in url.query:
            url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
        exact = {"json_deserializer": partial(json.loads, parse_float=Decimal)}
        return sa.create_engine(url, poolclass=sa.NullPool, **(exact if url.get_backend_name() in _DRIVERS else {}))
    except ImportError as error:
        raise ConfigError(f"{where}: the package {error.name} is not installed. {_INSTALL}") from None
    except (ValueError, sa.exc.ArgumentError):
        raise _not_a_url(where) from None


def _not_a_url(where: str) -> ConfigError:
    return ConfigError(
        f"{where}: this is not a database URL that SQLAlchemy knows. Write it as "
        "postgresql://user:password@host:5432/database, with an @ in the password as %40."
    )


def _table(job: LandJob, connection: sa.Connection) -> sa.TableClause:
    schema, _, name = (job.source.table or "").rpartition(".")
    inspector = sa.inspect(connection)
    if not inspector.has_table(name, schema or None):
        tables = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
        raise ConfigError(f"{job.setting('table')}: there is no table {job.source.table!r}. {suggest(name, tables)}")
    return sa.table(name, schema=schema or None)


def _select(raw: RawTable, connection: sa.Connection) -> tuple[list[str], sa.Select[Any]]:
    """Return the names of the columns that are used, and a query for only those."""
    named = _table(raw.job, connection)
    table = sa.Table(named.name, sa.MetaData(), schema=named.schema, autoload_with=connection, resolve_fks=False)
    names = raw.select([column.name for column in table.columns])
    rows = _sampled(raw, connection, table) if raw.job.sample_rows else table
    columns = [_exact(one, connection.dialect.name).label(one.name) for one in rows.columns if one.name in names]
    query = sa.select(*columns or [sa.null().label("empty")]).select_from(rows).limit(raw.job.sample_rows)
    # A server returns rows in any order, which would make the same content look changed.
    return list(names.values()) or [""], query.order_by(*(rows.c[one.key] for one in table.primary_key.columns))


def _sampled(raw: RawTable, connection: sa.Connection, table: sa.Table) -> Any:
    """Return pages from all over a large PostgreSQL table. Any other table is left to be cut off by the limit."""
    if connection.dialect.name != "postgresql":
        return table
    from packhouse.pipeline.land.readers.postgres import estimated_rows

    if (total := estimated_rows(connection, table)) <= (wanted := raw.job.sample_rows or 0):
        return table
    raw.is_sample = True
    percent = sa.literal_column(f"{100 * wanted / total:.9f}", sa.Float)
    return sa.tablesample(table, sa.func.system(percent), seed=sa.literal_column("0"))


def _exact(column: sa.Column[Any], backend: str) -> sa.ColumnElement[Any]:
    if backend in _MYSQL and isinstance(column.type, sa.TIMESTAMP):
        # MySQL sends a TIMESTAMP in the session's zone, and does not say which that is.
        return sa.func.concat(column, "Z", type_=_Instant())
    if backend in _MYSQL and isinstance(column.type, sa.TIME):  # Python would spell -01:00 as `-1 day, 23:00:00`
        return sa.cast(column, sa.CHAR)
    return sa.type_coerce(column, sa.types.NullType())  # as the driver gives it, unrounded


def _without_password(message: str, url: sa.URL) -> str:
    given = [value for key, values in url.normalized_query.items() if "pass" in key.lower() for value in values]
    for secret in filter(None, (url.password, *given)):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message
