"""One file, of any format, as masked Markdown with its title and front matter."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from packhouse import times
from packhouse.documents.markup import normalise
from packhouse.documents.outline import title_of
from packhouse.errors import DataError

MAX_FILE_BYTES = 100 * 2**20
MAX_CHARACTERS = 10_000_000
_FRONT_MATTER = re.compile(
    r"---\n(?=(?:#.*\n|\n)*+[ \"']*\w[\w .-]*[\"']?:|---)((?s:.*?))(?:(^---$|^\.\.\.$)|\Z)", re.MULTILINE
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,2})(?: ?日)?")


class Read(msgspec.Struct, frozen=True):
    title: str
    """Empty where the file states none."""
    text: str
    effective_from: int | None = None
    record: dict[str, str] = {}
    """The columns that its access rule takes from the front matter."""
    scanned_pages: list[int] = []


def read(
    path: Path, suffix: str, encoding: str, columns: Sequence[str], zone: tzinfo, hide: Callable[[str], str]
) -> Read:
    """Raises a DataError whose message follows the file's name."""
    front: Mapping[str, Any] = {}
    scanned: list[int] = []
    if suffix == ".pdf":
        from packhouse.documents import pdf

        text, scanned = pdf.to_markdown(path)
    elif suffix == ".docx":
        from packhouse.documents import word

        text = word.to_markdown(path)
    elif suffix in (".html", ".htm"):
        from packhouse.documents import web

        text, front = web.to_markdown(_decode(path, encoding))
    else:
        text, front = _part_front_matter(normalise(_decode(path, encoding)))
    check_length(text)
    text = hide(normalise(text))
    loose = {re.sub(r"[ -]", "_", str(key).lower()): value for key, value in front.items()}
    effective = _value(loose, "effective_from")
    return Read(
        title=hide(" ".join(normalise(_value(loose, "title")).split())) or title_of(text),
        text=text,
        effective_from=_instant(effective, zone) if effective else None,
        record={column: value for column in columns if (value := _value(front, column))},
        scanned_pages=scanned,
    )


def read_html(html: str, hide: Callable[[str], str]) -> Read:
    """The text of a row."""
    from packhouse.documents import web

    return Read("", hide(normalise(web.to_markdown(html)[0])))


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError("it is over the limit of 100 MiB for a file. Split or `exclude` it.")


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise DataError(f"its text is over the limit of {MAX_CHARACTERS:,} characters. Split it.")


def _decode(path: Path, encoding: str) -> str:
    advice = "Save it as UTF-8, or set the collection's `encoding`, such as gb18030, cp1252 or utf-16."
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeError:
        raise DataError(f"it is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise DataError(f"it holds NUL characters, so it is damaged or not {encoding} text. {advice}")
    check_length(text)
    return text


def _part_front_matter(text: str) -> tuple[str, Mapping[str, Any]]:
    match = _FRONT_MATTER.match(text)
    if not match:
        return text, {}
    if not match[2]:
        raise DataError("its front matter never ends. Put a line of --- below it.")
    try:
        # The base loader leaves every value as text, so `007` and `NO` reach access rules as they were typed.
        front = YAML(typ="base").load(match[1]) or {}
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise DataError(
            f"{f'line {mark.line + 2} of ' if mark else ''}its front matter is not YAML. "
            "Give each key once, and put quotes around a value that holds ': '."
        ) from None
    if not isinstance(front, dict):
        raise DataError("its front matter is not YAML. Write `key: value`, with a space after the colon.")
    return text[match.end() :], front


def _value(front: Mapping[str, Any], key: str) -> str:
    value = front.get(key, "")
    if not isinstance(value, str):
        raise DataError(f"`{key}` in its front matter must be one value, not a list or a mapping.")
    return "" if value in ("~", "null", "Null", "NULL") else value.strip()


def _instant(text: str, zone: tzinfo) -> int:
    padded = _YEAR_FIRST.sub(lambda day: "{}-{:02}-{:02}".format(*map(int, day.groups())), text, count=1)
    try:
        at = times.parse(padded, zone)
        times.moment(at)
    except (ValueError, OverflowError):
        raise DataError(f"effective_from is {text!r}. Write a date such as 2025-01-31, or an RFC 3339 time.") from None
    return at
