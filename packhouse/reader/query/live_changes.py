"""Copies the rows and edges that live events have replaced into sorted arrays, which a query's snapshot can keep."""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from packhouse.core import ids
from packhouse.core.times import LATEST
from packhouse.reader.live.history_types import EntityVersion
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.query.arrays import join_sorted_unique
from packhouse.reader.query.values import Array
from packhouse.release.audiences import NOBODY

NODE_BITS = 32
_LOG_ENTRIES_FOR_EACH_ENTITY = 10  # they take about as long to read


class LiveRow(NamedTuple):
    """One entity as live events have left it."""

    entity: str
    version: EntityVersion
    codes: dict[str, int]
    """The dictionary code of each field's value, filled in as queries read them."""


class RowChanges(NamedTuple):
    """The entities of one type that live events have changed, sorted by node. Its arrays are never modified."""

    nodes: Array
    audiences: Array
    """For each entity: its audience (nobody if it does not exist), and the audiences of its restricted fields."""
    rows: Array
    """A `LiveRow` for each entity, or None if it does not exist."""


class EdgeChanges(NamedTuple):
    """The edges of one link type that live events have changed, sorted by `pairs`."""

    pairs: Array
    """The node, shifted left by `NODE_BITS`, plus the neighbour."""
    audiences: Array
    """Each edge's audience, which is nobody if the edge does not exist."""


class LiveChanges:
    """Collects the graph's live changes for one point in time. Only `snapshot` uses it, through a view."""

    def __init__(self, at: int) -> None:
        self._at = at
        self._revised = self._relinked = 0
        self._unread: dict[str, set[int]] = defaultdict(set)
        self._new_rows: dict[str, dict[int, tuple[list[int], LiveRow | None]]] = defaultdict(dict)
        self._new_edges: dict[int, dict[int, int]] = defaultdict(dict)
        self._rows: dict[str, RowChanges] = {}
        self._edges: dict[int, EdgeChanges] = {}

    def advance(self, graph: LiveGraph, types: set[str], most: int | None = None) -> int:
        """Read up to `most` changed entities of these types, and return how many changes are still unread."""
        passages = range(graph.first_passage, graph.first_passage + len(graph.passages))
        entries = sys.maxsize if most is None else most * _LOG_ENTRIES_FOR_EACH_ENTITY
        revised = graph.revised[self._revised : self._revised + entries]
        relinked = graph.relinked[self._relinked : self._relinked + entries]
        for node in set(revised):
            if node not in passages:
                self._unread[ids.type_of(graph.id_of(node))].add(node)
        for node, link_type, other, spans in relinked:
            holding = (guard for _, guard, start, end in spans if start <= self._at < end)
            self._new_edges[link_type][(node << NODE_BITS) + other] = next(holding, NOBODY)
        self._revised, self._relinked = self._revised + len(revised), self._relinked + len(relinked)
        behind = len(graph.revised) - self._revised + len(graph.relinked) - self._relinked
        done = 0
        for name in types:
            while self._unread[name] and done != most:
                node = self._unread[name].pop()
                self._new_rows[name][node] = self._read(graph, name, node)
                done += 1
        return behind + sum(len(self._unread[name]) for name in types)

    def _read(self, graph: LiveGraph, name: str, node: int) -> tuple[list[int], LiveRow | None]:
        secrets = len(graph.plan.types[name].secrets)
        audience = (graph.present_rules if self._at == LATEST else graph.rules)[node]
        if audience == NOBODY or (version := graph.version(node, self._at)) is None:
            return [NOBODY] * (1 + secrets), None
        restricted = graph.secret_rules(node)[:secrets] if secrets else []
        return [audience, *restricted], LiveRow(graph.id_of(node), version, {})

    def rows(self, name: str) -> RowChanges | None:
        """Return the changed entities of a type, or None if there are none."""
        if new := self._new_rows.pop(name, None):
            nodes, rows = np.fromiter(new, np.int64), np.fromiter((row for _, row in new.values()), object)
            audiences = np.array([audiences for audiences, _ in new.values()], np.int64)
            self._rows[name] = RowChanges(*_merged(self._rows.get(name), (nodes, audiences, rows)))
        return self._rows.get(name)

    def edges(self, link_type: int) -> EdgeChanges | None:
        """Return the changed edges of a link type, or None if there are none."""
        if new := self._new_edges.pop(link_type, None):
            added = np.fromiter(new, np.int64), np.fromiter(new.values(), np.int64)
            self._edges[link_type] = EdgeChanges(*_merged(self._edges.get(link_type), added))
        return self._edges.get(link_type)


def _merged(old: tuple[Array, ...] | None, new: tuple[Array, ...]) -> list[Array]:
    """Merge two sets of parallel arrays, sorted by the first array.

    A new entry replaces an old one with the same key.
    """
    order = new[0].argsort()
    added = [array[order] for array in new]
    if old is None:
        return added
    _, replaced = join_sorted_unique(old[0], added[0])
    kept = [np.delete(array, replaced, axis=0) for array in old] if len(replaced) else old
    places = kept[0].searchsorted(added[0])
    return [np.insert(array, places, more, axis=0) for array, more in zip(kept, added, strict=True)]
