"""Real servers, started on loopback from the binaries on this machine."""

import gc
import logging
import subprocess
import traceback
from contextlib import contextmanager

import pytest

from packhouse.errors import ConfigError, PackhouseError
from packhouse.land import land
from tests.hosting import servers
from tests.hosting.relay import Relay
from tests.hosting.servers import PASSWORD, USER, Server, listens
from tests.land.landing import TIMED, TIMESTAMPTZ, column, rows, workspace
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
                f"grant select on shop.* to ann@127.0.0.1 identified by '{PASSWORD}'",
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
