"""The base class, field types and error helpers that the models of `packhouse.yml` share."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    model_validator,
)
from pydantic_core import PydanticCustomError

from packhouse.errors import suggest

KeyPath = tuple[str | int, ...]
"""The keys and list indexes that lead to a value in `packhouse.yml`."""

NO_VALUE = "this has no value. Fill it in, or remove the key. Put quotes around NULL, ~ or a comma, where that is meant"
_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_NEVER_BLANK = ("access", "auth", "fields", "embedding", "decimal")
"""Keys that must not be left empty, because falling back to the default could widen access or change the data."""
_OTHER_WORDS = {"file": "path", "folder": "path", "sheet": "table", "query": "sql", "sep": "delimiter"}
_OTHER_WORDS |= {"id": "key", "primary_key": "key", "columns": "fields", "name": "type", "table": "source"}
"""What other tools call a key."""


class Section(BaseModel):
    """The base class of every model in `packhouse.yml`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        known.sort(key=lambda name: name not in cls.__annotations__)  # its own keys before the inherited
        if isinstance(given, str | int | float | list):
            raise config_error(
                f"this should hold keys and values, such as {{{known[0]}: …}}. The keys are {', '.join(known)}"
            )
        for key, value in given.items() if isinstance(given, Mapping) else ():
            if key not in known:
                word, colon, _ = str(key).replace("：", ":").partition(":")
                if colon:  # the rest is a value, which may hold a password
                    raise config_error("write a plain colon and a space between a key and its value", word)
                meant = _OTHER_WORDS[word] if _OTHER_WORDS.get(word) in known else word
                raise config_error(f"unknown key. {suggest(meant, known)}", word)
            if value is None and key in _NEVER_BLANK:
                raise config_error(NO_VALUE, key)
        return given


def shorthand_schema(*types: str, **constraints: Any) -> ConfigDict:
    """Add a section's shorthand forms to its JSON Schema, so that editors accept them."""
    return ConfigDict(json_schema_extra={"type": ["object", *types], **constraints})


def config_error(problem: str, *below: str | int) -> PydanticCustomError:
    """Make a validation error for the key at the path `below`, relative to the section that raises it."""
    return PydanticCustomError("workspace", "{problem}", {"problem": problem, "below": below})


def format_key_path(path: KeyPath) -> str:
    """Format a key path for a message, as in `relations[0].source`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def matching_pattern(pattern: str, advice: str) -> AfterValidator:
    """Make a validator that rejects text that does not match. It never quotes the text, which may hold a password."""

    def check(given: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, given if isinstance(given, str) else given.get_secret_value()):
            raise config_error(advice)
        return given

    return AfterValidator(check)


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text):
        raise config_error(f"{text!r} is no name: use up to 64 letters, digits, '_', '-' and '.'")
    return text


def _duration(given: object) -> timedelta:
    if isinstance(given, timedelta):
        return given
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([wdhms])", str(given))
    seconds = float(match[1]) * _UNITS[match[2]] if match else 0
    if not 0 < seconds < timedelta.max.total_seconds():
        raise config_error(f"{given!r} is no duration: write a number above 0 and one of s, m, h, d, w, such as 48h")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Format a duration as in `packhouse.yml`: in hours up to three days, and in days beyond that."""
    seconds = duration.total_seconds()
    units = "dhm" if seconds > 3 * _UNITS["d"] else "hm"
    unit = next((unit for unit in units if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.12g}{unit}"


def _listed(given: object) -> object:
    return [given] if isinstance(given, str | int) else given


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise config_error("unknown encoding. Use a name such as utf-8, gbk, windows-1252 or utf-16") from None
    return name


Encoding = Annotated[str, AfterValidator(_encoding)]
Name = Annotated[str, AfterValidator(_name)]
Token = Annotated[
    SecretStr, matching_pattern(r"\s*[!-~]*\s*", "a key holds no spaces, line breaks or characters outside ASCII")
]
Duration = Annotated[
    timedelta, BeforeValidator(_duration, json_schema_input_type=str), PlainSerializer(format_duration)
]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
"""One string or a list of strings."""
Key = Annotated[Texts, Field(min_length=1)]
"""The column, or the list of columns, that identifies a row."""
Trust = Literal["reviewed", "entered", "extracted"]
