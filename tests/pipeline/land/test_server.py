"""Real servers, started on loopback from the binaries on this machine."""

import gc
import logging
import subprocess
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.init import database_catalog
from packhouse.pipeline.land import land
from tests.deployment import servers
from tests.deployment.relay import Relay
from tests.deployment.servers import PASSWORD, USER, Server, listens
from tests.pipeline.land.landing import TIMED, TIMESTAMPTZ, column, rows, workspace
from tests.pipeline.land.test_snapshot import ACCOUNTS, TRANSFER, accounts, after_reading, balances
from tests.support import free_port, program

sa = pytest.importorskip("sqlalchemy")
pytestmark = pytest.mark.services


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@contextmanager
def postgresql():
    with servers.postgresql("-c", "timezone=America/Lima") as server:
        execute(
            server.url.replace("://", "+psycopg://"),
            "create table things (id int primary key, at timestamptz, wall timestamp, sum numeric(30, 10), zip text)",
            "insert into things select n, '2024-01-31 11:00+01', '2024-01-31 18:00', 12345678901234567890.0123456789, "
            "'12345' from generate_series(25000, 1, -1) n",
            "create table vacant (id int, at timestamptz, sum numeric(9, 2), n int)",
        )
        yield server.url


@contextmanager
def mariadb():
    pytest.importorskip("pymysql")
    with servers.unprivileged_folder() as folder:
        options, port = ["--no-defaults", f"--datadir={folder}/d", "--innodb-log-file-size=8M"], free_port()
        setup = [program("mariadb-install-db"), *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **USER)
        command = [program("mariadbd"), *options, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/s"]
        command += ["--default-time-zone=-05:00", "--skip-name-resolve"]
        with Server(None, command, folder, lambda: listens(port), **USER).running():
            execute(
                f"mysql+pymysql://root@127.0.0.1:{port}",
                "create database shop",
                "use shop",
                f"grant all on shop.* to ann@127.0.0.1 identified by '{PASSWORD}'",
                "create table things (id int primary key, at timestamp, wall datetime, sum decimal(30, 10), zip text)",
                "insert into things select seq, '2024-01-31 05:00', '2024-01-31 18:00', "
                "12345678901234567890.0123456789, '12345' from seq_25000_to_1",
                "create table vacant (id int, at timestamp, sum decimal(9, 2), n int)",
            )
            yield f"mysql://ann:{PASSWORD}@127.0.0.1:{port}/shop"


@pytest.fixture(scope="module", params=[postgresql, mariadb])
def url(request):
    with request.param() as address:
        yield address


@pytest.fixture
def opened(tmp_path, monkeypatch):
    def open_with(url, table="things"):
        monkeypatch.setenv("SHOP_DB", url)
        return workspace(tmp_path, {}, {"s": {"url": "${SHOP_DB}", "table": table}}, timezone="Asia/Shanghai", **TIMED)

    return open_with


def test_decimals_and_zones_arrive_exactly_and_the_password_goes_nowhere(url, opened, caplog):
    caplog.set_level(logging.DEBUG)
    shop = opened(url)
    landed = land(shop)["s"]
    instant = "2024-01-31 10:00:00+00"
    assert rows(landed)[0] == ("1", instant, instant, "12345678901234567890.0123456789", "12345")
    assert list(landed.columns.values()) == ["BIGINT", TIMESTAMPTZ, TIMESTAMPTZ, "DECIMAL(38,10)", "VARCHAR"]
    assert column(landed, "id") == [str(n) for n in range(1, 25_001)]
    written = [file.read_bytes().decode("latin-1") for file in shop.root.rglob("*") if file.is_file()]
    assert PASSWORD not in str([shop.config.model_dump(), shop.config.model_dump_json(), shop, caplog.text, written])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # PyMySQL drains its lost cursor
def test_a_server_that_stops_in_mid_table_gives_an_error_and_no_part_of_it(url, opened):
    with Relay(url) as relay:
        shop = opened(relay.url)
        with relay.cutting(b"things", answered=2_200_000), pytest.raises(PackhouseError, match="cannot be read"):
            land(shop)
        assert land(shop)["s"].rows == 25_000
    gc.collect()  # so that it does so under this test's filter


def test_an_empty_table_has_its_columns(url, opened):
    assert list(land(opened(url, "vacant"))["s"].columns) == ["id", "at", "sum", "n"]


def test_a_missing_table_suggests_the_nearest(url, opened):
    with pytest.raises(ConfigError, match="Did you mean 'things'"):
        land(opened(url, "thing"))


@pytest.mark.parametrize("password", [f"not-{PASSWORD}", f"not@{PASSWORD}"])
def test_a_failure_shows_no_password(url, opened, password):
    with pytest.raises(PackhouseError, match=r"sources\.s\.url") as error:
        land(opened(url.replace(PASSWORD, password)))
    assert PASSWORD not in "".join(traceback.format_exception(error.value))


def with_driver(url):
    return url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")


@pytest.fixture
def bank(url):
    execute(with_driver(url), "drop table if exists debit, credit", *ACCOUNTS)
    return url


@pytest.fixture
def postgres_bank(bank):
    if not bank.startswith("postgres"):
        pytest.skip("about PostgreSQL alone")
    return bank


def test_two_tables_are_read_in_one_snapshot(bank, tmp_path, monkeypatch):
    after_reading(monkeypatch, "debit", lambda: execute(with_driver(bank), *TRANSFER))
    opened = accounts(tmp_path, url=bank)
    assert [balances(opened), balances(opened)] == [[100, 0], [90, 10]]


def test_two_urls_of_one_database_share_the_snapshot_or_are_refused(bank, tmp_path, monkeypatch):
    after_reading(monkeypatch, "debit", lambda: execute(with_driver(bank), *TRANSFER))
    other = f"{bank}?connect_timeout=9"
    opened = workspace(
        tmp_path, {}, {"debit": {"url": bank, "table": "debit"}, "credit": {"url": other, "table": "credit"}}
    )
    if bank.startswith("postgres"):
        assert balances(opened) == [100, 0]
    else:
        with pytest.raises(ConfigError, match="Give both the same URL"):
            land(opened)


def test_a_table_cannot_be_truncated_under_the_snapshot(bank, tmp_path, monkeypatch):
    impatient = "set lock_timeout = 50" if bank.startswith("postgres") else "set lock_wait_timeout = 0"

    def truncate():
        with pytest.raises(sa.exc.OperationalError, match="timeout"):
            execute(with_driver(bank), impatient, "truncate credit")

    after_reading(monkeypatch, "debit", truncate)
    assert balances(accounts(tmp_path, url=bank)) == [100, 0]


def test_a_reload_that_is_under_way_is_awaited_and_does_not_read_as_an_empty_table(postgres_bank, tmp_path):
    engine = sa.create_engine(with_driver(postgres_bank), poolclass=sa.NullPool)
    with ThreadPoolExecutor(1) as pool, engine.connect() as loader:
        for statement in ("truncate credit", "insert into credit values (1, 10)", TRANSFER[0]):
            loader.exec_driver_sql(statement)
        read = pool.submit(balances, accounts(tmp_path, url=postgres_bank))
        while not (read.done() or loader.exec_driver_sql("select count(*) from pg_locks where not granted").scalar()):
            time.sleep(0.02)
        loader.commit()
        assert read.result() == [90, 10]


def test_a_column_that_nothing_uses_is_not_selected(url, tmp_path):
    fails = "1 / (id - id)" if url.startswith("postgres") else "(select id from things)"
    execute(
        with_driver(url), f"create or replace view risky as select id, {fails} as bad, zip from things where id = 7"
    )
    thing = {"Thing": {"source": "s", "key": "id", "fields": ["zip"]}}
    source = {"s": {"url": url, "table": "risky"}}
    assert rows(land(workspace(tmp_path, {}, source, entities=thing))["s"]) == [("7", "12345")]
    with pytest.raises(PackhouseError, match="cannot be read"):
        land(workspace(tmp_path, {}, source))


def test_times_that_python_cannot_hold_keep_their_meaning(url, tmp_path):
    if url.startswith("postgres"):
        values = """'infinity'::timestamptz a, '-infinity'::timestamp b, 'infinity'::date c, '0044-03-15 BC'::date d,
            '1 month'::interval e, '1 year 2 months 3 days 04:05'::interval f, '24:00'::time g, '2024-01-31'::date h"""
        expected = ("9999-12-31 23:59:59+00", "0001-01-01 00:00:00+00", "9999-12-31", "0001-01-01")
        expected += ("1 month", "1 year 2 months 3 days 04:05:00", "24:00:00", "2024-01-31")
    else:
        values, expected = "cast('-01:00' as time) a, cast('26:30' as time) b", ("-01:00:00", "26:30:00")
    execute(with_driver(url), f"create table odd_times as select {values}")
    assert rows(land(workspace(tmp_path, {}, {"s": {"url": url, "table": "odd_times"}}))["s"]) == [expected]


def test_init_finds_a_partitioned_table_once(postgres_bank):
    execute(
        with_driver(postgres_bank),
        "create schema parts",
        "create table sales (id int primary key) partition by range (id)",
        "create table sales_low partition of sales for values from (0) to (10)",
        "create table parts.sales_high partition of sales for values from (10) to (20)",
        "create table sales_notes (sale_id int references sales)",
    )
    found = {
        one.title: one for one in database_catalog.tables_on_server(postgres_bank) if one.title.startswith("sales")
    }
    assert list(found) == ["sales", "sales_notes"]
    assert [key.table for key in found["sales_notes"].foreign_keys] == ["sales"]


def test_the_login_needs_no_right_to_a_column_that_nothing_uses(postgres_bank, tmp_path):
    execute(
        with_driver(postgres_bank),
        f"create role clerk login password '{PASSWORD}'",
        "grant select (id, zip) on things to clerk",
    )
    clerk = sa.make_url(postgres_bank).set(username="clerk").render_as_string(hide_password=False)
    thing = {"Thing": {"source": "s", "key": "id", "fields": ["zip"]}}
    landed = land(workspace(tmp_path, {}, {"s": {"url": clerk, "table": "things"}}, entities=thing))["s"]
    assert rows(landed)[0] == ("1", "12345")
