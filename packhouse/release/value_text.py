"""Writes values as text that cannot start a line of a pack, forge a citation or run into the next value."""

import re
from decimal import Decimal
from typing import Any

from packhouse.core.decimal_json import encode

EMPTY = "-"
"""Stands for an empty value in a table."""
LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_needs_quotes = re.compile(r'[\s";\[<\x00-\x1f]|^[{(]|^(?:-|\*\*\*)?$').search
_has_punctuation = re.compile(r"[{}(),=]|:$").search
_MARKUP = re.compile(r"\[(?=\s*\d+\s*\])|<(?=\||/?[^\W\d][\w.:-]*[\s/>])")


def escape_text(text: str) -> str:
    """`[3]` would read as a citation mark, and `</context>` or `<|end|>` could end the block around the pack."""
    return _MARKUP.sub(lambda match: "［" if match[0] == "[" else "‹", text) if "[" in text or "<" in text else text


def quote_text(text: str) -> str:
    return escape_text(LINE_BREAK.sub(r"\\n", encode(text).decode()))


def quote_if_needed(text: str) -> str:
    return quote_text(text) if _needs_quotes(text) else text


def format_value(value: object) -> str:
    if type(value) is str:
        return quote_text(value) if _needs_quotes(value) else value
    if type(value) is int:
        return str(value)
    if type(value) is Decimal and abs(value.adjusted()) < 30:
        return f"{value:f}"
    if isinstance(value, dict):
        return _format_object(value)
    if isinstance(value, list | tuple):
        return _format_list(list(value))
    return escape_text(LINE_BREAK.sub(r"\\n", encode(value).decode()))


def _format_nested(value: object) -> str:
    if value is None:
        return EMPTY
    return quote_text(value) if type(value) is str and _has_punctuation(value) else format_value(value)


def _format_object(value: dict[Any, Any]) -> str:
    """Writes `{city=Leeds zip="LS1 4AP"}`. Objects that are filed under their own ids are written as a list."""
    if value and all(isinstance(item, dict) and name in item.values() for name, item in value.items()):
        return _format_list(list(value.values()))
    pairs = [f"{_format_nested(name)}={_format_nested(item)}" for name, item in value.items() if item is not None]
    return f"{{{' '.join(pairs)}}}"


def _format_list(items: list[Any]) -> str:
    """Writes `(red, blue)`. Objects with the same names share them: `(sku price: mug 4; pot 12)`."""
    first = items[0] if len(items) > 1 else None
    if not (first and all(isinstance(item, dict) and item.keys() == first.keys() for item in items)):
        return f"({', '.join(map(_format_nested, items))})"
    rows = [" ".join([_format_nested(item[name]) for name in first]) for item in items]
    return f"({' '.join(map(_format_nested, first))}: {'; '.join(rows)})"
