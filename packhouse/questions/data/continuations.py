"""Reading "and just in 2026?" as the previous question with one condition added or changed."""

import re
from itertools import pairwise

from packhouse.questions.data.phrases import Phrase

SEPARATOR = " ¶ "
"""What stands between a question and each of its continuations, in the text that is read."""
_OPENING = re.compile(
    r"(?i)^\W*(?:(?:ok(?:ay)?|so)\W+)?(?:and|also|now|just|only|same|(?:what|how) about|in|for|by|per)\b"
    r"|\b(?:of (?:those|these|them)|ones|instead|only\W*$)|^那|^只|其中|呢\W*$"
)
_LIST_THEM = re.compile(
    r"(?i)\W*(?:(?:and|ok) )?(?:which(?: ones?)?|(?:who|what|which) are (?:they|those)|(?:list|show(?: me)?|name) "
    r"(?:them|those)|(?:分别|都)?[是有]?(?:哪些|哪几.|谁))\W*"
)
_CONDITIONS = ("window", "comparison", "late", "number")
_MEASURES = ("count", "sum", "avg")


def joined(previous: str, text: str) -> str:
    """Give the previous question with this one after it, or "" if this one is not worded as a continuation."""
    continues = _OPENING.search(text) or _LIST_THEM.fullmatch(text)
    return f"{previous.rstrip('?？.。 ')}{SEPARATOR}{text}" if previous and continues else ""


def merged(text: str, phrases: list[Phrase]) -> list[Phrase] | None:
    """Let each continuation replace the like conditions before it. Give None if one asks a question of its own."""
    edges = [0, *(match.end() for match in re.finditer(SEPARATOR, text)), len(text) + 1]
    kept, *parts = ([one for one in phrases if a <= one.start < b] for a, b in pairwise(edges))
    for part, words in zip(parts, text.split(SEPARATOR)[1:], strict=True):
        if _LIST_THEM.fullmatch(words):
            kept = [one for one in kept if one.role not in (*_MEASURES, "how_much")]
            continue
        added = [one for one in part if one.role not in ("them", "which", "verb")]
        asked = {term.type for one in kept for term in one.of_kind("type") if term.score >= 0.7}
        is_grouped = any(one.role in ("by", "each") for one in added)
        added = [one for one in added if not any(t.type in asked and t.score >= 0.9 for t in one.of_kind("type"))]
        if not any(map(_slots, added)) and not is_grouped:
            return None
        if not is_grouped and not all(_slots(one) or one.role == "not" for one in added):
            return None
        replaced = set().union(*map(_slots, added))
        for new in [one for one in added if one.role == "number" or _slots(one) == {"ranking"}]:
            # "and the bottom 3" must stand where "top 5" stood, before the noun that it ranks.
            if (old := next((one for one in kept if _slots(one) == _slots(new)), None)) is None:
                continue
            added.remove(new)
            replaced -= _slots(new)
            new.start, new.end, kept[kept.index(old)] = old.start, old.end, new
        kept = [one for one in kept if replaced.isdisjoint(_slots(one))] + added
    return kept


def _slots(phrase: Phrase) -> set[str]:
    """Name what a phrase sets, such as the time window or one field's value. Any other phrase sets nothing."""
    if phrase.role in _CONDITIONS:
        return {phrase.role}
    if phrase.role in ("highest", "lowest", "most", "least", "latest", "earliest"):
        return {"ranking"}
    if phrase.role in _MEASURES:
        return {"measure"}
    best = max((term.score for term in phrase.terms), default=0)
    values = [term for term in phrase.of_kind("value") if term.score >= best - 0.1]
    return {f"{term.type}.{term.name}" for term in values}
