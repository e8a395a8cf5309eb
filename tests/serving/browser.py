"""Driving Chromium over its debugging pipe."""

import base64
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import until

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


class Page:
    def __init__(self, process, url):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        target = self._call("Target.createTarget", url=url)["targetId"]
        self._session = {"sessionId": self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self.wait("location.protocol != 'about:' && document.readyState == 'complete'")

    def _call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                more = self._process.stdout.read(2**16)
                assert more, "Chromium has ended"
                self._unread += more
            reply, _, self._unread = self._unread.partition(b"\0")
            if (reply := json.loads(reply)).get("id") == self._sent:
                return reply.get("result", {})

    def run(self, script):
        return self._call("Runtime.evaluate", expression=script, returnByValue=True).get("result", {}).get("value")

    def wait(self, condition):
        until(lambda: self.run(condition), 120)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))


@contextmanager
def browser(url, folder):
    options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"]
    options += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []  # as root, Chromium starts only without it
    options += ["--remote-debugging-pipe", "--window-size=1400,1300", f"--user-data-dir={folder / 'profile'}"]
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Page(process, url)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
