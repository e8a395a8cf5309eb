"""The rolling summary: the sentences that confirm, leave open or prefer something, as they were said."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import msgspec

from packhouse.core.api_schemas import Turn
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS

Kind = Literal["limit", "confirmed", "open", "preferred"]
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?![a-z\d])|(?<=[。！？])|\n+")
_LONGEST, _MOST = 400, 8
_NUMBER = re.compile(r"\d|[零一二两三四五六七八九十][十百千万元天]")
_BOUND = re.compile(
    r"(?i)\b(?:limits?|caps?|capped|ceiling|budget|deadline|max(?:imum)?|min(?:imum)?|at (?:most|least)|up to"
    r"|no (?:more|less|later) than|exceed\w*|(?:not|never|n't|nothing)\b.{0,30}\b(?:over|above|more than)"
    r"|(?:keep|stay)\w*\b.{0,20}\b(?:under|below|within))\b|上限|下限|限额|额度|预算|最多|至少|不(?:能|得|要)?超过|以内|截止"
)
_CUES: dict[Kind, re.Pattern[str]] = {
    "open": re.compile(
        r"(?i)\b(?:to-?do|pending|unresolved|still (?:needs?|open|waiting|have to)|waiting (?:for|on)|follow up|not yet"
        r"|remind me|(?:needs?|have|remember|forget) to (?:check|confirm|send|ask|find))\b"
        r"|待办|待确认|尚未|还没|还需|等待|别忘"
    ),
    "confirmed": re.compile(
        r"(?i)\b(?:confirm(?:ed)?|agreed?|approved?|decided|must|let's go with)\b|确认|同意|批准|决定|必须|说定"
    ),
    "preferred": re.compile(
        r"(?i)\b(?:prefer\w*|rather|always|never|from now on|please (?:use|don't|do not)|i (?:don't )?like)\b"
        r"|喜欢|偏好|希望|以后|请用|不要"
    ),
}
_ASIDE = {*FUNCTION_WORDS, *analyse("now new actually confirm confirmed agreed instead ok yes raised lowered changed")}


class Note(msgspec.Struct):
    kind: Kind
    turn: int
    role: str
    text: str
    is_agreed: bool = False
    """Of a limit: it was confirmed, and not only mentioned."""


def notes_from_turn(turn: Turn) -> list[Note]:
    """A question confirms nothing, and only the user has preferences."""
    taken = []
    for sentence in map(str.strip, _SENTENCE.split(turn.content)):
        if not sentence or len(sentence) > _LONGEST or sentence.endswith(("?", "？")):
            continue
        kind = next((kind for kind, cue in _CUES.items() if cue.search(sentence)), None)
        is_agreed = False
        if kind != "open" and _BOUND.search(sentence) and _NUMBER.search(sentence):
            is_agreed, kind = kind == "confirmed", "limit"
        if kind and (kind != "preferred" or turn.role == "user"):
            taken.append(Note(kind, turn.number, turn.role, sentence, is_agreed))
    return sorted(taken, key=lambda note: note.kind != "limit")[:_MOST]


def by_priority(notes: Iterable[Note]) -> list[Note]:
    """The kinds take turns, and so do the user and the assistant, so that a flood of one crowds out no other.

    Within each, the newest and the oldest alternate: the terms of a task are set at its start.
    """
    latest = {(note.kind, note.role, _matter(note.kind, note.text)): note for note in notes}
    groups: dict[tuple[bool, bool, bool, str], list[Note]] = {}
    for note in sorted(latest.values(), key=lambda note: note.turn):
        groups.setdefault((not note.is_agreed, note.kind != "limit", note.role != "user", note.kind), []).append(note)
    placed = [
        (min(2 * (len(own) - 1 - place), 2 * place + 1), group, place, note)
        for group, own in groups.items()
        for place, note in enumerate(own)
    ]
    return [note for *_, note in sorted(placed, key=lambda entry: entry[:3])]


@lru_cache(maxsize=20_000)  # each question reads all of a session's notes
def _matter(kind: Kind, text: str) -> tuple[str, ...]:
    """A repeat takes the place of the earlier note, and so does a limit that differs only in its one number."""
    terms = analyse(text)
    if kind == "limit" and sum(term[0].isdigit() for term in terms) == 1:
        return tuple(term for term in terms if not term[0].isdigit() and term not in _ASIDE)
    return tuple(terms)
