"""Runs the Flask app on granian."""

import gc
import logging.config
import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from flask import Flask
from granian import Granian
from granian.constants import Interfaces, RuntimeModes
from granian.log import LogLevels

from packhouse.serving import api
from packhouse_online import monitoring
from packhouse_online.thread_pools import Dispatcher

MAX_CONNECTIONS = 4096


def _load(make_app: Callable[[], Flask]) -> Dispatcher:
    """Make the app in a worker process."""
    threading.Thread(target=_exit_with_server, name="server-watch", daemon=True).start()
    app = make_app()
    if reader := app.extensions.get("packhouse.reader"):
        reader.poll_interval = api.POLL_INTERVAL_SECONDS
        reader.on_switch.append(_prepare)
    gc.freeze()  # what is loaded by now lives as long as the worker
    # Routing leaves a cycle for each request. Collecting them often keeps each pause short, and their memory in cache.
    gc.set_threshold(700, 300)
    return Dispatcher(app)


def _exit_with_server() -> None:
    """A server that gets SIGKILL cannot stop its workers, which would hold the port."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _prepare(release: api.OpenRelease) -> None:
    gc.collect()  # so that no cycle keeps the last release from being pruned
    api.warm_up(release)


def _logs() -> dict[str, Any]:
    ours = {"handlers": ["json"], "level": "INFO", "propagate": False}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": monitoring.JsonFormatter}},
        "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["json"], "level": "WARNING"},
        "loggers": {"packhouse": ours, "_granian": dict(ours)},
    }


def run(make_app: Callable[[], Flask], host: str, port: int, workers: int) -> None:
    """`make_app` is called in each worker, so it must be picklable."""
    server = Granian(
        "packhouse",
        address=host,
        port=port,
        interface=Interfaces.RSGI,
        runtime_mode=RuntimeModes.mt,
        workers=workers,
        backlog=MAX_CONNECTIONS,
        backpressure=MAX_CONNECTIONS,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=10,
        log_level=LogLevels.error,
        log_dictconfig=_logs(),
    )
    with tempfile.TemporaryDirectory(prefix="packhouse-metrics-") as folder:
        os.environ[monitoring.SHARED_FOLDER] = folder  # the workers read it as they import prometheus_client
        server.serve(target_loader=partial(_load, make_app), wrap_loader=False)


@contextmanager
def in_background_process(job: Callable[[], None]) -> Iterator[None]:
    """Run `job` in a process of its own, so that it takes no worker's GIL. It must be picklable."""
    process = multiprocessing.get_context("spawn").Process(target=_work, args=[job], daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()


def _work(job: Callable[[], None]) -> None:
    logging.config.dictConfig(_logs())
    threading.Thread(target=job, daemon=True).start()
    _exit_with_server()
