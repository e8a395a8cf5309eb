"""The HTTP reader. It imports no batch library."""

from pathlib import Path

from flask import Flask, Request
from werkzeug.routing import MapAdapter

from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online import explorer, monitoring, openapi, problems
from packhouse_online.routes import decisions, packs, queries, questions, sessions, traces

_PARTS = packs, questions, queries, decisions, traces, sessions


class _App(Flask):
    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        """No route depends on the host or makes an address, and parsing the host would be a twentieth of a pack."""
        return MapAdapter(self.url_map, "", "/", "", "http", request.path, request.method) if request else None


def create_app(workspace: Path | str, example_callers: explorer.ExampleCallers | None = None) -> Flask:
    """Make the app. Only the demo passes `example_callers`, whose tokens anyone on this machine can then fetch."""
    app = _App(__name__, static_folder=None)
    reader = api.Reader(Path(workspace), thorough=True)
    problems.register(app)
    app.extensions["packhouse.reader"] = reader
    authenticator = app.extensions["packhouse.authenticator"] = Authenticator(Path(workspace), reader)
    for part in (*_PARTS, monitoring):
        part.register(app, reader, authenticator)
    openapi.register(app)
    explorer.register(app, reader, example_callers or {})
    return app
