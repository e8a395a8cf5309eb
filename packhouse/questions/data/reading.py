"""Reading a question as a question about data, and saying which of its words that leaves unexplained."""

import re
import threading
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from cachetools import LRUCache
from msgspec.structs import replace

from packhouse.core.decimal_json import encode
from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.packs.graph_walk import PackItem
from packhouse.questions.data.computed_facts import Computation, computed_fact
from packhouse.questions.data.conditions import RANKING
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.continuations import SEPARATOR, merged
from packhouse.questions.data.draft import AGGREGATES, Interpretation
from packhouse.questions.data.field_values import ValueIndex, VisibleValues
from packhouse.questions.data.interpretation import interpret
from packhouse.questions.data.phrases import NamedEntities, Phrase, normalised, split_question
from packhouse.questions.data.schema_words import SchemaWords, Term
from packhouse.questions.data.subjects import is_person
from packhouse.questions.data.vocabulary import FILLER
from packhouse.questions.data.words import WORD, key_of, words_of_name
from packhouse.questions.entity_resolution import Resolution
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.catalog import catalog_of
from packhouse.reader.query.engine import Result, run
from packhouse.reader.query.planner import plan_query
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.reader.query.table_store import store_of
from packhouse.release.query_tables import FOLDER

MAX_WORDS = 40
"""A longer text is a request or a story, and no single query answers it."""
_MAX_SENTENCES = 2
_MAX_OTHER_READINGS = 4
_ROOM, _SHARE_OF_BUDGET = 900, 0.6
_PICKS_ROWS = ("window", "comparison", "mine", "them", "who", "when", "where", "count", *RANKING)
_SENTENCE_END = re.compile(r"(?<=[a-z]{3})[.?!]+\s+\S|[。？！]\S")
_HE_OR_SHE = ("his", "her", "he", "she", "him", "他", "她")
_ASKS_WHETHER = re.compile(r"(?i)\W*(?:is|are|do|does|will)\b|.*吗\W*$")
_CONTINUES = re.compile(r"(?i)\W*(?:and|what about|how about|also)\b|那|.*呢\W*$")


@dataclass
class DataAnswer:
    interpretation: Interpretation = field(default_factory=Interpretation)
    facts: list[tuple[Computation, PackItem]] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)
    """The parts of the question that no query accounts for."""
    unresolved: list[str] | None = None
    """Those of the names that found no entity which are no field's value either. None if it was not read."""
    entities: list[str] = field(default_factory=list)
    """The ids that the queries start from."""
    notes: list[str] = field(default_factory=list)
    wants_figures: bool = False
    """Whether it asks for a count, a total, a ranking or a comparison of things that the schema has."""
    has_conditions: bool = False
    is_bare: bool = False
    """Whether it is nothing but nouns of the schema, with no word that asks."""
    may_ask_for_a_rule: bool = False
    """Whether a document may answer it as well as the rows do, as with "how long does delivery take"."""
    general_words: list[str] = field(default_factory=list)
    """Its words for things, if it names no entity and picks out no rows, as in "what is the late fee"."""
    asks_whether: bool = False
    """Whether it asks for a yes or a no."""
    names_a_type: bool = False
    nouns: list[str] = field(default_factory=list)
    """Its words for types and fields."""
    needs_no_lists: bool = False
    """Whether nothing in it picks out rows beyond the entities that it names, as "my last order" would."""
    wording: str = ""
    """The question that was computed, after any that it continues."""


class _Vocabulary:
    """What one release's requests share."""

    def __init__(self, release: OpenRelease) -> None:
        self.tables = store_of(release.graph).tables
        self.schemas: LRUCache[frozenset[str], SchemaWords] = LRUCache(256)
        self._values: ValueIndex | None = None
        self._indexing = threading.Lock()

    def values(self) -> ValueIndex:
        """Index the values on first use. Call it without the release's lock, which packs wait for."""
        with self._indexing:
            self._values = self._values or ValueIndex(self.tables)
            return self._values


class DataQuestion:
    """One question, with a snapshot of a view. `answer` reads only the snapshot, so it holds up no pack."""

    def __init__(
        self, release: OpenRelease, view: GraphView, text: str, resolution: Resolution, given: Sequence[int]
    ) -> None:
        self._view, self._text, self._resolution = view, text, resolution
        self._given = tuple(map(view.graph.id_of, given))
        self._results: dict[bytes, Result] = {}
        self._catalog = catalog = catalog_of(view)
        self._vocabulary = shared = release.part(_Vocabulary)
        if view.labels not in shared.schemas:
            shared.schemas[view.labels] = SchemaWords(
                view.graph.plan, catalog, shared.tables, release.index.pins.synonyms
            )
        self._schema = shared.schemas[view.labels]
        hops = [hop for relations in catalog.relations.values() for hop in relations.values()]
        self._snapshot = QuerySnapshot(view, set(catalog.fields), hops)
        self._today = datetime.fromtimestamp(view.clock // 10**6, view.graph.plan.zone).date()

    @cached_property
    def _values(self) -> VisibleValues:
        return VisibleValues(self._snapshot, self._schema, self._vocabulary.values())

    @staticmethod
    def may_be(release: OpenRelease, text: str) -> bool:
        """Tell, without reading any row, whether a text is worth reading as a question about data."""
        is_short = len(WORD.findall(text)) <= MAX_WORDS and len(_SENTENCE_END.findall(text)) < _MAX_SENTENCES
        return is_short and bool(release.manifest.plan.types) and (release.folder / FOLDER).is_dir()

    def answer(self, budget: int) -> DataAnswer:
        phrases = self._phrases()
        roles = {one.role for one in phrases}
        asks_whether = bool(_ASKS_WHETHER.match(self._text))
        has_values = "policy" not in roles and not asks_whether and any(map(_is_field_value, phrases))
        needs_no_lists = roles.isdisjoint(_PICKS_ROWS) and not has_values and not any(one.is_implied for one in phrases)
        if "policy" in roles or not ("noun" in roles or roles in ({"who", "earliest"}, {"who", "youngest"})):
            return DataAnswer(needs_no_lists=needs_no_lists)
        context, found, unexplained = self._read(phrases)
        computations = list(found.computations)
        if computations and not unexplained:
            computations += self._other_readings(phrases, context, computations)
        known = set(key_of(" ".join(one.text for one in context.phrases if one.used)))
        unresolved = [one.text for one in self._resolution.unresolved if not _is_covered(one.text, known)]
        unresolved = unresolved or _names_found_in_part(context)
        unexplained = unexplained or unresolved
        if len(computations) > len(found.computations):
            context.notes.append("The question has more than one reading. Each result says what it computed.")
        # A figure for everyone, or for a type that was never mentioned, is no part of the answer.
        is_astray = any(one.query.type not in context.types() for one in computations)
        is_astray |= all(one.kind in ("field", "unknown") for one in context.phrases)  # "causes/solutions" is a search
        if unresolved or (unexplained and is_astray):
            computations, found = [], Interpretation()
        if computations and SEPARATOR in self._text:
            context.notes.append(f"Read as continuing {quoted([self._text.partition(SEPARATOR)[0]])}.")
        if unexplained:
            caveat = f"This leaves out {quoted(unexplained)}, so it may not be the answer."
            computations = [Computation(one.query, f"{caveat} {one.lead}") for one in computations]
        room = min(_ROOM, int(budget * _SHARE_OF_BUDGET))
        room //= 3 if unexplained else 1
        facts = [
            self._fitted(one, room if place == len(found.computations) - 1 else room // 2)
            for place, one in enumerate(computations)
        ]
        queried = {name for one in computations for name in self._run(one.query).plan.types}
        if guesses := [one for one in context.every("type", "field") if _is_guess(one) and one.term.type in queried]:
            meanings = (f'"{one.text}" as {".".join(filter(None, one.term[1:3]))}' for one in guesses)
            context.notes.append(f"Read {', '.join(meanings)}.")
        named = [one for one in context.every("value", "verb") if one.used and one.term.name == "id"]
        figures = context.every(*AGGREGATES, *RANKING, "comparison")
        is_general = not named and roles.isdisjoint((*_PICKS_ROWS, "sum", "avg", "share", "each", "by", "not"))
        return DataAnswer(
            interpretation=found,
            facts=facts,
            unexplained=unexplained,
            unresolved=unresolved,
            entities=[entity for one in named for entity in one.term.values],
            notes=context.notes,
            wants_figures=bool(figures and context.types()),
            has_conditions=bool(context.every("window", "value")),
            is_bare=len(WORD.findall(self._text)) == 1
            or all(one.kind in ("type", "field", "verb", "relation") for one in context.phrases),
            may_ask_for_a_rule=bool(context.every("span", "how_much"))
            and not context.every("window", "value")
            and all(one.role == "how_much" for one in figures),
            general_words=[one.text for one in phrases if is_general and one.role in ("noun", "verb", "late")],
            asks_whether=asks_whether,
            names_a_type=bool(context.every("type")),
            nouns=[one.text for one in context.every("type", "field")],
            needs_no_lists=needs_no_lists,
            wording=self._text if facts and not unexplained else "",
        )

    def _other_readings(self, phrases: list[Phrase], context: Context, first: list[Computation]) -> list[Computation]:
        """Compute the readings that came close. If the first finds no rows, try less likely ones too."""
        is_empty = not len(self._run(first[-1].query).matched)
        choices = [*context.close_choices, *(context.further_choices if is_empty else ())]
        seen, found = [self._figures(one.query) for one in first], []
        for choice in choices[:_MAX_OTHER_READINGS]:
            _, other, left = self._read(phrases, choice)
            if other.computations and not left and len(other.computations) <= 2:
                last = other.computations[-1]
                if (figures := self._figures(last.query)) not in seen and len(self._run(last.query).matched):
                    seen.append(figures)
                    lead = f"Another way to read the question. {last.lead}"
                    found.append(Computation(replace(last.query, limit=min(last.query.limit, 15)), lead))
        return found

    def as_proposed(self, query: Query, budget: int) -> DataAnswer:
        """Run a language model's query. It answers no name that was not found, unless it filters by that name."""
        filters = encode(query.where).decode().casefold()
        unresolved = [one.text for one in self._resolution.unresolved if one.text.casefold() not in filters]
        computation = Computation(query, "A language model proposed this query, so check that it fits the question.")
        fact = self._fitted(computation, min(_ROOM, int(budget * _SHARE_OF_BUDGET)))
        return DataAnswer(
            facts=[] if unresolved else [fact],
            unexplained=unresolved,
            unresolved=unresolved,
            entities=[*self._given, *(one.id for one in self._resolution.anchors)],
            wants_figures=True,
            may_ask_for_a_rule=True,
        )

    def _phrases(self) -> list[Phrase]:
        text, resolution = self._text, self._resolution
        by_span: dict[tuple[int, int], tuple[str, ...]] = {}
        for anchor in resolution.anchors:
            if anchor.how in ("id", "name"):
                by_span[anchor.span] = (*by_span.get(anchor.span, ()), anchor.id)
        names = [NamedEntities(text[slice(*span)], ids) for span, ids in by_span.items()]
        names += [NamedEntities(text[slice(*one.span)], tuple(one.ids), one.total) for one in resolution.ambiguous]
        phrases = split_question(text, names, self._schema, self._values, self._today)
        if SEPARATOR in text and not (phrases := merged(normalised(text), phrases) or []):
            return []
        own = [one.id for one in resolution.anchors if one.how == "caller"]
        followed = [one.id for one in resolution.anchors if one.how == "follow-up"]
        if any(one.text.lower() in _HE_OR_SHE for one in phrases):  # the last answer may have led with a thing
            people = tuple(f"{name}:" for name in self._schema.fields if is_person(self._schema, name))
            followed.sort(key=lambda entity: not entity.startswith(people))
        at_hand = self._given or followed[:1]
        for role, entities in (("mine", own), ("them", at_hand)):
            pronouns = [one for one in phrases if one.role == role]
            is_about_them = _CONTINUES.match(text) or not any(one.of_kind("type") for one in phrases)
            if role == "them" and entities and not pronouns and not names and is_about_them:
                phrases.insert(0, blank := Phrase(0, 0, entities[0], role))
                pronouns = [blank]
            for one in pronouns[:1] if entities and not (role == "them" and names) else ():
                name = entities[0].partition(":")[0]
                same = tuple(entity for entity in entities if entity.startswith(f"{name}:"))
                if name in self._schema.fields:
                    one.role, one.terms, one.is_implied = "noun", [Term("value", name, "id", 1.0, same)], True
            for one in pronouns:  # without an entity to stand for, "my orders" must not become all orders
                is_personal = one.text.lower() in ("my", "mine", "我的", *_HE_OR_SHE)
                is_personal |= role == "mine" and bool(re.search(r"(?i)\b(?:did|have|do|am) i\b|我[有买花下]", text))
                if is_personal and not entities and not (role == "them" and names):
                    one.role = "unknown"
        return phrases

    def _read(self, phrases: list[Phrase], flipped: Hashable = None) -> tuple[Context, Interpretation, list[str]]:
        own = list(map(copy, phrases))
        context = Context(normalised(self._text), own, self._schema, self._values, self._run, self._today, flipped)
        unknown = [one.text for one in own if one.role == "unknown"]
        try:
            found = interpret(context)
        except NotUnderstoodError as error:
            return context, Interpretation(), unknown or [error.text]
        except RequestError as error:  # the query is past a limit, or needs a path that the engine does not follow
            context.notes.append(f"The query for this question was refused: {error}")
            return context, Interpretation(), unknown or [self._text]
        return context, found, [one.text for one in own if not one.used] if found.computations else unknown

    def _run(self, query: Query) -> Result:
        if (key := encode(query)) not in self._results:
            self._results[key] = run(self._snapshot, plan_query(self._catalog, query, self._view.graph.plan.zone))
        return self._results[key]

    def _figures(self, query: Query) -> list[object]:
        """Give what a result says, without the names of its columns."""
        result = self._run(query)
        return [
            result.total,
            *(list(row.values()) if result.plan.is_grouped else row["id"] for row in result.rows[:15]),
        ]

    def _fitted(self, computation: Computation, room: int) -> tuple[Computation, PackItem]:
        """Ask for fewer rows until the fact fits. It says how many of how many it shows."""
        while True:
            result = self._run(computation.query)
            fact = computed_fact(self._view, computation, result)
            if (tokens := fact.fragment.tokens) <= room or len(result.rows) <= 1:
                return computation, fact
            limit = max(1, min(len(result.rows) - 1, len(result.rows) * room // tokens))
            computation = Computation(replace(computation.query, limit=limit), computation.lead)


def _is_field_value(phrase: Phrase) -> bool:
    values = [term for term in phrase.of_kind("value") if term.score >= 0.9]
    return bool(values) and all(term.name != "id" for term in values)


def _names_found_in_part(context: Context) -> list[str]:
    """List names such as "redwood plastics", of which one word is unknown and the next is in other entities' names."""
    names = []
    for phrase in context.every("value"):  # "jose nunez", where one person is a José and another is a Núñez
        other = context.beside(phrase, 1)
        if _is_part_of_a_name(context, phrase) and _is_part_of_a_name(context, other):
            are_apart = phrase.term[1:3] == other.term[1:3] and set(phrase.term.values).isdisjoint(other.term.values)
            if are_apart and not context.gap(phrase, other) and not phrase.is_ambiguous:
                names.append(context.text[phrase.start : other.end])
    for phrase in context.every("unknown"):
        if legal_form := re.compile("(?:股份)?有限公司").match(context.text, phrase.end):
            names.append(phrase.text + legal_form[0])
        for other in (context.beside(phrase, -1), context.beside(phrase, 1)):
            if _is_part_of_a_name(context, other) and not context.gap(phrase, other):
                names.append(context.text[min(phrase.start, other.start) : max(phrase.end, other.end)])
    return names


def _is_part_of_a_name(context: Context, phrase: Phrase) -> bool:
    term = phrase.term
    is_part = phrase.kind == "value" and (term.score <= 0.6 or phrase.is_ambiguous)
    return is_part and (term.name in ("id", *context.schema.labels(term.type)) or "name" in term.name.lower())


def _is_guess(phrase: Phrase) -> bool:
    """Tell whether an English noun was matched by a synonym or a description, and not by its own words."""
    own = key_of(" ".join(words_of_name(phrase.term.name or phrase.term.type)))
    is_synonym = phrase.term.score < 0.8 and set(own).isdisjoint(key_of(phrase.text))
    return is_synonym and phrase.text.isascii() and not phrase.is_verb


def _is_covered(name: str, known: set[str]) -> bool:
    words = [word for word in WORD.findall(name.lower()) if (word,) not in FILLER]
    return bool(words) and known.issuperset(key_of(" ".join(words)))


def quoted(parts: Sequence[str]) -> str:
    return ", ".join(f'"{part[:80]}"' for part in dict.fromkeys(parts))
