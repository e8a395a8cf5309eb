"""Sends calls over a sync or an async connection. Only the waiting differs between the two."""

import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import anyio
import httpx

from packhouse.core.decimal_json import encode
from packhouse.errors import RequestError

Answer = TypeVar("Answer")
Arguments = ParamSpec("Arguments")
# A pool that is over its limit closes connections that it has just given to other threads.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=None)


@dataclass(frozen=True)
class Call(Generic[Answer]):
    """One request, and the function that reads its response."""

    read: Callable[[httpx.Response], Answer]
    token: str | None
    method: str
    path: str
    body: object = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    def request(self, http: httpx.Client | httpx.AsyncClient, default_token: str | None) -> httpx.Request:
        """Build the request. An empty token is sent as no token, and never falls back to the client's."""
        token = ((default_token if self.token is None else self.token) or "").strip()
        headers = {"Content-Type": "application/json", **self.headers}
        return http.build_request(
            self.method,
            self.path,
            content=None if self.body is None else encode(self.body),
            params={name: value for name, value in self.parameters.items() if value is not None},
            headers=headers | {"Authorization": f"Bearer {token}"} if token else headers,
        )

    def answer(self, response: httpx.Response) -> Answer:
        """Read the response, or raise the reader's refusal."""
        if response.is_success:
            return self.read(response)
        is_problem = response.headers.get("content-type") == "application/problem+json"
        raise RequestError(response.status_code, response.json()["detail"] if is_problem else response.reason_phrase)


def _seconds_to_retry(response: httpx.Response, deadline: float) -> int | None:
    """Return how long to wait before repeating a call that a busy reader turned away, or None not to repeat it."""
    wait = response.headers.get("Retry-After", "")
    is_busy = response.status_code == 503 and wait.isdecimal()
    return int(wait) if is_busy and time.monotonic() + int(wait) <= deadline else None


class SyncConnection:
    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 30, transport: httpx.BaseTransport | None = None
    ) -> None:
        self._http = httpx.Client(base_url=url, timeout=timeout, transport=transport, limits=_LIMITS)
        self._token, self._timeout = token, timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send(self, call: Call[Answer]) -> Answer:
        request, deadline = call.request(self._http, self._token), time.monotonic() + self._timeout
        while (wait := _seconds_to_retry(response := self._http.send(request), deadline)) is not None:
            time.sleep(wait)
        return call.answer(response)


class AsyncConnection:
    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float = 30,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(base_url=url, timeout=timeout, transport=transport, limits=_LIMITS)
        self._token, self._timeout = token, timeout

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _send(self, call: Call[Answer]) -> Answer:
        request, deadline = call.request(self._http, self._token), time.monotonic() + self._timeout
        while (wait := _seconds_to_retry(response := await self._http.send(request), deadline)) is not None:
            await anyio.sleep(wait)
        return call.answer(response)


class client_method(Generic[Arguments, Answer]):
    """Turns a method that describes a `Call` into one that sends it: as a coroutine, if the connection is async."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], Call[Answer]]) -> None:
        @wraps(describe)
        def send(client: SyncConnection, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
            return client._send(describe(client, *args, **kwargs))

        @wraps(describe)
        async def send_async(client: AsyncConnection, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
            return await client._send(describe(client, *args, **kwargs))

        self._sync, self._async = send, send_async

    @overload
    def __get__(self, client: SyncConnection, owner: type, /) -> Callable[Arguments, Answer]: ...
    @overload
    def __get__(self, client: AsyncConnection, owner: type, /) -> Callable[Arguments, Coroutine[Any, Any, Answer]]: ...
    @overload
    def __get__(self, client: None, owner: type, /) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type, /) -> Callable[..., Any]:
        function = self._async if issubclass(owner, AsyncConnection) else self._sync
        return function if client is None else MethodType(function, client)
