"""The answers that the client decodes with types of its own. The others are in `packhouse.core.api_schemas`."""

from typing import Any

from msgspec import Struct

from packhouse.core import api_schemas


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


class CutList(Struct):
    """A list of an entity's neighbours, of which the pack shows only a part."""

    of: str
    relation: str
    shown: int
    total: int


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
    lists: list[CutList] = []
    unresolved: list[str] = []
    """The parts of the question that named something and found nothing."""
    notes: list[str] = []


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
    status: str = "ok"
    """`insufficient` if the material for an answer is not there, and `degraded` if a search service was down."""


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
