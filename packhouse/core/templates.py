"""Fills in templates: `{first_name} {last_name}` from a row, and `${NAME}` from the environment."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache

_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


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


def expand_variables(value: object, when_unset: str | None = None) -> str:
    """Replace `${NAME}` and `${NAME:-default}`. As in a shell, the default also replaces an empty variable.

    A variable that is not set and has no default becomes `when_unset`, or else stays as it is written.
    """

    def replacement(match: re.Match[str]) -> str:
        given = os.environ.get(match["name"])
        if match["default"] is not None:
            return given or match["default"]
        return (when_unset or match[0]) if given is None else given

    return _VARIABLE.sub(replacement, str(value))


def unset_variables(text: str) -> list[str]:
    """List the variables in the text that are not set and have no default."""
    needed = (match["name"] for match in _VARIABLE.finditer(text) if match["default"] is None)
    return [name for name in needed if name not in os.environ]
