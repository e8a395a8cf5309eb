"""Parses a request's parameters and body, and builds responses."""

from collections.abc import Mapping
from decimal import InvalidOperation
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from flask import Response, request
from werkzeug.routing import BaseConverter

from packhouse.core.decimal_json import decoder, encode
from packhouse.errors import RequestError, suggest
from packhouse.serving import api

Shape = TypeVar("Shape", bound=msgspec.Struct)
Budget = Annotated[int, msgspec.Meta(ge=1)]
Format = Literal["json", "text", "messages"]
PackResponse = Annotated[Response, api.Pack, api.Messages, str]


class RestOfPath(BaseConverter):
    """Matches the rest of the path, whatever it holds: a key may start with a slash or contain a line break."""

    regex = r"(?s:.+)"
    part_isolating = False


class ReadyResponse(Response):
    """A response that skips werkzeug's header rewriting and streaming, which a complete body does not need."""

    def __call__(self, environ: dict[str, Any], start_response: Any) -> list[bytes]:
        start_response(self.status, self.headers.to_wsgi_list())
        return [] if environ["REQUEST_METHOD"] == "HEAD" else cast("list[bytes]", self.response)


def authorization() -> str:
    """Return the current request's `Authorization` header, or an empty string."""
    header: str = request.environ.get("HTTP_AUTHORIZATION", "")
    return header


def read_parameters(shape: type[Shape]) -> Shape:
    """Parse the query string. An unknown parameter is an error, or a misspelt `as_of` would give today's answer."""
    if not request.query_string:
        return shape()
    given: Mapping[str, str] = request.args.to_dict()
    for name in given:
        if name not in shape.__struct_encode_fields__:
            raise RequestError(400, f"Unknown parameter {name!r}. {suggest(name, shape.__struct_encode_fields__)}")
    try:
        return msgspec.convert({name: value for name, value in given.items() if value}, shape, strict=False)
    except msgspec.ValidationError as error:
        raise RequestError(400, f"Bad parameter: {error}") from None


def read_body(shape: type[Shape]) -> Shape:
    """Parse the JSON body, keeping decimals exact."""
    try:
        return cast(Shape, decoder(shape)(request.get_data()))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RequestError(400, f"Bad body: {error}") from None
    except InvalidOperation:
        raise RequestError(400, "Bad body: a number's exponent is out of range.") from None


def as_json(value: object, status: int = 200) -> Response:
    return ReadyResponse(encode(value), status, content_type="application/json")


def as_pack(pack: api.TracedPack, form: Format) -> Response:
    """Respond with a pack in the requested format."""
    if form == "text":
        return as_text(pack.assembly.view.graph.manifest.id, pack.text(), pack.trace, pack.assembly.status)
    return as_json(pack.body() if form == "json" else pack.messages())


def as_text(release_id: str, text: str, trace: str, status: str = "ok") -> Response:
    """Respond with plain text, and put its release, trace and status in headers."""
    headers = {
        "Packhouse-Release": release_id,
        "Packhouse-Trace": trace,
        "Packhouse-Status": status,
        "X-Content-Type-Options": "nosniff",
    }
    return ReadyResponse(text, headers=headers, content_type="text/plain; charset=utf-8")
