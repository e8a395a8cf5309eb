"""The routes for decisions and blast radius."""

from typing import Annotated, Any

import msgspec
from flask import Flask

from packhouse.errors import RequestError
from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import Budget, Format, PackResponse, as_json, as_pack
from packhouse_online.routing import RouteDecorator


class DecisionBody(msgspec.Struct, forbid_unknown_fields=True):
    entity: str | None = None
    inputs: dict[str, Any] | None = None
    as_of: str | None = None


class ImpactParameters(api.ImpactLimits, frozen=True):
    as_of: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    pack: bool = False
    """Whether to give the enriched pack. Any format but `json` implies it."""
    format: Format = "json"
    budget: Budget | None = None
    audience: str | None = None
    identity: bool = False


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("POST", "/v1/decisions/<name>")
    def decision(caller: Caller, name: str, body: DecisionBody) -> api.Verdict:
        """The outcome of a decision or entitlement, with the policies and facts that it used."""
        return api.decide(reader.release(), caller, name, body.entity, body.inputs, body.as_of)

    @route("GET", "/v1/impact/<type_name>/<rest:key>")
    def impact(
        caller: Caller, type_name: str, key: str, query: ImpactParameters
    ) -> Annotated[PackResponse, api.BlastRadius]:
        """What depends on an entity: a list, or with `pack` an enriched pack."""
        release, entity = reader.release(), f"{type_name}:{key}"
        if not query.pack and query.format == "json":
            if query.audience or query.budget:
                raise RequestError(400, "audience and budget apply to the pack. Add pack=true or format=text.")
            return as_json(api.list_dependants(release, caller, entity, query, query.limit, query.as_of))
        if query.limit:
            raise RequestError(400, "limit applies to the list. A pack takes a budget.")
        identity = query.identity and query.format == "text"
        request = api.PackRequest(
            "impact", entity, query.budget, query.audience, identity, query.max_hops, query.threshold
        )
        return as_pack(api.get_pack(release, caller, request, query.as_of), query.format)
