"""A table on a database server, streamed through SQLAlchemy."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

from packhouse.errors import ConfigError, PackhouseError, suggest
from packhouse.land.job import Job
from packhouse.land.raw import Raw
from packhouse.land.records import BATCH_ROWS, add_rows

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


class _Instant(sa.TypeDecorator[datetime]):
    impl = sa.String
    cache_ok = True

    def process_result_value(self, value: Any, dialect: Any) -> datetime | None:
        return datetime.fromisoformat(value) if value and not value.startswith("0000") else None


def read(raw: Raw) -> None:
    job = raw.job
    assert job.source.url
    raw.begin(f"table {job.source.table}")
    with connected(job.source.url.get_secret_value(), job.setting("url"), job.holds_secrets) as connection:
        rows = connection.execute(_select(job, connection).execution_options(yield_per=BATCH_ROWS))
        add_rows(raw, list(rows.keys()), rows)


@contextmanager
def connected(address: str, where: str, holds_secrets: bool) -> Iterator[sa.Connection]:
    """A failure's message starts with `where`, and shows no password."""
    engine = _engine(address, where)
    driver = engine.dialect.loaded_dbapi
    try:
        with engine.connect() as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, driver.Error) as error:
        cause = getattr(error, "orig", None) or error
        said = _without_password(str(cause).strip(), engine.url).partition("\n")[0]
        if holds_secrets and isinstance(cause, driver.DataError):  # the driver quotes the value
            said = "a value cannot be converted"
        raise PackhouseError(f"{where}: the database cannot be read: {said}. Check the URL and the server.") from None


def _engine(address: str, where: str) -> sa.Engine:
    if address.startswith(("sqlite:", "sqlite+", "duckdb:")):
        raise ConfigError(f"{where}: give a database file by its path, not as a URL.")
    try:
        url = sa.make_url(address)
        # After a bare @ in a password, the rest would be taken for the host, and be sent to DNS and shown in errors.
        if url.password and "@" in f"{url.host}{url.database}":
            raise ValueError
        url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
        if url.get_driver_name() in ("psycopg", "pymysql") and "connect_timeout" not in url.query:
            url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
        exact = {"json_deserializer": partial(json.loads, parse_float=Decimal)}
        return sa.create_engine(url, poolclass=sa.NullPool, **(exact if url.get_backend_name() in _DRIVERS else {}))
    except ImportError as error:
        raise ConfigError(f"{where}: the package {error.name} is not installed. {_INSTALL}") from None
    except (ValueError, sa.exc.ArgumentError):
        raise ConfigError(
            f"{where}: this is not a database URL that SQLAlchemy knows. Write it as "
            "postgresql://user:password@host:5432/database, with an @ in the password as %40."
        ) from None


def _select(job: Job, connection: sa.Connection) -> sa.Select[Any]:
    schema, _, name = (job.source.table or "").rpartition(".")
    inspector = sa.inspect(connection)
    if not inspector.has_table(name, schema or None):
        tables = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
        raise ConfigError(f"{job.setting('table')}: there is no table {job.source.table!r}. {suggest(name, tables)}")
    table = sa.Table(name, sa.MetaData(), schema=schema or None, autoload_with=connection, resolve_fks=False)
    mysql = connection.dialect.name in ("mysql", "mariadb")
    if mysql:
        connection.exec_driver_sql("set time_zone = '+00:00'")
    columns: list[Any] = [
        # MySQL sends a TIMESTAMP in the session's zone, and does not say which that is.
        sa.func.concat(column, "Z", type_=_Instant()).label(column.name)
        if mysql and isinstance(column.type, sa.TIMESTAMP)
        else sa.type_coerce(column, sa.types.NullType()).label(column.name)  # as the driver gives it, unrounded
        for column in table.columns
    ]
    # A server returns rows in any order, which would make the same content look changed.
    return sa.select(*columns).order_by(*table.primary_key.columns)


def _without_password(message: str, url: sa.URL) -> str:
    given = [value for key, values in url.normalized_query.items() if "pass" in key.lower() for value in values]
    for secret in filter(None, (url.password, *given)):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message
