"""Searches the keyword and vector index of a release."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search import reranker
from packhouse.reader.search.analyser import words_and_bigrams
from packhouse.reader.search.encoder import shared_encoder
from packhouse.reader.search.fusion import Candidates, Channel, Hit, Hits, Scores, evidence_scores, fuse
from packhouse.reader.search.index_settings import IndexSettings, PinnedModel
from packhouse.reader.search.keyword_query import Synonyms, keyword_clauses
from packhouse.reader.search.keywords import KeywordScorer
from packhouse.reader.search.similarity_scale import Matrix
from packhouse.reader.search.vectors import VectorIndex

if TYPE_CHECKING:
    from packhouse.reader.search.elasticsearch.candidates import CandidateSearch

# How many candidates each channel puts forward, at the least.
_DEPTH = 100
# Relevance is 0 below this part of the evidence that a question needs: a pack can afford a passage that is only near.
_RELEVANT = 0.8
_BLOCK_CELLS = 2**24


class SearchIndex:
    """A release's search index. Opening it only memory-maps its files, and any number of threads may use it."""

    def __init__(self, folder: Path, encoders: Path) -> None:
        self.pins = IndexSettings.read(folder)
        self._folder, self._encoders = folder, encoders
        self._keywords = KeywordScorer(folder)
        self._vectors = VectorIndex(folder)
        self._reranker = reranker.Reranker(folder / "reranker") if self.pins.reranker else None

    @cached_property
    def _synonyms(self) -> Synonyms:
        return Synonyms(self.pins.synonyms)

    @cached_property
    def _remote(self) -> "CandidateSearch | None":
        from packhouse.reader.search.elasticsearch.layout import read_index_parts

        if not read_index_parts(self._folder):
            return None
        from packhouse.reader.search.elasticsearch.candidates import configured_search

        return configured_search(self._folder, self._encoders.parent.parent, self._keywords)

    def search(
        self,
        query: str,
        visible: NDArray[np.bool_],
        k: int,
        *,
        keyword_weight: float | None = None,
        channel: Channel = "fused",
        vector: Matrix | None = None,
    ) -> Hits:
        """Return the best `k` of the `visible` passages, exactly as an index of only those passages would.

        `keyword_weight` is from 0 to 1. Pass `vector` if the query is already embedded. With Elasticsearch, the cluster
        selects the candidates, but their scores are the same.
        """
        if visible.shape != (self.pins.passages,):
            raise ValueError(f"`visible` has shape {visible.shape}, but the index has {self.pins.passages} passages")
        totals, model, depth = self._keywords.totals(visible), self.pins.model, max(k, _DEPTH)
        if not totals.passages or k < 1 or not query.strip() or (channel == "vectors" and not model):
            return Hits()
        asked, aim = keyword_clauses(query, self._synonyms), None
        if model and channel != "keywords":
            aim = model.scale.adjust_queries(self._embed(model, query) if vector is None else vector)
        nominated = self._remote.nominate(asked, aim, visible, depth) if self._remote else None
        if nominated is None:
            matches = self._keywords.match(asked, visible)
        else:
            matches = self._keywords.match_rows(asked, nominated.shares, totals, nominated.rows)
        found, closeness = matches.best_rows(depth), None
        if model and aim is not None:
            rows = np.flatnonzero(visible) if nominated is None else nominated.rows
            found = np.union1d(found, self._vectors.nearest(aim, rows, depth))
            closeness = model.scale.rescale(self._vectors.products(aim, found))
        candidates = Candidates(found, *matches.scores(found), closeness)
        if self._reranker and channel == "fused":
            fused = fuse(candidates, max(k, reranker.DEPTH), self.pins.fusion, channel, keyword_weight)
            hits = Hits(self._reranker.reorder(query, fused)[:k])
        else:
            hits = Hits(fuse(candidates, k, self.pins.fusion, channel, keyword_weight))
        hits.degraded = self._remote is not None and nominated is None
        return hits

    def count(self, visible: NDArray[np.bool_]) -> int:
        """Count the visible passages, once for each shared mask."""
        return self._keywords.totals(visible).passages

    def embed(self, query: str) -> Matrix | None:
        """Embed a query once, to pass as `vector` to several searches. Returns None with `embedding: none`."""
        return self._embed(self.pins.model, query) if self.pins.model else None

    def _embed(self, model: PinnedModel, query: str) -> Matrix:
        return shared_encoder(self._encoders / model.encoder).run(query)

    def sufficient(self, query: str, hits: Sequence[Hit]) -> bool:
        """Return whether any hit has enough evidence. A query of only punctuation never does."""
        return bool(words_and_bigrams(query)) and any(hit.evidence >= self.pins.min_evidence for hit in hits)

    def relevance(self, queries: Sequence[str], vectors: Matrix) -> Iterator[Scores]:
        """Yield, for each query, every passage's evidence score, or 0 if it is unrelated. Passages are scored
        independently.

        `vectors` come from `embed(workspace, queries, queries=True)`.
        """
        for query, closeness in zip(queries, self._closeness(vectors), strict=True):
            asked = keyword_clauses(query, self._synonyms)
            scores = evidence_scores(self._keywords.plain_coverage(asked), closeness)
            yield scores * (scores >= (_RELEVANT * self.pins.min_evidence if asked else np.inf))

    def _closeness(self, vectors: Matrix) -> Iterator[Scores | None]:
        if (model := self.pins.model) is None:
            yield from [None] * len(vectors)
            return
        step = max(1, _BLOCK_CELLS // max(self.pins.passages, model.dimensions))
        for start in range(0, len(vectors), step):
            yield from model.scale.rescale(
                self._vectors.all_products(model.scale.adjust_queries(vectors[start : start + step]))
            )
