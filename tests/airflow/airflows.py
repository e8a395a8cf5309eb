"""Running Airflow's commands and Packhouse's tasks, and receiving their alerts."""

import json
import subprocess
import sys
from contextlib import contextmanager

from packhouse.airflow.tasks import run_task
from tests.mocking import mock_server


def run(site, *tasks):
    """Gives how each ended."""
    return [run_task(site.root, name).status for name in tasks]


def airflow(env, *arguments):
    done = subprocess.run([sys.executable, "-m", "airflow", *arguments], env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


@contextmanager
def webhook(outages=0):
    """Gives its address, and the list of what was posted to it. It answers 503 to the first `outages`."""
    posted = []

    def answer(request, body):
        posted.append(json.loads(body))
        return 204 if len(posted) > outages else 503, ""

    with mock_server(answer) as host:
        yield f"http://{host}/hook", posted
