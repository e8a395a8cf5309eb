"""Looks up terms in a release's name index, with live events applied, and tells which entries a caller may use."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.core import ids
from packhouse.core.times import LATEST
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.history_types import LiveChange
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.open_release import OpenRelease
from packhouse.release import mapped_arrays
from packhouse.release.lexicon import FOLDER
from packhouse.release.name_index import (
    NODE,
    OPEN,
    SECRET,
    SIZE,
    VALID_FROM,
    VALID_TO,
    Entry,
    NameIndexer,
    StoredNameIndex,
)
from packhouse.release.rendering import EntityRenderer

Numbers = NDArray[np.integer]
NOTHING: Numbers = np.zeros(0, np.int32)


class _LiveEntry(NamedTuple):
    node: int
    entry: Entry
    valid_from: int
    valid_to: int


class VisibleEntries(NamedTuple):
    numbers: Numbers
    nodes: Numbers
    sizes: Numbers
    """How many terms each has."""


class NameIndex:
    """Entries are numbered: first the stored ones, then those of the entities that live events have changed."""

    def __init__(self, release: OpenRelease) -> None:
        plan = release.manifest.plan
        has_index = f"{FOLDER}/{StoredNameIndex.FILE}" in release.manifest.files  # 0.2.0 built none
        self._stored = StoredNameIndex(release.folder / FOLDER) if has_index else None
        self._first_live = self._next = len(self._stored.entries) if self._stored else 0
        self._secret_rules = mapped_arrays.open_array(release.graph.folder, "secret_rules")
        self._indexers = {name: NameIndexer(own) for name, own in plan.types.items()}
        self._renderers = {name: EntityRenderer(plan, own) for name, own in plan.types.items()}
        self._outdated = np.zeros(release.graph.first_passage, np.bool_)
        """For each node, whether live entries have replaced its stored ones."""
        self._live: dict[int, _LiveEntry] = {}
        self._live_of_node: dict[int, list[int]] = defaultdict(list)
        self._live_postings: dict[str, set[int]] = defaultdict(set)

    def is_affected_by(self, change: LiveChange) -> bool:
        indexer = self._indexers.get(ids.type_of(change.entity))
        return indexer is not None and not indexer.columns.isdisjoint(change.set or ())

    def replace(self, graph: LiveGraph, node: int) -> None:
        """Index every version of an entity again, after a live event."""
        entity = graph.id_of(node)
        if (type_name := ids.type_of(entity)) not in self._indexers:
            return
        self._outdated[node : node + 1] = True
        for number in self._live_of_node.pop(node, ()):
            for term in self._live.pop(number).entry.terms:
                self._live_postings[term].discard(number)
        latest: dict[Entry, int] = {}
        for version in graph.replay(entity).versions:
            for entry in self._indexers[type_name].entries(entity, self._renderers[type_name].masked(version.record)):
                if entry in latest and (before := self._live[latest[entry]]).valid_to == version.valid_from:
                    self._live[latest[entry]] = before._replace(valid_to=version.valid_to)
                    continue
                latest[entry] = number = self._next
                self._next += 1
                self._live[number] = _LiveEntry(node, entry, version.valid_from, version.valid_to)
                self._live_of_node[node].append(number)
                for term in entry.terms:
                    self._live_postings[term].add(number)

    def holding(self, terms: Iterable[str]) -> Numbers:
        """List, in order, the entries that hold one of the terms, WHOEVER may see them."""
        parts: list[Numbers] = []
        for term in terms:
            if self._stored and (place := self._stored.terms.find(term)) is not None:
                parts.append(self._stored.postings[place])
            if live := self._live_postings.get(term):
                parts.append(np.array(sorted(live), np.int32))
        return parts[0] if len(parts) == 1 else union(parts)

    def visible(self, view: GraphView, numbers: Numbers) -> VisibleEntries:
        """Keep the entries that held at the view's time, whose entity and whose value the caller may see."""
        graph, at, mask = view.graph, view.at, view.visibility_mask
        split = numbers.searchsorted(self._first_live)
        stored, sees = numbers[:split], np.frombuffer(mask, np.bool_)
        rows = self._stored.entries.take(stored, axis=0) if self._stored else np.zeros((0, 5), np.int64)
        rules, nodes = graph.present_rules if at == LATEST else graph.rules, rows[:, NODE]
        kept = sees[np.asarray(rules)[nodes]] & ~self._outdated[nodes]
        kept &= (rows[:, VALID_FROM] <= at) & (at < rows[:, VALID_TO])
        if len(restricted := np.flatnonzero(kept & (rows[:, SECRET] != OPEN))):
            kept[restricted] = sees[self._secret_rules[nodes[restricted], rows[restricted, SECRET]]]
        live = [
            (number, one.node, len(one.entry.terms))
            for number in numbers[split:].tolist()
            if (one := self._live[number]).valid_from <= at < one.valid_to
            and mask[rules[one.node]]
            and (one.entry.secret == OPEN or mask[graph.secret_rules(one.node)[one.entry.secret]])
        ]
        columns = zip((stored, nodes, rows[:, SIZE]), np.array(live, np.int64).reshape(-1, 3).T, strict=True)
        return VisibleEntries(*(np.concatenate([own[kept], more]) for own, more in columns))

    def text(self, number: int) -> str:
        if self._stored and number < self._first_live:
            return self._stored.texts[number]
        return self._live[number].entry.text


def union(parts: list[Numbers]) -> Numbers:
    merged = np.sort(np.concatenate([NOTHING, *parts]), kind="stable")  # which merges sorted runs in linear time
    return np.asarray(merged[np.diff(merged, prepend=-1) != 0])


def is_among(numbers: Numbers, ordered: Numbers) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(numbers), np.bool_)
    return np.asarray(ordered.take(ordered.searchsorted(numbers), mode="clip") == numbers)


def intersection(first: Numbers, second: Numbers) -> Numbers:
    """Intersect two sorted arrays, in a time that follows the shorter one."""
    short, long = sorted((first, second), key=len)
    return short[is_among(short, long)]


def of_types(view: GraphView, nodes: Numbers, types: Collection[str]) -> Numbers:
    """Keep the nodes of these types. Stored nodes are numbered in order of id, so each type's are one range."""
    graph, kept = view.graph, np.zeros(len(nodes), np.bool_)
    for name in types:
        first, end = (bisect_left(graph.ids, name + sign) for sign in ":;")
        kept |= (first <= nodes) & (nodes < end)
    for place in np.flatnonzero(nodes >= graph.first_passage).tolist():
        kept[place] = ids.type_of(graph.id_of(int(nodes[place]))) in types
    return nodes[kept]


def first_by_id(view: GraphView, nodes: Numbers, most: int) -> dict[str, int]:
    """Give the first of some sorted nodes in order of id. Stored nodes are in that order, and live ones are not."""
    split = int(nodes.searchsorted(view.graph.first_passage))
    considered = [*nodes[: min(split, most)].tolist(), *nodes[split:].tolist()]
    return dict(sorted((view.graph.id_of(node), node) for node in considered)[:most])
