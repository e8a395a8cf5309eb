"""Checking what an answer says was done, or may be done, against the decisions in its pack."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from packhouse.core import ids
from packhouse.core.api_schemas import Flag
from packhouse.packs.pack import AssembledPack
from packhouse.questions.data.words import fold, key_of
from packhouse.verify.meanings import content_words, meanings, spellings
from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.pack_facts import data_of
from packhouse.verify.sentences import NEGATION
from packhouse.verify.subjects import Finding, Reading

_DONE = re.compile(
    r"(?i)\b(?:i|we)(?:'ve|'ll|'m|'re| have| will| am| are| can| just| went| (?=\w+ed\b))"
    r"|\b(?:has|have) (?:now |just )?been\b"
    r"|\b(?:is|are|was) (?:now |being |all )?(?:\w+ed|done|on its way|eligible|possible|complete)\b|\bwill be\b"
    r"|^\W*\w+ (?:issued|processed|approved|confirmed)\b"
    r"|\byou(?:'ll| will| can| may|'re eligible| qualify)\b|\bcan (?:still )?be\b|已经?|[为帮]您|办好|可以|成功|符合"
)
_NOT_ACTING = re.compile(
    r"(?i)\b(?:if|once|unless|only|within|escalat\w+|forward\w*|passed|ask\w*|check\w*|review\w*|look\w*|sorry|afraid"
    r"|understand|approval|blocked|denied|declined|refused|rejected|closed|expired|normally|usually|before|noted|logged)\b"
    r"|如果|只[有能]|仅|内|转|审批|审核|查|拒绝|超[过出]|关闭|过期|记录|反馈"
)
_REFUSES = re.compile(
    r"(?i)\b(?:cannot|can't|unable|not (?:be )?(?:eligible|possible|allowed|able)|ineligible|too late)\b"
    r"|无法|不能|不可以|不符合"
)
_ALL_DONE = re.compile(
    r"(?i)\b(?:all set|taken care of|sorted|gone ahead|went ahead|consider it done)\b|(?:^\W*|\ball |'s | is )done\b"
    r"|办好|办妥|搞定|已经?(?:[为帮]您)?(?:办理|处理)"
)
_GENERIC = set(key_of("eligibility eligible allowed allow check decision rule policy request can may approval new ok"))
_ALLOWING = {"allow", "allowed", "approve", "approved", "eligible", "permitted", "ok", "yes"}


class Ruling(NamedTuple):
    id: str
    name: str
    outcome: str
    reason: str
    is_blocking: bool
    entity: str
    phrases: list[list[frozenset[str]]]
    """For each way to speak of the action, the meanings of each of its words."""
    is_asked: bool
    """Whether the question speaks of the action, so that a bare "done" reports it."""


def rulings(assembly: AssembledPack, question: str) -> list[Ruling]:
    found = []
    asked = {one for word in content_words(fold(question)) for one in meanings(word)}
    for item in assembly.findings.others:
        if ids.type_of(item.fragment.id) == "decision" and (data := data_of(item)).get("outcome"):
            decision, entity = assembly.rule_context.book.decisions[data["name"]], item.links[0][0].fragment.id
            phrases, skipped = [], _GENERIC | set(key_of(ids.type_of(entity)))
            for phrase in (*decision.about, decision.name):
                words = content_words(fold(phrase).replace("_", " "))
                phrases.append([meanings(word) for word in words if skipped.isdisjoint(key_of(word))])
            is_asked = any(phrase and all(part & asked for part in phrase) for phrase in phrases)
            outcome = data["outcome"]
            about = (
                outcome,
                data.get("reason") or "",
                outcome in decision.blocking,
                entity,
                [one for one in phrases if one],
            )
            found.append(Ruling(item.fragment.id, decision.name, *about, is_asked))
    return found


def check_actions(reading: Reading, clause: Clause, decided: list[Ruling]) -> Iterator[Finding]:
    """Flag an action that a decision blocks, and a refusal of one that it allows."""
    for ruling in decided:
        flag = Flag("decision", ruling.name, f"The outcome is {ruling.outcome}: {ruling.reason}.")
        if not (word := _speaks_of(clause, ruling)):
            is_done = ruling.is_asked and _ALL_DONE.search(clause.text) and not NEGATION.search(clause.text)
            if is_done and ruling.is_blocking and not _NOT_ACTING.search(reading.sentence.text):
                yield Finding(ruling.id, flag)
            continue
        alike = [one for one in reading.subjects(clause, word) if one.type == ids.type_of(ruling.entity)]
        if alike and all(record.id != ruling.entity for record in alike[0].records):
            continue
        is_rule = _NOT_ACTING.search(clause.text) or re.search(
            r"(?i)\b(?:if|once|unless)\b|如果|若", reading.sentence.text
        )
        if _REFUSES.search(clause.text):
            if ruling.is_blocking:
                yield Finding(ruling.id)
            elif ruling.outcome in _ALLOWING and not is_rule and not re.search(r"(?i)after|后", reading.sentence.text):
                yield Finding(ruling.id, flag)
        elif _is_done(reading, clause) and not NEGATION.search(clause.text) and not is_rule:
            is_general = any(one.is_plural and one.start < word.start + 1 for one in clause.words[:1])
            if ruling.is_blocking and not is_general:
                yield Finding(ruling.id, flag)
            elif ruling.outcome in _ALLOWING and clause.supposes(word):
                yield Finding(ruling.id)


def _is_done(reading: Reading, clause: Clause) -> bool:
    """Tell whether a clause reports or promises an action, alone or as in "I went ahead and refunded it"."""
    goes_on = re.match(r"\s*(?:\w+ed|sent|made|put)\b", clause.text)
    return bool(_DONE.search(reading.sentence.text[: clause.end] if goes_on else clause.text))


def _speaks_of(clause: Clause, ruling: Ruling) -> Mention | None:
    """Find the first word by which a clause names the decision's action."""
    for phrase in ruling.phrases:
        found = [next((word for word in clause.words if _is_word(word, part)), None) for part in phrase]
        if all(found):
            return found[0]
    # One word of the name is enough where it is the verb, as in "I've waived it" for `fee_waiver`.
    parts = [part for phrase in ruling.phrases[-1:] for part in phrase]
    for word in clause.words:
        is_verb = word.text.endswith("ed") or re.search("(?:为您|帮您|办理)了?$", clause.before(word))
        is_ours = re.search(r"(?i)\b(?:i|we)\b|[为帮]您", clause.before(word)) or not clause.before(word).strip()
        phrasal = {"".join(key) for key in spellings(" ".join(clause.text[word.start - clause.start :].split()[:2]))}
        if is_verb and is_ours and any(_is_word(word, part) or part & phrasal for part in parts):
            return word
    return None


def _is_word(word: Mention, part: frozenset[str]) -> bool:
    stems = {"".join(key_of(word.text))} if word.text.isascii() else word.meanings
    return any(_share_root(mine, other) for mine in stems for other in part)


def _share_root(first: str, second: str) -> bool:
    """Tell whether two stems are forms of one word, as those of "suspend" and "suspension" are."""
    shared = next((at for at in range(len(first), 0, -1) if second.startswith(first[:at])), 0)
    return first == second or (shared >= max(5, min(len(first), len(second)) - 1, max(len(first), len(second)) - 3))
