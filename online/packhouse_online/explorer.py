"""Serves the explorer. Its files hold no data: the page calls the same routes as an agent, with a caller's token."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from flask import Flask, Response, request, send_from_directory

from packhouse.serving import api
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online.request_io import as_json

ExampleCallers = Mapping[str, tuple[Mapping[str, str], Sequence[str]]]
"""By a caller's name: its claims, and some things to ask."""

_FOLDER = Path(__file__).with_name("page")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'none'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_THIS_MACHINE = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_TOKEN_SECONDS = 12 * 3600


def register(app: Flask, reader: api.Reader, examples: ExampleCallers) -> None:
    @app.get("/explorer")
    @app.get("/explorer/<name>")
    def explorer(name: str | None = None) -> Response:
        response = send_from_directory(_FOLDER, name or "explorer.html")
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    @app.get("/explorer/")
    def to_explorer() -> Response:
        """Redirect by a relative address, which also works under a proxy's path prefix."""
        return Response(status=302, headers={"Location": "explorer" if request.path == "/" else "../explorer"})

    @app.get("/explorer/callers.json")
    def example_callers() -> Response:
        """List the demo's callers. A site that points its own name at this machine sends that name, and gets none."""
        offered = examples if _THIS_MACHINE.fullmatch(request.headers.get("Host", "")) else {}
        callers = [
            {"id": name, "token": sign_development_token(reader.state, claims, _TOKEN_SECONDS), "examples": asked}
            for name, (claims, asked) in offered.items()
        ]
        response = as_json(callers)
        response.headers.update(_HEADERS | {"Cache-Control": "no-store"})
        return response
