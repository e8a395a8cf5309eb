"""Real servers, on the loopback address."""

import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support import program, until


@contextmanager
def started(name, arguments, ready_url):
    """The test is skipped where the program is not installed."""
    process = subprocess.Popen([program(name), *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_ready():
        assert process.poll() is None, f"{name} did not start"
        with suppress(httpx.TransportError):
            return httpx.get(ready_url, trust_env=False).is_success

    try:
        until(is_ready)
        yield process
    finally:
        process.kill()
        process.wait()
