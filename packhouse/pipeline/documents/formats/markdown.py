"""Removes the parts of a Markdown file that a reader of the rendered page would not take as its text."""

import re
from typing import Any

from packhouse.pipeline.documents.markup import CODE
from packhouse.pipeline.documents.outline import parser

# `3~~5 days` is a range, so tildes after a digit open nothing.
_CODE_OR_STRUCK = re.compile(
    rf"{CODE}|(?<![~\d\\])~~(?=[^\s~])(?:(?!\n\n)[^~]|~(?!~))++(?<=\S)~~(?!~)[ ]?"
    r"|<(?P<tag>del|s|strike)(?:[ ][^<>]*)?>(?:(?!<(?P=tag)\b).)*?</(?P=tag)>[ ]?",
    re.DOTALL | re.MULTILINE,
)
_CODE_OR_REFERENCE = re.compile(
    rf"{CODE}|(?<![\w\]\\])\[(?P<words>[^\[\]]+)\](?:\[(?P<label>[^\[\]]*)\])?(?![(\[])", re.DOTALL | re.MULTILINE
)
_ADDRESS = re.compile(r"[a-z]+:|[./#]|[\w%/-]+\.[a-z]{2,}")


def clean(text: str) -> str:
    """Drop struck text, and move each link definition's address to the links that use it."""
    text = _CODE_OR_STRUCK.sub(_without_struck, text)
    return _inline_links(text) if "]:" in text else text


def _without_struck(match: re.Match[str]) -> str:
    if match["code"]:
        return match[0]
    follows_space = match.start() == 0 or match.string[match.start() - 1].isspace()
    return " " if match[0].endswith(" ") and not follows_space else ""


def _inline_links(text: str) -> str:
    found: dict[str, Any] = {}
    parser().parse(text, found)
    # A footnote or `[Note]: Unpaid` has the form of a definition too, and is text.
    definitions = {
        label: definition
        for label, definition in found.get("references", {}).items()
        if not label.startswith("^") and _ADDRESS.match(definition["href"])
    }
    dropped = {line for definition in definitions.values() for line in range(*definition["map"])}

    def inline(match: re.Match[str]) -> str:
        definition = (
            None if match["code"] else definitions.get(" ".join((match["label"] or match["words"]).upper().split()))
        )
        return f"[{match['words']}]({definition['href']})" if definition else match[0]

    kept = "\n".join(line for number, line in enumerate(text.split("\n")) if number not in dropped)
    return _CODE_OR_REFERENCE.sub(inline, kept)
