"""The routes for questions, search and expanding a fragment."""

from typing import Annotated

import msgspec
from flask import Flask, Response
from msgspec.structs import replace

from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import Budget, Format, PackResponse, as_json, as_pack, as_text
from packhouse_online.routing import RouteDecorator


class ContextBody(api.QuestionRequest, frozen=True):
    format: Format = "json"


class ExpandParameters(msgspec.Struct):
    id: str = ""
    budget: Budget | None = None
    as_of: str | None = None
    format: Format = "json"
    audience: str | None = None


class SearchParameters(msgspec.Struct):
    q: str = ""
    k: int = 10
    as_of: str | None = None
    archive: bool = False
    tags: str = ""
    """Intent tags, with commas between them."""


class ContextParameters(msgspec.Struct):
    format: Format | None = None


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("POST", "/v1/context")
    def ask(
        caller: Caller, query: ContextParameters, body: ContextBody
    ) -> Annotated[Response, api.QuestionPack, api.Messages, str]:
        """A pack for a question."""
        form = query.format or body.format
        found = api.ask(reader.release(), caller, replace(body, identity=body.identity and form == "text"))
        assembly = found.answer.assembly
        if form == "text":
            response = as_text(assembly.view.graph.manifest.id, found.text(), found.trace)
        else:
            response = as_json(found.body() if form == "json" else found.messages(body.query))
        response.headers["Packhouse-Status"] = assembly.status
        return response

    @route("GET", "/v1/expand")
    def expand(caller: Caller, query: ExpandParameters) -> PackResponse:
        """What lies one level below a fragment, such as the text behind a summary."""
        request = api.PackRequest("expand", query.id, query.budget, query.audience)
        return as_pack(api.get_pack(reader.release(), caller, request, query.as_of), query.format)

    @route("GET", "/v1/search")
    def passages(caller: Caller, query: SearchParameters) -> api.Results:
        """The best `k` passages."""
        tags = tuple(query.tags.replace(",", " ").split())
        question = api.Question(query.q, as_of=query.as_of, archive=query.archive, tags=tags)
        return api.search(reader.release(), caller, question, query.k)
