"""The routes for packs by id, live events and health."""

from typing import Any, Literal

import msgspec
from flask import Flask

from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import Budget, Format, PackResponse, as_pack
from packhouse_online.routing import RouteDecorator


class PackParameters(msgspec.Struct):
    budget: Budget | None = None
    as_of: str | None = None
    format: Format = "json"
    audience: str | None = None
    identity: bool = False
    """Whether the text form opens with the identity block."""


class Events(msgspec.Struct, forbid_unknown_fields=True):
    events: list[Any]


class Receipts(msgspec.Struct):
    results: list[api.Receipt]


class Health(msgspec.Struct, omit_defaults=True):
    status: Literal["ok", "ready", "degraded"]
    release: str | None = None
    lost: list[str] = []
    stops_in: float | None = None


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("GET", "/v1/packs/<type_name>/<rest:key>")
    def pack(caller: Caller, type_name: str, key: str, query: PackParameters) -> PackResponse:
        """An entity's pack."""
        identity = query.identity and query.format == "text"
        request = api.PackRequest("pack", f"{type_name}:{key}", query.budget, query.audience, identity)
        return as_pack(api.get_pack(reader.release(), caller, request, query.as_of), query.format)

    @route("POST", "/v1/events", max_body_mib=64)
    def events(caller: Caller, body: Events) -> Receipts:
        """Apply live changes, each `{id, entity, at, set}`. It needs the scope `events:write`."""
        return Receipts(api.send_events(reader, caller, body.events))

    @route("GET", "/healthz")
    def health() -> Health:
        """Whether the process answers."""
        return Health("ok")

    @route("GET", "/readyz")
    def readiness() -> Health:
        """Whether a release is served, and which."""
        state = api.get_health(reader)
        if state.refusal:
            raise state.refusal
        is_degraded = state.has_refused_release or state.lost_seconds
        return Health("degraded" if is_degraded else "ready", state.release_id, [*state.lost_seconds], state.stops_in)
