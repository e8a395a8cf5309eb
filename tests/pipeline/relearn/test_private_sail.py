"""While Sail runs, it has no port that another user of the machine could connect to."""

import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from pyspark.sql.connect.session import SparkSession

from packhouse.pipeline.relearn import private_sail, spark_engines

WITHOUT_A_NAMESPACE = """
import runpy, socket, sys
main = runpy.run_path(sys.argv[1])["main"]
main.__globals__["grants_private_network"] = lambda: False
main(socket.socket(fileno=int(sys.argv[2])))
"""


@pytest.mark.parametrize("namespace", [True, False])
def test_sail_answers_the_build_and_has_no_open_port(namespace, monkeypatch):
    if namespace and subprocess.run("unshare -Urn true", shell=True, capture_output=True, check=False).returncode:
        pytest.skip("this system grants no network namespace")
    started, popen = [], subprocess.Popen

    def start(command, **options):
        command = command if namespace else [sys.executable, "-c", WITHOUT_A_NAMESPACE, *command[-2:]]
        started.append(popen(command, **options))
        return started[0]

    monkeypatch.setattr(spark_engines.subprocess, "Popen", start)
    with spark_engines._sail() as channel:
        monkeypatch.undo()
        session, pid = SparkSession(channel), started[0].pid
        assert session.sql("select 6 * 7 as answer").collect()[0].answer == 42
        if namespace:
            assert Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        else:
            sail = psutil.Process(pid)
            assert [one.status for one in sail.net_connections("inet")] == [psutil.CONN_ESTABLISHED] * 2
            (folder,) = {Path(one.laddr).parent for one in sail.net_connections("unix") if one.laddr}
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        session.stop()
    assert started[0].returncode == 0


def test_a_connection_that_came_before_the_port_was_closed_stops_the_job():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as idle:
        address = server.getsockname()
        with socket.create_connection(address), server.accept()[0], pytest.raises(ConnectionError, match="Another"):
            private_sail.connect_and_close_port(address, idle)
