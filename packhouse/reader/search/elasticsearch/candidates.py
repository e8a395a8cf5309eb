"""Asking the cluster which passages are worth scoring."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from packhouse.config.loader import load
from packhouse.config.services import SearchService
from packhouse.errors import ConfigError
from packhouse.reader.search.elasticsearch import request_bodies
from packhouse.reader.search.elasticsearch.cluster import ClusterConnection, shared_cluster
from packhouse.reader.search.elasticsearch.layout import read_index_parts
from packhouse.reader.search.fusion import Rows
from packhouse.reader.search.keyword_query import KeywordClause
from packhouse.reader.search.keywords import KeywordMatches
from packhouse.reader.search.similarity_scale import Matrix

log = logging.getLogger(__name__)


class CandidateSearch:
    def __init__(self, folder: Path, cluster: ClusterConnection | None) -> None:
        self._parts, self._cluster = read_index_parts(folder), cluster

    def nominate(
        self,
        clauses: Sequence[KeywordClause],
        matches: KeywordMatches,
        aim: Matrix | None,
        visible: NDArray[np.bool_],
        depth: int,
    ) -> Rows | None:
        """The visible passages that either channel puts forward, in rising order. None during an outage."""
        if self._cluster is None:
            return None
        queries, searches, owners = request_bodies.term_queries(clauses, matches), [], []
        for index, _, places in self._parts:
            if (seen := visible[places.rows] & (places.moved == 0)).any():
                admitted = request_bodies.access_filter(places, seen)
                bodies = [request_bodies.keyword_request(queries, admitted, depth)] if queries else []
                bodies += [] if aim is None else [request_bodies.vector_request(aim.tolist(), admitted, depth)]
                searches += [(index, body) for body in bodies]
                owners += [places.rows] * len(bodies)
        if (replies := self._cluster.search(searches) if searches else []) is None:
            return None
        named = [rows[at] for rows, ids in zip(owners, replies, strict=True) for at in ids if 0 <= at < len(rows)]
        found = np.unique(np.array(named, np.intp))
        return np.asarray(found[visible[found]])  # the cluster is not trusted with access


def configured_search(folder: Path, root: Path) -> CandidateSearch | None:
    """Credentials are never in a release. Without the key in its `packhouse.yml`, a reader searches by itself."""
    try:
        settings = load(root, SearchService).elasticsearch
        return CandidateSearch(folder, shared_cluster(settings, root)) if settings else None
    except ConfigError as error:
        log.error("%s Questions are answered `degraded`.", error)
        return CandidateSearch(folder, None)
