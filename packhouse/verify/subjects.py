"""Working out which entities each part of a sentence is about, and which of their fields its words name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from packhouse.core.api_schemas import Flag
from packhouse.verify.meanings import has_value, name_parts, spellings
from packhouse.verify.mentions import Clause, Mention, Sentence, are_listed
from packhouse.verify.pack_facts import Field, PackFacts, Record, is_number

_OTHERS = re.compile(
    r"(?i)\b(?:others?|another|rest|remaining|previous|earlier|older|next|some|one of|an order)\b"
    r"|其[他它余中]|另|之前|有一"
)
_RELATIVE = re.compile(r"(?i)\s*(?:who|whose|which|an?|the)\b")
_ATTACHED = re.compile(r"(?i)\s*(?:(?:for|of|on|in|from|的)\s*)?(?:the )?(?:[^\W\d]+ ?#?)?")
_REMEMBERED = 4
_LARGEST_COUNT = 31


class Subject(NamedTuple):
    """Entities of one type that a claim may be about."""

    records: tuple[Record, ...]
    source: Literal["clause", "sentence", "mark", "earlier", "anchor"]
    mention: Mention | None = None

    @property
    def type(self) -> str:
        return self.records[0].type


class Finding(NamedTuple):
    """The outcome of checking one claim."""

    against: str = ""
    """What confirmed or refuted it. Empty if it could not be checked."""
    flag: Flag | None = None


UNCHECKED = Finding()


class Candidate(NamedTuple):
    """A field that a claim may be stating."""

    record: Record
    field: Field
    is_definite: bool
    """False where the record is only one of several that the sentence could mean."""

    @property
    def source(self) -> str:
        return f"{self.record.id} {self.field.name}"

    def describe(self) -> str:
        return f"{self.record.id} has {self.field.name}={self.field.value}."


@dataclass
class Reading:
    """One sentence, with what the answer was about before it."""

    facts: PackFacts
    sentence: Sentence
    earlier: list[Subject]
    implied: dict[Clause, list[Subject]] = field(default_factory=dict)
    """The entities that a clause describes without naming them, as "the latest order" does."""
    _named: dict[Clause, list[Subject]] = field(default_factory=dict)

    def named(self, clause: Clause) -> list[Subject]:
        """List the entities that a clause names or describes, in order. A list of names is one subject."""
        if clause not in self._named:
            found = self._named[clause] = []
            last = None
            for one in clause.mentions:
                if one.kind == "name" and one.records:
                    if last and are_listed(self.sentence.text, last, one):
                        found[-1] = found[-1]._replace(records=(*found[-1].records, *one.records))
                    else:
                        found.append(Subject(tuple(one.records), "clause", one))
                    last = one
        return self.implied.get(clause, []) + self._named[clause]

    def subjects(self, clause: Clause, at: Mention) -> list[Subject]:
        """List what a mention may be about, the likeliest first."""

        def distance(subject: Subject) -> int:
            if (own := subject.mention) is None:
                return 0
            if own.start < at.start:
                return at.start - own.end + 1
            return 0 if _ATTACHED.fullmatch(self.sentence.text, at.end, own.start) else 1000 + own.start

        clauses = self.sentence.clauses
        place = clauses.index(clause)
        found = sorted((one for one in self.named(clause) if one.mention is not at), key=distance)
        inherited = []
        for other in clauses[max(0, place - 8) : place][::-1]:
            is_relative = other is clauses[place - 1] and _RELATIVE.match(clause.text)
            is_aside = self.sentence.text[other.end : other.end + 1] == "(" and other is clauses[place - 1]
            own = self.named(other)
            inherited += [
                one._replace(source="sentence") for one in (own[::-1] if is_relative or is_aside else _merged(own))
            ]
        marks = [one for one in self.sentence.mentions if one.kind == "mark" and one.start >= clause.start]
        cited = _merged([Subject((record,), "mark") for one in marks for record in one.records])
        later = [
            one._replace(source="sentence") for other in clauses[place + 1 : place + 3] for one in self.named(other)
        ]
        is_open = bool(_OTHERS.search(clause.text)) or clause.has_role("latest", "earliest", "highest", "lowest")
        plural = {name for one in clause.mentions if one.is_plural for name in one.types}
        earlier = [] if _OTHERS.search(self.sentence.text[: clause.end]) else self.earlier
        anchors = _merged([Subject((record,), "anchor") for record in self.facts.anchors])
        rest = [*inherited, *cited, *(_merged([*earlier[:1], *later]) if not inherited else ()), *earlier]
        keeps = set(self.facts.anchors)
        rest = [one for one in rest if keeps.issuperset(one.records) or not (is_open or one.type in plural)]
        return [*found, *rest, *anchors]

    def focus(self, subjects: Sequence[Subject], name: str) -> tuple[list[Record], bool]:
        """Give the records of a type that fit the subjects, and whether the sentence means exactly those."""
        found: list[Record] = []
        for subject in subjects:
            own = list(subject.records) if subject.type == name else self.facts.linked(subject.records, name)
            if subject.type == name and (not found or (len(found) > 1 and set(own) <= set(found))):
                return own, True
            found = [one for one in found if one in own] or found or own
            if len(found) == 1:
                return found, True
        found = found or self.facts.by_type[name]
        return found, len(found) == 1

    def candidates(self, clause: Clause, at: Mention) -> Iterator[Candidate]:
        subjects = self.subjects(clause, at)
        for name in list(self.facts.by_type):
            records, is_definite = self.focus(subjects, name)
            if not is_definite and at.kind != "name":
                records = _described(clause, records) or records
                if at.kind == "word":
                    records = _with_amount(clause, records) or records
                is_definite = len(records) == 1
            yield from (Candidate(one, own, is_definite) for one in records for own in one.fields)

    def topic(self, clause: Clause, at: Mention) -> str:
        """Give the type of the nearest name or noun before a mention, or else of the likeliest subject."""
        for one in reversed(
            [one for one in self.sentence.mentions if one.end <= at.start and one.start >= clause.start]
        ):
            if (one.kind == "name" and one.records) or one.types:
                return one.records[0].type if one.records else one.types[0]
        for one in clause.mentions:  # in Chinese a description comes before its noun: 8月17日开具的发票
            if one.types and one.start > at.end and re.search(r"的(?:[这那].)?$", clause.before(one)):
                return one.types[0]
        return next((one.type for one in self.subjects(clause, at)), "")

    def remembered(self) -> list[Subject]:
        """List what the next sentence's pronouns may stand for."""
        own = _merged([one for clause in self.sentence.clauses for one in self.named(clause)])
        if not own:
            marks = (one for one in self.sentence.mentions if one.kind == "mark")
            own = _merged([Subject((record,), "mark") for one in marks for record in one.records])
        if _OTHERS.search(self.sentence.text) and not own:
            return []
        types = {one.type for one in own}
        kept = [*own, *(one for one in self.earlier if one.type not in types)]
        return [Subject(one.records, "earlier") for one in kept[:_REMEMBERED]]


def _described(clause: Clause, records: list[Record]) -> list[Record]:
    """Keep the records that have the values which a clause states, as in "the overdue invoice"."""
    for one in clause.words:
        if names := [
            name for owner, name in one.places if records and owner == records[0].type and not clause.denies(one)
        ]:
            records = [own for own in records if any(has_value(own.value(name), spellings(one.text)) for name in names)]
    return records


def _with_amount(clause: Clause, records: list[Record]) -> list[Record]:
    """Keep the records that have an amount which the clause states, as in "the payment of 9,002"."""
    amounts = {one.number.value for one in clause.mentions if one.number and one.number.value > _LARGEST_COUNT}
    return [one for one in records if any(is_number(own.value) and own.value in amounts for own in one.fields)]


def _merged(subjects: Sequence[Subject]) -> list[Subject]:
    """Join the subjects of one type, since a pronoun may stand for any of them."""
    by_type: dict[str, Subject] = {}
    for one in subjects:
        first = by_type.setdefault(one.type, one)
        by_type[one.type] = first._replace(records=tuple(dict.fromkeys((*first.records, *one.records))))
    return list(by_type.values())


def named_fields(clause: Clause, at: Mention, names: set[str], *, nouns: bool = False) -> set[str]:
    """Pick the fields that the words nearest to a mention name. Words for types count only with `nouns`."""
    alike = [
        one for one in clause.mentions if one.kind == at.kind and one is not at and at.kind not in ("name", "word")
    ]
    alike = [one for one in alike if not (one.number and one.number.is_spelled)]
    start = max((one.end for one in alike if one.start < at.start), default=0)
    end = min((one.start for one in alike if one.start > at.start), default=clause.end)
    words = [one for one in clause.words if start <= one.start < end and one is not at]

    def distance(word: Mention) -> int:
        gap = word.start - at.end
        return at.start - word.end if gap < 0 else gap + (0 if gap < 2 and at.kind == "number" else 100)

    def coverage(name: str) -> tuple[int, int]:
        parts = [any(part & word.meanings for word in words) for part in name_parts(name)]
        return sum(parts), -(sum(parts) > 1 and not all(parts))

    found: set[str] = set()
    for word in sorted(words, key=distance):
        hit = {name for name in names if any(part & word.meanings for part in name_parts(name))}
        is_noun = word.types and not re.match(r"(?i) ?(?:date|日期|时间)", clause.after(word))
        if hit and (nouns or not is_noun or word.text.lower() in ("payment", "delivery", "下单")):
            best = max(map(coverage, hit))
            found |= {name for name in hit if coverage(name) == best}
            if not at.moment:  # "the payment arrived" names two steps, and either may be meant
                break
    return found
