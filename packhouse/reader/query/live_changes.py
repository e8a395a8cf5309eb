"""The rows and edges that live events have replaced, kept as sorted arrays that a query reads without the lock."""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from packhouse.core import ids
from packhouse.core.times import LATEST
from packhouse.reader.live.history_types import EntityVersion
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.query.arrays import look_up
from packhouse.reader.query.values import Array
from packhouse.release.audiences import NOBODY

NODE_BITS = 32
_LOG_ENTRIES_FOR_EACH_ENTITY = 10  # they take about as long to read


class LiveRow(NamedTuple):
    entity: str
    version: EntityVersion
    codes: dict[str, int]
    """By field, filled in as queries read them."""


class RowChanges(NamedTuple):
    """A type's entities that live events have reached, in order of node. None of its arrays is ever changed."""

    nodes: Array
    audiences: Array
    """A row for each: its audience, which is nobody where it does not exist, and those of its restricted fields."""
    rows: Array
    """Of `LiveRow`, or None where it does not exist."""


class EdgeChanges(NamedTuple):
    """The replaced edges of one way, in order of `pairs`."""

    pairs: Array
    """The node, shifted left by `NODE_BITS`, plus the neighbour."""
    audiences: Array
    """Nobody where the edge does not hold."""


class LiveChanges:
    """Follows the graph's logs for one point in time. Call its methods with the release's lock held."""

    def __init__(self, at: int) -> None:
        self._at = at
        self._revised = self._relinked = 0
        self._unread: dict[str, set[int]] = defaultdict(set)
        self._new_rows: dict[str, dict[int, tuple[list[int], LiveRow | None]]] = defaultdict(dict)
        self._new_edges: dict[int, dict[int, int]] = defaultdict(dict)
        self._rows: dict[str, RowChanges] = {}
        self._edges: dict[int, EdgeChanges] = {}

    def advance(self, graph: LiveGraph, types: set[str], most: int | None = None) -> int:
        """Reads up to `most` changed entities of these types, and gives how many changes still wait."""
        passages = range(graph.first_passage, graph.first_passage + len(graph.passages))
        entries = sys.maxsize if most is None else most * _LOG_ENTRIES_FOR_EACH_ENTITY
        revised = graph.revised[self._revised : self._revised + entries]
        relinked = graph.relinked[self._relinked : self._relinked + entries]
        for node in set(revised):
            if node not in passages:
                self._unread[ids.type_of(graph.id_of(node))].add(node)
        for node, way, other, spans in relinked:
            holding = (guard for _, guard, start, end in spans if start <= self._at < end)
            self._new_edges[way][(node << NODE_BITS) + other] = next(holding, NOBODY)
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
        if new := self._new_rows.pop(name, None):
            nodes, rows = np.fromiter(new, np.int64), np.fromiter((row for _, row in new.values()), object)
            audiences = np.array([audiences for audiences, _ in new.values()], np.int64)
            self._rows[name] = RowChanges(*_merged(self._rows.get(name), (nodes, audiences, rows)))
        return self._rows.get(name)

    def edges(self, way: int) -> EdgeChanges | None:
        if new := self._new_edges.pop(way, None):
            added = np.fromiter(new, np.int64), np.fromiter(new.values(), np.int64)
            self._edges[way] = EdgeChanges(*_merged(self._edges.get(way), added))
        return self._edges.get(way)


def _merged(old: tuple[Array, ...] | None, new: tuple[Array, ...]) -> list[Array]:
    """Parallel arrays in order of the first. A new entry replaces an old one with the same key."""
    order = new[0].argsort()
    added = [array[order] for array in new]
    if old is None:
        return added
    _, replaced = look_up(old[0], added[0])
    kept = [np.delete(array, replaced, axis=0) for array in old] if len(replaced) else old
    places = kept[0].searchsorted(added[0])
    return [np.insert(array, places, more, axis=0) for array, more in zip(kept, added, strict=True)]
