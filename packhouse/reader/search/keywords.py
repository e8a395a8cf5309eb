"""Score passages by keywords, from memory-mapped postings. BM25's statistics count only the visible passages."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.passage_masks import MaskCache
from packhouse.reader.search.fusion import Rows, Scores, top_rows
from packhouse.reader.search.keyword_query import KeywordClause, Phrase
from packhouse.release import mapped_arrays

K1, B = 1.2, 0.6
SLOTS = 16
"""The number of position bits in a posting: one for the headings, and one for each sentence."""

# The shares of a score that come from BM25, from the terms in the passage, and from those in its best sentence.
BM25_SHARE, COVERAGE_SHARE, _SENTENCE = 0.3, 0.3, 0.4
TITLE_BONUS = 0.5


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

    def look_up(self, rows: Rows) -> "PostingList":
        """Find the postings of these sorted rows by binary search, without reading the rest of the list."""
        if not len(self.passages):
            return self
        places = self.passages.searchsorted(rows.astype(self.passages.dtype))  # or numpy would convert the whole list
        return self.take(places[self.passages.take(places, mode="clip") == rows])


class Postings:
    """An inverted index: the posting list of each term."""

    def __init__(self, folder: Path) -> None:
        self._terms = mapped_arrays.MappedStrings(folder, "terms")
        self._starts = mapped_arrays.open_integers(folder, "starts")
        self._all = PostingList(*(mapped_arrays.open_array(folder, name) for name in PostingList._fields))
        self.lengths = mapped_arrays.open_array(folder, "lengths")

    def matching(self, clause: KeywordClause, rows: Rows | None = None) -> PostingList:
        """Find the passages that match, among `rows` if given.

        Synonyms count as one term, so that a rare way of saying a common thing gets no advantage.
        """
        found = [self._holding(phrase, rows) for phrase in clause.phrases]
        if len(found) == 1:
            return found[0]
        joined = PostingList(*map(np.concatenate, zip(*found, strict=True)))
        joined = joined.take(np.argsort(joined.passages))
        passages, starts = np.unique(joined.passages, return_index=True)
        return PostingList(
            passages, np.add.reduceat(joined.counts, starts), np.bitwise_or.reduceat(joined.slots, starts)
        )

    def frequency(self, term: str) -> int:
        """Count the passages that hold the term, hidden ones included."""
        return len(self._of(term).passages)

    def _holding(self, phrase: Phrase, rows: Rows | None) -> PostingList:
        """Return the passages that have all of the phrase's terms in one sentence."""
        found, *others = (self._of(term) if rows is None else self._of(term).look_up(rows) for term in phrase)
        for other in others:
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
    """Each passage's score, apart from its best sentence."""
    rows: Rows | None = None
    """If only some passages were scored, those. `posted` and `rough` then number them by their place here."""

    def best_rows(self, count: int) -> Rows:
        """Return the `count` passages with the highest rough scores."""
        matched = np.flatnonzero(self.rough > 0)
        best = matched[top_rows(self.rough.take(matched), count)]
        return best if self.rows is None else self.rows[best]

    def scores(self, rows: Rows) -> tuple[Scores, Scores]:
        """Return these passages' full keyword scores, and the share of the query that each one covers."""
        rows = rows if self.rows is None else self.rows.searchsorted(rows)
        slots = np.zeros((len(self.posted), len(rows)), np.uint16)
        for clause, posted in enumerate(self.posted):
            if len(posted.passages):
                places = posted.passages.searchsorted(rows.astype(posted.passages.dtype))
                is_posted = posted.passages.take(places, mode="clip") == rows
                slots[clause] = posted.slots.take(places, mode="clip") * is_posted
        in_slot = np.unpackbits(slots.view(np.uint8), axis=1).reshape(*slots.shape, SLOTS)
        sentence = (self.shares[:, None, None] * in_slot).sum(axis=0).max(axis=1)
        return self.rough[rows] + _SENTENCE * sentence, (self.shares[:, None] * (slots > 0)).sum(axis=0)


class VisibleTotals(NamedTuple):
    passages: int
    average_length: float


class KeywordScorer:
    """Score a release's passages against keyword clauses, with BM25, coverage and titles."""

    def __init__(self, folder: Path) -> None:
        self.text = Postings(folder / "text")
        self.titles = Postings(folder / "titles")
        self._totals = MaskCache[VisibleTotals](len(self.text.lengths))

    def totals(self, visible: NDArray[np.bool_]) -> VisibleTotals:
        def measure(mask: NDArray[np.bool_]) -> VisibleTotals:
            lengths = self.text.lengths.take(np.flatnonzero(mask))
            return VisibleTotals(len(lengths), max(float(lengths.mean()), 1) if len(lengths) else 1)

        return self._totals.get(visible, measure)

    def match(self, clauses: Sequence[KeywordClause], visible: NDArray[np.bool_]) -> KeywordMatches:
        """Score every visible passage."""
        totals = self.totals(visible)
        posted = [self.text.matching(clause).among(visible) for clause in clauses]
        titled = [self.titles.matching(clause).among(visible) for clause in clauses]
        shares = query_shares(clauses, [len(some.passages) for some in posted], totals)
        rough = _text_scores(posted, shares, self.text.lengths, totals)
        _add_titles(rough, titled, shares, self.titles.lengths)
        return KeywordMatches(posted, shares, rough)

    def match_rows(
        self, clauses: Sequence[KeywordClause], shares: Scores, totals: VisibleTotals, rows: Rows
    ) -> KeywordMatches:
        """Give these sorted rows the scores that `match` would, with work that depends only on their number."""

        def renumbered(postings: Postings) -> list[PostingList]:
            found = (postings.matching(clause, rows) for clause in clauses)
            return [some._replace(passages=rows.searchsorted(some.passages)) for some in found]

        posted = renumbered(self.text)
        rough = _text_scores(posted, shares, self.text.lengths.take(rows), totals)
        _add_titles(rough, renumbered(self.titles), shares, self.titles.lengths.take(rows))
        return KeywordMatches(posted, shares, rough, rows)

    def plain_coverage(self, clauses: Sequence[KeywordClause]) -> Scores:
        """Return the share of the query that each passage covers, without weighting rare terms more."""
        coverage = np.zeros(len(self.text.lengths), np.float32)
        for clause, share in zip(clauses, _shares(clauses, [1] * len(clauses)), strict=True):
            coverage[self.text.matching(clause).passages] += share
        return coverage


def query_shares(clauses: Sequence[KeywordClause], frequencies: Sequence[int], totals: VisibleTotals) -> Scores:
    """Weigh each clause by its rarity. `frequencies` says how many visible passages match each."""
    return _shares(clauses, [math.log((totals.passages + 1) / (frequency + 0.5)) for frequency in frequencies])


def _text_scores(posted: Sequence[PostingList], shares: Scores, lengths: Scores, totals: VisibleTotals) -> Scores:
    rough = np.zeros(len(lengths), np.float32)
    for share, some in zip(shares, posted, strict=True):
        counts = some.counts.astype(np.float32)
        damping = K1 * (1 - B) + K1 * B / totals.average_length * lengths.take(some.passages)
        saturated = BM25_SHARE * (K1 + 1) * counts / (counts + damping)
        np.add.at(rough, some.passages, share * (saturated + COVERAGE_SHARE))
    return rough


def _add_titles(rough: Scores, titled: Sequence[PostingList], shares: Scores, lengths: Scores) -> None:
    """Add a bonus, which is largest for a title that is the whole query and nothing else."""
    found = [some.passages for some in titled]
    if not any(map(len, found)):
        return
    passages, places, terms = np.unique(np.concatenate(found), return_inverse=True, return_counts=True)
    of_query = np.bincount(places, np.repeat(shares, [len(some) for some in found]))
    of_title = np.minimum(terms / np.maximum(lengths.take(passages), 1), 1)
    rough[passages] += TITLE_BONUS * of_query * of_title**2


def _shares(clauses: Sequence[KeywordClause], rarity: Sequence[float]) -> Scores:
    weights = np.array([clause.weight * rare for clause, rare in zip(clauses, rarity, strict=True)], np.float32)
    return np.asarray(weights / (weights.sum() or 1))
