"""Request and response types that the HTTP routes, the MCP tools and the client share.

This module imports only msgspec. The journal stores many of these types, so a new field needs a default, and an
existing field must keep its meaning.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from packhouse.core.retrieval_log import RetrievalLog

Line = Annotated[str, Meta(min_length=1, max_length=2000)]
Label = Annotated[str, Meta(min_length=1, max_length=200)]
Prose = Annotated[str, Meta(min_length=1, max_length=20_000)]
Number = Annotated[int, Meta(ge=1, le=10**9)]
TraceId = Annotated[str, Meta(min_length=1, max_length=8000)]


class SessionChange(Struct, forbid_unknown_fields=True):
    """A change to a session. Omitted fields stay. `facts` and `preferences` merge by key, and null removes a key."""

    goal: Line | UnsetType | None = UNSET
    plan: list[Line] | Line | UnsetType | None = UNSET
    step: Line | int | UnsetType | None = UNSET
    facts: dict[Label, Any] | UnsetType = UNSET
    todos: list[Line] | UnsetType = UNSET
    preferences: dict[Label, Any] | UnsetType = UNSET


class Task(Struct):
    """The state of the task that a session is working on."""

    goal: str | None = None
    plan: list[str] | str | None = None
    step: str | int | None = None
    facts: dict[str, Any] = {}
    """What has been confirmed."""
    todos: list[str] = []
    preferences: dict[str, Any] = {}


class Session(Task, kw_only=True):
    """A session's task state, with its id, version and expiry."""

    id: str
    version: int
    """The ETag, without its quotes. Only a PATCH increments it."""
    updated_at: str
    expires_at: str


class Revision(Struct):
    """One past change to a session's state."""

    version: int
    at: str
    change: dict[str, Any]


class NewTurn(Struct, forbid_unknown_fields=True):
    """A message to add to a session."""

    role: Literal["user", "assistant"]
    content: Prose
    rejects: Annotated[list[Number], Meta(max_length=100)] = []
    """The numbers of earlier turns, such as a plan, that this one turns down. They drop out of packs."""


class Turn(Struct):
    """A stored message of a session."""

    number: int
    role: str
    content: str
    at: str
    rejected: bool = False


class NewToolCall(Struct, forbid_unknown_fields=True):
    """A tool call to add to a session."""

    name: Label
    arguments: dict[str, Any] = {}
    result: Any = None
    status: Literal["ok", "error", "pending"] = "ok"
    supersedes: Annotated[list[Number], Meta(max_length=100)] = []
    """Earlier calls to leave out of packs. Those with the same name and arguments are left out automatically."""


class ToolCall(Struct):
    """A stored tool call of a session."""

    number: int
    name: str
    arguments: dict[str, Any]
    status: str
    short: str
    """The result as packs show it."""
    at: str
    superseded: bool = False
    result: Any = None
    """The full result. A list of calls leaves it out."""


AccessLabel = Annotated[str, Meta(max_length=200, pattern=r"^[^\s{}:]+:[^\s{}]([^{}]*[^\s{}])?$")]


class MemoryAccess(Struct, forbid_unknown_fields=True):
    """Who may read a memory, among those who may see its entity. A label is `claim:value`, such as `roles:support`."""

    any: Annotated[list[AccessLabel], Meta(max_length=50)] = []
    """The reader must have at least one of these labels."""
    all: Annotated[list[AccessLabel], Meta(max_length=50)] = []
    """The reader must have all of these labels."""


class NewMemory(Struct, forbid_unknown_fields=True):
    """A fact to remember about the caller, or about an entity."""

    fact: Annotated[str, Meta(min_length=1, max_length=500)]
    importance: Annotated[int, Meta(ge=1, le=10)]
    scene: Label = "general"
    subject: Label | None = None
    """What the fact is about, such as `invoice format`. It supersedes an older one with this subject and scene."""
    about: Line | None = None
    """An entity's id. The fact then shows in that entity's pack, for everyone in the tenant who may see the entity."""
    access: MemoryAccess | None = None
    """With `about`: a further rule that a reader must pass."""


class Memory(Struct):
    """A stored fact about the caller, or about an entity."""

    id: str
    fact: str
    scene: str
    importance: int
    subject: str | None
    updated_at: str
    uses: int = 0
    status: Literal["active", "superseded", "archived"] = "active"
    other_scene: bool = False
    """Whether it was recalled from another scene than the one asked for."""
    about: str | None = None
    access: MemoryAccess | None = None
    author: str | None = None
    """With `about`: the `sub` claim of the caller who stored it."""


class Remembered(Struct):
    """What happened to a fact that was sent to be remembered."""

    status: Literal["kept", "merged", "dropped"]
    memory: Memory | None


class NewMilestone(Struct, forbid_unknown_fields=True):
    """A result to post to a board."""

    topic: Label
    text: Line
    trace: TraceId
    """The trace of the pack that `text` is based on. The text is verified against that pack, and inherits its access.
    """


class Milestone(Struct):
    """A verified result on a board."""

    id: str
    topic: str
    text: str
    author: str
    cited: list[str]
    at: str


class Claim(Struct, forbid_unknown_fields=True):
    """An answer to verify against the pack of a trace."""

    trace: TraceId
    answer: str
    question: str = ""
    """The question that was answered, which a trace does not store. Its numbers and names count as supported."""


class Flag(Struct, frozen=True):
    """One problem that was found in an answer."""

    kind: Literal[
        "citation", "entity", "number", "date", "value", "relation", "statement", "clause", "limit", "decision"
    ]
    text: str
    """The words of the answer, or the name of the rule that it ignores."""
    detail: str


class CheckedSentence(Struct):
    """One sentence of an answer, and what checking it found."""

    text: str
    verdict: Literal["supported", "contradicted", "unchecked"]
    """`contradicted` if any part of it is flagged, and `supported` only if every clause of it was confirmed."""
    checked_against: list[str]
    """The fields, relations, passages and queries that it was compared with."""


class Report(Struct):
    """The result of verifying an answer."""

    ok: bool
    """True if nothing is flagged. It says nothing about the sentences that are `unchecked`."""
    flags: list[Flag]
    cited: list[str]
    """The ids of the pack's fragments that the answer cites."""
    sentences: list[CheckedSentence] = []
    """The sentences that claim something, in order. Courtesies and questions are left out."""


class Replayed(Struct):
    """A replayed trace, without its pack. The reader and the client each add the pack in their own type."""

    trace: str
    kind: str
    at: str
    release: str
    exact: bool
    """False where access has narrowed since. The pack is then of the same time, as the caller may see it today."""
    text: str
    record: RetrievalLog | None
    """For a question: its intent, anchors and candidates, and why each was dropped."""


class Affected(Struct, gc=False):
    """An entity that depends on the anchor of an impact analysis."""

    id: str
    hops: int
    score: float
    path: tuple[str, ...]
    """A shortest path from the anchor to this entity."""
    criticality: float | None
    """None where it is empty or hidden."""


class Feedback(Struct, forbid_unknown_fields=True):
    """Feedback on the answer that was written from a pack."""

    trace: TraceId
    cited: Annotated[list[str | int], Meta(max_length=999)] = []
    """The ids or marks of the fragments that the answer used."""
    rating: Annotated[int, Meta(ge=1, le=5)] | None = None
    problem: Literal["wrong_content", "wrong_focus"] | None = None
    """Whether what the pack said was wrong, or it was about the wrong thing."""
    outcome: Literal["resolved", "escalated", "abandoned", "failed"] | None = None
    answer: Prose | None = None
    reference: Prose | None = None
    """What `answer` should have said. The two are compared, and neither is stored."""


class Noted(Struct):
    """The receipt for feedback."""

    served: int
    cited: int
    queued: bool
    """Whether the answer is now flagged for review."""


class FoundEntity(Struct):
    """An entity that fits a name."""

    id: str
    label: str | None
    """Null where its type has none, or the caller may not read it."""
    score: float
    """From 0 to 1. An exact match has 1."""


class FoundEntities(Struct):
    """The entities that fit a name, the closest first."""

    results: list[FoundEntity]
