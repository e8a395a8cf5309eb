"""Every engine gives the same table, and says what is wrong when it cannot run."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest

from packhouse.core.times import HOUR
from packhouse.errors import ConfigError, PackhouseError
from tests.deployment.servers import Server, listens
from tests.pipeline.relearn.logs import counted, discovered, learn, naive, tangled_log
from tests.support import free_port

SPARK_HOME = Path(pyspark.__file__).parent
EVENTS = tangled_log(2)
RULES = (
    {"within": "5h", "lookback": "7d", "by": "carrier", "min_trials": 1},
    {"within": "9h", "lookback": "all", "cause": "007", "effect": "it's :log {x}"},
)
SMALL = {"spark.sql.shuffle.partitions": 2, "spark.sql.session.timeZone": "Pacific/Kiritimati"}


def apache(test):
    needs_java = pytest.mark.skipif(not shutil.which("java"), reason="Apache Spark needs Java")
    return pytest.mark.spark(needs_java(test))


@pytest.fixture(scope="module")
def on_sail(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("sail"), EVENTS, *RULES)


def daemon(folder, port, program, *arguments):
    """One of Spark's servers, from the time that it listens on loopback."""
    settings = {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}
    command = [SPARK_HOME / "bin" / program, *map(str, arguments)]
    return Server(None, command, folder, lambda: listens(port), env=os.environ | settings).running()


def test_sail_needs_no_java_and_minds_no_path_zone_or_proxy(tmp_path, monkeypatch):
    for name, value in {"PATH": "", "TZ": "Asia/Shanghai", "http_proxy": f"http://127.0.0.1:{free_port()}"}.items():
        monkeypatch.setenv(name, value)
    for name in ("JAVA_HOME", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    table = learn(tmp_path / "我的 [data] #1 100% {a,b}*", EVENTS, RULES[0], spark={"conf": SMALL})
    assert counted(table) == discovered(naive(EVENTS, 5 * HOUR, 7 * 24 * HOUR, "carrier"))
    assert "SPARK_CONNECT_MODE_ENABLED" not in os.environ


@apache
def test_local_spark_agrees(tmp_path, on_sail):
    assert learn(tmp_path / "my [data]", EVENTS, *RULES, spark={"master": "local[2]", "conf": SMALL}) == on_sail


@apache
def test_spark_submit_to_a_standalone_master_with_a_worker_agrees(tmp_path, on_sail, monkeypatch):
    monkeypatch.setenv("SPARK_HOME", str(SPARK_HOME))
    monkeypatch.setenv("PYSPARK_DRIVER_PYTHON", sys.executable)
    port, worker = free_port(), free_port()
    master = f"spark://127.0.0.1:{port}"
    (tmp_path / "shared").mkdir()
    (tmp_path / "spark.conf").write_text("spark.master.rest.enabled false\n")
    with ExitStack() as stack:
        for role, own_port, more in (
            ("master.Master", port, ["--properties-file", "spark.conf"]),
            ("worker.Worker", worker, ["--cores", 1, "--memory", "1g", "--work-dir", tmp_path / "work", master]),
        ):
            address = ["--host", "127.0.0.1", "--port", own_port, "--webui-port", 0]
            name = f"org.apache.spark.deploy.{role}"
            stack.enter_context(daemon(tmp_path, own_port, "spark-class", name, *address, *more))
        submit = [str(SPARK_HOME / "bin" / "spark-submit"), "--executor-memory", "600m"]
        spark = {"submit": submit, "master": master, "staging": "shared", "conf": SMALL}
        assert learn(tmp_path, EVENTS, *RULES, spark=spark) == on_sail
    assert list((tmp_path / "work").glob("app-*/0/stderr")), "the worker ran no executor"
    assert not list((tmp_path / "shared").iterdir())


@apache
def test_apache_sparks_connect_server_agrees(tmp_path, on_sail):
    port = free_port()
    settings = {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port, "ui.enabled": "false"}
    options = [part for name, value in settings.items() for part in ("--conf", f"spark.{name}={value}")]
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    with daemon(tmp_path, port, "spark-submit", "--master", "local[2]", "--class", server, *options):
        assert learn(tmp_path, EVENTS, *RULES, spark={"remote": f"sc://127.0.0.1:{port}", "conf": SMALL}) == on_sail


def test_a_connect_server_that_is_down_is_an_error_that_keeps_the_token_secret(tmp_path):
    with pytest.raises(PackhouseError, match="failed on Spark Connect") as failure:
        learn(tmp_path, EVENTS, *RULES, spark=f"sc://127.0.0.1:{free_port()}/;token=hunter2")
    assert "hunter2" not in str(failure.value)
    assert not (tmp_path / ".packhouse").exists()


@pytest.mark.parametrize(
    ("spark", "error", "message"),
    [
        ("local", ConfigError, "needs Java"),
        ("sc://127.0.0.1:1/path;token=x", ConfigError, "spark.remote: write sc://"),
        ({"submit": "no-such-submit"}, ConfigError, "cannot run 'no-such-submit'"),
        ({"submit": [sys.executable, "-c", "exit('Queue is full')"]}, PackhouseError, "Queue is full"),
        ({"submit": [sys.executable, "-c", "pass"]}, PackhouseError, "status 0 and no answers"),
        ({"staging": "unmounted"}, ConfigError, "there is no folder"),
    ],
)
def test_an_engine_that_cannot_run_says_why(tmp_path, monkeypatch, spark, error, message):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(error, match=message):
        learn(tmp_path, EVENTS, *RULES, spark=spark)
