"""Cutting a question into phrases, each with its role or the things in the schema that it may mean."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from typing import Any, NamedTuple

from packhouse.questions.data.chinese_glosses import glosses
from packhouse.questions.data.field_values import VisibleValues
from packhouse.questions.data.numbers import COUNTING, find_comparisons, number_of, with_bounds_joined
from packhouse.questions.data.schema_words import TIMES, SchemaWords, Term
from packhouse.questions.data.time_windows import find_windows
from packhouse.questions.data.vocabulary import (
    FILLER,
    FILLER_OR_VALUE,
    HIERARCHY_WORDS,
    LINKING_VERBS,
    MONEY_WORDS,
    OWING_WORDS,
    ROLES,
    SHORTHAND,
    SYNONYM_GROUPS,
    UNITS,
    VERB_FORM,
)
from packhouse.questions.data.words import HAN, WORD, Key, fold, has_han, key_of, stem

_LONGEST_PHRASE = 6
_SHORTHAND = re.compile(rf"(?<!\S)(?:{'|'.join(SHORTHAND)})(?![^\s?,])")
_NO_TERM = Term("", "")
_NUMBER = re.compile(rf"{COUNTING}|\d{{1,15}}(?:,\d{{3}})*(?:\.\d{{1,12}})?")
_COMMON_SPELLINGS = {word for phrase in ROLES for word in phrase} | {group[0] for group in SYNONYM_GROUPS} | {"revenue"}
_ROLES_THAT_NAME = ("sum", "count", "share", "policy", "period", "highest", "lowest", "breakdown")
"""A field may well be called "total", "number" or "year", so these keep their meanings in the schema too."""


class NamedEntities(NamedTuple):
    text: str
    """As the question has it."""
    ids: tuple[str, ...]
    candidates: int = 1
    """How many entities an ambiguous name may mean."""


@dataclass(eq=False)
class Phrase:
    start: int
    end: int
    text: str
    role: str
    """`noun`, `window`, `comparison`, `number`, `verb`, `unknown`, or a role from the vocabulary."""
    value: Any = None
    """The window, comparison or number. For a role such as "cheapest", what it measures."""
    terms: list[Term] = field(default_factory=list)
    is_money: bool = False
    is_linking: bool = False
    """Whether it can be read as a verb that adds no condition."""
    term: Term = _NO_TERM
    """The meaning that was chosen for a noun."""
    used: bool = False
    """Whether the queries account for it."""
    negated: bool = False
    qualifies: bool = False
    """Whether it only says whose the next noun is, as "order" does in "order total"."""
    is_implied: bool = False
    """Whether it is a pronoun that stands for an entity."""
    is_ambiguous: bool = False
    acts: bool = False
    """Whether its place shows it to be a verb, as with "order" in "what did she order"."""
    is_compared: bool = False
    """Whether it is the first of several alternatives, as in "Leeds or York"."""

    @property
    def kind(self) -> str:
        return self.term.kind if self.role == "noun" else self.role

    @property
    def is_verb(self) -> bool:
        return self.kind != "value" and (self.acts or bool(VERB_FORM.search(self.text.lower())))

    @property
    def is_plural(self) -> bool:
        return bool(re.search(r"(?<![su'])s$|people$|staff$", self.text.lower()))

    def of_kind(self, kind: str) -> list[Term]:
        return [term for term in self.terms if term.kind == kind]


def normalised(question: str) -> str:
    """Give the text that the phrases' positions refer to."""
    text = " ".join(fold(question).split())
    return with_bounds_joined(_SHORTHAND.sub(lambda match: SHORTHAND[match[0]], text))


def split_question(
    question: str, names: Sequence[NamedEntities], schema: SchemaWords, values: VisibleValues, today: date
) -> list[Phrase]:
    """Gives the phrases in order, without the words that carry no meaning."""
    text = normalised(question)
    lower = "".join(character.lower()[0] for character in text)
    found: list[Phrase] = []

    def take(start: int, end: int, role: str, value: Any) -> None:
        if all(end <= other.start or other.end <= start for other in found):
            found.append(Phrase(start, end, text[start:end], role, value))

    mentions = [(match, one) for one in names for match in _mentions(one.text, lower)]
    windows, comparisons = find_windows(lower, today), list(find_comparisons(lower))
    for match, one in mentions:  # "over 1050" is an amount even where an order has that key
        if (
            not any(start <= match.start() and match.end() <= end for start, end, _ in comparisons)
            and not any(start < match.start() and match.end() <= end for start, end, _ in windows)
            and all(match.end() <= other.start or other.end <= match.start() for other in found)
        ):
            found.append(_entity_phrase(match, text, one, schema, values))
    for start, end, comparison in comparisons:  # but "between 2020 and 2022" is a time
        if not any(first <= start and end <= last for first, last, _ in windows):
            take(start, end, "comparison", comparison)
    for start, end, window in windows:
        take(start, end, "window", window)
    edges = [0, *(edge for one in sorted(found, key=lambda one: one.start) for edge in (one.start, one.end)), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        found += _read_words(text, list(WORD.finditer(text, start, end)), schema, values)
    debts = [one for one in found if one.text.lower() in OWING_WORDS and one.value == "negated"]
    # To owe is to have an amount that is not paid.
    found[:0] = [Phrase(one.start, one.end, one.text, "noun", is_money=True) for one in debts]
    phrases = _join_unknown(sorted(found, key=lambda one: one.start))
    _complete_chinese_words(text, phrases)
    return phrases


def _complete_chinese_words(text: str, phrases: list[Phrase]) -> None:
    """Widen an unknown character to its word, if the other half was skipped as filler, as 项 is in 项目."""
    for phrase in (one for one in phrases if one.role == "unknown" and len(one.text) == 1 and has_han(one.text)):
        for start in (max(phrase.start - 1, 0), phrase.start):
            is_free = all(one is phrase or one.end <= start or start + 2 <= one.start for one in phrases)
            if is_free and glosses(word := text[start : start + 2]):
                phrase.start, phrase.end, phrase.text = start, start + 2, word
                break


def _entity_phrase(
    match: re.Match[str], text: str, named: NamedEntities, schema: SchemaWords, values: VisibleValues
) -> Phrase:
    """A name may also be a value, as "Boston" is a sales territory and a customer's city."""
    phrase = Phrase(*match.span(), text[slice(*match.span())], "noun", is_ambiguous=named.candidates > 1)
    if named.candidates > len(named.ids):
        phrase.role = "unknown"
    for name in dict.fromkeys(entity.partition(":")[0] for entity in named.ids):
        if name in schema.fields:
            own = tuple(entity for entity in named.ids if entity.startswith(f"{name}:"))
            phrase.terms.append(Term("value", name, "id", 0.8 if phrase.is_ambiguous else 1.0, own))
    types, key = {term.type for term in phrase.terms}, key_of(phrase.text)
    others = [
        term
        for term in values.terms(key, phrase.text)
        if term.type not in types or term.name not in schema.labels(term.type)
    ]
    # A name that is copied into another type's rows means the entity itself.
    phrase.terms += [term for term in others if "name" not in term.name.lower()] + schema.terms(key)
    phrase.role = "noun" if phrase.terms and (phrase.role == "noun" or others) else "unknown"
    return phrase


def _mentions(name: str, text: str) -> Iterator[re.Match[str]]:
    words = re.findall(rf"[{HAN}]|[^\W_{HAN}]+", fold(name).lower())
    pattern = r"[\W_]*".join(map(re.escape, words))
    return re.finditer(rf"(?<![a-z\d]){pattern}(?:'?s)?(?![a-z\d])", text) if words else iter(())


def _read_words(text: str, words: list[re.Match[str]], schema: SchemaWords, values: VisibleValues) -> Iterator[Phrase]:
    """Takes the longest phrase that means something, again and again."""
    written, at = [word[0].lower() for word in words], 0
    while at < len(words):
        for size in range(min(_LONGEST_PHRASE, len(words) - at), 0, -1):
            start, end = words[at].start(), words[at + size - 1].end()
            if phrase := _meaning(Phrase(start, end, text[start:end], ""), written[at : at + size], schema, values):
                break
            if size > 1 and (
                phrase := _translated(
                    Phrase(start, end, text[start:end], ""), written[at : at + size + 1], size, schema, values
                )
            ):
                break
        else:
            phrase = _guess(Phrase(start, end, text[start:end], ""), schema, values)
        if phrase.role == "number" and phrase.terms and len(phrase.text) > 3:
            phrase.role = "noun"  # a postcode, say
        if phrase.role != "filler":
            yield phrase
        at += size


def _meaning(phrase: Phrase, written: list[str], schema: SchemaWords, values: VisibleValues) -> Phrase | None:
    key, role = tuple(map(stem, written)), ROLES.get(tuple(written), "")
    phrase.is_money, phrase.is_linking = key in MONEY_WORDS, key in LINKING_VERBS
    is_filler = tuple(written) in FILLER
    # The state "IN" and the country "US" are values only in capitals.
    is_code = (role or is_filler) and len(phrase.text) > 1 and phrase.text.isupper() and phrase.start
    if is_code and (terms := values.terms(key, phrase.text)):
        phrase.role, phrase.terms = "noun", terms
        return phrase
    if role:
        phrase.role, _, phrase.value = role.partition(":")
        if phrase.role in _ROLES_THAT_NAME:
            phrase.terms = [term for term in schema.terms(key) if term.score >= 0.7]
        if phrase.role == "policy" and any(term.score >= 0.8 and term.kind == "type" for term in phrase.terms):
            phrase.role = "noun"
        elif phrase.role in ("late", "new", "share", "span", "period", "nth") and (
            own := _exactly(phrase, key, schema, values)
        ):
            phrase.role, phrase.value, phrase.terms = "noun", None, own
    elif is_filler and not phrase.is_money:
        is_value = written[0] in FILLER_OR_VALUE and (terms := values.terms(key, phrase.text))
        phrase.role, phrase.terms = ("adjective", terms) if is_value else ("filler", [])
    elif _NUMBER.fullmatch(joined := "".join(written)) and (len(written) == 1 or has_han(joined)):
        phrase.role, phrase.value = "number", number_of(joined)
        phrase.terms = values.terms(key, phrase.text)
    else:
        phrase.terms = schema.terms(key)
        if not all((word,) in FILLER for word in written):
            phrase.terms += values.terms(key, phrase.text)
        if (opposite := _opposite_of(written)) and not any(
            t.kind == "value" or _is_named_outright(t, schema) for t in phrase.terms
        ):
            negated = schema.terms((stem(opposite),)) + values.terms((stem(opposite),), opposite)
            # "unpaid" denies a status or a date. It does not deny a salary, which "pay" may also mean.
            negated = [t for t in negated if t.score >= 0.85 or schema.fields[t.type].get(t.name) != "number"]
            if negated := [term for term in negated if term.kind in ("field", "value")]:
                phrase.terms, phrase.value, phrase.is_linking = negated, "negated", False
        if len(key) == 2 and not phrase.terms and not phrase.is_money and not any((w,) in FILLER for w in written):
            is_known = any(schema.terms((one,)) or values.terms((one,), one) or (one,) in ROLES for one in key)
            # 校区 is the type Campus, and not the one campus that has it in its name.
            meanings = glosses(phrase.text) if has_han(phrase.text) else ()
            is_known |= any(term.kind == "type" for one in meanings for term in schema.terms(key_of(one)))
            phrase.terms = [] if is_known or key in schema.synonyms else values.partial_terms(key)
        phrase.role = "noun" if phrase.terms or phrase.is_money else "verb" if phrase.is_linking else ""
        if not phrase.role and (phrase.text.lower() in HIERARCHY_WORDS or phrase.text.lower() in UNITS):
            phrase.role = "word"  # it means something only next to a person or a number
    return phrase if phrase.role else None


def _opposite_of(written: list[str]) -> str:
    """Give the word that "unpaid" or "outstanding" denies. An open ticket is one that was not closed."""
    word = ("" if has_han(written[0]) else " ").join(written)
    if word in OWING_WORDS:
        return "paid"
    if word.startswith("un") and word.endswith(("ed", "paid", "sold", "read", "sent", "able")):
        return word[2:]
    return {"open": "closed", "outstanding": "paid", "inactive": "active", "incomplete": "complete"}.get(word, "")


def _is_named_outright(term: Term, schema: SchemaWords) -> bool:
    return term.kind == "field" and term.score >= 0.85 and schema.fields[term.type][term.name] not in TIMES


def _exactly(phrase: Phrase, key: Key, schema: SchemaWords, values: VisibleValues) -> list[Term]:
    """List the values and fields that a common word names outright, as a status may be "overdue" or "new"."""
    terms = [term for term in schema.terms(key) if term.score >= (0.7 if phrase.role in ("late", "share") else 0.9)]
    if phrase.role == "period":
        return [term for term in terms if schema.fields[term.type].get(term.name) == "number"]
    return terms + values.terms(key, phrase.text)


def _translated(
    phrase: Phrase, written: list[str], size: int, schema: SchemaWords, values: VisibleValues
) -> Phrase | None:
    """Read a Chinese word by its English meanings. One that means nothing here is unknown as a whole."""
    if not all(map(has_han, written[:size])) or all((one,) in FILLER or (one,) in ROLES for one in written[:size]):
        return None
    pairs = [tuple(written[at : at + length]) for at in range(size) for length in (2, 3)]
    if any(pair in ROLES or pair in FILLER or (size == 2 and schema.terms(pair)) for pair in pairs if len(pair) > 1):
        return None
    for place, gloss in enumerate(glosses(phrase.text)):
        key = key_of(gloss)
        terms = schema.terms(key) + values.terms(key, gloss) or values.partial_terms(key)
        if not terms and len(key) == 2:  # 急诊 is "emergency treatment", and the value is "emergency"
            terms = [term._replace(score=0.7) for term in values.terms(key[:1], gloss) if term.score > 0.9]
        if not terms and len(key) <= 3:  # 索赔 is "claim for damages", and the type is Claim
            named = (term for word in key for term in schema.terms((word,)))
            terms = [term._replace(score=0.8) for term in named if term.kind == "type" and term.score == 1]
        phrase.terms += [term._replace(score=term.score * (0.85 - place / 50)) for term in terms if term.score >= 0.5]
        phrase.is_linking |= key in LINKING_VERBS and place < 3
        phrase.is_money |= key in MONEY_WORDS and place < 2
    phrase.role = "noun" if phrase.terms or phrase.is_money else "verb" if phrase.is_linking else ""
    return phrase if phrase.role else None


def _guess(phrase: Phrase, schema: SchemaWords, values: VisibleValues) -> Phrase:
    """Reads one word as a part of some values, as a relative of a known word, or as a slip of the finger."""
    word = phrase.text.lower()
    if len(word) > 2 and (terms := values.key_terms(phrase.text) or values.partial_terms((stem(word),))):
        phrase.role, phrase.terms = "noun", terms
        return phrase
    root = stem(word)  # "complained" for Complaint, and "attendance" for `attended`
    kindred = [one for one in sorted(schema.spellings) if len(root) > 5 and len(stem(one)) > 5]
    for other in (one for one in kindred if root.startswith(stem(one)) or stem(one).startswith(root)):
        if abs(len(root) - len(stem(other))) <= 3 and _meaning(phrase, [other], schema, values):
            return phrase
    if len(word) > 3 and word.isalpha():
        known = sorted(_COMMON_SPELLINGS | schema.spellings)
        known += [f"{one}s" for one in known]
        for close in get_close_matches(word, known, 3, 0.75):
            if _is_slip(word, close) and _meaning(phrase, [close], schema, values):
                return phrase
    phrase.role, phrase.terms = "unknown", []
    return phrase


def _is_slip(typed: str, word: str) -> bool:
    """Whether two letters are swapped, or one is dropped or added. A changed letter too often makes another word."""
    if typed[0] != word[0]:
        return False
    if len(typed) == len(word):
        return any(typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] == word for at in range(len(word) - 1))
    shorter, longer = sorted((typed, word), key=len)
    return len(longer) > 5 and any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))


def _join_unknown(phrases: list[Phrase]) -> list[Phrase]:
    joined: list[Phrase] = []
    for phrase in phrases:
        if joined and (last := joined[-1]).role == phrase.role == "unknown" and phrase.start - last.end <= 1:
            last.text, last.end = last.text + " " * (phrase.start - last.end) + phrase.text, phrase.end
        else:
            joined.append(phrase)
    return joined
