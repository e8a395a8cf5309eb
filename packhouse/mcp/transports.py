"""Runs the MCP server on stdio, or over HTTP as an OAuth protected resource (RFC 9728)."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio.to_thread
import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from packhouse.errors import RequestError
from packhouse.mcp.tools import create_server
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator

_METADATA_PATH = "/.well-known/oauth-protected-resource"
_LOOPBACK_ORIGINS = ["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"]
_OAUTH_ERRORS = {401: "invalid_token", 403: "access_denied", 404: "not_found"}
_is_origin = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d+)?", re.ASCII | re.IGNORECASE).fullmatch
_caller: ContextVar[api.Caller] = ContextVar("caller")


def serve_stdio(root: Path, claims: dict[str, Any], token: str) -> None:
    """Serve one caller, given by a token or else by claims."""
    reader = api.Reader(root, thorough=True)
    authenticator, fixed = Authenticator(root, reader), api.Caller(api.DEVELOPER | claims)

    def caller() -> api.Caller:
        return authenticator.authenticate(f"Bearer {token}") if token else fixed

    reader.release()
    caller()  # so that a bad token is reported at the start
    create_server(reader, caller).run("stdio")


def serve_http(root: Path, host: str, port: int, public_url: str | None, scopes: Sequence[str]) -> None:
    uvicorn.run(create_http_app(root, public_url, scopes), host=host, port=port, log_level="warning")


def create_http_app(root: Path, public_url: str | None = None, scopes: Sequence[str] = ()) -> ASGIApp:
    """Make the ASGI app, in which each request's bearer token is its caller."""
    reader = api.Reader(root, thorough=True)
    authenticator = Authenticator(root, reader)
    reader.release()
    # Any host name is accepted: a page that reaches this port by DNS rebinding has no token, and a foreign Origin.
    origins = [*_LOOPBACK_ORIGINS, *([_origin_of(public_url)] if public_url else [])]
    security = TransportSecuritySettings(validate_host=False, allowed_origins=origins)
    # With no state between requests, nothing of one caller can reach the next.
    app = create_server(reader, _caller.get).streamable_http_app(
        stateless_http=True, json_response=True, transport_security=security
    )
    return _ProtectedResource(app, authenticator, public_url, scopes)


def _origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


class _ProtectedResource:
    """Authenticates each request, and tells a host with no token where to sign in.

    The SDK's own middleware answers 401 to every failure, so a host would sign in again during a key server's outage.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator, url: str | None, scopes: Sequence[str]) -> None:
        self._app, self._authenticator, self._public_url, self._scopes = app, authenticator, url, scopes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            if scope["path"].startswith("/.well-known/"):
                return await self._metadata(request)(scope, receive, send)
            authorization = request.headers.get("Authorization", "")
            caller = await anyio.to_thread.run_sync(self._authenticator.authenticate, authorization)
        except RequestError as error:
            return await self._refusal(request, error)(scope, receive, send)
        previous = _caller.set(caller)
        try:
            return await self._app(scope, receive, send)
        finally:
            _caller.reset(previous)

    def _resource_url(self, request: Request) -> str:
        """Return the address that the host used: `--url`, or else what the proxy passed on."""
        if self._public_url:
            return self._public_url
        scheme = request.headers.get("X-Forwarded-Proto", "http").partition(",")[0].strip()
        host = request.headers.get("X-Forwarded-Host", request.headers.get("Host", "")).partition(",")[0].strip()
        if _is_origin(origin := f"{scheme}://{host}"):
            return f"{origin}/mcp"
        return "http://{}:{}/mcp".format(*request.scope["server"])

    def _metadata(self, request: Request) -> Response:
        auth, resource = self._authenticator.auth, self._resource_url(request)
        if request.scope["path"] not in (_METADATA_PATH, _METADATA_PATH + urlsplit(resource).path):
            raise RequestError(404, "There is no such document.")
        if auth is None:
            raise RequestError(404, "This workspace sets no `auth`, so there is no issuer. Use `packhouse token`.")
        metadata = {
            "resource": resource,
            "resource_name": "Packhouse",
            "authorization_servers": [auth.issuer],
            "bearer_methods_supported": ["header"],
        } | ({"scopes_supported": list(self._scopes)} if self._scopes else {})
        return JSONResponse(metadata, headers={"Cache-Control": "no-store", "Access-Control-Allow-Origin": "*"})

    def _refusal(self, request: Request, error: RequestError) -> Response:
        body = {"error": _OAUTH_ERRORS.get(error.status, "temporarily_unavailable"), "error_description": str(error)}
        headers = {"WWW-Authenticate": self._challenge(request)} if error.status == 401 else None
        return JSONResponse(body, error.status, headers)

    def _challenge(self, request: Request) -> str:
        parameters = {"realm": "packhouse"}
        if "Authorization" in request.headers:  # RFC 6750 names no error where no token was sent
            parameters["error"] = "invalid_token"
        if self._authenticator.auth:
            resource = self._resource_url(request)
            parameters["resource_metadata"] = _origin_of(resource) + _METADATA_PATH + urlsplit(resource).path
        if self._scopes:
            parameters["scope"] = " ".join(self._scopes)
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items())
