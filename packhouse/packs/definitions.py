"""Adding the definitions of the terms that a pack uses."""

from __future__ import annotations

import re
from collections import defaultdict
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec
from cachetools import LRUCache

from packhouse.core import name_matching
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.reader.graph_view import GraphView
from packhouse.release.lexicon import FOLDER, Term

if TYPE_CHECKING:
    from packhouse.reader.open_release import OpenRelease

_MAX_DEFINITIONS = 10
_MAX_LINKS = 3
_REMEMBERED_CHARACTERS = 2**23
Uses = dict[name_matching.Mention, list[int]]


def add_definitions(release: OpenRelease, view: GraphView, findings: PackItems) -> None:
    glossary = release.part(Glossary)
    if glossary.known:
        glossary.add_used(view, findings)


class Glossary:
    """Terms are looked for in the text as it is served, so that live changes and `as_of` need nothing more."""

    def __init__(self, release: OpenRelease) -> None:
        terms = msgspec.msgpack.decode((release.folder / FOLDER / "terms.msgpack").read_bytes(), type=list[Term])
        self._meanings: dict[str, list[tuple[int, re.Pattern[str] | None]]] = defaultdict(list)
        for term in terms if release.manifest.plan.budget["evidence"] else ():
            for name in term.names:
                # `IT` and `AM` are terms only in capitals.
                capitals = name.isascii() and name.isalpha() and name.isupper() and len(name) <= 3
                spelling = re.compile(rf"(?<![A-Za-z]){name}s?(?![A-Za-z])") if capitals else None
                for form in filter(
                    None,
                    [
                        name_matching.normalise_name(name),
                        name_matching.normalise_name(f"{name}s") if name.isascii() else "",
                    ],
                ):
                    self._meanings[form].append((term.passage, spelling))
        self.known = name_matching.with_prefixes(self._meanings)
        self._first_words = {name.partition(" ")[0] for name in self._meanings}
        self._uses: LRUCache[str, tuple[int, Uses]] = LRUCache(_REMEMBERED_CHARACTERS, lambda entry: entry[0] + 200)

    def add_used(self, view: GraphView, findings: PackItems) -> None:
        graph, everything = view.graph, findings.anchors + findings.others
        users: dict[int, list[PackItem]] = defaultdict(list)
        for found in everything:
            # The stored fragment has every restricted value hidden.
            public = graph.fragment(found.node, view.at) if found.fragment.secrets else found.fragment
            for node in self._used_in(view, public.text.rpartition(" (")[0]) if public else ():
                users[node].append(found)
        for found in everything if users else ():
            users.pop(found.node, None)
        link_type = graph.plan.link_type_id("evidence", "REFERENCES") if users else 0
        nearest = [(node, sorted(own, key=attrgetter("rank"))[:_MAX_LINKS]) for node, own in users.items()]
        nearest.sort(key=lambda use: use[1][0].rank)
        findings.omitted["evidence"] += max(0, len(nearest) - _MAX_DEFINITIONS)
        for node, own in nearest[:_MAX_DEFINITIONS]:
            rank = own[0].rank[0], own[0].rank[1] + 1.01  # just after what uses it, however stale that is
            findings.others.append(
                PackItem("evidence", view.fragment(node), rank, [(user, link_type) for user in own], node)
            )

    def add_asked(self, view: GraphView, findings: PackItems, query: str) -> bool:
        """Adds the terms that a question uses, and says whether it uses any."""
        nodes = self._used_in(view, query)[:_MAX_DEFINITIONS] if self.known else []
        present = {found.node for found in findings.others}
        findings.others += [PackItem("evidence", view.fragment(n), (0, 1), [], n) for n in nodes if n not in present]
        return bool(nodes)

    def _used_in(self, view: GraphView, text: str) -> list[int]:
        """The nodes of the visible definitions. A term that is part of a longer one does not count."""
        if (entry := self._uses.get(text)) is None:
            entry = len(text), self._mentions(text)
            if len(text) < _REMEMBERED_CHARACTERS // 2:
                self._uses[text] = entry
        if not entry[1]:
            return []
        rows = view.graph.passages
        seen = {at: nodes for at, places in entry[1].items() if (nodes := view.passages(rows[places], _MAX_LINKS)[0])}
        return list(dict.fromkeys(node for mention in name_matching.longest_mentions(seen) for node in seen[mention]))

    def _mentions(self, text: str) -> Uses:
        words = name_matching.tokens(text)
        if self._first_words.isdisjoint(words):
            return {}
        found: Uses = {}
        for mention in name_matching.find_mentions(words, self.known.get):
            if places := [at for at, spelling in self._meanings[mention.name] if not spelling or spelling.search(text)]:
                found[mention] = places
        return found
