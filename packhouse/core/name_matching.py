"""Finding the names of entities in free text, whatever their letter case, width or punctuation."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

_HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_tokens = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+").findall
_has_han = re.compile(rf"[{_HAN}]").search
_has_letter = re.compile(r"[^\W\d_]").search
MAX_NAME_TOKENS = 24
"""The longest name that can be matched, in words or Chinese characters."""


def tokens(text: str) -> list[str]:
    """Split a text into lower-case words and single Chinese characters."""
    return _tokens(text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold())


def padded_tokens(text: str) -> str:
    """Join a text's tokens with a space on both sides of each, so that `in` matches only whole tokens."""
    return f" {' '.join(tokens(text))} "


def normalise_name(name: str) -> str:
    """Normalise a name for lookup. Each token ends in a space, so a prefix always consists of whole tokens."""
    parts = tokens(name)
    return " ".join(parts) + " " if 0 < len(parts) <= MAX_NAME_TOKENS else ""


def is_distinctive(name: str) -> bool:
    """Return whether a normalised name is unlikely to occur by chance. `7` and `May` are not distinctive."""
    letters = name.replace(" ", "")
    return len(letters) >= 2 if _has_han(letters) else len(letters) >= 4 and bool(_has_letter(letters))


class Mention(NamedTuple):
    """One occurrence of a known name in a text."""

    name: str
    start: int
    end: int
    """`start` and `end` are indexes into the text's tokens."""


def find_mentions(parts: list[str], look_up: Callable[[str], bool | None]) -> Iterator[Mention]:
    """Yield each known name in the tokens.

    `look_up` returns True for a name, False for a prefix of one, or else None.
    """
    for start in range(len(parts)):
        name = ""
        for end in range(start, min(start + MAX_NAME_TOKENS, len(parts))):
            name += parts[end] + " "
            if (known := look_up(name)) is None:
                break
            if known:
                yield Mention(name, start, end + 1)


def with_prefixes(known: Collection[str]) -> dict[str, bool]:
    """Build a table of names and their prefixes, whose `get` can be the `look_up` of `find_mentions`."""
    starts = {name[: end + 1]: False for name in known for end, character in enumerate(name) if character == " "}
    return starts | dict.fromkeys(known, True)


def longest_mentions(found: Collection[Mention]) -> list[Mention]:
    """Return the mentions that are not part of a longer one, in text order."""
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.end > kept[-1].end:
            kept.append(mention)
    return kept


def is_after_type_name(parts: list[str], mention: Mention, type_name: str) -> bool:
    """Return whether the type's name comes just before the mention, as in `order 7`."""
    words = tokens(type_name)
    return parts[max(0, mention.start - len(words)) : mention.start] == words


def display_name(name: str) -> str:
    """Format a normalised name for display, without the spaces that were added between Chinese characters."""
    return re.sub(rf"(?<=[{_HAN}]) | (?=[{_HAN}])", "", name).strip()
