"""Chooses which of a worker's threads answers a request.

A pack holds the GIL throughout, and passing the GIL between threads costs about as much as the pack. So the event loop
answers packs itself, one after another, and hands every call that may wait to a thread pool. A request takes no thread
while it waits in a pool's queue, or for the start of its body.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from flask import Flask
from granian.rsgi import Scope
from werkzeug.exceptions import HTTPException

from packhouse_online.problems import problem_document
from packhouse_online.wsgi_bridge import Reply, RequestBody, environ_of, run_app

MAX_WAITING = 1500
"""Among questions and queries, and again among other calls. That leaves packs some of granian's backpressure."""
_QUESTIONS = ("/v1/context", "/v1/search", "/v1/verify")
_BUSY = "Too many calls are waiting on this reader. Try again shortly."


@dataclass
class _CallCount:
    """Counts the calls that wait or run in a pool. Only the event loop changes it."""

    calls: int = 0


class Dispatcher:
    """The RSGI application of one worker."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._authenticator = app.extensions.get("packhouse.authenticator")
        self._metrics = app.extensions.get("packhouse.metrics")
        questions = _CallCount()
        self._questions = ThreadPoolExecutor(4, "questions"), questions
        self._queries = ThreadPoolExecutor(2, "queries"), questions  # a scan of a large type keeps no question waiting
        self._others = ThreadPoolExecutor(48, "calls"), _CallCount()

    async def __call__(self, scope: Scope, protocol: Any) -> None:
        environ = environ_of(scope)
        if self._never_waits(environ):
            reply = run_app(self._app, environ)
        elif scope.method == "GET":
            reply = await self._answer_in_pool(environ)
        else:
            reply = await self._answer_with_body(environ, RequestBody(protocol.reader()))
        protocol.write_bytes(*reply)

    def __rsgi_del__(self) -> None:
        """Finish the calls that are under way. granian stops the event loop as soon as it gets SIGTERM."""
        loop = asyncio.get_event_loop()
        while calls := asyncio.all_tasks(loop):
            loop.run_until_complete(asyncio.wait(calls))

    def _never_waits(self, environ: dict[str, Any]) -> bool:
        if not environ["PATH_INFO"].startswith("/v1/packs/"):
            return bool(environ["PATH_INFO"] == "/healthz")
        return self._authenticator is None or self._authenticator.is_cached(environ.get("HTTP_AUTHORIZATION", ""))

    async def _answer_with_body(self, environ: dict[str, Any], body: RequestBody) -> Reply:
        with closing(body):
            try:
                await body.fetch_piece()
            except HTTPException as error:
                return self._refuse(error.code or 400, error.description or "", ("Connection", "close"))
            return await self._answer_in_pool(environ | {"wsgi.input": body})

    async def _answer_in_pool(self, environ: dict[str, Any]) -> Reply:
        path = environ["PATH_INFO"]
        pool, count = (
            self._queries if path == "/v1/query" else self._questions if path.startswith(_QUESTIONS) else self._others
        )
        if count.calls >= MAX_WAITING:
            return self._refuse(503, _BUSY, ("Retry-After", "1"))
        count.calls += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, run_app, self._app, environ)
        finally:
            count.calls -= 1

    def _refuse(self, status: int, detail: str, header: tuple[str, str]) -> Reply:
        if self._metrics:
            self._metrics.record(None, str(status), 0.0)
        return Reply(status, [("Content-Type", "application/problem+json"), header], problem_document(status, detail))
