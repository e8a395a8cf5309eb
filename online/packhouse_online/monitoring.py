"""Running the reader: Prometheus metrics and JSON logs.

Only a route's pattern and a status are ever recorded of a request, since its path, query and headers are the caller's.
"""

import atexit
import logging
import os
import secrets
import threading
import time
import traceback
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, request

from packhouse.core.access_rules import labels_of
from packhouse.errors import RequestError
from packhouse.reader import Reader
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import authorization

log = logging.getLogger("packhouse.online")
SHARED = "PACKHOUSE_METRICS_DIR"
"""Names a folder where the workers of one server add up their counts."""
REQUEST_LOG = "PACKHOUSE_REQUEST_LOG"
"""`1` logs each request to the standard output."""
_BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_FLUSH_SECONDS = 0.1
_LINES_AT_ONCE = 24  # a write of up to 4,096 bytes to a pipe is never mixed with another worker's
Series = dict[str, list[float]]
"""By labels: the count in each bucket, and then the sum of the seconds."""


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


class RequestMetrics:
    """A request only leaves a note. A thread counts and logs the notes in batches."""

    def __init__(self) -> None:
        self.notes = deque[tuple[Any, str, float]](maxlen=1_000_000)
        self._series: Series = {}
        self._kinds: dict[tuple[int, str], tuple[list[float], bytes]] = {}
        self._lock = threading.Lock()
        self._logging = os.environ.get(REQUEST_LOG) == "1"
        self._file = Path(os.environ[SHARED], f"{secrets.token_hex(8)}.json") if SHARED in os.environ else None
        threading.Thread(target=_keep_flushing, args=[weakref.ref(self)], name="metrics", daemon=True).start()
        if self._logging:
            atexit.register(self.flush)

    def flush(self) -> None:
        with self._lock:
            start, lines, kinds = b'{"time":"%s",' % _stamp(time.time()).encode(), [], self._kinds
            for _ in range(len(self.notes)):
                rule, status, seconds = self.notes.popleft()
                counts, line = kinds.get((id(rule), status)) or self._kind(rule, status)
                counts[bisect_left(_BOUNDS, seconds)] += 1
                counts[-1] += seconds
                lines.append(line % (start, seconds * 1e6))
            if lines and self._file:
                self._file.with_suffix(".draft").write_bytes(msgspec.json.encode(self._series))
                self._file.with_suffix(".draft").replace(self._file)
        for first in range(0, len(lines) if self._logging else 0, _LINES_AT_ONCE):
            os.write(1, b"".join(lines[first : first + _LINES_AT_ONCE]))

    def _kind(self, rule: Any, status: str) -> tuple[list[float], bytes]:
        route, code = rule.rule if rule else "other", int(status[:3])
        method = "|".join(sorted(rule.methods - {"HEAD", "OPTIONS"})) if rule else ""
        labels = f'method="{method}",route="{route}",status="{code}"'
        counts = self._series.setdefault(labels, [0] * (len(_BOUNDS) + 2))
        line = f'%s"level":"info","method":"{method}","route":"{route}","status":{code},"microseconds":%d}}\n'
        return self._kinds.setdefault((id(rule), status), (counts, line.encode()))

    def totals(self) -> Series:
        """The file of a worker that has ended stays, so that no count ever falls."""
        self.flush()
        if not self._file:
            return dict(self._series)
        totals: Series = {}
        for file in self._file.parent.glob("*.json"):
            for labels, counts in msgspec.json.decode(file.read_bytes()).items():
                totals[labels] = list(map(sum, zip(counts, totals.get(labels, [0] * len(counts)), strict=True)))
        return totals


def _keep_flushing(reference: "weakref.ref[RequestMetrics]") -> None:
    while meter := reference():
        with suppress(OSError):  # a full disk or a closed log must not end the counting
            meter.flush()
        del meter
        time.sleep(_FLUSH_SECONDS)


def _histogram(totals: Series) -> Iterator[str]:
    name = "packhouse_request_duration_seconds"
    yield f"# HELP {name} The time from a worker taking a request to its answer.\n# TYPE {name} histogram"
    for labels, (*counts, seconds) in sorted(totals.items()):
        so_far = 0.0
        for bound, count in zip((*_BOUNDS, "+Inf"), counts, strict=True):
            so_far += count
            yield f'{name}_bucket{{{labels},le="{bound}"}} {so_far:.0f}'
        yield f"{name}_sum{{{labels}}} {seconds}\n{name}_count{{{labels}}} {so_far:.0f}"


def _gauge(name: str, meaning: str, values: dict[str, float]) -> Iterator[str]:
    yield f"# HELP packhouse_{name} {meaning}\n# TYPE packhouse_{name} gauge"
    yield from (f"packhouse_{name}{labels} {value}" for labels, value in values.items())


def _gauges(reader: Reader) -> Iterator[str]:
    ready = False
    with suppress(RequestError):
        release = reader.release()
        with suppress(RequestError):
            release.journal.after(release.graph.position)
            ready = True
        lost = {f'{{part="{part}"}}': release.journal.lost().get(part, 0) for part in ("journal", "store")}
        yield from _gauge("release_number", "The release that is served.", {"": release.manifest.number})
        yield from _gauge("release_timestamp_seconds", "The clock of its build.", {"": release.manifest.at / 1e6})
        yield from _gauge("release_refused", "1 if a newer one could not be opened.", {"": int(bool(reader.problem))})
        yield from _gauge("lost_seconds", "For how long this has been out of reach.", lost)
    yield from _gauge("ready", "1 while packs are served.", {"": int(ready)})


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    meter, answer, clock = RequestMetrics(), app.wsgi_app, time.perf_counter
    note, app.extensions["packhouse.meter"] = meter.notes.append, meter

    def measured(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        began = clock()

        def start(status: str, *rest: Any) -> Any:
            note((environ["werkzeug.request"].url_rule, status, clock() - began))
            return start_response(status, *rest)

        return answer(environ, start)

    def log_exception(exc_info: Any) -> None:
        """Flask's own names the path, which holds a key."""
        log.error("%s failed.", request.url_rule, exc_info=exc_info)

    app.wsgi_app, app.log_exception = measured, log_exception  # type: ignore[method-assign]

    @app.get("/metrics")
    def metrics() -> Response:
        """The counts are of every caller's requests, so they are the operator's."""
        is_operator = "scope:metrics:read" in labels_of(authenticator.authenticate(authorization()).claims, ())
        lines = [*(_histogram(meter.totals()) if is_operator else ()), *_gauges(reader), ""]
        return Response("\n".join(lines), content_type="text/plain; version=0.0.4; charset=utf-8")
