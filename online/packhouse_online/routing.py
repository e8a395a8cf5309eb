"""Routes whose signatures say what they take and give. The OpenAPI document is made from the same signatures."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import RequestEntityTooLarge

from packhouse.reader import Caller
from packhouse_online import request_io
from packhouse_online.auth import Authenticator

Handler = TypeVar("Handler", bound=Callable[..., object])


class NoParameters(msgspec.Struct):
    """So that an `as_of` in the query string of a route that takes none is refused, and not passed over."""


class Operation(NamedTuple):
    method: str
    rule: str
    name: str
    summary: str
    secured: bool
    query: type[msgspec.Struct]
    body: type[msgspec.Struct] | None
    headers: tuple[str, ...]
    status: int
    answers: tuple[object, ...]
    """The types that it may give. `str` is plain text."""


def operations(app: Flask) -> list[Operation]:
    listed: list[Operation] = app.extensions.setdefault("packhouse.operations", [])
    return listed


class Api:
    """A handler's parameters are the path's, and by name `who`, `query`, `body` and `if_…` for a header.

    One that builds its own response is annotated `Annotated[Response, *the types that it may hold]`.
    """

    def __init__(self, app: Flask, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator
        app.url_map.converters["rest"] = request_io.RestOfPath
        app.url_map.merge_slashes = False

    def __call__(self, method: str, rule: str, status: int = 200, largest_mib: int = 4) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            given = hints["return"]
            operation = Operation(
                *(method, rule, handler.__name__, " ".join((handler.__doc__ or "").split())),
                secured=hints.get("who") is Caller,
                query=hints.get("query", NoParameters),
                body=hints.get("body"),
                headers=tuple(name for name in hints if name.startswith("if_")),
                status=status,
                answers=get_args(given)[1:] if get_origin(given) is Annotated else (given,),
            )
            operations(self._app).append(operation)
            view = self._view(handler, operation, largest_mib * 2**20)
            self._app.add_url_rule(rule, operation.name, view, methods=[method])
            return handler

        return register

    def _view(self, handler: Callable[..., object], operation: Operation, largest: int) -> Callable[..., Response]:
        authenticator, secured, query, body = self._authenticator, operation.secured, operation.query, operation.body

        def view(**given: Any) -> Response:
            if secured:
                given["who"] = authenticator.caller()
            if query is not NoParameters:
                given["query"] = request_io.read_parameters(query)
            elif secured:
                request_io.read_parameters(NoParameters)
            if body:
                request.max_content_length = largest + 1  # a body in chunks is cut off there without an error
                if len(request.get_data()) > largest:
                    raise RequestEntityTooLarge
                given["body"] = request_io.read_body(body)
            for name in operation.headers:
                given[name] = request.headers.get(name.replace("_", "-"))
            answer = handler(**given)
            if isinstance(answer, Response):
                return answer
            return Response(status=operation.status) if answer is None else request_io.as_json(answer, operation.status)

        return view
