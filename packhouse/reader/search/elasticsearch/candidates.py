"""Ask the cluster how common a query's terms are, and which passages are worth scoring."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from packhouse.config.loader import load
from packhouse.config.services import SearchService
from packhouse.errors import ConfigError
from packhouse.reader.passage_masks import Mask, MaskCache
from packhouse.reader.search.elasticsearch import request_bodies
from packhouse.reader.search.elasticsearch.cluster import ClusterConnection, shared_cluster
from packhouse.reader.search.elasticsearch.layout import LONGEST_TERM, IndexPart, read_index_parts
from packhouse.reader.search.elasticsearch.request_bodies import Body, WeightedClause
from packhouse.reader.search.fusion import Rows, Scores, rows_by_score
from packhouse.reader.search.keyword_query import KeywordClause
from packhouse.reader.search.keywords import KeywordScorer, Postings, query_shares
from packhouse.reader.search.similarity_scale import Matrix

log = logging.getLogger(__name__)
MAX_LOCAL_POSTINGS = 2000  # counting this many takes less time than a request
_MAX_CACHED_FREQUENCIES = 2000
_MIN_IDF = 0.05


class Nominated(NamedTuple):
    rows: Rows
    """The visible passages that either channel puts forward, in rising order."""
    shares: Scores
    """Each clause's weight, by its rarity among all visible passages."""


class _Scope(NamedTuple):
    """What is cached for one set of visible passages."""

    filters: list[tuple[IndexPart, Body]]
    """Each index that holds some of them, with the filter for exactly those."""
    frequencies: dict[KeywordClause, int]


class CandidateSearch:
    def __init__(self, folder: Path, cluster: ClusterConnection | None, keywords: KeywordScorer) -> None:
        self._parts, self._cluster, self._keywords = read_index_parts(folder), cluster, keywords
        self._scopes = MaskCache[_Scope](len(keywords.text.lengths))

    def nominate(
        self, clauses: Sequence[KeywordClause], aim: Matrix | None, visible: Mask, depth: int
    ) -> Nominated | None:
        """Find the candidates in at most two requests, which share one time-out. Returns None during an outage."""
        if self._cluster is None:
            return None
        scope, started = self._scopes.get(visible, self._scope), time.monotonic()
        if (frequencies := self._frequencies(self._cluster, clauses, visible, scope, started)) is None:
            return None
        shares = query_shares(clauses, frequencies, self._keywords.totals(visible))
        matched = (at for at in rows_by_score(shares).tolist() if frequencies[at])
        queries = request_bodies.term_queries(self._weighted(clauses[at], float(shares[at])) for at in matched)
        searches, owners = [], []
        for part, admitted in scope.filters:
            bodies = [request_bodies.keyword_request(queries, admitted, depth)] if queries else []
            bodies += [] if aim is None else [request_bodies.vector_request(aim.tolist(), admitted, depth)]
            searches += [(part.alias, body) for body in bodies]
            owners += [part.places.rows] * len(bodies)
        if (replies := self._cluster.search(searches, started) if searches else []) is None:
            return None
        named = [rows[[at for at in ids if 0 <= at < len(rows)]] for rows, ids in zip(owners, replies, strict=True)]
        found = np.unique(np.concatenate([np.empty(0, np.intp), *named]))
        return Nominated(found[visible[found]], shares)  # the cluster is not trusted with access

    def _scope(self, visible: Mask) -> _Scope:
        seen = ((part, visible[part.places.rows] & (part.places.moved == 0)) for part in self._parts)
        return _Scope([(part, request_bodies.access_filter(part.places, own)) for part, own in seen if own.any()], {})

    def _frequencies(
        self, cluster: ClusterConnection, clauses: Sequence[KeywordClause], visible: Mask, scope: _Scope, started: float
    ) -> list[int] | None:
        """Count the visible passages that match each clause. The cluster counts the common terms."""
        counts, common = {}, {}
        for clause in clauses:
            if (cached := scope.frequencies.get(clause)) is not None:
                counts[clause] = cached
            elif term := self._common_term(clause):
                common[clause] = term
            else:
                counts[clause] = len(self._keywords.text.matching(clause).among(visible).passages)
        if common:
            terms = list(common.values())
            searches = [(part.alias, request_bodies.count_request(terms, admitted)) for part, admitted in scope.filters]
            if (replies := cluster.search(searches, started)) is None:
                return None
            counts |= zip(common, map(sum, zip(*replies, strict=True)), strict=True)
        if len(scope.frequencies) > _MAX_CACHED_FREQUENCIES:
            scope.frequencies.clear()
        scope.frequencies.update(
            (clause, counts[clause]) for clause in clauses if clause in common or _has_synonyms(clause)
        )
        return [counts[clause] for clause in clauses]

    def _common_term(self, clause: KeywordClause) -> str | None:
        """The cluster cannot count synonyms exactly, since it does not know which sentence a term is in."""
        term = clause.phrases[0][0]
        is_countable = not _has_synonyms(clause) and len(term) < LONGEST_TERM
        return term if is_countable and self._keywords.text.frequency(term) > MAX_LOCAL_POSTINGS else None

    def _weighted(self, clause: KeywordClause, share: float) -> WeightedClause:
        return WeightedClause(clause, share, _idf(self._keywords.text, clause), _idf(self._keywords.titles, clause))


def _has_synonyms(clause: KeywordClause) -> bool:
    return len(clause.phrases) > 1


def _idf(postings: Postings, clause: KeywordClause) -> float:
    """Estimate the weight that the cluster's BM25 gives the clause. That weight counts hidden passages too."""
    frequency = max(min(map(postings.frequency, phrase)) for phrase in clause.phrases)
    return max(math.log((len(postings.lengths) + 1) / (frequency + 0.5)), _MIN_IDF)


def configured_search(folder: Path, root: Path, keywords: KeywordScorer) -> CandidateSearch | None:
    """Credentials are never in a release. Without the key in its `packhouse.yml`, a reader searches by itself."""
    try:
        settings = load(root, SearchService).elasticsearch
        return CandidateSearch(folder, shared_cluster(settings, root), keywords) if settings else None
    except ConfigError as error:
        log.error("%s Questions are answered `degraded`.", error)
        return CandidateSearch(folder, None, keywords)
