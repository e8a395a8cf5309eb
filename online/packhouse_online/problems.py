"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from packhouse.errors import RequestError


class Problem(msgspec.Struct):
    type: str
    title: str
    status: int
    detail: str


def register(app: Flask) -> None:
    @app.errorhandler(RequestError)
    def refused(error: RequestError) -> Response:
        return _problem(error.status, str(error), {"WWW-Authenticate": "Bearer"} if error.status == 401 else {})

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: RequestEntityTooLarge) -> Response:
        return _problem(413, f"The body is over the limit of {(request.max_content_length or 0) >> 20} MiB.", {})

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> Response:
        headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
        return _problem(error.code or 500, error.description or "", headers)


def problem_document(status: int, detail: str) -> bytes:
    return msgspec.json.encode(Problem("about:blank", HTTPStatus(status).phrase, status, detail))


def _problem(status: int, detail: str, headers: dict[str, str]) -> Response:
    return Response(problem_document(status, detail), status, headers, content_type="application/problem+json")
