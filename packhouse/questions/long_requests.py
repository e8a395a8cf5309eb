"""Choosing the facts for a request of several sentences, such as a customer's email.

Such a request asks for several things, and names them loosely. So its pack takes the person's own rows whole: their
orders, and the orders' items. Where it asks for a change, the pack also takes the alternatives to what it names: the
other variants of that product. Nothing here knows a schema. It goes by the direction of each relation.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from packhouse.core import ids
from packhouse.packs.graph_walk import PackItem, PackItems, walk
from packhouse.reader.graph_view import GraphView
from packhouse.reader.search.analyser import analyse, sentences, words_and_bigrams
from packhouse.reader.search.keyword_query import FUNCTION_WORDS

_SENTENCES, _WORDS_IN_SENTENCES, _WORDS = 3, 18, 40
_LEVELS = 2
"""How far below the person their own rows go: orders, and then items."""
_MAX_LIST = 25
_MAX_READ = 200
"""How many rows of one list are read, newest first, to find those that the request points to."""
_ASKS_FOR_A_CHANGE = re.compile(
    r"(?i)\b(?:exchang|swap|replac|switch|modif|chang|upgrad|downgrad|instead|alternativ|option|variant|version"
    r"|cheape|expensive|differen|another)|换|改|升级|别的|其他|便宜"
)
_OWN, _NAMED, _UNNAMED = 0.25, 0.3, 1.0
"""Ranks: all come after the chosen passages."""


def people_in_long_request(view: GraphView, anchors: Sequence[int], own: Sequence[int], request: str) -> list[int]:
    """Find whom a long request is about: the anchors of a `caller` type, or else the caller's `own` entity.

    A short request gives nobody. Nor does a caller with many rows, such as a clerk, stand in for a missing name.
    """
    words = len(words_and_bigrams(request))
    said = sum(bool(sentence.strip()) for sentence in sentences(request))
    if words <= (_WORDS_IN_SENTENCES if said >= _SENTENCES else _WORDS):
        return []
    selection = _Selection(view, set())
    named = [node for node in anchors if selection.type_of(node) in view.graph.plan.caller]
    return named or [
        node for node in own if all(len(rows) <= _MAX_LIST for _, rows in selection.neighbours(node, outward=False))
    ]


def text_values(data: object) -> Iterator[str]:
    """Yield each text in a record, however deep it is nested."""
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from text_values(value)
    elif isinstance(data, str):
        yield data


@dataclass
class _Selection:
    view: GraphView
    asked: set[str]
    lists: dict[tuple[int, int], list[int]] = field(default_factory=dict)
    """The neighbours to take, by entity and link type."""
    ranks: dict[int, tuple[float, float]] = field(default_factory=dict)

    def words(self, node: int) -> set[str]:
        fragment = self.view.fragment(node)
        values = text_values(msgspec.json.decode(fragment.data or b"null"))
        return set(analyse(" ".join([fragment.id.partition(":")[2], *values]))) - FUNCTION_WORDS

    def type_of(self, node: int) -> str:
        return ids.type_of(self.view.graph.id_of(node))

    def neighbours(self, node: int, *, outward: bool) -> Iterator[tuple[int, list[int]]]:
        """Yield by link type what the entity points to, or else the rows that point to it."""
        ways = self.view.graph.plan.ways
        for way, rows in self.view.graph.groups(node):
            is_wanted = ways[way].slot == "facts" and ways[way].outward == outward
            if is_wanted and (visible := self.view.entities(rows, _MAX_READ)[0]):
                yield way, visible

    def take(self, parent: int, way: int, nodes: list[int], rank: float) -> list[int]:
        """Take the neighbours that share the most words with the request, and return those that are new."""
        shared = {node: len(self.asked & self.words(node)) for node in nodes}
        self.lists[parent, way] = chosen = sorted(nodes, key=lambda node: -shared[node])[:_MAX_LIST]
        new = [node for node in chosen if node not in self.ranks]
        above = self.ranks[parent]
        for place, node in enumerate(new):  # never before what it hangs from
            self.ranks[node] = rank, (above[1] if above[0] == rank else 0) + place + 1
        return new


def walk_for_long_request(view: GraphView, anchors: Sequence[int], people: Sequence[int], request: str) -> PackItems:
    """Collect the rows of `people`, and the shared things that the request names."""
    anchors = list(dict.fromkeys([*people, *anchors]))
    selection = _Selection(view, set(analyse(request)) - FUNCTION_WORDS, ranks=dict.fromkeys(anchors, (0, 0)))
    own = list(level := list(people))
    for _ in range(_LEVELS):
        below = [(node, *found) for node in level for found in selection.neighbours(node, outward=False)]
        for node, way, rows in below:
            selection.take(node, way, rows, _OWN)
        level = [row for node, way, _ in below for row in selection.lists[node, way] if row not in own]
        own += (level := list(dict.fromkeys(level)))
    things = _shared_things(selection, own, anchors)
    if _ASKS_FOR_A_CHANGE.search(request):
        _take_alternatives(selection, things, {*map(selection.type_of, own), *view.graph.plan.caller})

    def choose(parent: PackItem, way: int, visible: list[int]) -> list[int] | None:
        return selection.lists.get((parent.node, way), [])

    findings = walk(view, anchors, choose, _LEVELS + 2)
    for found in findings.others:
        if found.slot == "facts" and found.node in selection.ranks:
            found.rank = selection.ranks[found.node]
    return findings


def _shared_things(selection: _Selection, own: list[int], anchors: Sequence[int]) -> dict[int, float]:
    """Take what the own rows point to. Return each thing with the share of its words that the request has."""
    things = {node: 1.0 for node in anchors if node not in own}
    for row in [*own, *things]:
        for way, targets in selection.neighbours(row, outward=True):
            for thing in selection.take(row, way, targets, _OWN):
                words = {word for word in selection.words(thing) if not word.isdigit()}
                things[thing] = len(words & selection.asked) / max(1, len(words))
    return things


def _take_alternatives(selection: _Selection, things: dict[int, float], personal_types: set[str]) -> None:
    """Take the rows below each thing that the request names, or below every thing if it names none."""
    named = [thing for thing, share in things.items() if share]
    for thing in sorted(named, key=lambda thing: -things[thing]) or things:
        for way, rows in selection.neighbours(thing, outward=False):
            if len(rows) <= _MAX_LIST and personal_types.isdisjoint(map(selection.type_of, rows)):
                selection.take(thing, way, rows, _NAMED if things[thing] == 1 else _UNNAMED)
