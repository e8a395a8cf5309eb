"""Reading a request's parameters and body, and writing an answer."""

from collections.abc import Mapping
from decimal import InvalidOperation
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from flask import Response, request
from werkzeug.routing import BaseConverter

from packhouse.core.decimal_json import decoder, encode
from packhouse.errors import RequestError, suggest
from packhouse.packs.pack import AssembledPack, Pack
from packhouse.prompt.messages import Messages, messages
from packhouse.reader.graph_view import GraphView

Shape = TypeVar("Shape", bound=msgspec.Struct)
Budget = Annotated[int, msgspec.Meta(ge=1)]
Format = Literal["json", "text", "messages"]
PackResponse = Annotated[Response, Pack, Messages, str]


class RestOfPath(BaseConverter):
    """The rest of the path, whatever it holds: a key may start with a slash, or hold a line break."""

    regex = r"(?s:.+)"
    part_isolating = False


class ReadyResponse(Response):
    """A body that is ready, and headers with no address in them. A server sends a list in one go."""

    def __call__(self, environ: dict[str, Any], start_response: Any) -> list[bytes]:
        start_response(self.status, self.headers.to_wsgi_list())
        return [] if environ["REQUEST_METHOD"] == "HEAD" else cast("list[bytes]", self.response)


def read_parameters(shape: type[Shape]) -> Shape:
    """A misspelt `as_of` must not quietly give today's answer, so an unknown parameter is an error."""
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
    try:
        return cast(Shape, decoder(shape)(request.get_data()))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RequestError(400, f"Bad body: {error}") from None
    except InvalidOperation:
        raise RequestError(400, "Bad body: a number's exponent is out of range.") from None


def as_json(value: object, status: int = 200) -> Response:
    return ReadyResponse(encode(value), status, content_type="application/json")


def as_pack(assembly: AssembledPack, form: Format, *, trace: str) -> Response:
    if form == "text":
        return as_text(assembly.view, assembly.text(), trace)
    answer = assembly.pack() if form == "json" else messages(assembly)
    answer.trace = trace
    return as_json(answer)


def as_text(view: GraphView, text: str, trace: str) -> Response:
    release = view.graph.manifest.id
    headers = {"Packhouse-Release": release, "Packhouse-Trace": trace, "X-Content-Type-Options": "nosniff"}
    return ReadyResponse(text, headers=headers, content_type="text/plain; charset=utf-8")
