"""Running Airflow's commands and Packhouse's tasks, and receiving their alerts."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from packhouse.airflow.tasks import perform


def run(site, *tasks):
    """Gives how each ended."""
    return [perform(site.root, name).status for name in tasks]


def airflow(env, *arguments):
    done = subprocess.run([sys.executable, "-m", "airflow", *arguments], env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


@contextmanager
def webhook(outages=0):
    """Gives its address, and the list of what was posted to it. It answers 503 to the first `outages`."""
    posted = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(posted) > outages else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", posted
        server.shutdown()
