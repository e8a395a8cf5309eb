"""Cache which passages a caller may search, so that a question does not go through all passages to find out."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from packhouse.release.audiences import NOBODY
from packhouse.release.graph import GUARD, ITEM, VALID_FROM, VALID_TO, StoredGraph

Mask = NDArray[np.bool_]
Value = TypeVar("Value")
_MAX_MASKS = 1024
_MAX_BYTES = 64 * 2**20


def _capacity(passages: int) -> int:
    return max(4, min(_MAX_MASKS, _MAX_BYTES // max(passages, 1)))


def read_only(mask: Mask) -> Mask:
    mask.flags.writeable = False
    return mask


class MaskCache(Generic[Value]):
    """Keep values that were computed from a read-only mask. A writable mask may change, so it is never cached."""

    def __init__(self, passages: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Mask, Value]] = LRUCache(_capacity(passages))
        self._lock = threading.Lock()

    def get(self, mask: Mask, compute: Callable[[Mask], Value], variant: Hashable = None) -> Value:
        if mask.flags.writeable or not mask.flags.owndata:
            return compute(mask)
        with self._lock:
            entry = self._entries.get((id(mask), variant))
        if entry is None:
            entry = mask, compute(mask)  # holding the mask keeps its id from being reused
            with self._lock:
                self._entries[id(mask), variant] = entry
        return entry[1]


class _SearchableMasks:
    """Keep one mask for each set of audiences, in each period in which no passage starts or ends."""

    def __init__(self, graph: StoredGraph) -> None:
        self._rules = np.asarray(graph.rules)[graph.passages[:, ITEM]]
        self._audiences = np.unique(self._rules)
        self._instants = np.unique(graph.passages[:, [VALID_FROM, VALID_TO]])
        self._masks: LRUCache[Hashable, Mask] = LRUCache(_capacity(len(self._rules)))
        self._revisions_seen = len(graph.revised)

    def is_current(self, graph: StoredGraph) -> bool:
        """Check that no passage's audience has changed since the last call, as it does at an erasure."""
        passages = range(graph.first_passage, graph.first_passage + len(self._rules))
        if any(node in passages for node in graph.revised[self._revisions_seen :]):
            return False
        self._revisions_seen = len(graph.revised)
        return True

    def get(self, graph: StoredGraph, is_member: Mask, clock: int, archive: bool) -> Mask:
        period = int(self._instants.searchsorted(clock, "right"))
        key = np.packbits(is_member[self._audiences]).tobytes(), period, archive
        if (mask := self._masks.get(key)) is None:
            rows = graph.passages
            in_force = (rows[:, VALID_FROM] <= clock) & (clock < rows[:, VALID_TO])
            mask = read_only(in_force & (archive | (rows[:, GUARD] != NOBODY)) & is_member[self._rules])
            self._masks[key] = mask
        return mask


_by_graph: WeakKeyDictionary[StoredGraph, _SearchableMasks] = WeakKeyDictionary()


def searchable_mask(graph: StoredGraph, is_member: Mask, clock: int, *, archive: bool) -> Mask:
    """Mark the passages that are in force and in the caller's audiences. Hold the release's lock, as for any read."""
    if (masks := _by_graph.get(graph)) is None or not masks.is_current(graph):
        masks = _by_graph[graph] = _SearchableMasks(graph)
    return masks.get(graph, is_member, clock, archive)
