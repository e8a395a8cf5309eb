"""Queries beside PostgreSQL with row-level security, and beside DuckDB. All are timed in this process, with no HTTP."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import psycopg

from benchmarks import generate, names
from benchmarks.table import Row, median_ms
from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.reader import Caller, Reader
from packhouse.serving.query_answer import answer
from tests.deployment.servers import postgresql
from tests.support import Site

_POSTGRESQL = """
create index on orders (customer);
alter table orders enable row level security;
create policy visible on orders using (
    current_setting('app.role', true) = 'support' or region = current_setting('app.region', true)
    or customer = current_setting('app.customer', true)::bigint
);
create role reader;
grant select on orders to reader;
analyze orders;
set role reader;
"""
_MEASURES = [Measure("spent", "sum", "total"), Measure("n", "count")]


def rows(folder: Path, entities: int, seconds: int) -> Iterator[Row]:
    generate.write(folder, generate.tables(entities))
    Site(folder).build()
    yield from measured(folder)
    yield from names.rows(folder / "names", entities)


def measured(root: Path) -> Iterator[Row]:
    release, support = Reader(root).release(), Caller({"roles": "support"})
    duck = duckdb.connect()
    duck.sql(
        "select id, customer, region, status, total::decimal(18, 2) as total from read_csv(?)",
        params=[str(root / "orders.csv")],
    ).create("orders")
    for path, column in (("status", "status"), ("PLACED_BY.id", "customer")):
        query = Query("Order", group_by=[path], measures=_MEASURES, order_by=["-spent"], limit=10)
        sql = f"select {column}, sum(total) as spent, count(*) from orders group by all order by spent desc limit 10"
        assert [row["spent"] for row in answer(release, support, query).result.rows] == [
            row[1] for row in duck.execute(sql).fetchall()
        ]
        ours = median_ms(lambda given: answer(release, support, given).body(), [query] * 21)
        theirs = median_ms(lambda given: duck.execute(given).fetchall(), [sql] * 21)
        yield Row(f"Sum of all orders by `{path}`", "DuckDB, with no access rules", ours, theirs, "ms")

    sample = "select customer from (select distinct customer from orders) order by hash(customer) limit 500"
    callers = {key: Caller({"customer": str(key)}) for (key,) in duck.execute(sample).fetchall()}
    with postgresql() as server, psycopg.connect(server.url, autocommit=True) as database:
        database.execute("create table orders (id bigint, customer bigint, region text, status text, total numeric)")
        with database.cursor().copy("copy orders from stdin") as copy:
            for row in duck.execute("from orders").fetchall():
                copy.write_row(row)
        database.execute(_POSTGRESQL)

        def from_packhouse(key: int) -> object:
            query = Query("Order", [Condition("PLACED_BY.id", "=", f"Customer:{key}")], measures=_MEASURES)
            return tuple(answer(release, callers[key], query).body().rows[0].values())

        def from_postgresql(key: int) -> object:
            database.execute("select set_config('app.customer', %s, false)", [str(key)])
            return database.execute("select sum(total), count(*) from orders where customer = %s", [key]).fetchone()

        assert list(map(from_packhouse, callers)) == list(map(from_postgresql, callers))
        ours, theirs = median_ms(from_packhouse, callers), median_ms(from_postgresql, callers)
    yield Row("Sum of a customer's orders, as them", "PostgreSQL, indexed, with RLS", ours, theirs, "ms")
