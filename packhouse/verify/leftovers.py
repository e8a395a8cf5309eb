"""Looking at what the other checks left of a clause: words that nothing confirmed, mixed rows and invented details."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

from packhouse.core.api_schemas import Flag
from packhouse.questions.data.vocabulary import HIERARCHY_WORDS, LINKING_VERBS, MONEY_WORDS
from packhouse.questions.data.words import has_han, key_of, phrases_in, stems_of_name
from packhouse.verify.meanings import meanings, name_parts
from packhouse.verify.mentions import Clause, Mention, is_status
from packhouse.verify.sentences import HYPOTHETICAL, NEGATION, is_courtesy
from packhouse.verify.state_check import has_state_word
from packhouse.verify.subjects import UNCHECKED, Finding, Reading

_CAUSE = re.compile(r"(?i)\b(?:because|due to|owing to|as a result of|on account of)\b|因为|由于|原因是")
_MEANS = re.compile(r"(?i)\b(?:paid|settled|sent|shipped|delivered|refunded|submitted|filed)\b.* (?:by|via) (?:an? )?$")
_ADDS = re.compile(r"(?i)(?:\band|并且?|而且)\s*$")
_ALSO = re.compile(
    r"(?i)\b(?:also|additionally|comes? with|includes?)\b|^\s*(?:which|who|plus|including)\b|另外|此外|还[附赠获有含]"
)
_CONVERSATION = re.compile(
    r"(?i)\b(?:i|we|me|us|our|everything|nothing|all|good|fine|great|well|looks?|seems?|means?|ready|set|track|there)\b"
    r"|\b(?:anything|that|try|avoid|next|soon|news|result|keep|make sure|remember|note)\b"
    r"|推进|进展|我|一切|正常|顺利|放心|建议|留意|注意|联系"
)
_FIELD_IS = re.compile(r"(?i) (?:is|was) (?:an? )?|: ?")
_SPECIALITY = re.compile(r"(?i)\b(?:works? in|speciali[sz]\w+ in|majors? in|studies|researches|teaches) $")
_SPECIALITY_FIELDS = set(key_of("field discipline speciality specialty specialization subject department major"))


@cache
def _neutral_words() -> frozenset[str]:
    """List the words that state no fact. It waits for first use, since it loads the Chinese dictionary."""
    return frozenset(
        stem
        for word in phrases_in(
            """worth come total amount value cost stand present moment together around nearly almost over under longer
        left remain news confirm status due date dated today 金额 名下 位于 处于 状态 日期 仍 尚未 大约 约 共计 元"""
        )
        for stem in meanings(word)
    )


def check_leftovers(
    reading: Reading, clause: Clause, findings: Sequence[Finding], checked: set[Mention], known: frozenset[str]
) -> Iterator[Finding]:
    """`checked` are the words that a finding covers, and `known` the meanings of all words in the pack and question."""
    yield from _mixed_rows(reading, clause, findings)
    left = [one for one in clause.words if one not in checked and not _is_structure(reading, one)]
    new = [one for one in left if one.kind == "word" and not one.meanings & known and not has_state_word(one.text)]
    if not any(one.against.startswith(("doc:", "policy:", "decision:")) for one in findings):
        yield from filter(None, (_other_value(reading, clause, one) for one in new))
    else:
        left = [one for one in left if not one.meanings & known]
    yield from _altered_values(reading, clause) if new and not findings else ()
    if _is_invented(reading, clause, findings, new):
        yield Finding("", Flag("statement", clause.text.strip(), "The pack does not hold this."))
    is_ranked = clause.has_role("latest", "earliest") and clause not in reading.implied
    if findings and ((left and not is_courtesy(clause.text)) or (is_ranked and not _has_ranking(findings))):
        yield UNCHECKED


def _has_ranking(findings: Sequence[Finding]) -> bool:
    return any(one.against.startswith(("query:", "doc:")) for one in findings)


def _is_structure(reading: Reading, word: Mention) -> bool:
    """Tell whether a word only says which type, field or relation is meant, and so claims nothing by itself."""
    if word.is_filter or word.types or word.records:
        return True
    if word.places:
        return False
    key, schema = key_of(word.text), reading.facts.schema
    if (word.role and not word.role.startswith("late:")) or word.text.lower() in HIERARCHY_WORDS:
        return True
    if has_state_word(word.text) and not word.text.endswith("ended"):
        return False
    names = [*reading.facts.plan.relation_types, *(one for own in schema.fields.values() for one in own)]
    is_named = any(part & word.meanings for name in names for part in name_parts(name))
    return bool(is_named or key in LINKING_VERBS or key in MONEY_WORDS or word.meanings & _neutral_words())


def _mixed_rows(reading: Reading, clause: Clause, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Flag a clause about one thing whose values were found in two rows, as one's date with another's amount."""
    facts, sources = reading.facts, (one.against.rpartition(" ") for one in findings if not one.flag)
    found = [(facts.records[entity], name) for entity, _, name in sources if entity in facts.records]
    for (first, mine), (second, other) in combinations(found, 2):
        values = first.value(mine), second.value(other)
        if first is second or first.type != second.type or mine == other or None in values:
            continue
        if any((one.value(mine), one.value(other)) == values for one in facts.by_type[first.type]):
            continue
        nouns = [
            one for one in clause.mentions if first.type in one.types or first in one.records or second in one.records
        ]
        if len(nouns) > 1 or any(one.is_plural for one in nouns) or len({name for _, name in found}) < len(found):
            yield UNCHECKED
        else:
            detail = f"{second.id} has {other}={values[1]}, and its {mine} is {second.value(mine)}."
            yield Finding(f"{second.id} {mine}", Flag("value", clause.text.strip(), detail))


def _other_value(reading: Reading, clause: Clause, at: Mention) -> Finding | None:
    """Flag a word that the pack lacks where it is given as the value of a field, as in "the reason is fire"."""
    if has_han(at.text) or clause.supposes(at) or clause.denies(at) or at.text.endswith(("ed", "ly", "able")):
        return None
    labels = [one for one in clause.words if _FIELD_IS.fullmatch(reading.sentence.text, one.end, at.start)]
    stems = {stem for one in labels if not one.types for stem in key_of(one.text)}
    stems = _SPECIALITY_FIELDS if _SPECIALITY.search(clause.before(at)) else stems
    if not stems or (labels and at is not clause.words[-1]):
        return None
    for one in reading.candidates(clause, at):
        name, value = one.field.name, one.field.value
        is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][a-z_ ]{3,30}", value) and not is_status(name)
        if is_word and one.is_definite and stems.intersection(stems_of_name(name)[-1:]):
            is_alike = value[:4].lower() == at.text[:4].lower()
            return None if is_alike else Finding(one.source, Flag("value", at.text, one.describe()))
    return None


def _altered_values(reading: Reading, clause: Clause) -> Iterator[Finding]:
    """Flag a Chinese value with only its ending right, as 小麦育种 is for 水稻育种."""
    said = re.search(r"[是为](\w{4,12})\W*$", clause.text)
    if not said or clause.supposes(at := clause.mentions[-1]) or NEGATION.search(clause.text):
        return
    if any(one.places or one.records for one in clause.mentions if one.start >= clause.start + said.start(1)):
        return
    for one in reading.candidates(clause, at):
        value = one.field.value
        is_alike = (
            isinstance(value, str) and has_han(value) and len(value) == len(said[1]) and value[-2:] == said[1][-2:]
        )
        if is_alike and one.is_definite:
            yield Finding(one.source, Flag("value", said[1], one.describe()))


def _is_invented(reading: Reading, clause: Clause, findings: Sequence[Finding], new: Sequence[Mention]) -> bool:
    """Tell whether a cause, a means or a further fact is joined to the sentence in words that the pack lacks."""
    text, clauses = reading.sentence.text, reading.sentence.clauses
    if not new or is_courtesy(clause.text) or _CONVERSATION.search(clause.text) or NEGATION.search(clause.text):
        return False
    if any(_MEANS.search(clause.before(one)) and one.text.islower() and not clause.supposes(one) for one in new):
        fields = (one.field.name for one in reading.candidates(clause, new[0]))
        return not any({"method", "mode", "channel", "via"}.intersection(stems_of_name(name)) for name in fields)
    place = clauses.index(clause)
    joint = text[clauses[place - 1].end : clause.start] if place else ""
    if cause := _CAUSE.search(joint + clause.text):
        start = clause.start - len(joint) + cause.end()
        reasons = (one.field for one in reading.candidates(clause, new[0]) if one.is_definite and one.field.value)
        if any({"reason", "caus"}.intersection(stems_of_name(one.name)) for one in reasons):
            return False  # it may be the stored reason in other words
    elif not findings and (
        _ADDS.search(joint) or _ALSO.search(clause.text) or (joint == "," and clause.text[:1] in "是还曾")
    ):
        start = clause.start
    else:
        return False
    words = [one for one in clause.words if one.start >= start and (len(one.text) > 1 or not has_han(one.text))]
    words = [one for one in words if not _is_structure(reading, one) or one.types]
    unknown = [one for one in words if one in new]
    has_facts = any(one.start >= start and one.kind not in ("word", "mark") for one in clause.mentions)
    if has_facts or HYPOTHETICAL.search(clause.text) or (text.isascii() and has_state_word(text[start : clause.end])):
        return False
    return len(unknown) >= 2 and 3 * len(unknown) >= 2 * len(words)
