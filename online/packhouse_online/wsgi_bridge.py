"""Runs a WSGI app for a request that came through RSGI, granian's own application interface."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any, NamedTuple

from granian.rsgi import RSGIReadError, Scope
from werkzeug.exceptions import ClientDisconnected, RequestTimeout

STALL_SECONDS = 20.0
"""The time limit for each piece of a body. granian has one for the headers alone."""
_PIECE_BYTES = 64 * 1024
_UNPREFIXED_HEADERS = {"content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}
_FIXED = {
    "SCRIPT_NAME": "",
    "SERVER_NAME": "packhouse",
    "SERVER_PORT": "80",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.errors": sys.stderr,
    "wsgi.input_terminated": True,
    "wsgi.multiprocess": True,
    "wsgi.multithread": True,
    "wsgi.run_once": False,
    "wsgi.url_scheme": "http",
    "wsgi.version": (1, 0),
}


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class RequestBody:
    """A WSGI input stream, which a thread reads while the event loop fetches its pieces."""

    def __init__(self, source: Any) -> None:
        self._source, self._loop = source, asyncio.get_running_loop()
        self._piece, self._is_complete = bytearray(), False

    async def fetch_piece(self) -> None:
        """Wait for the next 64 KiB, or for the end of the body."""
        try:
            async with asyncio.timeout(STALL_SECONDS):
                while len(self._piece) < _PIECE_BYTES and not self._is_complete:
                    data, self._is_complete = await self._source.read()
                    self._piece += data
        except TimeoutError:
            raise RequestTimeout(f"The body stalled for {STALL_SECONDS:g} s. Send it again.") from None
        except RSGIReadError:
            raise ClientDisconnected from None

    def read(self, size: int) -> bytes:
        if not self._piece and not self._is_complete:
            asyncio.run_coroutine_threadsafe(self.fetch_piece(), self._loop).result()
        taken = bytes(self._piece[:size])
        del self._piece[:size]
        return taken

    def close(self) -> None:
        """Let go of the unread rest. granian keeps the connection open for as long as anything refers to it."""
        self._source = None


def environ_of(scope: Scope) -> dict[str, Any]:
    """Describe a request as WSGI does, with an empty body. No route reads the server's address, so that is fixed."""
    environ: dict[str, Any] = _FIXED | {
        "wsgi.input": BytesIO(),
        "REQUEST_METHOD": scope.method,
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
    }
    for name, value in scope.headers.items():
        if "_" not in name:  # or `If_Match` would pass for `If-Match`
            key = _UNPREFIXED_HEADERS.get(name) or "HTTP_" + name.upper().replace("-", "_")
            environ[key] = f"{environ[key]},{value}" if key in environ else value
    if "if-match" in scope.headers:  # granian leaves out a value that is not ASCII, and the write must still fail
        environ.setdefault("HTTP_IF_MATCH", "unreadable")
    return environ


def run_app(app: Callable[..., Iterable[bytes]], environ: dict[str, Any]) -> Reply:
    """Call the app, and collect its whole response."""
    started: list[Any] = []
    chunks = app(environ, lambda status, headers, exc_info=None: started.extend((status, headers)))
    try:
        body = b"".join(chunks)
    finally:
        if close := getattr(chunks, "close", None):
            close()
    return Reply(int(started[-2][:3]), started[-1], body)
