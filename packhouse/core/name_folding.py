"""Removes the differences between spellings of one name: accents, and the two Chinese scripts."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from packhouse.core.name_matching import tokens

is_chinese = re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]").search
_WITH_ITS_MARKS = re.compile("(?s).[\u0300-\u036f\u3099\u309a\uff9e\uff9f]*")
# Unicode does not split these letters into a plain one and an accent.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"})


def token_spans(text: str) -> list[tuple[str, int, int]]:
    """List the tokens of `name_matching`, each with its start and end among the characters of `text`."""
    pieces, spans = [], list[tuple[int, int]]()
    for letter in _WITH_ITS_MARKS.finditer(text):
        pieces.append(unicodedata.normalize("NFKC", letter[0]).casefold())
        spans += [letter.span()] * len(pieces[-1])
    normal, end, found = "".join(pieces), 0, []
    for token in tokens(normal):
        if (start := normal.find(token, end)) >= 0:
            end = start + len(token)
            found.append((token, spans[start][0], spans[end - 1][1]))
    return found


def fold(token: str) -> str:
    """Remove a token's accents, and write a Traditional Chinese character as its Simplified one."""
    return token if token.isascii() else _fold(token)


@lru_cache(maxsize=50_000)
def _fold(token: str) -> str:
    if is_chinese(token):
        return _to_simplified()(token)
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", token))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


@cache
def _to_simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert
