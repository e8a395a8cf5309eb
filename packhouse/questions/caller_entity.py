"""Finds the caller's own entity, and the words by which a question speaks of it."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from packhouse.core import access_rules
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.release.plan import Plan

# The first group is a way of asking, such as "show me", which says nothing about whose rows are wanted.
_FIRST_PERSON = re.compile(
    r"""(?ix)
    ( \b(?:show|tell|give|get|find|fetch|list|let|remind|help|walk|excuse|bring)\s+me\b
    | \b(?:can|could|may)\s+i\s+(?:please\s+)?(?:see|know|ask|view|(?:get|have)\s+(?:an?|the)\s+(?:list|count|total))\b
    | \bi(?:['’]d|\s+would)?\s+(?:want|need|like|wanna)\s+(?:to\s+)?
      (?:see|know|find|check|(?:an?|the)\s+(?:list|count))\b
    | \bi(?:['’]m|\s+am|\s+was)?\s+(?:wonder(?:ing)?|think|guess|mean|looking)\b
    | \bfor\s+me\b(?=\W*(?:please)?\W*$) | \bi\.e\b
    | (?:告[诉訴]|[给給帮幫替让讓])我(?!的) | 我[们們国國司] | 我(?:想|要)(?:要)?(?:知道|了解|查|看|[问問]) )
    | (?<![a-z\d@._-])(?:my|mine|myself|me|i|im|ive)(?![a-z\d@_-]) | 我 | 本人
    """
)


def first_person(text: str, outside: Collection[tuple[int, int]] = ()) -> tuple[int, int] | None:
    """Locate the first "my", "me", "I" or "我" that is about the caller, and not inside one of these names."""
    spans = (match.span() for match in _FIRST_PERSON.finditer(text) if not match[1])
    return next((span for span in spans if not any(start <= span[0] < end for start, end in outside)), None)


def caller_ids(plan: Plan, claims: Mapping[str, Any]) -> list[str]:
    """List the ids that the claims give under `caller`, whether or not those entities exist."""
    if not plan.caller:
        return []
    held = sorted(access_rules.labels_of(claims, ()))
    return [
        f"{type_name}:{unicodedata.normalize('NFC', label.removeprefix(f'{claim}:'))}"
        for type_name, claim in plan.caller.items()
        for label in held
        if label.startswith(f"{claim}:")
    ]


def caller_entities(caller: Caller, view: GraphView) -> list[int]:
    """List the caller's own entities. `caller` grants nothing: one that the access rules hide is left out."""
    return [node for entity in caller_ids(view.graph.plan, caller.claims) if (node := view.find(entity)) is not None]
