"""The record of how a question's pack was chosen. It holds ids and scores, but no text."""

from typing import Literal

import msgspec

DropReason = Literal["insufficient", "weak", "other_entity", "duplicate", "limit", "audience", "budget"]


class ScoredCandidate(msgspec.Struct, omit_defaults=True):
    """A passage that was considered for a pack, with its scores."""

    id: str
    score: float
    keywords: float = 0.0
    vectors: float = 0.0
    graph: float = 0.0
    """The part of the score that came from links in the graph."""
    distance: int | None = None
    """How many links it is from an anchor."""


class RetrievalLog(msgspec.Struct):
    """The intent, anchors and candidate passages of one question, as `--explain` prints them."""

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
