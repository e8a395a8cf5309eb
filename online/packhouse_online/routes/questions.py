"""The routes for questions. Each is a few lines over `packhouse.questions`."""

from typing import Annotated

import msgspec
from flask import Flask, Response
from msgspec.structs import replace

from packhouse.prompt.messages import Messages
from packhouse.questions.passage_search import Results, search
from packhouse.questions.retrieval import Question
from packhouse.reader import Caller, Reader
from packhouse.reader.trace_tokens import PackRequest
from packhouse.serving.pack_by_id import answer_by_id
from packhouse.serving.question_pack import QuestionPack, QuestionRequest, answer_question
from packhouse_online.auth import Authenticator
from packhouse_online.request_io import Budget, Format, PackResponse, as_json, as_pack, as_text
from packhouse_online.routing import Api


class ContextBody(QuestionRequest, frozen=True):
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
    api = Api(app, authenticator)

    @api("POST", "/v1/context")
    def ask(
        who: Caller, query: ContextParameters, body: ContextBody
    ) -> Annotated[Response, QuestionPack, Messages, str]:
        """A pack for a question."""
        form = query.format or body.format
        found = answer_question(reader.release(), who, replace(body, identity=body.identity and form == "text"))
        assembly = found.answer.assembly
        if form == "text":
            response = as_text(assembly.view, found.text(), found.trace)
        else:
            response = as_json(found.body() if form == "json" else found.messages(body.query))
        response.headers["Packhouse-Status"] = assembly.status
        return response

    @api("GET", "/v1/expand")
    def expand(who: Caller, query: ExpandParameters) -> PackResponse:
        """What lies one level below a fragment, such as the text behind a summary."""
        request = PackRequest("expand", query.id, query.budget, query.audience)
        assembly, trace = answer_by_id(reader.release(), who, request, query.as_of)
        return as_pack(assembly, query.format, trace=trace)

    @api("GET", "/v1/search")
    def passages(who: Caller, query: SearchParameters) -> Results:
        """The best `k` passages."""
        tags = tuple(query.tags.replace(",", " ").split())
        question = Question(query.q, as_of=query.as_of, archive=query.archive, tags=tags)
        return search(reader.release(), who, question, query.k)
