"""The entities that a text names, among those that the caller can see."""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple, cast

from packhouse.core import ids, name_matching
from packhouse.core.name_folding import fold, is_chinese
from packhouse.core.times import LATEST
from packhouse.questions.data.vocabulary import SYNONYM_GROUPS
from packhouse.questions.names.term_index import NameIndex
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.history_types import LiveChange, decode_change
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.release.graph import StoredGraph
from packhouse.release.lexicon import FOLDER, Lexicon
from packhouse.release.rendering import EntityRenderer

MAX_BEARERS = 200
_AFTER_TYPE = re.compile(r" (?:no|nr|num|number|id|called|named|titled|编 号|单 号|号|叫)(?: is| 是| 为)? $")
_CODE = re.compile(r"(?=.*\d)(?=.*[a-z])[a-z\d ]+|(?!(?:19|20)\d\d )\d{4,} ")
_UNIT = re.compile(
    r"(?:minute|hour|day|week|month|year|dollar|euro|pound|item|unit)s?|usd|eur|gbp|yuan|[元块天日年个件]"
)
_BEFORE_VALUE = re.compile(
    r"(?:\b(?:over|under|above|below|than|exceeding|at least|at most|up to|zip|zip code|postcode|postal code)(?: is)?"
    r"|超 过|[大小高低少多] 于|至 少|不 到|邮 编)$"
)
_CURRENCY = re.compile(r"[$€£¥] ?(\d+)")
# Not a part of an amount, a percentage, a date or a time. The first group is set where it is the end of a code.
_WHOLE_NUMBER = re.compile(r"\d++[-/]\d\d?[-/]\d+|\d++(?:[.:]\d+)+|\d++ ?%|([A-Za-z]-)?(\d+)")
_NO_UNITS = {"日期", "日志", "件数", "个数", "年份"}


class NameMatch(NamedTuple):
    name: str
    nodes: list[int]
    """More than one where the name is ambiguous."""


class EntityNames:
    def __init__(self, release: OpenRelease) -> None:
        plan = release.manifest.plan
        self._compiled = Lexicon(release.folder / FOLDER, "names")
        self._journal, self._position = release.journal, release.manifest.journal_position
        self._writers = {name: EntityRenderer(plan, own) for name, own in plan.types.items()}
        self._touched: dict[int, list[str]] = {}
        """The names today of each entity that a live event is about."""
        self._live: dict[str, set[int]] = defaultdict(set)
        self._live_starts: set[str] = set()
        self.index = NameIndex(release)
        self.type_words = {name: _words_for(name, release.index.pins.synonyms) for name in plan.types}

    def in_text(self, view: GraphView, text: str) -> list[NameMatch]:
        """List the keys, labels and aliases that the text spells in full, leaving out those inside a longer one."""
        found = self.mentions(view, text, name_matching.tokens(text))
        return [
            NameMatch(name_matching.display_name(mention.name), found[mention])
            for mention in name_matching.longest_mentions(found)
        ]

    def mentions(self, view: GraphView, text: str, words: list[str]) -> dict[name_matching.Mention, list[int]]:
        """Find every key, label and alias among `words`, the tokens of `text`, with the entities that have it."""
        self.catch_up(cast(LiveGraph, view.graph))
        text, found = unicodedata.normalize("NFKC", text), {}
        for mention in name_matching.find_mentions(words, self.look_up):
            types = self.types_before(words, mention.start)
            alone = _stands_alone(text, words, mention)
            if not types and not alone:
                continue
            if mention.name.strip().isdecimal() and not is_key_number(text, words, mention.start, typed=bool(types)):
                continue
            bearers = {node: view.graph.id_of(node) for node in self.bearers(view, mention.name)}
            typed = [node for node, entity in bearers.items() if ids.type_of(entity) in types]
            if nodes := typed or (
                list(bearers) if not types or (alone and name_matching.is_distinctive(mention.name)) else []
            ):
                found[mention] = [node for node in nodes if bearers[node] in text] or nodes
        return found

    def types_before(self, words: list[str], place: int) -> set[str]:
        """List the types that the words before `place` name, as in "order 7", "order no. 7" or "a film called Up"."""
        before = _AFTER_TYPE.sub(" ", f" {' '.join(map(fold, words[max(0, place - 8) : place]))} ")
        return {name for name, own in self.type_words.items() if before.endswith(own)}

    def look_up(self, name: str) -> bool | None:
        if self._live.get(name):
            return True
        known = self._compiled.look_up(name)
        return False if known is None and name in self._live_starts else known

    def bearers(self, view: GraphView, name: str) -> list[int]:
        graph, place = cast(LiveGraph, view.graph), self._compiled.names.find(name)
        nodes = [] if place is None else view.entities(self._compiled.groups[place], MAX_BEARERS)[0]
        nodes += [node for node in self._live.get(name, ()) if view.find(graph.id_of(node)) is not None]
        current = {node for node in nodes if node not in self._touched or name in self._of(graph, node, view.at)}
        return sorted(current, key=graph.id_of)

    def _of(self, graph: LiveGraph, node: int, at: int) -> list[str]:
        entity = graph.id_of(node)
        version = graph.version(node, at) if graph.exists(node, at) else None
        writer = self._writers.get(ids.type_of(entity))
        return writer.type.names_of(entity, writer.masked(version.record)) if version and writer else []

    def catch_up(self, graph: LiveGraph) -> None:
        if self._position == graph.position:
            return
        applied = (entry for entry in self._journal.after(self._position) if entry.position <= graph.position)
        changes = (decode_change(entry.body) for entry in applied if entry.kind == "change")
        for entity in {entity for one in changes if self._may_rename(graph, one) for entity in one.entities}:
            if (node := graph.find(entity)) is not None:
                for name in self._touched.get(node, ()):
                    self._live[name].discard(node)
                self._touched[node] = self._of(graph, node, LATEST)
                self.index.replace(graph, node)
                self._live_starts.update(name_matching.with_prefixes(self._touched[node]))
                for name in self._touched[node]:
                    self._live[name].add(node)
        self._position = graph.position

    def _may_rename(self, graph: LiveGraph, change: LiveChange) -> bool:
        """Most events set a plain column of an entity that the release holds, and replaying that would be wasted."""
        if change.delete or not change.is_plain(graph.plan) or self.index.is_affected_by(change):
            return True
        node = StoredGraph.find(graph, change.entity)
        return node is None or node in self._touched or not StoredGraph.exists(graph, node, LATEST)


def _words_for(type_name: str, synonyms: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    """List what a text may call a type, in English and Chinese, each with a space before and after it."""
    own = {
        name_matching.normalise_name(type_name),
        name_matching.normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type_name)),
    } - {""}
    groups = [set(map(name_matching.normalise_name, group)) for group in synonyms]
    everyday = [group for group in SYNONYM_GROUPS if f"{group[0]} " in own]
    everyday = everyday or [group for group in SYNONYM_GROUPS if any(f"{word} " in own for word in group)][:1]
    chinese = {" ".join(word) + " " for group in everyday for word in group if is_chinese(word) and len(word) > 1}
    own = own.union(chinese, *(group for group in groups if group & own)) - {""}
    plurals = {re.sub(r"(?<=[^aeiou])y $", "ie ", re.sub(r"(s|x|ch|sh) $", r"\1e ", name))[:-1] + "s " for name in own}
    return tuple(f" {' '.join(map(fold, name.split()))} " for name in sorted(own | plurals))


def _has_unit(words: list[str], end: int) -> bool:
    following = words[end : end + 2]
    return bool(following and _UNIT.fullmatch(following[0])) and "".join(following) not in _NO_UNITS


def is_key_number(text: str, words: list[str], place: int, *, typed: bool) -> bool:
    """Tell whether digits may be a key, and not a part of an amount, a date or a quantity ("an order 7 days ago")."""
    digits, unit = words[place], "".join(words[place + 1 : place + 2])
    if not any(found == digits and (typed or not code) for code, found in _WHOLE_NUMBER.findall(text)):
        return False
    if len(digits) >= 4 or not _has_unit(words, place + 1):
        return True
    return not re.search(rf"(?i)(?<![:#\d]){digits}[ -]?{unit}", text)


def _stands_alone(text: str, words: list[str], mention: name_matching.Mention) -> bool:
    """Whether it is a name with no type before it, as `7`, `2024`, `1000 days` and `will` are not."""
    name = mention.name.strip()
    if mention.end - mention.start == len(words):
        return True
    if _CODE.fullmatch(mention.name):
        is_value = _BEFORE_VALUE.search(" ".join(words[max(0, mention.start - 4) : mention.start]))
        is_amount = _has_unit(words, mention.end) or name in _CURRENCY.findall(text)
        return not name.isdigit() or not (is_value or is_amount or words[mention.end : mention.end + 1] == ["以"])
    if name.isascii() and set(analyse(name)) <= FUNCTION_WORDS:
        return False
    if name_matching.is_distinctive(mention.name):
        return True
    written = (re.escape(form) for form in (name.upper(), name.title()))
    capitalised = r"(?<![A-Za-z])(?:{}|(?<=\w ){})(?![A-Za-z])".format(*written)
    return len(name) > 1 and name.isalpha() and not text.isupper() and bool(re.search(capitalised, text))
