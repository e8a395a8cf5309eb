"""The Airflow side of a task: starts its subprocess, and alerts when its last attempt fails."""

import json
import logging
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout

from packhouse.airflow import alerts, settings

log = logging.getLogger(__name__)


class AlreadyAlerted(AirflowFailException):  # type: ignore[misc]
    """The health check failed in the same way as last time, so no new alert is sent."""


def run(python: str, stated: settings.Settings, name: str, *, scheduled: bool) -> None:
    """Run one task in a subprocess of `python`, and turn its result into an Airflow success, skip or failure."""
    params = get_current_context()["params"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "result.json"
        options = [f"--allow-loss={source}" for source in params.get("allow_loss") or ()]
        options += [f"--at={params['at']}"] if params.get("at") else []
        options += ["--scheduled"] if scheduled else []
        # -P, since a folder called `packhouse` in the worker's directory would hide the package.
        command = [python, "-P", "-m", "packhouse", "task", name, "-w", str(stated.root), f"--result={file}", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
            try:
                for line in process.stdout or ():
                    log.info("%s", line.rstrip())
            except BaseException:  # a time-out, or the task was cleared. A killed build changes nothing
                for part in (*psutil.Process(process.pid).children(recursive=True), process):  # such as Spark
                    with suppress(psutil.NoSuchProcess):
                        part.kill()
                raise
        if not file.exists():
            raise RuntimeError(f"`packhouse task {name}` ended with status {process.returncode}. See the task's log.")
        result = json.loads(file.read_bytes())
    if result["status"] in ("done", "idle"):
        settings.save_last_good(stated)
    failures = {"idle": AirflowSkipException, "final": AirflowFailException, "known": AlreadyAlerted}
    if result["status"] != "done":
        raise failures.get(result["status"], RuntimeError)(result["message"])


def alert(stated: settings.Settings, context: dict[str, Any]) -> None:
    """Send the alert for a failed task. Airflow calls this after the last attempt."""
    error, instance = context.get("exception"), context["ti"]
    if isinstance(error, AirflowTaskTimeout):
        error = f"It ran past its time-out of {context['task'].execution_timeout}."
    if not isinstance(error, AlreadyAlerted):
        problem = str(error or "It was stopped. See the task's log.")
        alerts.send(stated, instance.dag_id, instance.task_id, instance.run_id, problem)
