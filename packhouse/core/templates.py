"""Fills in templates: `{first_name} {last_name}` from a row, and `${NAME}` from the environment."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache

VARIABLE = re.compile(r"\$\{(\w+)\}")


@lru_cache(maxsize=4096)
def _parts(template: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Split a template into its leading text, and each column with the text that follows it."""
    head, *rest = re.split(r"\{([^{}]+)\}", template)
    return head, tuple(zip(rest[::2], rest[1::2], strict=True))


def placeholders(template: str) -> list[str]:
    """Return the columns that a template uses."""
    return [column for column, _ in _parts(template)[1]]


def fill(template: str, row: Mapping[str, object]) -> str:
    """Fill in a template from a row. An empty column gives empty text, and values are never expanded again."""
    text, parts = _parts(template)
    for column, after in parts:
        text += after if (value := row.get(column)) is None else f"{value}{after}"
    return text


def fill_if_complete(template: str, row: Mapping[str, object]) -> str | None:
    """Fill in a template from a row, or return None if one of its columns is empty."""
    text, parts = _parts(template)
    for column, after in parts:
        if (value := row.get(column)) is None or value == "":
            return None
        text = f"{text}{value}{after}"
    return text


def expand_variables(value: object) -> str:
    """Replace `${NAME}` with environment variables. A variable that is not set stays as it is written."""
    return VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), str(value))
