"""Blends keyword and vector scores (the two channels), and judges whether a hit is relevant enough.

This sees only candidates, so it works with any search back end. Both channels have an absolute scale. Scores are not
normalised against the other candidates, so a channel that found nothing good has little effect.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Scores = NDArray[np.float32]
Channel = Literal["keywords", "vectors", "fused"]
Method = Literal["blend", "rrf"]

KEYWORD_WEIGHT = 0.7
"""The default weight of the keyword score in the blend."""
_RRF_OFFSET = 60
_COVERAGE_SHARE = 0.3
# Coverage alone is weighed so that the same threshold fits. Beside vectors, it is enough only when nearly whole.
_COVERAGE_ALONE, _COVERAGE_BESIDE = 1.8, 0.62


@dataclass(frozen=True, slots=True)
class Hit:
    """One passage that a search found, with its scores."""

    passage: int
    """Its row in the table that was indexed."""
    score: float
    """What the hits are ordered by. Never negative."""
    keywords: float
    """0 with none of the query's terms, and about 1 with all of them."""
    vectors: float
    """The cosine, rescaled: about 0 for an unrelated passage and 1 for an answer. 0 where no vector was used."""
    evidence: float
    """How likely the passage is to be about the query's subject. It does not depend on weights or on other hits."""


class Hits(list[Hit]):
    """The hits of one search, best first."""

    degraded = False
    """Whether Elasticsearch is configured but could not be reached."""


class Candidates(NamedTuple):
    """The best passages of both channels, in ascending row order, with each one's score in both."""

    passages: Rows
    keywords: Scores
    coverage: Scores
    vectors: Scores | None


def fuse(found: Candidates, k: int, method: Method, channel: Channel, keyword_weight: float | None) -> list[Hit]:
    """Blend the channels' scores and return the best `k` hits. On equal scores, the earlier passage comes first."""
    vectors = np.zeros_like(found.keywords) if found.vectors is None else found.vectors
    if found.vectors is None or channel == "keywords":
        scores = found.keywords
    elif channel == "vectors":
        scores = vectors
    elif method == "rrf":
        weight = 0.5 if keyword_weight is None else keyword_weight
        scores = _mix(_reciprocal_ranks(found.keywords) * (found.keywords > 0), _reciprocal_ranks(vectors), weight)
    else:
        scores = _mix(found.keywords, vectors, KEYWORD_WEIGHT if keyword_weight is None else keyword_weight)
    order = rows_by_score(scores)[:k]
    fields = (
        found.passages,
        np.maximum(scores, 0),
        found.keywords,
        vectors,
        evidence_scores(found.coverage, found.vectors),
    )
    return list(map(Hit, *(field[order].tolist() for field in fields)))


def evidence_scores(coverage: Scores, vectors: Scores | None) -> Scores:
    """Compute each passage's `evidence` from its keyword coverage and, if there is one, its vector score."""
    coverage = np.minimum(coverage, 1)
    if vectors is None:
        return np.asarray(_COVERAGE_ALONE * coverage)
    return np.asarray(np.maximum(_mix(coverage, vectors, _COVERAGE_SHARE), _COVERAGE_BESIDE * coverage))


def top_rows(scores: Scores, count: int) -> Rows:
    """Return the indexes of the `count` highest scores, in ascending index order. On equal scores, the earlier wins."""
    if len(scores) <= count:
        return np.arange(len(scores))
    last = np.partition(scores, -count)[-count]
    chosen = scores > last
    chosen[np.flatnonzero(scores == last)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


def rows_by_score(scores: Scores) -> Rows:
    """Return all indexes, sorted from the highest score to the lowest."""
    return np.argsort(-scores, kind="stable")


def _mix(keywords: Scores, vectors: Scores, weight: float) -> Scores:
    return np.asarray(weight * keywords + (1 - weight) * vectors, np.float32)


def _reciprocal_ranks(scores: Scores) -> Scores:
    """Convert scores to reciprocal ranks, scaled so that the best is 1. Equal scores share a rank."""
    better = np.searchsorted(np.sort(-scores), -scores)
    return np.asarray((_RRF_OFFSET + 1) / (_RRF_OFFSET + 1 + better), np.float32)
