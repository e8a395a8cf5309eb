"""The routes for queries and for the schema that they are written against."""

from typing import Annotated

from flask import Flask, Response

from packhouse.query import shapes, wording
from packhouse.query.schema import schema as schema_of
from packhouse.reader import Caller, Reader
from packhouse.traces.queries import answer
from packhouse_online.api import Api
from packhouse_online.auth import Gate
from packhouse_online.wire import as_json, as_text


def register(app: Flask, reader: Reader, gate: Gate) -> None:
    api = Api(app, gate)

    @api("GET", "/v1/schema")
    def schema(who: Caller) -> shapes.Schema:
        """The types, fields, relations, collections and decisions that this caller can use."""
        return schema_of(reader.release(), who)

    @api("POST", "/v1/query")
    def query(who: Caller, body: shapes.Query) -> Annotated[Response, shapes.QueryAnswer, str]:
        """Filter, group, count and total the entities of one type that this caller can see."""
        answered = answer(reader.release(), who, body)
        if body.format == "text":
            return as_text(answered.result.snapshot.view, wording.as_text(answered.result), answered.trace)
        return as_json(answered.body())
