"""Runs a local Airflow for one workspace, reachable only from this machine.

`airflow standalone` is not used, because its log servers listen on every interface.
"""

import importlib.util
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from packhouse.config import Workspace
from packhouse.errors import ConfigError, PackhouseError

log = logging.getLogger(__name__)
_HOST = "127.0.0.1"
_PARTS = (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"])
_AIRFLOW = [sys.executable, "-P", "-m", "airflow"]


def dag_file(workspace: Workspace) -> str:
    """Return the source of the Python file that adds this workspace's DAGs to an Airflow."""
    return (
        '"""The Airflow DAGs of one Packhouse workspace."""\n\n'
        "from packhouse.airflow import dags\n\n"
        f"globals().update(dags({str(workspace.root)!r}, python={sys.executable!r}))\n"
    )


def environment(home: Path, port: int) -> dict[str, str]:
    """Return the local Airflow's environment.

    It drops `AIRFLOW*` variables, so it never migrates another's database.
    """
    settings = {
        "API__HOST": _HOST,
        "API__PORT": str(port),
        "API__BASE_URL": f"http://{_HOST}:{port}",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__PARALLELISM": "6",  # one for each DAG, so that none waits for a long one
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    return inherited | {"AIRFLOW_HOME": str(home)} | {f"AIRFLOW__{name}": value for name, value in settings.items()}


def serve(workspace: Workspace, port: int) -> None:
    """Run the local Airflow until it is interrupted."""
    if not importlib.util.find_spec("airflow"):
        raise ConfigError("Airflow is not installed. Install Packhouse with its `airflow` extra.")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise ConfigError(f"Port {port} cannot be used: {error.strerror}. Pass another with --port.") from None
    workspace.state.create()
    home, env = workspace.state.airflow, environment(workspace.state.airflow, port)
    for folder in ("dags", "logs"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    (home / "dags" / "workspace.py").write_text(dag_file(workspace), encoding="utf-8")
    output = home / "logs" / "airflow.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with output.open("w") as file, ExitStack() as parts, suppress(KeyboardInterrupt):

        def start(arguments: list[str]) -> subprocess.Popen[bytes]:
            command = [*_AIRFLOW, *arguments]
            process = subprocess.Popen(command, env=env, stdout=file, stderr=file, start_new_session=True)
            parts.callback(_stop, process)
            return process

        def watch(processes: list[subprocess.Popen[bytes]]) -> None:
            time.sleep(0.5)
            if any(process.poll() is not None for process in processes):
                raise PackhouseError(f"A part of Airflow has stopped. See {output}.")

        log.info("Preparing Airflow's database")
        if start(["db", "migrate"]).wait():
            raise PackhouseError(f"Airflow's database could not be prepared. See {output}.")
        running = [start(_PARTS[0])]
        while not _is_listening(port):  # a task that starts before the API server fails
            watch(running)
        running += map(start, _PARTS[1:])
        passwords = home / "simple_auth_manager_passwords.json.generated"
        log.info("Airflow is at http://%s:%d. The password of admin is in %s. Ctrl-C stops it.", _HOST, port, passwords)
        while True:
            watch(running)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its workers
