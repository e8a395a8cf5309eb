import os
import signal
import socket
from contextlib import suppress

import psutil

from tests.support import serving, until


def test_the_workers_of_a_killed_server_end_and_free_the_port(built_store):
    def is_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", client.base_url.port)):
            return True

    def has_ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    with serving(built_store, workers=2) as client:
        workers = psutil.Process(client.pid).children()
        assert len(workers) >= 2 and not is_free()
        os.kill(client.pid, signal.SIGKILL)
        until(lambda: is_free() and all(map(has_ended, workers)), 120)
