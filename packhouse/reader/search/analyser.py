"""Splits passages and queries into search terms. There is no query syntax: every character is text."""

import re
import threading
import unicodedata

import Stemmer

VERSION = 2
"""Increase this whenever the terms change, since an index can only be searched by the analyser that wrote it."""

# Thai, Lao, kana, Han and Hangul, where spaces do not mark the words.
_UNSPACED = "\u0e01-\u0edf\u3041-\u30fa\u30fc\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
_SYMBOL = "[§©®€£¥$\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001f3fa\U0001f400-\U0001faff]"
# Python counts the vowel signs of Indic scripts as no letters.
_RUN = rf"[^\W_{_UNSPACED}]+(?:[\u0900-\u0963\u0970-\u0dff]+[^\W_{_UNSPACED}]*)*"
_WORDS = re.compile(rf"{_RUN}(?:[-_.']{_RUN})*(?:(?:\+\+|#)(?![a-z0-9]))?|{_SYMBOL}")
_PAIRS = re.compile(rf"(?=([{_UNSPACED}]{{1,2}}))")
_PARTS = re.compile(r"\d+(?:\.\d+)*|[^-_.\d]+")
_COMPOUND = re.compile(r"[-_\d]")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？；]|\n\n")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# Accents, soft hyphens, and the marks of direction and joining that come along with pasted text.
_UNSEEN = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
_DASHES = re.compile("[\u2010\u2212]")

_local = threading.local()


def analyse(text: str) -> list[str]:
    """Return the search terms of a text."""
    return [term for piece in words_and_bigrams(text) for term in terms_of(piece)]


def words_and_bigrams(text: str) -> list[str]:
    """Split a text into words, followed by the character pairs of scripts without spaces, such as Chinese."""
    text = _THOUSANDS.sub("", text) if "," in text else text
    if text.isascii():
        return _WORDS.findall(text.lower())
    text = unicodedata.normalize("NFKC", _UNSEEN.sub("", unicodedata.normalize("NFKD", text).casefold()))
    text = _DASHES.sub("-", text.replace("’", "'"))
    return _WORDS.findall(text) + _PAIRS.findall(text)


def terms_of(piece: str) -> list[str]:
    """Return the terms of one word or pair. This is slow, so indexing calls it once for each distinct piece."""
    if is_unspaced(piece):
        return [piece[0], piece] if len(piece) == 2 else [piece]
    parts = _PARTS.findall(piece)
    if len(parts) > 1 and _COMPOUND.search(piece):
        # A code or compound is found whole, however it is hyphenated, and by its parts.
        parts.insert(0, piece.replace("-", "").replace("_", ""))
    return _stem(parts)


def sentences(text: str) -> list[str]:
    """Split a text into sentences."""
    return _SENTENCE_END.split(text)


def is_unspaced(term: str) -> bool:
    """Return whether a term is in a script that has no spaces between words, such as Chinese."""
    return _PAIRS.match(term) is not None


def _stem(words: list[str]) -> list[str]:
    # A stemmer has state, so that threads cannot share one.
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return list(_local.stemmer.stemWords(words))
