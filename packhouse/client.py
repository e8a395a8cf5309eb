"""A typed client for the HTTP reader. It imports only httpx and msgspec."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Struct

from packhouse.core import api_schemas
from packhouse.core.api_schemas import Affected, Report
from packhouse.core.decimal_json import decoder, encode
from packhouse.core.query_schemas import Query, QueryAnswer, Schema
from packhouse.errors import RequestError

Shape = TypeVar("Shape")
# A pool that is over its limit closes connections that it has just given to other threads.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=None)


class Fragment(Struct):
    id: str
    mark: int
    slot: str
    text: str
    source: str
    updated_at: str
    trust: str
    freshness: float
    via: list[dict[str, str]]
    data: Any = None
    stale: bool = False
    overdue: bool = False
    impact: dict[str, Any] | None = None


class Pack(Struct):
    release: str
    trace: str
    as_of: str
    status: str
    anchors: list[str]
    tokens: int
    omitted: dict[str, int]
    fragments: list[Fragment]
    intent: str | None = None
    ambiguous: list[dict[str, Any]] = []
    state: str = ""


class Message(Struct):
    role: str
    part: str
    content: str
    cache_boundary: bool


class Prompt(Struct):
    release: str
    trace: str
    status: str
    tokens: int
    messages: list[Message]


class Text(Struct):
    text: str
    trace: str


class Passage(Struct):
    id: str
    collection: str
    document: str
    title: str
    text: str
    score: float


class Verdict(Struct):
    outcome: str
    reason: str
    policies: list[dict[str, Any]]
    evidence: list[dict[str, Any]]
    simulated: bool
    trace: str | None = None
    """For `feedback` with an `outcome`."""


class Receipt(Struct):
    id: str | None
    status: str
    reason: str | None = None


class Trace(api_schemas.Replayed):
    pack: Pack


class _Results(Struct, Generic[Shape]):
    results: list[Shape]


class _Radius(Struct):
    affected: list[Affected]


def _path(*parts: object) -> str:
    """A dot is escaped too, or a key of `..` would be taken for a step up."""
    return "/v1/" + "/".join(quote(str(part), safe="").replace(".", "%2E") for part in parts)


def _query_body(query: Query | Mapping[str, Any], cursor: str | None, form: str) -> dict[str, Any]:
    fields = msgspec.structs.asdict(query) if isinstance(query, Query) else dict(query)
    return fields | {"format": form} | ({"cursor": cursor} if cursor else {})


class Client:
    """A refusal raises `RequestError`, with the HTTP `status` and the reader's reason. Threads may share one client.

    A busy reader turns a call away before it runs, with `Retry-After`. The call is repeated until `timeout` is up.
    `options` are the call's other parameters, such as `budget`, `as_of` and `audience`.
    """

    def __init__(
        self, url: str, token: str, *, timeout: float = 30, transport: httpx.BaseTransport | None = None
    ) -> None:
        headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, transport=transport, limits=_LIMITS)
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def pack(self, entity: str, **options: Any) -> Pack:
        return self._call(Pack, "GET", _path("packs", *entity.split(":", 1)), query=options)

    def pack_text(self, entity: str, **options: Any) -> Text:
        return self._text("GET", _path("packs", *entity.split(":", 1)), query=options | {"format": "text"})

    def ask(self, query: str, *, session: str | None = None, **options: Any) -> Pack:
        return self._call(Pack, "POST", "/v1/context", {"query": query, "session": session, **options})

    def ask_text(self, query: str, *, session: str | None = None, **options: Any) -> Text:
        return self._text("POST", "/v1/context", {"query": query, "session": session, **options, "format": "text"})

    def prompt(self, query: str, *, session: str | None = None, **options: Any) -> Prompt:
        """The whole prompt for a question, as chat messages."""
        body = {"query": query, "session": session, **options, "format": "messages"}
        return self._call(Prompt, "POST", "/v1/context", body)

    def expand(self, fragment: str, **options: Any) -> Pack:
        return self._call(Pack, "GET", "/v1/expand", query={"id": fragment, **options})

    def search(self, text: str, k: int = 10, **options: Any) -> list[Passage]:
        return self._call(_Results[Passage], "GET", "/v1/search", query={"q": text, "k": k, **options}).results

    def schema(self) -> Schema:
        """The types, fields, relations, collections and decisions that this caller can use."""
        return self._call(Schema, "GET", "/v1/schema")

    def query(self, query: Query | Mapping[str, Any], *, cursor: str | None = None) -> QueryAnswer:
        """One page of rows. A number with a fraction is a `Decimal`."""
        response = self._send("POST", "/v1/query", _query_body(query, cursor, "json"))
        answer: QueryAnswer = decoder(QueryAnswer)(response.content)
        return answer

    def query_text(self, query: Query | Mapping[str, Any], *, cursor: str | None = None) -> Text:
        return self._text("POST", "/v1/query", _query_body(query, cursor, "text"))

    def impact(self, entity: str, **options: Any) -> list[Affected]:
        return self._call(_Radius, "GET", _path("impact", *entity.split(":", 1)), query=options).affected

    def decide(
        self, name: str, entity: str | None = None, inputs: Mapping[str, Any] | None = None, as_of: str | None = None
    ) -> Verdict:
        body = {"entity": entity, "inputs": inputs, "as_of": as_of}
        return self._call(Verdict, "POST", _path("decisions", name), body)

    def send(self, *events: Mapping[str, Any]) -> list[Receipt]:
        return self._call(_Results[Receipt], "POST", "/v1/events", {"events": events}).results

    def verify(self, trace: str, answer: str, question: str = "") -> Report:
        return self._call(Report, "POST", "/v1/verify", api_schemas.Claim(trace, answer, question))

    def feedback(self, trace: str, cited: Sequence[str | int] = (), **given: Any) -> api_schemas.Noted:
        """`given` are the other fields of `api_schemas.Feedback`, such as `rating` and `outcome`."""
        return self._call(api_schemas.Noted, "POST", "/v1/feedback", api_schemas.Feedback(trace, list(cited), **given))

    def replay(self, trace: str) -> Trace:
        return self._call(Trace, "GET", _path("traces", trace))

    def session(self, name: str) -> api_schemas.Session:
        return self._call(api_schemas.Session, "GET", _path("sessions", name))

    def update_session(self, name: str, *, version: int | None = None, **change: Any) -> api_schemas.Session:
        """With `version`, it changes only a session that is still at that version, and otherwise raises a 412."""
        headers = {} if version is None else {"If-Match": f'"{version}"'}
        body = api_schemas.SessionChange(**change)
        return self._call(api_schemas.Session, "PATCH", _path("sessions", name), body, headers=headers)

    def delete_session(self, name: str) -> None:
        self._send("DELETE", _path("sessions", name))

    def add_turn(
        self, session: str, role: Literal["user", "assistant"], content: str, rejects: Sequence[int] = ()
    ) -> api_schemas.Turn:
        turn = api_schemas.NewTurn(role, content, list(rejects))
        return self._call(api_schemas.Turn, "POST", _path("sessions", session, "turns"), turn)

    def add_tool_call(
        self, session: str, name: str, arguments: dict[str, Any], result: object, **given: Any
    ) -> api_schemas.ToolCall:
        call = api_schemas.NewToolCall(name, arguments, result, **given)
        return self._call(api_schemas.ToolCall, "POST", _path("sessions", session, "tools"), call)

    def tool_call(self, session: str, number: int) -> api_schemas.ToolCall:
        return self._call(api_schemas.ToolCall, "GET", _path("sessions", session, "tools", number))

    def remember(
        self, fact: str, importance: int, scene: str = "general", subject: str | None = None
    ) -> api_schemas.Remembered:
        return self._call(
            api_schemas.Remembered, "POST", "/v1/memories", api_schemas.NewMemory(fact, importance, scene, subject)
        )

    def memories(self, query: str | None = None, scene: str | None = None) -> list[api_schemas.Memory]:
        """All of them, or the best three for a query."""
        return self._call(list[api_schemas.Memory], "GET", "/v1/memories", query={"q": query, "scene": scene})

    def forget(self, memory: str) -> None:
        self._send("DELETE", _path("memories", memory))

    def post_milestone(self, board: str, task: str, topic: str, text: str, trace: str) -> api_schemas.Milestone:
        body = api_schemas.NewMilestone(topic, text, trace)
        return self._call(api_schemas.Milestone, "POST", _path("boards", board, task), body)

    def milestones(self, board: str, task: str) -> list[api_schemas.Milestone]:
        return self._call(list[api_schemas.Milestone], "GET", _path("boards", board, task))

    def _call(self, shape: type[Shape], method: str, path: str, body: object = None, **more: Any) -> Shape:
        return msgspec.json.decode(self._send(method, path, body, **more).content, type=shape)

    def _text(self, method: str, path: str, body: object = None, **more: Any) -> Text:
        response = self._send(method, path, body, **more)
        return Text(response.text, response.headers["Packhouse-Trace"])

    def _send(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        stated = {name: value for name, value in (query or {}).items() if value is not None}
        content = None if body is None else encode(body)
        deadline = time.monotonic() + self._timeout
        while True:
            response = self._http.request(method, path, content=content, params=stated, headers=headers)
            wait = response.headers.get("Retry-After", "")
            if response.status_code != 503 or not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                break
            time.sleep(int(wait))
        if not response.is_success:
            is_problem = response.headers.get("content-type") == "application/problem+json"
            reason = response.json()["detail"] if is_problem else response.reason_phrase
            raise RequestError(response.status_code, reason)
        return response
