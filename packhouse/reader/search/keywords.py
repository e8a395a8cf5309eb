"""Scores passages by keywords, from memory-mapped postings. BM25's statistics count only the visible passages."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.fusion import Rows, Scores, top_rows
from packhouse.reader.search.keyword_query import KeywordClause, Phrase
from packhouse.release import mapped_arrays

K1, B = 1.2, 0.6
SLOTS = 16
"""The number of position bits in a posting: one for the headings, and one for each sentence."""

# The shares of a score that come from BM25, from the terms in the passage, and from those in its best sentence.
_BM25, _COVERAGE, _SENTENCE = 0.3, 0.3, 0.4
_TITLE_BONUS = 0.5


class PostingList(NamedTuple):
    """The passages that contain one term, with how often and in which sentences."""

    passages: NDArray[np.integer]
    """Row numbers, in ascending order."""
    counts: NDArray[np.integer]
    slots: NDArray[np.uint16]

    def take(self, places: Rows) -> "PostingList":
        """Return the postings at these indexes."""
        return PostingList(self.passages.take(places), self.counts.take(places), self.slots.take(places))

    def among(self, visible: NDArray[np.bool_]) -> "PostingList":
        """Return the postings of the visible passages."""
        return self.take(np.flatnonzero(visible.take(self.passages)))


class Postings:
    """An inverted index: the posting list of each term."""

    def __init__(self, folder: Path) -> None:
        self._terms = mapped_arrays.MappedStrings(folder, "terms")
        self._starts = mapped_arrays.open_integers(folder, "starts")
        self._all = PostingList(*(mapped_arrays.open_array(folder, name) for name in PostingList._fields))
        self.lengths = mapped_arrays.open_array(folder, "lengths")

    def matching(self, clause: KeywordClause) -> PostingList:
        """Return the passages that match a clause. Synonyms count as one term, so a rare wording gets no advantage."""
        found = [self._holding(phrase) for phrase in clause.phrases]
        if len(found) == 1:
            return found[0]
        joined = PostingList(*map(np.concatenate, zip(*found, strict=True)))
        joined = joined.take(np.argsort(joined.passages))
        passages, starts = np.unique(joined.passages, return_index=True)
        return PostingList(
            passages, np.add.reduceat(joined.counts, starts), np.bitwise_or.reduceat(joined.slots, starts)
        )

    def _holding(self, phrase: Phrase) -> PostingList:
        """Return the passages that have all of the phrase's terms in one sentence."""
        found = self._of(phrase[0])
        for other in map(self._of, phrase[1:]):
            both, ours, theirs = np.intersect1d(found.passages, other.passages, assume_unique=True, return_indices=True)
            slots = found.slots[ours] & other.slots[theirs]
            counts = np.minimum(found.counts[ours], other.counts[theirs])
            found = PostingList(both, counts, slots).take(np.flatnonzero(slots))
        return found

    def _of(self, term: str) -> PostingList:
        at = self._terms.find(term)
        span = slice(0, 0) if at is None else slice(self._starts[at], self._starts[at + 1])
        return PostingList(self._all.passages[span], self._all.counts[span], self._all.slots[span])


class KeywordMatches(NamedTuple):
    """How the visible passages match one query."""

    posted: list[PostingList]
    """The posting list of each clause."""
    shares: Scores
    """Each clause's share of the query's weight, which is larger for a rare term."""
    rough: Scores
    """Every passage's score, without the part for its best sentence."""

    def leading(self, count: int, among: Rows | None = None) -> Rows:
        """Return the `count` passages with the highest rough scores, optionally only from `among`."""
        matched = np.flatnonzero(self.rough > 0) if among is None else among[self.rough.take(among) > 0]
        return matched[top_rows(self.rough.take(matched), count)]

    def scores(self, rows: Rows) -> tuple[Scores, Scores]:
        """Return these passages' full keyword scores, and the share of the query that each one covers."""
        slots = np.zeros((len(self.posted), len(rows)), np.uint16)
        for clause, posted in enumerate(self.posted):
            if len(posted.passages):
                places = posted.passages.searchsorted(rows)
                is_posted = posted.passages.take(places, mode="clip") == rows
                slots[clause] = posted.slots.take(places, mode="clip") * is_posted
        in_slot = np.unpackbits(slots.view(np.uint8), axis=1).reshape(*slots.shape, SLOTS)
        sentence = (self.shares[:, None, None] * in_slot).sum(axis=0).max(axis=1)
        return self.rough[rows] + _SENTENCE * sentence, (self.shares[:, None] * (slots > 0)).sum(axis=0)


class KeywordScorer:
    """Scores a release's passages against keyword clauses, with BM25, coverage and titles."""

    def __init__(self, folder: Path) -> None:
        self._text = Postings(folder / "text")
        self._titles = Postings(folder / "titles")

    def match(self, clauses: Sequence[KeywordClause], visible: NDArray[np.bool_], rows: Rows) -> KeywordMatches:
        """Match the clauses against the visible passages, given both as the mask `visible` and as `rows`."""
        posted = [self._text.matching(clause).among(visible) for clause in clauses]
        rarity = [math.log((len(rows) + 1) / (len(some.passages) + 0.5)) for some in posted]
        shares = _shares(clauses, rarity)
        average = max(float(self._text.lengths.take(rows).mean()), 1)
        rough = np.zeros(len(visible), np.float32)
        for share, some in zip(shares, posted, strict=True):
            counts = some.counts.astype(np.float32)
            damping = K1 * (1 - B) + K1 * B / average * self._text.lengths.take(some.passages)
            np.add.at(rough, some.passages, share * (_BM25 * (K1 + 1) * counts / (counts + damping) + _COVERAGE))
        self._add_titles(rough, clauses, shares, visible)
        return KeywordMatches(posted, shares, rough)

    def plain_coverage(self, clauses: Sequence[KeywordClause]) -> Scores:
        """Return the share of the query that each passage covers, without weighting rare terms more."""
        coverage = np.zeros(len(self._text.lengths), np.float32)
        for clause, share in zip(clauses, _shares(clauses, [1] * len(clauses)), strict=True):
            coverage[self._text.matching(clause).passages] += share
        return coverage

    def _add_titles(
        self, rough: Scores, clauses: Sequence[KeywordClause], shares: Scores, visible: NDArray[np.bool_]
    ) -> None:
        """Add a bonus for titles that the query names. It is largest if the title is exactly the query."""
        found = [self._titles.matching(clause).among(visible).passages for clause in clauses]
        if not any(map(len, found)):
            return
        passages, places, terms = np.unique(np.concatenate(found), return_inverse=True, return_counts=True)
        of_query = np.bincount(places, np.repeat(shares, [len(some) for some in found]))
        of_title = np.minimum(terms / np.maximum(self._titles.lengths.take(passages), 1), 1)
        rough[passages] += _TITLE_BONUS * of_query * of_title**2


def _shares(clauses: Sequence[KeywordClause], rarity: Sequence[float]) -> Scores:
    weights = np.array([clause.weight * rare for clause, rare in zip(clauses, rarity, strict=True)], np.float32)
    return np.asarray(weights / (weights.sum() or 1))
