"""The routes for queries, for the schema that they are written against, and for finding entities by name."""

from typing import Annotated

import msgspec
from flask import Flask, Response

from packhouse.core import api_schemas, query_schemas
from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import as_json, as_text
from packhouse_online.routing import RouteDecorator


class LookupParameters(msgspec.Struct):
    q: str = ""
    """A name or a part of one, a key, an email address or a phone number."""
    type: str | None = None
    limit: int = 10
    as_of: str | None = None


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("GET", "/v1/schema")
    def schema(caller: Caller) -> query_schemas.Schema:
        """The types, fields, relations, collections and decisions that this caller can use."""
        return api.get_schema(reader.release(), caller)

    @route("GET", "/v1/entities")
    def entities(caller: Caller, query: LookupParameters) -> api_schemas.FoundEntities:
        """Find the entities that this caller can see by a name as it was typed, the closest first."""
        return api.look_up(reader.release(), caller, query.q, query.type, query.limit, query.as_of)

    @route("POST", "/v1/query")
    def query(caller: Caller, body: query_schemas.Query) -> Annotated[Response, query_schemas.QueryAnswer, str]:
        """Filter, group, count and total the entities of one type that this caller can see."""
        answered = api.run_query(reader.release(), caller, body)
        if body.format == "text":
            return as_text(answered.result.snapshot.view.graph.manifest.id, api.query_text(answered), answered.trace)
        return as_json(answered.body())
