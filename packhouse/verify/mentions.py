"""Reading one sentence of an answer into clauses, and into the entities, values, numbers and words that they hold."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from packhouse.questions.data.vocabulary import FILLER, ROLES
from packhouse.questions.data.words import WORD, Key, fold, has_han, key_of, stem
from packhouse.questions.names.ordinary_words import is_ordinary
from packhouse.verify import quantities
from packhouse.verify.meanings import is_empty, meanings, spellings, split_words
from packhouse.verify.pack_facts import PackFacts, Record
from packhouse.verify.quantities import Day, Number, Time
from packhouse.verify.sentences import HYPOTHETICAL, MARKS, NEGATION, split_clauses

STATUS_WORDS = {"status", "state", "stage", "stand", "outcom", "状"}
_LONGEST_NAME = 24
_LONGEST_VALUE = 6
_LIST_NUMBER = re.compile(r"^\(?\d\d?(?:[.)](?= )|、)")
_BETWEEN_ITEMS = re.compile(r"(?i)[\s\0]*(?:,|、|和|与|及|以及|&|,? ?(?:and|or))\s*#?")
_BEFORE_KEY = re.compile(r"(?i)(?:[ :#]|no\.?|number|id|编?号[是为]?){0,4}$")
_COUNTED = re.compile(r" ?[个笔条位家名张种次件单台份项门篇本辆票批间套%]")
_ACTS = re.compile(r" (?:comes?|costs?|is|was)\b")
_PAST_FORM = re.compile(r"(?i)(?:ed|paid|held|sold|sent|bought)$")
_REFUSED_OBJECT = re.compile(r"(?i)(?:able to|can't|cannot) (?!be )\w+ (?:an?|the|this|your) $")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(eq=False)
class Mention:
    start: int
    end: int
    text: str
    kind: Literal["name", "number", "day", "time", "mark", "word"]
    """A `name` stands for entities, for a value of a text field, or for both."""
    records: list[Record] = field(default_factory=list)
    places: set[tuple[str, str]] = field(default_factory=set)
    """The types and fields that have this value in some visible row."""
    number: Number | None = None
    moment: Day | Time | None = None
    types: list[str] = field(default_factory=list)
    """The types that a word may name."""
    role: str = ""
    """What the vocabulary of questions calls a word, such as `latest` or `sum`."""
    is_filter: bool = False
    """Whether it only says which rows a count or a total is about."""

    @property
    def meanings(self) -> frozenset[str]:
        if self.places and not self.records:
            return meanings(self.text) or frozenset(key_of(self.text))
        return meanings(self.text) if self.kind == "word" else frozenset()

    @property
    def is_plural(self) -> bool:
        return bool(re.search(r"(?<![su'])s$|people$|staff$", self.text.lower()))


@dataclass(eq=False)
class Clause:
    start: int
    end: int
    text: str
    mentions: list[Mention]

    @property
    def words(self) -> list[Mention]:
        """List the words and values that carry meaning."""
        return [one for one in self.mentions if one.meanings and not is_empty(one.text)]

    def has_role(self, *roles: str) -> bool:
        return any(one.role.partition(":")[0] in roles for one in self.mentions)

    def before(self, mention: Mention) -> str:
        return self.text[: mention.start - self.start]

    def after(self, mention: Mention) -> str:
        return self.text[mention.end - self.start :]

    def denies(self, mention: Mention) -> bool:
        if _REFUSED_OBJECT.search(self.before(mention)):
            return False
        if re.match(r"(?i)\W*(?:none|neither) of\b", self.text):
            return True
        return bool(NEGATION.search(self.before(mention)[-32 if mention.text.isascii() else -8 :]))

    def supposes(self, mention: Mention) -> bool:
        """Tell whether the mention is in a condition, a promise or a rule, and so not stated as a fact."""
        return bool(HYPOTHETICAL.search(self.before(mention)) or re.match("[之以]?[后前时]", self.after(mention)))


@dataclass(eq=False)
class Sentence:
    text: str
    clauses: list[Clause]

    @property
    def mentions(self) -> list[Mention]:
        return [one for clause in self.clauses for one in clause.mentions]


class SentenceReader:
    """Knows the names and values of one pack."""

    def __init__(self, facts: PackFacts) -> None:
        self._facts = facts
        self._names: dict[Key, list[Record]] = defaultdict(list)
        self._short_names: dict[Key, list[Record]] = defaultdict(list)
        self._keys: dict[Key, list[Record]] = defaultdict(list)
        self._places: dict[Key, set[tuple[str, str]]] = defaultdict(set)
        for record in facts.records.values():
            self.learn(record)

    def learn(self, record: Record) -> None:
        if record.node >= 0:
            self._keys[key_of(record.id.partition(":")[2])].append(record)
        for name in dict.fromkeys(record.names):
            for key in {key_of(name)} if record.node >= 0 and not has_han(name) else spellings(name):
                self._names[key].append(record)
            parts = fold(name).split()
            shorter = {*parts[:1], *parts[-1:], " ".join(parts[:2])} if record.node >= 0 else ()
            for part in (part for part in shorter if len(part) > 2 and not any(map(str.isdigit, part))):
                self._short_names[key_of(part)].append(record)
        own = self._facts.schema.fields.get(record.type, {})
        labels = self._facts.schema.labels(record.type) if own else []
        for name, value, _ in record.fields:
            if (
                isinstance(value, str)
                and name in own
                and name not in labels
                and not _ISO_DATE.match(value)
                and len(value) < 100
            ):
                for key in spellings(value):
                    self._places[key].add((record.type, name))

    def read(self, sentence: str) -> Sentence:
        text = _LIST_NUMBER.sub(lambda match: " " * len(match[0]), fold(sentence).replace("*", "").replace("`", ""))
        found: list[Mention] = []
        taken = bytearray(len(text))

        def take(mention: Mention) -> None:
            if not any(taken[mention.start : mention.end]):
                taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
                found.append(mention)

        for match in MARKS.finditer(text):
            cited = (self._facts.by_mark.get(int(number)) for number in re.findall(r"\d+", match[1]))
            take(Mention(*match.span(), match[0], "mark", [record for record in cited if record]))
        plain = MARKS.sub(quantities.blank_out, text)
        said = quantities.read_quantities(plain)
        for day in said.days:
            take(Mention(day.start, day.start + len(day.text), day.text, "day", moment=day))
        numbers = {one.start: one for one in said.numbers}
        for mention in self._find_names(plain, numbers, taken):
            take(mention)
        for time in said.times:
            take(Mention(time.start, time.start + len(time.text), time.text, "time", moment=time))
        for one in said.numbers:
            if not one.is_spelled or not has_han(one.text) or _COUNTED.match(text, one.start + len(one.text)):
                take(Mention(one.start, one.start + len(one.text), one.text, "number", number=one))
        for free in re.finditer(b"\0+", bytes(taken)):
            found += self._read_words(text, *free.span())
        found.sort(key=lambda one: one.start)
        return Sentence(text, _clauses(text, found))

    def _find_names(self, text: str, numbers: dict[int, Number], taken: bytearray) -> Iterable[Mention]:
        words = [word for word in WORD.finditer(text) if not taken[word.start()]]
        stems, at, last = [stem(word[0]) for word in words], 0, None
        while at < len(words):
            for size in range(min(_LONGEST_NAME, len(words) - at), 0, -1):
                start, end = words[at].start(), words[at + size - 1].end()
                mention = Mention(start, end, text[start:end], "name")
                if self._resolve(mention, tuple(stems[at : at + size]), text, numbers.get(start), last):
                    yield (last := mention)
                    break
            at += size

    def _resolve(self, mention: Mention, key: Key, text: str, number: Number | None, last: Mention | None) -> bool:
        """Fill in the entities and fields that a phrase names, and tell whether there are any."""
        written = mention.text
        if number and len(number.text) >= len(written) and (number.unit or number.is_money or number.is_spelled):
            return False
        is_word = len(key) == 1 and written.isalpha() and (len(written) < 3 or is_empty(written))
        is_code = is_word and written.isupper() and len(written) > 1
        if written in self._facts.records:
            mention.records = [self._facts.records[written]]
            return True
        if keyed := self._keys.get(key):
            is_listed = last and last.records and _BETWEEN_ITEMS.fullmatch(text, last.end, mention.start)
            types = [last.records[0].type] if last and is_listed else self._types_before(text[: mention.start])
            if not (written.isdigit() and _COUNTED.match(text, mention.end)):
                mention.records = [one for one in keyed if one.type in types]
            is_telling = len(written) > 3 and not re.fullmatch(r"(?:19|20)\d\d|\d+\W\d+", written)
            is_exact = any(one.id.endswith(f":{written}") for one in keyed) and not is_ordinary(written)
            if not mention.records and (is_telling or not written[0].isdigit()) and not is_word:
                mention.records = keyed if is_exact or len(key) > 1 or not written.isalpha() else []
        if (is_word and not is_code) or re.fullmatch(r"[\d.,]+", written):
            return bool(mention.records)
        mention.records = list(dict.fromkeys(mention.records or self._names.get(key, [])))
        if (len(key) <= _LONGEST_VALUE or key in self._places) and (is_code or not is_empty(written)):
            mention.places = self._places.get(key, set()) | self._visible_places(key, written)
        if not mention.records and not mention.places and key in self._short_names and not self._types_of(written):
            is_thing = all(one.names[0][1:] == one.names[0][1:].lower() for one in self._short_names[key])
            if not written.islower() or (
                is_thing and all(key_of(o.names[0])[-1:] == key for o in self._short_names[key])
            ):
                mention.records = list(dict.fromkeys(self._short_names[key]))
        if not mention.records and text[: mention.start].lower().endswith("the ") and _ACTS.match(text, mention.end):
            held = ((one, name) for owner, name in sorted(mention.places) for one in self._facts.by_type.get(owner, ()))
            mention.records = [one for one, name in held if key_of(str(one.value(name))) == key]  # "the tea costs 24"
        mention.records = [one for one in mention.records if one.type == mention.records[0].type]
        if not mention.records and mention.places and self._types_of(written):
            # "Returns" is the type, even where a status is `returned`. "Agent" in capitals may be a job title.
            is_value = any(term.score > 0.9 for term in self._facts.values.terms(key, written))
            return bool(is_value and mention.start and written != written.lower())
        return bool(mention.records or mention.places)

    def _visible_places(self, key: Key, written: str) -> set[tuple[str, str]]:
        schema, values = self._facts.schema, self._facts.values
        keys = spellings(written) if len(key) <= 4 and re.fullmatch(r"[\w -]+", written) else {key}
        if has_han(written):  # only a translation that is a name or a whole word of the text
            keys = frozenset(one for one in keys if len(written) > 1 or one == key)
        terms = [term for one in keys for term in values.terms(one, written) if term.score > 0.9]
        if (len(key) == 1 and written.endswith("ed")) or (has_han(written) and len(key) == 2):
            parts = (
                term for one in keys if len(one) == 1 and not is_empty(one[0]) for term in values.partial_terms(one)
            )
            terms += [term for term in parts if is_status(term.name) and not self._types_of(written)]
        return {(term.type, term.name) for term in terms if term.name not in schema.labels(term.type)}

    def _types_before(self, text: str) -> list[str]:
        before = _BEFORE_KEY.sub("", text[-40:])
        words = [before[start:] for start, _ in split_words(before)][-2:]
        return [name for word in words for name in self._types_of(word)]

    def _types_of(self, phrase: str) -> list[str]:
        """List the types that a phrase names best."""
        if _PAST_FORM.search(phrase) or not phrase[-1:].isalpha():
            return []
        keys = [key_of(phrase), *(sorted(spellings(phrase)) if has_han(phrase) else ())]
        for key in keys:
            least = 0.5 if key is keys[0] else 0.76  # a translation's synonyms lead too far
            if terms := [term for term in self._facts.schema.terms(key) if term.kind == "type" and term.score > least]:
                best = max(term.score for term in terms)
                return list(dict.fromkeys(term.type for term in terms if term.score > best - 0.05))
        return []

    def _read_words(self, text: str, start: int, end: int) -> Iterable[Mention]:
        spans, at = list(split_words(text, start, end)), 0
        while at < len(spans):
            for size in range(min(3, len(spans) - at), 0, -1):
                first, last = spans[at][0], spans[at + size - 1][1]
                written = text[first:last]
                listed = tuple(WORD.findall(written.lower()))
                if size == 1 or (re.fullmatch(r"[\w -]+", written) and not {"the", "a"} & {listed[0]}):
                    role, types = ROLES.get(listed, ""), self._types_of(written) if listed not in FILLER else []
                    if size == 1 or types or role not in ("", "policy", "not"):
                        yield Mention(first, last, written, "word", types=types, role=role)
                        break
            at += size


def is_status(name: str) -> bool:
    return not STATUS_WORDS.isdisjoint(key_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def are_listed(text: str, first: Mention, second: Mention) -> bool:
    """Tell whether two names are neighbours in a list, as in "orders 7 and 9"."""
    is_alike = first.records and second.records and first.records[0].type == second.records[0].type
    between = MARKS.sub("", text[first.end : second.start])
    return bool(is_alike and _BETWEEN_ITEMS.fullmatch(between))


def _clauses(text: str, mentions: list[Mention]) -> list[Clause]:
    names = [one for one in mentions if one.kind == "name"]
    whole = [(one.start, one.end) for one in mentions]
    whole = [span for span, one in zip(whole, mentions, strict=True) if one.kind != "word" or " " in one.text]
    whole += [(a.start, b.end) for a, b in pairwise(names) if are_listed(text, a, b)]
    clauses, waiting = [], mentions[::-1]
    for start, end in split_clauses(text, whole):
        own = []
        while waiting and waiting[-1].start < end:
            own += [one] if (one := waiting.pop()).start >= start else []
        clauses.append(Clause(start, end, text[start:end], own))
    return clauses
