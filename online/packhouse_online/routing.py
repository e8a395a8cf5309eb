"""Registers routes from typed handler signatures, which also produce the OpenAPI document."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import RequestEntityTooLarge

from packhouse.serving.api import Caller
from packhouse.serving.authentication import Authenticator
from packhouse_online import request_io

Handler = TypeVar("Handler", bound=Callable[..., object])


class NoParameters(msgspec.Struct):
    """The query string of a route that takes none, so that a stray `as_of` is refused and not ignored."""


class Operation(NamedTuple):
    """One route, as the OpenAPI document describes it."""

    method: str
    rule: str
    name: str
    summary: str
    secured: bool
    query: type[msgspec.Struct]
    body: type[msgspec.Struct] | None
    headers: tuple[str, ...]
    status: int
    response_types: tuple[object, ...]
    """The types that it may return. `str` is plain text."""


def operations(app: Flask) -> list[Operation]:
    """Return the list of the app's registered routes."""
    listed: list[Operation] = app.extensions.setdefault("packhouse.operations", [])
    return listed


class RouteDecorator:
    """Registers a handler as a route, and fills its parameters from the request.

    A handler takes the path's variables, and by name: `caller` (which makes the route need a token), `query`, `body`,
    and `if_…` for a header. One that builds its own response is annotated `Annotated[Response, *possible types]`.
    """

    def __init__(self, app: Flask, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator
        app.url_map.converters["rest"] = request_io.RestOfPath
        app.url_map.merge_slashes = False

    def __call__(
        self, method: str, rule: str, status: int = 200, max_body_mib: int = 4
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            returned = hints["return"]
            operation = Operation(
                *(method, rule, handler.__name__, " ".join((handler.__doc__ or "").split())),
                secured=hints.get("caller") is Caller,
                query=hints.get("query", NoParameters),
                body=hints.get("body"),
                headers=tuple(name for name in hints if name.startswith("if_")),
                status=status,
                response_types=get_args(returned)[1:] if get_origin(returned) is Annotated else (returned,),
            )
            operations(self._app).append(operation)
            view = self._view(handler, operation, max_body_mib * 2**20)
            self._app.add_url_rule(rule, operation.name, view, methods=[method])
            return handler

        return register

    def _view(self, handler: Callable[..., object], operation: Operation, max_bytes: int) -> Callable[..., Response]:
        authenticator, secured, query, body = self._authenticator, operation.secured, operation.query, operation.body

        def view(**arguments: Any) -> Response:
            if secured:
                arguments["caller"] = authenticator.authenticate(request_io.authorization())
            if query is not NoParameters:
                arguments["query"] = request_io.read_parameters(query)
            elif secured:
                request_io.read_parameters(NoParameters)
            if body:
                request.max_content_length = max_bytes + 1  # a body in chunks is cut off there without an error
                if len(request.get_data()) > max_bytes:
                    raise RequestEntityTooLarge
                arguments["body"] = request_io.read_body(body)
            for name in operation.headers:
                arguments[name] = request.headers.get(name.replace("_", "-"))
            answer = handler(**arguments)
            if isinstance(answer, Response):
                return answer
            return Response(status=operation.status) if answer is None else request_io.as_json(answer, operation.status)

        return view
