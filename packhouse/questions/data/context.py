"""What the steps that read one question share: its phrases, the schema, and the choices that were close."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import TypeVar

from packhouse.core.query_schemas import Query
from packhouse.questions.data.field_values import VisibleValues
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.schema_words import Route, SchemaWords, Term, relation_name
from packhouse.questions.data.vocabulary import PREPOSITION_HINTS
from packhouse.questions.data.words import has_han, key_of, words_of_name
from packhouse.reader.query.engine import Result

Option = TypeVar("Option")
_FURTHER = 0.35


class NotUnderstoodError(Exception):
    """The words are known, but no query says what they ask."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


@dataclass
class Context:
    text: str
    phrases: list[Phrase]
    schema: SchemaWords
    values: VisibleValues
    run: Callable[[Query], Result]
    today: date
    flipped: Hashable = None
    """The close choice at which this reading takes the second option."""
    close_choices: list[Hashable] = field(default_factory=list)
    further_choices: list[Hashable] = field(default_factory=list)
    """Those whose second option is worth trying only if the first finds no rows."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_chinese(self) -> bool:
        return any(has_han(one.text) for one in self.phrases if one.kind not in ("value", "")) or any(
            has_han(one.text) for one in self.phrases if one.role != "noun"
        )

    @property
    def named_types(self) -> set[str]:
        """Give the types that a noun may name, before its meaning is chosen."""
        return {term.type for one in self.phrases for term in one.of_kind("type") if term.score >= 0.7}

    def choose(self, name: Hashable, options: Iterable[tuple[float, Option]], margin: float) -> Option | None:
        """Take the option with the highest score. A second within `margin` gets a reading of its own."""
        ranked = sorted(options, key=lambda option: -option[0])
        if len(ranked) > 1 and (gap := ranked[0][0] - ranked[1][0]) <= margin + _FURTHER * (margin >= 0):
            if name not in (choices := self.close_choices if gap <= margin else self.further_choices):
                choices.append(name)
            if name == self.flipped:
                return ranked[1][1]
        return ranked[0][1] if ranked else None

    def free(self, *kinds: str) -> list[Phrase]:
        """List the phrases of these roles or kinds that nothing has used yet."""
        return [one for one in self.phrases if not one.used and one.kind in kinds]

    def every(self, *kinds: str) -> list[Phrase]:
        return [one for one in self.phrases if one.kind in kinds]

    def beside(self, phrase: Phrase, step: int, skipping: Iterable[str] = ()) -> Phrase:
        """Give the next phrase, or with a step of -1 the one before. Past either end it is a blank one."""
        place, skipped = self.phrases.index(phrase) + step, set(skipping)
        while 0 <= place < len(self.phrases):
            if self.phrases[place].kind not in skipped:
                return self.phrases[place]
            place += step
        return Phrase(0, 0, "", "", used=True)

    def gap(self, first: Phrase, second: Phrase) -> str:
        """Give the words without meaning that lie between two phrases."""
        if not first.text or not second.text:
            return "."
        first, second = sorted((first, second), key=lambda one: one.start)
        return self.text[first.end : second.start].strip().lower()

    def types(self) -> list[str]:
        """List the types that the question speaks of, in order."""
        return list(dict.fromkeys(one.term.type for one in self.every("type", "field", "value") if one.term.type))

    def kind_of(self, term: Term) -> str:
        """Give a field's kind, such as `number`. It is empty for anything but a field."""
        return self.schema.fields[term.type].get(term.name, "") if term.kind == "field" else ""

    def is_number(self, phrase: Phrase) -> bool:
        """Tell whether a phrase can be measured. The floor in "which floor has the most rooms" is a group."""
        before = self.beside(phrase, -1) if phrase in self.phrases else phrase
        if (
            phrase.kind == "field"
            and before.text.lower() in ("which", "哪个", "哪一", "哪")
            and not self.gap(before, phrase)
        ):
            return False
        return phrase.kind in ("money", "span") or self.kind_of(phrase.term) == "number"

    def route(self, start: str, end: str, near: Phrase | None = None) -> Route:
        """Give the path between two types. Of two relations between the same types, the words `near` choose one."""
        named = {term.name for one in self.phrases for term in one.of_kind("relation")}
        # "port" is in the names of both relations to a port, so only "origin" tells them apart.
        telling = {term.name for one in self.phrases if not one.of_kind("type") for term in one.of_kind("relation")}
        local: set[str] = set()
        hints: set[str] = set()
        if near in self.phrases and near:
            before, after = self.beside(near, -1, ["type"]), self.beside(near, 1)
            local = {term.name for one in (near, before, after) for term in one.of_kind("relation")}
            word = self.text[: near.start].lower().split()[-1:] or [""]
            hints = PREPOSITION_HINTS.get(word[0][-1:] if has_han(word[0]) else word[0], set())
        types = {one.term.type for one in self.every("type")}
        options = self.schema.routes(start, end)
        fewest = min((len(route.steps) for route in options), default=0)

        def score(route: Route) -> float:
            relations = list(map(relation_name, route.steps))
            hinted = sum(not hints.isdisjoint(key_of(" ".join(words_of_name(one)))) for one in relations)
            said = named if len(relations) == fewest else telling  # a type's name alone is no reason for a detour
            by_name = sum(0.7 * (one in said) + 0.2 * (one in local) + 0.3 * (one in telling) for one in relations)
            return by_name + 0.8 * hinted + 0.6 * sum(hop.end in types for hop in route.hops[:-1]) - route.cost

        routes = sorted(((score(route), route) for route in options), key=lambda pair: -pair[0])
        margin = 0.05
        if len(routes) > 1:  # a teacher's courses may be those that they can teach, or those of their classes
            best, second = routes[0][1], routes[1][1]
            is_open = best.fans_out and telling.isdisjoint(map(relation_name, best.steps))
            margin += is_open and set(best.steps).isdisjoint(second.steps)
        if (route := self.choose((start, end), routes, margin)) is None:
            raise NotUnderstoodError(near.text if near else end)
        return route
