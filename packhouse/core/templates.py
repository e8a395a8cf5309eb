"""Text such as `{first_name} {last_name}`, filled from a row, and `${NAME}`, filled from the environment."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache

VARIABLE = re.compile(r"\$\{(\w+)\}")


@lru_cache(maxsize=4096)
def _parts(template: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The text before the first column, and then each column with the text after it."""
    head, *rest = re.split(r"\{([^{}]+)\}", template)
    return head, tuple(zip(rest[::2], rest[1::2], strict=True))


def placeholders(template: str) -> list[str]:
    """The columns that a template names."""
    return [column for column, _ in _parts(template)[1]]


def fill(template: str, row: Mapping[str, object]) -> str:
    """The template with its columns' values, and nothing for an empty one. A value is never read as a template."""
    text, parts = _parts(template)
    for column, after in parts:
        text += after if (value := row.get(column)) is None else f"{value}{after}"
    return text


def fill_if_complete(template: str, row: Mapping[str, object]) -> str | None:
    """None where one of the template's columns is empty."""
    text, parts = _parts(template)
    for column, after in parts:
        if (value := row.get(column)) is None or value == "":
            return None
        text = f"{text}{value}{after}"
    return text


def expand_variables(value: object) -> str:
    """A value of `packhouse.yml` as text. A variable that is not set stays as it is written."""
    return VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), str(value))
