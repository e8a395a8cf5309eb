"""Writes and normalises the Markdown that every format is converted to, and reduces it to plain text."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from packhouse.pipeline.documents.formats.symbols import superscript_or_subscript

HAN = "\u3400-\u9fff\uf900-\ufaff"
_BREAK = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_SPACE = re.compile("[\u00a0\u2007\u202f]")
_UNSEEN = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\u00ad\u200b\u2060\ufeff\ufffe]")
CODE = r"(?P<code>^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n.*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`)"
"""A fenced block or a code span, for patterns that must leave code alone. It needs DOTALL and MULTILINE."""
_CODE_OR_COMMENT = re.compile(rf"{CODE}|^[ \t]*<!--.*?(?:-->\n?|\Z)|<!--.*?(?:-->|\n\n|\Z)", re.DOTALL | re.MULTILINE)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*(?:\([^()]*\)[^()]*)?\)")
_ESCAPE_OR_CODE = re.compile(r"\\([!-/:-@\[-`{-~])|(?<!`)(`++)(.+?)(?<!`)\2(?!`)")
_ENTITY = re.compile(r"&#?\w{1,32};")
_EMPTY_TAG = re.compile(r"<(?:br|wbr) ?/?>|<(?:a|img|span) [^<>]*=[^<>]*/>|<img [^<>]*=[^<>]*>|\{#[\w-]+\}$")
_ELEMENT = re.compile(
    r"<(a|abbr|b|big|center|code|div|em|font|h[1-6]|i|ins|kbd|mark|p|small|span|strong|sub|sup|tt|u)"
    r"(?: [^<>]*)?>([^\n]{0,400}?)</\1>",
    re.IGNORECASE,
)
# Marks are emphasis only in pairs around words. CommonMark also pairs those in 20*30*40 and __init__, which no author
# means. Three stars that touch no letter are a masked value.
_EMPHASIS = re.compile(
    r"""(?<!\S)\*{3}([^\W\d_][^*]*(?<=\S))\*{3}(?!\*)
    | (?<![A-Za-z\d*])\*\*(?![\s*])(.{0,400}?(?:[^\s*]|\*{3}|[^\s*]\*(?=\*\*$)))\*\*(?!\*)(?!(?<=\d\*\*)\d)
    | (?<![\w*])\*(?![\s*./])([^*]+)(?<=[^\s/])\*(?![\w*])
    | (?<!\w)__(?![a-z_]+__|\s)(.{1,400}?)(?<=[^\s_])__(?!\w)
    | (?<!\w)_(?![\s_])(.{1,400}?)(?<=[^\s_])_(?!\w)""",
    re.VERBOSE,
)
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
_PROTECT = {ord(mark): 0x10FF00 + ord(mark) for mark in _PUNCTUATION}
"""Replaces escaped marks and code with private characters while the markup around them is removed."""
_RESTORE = {private: code for code, private in _PROTECT.items()}


class Converted(NamedTuple):
    """A file of any format, converted to Markdown."""

    text: str
    front_matter: Mapping[str, Any] = {}
    unread: Set[str] = frozenset()
    """The kinds of content that the text lacks, such as "a chart". The build warns of each."""
    scanned_pages: Sequence[int] = ()


def normalise(text: str) -> str:
    """Normalise a text so that it does not depend on which system saved it, and remove its comments."""
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", _SPACE.sub(" ", _BREAK.sub("\n", text))))
    if "<!--" in text:
        text = _CODE_OR_COMMENT.sub(_without_comment, text)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def _without_comment(match: re.Match[str]) -> str:
    """Remove one comment. Code is kept, and so is a `<!--` that its paragraph never closes, as in CommonMark."""
    opens_line = match.start() == 0 or match.string[match.start() - 1] == "\n"
    return match[0] if match["code"] or not (opens_line or match[0].endswith("-->")) else ""


def plain_text(markdown: str) -> str:
    """Reduce Markdown to one line, without link addresses, HTML formatting and emphasis. Other marks stay as text."""
    text = _ESCAPE_OR_CODE.sub(lambda match: (match[1] or match[3]).translate(_PROTECT), " ".join(markdown.split()))
    text = _EMPTY_TAG.sub(" ", _LINK.sub(r"\1", text))
    for _ in range(3):  # formatting can be nested
        text = _EMPHASIS.sub(lambda match: match[match.lastindex or 0], _ELEMENT.sub(_element_text, text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join((text if text.isascii() else text.translate(_RESTORE)).split())


def _element_text(element: re.Match[str]) -> str:
    name = element[1].lower()
    return superscript_or_subscript(
        element[2], "superscript" if name == "sup" else "subscript" if name == "sub" else "normal"
    )


def escape_markdown(words: str) -> str:
    """Escape a line from another format as Markdown, so that `plain_text` gives the same line back."""
    words = " ".join(words.split())
    if plain_text(words) == words and not words.endswith(("#", "\\")):
        return words
    # An underscore inside a word is never markup, and a backslash there would hide EMP_12 from a `mask` pattern.
    return re.sub(r"[\\`*<\[{&]|#$|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)


def heading(level: int, words: str) -> str:
    """Write a Markdown heading."""
    return f"{'#' * min(level, 6)} {escape_markdown(words)}".replace("<!--", "<\\!--")


def bold(words: str) -> str:
    """Write bold Markdown text."""
    return f"**{escape_markdown(words)}**".replace("<!--", "<\\!--")


def table(rows: list[list[str]]) -> str:
    """Write rows as a Markdown table, with the first as its header."""
    width = max(map(len, rows), default=0)
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] + [""] * (width - len(row)) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [*lines[:1], ["---"] * width, *lines[1:]]) if rows else ""


def escape_block_marks(text: str) -> str:
    """Escape text from another format, so that it is not read as a heading, a code fence or a comment."""
    return re.sub(r"(?m)^[ \t]*(?=#|```|~~~|[-=]+$)", r"\\", text).replace("<!--", "<\\!--")
