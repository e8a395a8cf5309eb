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
"""In words, or in Chinese characters."""


def tokens(text: str) -> list[str]:
    return _tokens(text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold())


def padded_tokens(text: str) -> str:
    """The tokens, with a space on each side of each, so that `in` finds only whole ones."""
    return f" {' '.join(tokens(text))} "


def normalise_name(name: str) -> str:
    """The form in which a name is filed. Each token ends in a space, so a prefix is always of whole tokens."""
    parts = tokens(name)
    return " ".join(parts) + " " if 0 < len(parts) <= MAX_NAME_TOKENS else ""


def is_distinctive(name: str) -> bool:
    """Whether a normal name is unlikely to turn up by chance, as `7` and `May` are not."""
    letters = name.replace(" ", "")
    return len(letters) >= 2 if _has_han(letters) else len(letters) >= 4 and bool(_has_letter(letters))


class Mention(NamedTuple):
    name: str
    start: int
    end: int
    """Places among the text's tokens."""


def find_mentions(parts: list[str], look_up: Callable[[str], bool | None]) -> Iterator[Mention]:
    """Every name among the tokens. `look_up` gives True for a name, False for the start of one, and else None."""
    for start in range(len(parts)):
        name = ""
        for end in range(start, min(start + MAX_NAME_TOKENS, len(parts))):
            name += parts[end] + " "
            if (known := look_up(name)) is None:
                break
            if known:
                yield Mention(name, start, end + 1)


def with_prefixes(known: Collection[str]) -> dict[str, bool]:
    """A table whose `get` serves `mentions`."""
    starts = {name[: end + 1]: False for name in known for end, character in enumerate(name) if character == " "}
    return starts | dict.fromkeys(known, True)


def longest_mentions(found: Collection[Mention]) -> list[Mention]:
    """Those that are not part of a longer one, in the order of the text."""
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.end > kept[-1].end:
            kept.append(mention)
    return kept


def is_after_type_name(parts: list[str], mention: Mention, type_name: str) -> bool:
    """Whether the text says `order 7`, not only `7`."""
    words = tokens(type_name)
    return parts[max(0, mention.start - len(words)) : mention.start] == words


def display_name(name: str) -> str:
    """A normal name without the spaces that were put between Chinese characters."""
    return re.sub(rf"(?<=[{_HAN}]) | (?=[{_HAN}])", "", name).strip()
