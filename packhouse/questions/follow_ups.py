"""Tells whether a question leans on the previous answer, and on which of its entities."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from packhouse.core import ids
from packhouse.core.name_folding import is_chinese
from packhouse.questions.names.wording import Wording

_PRONOUN = re.compile(
    r"""(?ix) (?P<person>\b(?:he|she|him|his|hers?)\b | (?<!其)[他她]) | \b(?:its|they|them|theirs?)\b | (?<!其)它
    | \bit\b(?!['’]?s?\s+(?:is\s+)?(?:possible|true|ok|okay|allowed|necessary)\b)
    | (?P<pointer>\b(?:this|that|these|those|the\s+same)\b | [这這那][个個位家张張笔筆单單些款]? | (?<![应應])[该該])
    """
)
_POINTS_ELSEWHERE = re.compile(
    r"(?i)\s*(?:week|month|quarter|year|morning|is|are|was|were|has|have|had|cost|i|we|you)\b|[周月年季么麼样樣]|星期"
)
_CONTINUES = re.compile(
    r"(?i)^\W*(?:(?:ok(?:ay)?|so)\W+)?(?:and|also|then|(?:what|how)\s+about)\b|^(?:那|还有|還有)|呢\W*$"
)
_ASKS_ABOUT_MANY = re.compile(r"多少(?![钱錢])|[几幾哪最每各总總]|所有|全部|平均|超[过過]")
STEP = re.compile(
    r"""(?ix)
    (?P<before> \b(?:(?:the\s+)?one\s+before|(?:the\s+\w+|^and)\s+before(?=\s+(?:that|this|it)\b))
        (?:\s+(?:that|this|it)(?:\s+one)?)? (?=\s*(?:$|[^\w\s]))
      | \b(?:the\s+)?(?:previous|prior|earlier)\s+one\b
      | 再?[上前]一[个個单單笔筆张張条條](?=[呢是]|\W|$) | 再(?:之前|往前) | 之前那[一个個单單笔筆]+ )
    | \b(?:(?:the\s+)?one\s+after|(?:the\s+\w+|^and)\s+after(?=\s+(?:that|this|it)\b))
        (?:\s+(?:that|this|it)(?:\s+one)?)? (?=\s*(?:$|[^\w\s]))
      | \b(?:the\s+)?next\s+one\b | \bthe\s+next(?=\W*$) | 再?[下后後]一[个個单單笔筆张張条條位名](?=[呢是]|\W|$)
    """
)
"""Matches "the one before" and "the next one". The group `before` is set for the first kind."""


class FollowUp(NamedTuple):
    nodes: list[int]
    span: tuple[int, int]
    """Of the word that points back, or (0, 0)."""


def follow_up(
    wording: Wording, previous: Mapping[int, str], first_name_at: int | None, *, about_caller: bool
) -> FollowUp | None:
    """Choose among the `previous` entities. `first_name_at` is where the question first names an entity of its own."""
    text, nodes = wording.text, list(previous)
    if step := STEP.search(text):  # the session has put that row in place of the previous ones
        return FollowUp(nodes, step.span())
    for match in _PRONOUN.finditer(text):
        if first_name_at is not None and match.start() >= first_name_at:  # "Nancy and her orders"
            break
        if match[0] == "IT" and not text.isupper():
            continue
        if match["pointer"]:
            after = wording.places(match.span())[1]
            types = wording.types_after(after)
            is_clause = match[0].lower() == "that" and bool(wording.types_before(after - 1))  # "orders that ship late"
            if not types and (is_clause or first_name_at is not None or _POINTS_ELSEWHERE.match(text, match.end())):
                continue
            nodes = [node for node in nodes if ids.type_of(previous[node]) in types] or nodes
        elif match["person"]:
            named_types = {name for name, plan in wording.view.graph.plan.types.items() if plan.label}
            nodes = [node for node in nodes if ids.type_of(previous[node]) in named_types] or nodes
        return FollowUp(nodes, match.span())
    if first_name_at is not None or about_caller:
        return None
    return FollowUp(nodes, (0, 0)) if _CONTINUES.search(text) or not _has_own_subject(wording) else None


def _has_own_subject(wording: Wording) -> bool:
    """Tell whether a type is asked about at large, as in "how many orders in May?" but not "where is the order?"."""
    for end in range(1, len(wording.words) + 1):
        if wording.names.types_before(wording.words, end) & wording.types:
            if is_chinese(wording.words[end - 1]):  # which has no articles and no plural
                return bool(_ASKS_ABOUT_MANY.search(wording.text))
            return wording.words[max(0, end - 2)] != "the" or wording.words[end - 1].endswith("s")
    return False
