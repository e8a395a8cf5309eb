"""Makes extractive summaries: whole sentences of the source, and as many of its exceptions as fit."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from packhouse.pipeline.documents.markup import HAN, plain_text
from packhouse.pipeline.documents.tags import EXCEPTS, HAN_EXCEPTS, tags
from packhouse.pipeline.documents.windows import sentences

MAX_SHARE = 1 / 3
"""The largest share of its source's bytes that a summary may take."""
MIN_BYTES = 200
SECTION_BYTES = 700
"""The room for a section's summary. A long section gets a sixth of its own size instead, up to three times this."""

_EXCEPTION = re.compile(
    rf"\b(?!but (?:is |are )?not limited)(?:{EXCEPTS}|only|otherwise|although|nevertheless|regardless|nothing in"
    r"|no longer|waived?|void|instead|cannot|can['’]t|not be (?:returned|refunded|exchanged|changed|cancell?ed))\b"
    rf"|(?<!不)(?:{HAN_EXCEPTS})|除外|(?<![解删免消排扣清拆废开去])除[^。；]{{1,80}}?外"
    r"|另有|否则|仅|只有|只能|只限|不能|无法|不可(?!抗)|可以不|无需|免除|免[予于]"
)
# An exception need not be worded as one, so whatever denies something is kept as well.
_DENIES = re.compile(
    r"\b(?:not(?! limited)|no|never|none|neither|nor|refuse[sd]?|reject(?:s|ed)?|den(?:y|ied)"
    r"|decline[sd]?|forfeit\w*|prohibited|reserves? the right)\b|n['’]t\b"
    r"|不(?!正当|同|动产|限于|[少低超高]|断|良|合格)|拒绝|禁止|无[权效须]|没有"
)
_EXCLUDES = re.compile(
    r"\b(?:(?:not|never) (?:be )?(?:apply|applicable|cover(?:ed)?|eligible|qualify|accepted|available)|ineligible"
    r"|exempt|(?:not|n['’]t|cannot) (?:be )?(?:apply|return|refund|exchang|chang|cancel)\w*"
    r"|non-?(?:refundable|returnable)"
    r"|(?:is|are) excluded|final sale|notwithstanding)\b|n['’]t (?:be )?(?:apply|return|refund|exchang|chang|cancel)"
    r"|不适用|不在此限|不受.{1,20}限制|不(?:支持|予|能|可以?|得|接受).{0,6}(?:退|换|修改|取消|保修)|不参[与加]|不享受"
)
_OUTER_BOLD = re.compile(r"^\*\*(?=\w)|(?<=[.:!?。])\*\*$")
"""Bold type that runs over several sentences leaves half of its marks in the first and the last."""
_FENCED = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_REFERS_BACK = re.compile(
    r"\W*(?:this|that|these|those|such|it|they|its|their|also|then|therefore|thus|so|and|or|if so|for example"
    r"|in (?:that|this|such|these|addition)|additionally|further(?:more)?|similarly|likewise)\b"
    r"|.{0,12}(?:前款|前项|上述|前述|前[两二三]款)|[该此其这]|同时|另外"
)
_POINTS_OUT = re.compile(r"\b(?:above|foregoing|preceding|section|article|clause)\b|本[章节条]|前条|上述|第.{1,6}条")
_ITEM = re.compile(r"\s*(?:[-*+•|>]|\(?\w{1,3}[.)]\s|[（(]\w{1,3}[）)]|\d+、)")
_TERM = re.compile(rf"[a-z]{{4,}}|(?=([{HAN}]{{2}}))")


class _SentenceGroup(NamedTuple):
    """Sentences that are kept or dropped together."""

    text: str
    excepts: bool


def exception_sentences(text: str) -> list[str]:
    """Return the text of each exception: the sentence that states it, with any list that it introduces."""
    found: list[str] = []
    listing = False
    for sentence in sentences(text):
        listing = bool(found and _ITEM.match(sentence) and (listing or found[-1].rstrip().endswith((":", "："))))
        if listing:
            found.append(sentence)
        elif match := _EXCEPTION.search(sentence.lower()) or _EXCLUDES.search(sentence.lower()):
            # What is excepted follows `unless`, and comes before `are not covered` or 除外.
            leads = re.match("unless|except|but|other than|provided|但|除[^外]", match[0])
            found.append(sentence[match.start() :] if leads else sentence)
    return found


def byte_size(text: str) -> int:
    """Return a text's size in UTF-8 bytes, a cheap estimate of its tokens in both English and Chinese."""
    return len(text.encode())


def paragraph_summary(text: str) -> str:
    """Summarise a clause by its opening, then its exceptions, then its most informative sentences, as far as they fit.

    Return '' if the opening does not fit, since the rest may mean nothing without it.
    """
    if byte_size(text) < MIN_BYTES:
        return ""
    return _join(_choose(_units(text), int(MAX_SHARE * byte_size(text))))


def section_summary(clauses: Sequence[tuple[str, str]]) -> str:
    """Summarise a section, given as (heading, text) pairs, by its main rule, the clauses that may limit it, and then
    other rules, as far as they fit.
    """
    total = sum(byte_size(text) for _, text in clauses)
    if total < MIN_BYTES:
        return ""
    # For each clause, the wordings to try: its opening with its exceptions, and then its opening alone.
    wordings: list[list[str]] = []
    openings, limiting = [], []
    for index, (heading, text) in enumerate(clauses):
        units, exceptions = _units(text), _exceptions(heading, text)
        full = [unit for place, unit in enumerate(units) if place == 0 or unit in exceptions]
        limits_others = _is_exception_heading(heading) or any(_limits_others(unit.text) for unit in exceptions)
        choices = [full] if _is_exception_heading(heading) else [full, units[:1]]
        wordings.append([with_heading(heading, _join(choice)) for choice in choices if choice])
        openings.append(terms_of(_join(units[:1])))
        limiting += [index] if limits_others else []
    spread = Counter(term for terms in openings for term in terms)
    ranked = sorted(range(len(clauses)), key=lambda at: -_weight(openings[at], spread) * (1.5 if at == 0 else 1))
    rules = [index for index in ranked if not _is_exception_heading(clauses[index][0])]
    room = min(max(SECTION_BYTES, total // 6), 3 * SECTION_BYTES, int(MAX_SHARE * total))
    main = next((index for index in rules if wordings[index] and byte_size(wordings[index][-1]) < room), None)
    if main is None:  # exceptions alone are no summary
        return ""
    kept: dict[int, str] = {}
    for index in dict.fromkeys([main, *limiting, *rules]):
        if wording := next((one for one in wordings[index] if byte_size(one) < room), ""):
            kept[index] = wording
            room -= byte_size(wording) + 1
    return "\n".join(kept[index] for index in sorted(kept))


def omits_exception(summary: str, clauses: Sequence[tuple[str, str]]) -> bool:
    """Return whether the (heading, text) pairs state an exception or a prohibition that the summary does not quote."""
    return bool(summary) and any(
        unit.text.strip() not in summary for heading, text in clauses for unit in _exceptions(heading, text)
    )


def _exceptions(heading: str, text: str) -> list[_SentenceGroup]:
    """Return the sentences of a clause that state an exception. Under a heading such as `Exclusions`, all do."""
    return _units(text) if _is_exception_heading(heading) else [unit for unit in _units(text) if unit.excepts]


def _is_exception_heading(heading: str) -> bool:
    return bool(_EXCEPTION.search(heading.lower()))


def with_heading(heading: str, text: str) -> str:
    """Put a clause's heading before its text, since the heading may say whom it applies to."""
    return text if not text or plain_text(text[:200]).startswith(heading) else f"{heading}: {text}"


def _limits_others(text: str) -> bool:
    """Return whether an exception may limit other sentences.

    `X is not covered` may, but `…, unless X` limits only itself.
    """
    return any(
        _EXCLUDES.search(sentence) or (_EXCEPTION.search(sentence) and _POINTS_OUT.search(sentence, 8))
        for sentence in sentences(text.lower())
    )


@lru_cache(1024)  # a clause is read for its own summary, for its section's, and to check both
def _units(text: str) -> list[_SentenceGroup]:
    """Group sentences that must stay together: a list with its introduction, and a sentence with
    one that it depends on.
    """
    groups: list[list[str]] = []
    in_list = False
    for sentence in sentences(_FENCED.sub("", text)):
        if not (words := _OUTER_BOLD.sub("", plain_text(sentence))):
            continue
        last = groups[-1][-1] if groups else ""
        in_list = bool(_ITEM.match(sentence)) or (in_list and not last.endswith("\n"))
        unfinished = last.rstrip().endswith((":", "：", ";", "；", "?", "？")) or byte_size(last) < 30
        opening = words.lower().lstrip("*_ ")
        leans = _REFERS_BACK.match(opening) or _EXCEPTION.match(opening)
        words = re.sub(r"^\* ", "- ", words)
        words += "\n" if sentence.rstrip(" \t").endswith("\n") else "" if words[-1] in "。！？" else " "
        if groups and (in_list or unfinished or leans):
            groups[-1].append(words)
        else:
            groups.append([words])
    texts = ["".join(group) for group in groups]
    return [
        _SentenceGroup(text, bool(_EXCEPTION.search(text.lower()) or _DENIES.search(text.lower()))) for text in texts
    ]


def _choose(units: list[_SentenceGroup], room: int) -> list[_SentenceGroup]:
    if not units or (room := room - byte_size(units[0].text)) < 0:
        return []
    terms = [terms_of(unit.text) for unit in units]
    spread = Counter(term for found in terms for term in found)

    def worth(index: int) -> tuple[bool, float]:
        kinds = {tag.kind for tag in tags(units[index].text)}
        figures = 2 * len(kinds & {"duration", "amount"}) + ("action" in kinds)
        return units[index].excepts, _weight(terms[index], spread) + figures

    kept = [0]
    fitting = [index for index, unit in enumerate(units) if index and byte_size(unit.text) <= room]
    for index in sorted(fitting, key=worth, reverse=True):
        if (cost := byte_size(units[index].text)) <= room:
            kept.append(index)
            room -= cost
    return [units[index] for index in sorted(kept)]


def terms_of(text: str) -> set[str]:
    """Return the distinct lower-case terms of a text, for comparing sentences."""
    return {match[1] or match[0] for match in _TERM.finditer(text.lower())}


def _weight(terms: set[str], spread: Counter[str]) -> float:
    """Score a sentence by how much of its wording the other sentences share."""
    return sum(spread[term] for term in terms) / (len(terms) + 4)


def _join(units: list[_SentenceGroup]) -> str:
    return "".join(unit.text for unit in units).strip()
