"""The routes for queries and for the schema that they are written against."""

from typing import Annotated

from flask import Flask, Response

from packhouse.core import query_schemas
from packhouse.reader import Caller, Reader
from packhouse.reader.query import wording
from packhouse.serving.caller_schema import schema_for_caller as schema_of
from packhouse.serving.query_answer import answer
from packhouse_online.auth import Authenticator
from packhouse_online.request_io import as_json, as_text
from packhouse_online.routing import Api


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    api = Api(app, authenticator)

    @api("GET", "/v1/schema")
    def schema(who: Caller) -> query_schemas.Schema:
        """The types, fields, relations, collections and decisions that this caller can use."""
        return schema_of(reader.release(), who)

    @api("POST", "/v1/query")
    def query(who: Caller, body: query_schemas.Query) -> Annotated[Response, query_schemas.QueryAnswer, str]:
        """Filter, group, count and total the entities of one type that this caller can see."""
        answered = answer(reader.release(), who, body)
        if body.format == "text":
            return as_text(answered.result.snapshot.view, wording.as_text(answered.result), answered.trace)
        return as_json(answered.body())
