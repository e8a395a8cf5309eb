"""Choosing the facts for a request of several sentences, such as a customer's email.

Such a request asks for several things, and names them loosely. So its pack takes the person's own rows whole: their
orders, and the orders' items. Where it asks for a change, the pack also takes the alternatives to what it names: the
other variants of that product. Nothing here knows a schema. It goes by the direction of each relation.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

import msgspec

from packhouse.core import ids
from packhouse.packs.graph_walk import PackItem, PackItems, walk
from packhouse.reader.graph_view import GraphView
from packhouse.reader.search.analyser import analyse, is_unspaced, sentences, words_and_bigrams
from packhouse.reader.search.keyword_query import FUNCTION_WORDS

_SENTENCES, _WORDS_IN_SENTENCES, _WORDS = 3, 18, 40
_LEVELS = 2
"""How far below the person their own rows go: orders, and then items."""
_MAX_LIST = 25
_FEW_ROWS = 12
"""Up to this many rows of the last level are all taken, since a request may call one by another name."""
_FEW_ALTERNATIVES = 8
_SHORTEST_ENDING = 5
_MAX_READ = 200
"""How many rows of one list are read, newest first, to find those that the request points to."""
_MAX_PASSAGES = 2
"""A long request is near to many passages by chance, so it takes only its best ones."""
_WANTS_ANOTHER = re.compile(
    r"(?i)\b(?:exchang|swap|replac|upgrad|downgrad|alternativ|variant|version|cheape[rs]|trade)|换|升级|便宜"
)
_CHANGES = re.compile(r"(?i)(?:\b(?:chang|modif|switch|updat|different\b)\w*|改)(?=((?<=改).{0,6}|(?:\W+\w+){0,4}))")
"""These words ask for another thing only if no field comes after them, as it does in "change my address"."""
_SWEEPING = re.compile(r"(?i)\b(?:all|every\w*|any\w+|both|rest|other|another|most|least)\b|所有|全部|都|其他")
_COMPARES = re.compile(
    r"(?i)\b(?:\w{3,}est|most|least|max\w*|min(?:imum)?|cheap\w*|expensive|how many)\b|最|便宜|贵|多少"
    r"|\b(?<!no )(?:small|larg|bigg|long|short|tall|high|low|light|heavi)er\b|更|[大小长短]一?[点些号]"
)
"""Words cannot tell which alternative is the cheapest or the largest, so such a request gets them all."""
_UNDOES = re.compile(r"(?i)\b(?:return|cancel|refund)|退|取消")
_Links = list[tuple[int, int, list[int]]]
"""Each of the person's own rows, with a link type and what the row points to by it."""
_DISTANCE = 0.25
"""Every fact is ranked at this distance, which is after the chosen passages."""
_FIRST, _UNNAMED, _LAST = 0, 4, 10
"""How many places a row is put back by. Rows that the request does not name come after the best few alternatives."""


def people_in_long_request(view: GraphView, anchors: Sequence[int], own: Sequence[int], request: str) -> list[int]:
    """Find whom a long request is about: the anchors of a `caller` type, or else the caller's `own` entity.

    A short request gives nobody. Nor does a caller with many rows, such as a clerk, stand in for a missing name.
    """
    words = sum(0.5 if is_unspaced(word) else 1 for word in words_and_bigrams(request))  # two characters make a word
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
    places: dict[int, int] = field(default_factory=dict)
    """For each entity that is taken: the lower, the sooner it is given room."""

    def words(self, node: int) -> set[str]:
        fragment = self.view.fragment(node)
        values = text_values(msgspec.json.decode(fragment.data or b"null"))
        return set(analyse(" ".join([fragment.id.partition(":")[2], *values]))) - FUNCTION_WORDS

    def type_of(self, node: int) -> str:
        return ids.type_of(self.view.graph.id_of(node))

    def neighbours(self, node: int, *, outward: bool) -> Iterator[tuple[int, list[int]]]:
        """Yield by link type what the entity points to, or else the rows that point to it."""
        link_types = self.view.graph.plan.link_types
        for link_type, rows in self.view.graph.groups(node):
            is_wanted = link_types[link_type].slot == "facts" and link_types[link_type].outward == outward
            if is_wanted and (visible := self.view.entities(rows, _MAX_READ)[0]):
                yield link_type, visible

    def share_named(self, thing: int, asked: set[str]) -> float:
        """Measure how much of a thing's name is among the words."""
        words = {word for word in self.words(thing) if not word.isdigit()}
        endings = tuple(word for word in asked if len(word) >= _SHORTEST_ENDING)  # a "watch" may be a wristwatch
        return sum(1 if word in asked else word.endswith(endings) / 2 for word in words) / max(1, len(words))

    def take(
        self, parent: int, link_type: int, nodes: list[int], delay: int = _FIRST, like: Set[str] = frozenset()
    ) -> None:
        """Take the neighbours that share the most words with the request, and then with `like`."""
        shared = {node: 2 * len(self.asked & (words := self.words(node))) + len(like & words) for node in nodes}
        self.lists[parent, link_type] = chosen = sorted(nodes, key=lambda node: -shared[node])[:_MAX_LIST]
        new = [node for node in chosen if node not in self.places]
        for place, node in enumerate(new, 1):  # never before what it hangs from
            self.places[node] = self.places[parent] + place + delay

    def keep_best(self, parent: int, link_type: int) -> None:
        """Cut a list after its best few and the best one's equals. If the request tells none apart, all are equal."""
        nodes = self.lists[parent, link_type]
        shared = [len(self.asked & self.words(node)) for node in nodes]
        most = max(shared)
        self.lists[parent, link_type] = [
            node for at, node in enumerate(nodes) if at < _FEW_ALTERNATIVES or shared[at] == most
        ]


class _Wishes:
    """Tells from its wording where a request asks for something else in place of a thing."""

    def __init__(self, selection: _Selection, own: dict[int, int], request: str) -> None:
        types = selection.view.graph.plan.types
        parents = {selection.type_of(node) for node, _ in selection.lists}
        near = {selection.type_of(node) for node, level in own.items() if level < _LEVELS}
        names = [*(field for name in near for field in types[name].fields), *map(_spaced, near - parents)]
        keys = [column for name in near for column in types[name].key]
        self._fields = set(analyse(" ".join(names))) - set(analyse(" ".join([*keys, *map(_spaced, parents)])))
        self._sentences = [(set(analyse(one)), self._asks(one), _UNDOES.search(one)) for one in sentences(request)]
        self.any = any(asks for _, asks, _ in self._sentences)

    def _asks(self, sentence: str) -> bool:
        changed = (analyse(words) for words in _CHANGES.findall(sentence))
        return bool(_WANTS_ANOTHER.search(sentence)) or any(map(self._fields.isdisjoint, changed))

    def concern(self, name: set[str]) -> bool:
        """Tell whether they may concern a thing: not if it is only ever named where something is given back."""
        naming = [at for at, (words, _, _) in enumerate(self._sentences) if words & name]
        given_back = [at for at in naming if self._sentences[at][2]]
        is_asked_near = any(asks for at in naming for _, asks, _ in self._sentences[at : at + 2])
        return self.any and (is_asked_near or not naming or given_back != naming)


def _spaced(type_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type_name)


def walk_for_long_request(view: GraphView, anchors: Sequence[int], people: Sequence[int], request: str) -> PackItems:
    """Collect the rows of `people`, and the shared things that the request names."""
    anchors = list(dict.fromkeys([*people, *anchors]))
    selection = _Selection(view, set(analyse(request)) - FUNCTION_WORDS, places=dict.fromkeys(anchors, 0))
    own = _take_own_rows(selection, people)
    for anchor in (node for node in anchors if node not in own):  # such as an order of somebody else's
        for link_type, targets in selection.neighbours(anchor, outward=True):
            selection.take(anchor, link_type, targets)
    links = [(row, link_type, targets) for row in own for link_type, targets in selection.neighbours(row, outward=True)]
    named = _named_things(selection, own, anchors, links)
    things = _take_shared_things(selection, own, anchors, links, named, _Wishes(selection, own, request))
    if not _SWEEPING.search(request):
        _drop_unrelated_rows(selection, own, anchors, {row for row, _, to in links if not named.keys().isdisjoint(to)})
    personal_types = {*map(selection.type_of, own), *view.graph.plan.caller}
    for thing, delay in things.items():
        for link_type, rows in selection.neighbours(thing, outward=False):
            if len(rows) <= _MAX_LIST and personal_types.isdisjoint(map(selection.type_of, rows)):
                having = [row for (row, _), targets in selection.lists.items() if thing in targets]
                selection.take(thing, link_type, rows, delay, like=set().union(*map(selection.words, having)))
                if not _COMPARES.search(request):
                    selection.keep_best(thing, link_type)

    def choose(parent: PackItem, link_type: int, visible: list[int]) -> list[int] | None:
        return selection.lists.get((parent.node, link_type), [])

    findings = walk(view, anchors, choose, _LEVELS + 2)
    findings.max_passages = _MAX_PASSAGES
    findings.others = [  # a passage that mentions a T-shirt says nothing of this person's
        one for one in findings.others if one.slot != "evidence" or own.get(one.links[0][0].node, 0) < _LEVELS
    ]
    for found in findings.others:
        if found.slot == "facts" and found.node in selection.places:
            found.rank = _DISTANCE, selection.places[found.node]
    return findings


def not_among_facts(findings: PackItems, names: list[str]) -> list[str]:
    """Keep the names that are in no fact. "Wi-Fi" names no entity, but it has been found if a variant has it."""
    facts = (one.fragment.text for one in findings.anchors + findings.others if one.slot == "facts")
    found = set(analyse(" ".join(facts))) if names else set()
    return [name for name in dict.fromkeys(names) if not found.issuperset(analyse(name))]


def _take_own_rows(selection: _Selection, people: Sequence[int]) -> dict[int, int]:
    """Take the rows that point to the people, and those that point to these. Return each with its level."""
    own = dict.fromkeys(people, 0)
    for level in range(_LEVELS):
        for node in [node for node, at in own.items() if at == level]:
            for link_type, rows in selection.neighbours(node, outward=False):
                selection.take(node, link_type, rows, _UNNAMED if level else _FIRST)
                own = dict.fromkeys(selection.lists[node, link_type], level + 1) | own
    return own


def _named_things(selection: _Selection, own: dict[int, int], anchors: Sequence[int], links: _Links) -> dict[int, int]:
    """Find the shared things that the request names, such as products. One named in part comes with a delay."""
    shared = dict.fromkeys(target for _, _, targets in links for target in targets if target not in own)
    things = {node: _FIRST if node in shared else _UNNAMED for node in anchors if node not in own}
    things |= {thing: _FIRST for thing in shared if selection.share_named(thing, selection.asked) == 1}
    # The "water" of "water bottle" does not also name the water filter.
    rest = selection.asked.difference(*map(selection.words, things))
    things |= {thing: _UNNAMED for thing in shared if thing not in things and selection.share_named(thing, rest)}
    return things


def _take_shared_things(
    selection: _Selection,
    own: dict[int, int],
    anchors: Sequence[int],
    links: _Links,
    things: dict[int, int],
    wishes: _Wishes,
) -> dict[int, int]:
    """Take what the own rows point to. Return the things whose alternatives are wanted, each with its delay."""
    shared = [target for _, _, targets in links for target in targets if target not in own]
    wanted = {thing: delay for thing, delay in things.items() if wishes.concern(selection.words(thing))}
    if wishes.any and not wanted:  # as in "swap everything in that order for the cheapest"
        parents = {
            row for (node, _), rows in selection.lists.items() if node in anchors and own.get(node) for row in rows
        }
        named = [target for row, _, targets in links if row in parents for target in targets if target in shared]
        wanted = dict.fromkeys(named or shared, _LAST)
    for row, link_type, targets in links:
        if own[row] > 1 and any(target in things for target in targets):
            selection.places[row] = max(0, selection.places[row] - _UNNAMED)
        # A row with a name of its own needs no second line that says what it is.
        is_described = bool(selection.view.graph.plan.types[selection.type_of(row)].label) and own[row] > 0
        if taken := [one for one in targets if one in own or one in wanted or not is_described]:
            selection.take(row, link_type, taken)
    return {thing: delay for thing, delay in wanted.items() if thing in selection.places}


def _drop_unrelated_rows(selection: _Selection, own: dict[int, int], anchors: Sequence[int], named: set[int]) -> None:
    """Leave out the items of the orders that the request is plainly not about. The orders themselves stay."""
    last = {key: rows for key, rows in selection.lists.items() if own.get(key[0]) == 1 and own.get(rows[0]) == _LEVELS}
    about = {parent for (parent, _), rows in last.items() if parent in anchors or not named.isdisjoint(rows)}
    if not about.isdisjoint(anchors) or (about and sum(map(len, last.values())) > _FEW_ROWS):
        for key in (key for key in last if key[0] not in about):
            del selection.lists[key]
