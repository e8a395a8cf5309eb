"""Reads the YAML or TOML front matter at the top of a text file."""

import re
import tomllib
from collections.abc import Mapping
from datetime import date
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from packhouse.errors import DataError

_YAML = re.compile(
    r"---\n(?=(?:#.*\n|\n)*+[ \"']*\w[\w .-]*[\"']?:|---)((?s:.*?))(?:(^---$|^\.\.\.$)|\Z)", re.MULTILINE
)
_TOML = re.compile(r"\+\+\+\n((?s:.*?))(?:(^\+\+\+$)|\Z)", re.MULTILINE)


def split(text: str) -> tuple[str, Mapping[str, Any]]:
    """Return the text below the front matter, and the front matter's keys. Single values are returned as text."""
    match = _YAML.match(text) or _TOML.match(text)
    if not match:
        return text, {}
    if not match[2]:
        raise DataError(f"its front matter never ends. Put a line of {text[:3]} below it.")
    return text[match.end() :], _yaml(match[1]) if match.re is _YAML else _toml(match[1])


def _yaml(block: str) -> Mapping[str, Any]:
    try:
        # The base loader leaves every value as text, so `007` and `NO` reach access rules as they were typed.
        front = YAML(typ="base").load(block) or {}
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise DataError(
            f"{f'line {mark.line + 2} of ' if mark else ''}its front matter is not YAML. "
            "Give each key once, and put quotes around a value that holds ': '."
        ) from None
    if not isinstance(front, dict):
        raise DataError("its front matter is not YAML. Write `key: value`, with a space after the colon.")
    return front


def _toml(block: str) -> Mapping[str, Any]:
    try:
        front = tomllib.loads("\n" + block, parse_float=str)  # the line break makes an error's line the file's own
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f'its front matter is not TOML: {error}. Write `key = "value"`.') from None
    return {key: _as_text(value) for key, value in front.items()}


def _as_text(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, int) else value
