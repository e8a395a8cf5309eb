"""Checking numbers and statements against the sentence of a passage or policy that they paraphrase."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packhouse.core import ids
from packhouse.core.api_schemas import Flag
from packhouse.packs.graph_walk import PackItem
from packhouse.questions.data.words import fold
from packhouse.verify.meanings import content_words, meanings
from packhouse.verify.mentions import Clause, Mention, Sentence
from packhouse.verify.pack_facts import data_of
from packhouse.verify.quantities import Number, read_quantities
from packhouse.verify.sentences import NEGATION, split_clauses, split_sentences
from packhouse.verify.subjects import Finding

_CONDITION = re.compile(
    r"(?i)\b(?:if|unless|only|without|after|until|once|beyond|over|above|outside|past|more than|longer|otherwise"
    r"|exceed\w*|already|larger|before)\b|如果|除非|仅|只|才|超[过出]|否则|以上|(?<=[天日月年时周])之?后|已"
)
_OPPOSITES = [
    (re.compile(one), re.compile(other))
    for one, other in (
        (r"(?i)\bfree\b|no (?:extra )?(?:charge|cost|fee)|免费", r"(?i)\b(?:charged|chargeable|a fee|must pay)\b|收费"),
        (r"(?i)\b(?:must|required?|requires|mandatory)\b|必须", r"(?i)\boptional\b|自愿"),
        (r"(?i)\bat least\b|\bminimum\b|至少|不得?少于", r"(?i)\bat most\b|\bmaximum\b|\bup to\b|至多|最多|不得?超过"),
        (r"(?i)\bbefore\b|之前", r"(?i)\bafter\b|之后"),
    )
]
_FLOOR = re.compile(r"(?i)at least|no (?:less|fewer) than|minimum|至少|最[少低]|不得?[少低]于|下限|达到")
_CEILING = re.compile(r"(?i)at most|no more than|up to|maximum|\bwithin|至多|最[多高长]|不得?(?:超过|[多高]于)|上限")
_IF = re.compile(r"(?i)\b(?:if|unless|when)\b|如果|若|的话")
_BELOW = r"\b(?:under|below|less than|fewer than)\b|不[到足满]|[低少]于|以下"
_ABOVE = r"\b(?:over|above|more than|exceed\w*)\b|超[过出]|[高多大]于"
_SAME_SENTENCE, _HEADING, _OTHER_CLAUSE = 0.4, 0.4, 0.3
_CLEARLY_CLOSER = 0.45
_PARAPHRASE, _RESTATEMENT = 0.6, 0.9


class PassageClause(NamedTuple):
    source: str
    sentence: str
    text: str
    stems: frozenset[str]
    sentence_stems: frozenset[str]
    heading_stems: frozenset[str]
    numbers: list[Number]


class NumberMatch(NamedTuple):
    """How well a number's clause fits the passages that have the number, and those that have another."""

    same: float
    same_at: PassageClause | None
    other: float
    other_at: PassageClause | None

    @property
    def is_swapped(self) -> bool:
        if self.other_at and not self.other_at.source.startswith("doc:") and self.same >= 0.5:
            return False  # a policy's description shares words with every other limit
        return self.other >= max(self.same, 0) + _CLEARLY_CLOSER


def _stems(text: str) -> frozenset[str]:
    return frozenset(one for word in content_words(text) for one in meanings(word))


def is_same_amount(said: Number, stated: Number) -> bool:
    return stated.value in said.in_unit(stated.unit)


def is_bound_reversed(sentence: Sentence, clause: Clause, at: Mention, stated: PassageClause) -> bool:
    """Tell whether a passage's least is given as its most, or the other way round."""

    def side(text: str) -> int:
        return bool(_FLOOR.search(text)) - bool(_CEILING.search(text))

    def leading(text: str) -> str:
        return re.split(r"\d", text[-24:])[-1]

    own = [one for one in stated.numbers if at.number and is_same_amount(at.number, one)]
    is_exception = NEGATION.search(_CEILING.sub("", _FLOOR.sub("", clause.text))) or (
        _IF.search(clause.text) and sum(bool(one.number) for one in sentence.mentions) > 1
    )
    if len(own) != 1 or is_exception:
        return False
    mine, theirs = leading(clause.before(at)), leading(fold(stated.sentence)[: own[0].start])
    return side(mine) * side(theirs) < 0


def is_threshold_reversed(sentence: Sentence, clause: Clause, at: Mention, stated: PassageClause) -> bool:
    """Tell whether what a passage says of amounts above a number is said of those below it, or the other way round."""

    def side(text: str) -> int:
        found = re.search(rf"(?:(?P<below>{_BELOW})|{_ABOVE}) ?\W?$", text, re.IGNORECASE)
        return 0 if not found or NEGATION.search(text[: found.start()][-4:]) else -1 if found["below"] else 1

    own = [one for one in stated.numbers if at.number and is_same_amount(at.number, one)]
    if len(own) != 1 or side(clause.before(at)) * side(fold(stated.sentence)[: own[0].start]) >= 0:
        return False
    words = [one for own in sentence.clauses for one in _telling(own) if one.start > at.start and len(one.text) > 1]
    words = [one for one in words if not NEGATION.match(one.text)]
    is_same_rule = bool(words) and all(_meanings(one) & stated.sentence_stems for one in words)
    return is_same_rule and _is_denied(sentence.text) == _is_denied(stated.sentence)


class Passages:
    """The pack's prose: passages, policies, and what else is neither an entity nor a query."""

    def __init__(self, items: Iterable[PackItem], blocks: Iterable[str]) -> None:
        self.clauses: list[PassageClause] = []
        for item in items:
            data, name = data_of(item), item.fragment.id
            if "text" in data:
                self._add(name, data["text"], " ".join([data.get("title") or "", *data.get("headings", ())]))
            elif ids.type_of(name) == "policy":
                self._add(name, re.sub(r" from \d{4}-.*| \(policies.*", "", item.fragment.text), "", is_whole=True)
            elif ids.type_of(name) in ("causes", "decision"):
                self._add(name, item.fragment.text.rpartition(" (")[0], "", is_whole=True)
        for line in (line for block in blocks for line in block.splitlines() if "=" in line):
            self._add("the caller's policies", line, "", is_whole=True)
        self.stems = frozenset().union(*(one.stems | one.heading_stems for one in self.clauses))

    def _add(self, source: str, text: str, heading: str, *, is_whole: bool = False) -> None:
        text = re.sub(r"(?<=[a-z,])\n(?=[a-z\d])", " ", text)
        above = _stems(fold(heading))
        for original in [text] if is_whole else split_sentences(text):
            sentence = fold(original)
            numbers = [one for one in read_quantities(sentence).numbers if not one.is_spelled or one.value > 1]
            stems = _stems(sentence)
            for start, end in [(0, len(sentence))] if is_whole or "|" in sentence else split_clauses(sentence, []):
                own, part = [one for one in numbers if start <= one.start < end], sentence[start:end]
                self.clauses.append(PassageClause(source, original, part, _stems(part), stems, above, own))

    def match_number(self, sentence: Sentence, clause: Clause, said: Number) -> NumberMatch:
        """Find the clauses with a number of the same kind, and score each by the words that it shares."""
        stated = [one for one in self.clauses if any(said.in_unit(number.unit) for number in one.numbers)]
        numbered = [other for other in sentence.clauses if any(one.number for one in other.mentions)]
        words = {_meanings(one): _OTHER_CLAUSE for other in sentence.clauses for one in _telling(other)}
        for other in sentence.clauses:  # a clause with no number of its own introduces the next one that has
            if other is clause or (other not in numbered and _leads_to(other, clause, numbered)):
                words |= {_meanings(one): 1.0 if other is clause else 0.8 for one in _telling(other)}
        spread = Counter(word for word in words for one in stated if word & one.stems)

        def score(one: PassageClause) -> float:
            total = 0.0
            for word, weight in words.items():
                is_own = word & one.stems and weight > _OTHER_CLAUSE
                near = 1 if is_own else _SAME_SENTENCE * bool(word & one.sentence_stems)
                total += weight * max(near, _HEADING * bool(word & one.heading_stems)) / max(1, spread[word]) ** 0.5
            return total

        same = [(score(one), one) for one in stated if any(is_same_amount(said, number) for number in one.numbers)]
        rivals = [
            (score(one), one) for one in stated if not any(is_same_amount(said, number) for number in one.numbers)
        ]
        best = (max(scored, key=lambda pair: pair[0], default=(-1.0, None)) for scored in (same, rivals))
        return NumberMatch(*next(best), *next(best))

    def check_statement(self, sentence: Sentence, clause: Clause) -> Finding | None:
        """Compare a clause with the passage that it paraphrases. Give None if it paraphrases none."""
        words = [_meanings(one) for one in _telling(clause) if not NEGATION.fullmatch(one.text)]
        if len(words) < 2:
            return self._check_consequence(sentence, clause, words[0]) if words else None

        def share(stems: frozenset[str]) -> float:
            return sum(bool(word & stems) for word in words) / len(words)

        scored = [(share(one.stems) + share(one.sentence_stems | one.heading_stems), one) for one in self.clauses]
        top = max((score for score, _ in scored), default=0)
        closest = [one for score, one in scored if score > top - 0.15 and share(one.stems) * len(words) >= 2]
        if not closest or top < 2 * _PARAPHRASE:
            return None
        # A clause that joins two of the passage's is compared with their whole sentence.
        agreeing = [
            one
            for one in closest
            if not _is_opposite(clause.text, one.text)
            or (share(one.sentence_stems) > share(one.stems) and not _is_opposite(clause.text, one.sentence))
        ]
        if agreeing:
            covered = share(agreeing[0].sentence_stems | agreeing[0].heading_stems)
            is_whole = not agreeing[0].numbers and _conditions(clause.text) == _conditions(agreeing[0].text)
            return Finding(agreeing[0].source if covered >= _RESTATEMENT and is_whole else "")
        one = closest[0]
        # "Not after 30 days" agrees with "within 30 days", and a rule's exception with the rule.

        is_about_one = any(mention.records for mention in sentence.mentions if mention.kind == "name")
        is_swap = _is_denied(clause.text) == _is_denied(one.text)
        if not is_swap and (
            _conditions(sentence.text) != _conditions(one.sentence) or (is_about_one and not _is_denied(one.text))
        ):
            return Finding()
        return Finding(one.source, Flag("statement", clause.text.strip(), f"{one.source} says: {one.sentence}"))

    def allows_one(self, noun: Mention) -> PassageClause | None:
        """Find a passage that allows exactly one of a thing, as "may ask for one extension" does."""
        for one in self.clauses:
            found = re.search(r"(?i)\b(?:one|a single)((?: (?!of\b)[\w-]+){1,2})", one.text)
            if found and _meanings(noun) & _stems(found[1]):
                return one
        return None

    def _check_consequence(self, sentence: Sentence, clause: Clause, word: frozenset[str]) -> Finding | None:
        """Compare a one-word clause, such as 无需退回, with the passage whose condition has the sentence's number."""
        said = [one.number for one in sentence.mentions if one.number and one.start < clause.start]
        rules = {
            one.sentence
            for one in self.clauses
            if any(is_same_amount(mine, number) for mine in said for number in one.numbers)
            and _conditions(sentence.text) == _conditions(one.sentence)
            and bool(re.search(_BELOW, sentence.text)) == bool(re.search(_BELOW, one.sentence))
        }
        own = [one for one in self.clauses if one.sentence in rules and word & one.stems and not one.numbers]
        if len(own) != 1 or any(one.number for one in clause.mentions):
            return None
        flag = Flag("statement", clause.text.strip(), f"{own[0].source} says: {own[0].sentence}")
        return Finding(own[0].source, flag if _is_opposite(clause.text, own[0].text) else None)


def _telling(clause: Clause) -> list[Mention]:
    return [*clause.words, *(one for one in clause.mentions if one.kind == "name" and one.records)]


def _meanings(mention: Mention) -> frozenset[str]:
    return meanings(mention.text) | _stems(mention.text)


def _leads_to(other: Clause, clause: Clause, numbered: Sequence[Clause]) -> bool:
    following = [one for one in numbered if one.start > other.start]
    return (following or numbered[-1:])[0] is clause


def _conditions(text: str) -> set[str]:
    return {word.lower() for word in _CONDITION.findall(text)}


def _is_denied(text: str) -> bool:
    """Tell whether a clause says no. "No charge" says "free", and an exception says no to its rule."""
    return bool(NEGATION.search(_OPPOSITES[0][0].sub("", text)) or re.search(r"(?i)\bexc(?:ept|lu)|除外", text))


def _is_opposite(said: str, stated: str) -> bool:
    def sides(text: str) -> list[int]:
        return [bool(one.search(text)) - bool(other.search(text)) for one, other in _OPPOSITES]

    is_swapped = any(one * other < 0 for one, other in zip(sides(said), sides(stated), strict=True))
    return is_swapped != (_is_denied(said) != _is_denied(stated))
