"""Posts an alert to `alerts.webhook` when a task has failed its last attempt."""

import html
import json
import logging
from urllib.request import Request, urlopen

import tenacity

from packhouse.airflow.settings import Settings
from packhouse.core.stages import ALERTED
from packhouse.core.state_paths import StatePaths
from packhouse.core.templates import expand_variables

log = logging.getLogger(__name__)
_LONGEST_PROBLEM = 3000


def send(stated: Settings, dag: str, task: str, run: str, problem: str) -> None:
    """Post one alert. The webhook's variable is expanded here, on the worker, so no parsed DAG holds the secret."""
    if not stated.webhook:
        return
    problem, reports = problem[:_LONGEST_PROBLEM], StatePaths.of(stated.root).reports
    body = {
        # Chat services read < > as mentions and links, and the problem may quote a key.
        "text": html.escape(f"{dag}.{task} failed. {problem}", quote=False),
        "workspace": stated.name,
        "owner": stated.owner,
        "dag": dag,
        "task": task,
        "run": run,
        "problem": problem,
        "report": str(reports / "index.html"),
    }
    try:
        _post(expand_variables(stated.webhook), json.dumps(body).encode())
    except tenacity.RetryError as failed:  # its message may hold the address, which is often the secret
        log.error("The alert did not reach alerts.webhook: %s", type(failed.last_attempt.exception()).__name__)
        (reports / ALERTED).unlink(missing_ok=True)  # so that the next health check alerts again


@tenacity.retry(stop=tenacity.stop_after_attempt(4), wait=tenacity.wait_exponential())
def _post(address: str, body: bytes) -> None:
    urlopen(Request(address, body, {"Content-Type": "application/json"}), timeout=10).close()
