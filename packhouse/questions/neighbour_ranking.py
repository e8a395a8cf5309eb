"""Walking from a question's anchors, so that the neighbours which its words point to come first."""

from collections import Counter
from collections.abc import Sequence
from math import log

import msgspec

from packhouse.packs.graph_walk import PackItem, PackItems, walk
from packhouse.questions.long_requests import text_values
from packhouse.reader.graph_view import GraphView
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS

_MAX_HOPS = 5
_MAX_READ = 1500
"""How many entities are read to look for the question's words."""
_MAX_PER_LIST = 300
_DECAY = 0.9
_FITTING = 0.25
"""The rank of a fitting entity: after the chosen passages, and before any other neighbour."""


class _Matches:
    """Reads outwards from the anchors, and scores each entity by the question's words in it or beyond it."""

    def __init__(self, view: GraphView, anchors: Sequence[int], question: str) -> None:
        self._view = view
        self._asked = set(analyse(question)) - FUNCTION_WORDS
        for node in anchors:  # the words that found an anchor say nothing about its neighbours
            self._asked -= self._words(node)
        self._found: dict[int, set[str]] = {node: set() for node in anchors}
        self.parents: dict[int, list[int]] = {node: [] for node in anchors}
        self.scores: dict[int, float] = {}
        self.depth = 0
        if self._asked:
            self._score(self._explore(anchors))

    def _words(self, node: int) -> set[str]:
        fragment = self._view.fragment(node)
        values = text_values(msgspec.json.decode(fragment.data or b"null"))
        return self._asked.intersection(analyse(" ".join([fragment.id.partition(":")[2], *values])))

    def _explore(self, anchors: Sequence[int]) -> dict[int, int]:
        """Gives each entity's distance. A path turns back along a relation only at an entity that fits the question."""
        view, link_types = self._view, self._view.graph.plan.link_types
        distances = dict.fromkeys(anchors, 0)
        frontier = [(node, -1) for node in anchors]
        for hop in range(1, _MAX_HOPS + 1):
            reached = []
            for parent, back in frontier:
                for number, rows in view.graph.groups(parent):
                    if link_types[number].slot != "facts" or (number == back and not self._found[parent]):
                        continue
                    for node in view.entities(rows, min(_MAX_PER_LIST, max(1, _MAX_READ - len(distances))))[0]:
                        if node not in distances and len(distances) < _MAX_READ:
                            distances[node], self._found[node], self.parents[node] = hop, self._words(node), []
                            if number != back:
                                reached.append((node, link_types[number].back))
                        if distances.get(node) == hop:
                            self.parents[node].append(parent)
            frontier = reached
        return distances

    def _score(self, distances: dict[int, int]) -> None:
        """A word counts for more the fewer entities have it."""
        counts = Counter(word for words in self._found.values() for word in words)
        weights = {word: log(len(distances) / count) for word, count in counts.items()}
        beyond = {node: {word: weights[word] for word in words} for node, words in self._found.items()}
        for node in reversed(distances):
            if score := sum(beyond[node].values()):
                self.scores[node], self.depth = score, max(self.depth, distances[node])
                for parent in self.parents[node]:
                    for word, weight in beyond[node].items():
                        beyond[parent][word] = max(beyond[parent].get(word, 0), weight * _DECAY)


def walk_by_question(view: GraphView, anchors: Sequence[int], question: str) -> PackItems:
    """Gives what the anchors' own packs hold, with the entities that fit the question first, however far they are."""
    matches, plan = _Matches(view, anchors, question), view.graph.plan
    if not (scores := matches.scores):
        return walk(view, anchors)

    def choose(parent: PackItem, link_type: int, visible: list[int]) -> list[int] | None:
        fitting = [node for node in visible if node in scores and parent.node in matches.parents[node]]
        fitting.sort(key=lambda node: -scores[node])
        is_near = parent.rank[0] < plan.hops
        if not fitting:
            return None if is_near else []
        others = [node for node in visible[: plan.fan_out] if node not in fitting] if not parent.rank[0] else []
        return (fitting + others)[: plan.fan_out]

    findings = walk(view, anchors, choose, max(plan.hops, matches.depth))
    best = max(scores.values())
    for found in findings.others:
        if found.slot == "facts" and found.node in scores:  # never before what it hangs from
            parent = found.links[0][0].rank
            found.rank = _FITTING, max(10 * (1 - scores[found.node] / best), parent[1] + 0.01 if parent[0] else 0)
    return findings
