"""The routes for queries and for the schema that they are written against."""

from typing import Annotated

from flask import Flask, Response

from packhouse.core import query_schemas
from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import as_json, as_text
from packhouse_online.routing import RouteDecorator


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("GET", "/v1/schema")
    def schema(caller: Caller) -> query_schemas.Schema:
        """The types, fields, relations, collections and decisions that this caller can use."""
        return api.get_schema(reader.release(), caller)

    @route("POST", "/v1/query")
    def query(caller: Caller, body: query_schemas.Query) -> Annotated[Response, query_schemas.QueryAnswer, str]:
        """Filter, group, count and total the entities of one type that this caller can see."""
        answered = api.run_query(reader.release(), caller, body)
        if body.format == "text":
            return as_text(answered.result.snapshot.view.graph.manifest.id, api.query_text(answered), answered.trace)
        return as_json(answered.body())
