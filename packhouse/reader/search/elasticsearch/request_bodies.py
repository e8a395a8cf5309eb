"""The bodies of searches."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.elasticsearch.layout import IndexedPassages, term_token
from packhouse.reader.search.fusion import Rows
from packhouse.reader.search.keyword_query import KeywordClause
from packhouse.reader.search.keywords import BM25_SHARE, COVERAGE_SHARE, TITLE_BONUS

Body = dict[str, Any]

_MAX_VALUES = 65_536  # index.max_terms_count
_MAX_TERMS = 330  # each makes three clauses, and the smallest node allows 1,024 clauses
_MAX_HITS = 10_000
# The cluster's order only approximates the release's own scores, so it is asked for more than is kept.
_KEYWORDS_TIMES, _EXPLORE_TIMES = 4, 5


class WeightedClause(NamedTuple):
    clause: KeywordClause
    share: float
    text_idf: float
    title_idf: float


def access_filter(places: IndexedPassages, visible: NDArray[np.bool_]) -> Body:
    """Build a filter for exactly the `visible` passages of one index, of which there is at least one."""
    valid_from, valid_to = int(places.valid_from[visible].max()), int(places.valid_to[visible].min())
    conditions: list[tuple[NDArray[np.bool_], Body]] = [
        (places.valid_from <= valid_from, {"range": {"born": {"lte": valid_from}}}),
        (places.valid_to >= valid_to, {"range": {"died": {"gte": valid_to}}}),
    ]
    for name, facet in (("audience", places.audience), ("intents", places.intents)):
        values = np.unique(facet[visible])
        conditions.append(
            (np.isin(facet, values), {"bool": {"should": _among(name, values), "minimum_should_match": 1}})
        )
    filters = [condition for passes, condition in conditions if not passes.all()] or [{"match_all": {}}]
    passing = np.logical_and.reduce([passes for passes, _ in conditions])
    # What is left over has been erased, has ended or has moved to another index since this one was written.
    return {"bool": {"filter": filters, "must_not": _among("place", np.flatnonzero(passing & ~visible))}}


def _among(field: str, values: Rows) -> list[Body]:
    texts = list(map(str, values.tolist()))
    return [{"terms": {field: texts[start : start + _MAX_VALUES]}} for start in range(0, len(texts), _MAX_VALUES)]


def term_queries(clauses: Iterable[WeightedClause]) -> list[Body]:
    """Build queries that rank as the reader does, for as many clauses as fit. Term queries have no syntax.

    Each boost divides out the cluster's own IDF, and puts the term's weight among the visible passages in its place.
    """
    queries: list[Body] = []
    terms = 0
    for clause, share, text_idf, title_idf in clauses:
        if terms + (size := sum(map(len, clause.phrases))) <= _MAX_TERMS:
            terms += size
            queries += [
                {"constant_score": {"filter": _holding("text", clause, 1), "boost": share * COVERAGE_SHARE}},
                _holding("text", clause, share * BM25_SHARE / text_idf),
                _holding("title", clause, share * TITLE_BONUS / 2 / title_idf),
            ]
    return queries


def _holding(field: str, clause: KeywordClause, weight: float) -> Body:
    def term(text: str, boost: float) -> Body:
        return {"term": {field: {"value": term_token(text), "boost": boost}}}

    phrases = [[term(text, weight / len(phrase)) for text in phrase] for phrase in clause.phrases]
    queries = [terms[0] if len(terms) == 1 else {"bool": {"must": terms}} for terms in phrases]
    return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}}


def count_request(terms: Sequence[str], admitted: Body) -> Body:
    """Ask how many admitted passages hold each term."""
    counts = {"filters": {"filters": [{"term": {"text": term}} for term in terms]}}
    return {"query": admitted, "aggs": {"counts": counts}, "size": 0, "track_total_hits": False}


def keyword_request(queries: list[Body], admitted: Body, depth: int) -> Body:
    query = {"bool": {"should": queries, "minimum_should_match": 1, "filter": [admitted]}}
    return {"query": query, **_ids_of(depth * _KEYWORDS_TIMES)}


def vector_request(vector: list[float], admitted: Body, depth: int) -> Body:
    """Only a filter inside `knn` is applied before the neighbours are chosen."""
    k, explored = min(depth, _MAX_HITS), min(depth * _EXPLORE_TIMES, _MAX_HITS)
    knn = {"field": "vector", "query_vector": vector, "k": k, "num_candidates": explored, "filter": admitted}
    return {"knn": knn, **_ids_of(k)}


def _ids_of(count: int) -> Body:
    """Read the ids from doc values. Reading `_id` would decompress each hit's stored document."""
    fields = {"stored_fields": "_none_", "docvalue_fields": ["place"]}
    return {"size": min(count, _MAX_HITS), "track_total_hits": False, **fields}
