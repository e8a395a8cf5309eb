"""Records Prometheus metrics and JSON logs.

Only a route's pattern and a status are ever recorded of a request, since its path, query and headers are the caller's.
"""

import atexit
import logging
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from flask import Flask, Response, request
from prometheus_client import CollectorRegistry, Histogram, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from werkzeug.routing import Rule

from packhouse.core.access_rules import labels_of
from packhouse.errors import RequestError
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import authorization

log = logging.getLogger("packhouse.online")
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""Names the folder in which prometheus_client keeps the counts of all workers, those that have ended too."""
REQUEST_LOG = "PACKHOUSE_REQUEST_LOG"
"""`1` logs each request to the standard output."""
_BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_FLUSH_SECONDS = 0.1
_LINES_AT_ONCE = 24  # a write of up to 4,096 bytes to a pipe is never mixed with another worker's


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": _stamp(record.created),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:  # an exception's own message may quote what a caller sent
            frames = traceback.extract_tb(record.exc_info[2])
            line["error"] = record.exc_info[0].__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return msgspec.json.encode(line).decode()


def _stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class RequestLog:
    """Prints a line for each request. A thread prints them in batches, so a slow log holds up no request."""

    def __init__(self) -> None:
        self.waiting = deque[tuple[str, float]](maxlen=1_000_000)
        self._lock = threading.Lock()
        threading.Thread(target=self._keep_flushing, name="request-log", daemon=True).start()
        atexit.register(self._flush)

    def _keep_flushing(self) -> None:
        while True:
            time.sleep(_FLUSH_SECONDS)
            self._flush()

    def _flush(self) -> None:
        with self._lock, suppress(OSError):  # a full disk must not end the logging for good
            now, taken = _stamp(time.time()), [self.waiting.popleft() for _ in range(len(self.waiting))]
            lines = [f'{{"time":"{now}",{fields},"microseconds":{seconds * 1e6:.0f}}}\n' for fields, seconds in taken]
            for first in range(0, len(lines), _LINES_AT_ONCE):
                os.write(1, "".join(lines[first : first + _LINES_AT_ONCE]).encode())


class RequestMetrics:
    """Counts and times requests by method, route and status."""

    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()
        is_shared = SHARED_FOLDER in os.environ
        self._durations = Histogram(
            "packhouse_request_duration_seconds",
            "The time from a worker taking a request to its answer.",
            ["method", "route", "status"],
            registry=None if is_shared else self.registry,
            buckets=_BOUNDS,
        )
        if is_shared:
            MultiProcessCollector(self.registry)
        self._series: dict[tuple[int, str], tuple[Histogram, str]] = {}
        self._log = RequestLog() if os.environ.get(REQUEST_LOG) == "1" else None

    def record(self, rule: Rule | None, status: str, seconds: float) -> None:
        durations, log_fields = self._series.get((id(rule), status)) or self._new_series(rule, status)
        durations.observe(seconds)
        if self._log:
            self._log.waiting.append((log_fields, seconds))

    def _new_series(self, rule: Rule | None, status: str) -> tuple[Histogram, str]:
        route, code = rule.rule if rule else "other", status[:3]
        method = "|".join(sorted(rule.methods - {"HEAD", "OPTIONS"})) if rule and rule.methods else ""
        log_fields = f'"level":"info","method":"{method}","route":"{route}","status":{code}'
        return self._series.setdefault((id(rule), status), (self._durations.labels(method, route, code), log_fields))


class ReaderGauges(Collector):
    """Reports the state of the worker that answers the scrape."""

    def __init__(self, reader: api.Reader) -> None:
        self._reader = reader

    def collect(self) -> Iterator[GaugeMetricFamily]:
        is_ready = False
        with suppress(RequestError):
            state = api.get_health(self._reader)
            is_ready = state.refusal is None
            yield GaugeMetricFamily("packhouse_release_number", "The release that is served.", state.release_number)
            yield GaugeMetricFamily("packhouse_release_timestamp_seconds", "The clock of its build.", state.built_at)
            yield GaugeMetricFamily(
                "packhouse_release_refused", "1 if a newer one could not be opened.", state.has_refused_release
            )
            lost = GaugeMetricFamily("packhouse_lost_seconds", "How long this has been out of reach.", labels=["part"])
            for part in ("journal", "store"):
                lost.add_metric([part], state.lost_seconds.get(part, 0))
            yield lost
        yield GaugeMetricFamily("packhouse_ready", "1 while packs are served.", is_ready)


def register(app: Flask, reader: api.Reader, authenticator: Authenticator) -> None:
    requests = app.extensions["packhouse.metrics"] = RequestMetrics()
    gauges, answer, clock = ReaderGauges(reader), app.wsgi_app, time.perf_counter

    def measured(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        began = clock()

        def start(status: str, *rest: Any) -> Any:
            requests.record(environ["werkzeug.request"].url_rule, status, clock() - began)
            return start_response(status, *rest)

        return answer(environ, start)

    def log_exception(exc_info: Any) -> None:
        """Log the route's pattern. Flask would log the path, which holds a key."""
        log.error("%s failed.", request.url_rule, exc_info=exc_info)

    app.wsgi_app, app.log_exception = measured, log_exception  # type: ignore[method-assign]

    @app.get("/metrics")
    def metrics() -> Response:
        """Give the gauges to any caller, and the counts of all callers' requests only to an operator."""
        is_operator = "scope:metrics:read" in labels_of(authenticator.authenticate(authorization()).claims, ())
        counts = generate_latest(requests.registry) if is_operator else b""
        return Response(counts + generate_latest(gauges), content_type="text/plain; version=0.0.4; charset=utf-8")
