"""The routes for decisions and blast radius."""

from typing import Annotated, Any

import msgspec
from flask import Flask

from packhouse.decisions.deciding import Verdict, decide
from packhouse.errors import RequestError
from packhouse.packs.impact.blast_radius import BlastRadius, ImpactLimits, blast_radius
from packhouse.reader import Caller, Reader
from packhouse.reader.trace_tokens import PackRequest
from packhouse.serving.pack_by_id import answer_by_id
from packhouse_online.auth import Authenticator
from packhouse_online.request_io import Budget, Format, PackResponse, as_json, as_pack
from packhouse_online.routing import Api


class DecisionBody(msgspec.Struct, forbid_unknown_fields=True):
    entity: str | None = None
    inputs: dict[str, Any] | None = None
    as_of: str | None = None


class ImpactParameters(ImpactLimits, frozen=True):
    as_of: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    pack: bool = False
    """Whether to give the enriched pack. Any format but `json` implies it."""
    format: Format = "json"
    budget: Budget | None = None
    audience: str | None = None
    identity: bool = False


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    api = Api(app, authenticator)

    @api("POST", "/v1/decisions/<name>")
    def decision(who: Caller, name: str, body: DecisionBody) -> Verdict:
        """The outcome of a decision or entitlement, with the policies and facts that it used."""
        return decide(reader.release(), who, name, body.entity, body.inputs, body.as_of)

    @api("GET", "/v1/impact/<type_name>/<rest:key>")
    def impact(who: Caller, type_name: str, key: str, query: ImpactParameters) -> Annotated[PackResponse, BlastRadius]:
        """What depends on an entity: a list, or with `pack` an enriched pack."""
        release, entity = reader.release(), f"{type_name}:{key}"
        if not query.pack and query.format == "json":
            if query.audience or query.budget:
                raise RequestError(400, "audience and budget apply to the pack. Add pack=true or format=text.")
            return as_json(blast_radius(release, who, entity, as_of=query.as_of, bounds=query, limit=query.limit))
        if query.limit:
            raise RequestError(400, "limit applies to the list. A pack takes a budget.")
        identity = query.identity and query.format == "text"
        request = PackRequest("impact", entity, query.budget, query.audience, identity, query.max_hops, query.threshold)
        assembly, trace = answer_by_id(release, who, request, query.as_of)
        return as_pack(assembly, query.format, trace=trace)
