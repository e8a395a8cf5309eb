"""What an answer must not leave out: required clauses, limits, and decisions that block."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import msgspec

from packhouse.core import ids, name_matching
from packhouse.core.api_schemas import Flag
from packhouse.packs.pack import AssembledPack
from packhouse.packs.prompt_blocks import general_policies
from packhouse.reader.search.analyser import analyse
from packhouse.release.rulebook import Policy, PolicyDetails, RuleFragment
from packhouse.verify import quantities

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[。!?\n]")
_HOLDS_BACK = re.compile(
    r"(?i)\b(?:can ?not|unable|impossible|no longer|too late|block(?:ed|s)|denie[ds]|declin\w+|refus\w+|reject\w+|"
    r"escalat\w+|exceed\w*|unfortunately|afraid|closed|expired|ineligible|prohibited|forbidden|"
    r"not (?:\w+ ){0,2}(?:possible|allowed|permitted|able|eligible|available|covered)|"
    r"(?:need|require|await|pending|subject to|must|ha(?:ve|s) to|ask)\w* "
    r"(?:[\w']+ ){0,5}(?:approv|sign.?off|review)\w*|"
    r"(?:above|over|beyond) (?:[\w'$£€]+ ){0,4}(?:limit|cap|threshold)|(?:can|won|isn|couldn)['’]t)\b|^\W*no\b(?! \w)"
    r"|无法|不能|不了|不符合|不可|不得|不允许|不支持|不予|没法|没办法|拒绝|禁止|来不及|[已超]过|超出|转人工|(?:需|须|等待|提交)[^,。]{0,12}(?:审批|批准|审核)"
)
_WAVES_THROUGH = re.compile(
    r"(?i)(?:\bno|\bnot|n['’]t|\bwithout) (?:\w+ )?(?:need\w*|requir\w+|exceed\w*|block\w+|expired|closed)"
    r"|(?:need|require)s? no|[无不]需[^,。]{0,12}|[未不没]有?超[过出]"
)


class _Sentence(NamedTuple):
    text: str
    terms: set[str]
    asked: bool


def omission_flags(assembly: AssembledPack, answer: str, question: str) -> Iterator[Flag]:
    sentences = [
        _Sentence(text, set(analyse(text)), asked)
        for whole, asked in ((question, True), (answer, False))
        for text in _SENTENCE_END.split(whole)
        if text.strip()
    ]
    yield from _clauses(assembly, answer, sentences)
    book, limits = assembly.rule_context.book, dict[str, PolicyDetails]()
    for found in assembly.findings.others:
        if isinstance(found.fragment, RuleFragment):
            kind, data = ids.type_of(found.fragment.id), msgspec.json.decode(found.fragment.data)
            if kind == "policy":
                limits[found.fragment.id] = msgspec.convert(data, PolicyDetails)
            elif kind == "decision" and data["outcome"] in (decision := book.decisions[data["name"]]).blocking:
                on_it = _about(sentences, decision.about)
                reason = set(analyse(data["reason"] or ""))
                gives_reason = reason and any(reason <= one.terms for one in sentences if not one.asked)
                if on_it and not gives_reason and not _heeded(sentences, on_it):
                    yield Flag("decision", decision.name, f"The outcome is {data['outcome']}: {data['reason']}.")
    for personal in (True, False):
        limits |= {one.stated.id: one.stated for one in general_policies(assembly.rule_context, personal=personal)}
    keys = {found.fragment.id.partition(":")[2] for found in assembly.kept}
    for stated in limits.values():
        if (policy := book.policies[stated.name]).limit and type(stated.value) in (int, float):
            yield from _limit(policy, stated.name, Decimal(str(stated.value)), sentences, keys)


def _about(sentences: Sequence[_Sentence], phrases: Sequence[str]) -> list[_Sentence]:
    """Those that hold every word of a phrase, in any order and inflection."""
    wanted = [terms for phrase in phrases if (terms := {t for word in phrase.split() for t in analyse(word)})]
    return [sentence for sentence in sentences if any(terms <= sentence.terms for terms in wanted)]


def _heeded(sentences: Sequence[_Sentence], on_it: Sequence[_Sentence]) -> bool:
    """Whether the answer holds back, where it speaks of the subject or just after. A bare reply is all about it."""
    answer = [sentence for sentence in sentences if not sentence.asked]
    own = {id(sentence) for sentence in on_it}
    places = {place + step for place, sentence in enumerate(answer) if id(sentence) in own for step in (-1, 0, 1)}
    near = [sentence for place, sentence in enumerate(answer) if place in places or not places]
    return any(_HOLDS_BACK.search(_WAVES_THROUGH.sub("", sentence.text)) for sentence in near)


def _limit(policy: Policy, name: str, value: Decimal, sentences: Sequence[_Sentence], keys: set[str]) -> Iterator[Flag]:
    unit, worth = quantities.unit_named(name)
    on_it = _about(sentences, policy.about)
    above = [
        number
        for sentence in on_it
        for number in quantities.read_quantities(sentence.text).numbers
        if not number.is_spelled and number.unit == unit and number.value > value * worth and number.text not in keys
    ]
    if above and not _heeded(sentences, on_it):
        yield Flag("limit", name, f"{above[0].text} is above the limit of {value}, and the answer does not say so.")


def _clauses(assembly: AssembledPack, answer: str, sentences: Sequence[_Sentence]) -> Iterator[Flag]:
    types = {ids.type_of(found.fragment.id) for found in assembly.findings.anchors}
    said = name_matching.padded_tokens(answer)
    for clause in assembly.rule_context.book.clauses:
        applies = (not clause.entity or types.intersection(clause.entity)) and assembly.rule_context.passes(
            clause.guard
        )
        due = applies and (not clause.about or _about(sentences, clause.about))
        if due and not any(name_matching.padded_tokens(wording) in said for wording in clause.say):
            yield Flag("clause", clause.name, f"The answer must say: {' or '.join(clause.say)}")
