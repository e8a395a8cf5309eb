"""How a question was answered. It holds ids and numbers, and no text."""

from typing import Literal

import msgspec

DropReason = Literal["insufficient", "weak", "other_entity", "duplicate", "limit", "audience", "budget"]


class ScoredCandidate(msgspec.Struct, omit_defaults=True):
    id: str
    score: float
    keywords: float = 0.0
    vectors: float = 0.0
    graph: float = 0.0
    """What links added to the score."""
    distance: int | None = None
    """How many links it is from an anchor."""


class RetrievalLog(msgspec.Struct):
    intent: str
    anchors: list[str] = []
    candidates: list[ScoredCandidate] = []
    """The best passages, in their final order."""
    channels: dict[str, list[str]] = {}
    """The ids that each of `keywords`, `vectors` and `graph` ranks highest."""
    dropped: dict[str, DropReason] = {}
    """Why each candidate, and each fragment that links led to, is not in the pack."""
    shortened: dict[str, str] = {}
    """The summary that stands in for each passage that did not fit."""
