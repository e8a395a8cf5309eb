"""Describes each of the client's calls once, for both `Client` and `AsyncClient`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from packhouse.client.connections import Call, client_method
from packhouse.client.records import Pack, Passage, Prompt, Receipt, Text, Trace, Verdict
from packhouse.client.state_calls import StateCalls
from packhouse.client.wire_format import path_of, read_json, read_json_list, read_rows, read_text
from packhouse.core import api_schemas
from packhouse.core.query_schemas import Query, QueryAnswer, Schema

_QUESTION_FIELDS = "query", "session", "scene", "anchors", "tags", "archive", "budget", "as_of", "audience", "identity"


def _question_body(form: str, *values: object, planner: bool) -> dict[str, object]:
    return dict(zip(_QUESTION_FIELDS, values, strict=True), format=form) | ({"planner": True} if planner else {})


def _query_body(query: Query | Mapping[str, Any], cursor: str | None, form: str) -> dict[str, Any]:
    fields = msgspec.structs.asdict(query) if isinstance(query, Query) else dict(query)
    return fields | {"format": form} | ({"cursor": cursor} if cursor else {})


class Calls(StateCalls):
    """The methods of both clients. Each returns the answer that its `Call` reads."""

    # Packs and search

    @client_method
    def pack(
        self,
        entity: str,
        *,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        identity: bool = False,
        token: str | None = None,
    ) -> Call[Pack]:
        """Get the pack of an entity, whose id is `Type:key`."""
        given = {"budget": budget, "as_of": as_of, "audience": audience, "identity": identity or None}
        return Call(read_json(Pack), token, "GET", path_of("packs", *entity.split(":", 1)), parameters=given)

    @client_method
    def pack_text(
        self,
        entity: str,
        *,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        identity: bool = False,
        token: str | None = None,
    ) -> Call[Text]:
        """Get the pack of an entity as text for a model."""
        given = {"budget": budget, "as_of": as_of, "audience": audience, "identity": identity, "format": "text"}
        return Call(read_text, token, "GET", path_of("packs", *entity.split(":", 1)), parameters=given)

    @client_method
    def ask(
        self,
        query: str,
        *,
        session: str | None = None,
        scene: str | None = None,
        anchors: Sequence[str] = (),
        tags: Sequence[str] = (),
        archive: bool = False,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        identity: bool = False,
        planner: bool = False,
        token: str | None = None,
    ) -> Call[Pack]:
        """Get the pack for a question."""
        body = _question_body(
            "json", query, session, scene, anchors, tags, archive, budget, as_of, audience, identity, planner=planner
        )
        return Call(read_json(Pack), token, "POST", "/v1/context", body)

    @client_method
    def ask_text(
        self,
        query: str,
        *,
        session: str | None = None,
        scene: str | None = None,
        anchors: Sequence[str] = (),
        tags: Sequence[str] = (),
        archive: bool = False,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        identity: bool = False,
        planner: bool = False,
        token: str | None = None,
    ) -> Call[Text]:
        """Get the pack for a question as text for a model, with its trace and status."""
        body = _question_body(
            "text", query, session, scene, anchors, tags, archive, budget, as_of, audience, identity, planner=planner
        )
        return Call(read_text, token, "POST", "/v1/context", body)

    @client_method
    def prompt(
        self,
        query: str,
        *,
        session: str | None = None,
        scene: str | None = None,
        anchors: Sequence[str] = (),
        tags: Sequence[str] = (),
        archive: bool = False,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        identity: bool = False,
        planner: bool = False,
        token: str | None = None,
    ) -> Call[Prompt]:
        """Get the whole prompt for a question, as chat messages."""
        body = _question_body(
            "messages",
            query,
            session,
            scene,
            anchors,
            tags,
            archive,
            budget,
            as_of,
            audience,
            identity,
            planner=planner,
        )
        return Call(read_json(Prompt), token, "POST", "/v1/context", body)

    @client_method
    def expand(
        self,
        fragment: str,
        *,
        budget: int | None = None,
        as_of: str | None = None,
        audience: str | None = None,
        token: str | None = None,
    ) -> Call[Pack]:
        """Get what lies one level below a fragment, such as the text behind a summary."""
        given = {"id": fragment, "budget": budget, "as_of": as_of, "audience": audience}
        return Call(read_json(Pack), token, "GET", "/v1/expand", parameters=given)

    @client_method
    def search(
        self,
        text: str,
        k: int = 10,
        *,
        tags: Sequence[str] = (),
        archive: bool = False,
        as_of: str | None = None,
        token: str | None = None,
    ) -> Call[list[Passage]]:
        """Find the `k` passages that best match a text."""
        joined = tags if isinstance(tags, str) else ",".join(tags)
        given = {"q": text, "k": k, "tags": joined, "archive": archive, "as_of": as_of}
        return Call(read_json_list("results", list[Passage]), token, "GET", "/v1/search", parameters=given)

    @client_method
    def impact(
        self,
        entity: str,
        *,
        limit: int | None = None,
        max_hops: int | None = None,
        threshold: float | None = None,
        as_of: str | None = None,
        token: str | None = None,
    ) -> Call[list[api_schemas.Affected]]:
        """List the entities that depend on an entity, the highest score first."""
        given = {"limit": limit, "max_hops": max_hops, "threshold": threshold, "as_of": as_of}
        read = read_json_list("affected", list[api_schemas.Affected])
        return Call(read, token, "GET", path_of("impact", *entity.split(":", 1)), parameters=given)

    # Schema and queries

    @client_method
    def lookup(
        self, name: str, type: str | None = None, *, limit: int = 10, as_of: str | None = None, token: str | None = None
    ) -> Call[list[api_schemas.FoundEntity]]:
        """Find entities by a name, key, email address or phone number as it was typed, the closest first."""
        given = {"q": name, "type": type, "limit": limit, "as_of": as_of}
        read = read_json_list("results", list[api_schemas.FoundEntity])
        return Call(read, token, "GET", "/v1/entities", parameters=given)

    @client_method
    def schema(self, *, token: str | None = None) -> Call[Schema]:
        """List the types, fields, relations, collections and decisions that this caller can use."""
        return Call(read_json(Schema), token, "GET", "/v1/schema")

    @client_method
    def query(
        self, query: Query | Mapping[str, Any], *, cursor: str | None = None, token: str | None = None
    ) -> Call[QueryAnswer]:
        """Get one page of rows. A number with a fraction is a `Decimal`."""
        return Call(read_rows, token, "POST", "/v1/query", _query_body(query, cursor, "json"))

    @client_method
    def query_text(
        self, query: Query | Mapping[str, Any], *, cursor: str | None = None, token: str | None = None
    ) -> Call[Text]:
        """Get one page of rows as cited text."""
        return Call(read_text, token, "POST", "/v1/query", _query_body(query, cursor, "text"))

    # Decisions and live events

    @client_method
    def decide(
        self,
        name: str,
        entity: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        as_of: str | None = None,
        *,
        token: str | None = None,
    ) -> Call[Verdict]:
        """Evaluate a decision or an entitlement."""
        body = {"entity": entity, "inputs": inputs, "as_of": as_of}
        return Call(read_json(Verdict), token, "POST", path_of("decisions", name), body)

    @client_method
    def send(self, *events: Mapping[str, Any], token: str | None = None) -> Call[list[Receipt]]:
        """Report live changes, and get a receipt for each. The token needs the scope `events:write`."""
        return Call(read_json_list("results", list[Receipt]), token, "POST", "/v1/events", {"events": events})

    # Traces

    @client_method
    def verify(
        self, trace: str, answer: str, question: str = "", *, token: str | None = None
    ) -> Call[api_schemas.Report]:
        """Check a draft answer against the pack that it was written from."""
        return Call(
            read_json(api_schemas.Report), token, "POST", "/v1/verify", api_schemas.Claim(trace, answer, question)
        )

    @client_method
    def feedback(
        self,
        trace: str,
        cited: Sequence[str | int] = (),
        *,
        rating: int | None = None,
        problem: Literal["wrong_content", "wrong_focus"] | None = None,
        outcome: Literal["resolved", "escalated", "abandoned", "failed"] | None = None,
        answer: str | None = None,
        reference: str | None = None,
        token: str | None = None,
    ) -> Call[api_schemas.Noted]:
        """Record which fragments an answer cited, a rating from 1 to 5, and an outcome."""
        body = api_schemas.Feedback(trace, list(cited), rating, problem, outcome, answer, reference)
        return Call(read_json(api_schemas.Noted), token, "POST", "/v1/feedback", body)

    @client_method
    def replay(self, trace: str, *, token: str | None = None) -> Call[Trace]:
        """Get an earlier pack again, without what the caller may no longer see."""
        return Call(read_json(Trace), token, "GET", path_of("traces", trace))
