"""The bodies of searches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.elasticsearch.layout import IndexedPassages, term_token
from packhouse.reader.search.fusion import Rows, rows_by_score
from packhouse.reader.search.keyword_query import KeywordClause
from packhouse.reader.search.keywords import KeywordMatches

Body = dict[str, Any]

_MAX_VALUES = 65_536  # index.max_terms_count
_MAX_TERMS = 400  # each is asked of two fields, and the smallest node allows 1,024 clauses
_MAX_HITS = 10_000
# The cluster's order only approximates the release's own scores, so it is asked for more than is kept.
_KEYWORDS_TIMES, _EXPLORE_TIMES = 4, 5


def access_filter(places: IndexedPassages, visible: NDArray[np.bool_]) -> Body:
    """A filter for exactly the `visible` passages of one index, of which there is at least one."""
    born, died = int(places.born[visible].max()), int(places.died[visible].min())
    filters: list[Body] = [{"range": {"born": {"lte": born}}}, {"range": {"died": {"gte": died}}}]
    passing = (places.born <= born) & (places.died >= died)
    for name, facet in (("audience", places.audience), ("intents", places.intents)):
        values = np.unique(facet[visible])
        filters.append({"bool": {"should": _among(name, values), "minimum_should_match": 1}})
        passing &= np.isin(facet, values)
    # What is left over was erased, or has moved to another index, since this one was written.
    return {"bool": {"filter": filters, "must_not": _among("place", np.flatnonzero(passing & ~visible))}}


def _among(field: str, values: Rows) -> list[Body]:
    texts = list(map(str, values.tolist()))
    return [{"terms": {field: texts[start : start + _MAX_VALUES]}} for start in range(0, len(texts), _MAX_VALUES)]


def term_queries(clauses: Sequence[KeywordClause], matches: KeywordMatches) -> list[Body]:
    """The weightiest of the clauses that some visible passage matches. Term queries have no syntax."""
    queries: list[Body] = []
    terms = 0
    for at in rows_by_score(matches.shares).tolist():
        clause = clauses[at]
        size = sum(map(len, clause.phrases))
        if len(matches.posted[at].passages) and terms + size <= _MAX_TERMS:
            terms += size
            queries += [_holding(field, clause) for field in ("text", "title")]
    return queries


def _holding(field: str, clause: KeywordClause) -> Body:
    def term(text: str, boost: float) -> Body:
        return {"term": {field: {"value": term_token(text), "boost": boost}}}

    phrases = [{"bool": {"must": [term(text, clause.weight / len(one)) for text in one]}} for one in clause.phrases]
    return phrases[0] if len(phrases) == 1 else {"dis_max": {"queries": phrases}}


def keyword_request(queries: list[Body], admitted: Body, depth: int) -> Body:
    query = {"bool": {"should": queries, "minimum_should_match": 1, "filter": [admitted]}}
    return {"query": query, **_ids_of(depth * _KEYWORDS_TIMES)}


def vector_request(vector: list[float], admitted: Body, depth: int) -> Body:
    """Only a filter inside `knn` is applied before the neighbours are chosen."""
    k, explored = min(depth, _MAX_HITS), min(depth * _EXPLORE_TIMES, _MAX_HITS)
    knn = {"field": "vector", "query_vector": vector, "k": k, "num_candidates": explored, "filter": admitted}
    return {"knn": knn, **_ids_of(k)}


def _ids_of(count: int) -> Body:
    return {"size": min(count, _MAX_HITS), "_source": False, "track_total_hits": False}
