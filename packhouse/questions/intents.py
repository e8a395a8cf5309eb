"""What kind of question a text is, by its wording in English and Chinese."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from packhouse.core import name_matching
from packhouse.core.intent_phrases import INTENT_PHRASES
from packhouse.release.lexicon import CustomIntent

_PLEASANTRY = (
    "hi|hello|hey|there|good (?:morning|afternoon|evening|night|day)|thanks?(?: you)?(?: (?:very|so) much| a lot)?"
    "|cheers|(?:good)?bye|see you|ok(?:ay)?|great|got it|how are you(?: doing)?(?: today)?|who are you|what s up"
    "|nice to meet you|你 好|您 好|在 吗|谢 谢(?: 你| 您)?|多 谢|感 谢|再 见|拜 拜|好 的"
    "|早 上 好|晚 上 好|你 是 谁|辛 苦 了|嗨|哈|啊|呀|吗|啦"
)
_SMALL_TALK = re.compile(f"(?:(?:{_PLEASANTRY}) ){{1,8}}")
# Of two that match, the earlier wins.
_PATTERNS = [(name, re.compile(rf"\b(?:{en})\b"), re.compile(zh)) for name, (en, zh) in INTENT_PHRASES.items()]

_CODE = re.compile(r"[a-z]+[-_]?\d+|\d+[-_]?[a-z]|\d{4}|[a-z]_[a-z]", re.IGNORECASE)
_MAX_WORDS_AROUND_A_CODE = 6
_CODE_WEIGHT = 0.85
# These ask about a thing by its name, and a task is seldom put in the words of its instructions.
KEYWORD_WEIGHTS = {"status": 0.75, "impact": 0.75, "definition": 0.75, "procedure": 0.6}


class IntentRoute(NamedTuple):
    intent: str
    keyword_weight: float | None = None
    """None leaves the index its own default."""
    tags: tuple[str, ...] = ()
    archive: bool = False


def route_question(query: str, own: Sequence[CustomIntent]) -> IntentRoute:
    """The user's intents come first, in the order in which they are listed."""
    words = name_matching.tokens(query)
    text = " ".join(words) + " "
    chosen = next(
        (one for one in own if any(f" {name_matching.normalise_name(phrase)}" in f" {text}" for phrase in one.phrases)),
        None,
    )
    name = chosen.name if chosen else _built_in(text)
    chosen = chosen or next((one for one in own if one.name == name), None)
    exact = len(words) <= _MAX_WORDS_AROUND_A_CODE and _CODE.search(query)
    weight = _CODE_WEIGHT if exact else KEYWORD_WEIGHTS.get(name)
    if chosen is None:
        return IntentRoute(name, weight)
    return IntentRoute(
        name, weight if chosen.keyword_weight is None else chosen.keyword_weight, chosen.tags, chosen.archive
    )


def _built_in(text: str) -> str:
    if _SMALL_TALK.fullmatch(text):
        return "small_talk"
    joined = text.replace(" ", "")
    return next((name for name, english, han in _PATTERNS if english.search(text) or han.search(joined)), "general")
