"""The words that name the types, fields and relations which one caller may use, and the paths between the types."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from packhouse.core.templates import placeholders
from packhouse.questions.data.vocabulary import (
    FIELD_NAMES,
    FILLER,
    LINKING_VERBS,
    MONEY_WORDS,
    SYNONYM_GROUPS,
    synonym_table,
)
from packhouse.questions.data.words import Key, has_han, key_of, stem, stems_of_name, words_of_name
from packhouse.reader.query.catalog import MAX_HOPS, Catalog, Hop
from packhouse.reader.query.table_store import Table
from packhouse.release.plan import Plan

_NOISE = {
    "at",
    "on",
    "is",
    "has",
    "of",
    "in",
    "by",
    "to",
    "as",
    "date",
    "time",
    "timestamp",
    "ts",
    "dt",
    "flag",
    "name",
    "num",
    "no",
}
_CODE_WORDS = key_of("no nr number ref reference code")
_CODE_ENDS = {(word,) for word in _CODE_WORDS}
_BY_SYNONYM = 0.75
_PATHS_KEPT = 8
TIMES = ("date", "timestamp")


class Term(NamedTuple):
    """One thing that a phrase may mean."""

    kind: Literal["type", "field", "relation", "value", "money", "verb", ""]
    type: str
    name: str = ""
    """The field or relation."""
    score: float = 1.0
    values: tuple[str, ...] = ()


class Route(NamedTuple):
    """A way from one type to another."""

    steps: tuple[str, ...] = ()
    """The relations, as a query writes them."""
    hops: tuple[Hop, ...] = ()
    cost: float = 0.0

    def to(self, field: str) -> str:
        return ".".join([*self.steps, field])

    @property
    def fans_out(self) -> bool:
        return any(hop.many for hop in self.hops)


def relation_name(step: str) -> str:
    return step.lstrip("~").partition(":")[0]


class SchemaWords:
    """Made from a caller's catalog alone, so it says nothing about any row."""

    def __init__(
        self, plan: Plan, catalog: Catalog, tables: dict[str, Table], synonyms: Collection[Collection[str]]
    ) -> None:
        self.catalog, self._plan, self._tables = catalog, plan, tables
        self.synonyms = synonym_table([*map(list, synonyms), *SYNONYM_GROUPS])
        self.fields = {name: self._own_fields(name) for name in catalog.fields}
        """By type, the fields that are neither its key nor the key of a neighbour, with their kinds."""
        self.spellings: set[str] = set()
        self._terms: dict[Key, list[Term]] = defaultdict(list)
        self._routes: dict[str, dict[str, list[Route]]] = {}
        for name in catalog.fields:
            self._add_type(name)
        self._add_words_of_type_names()

    def terms(self, key: Key) -> list[Term]:
        """Lists what a phrase may mean, by its own words or by a synonym."""
        found = list(self._terms.get(key, ()))
        # "customer" and 客户 may mean an Account, but not where there is a Customer.
        has_type = any(one.kind == "type" and one.score == 1 for one in found)
        for place, other in enumerate(self.synonyms.get(key, ())):
            weight = _BY_SYNONYM - place / 500
            terms = [one for one in self._terms.get(other, ()) if not (has_type and one.kind == "type")]
            found += [one._replace(score=one.score * weight) for one in terms if one.score > 0.5]
            has_type |= bool(not place and has_han(key[0])) and any(one.kind == "type" for one in terms)
        return found

    def labels(self, name: str) -> list[str]:
        """Lists the fields that an entity of this type is known by."""
        plan, fields = self._plan.types[name], self.fields[name]
        named = [field for field in placeholders(plan.label or "") if field in fields]
        own = {"name", "title", "full", "first", "last", "display", *words_of_name(name)}
        guessed = [field for field in fields if own.issuperset(words_of_name(field)) and fields[field] == "text"]
        guessed = [field for field in guessed if "name" in words_of_name(field)] or [f for f in guessed if f == "title"]
        return named or guessed[:2]

    def shown_names(self, name: str) -> list[str]:
        """List the fields that tell a reader which row this is: its label, or else its business number."""
        if labels := self.labels(name):
            return labels
        fields = self.fields[name]
        aliases = [field for alias in self._plan.types[name].names for field in placeholders(alias)]
        own = {*stems_of_name(name), *_CODE_WORDS}
        codes = [
            field for field in fields if own.issuperset(words := stems_of_name(field)) and words[-1:] in _CODE_ENDS
        ]
        return [field for field in (*aliases, *codes) if field in fields][:1]

    def time_of(self, name: str) -> str | None:
        """Gives the field that says when an entity happened."""
        dates = [field for field, kind in self.fields[name].items() if kind in TIMES]
        dates = [one for one in dates if FIELD_NAMES["birth"].isdisjoint(stems_of_name(one))]
        times = [one for one in dates if FIELD_NAMES["deadline"].isdisjoint(stems_of_name(one))]
        if (stated := self._tables[name].stored.time) in (times or dates):  # a payment may have only `due_on`
            return stated
        own = set(map(stem, words_of_name(name)))
        named = [field for field in times if {stem(w) for w in words_of_name(field) if w not in _NOISE} <= own]
        return next(iter(named + times), None)

    def routes(self, start: str, end: str) -> list[Route]:
        """List the paths from one type to another, the most direct first."""
        return [Route()] if start == end else self._routes_from(start).get(end, [])

    def route(self, start: str, end: str) -> Route | None:
        return min(self.routes(start, end), key=lambda route: route.cost, default=None)

    def closeness(self, one: str, other: str) -> float:
        return min(self.distance(one, other), self.distance(other, one))

    def distance(self, start: str, end: str) -> float:
        route = self.route(start, end)
        return 20 if route is None else route.cost

    def _routes_from(self, start: str) -> dict[str, list[Route]]:
        if start not in self._routes:
            found: dict[str, list[Route]] = defaultdict(list)
            frontier = [Route()]
            for _ in range(MAX_HOPS):
                longer = sorted((one for route in frontier for one in self._onward(start, route)), key=lambda r: r.cost)
                frontier = []
                for route in longer:
                    if len(kept := found[route.hops[-1].end]) < _PATHS_KEPT:
                        kept.append(route)
                        frontier.append(route)
            self._routes[start] = dict(found)
        return self._routes[start]

    def _onward(self, start: str, route: Route) -> Iterator[Route]:
        visited = [start, *(hop.end for hop in route.hops)]
        for step, hop in self.catalog.relations[visited[-1]].items():
            if hop.end not in visited:
                # Going up to a shared thing and down again reaches rows that have little to do with the start.
                turns_down = hop.many and bool(route.hops) and not route.hops[-1].many
                cost = 1 + 0.2 * hop.many + 1.5 * turns_down
                yield Route((*route.steps, step), (*route.hops, hop), route.cost + cost)

    def _own_fields(self, name: str) -> dict[str, str]:
        keys = {column for one in self._plan.own_relations[name] for column in (*one.start.key, *one.end.key)}
        keys.update(self._plan.types[name].key)
        return {field: kind for field, kind in self.catalog.fields[name].items() if field not in keys}

    def _add_type(self, name: str) -> None:
        stored, words = self._tables[name].stored, words_of_name(name)
        self._add(words, Term("type", name))
        self._add(["".join(words)], Term("type", name))
        self._add(words[-1:], Term("type", name, score=0.8))
        if words[-1] in ("request", "record", "entry", "log", "application"):  # "leave", for LeaveRequest
            self._add(words[:-1], Term("type", name, score=0.85))
        if len(key := self._plan.types[name].key) == 1:  # "class", for a ClassGroup whose key is `class_id`
            self._add([word for word in words_of_name(key[0]) if word in words], Term("type", name, score=0.85))
        self._add(words_of_name(self._tables[name].source), Term("type", name, score=0.7))
        self._describe(stored.description, Term("type", name, score=0.35))
        for field in self.fields[name]:
            own = words_of_name(field)
            self._add(own, Term("field", name, field))
            self._add(["".join(own)], Term("field", name, field))
            core = [word for word in own if word not in _NOISE and word not in words]
            self._add(core, Term("field", name, field, 0.9))
            for start in range(len(own)):
                for end in range(start + 1, len(own) + 1):
                    if own[start] not in _NOISE and (end - start > 1 or not has_han(own[start])):
                        self._add(own[start:end], Term("field", name, field, 0.7))
            if own[-1:] == ["name"] and len(own) > 1:
                self._add(own[:-1], Term("field", name, field, 0.7))
            self._describe(stored.fields[field].description, Term("field", name, field, 0.4))
        for step, hop in self.catalog.relations[name].items():
            own = words_of_name(relation := relation_name(step))
            if not hop.link_type % 2:
                self._add(own, Term("relation", name, relation, 0.85))
                for word in own:
                    if word not in _NOISE and (word,) not in FILLER and not (hop.end == name and word in words):
                        self._add([word], Term("relation", name, relation, 0.75))

    def _add_words_of_type_names(self) -> None:
        """Let "repairs" name RepairJob. "order" does not name OrderLine where there is an Order."""
        unclaimed = [
            (word, name)
            for name in self.fields
            for word in words_of_name(name)[:-1]
            if len(word) > 2 and word not in _NOISE and (word,) not in FILLER
            if (key := key_of(word)) not in MONEY_WORDS and key not in LINKING_VERBS
            if not any(term.kind == "type" and term.type != name and term.score > 0.5 for term in self.terms(key))
        ]
        for word, name in unclaimed:
            self._add([word], Term("type", name, score=0.8))

    def _describe(self, description: str, term: Term) -> None:
        words = words_of_name(description)
        for place, word in enumerate(words):
            if has_han(word):
                self._add(words[place : place + 2] if place + 1 < len(words) else [], term)
            elif (word,) not in FILLER and len(word) > 3:
                self._add([word], term)

    def _add(self, words: list[str], term: Term) -> None:
        if words:
            self.spellings.update(words)
            own = self._terms[key_of(" ".join(words))]
            if not any(one[:3] == term[:3] and one.score >= term.score for one in own):
                own.append(term)
