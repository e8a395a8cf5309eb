"""Which of a worker's threads answers a request.

A pack holds the GIL throughout, and passing the GIL between threads costs about as much as the pack. So granian has one
thread, which answers packs in single file and hands on all that may wait. A request takes no thread while it waits
for its turn, or for the start of its body.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from flask import Flask
from granian.wsgi.impl import ThreadingWSGIApp
from werkzeug.exceptions import RequestTimeout

from packhouse_online.problems import problem_document

log = logging.getLogger("packhouse.online")
MAX_WAITING = 1500
"""Among questions and queries, and again among other calls. That leaves packs some of granian's backpressure."""
STALL_SECONDS = 20.0
"""For each piece of a body. granian has a time limit for the headers alone."""
_PIECE = 64 * 1024
_QUESTIONS = ("/v1/context", "/v1/search", "/v1/verify")
_STALLED = f"The body stalled for {STALL_SECONDS:g} s. Send it again."
_BUSY = "Too many calls are waiting on this reader. Try again shortly."


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self.pool, self.places = ThreadPoolExecutor(threads, name), threading.Semaphore(MAX_WAITING)


@dataclass(eq=False)
class _Arriving:
    """A request that waits for the first piece of its body."""

    proto: Any
    deadline: float
    cancel: Callable[[], None] | None = None


class _Body:
    """A body whose first piece has come. granian's own `read` would wait for ever on a client that has gone silent."""

    def __init__(self, first: bytes, rest: Any) -> None:
        self._piece, self._rest, self._has_more = first, rest, len(first) == _PIECE

    def read(self, size: int) -> bytes:
        if not self._piece and self._has_more:
            pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
            cancel = self._rest._read_cb(_PIECE, pieces.put)
            try:
                self._piece = pieces.get(timeout=STALL_SECONDS)
            except queue.Empty:
                cancel()
                raise RequestTimeout(_STALLED) from None
            self._has_more = len(self._piece) == _PIECE
        taken, self._piece = self._piece[:size], self._piece[size:]
        return taken


class Lanes(ThreadingWSGIApp):
    def __init__(self, app: Flask, *options: Any) -> None:
        super().__init__(app, *options)
        self._authenticator, self._meter = app.extensions.get("packhouse.gate"), app.extensions.get("packhouse.meter")
        self._questions, self._others = Lane("questions", 4), Lane("calls", 48)
        self._queries = Lane("queries", 2)  # a scan of a large type keeps no question waiting
        self._queries.places = self._questions.places
        self._answer: Any = super().on_request
        self._arriving: dict[_Arriving, dict[str, Any]] = {}
        """Each with its scope. Whichever thread pops one answers it."""
        threading.Thread(target=self._watch, name="stalls", daemon=True).start()

    def on_request(self, proto: Any, scope: dict[str, Any]) -> None:
        path, authenticator = scope["PATH_INFO"], self._authenticator
        is_pack = path.startswith("/v1/packs/")
        if (
            is_pack and (authenticator is None or authenticator.is_cached(scope.get("HTTP_AUTHORIZATION", "")))
        ) or path == "/healthz":
            self._answer(proto, scope)
        elif scope["REQUEST_METHOD"] == "GET":
            self._hand_on(proto, scope)
        else:
            self._arriving[request := _Arriving(proto, time.monotonic() + STALL_SECONDS)] = scope
            request.cancel = scope["wsgi.input"]._read_cb(_PIECE, partial(self._received, request))

    def _received(self, request: _Arriving, first: bytes) -> None:
        if scope := self._arriving.pop(request, None):
            self._hand_on(request.proto, scope | {"wsgi.input": _Body(first, scope["wsgi.input"])})

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            self._end_stalls()

    def _end_stalls(self) -> None:
        """A connection stays open while anything refers to its request, so this is no part of the endless loop."""
        for request in list(self._arriving):
            if request.cancel and request.deadline < time.monotonic() and self._arriving.pop(request, None):
                request.cancel()
                self._refuse(request.proto, 408, _STALLED, ("Connection", "close"))

    def _hand_on(self, proto: Any, scope: dict[str, Any]) -> None:
        path = scope["PATH_INFO"]
        lane = (
            self._queries if path == "/v1/query" else self._questions if path.startswith(_QUESTIONS) else self._others
        )
        if lane.places.acquire(blocking=False):
            lane.pool.submit(self._answer_in, lane, proto, scope)
        else:
            self._refuse(proto, 503, _BUSY, ("Retry-After", "1"))

    def _refuse(self, proto: Any, status: int, detail: str, header: tuple[str, str]) -> None:
        proto.response_bytes(
            status, [("Content-Type", "application/problem+json"), header], problem_document(status, detail)
        )
        if self._meter:
            self._meter.notes.append((None, str(status), 0.0))

    def _answer_in(self, lane: Lane, proto: Any, scope: dict[str, Any]) -> None:
        try:
            self._answer(proto, scope)
        except Exception:
            log.exception("A request failed.")
        finally:
            lane.places.release()
