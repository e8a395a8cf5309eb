"""Reads one file of any format as masked Markdown, with its title and front matter."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import msgspec

from packhouse.core import times
from packhouse.errors import DataError
from packhouse.pipeline.documents.formats import front_matter, markdown
from packhouse.pipeline.documents.formats.symbols import UNREADABLE
from packhouse.pipeline.documents.markup import Converted, normalise
from packhouse.pipeline.documents.outline import title_of

MAX_FILE_BYTES = 100 * 2**20
MAX_CHARACTERS = 10_000_000
_PRIVATE = re.compile("[\ue000-\uf8ff]")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,2})(?: ?日)?")


class ParsedDocument(msgspec.Struct, frozen=True):
    """A document as masked Markdown, with its title and front matter."""

    title: str
    """Empty if the file gives no title."""
    text: str
    effective_from: int | None = None
    record: dict[str, str] = {}
    """The columns that its access rule takes from the front matter."""
    scanned_pages: list[int] = []
    unread: list[str] = []
    """The kinds of content that the text lacks, such as "a chart"."""


def read(
    path: Path, suffix: str, encoding: str, columns: Sequence[str], zone: tzinfo, hide: Callable[[str], str]
) -> ParsedDocument:
    """Read and mask one file. Raises a DataError whose message is written to follow the file's name."""
    converted = _convert(path, suffix, encoding)
    check_length(converted.text)
    text, front = hide(normalise(converted.text)), converted.front_matter
    loose = {re.sub(r"[ -]", "_", str(key).lower()): value for key, value in front.items()}
    effective = _value(loose, "effective_from")
    return ParsedDocument(
        title=hide(" ".join(normalise(_value(loose, "title")).split())) or title_of(text),
        text=text,
        effective_from=_instant(effective, zone) if effective else None,
        record={column: value for column in columns if (value := _value(front, column))},
        scanned_pages=list(converted.scanned_pages),
        unread=_unread(converted),
    )


def read_html(html: str, hide: Callable[[str], str]) -> ParsedDocument:
    """Read and mask the HTML in a source's row."""
    from packhouse.pipeline.documents.formats import html_page

    converted = html_page.to_markdown(html)
    return ParsedDocument("", hide(normalise(converted.text)), unread=_unread(converted))


def _convert(path: Path, suffix: str, encoding: str) -> Converted:
    """Convert a file to Markdown by its suffix. Each parser is imported only when a file needs it."""
    if suffix == ".pdf":
        from packhouse.pipeline.documents.formats import pdf

        return pdf.to_markdown(path)
    if suffix == ".docx":
        from packhouse.pipeline.documents.formats import docx

        return docx.to_markdown(path)
    if suffix == ".pptx":
        from packhouse.pipeline.documents.formats import pptx

        return pptx.to_markdown(path)
    if suffix == ".eml":
        from packhouse.pipeline.documents.formats import eml

        return eml.to_markdown(path)
    if suffix in (".html", ".htm"):
        from packhouse.pipeline.documents.formats import html_page

        return html_page.to_markdown(_decode(path, encoding))
    text, front = front_matter.split(normalise(_decode(path, encoding)))
    return Converted(text if suffix == ".txt" else markdown.clean(text), front)


def _unread(converted: Converted) -> list[str]:
    """List the kinds of content that were not read, including private-use characters, which only
    their font can show.
    """
    has_unknown = UNREADABLE in converted.text or _PRIVATE.search(converted.text)
    return sorted({*converted.unread, *(["some characters"] if has_unknown else [])})


def check_size(size: int) -> None:
    """Raise DataError if a file is over the size limit."""
    if size > MAX_FILE_BYTES:
        raise DataError("it is over the limit of 100 MiB for a file. Split or `exclude` it.")


def check_length(text: str) -> None:
    """Raise DataError if a document's text is over the length limit."""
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


def _value(front: Mapping[str, Any], key: str) -> str:
    value = front.get(key, "")
    if not isinstance(value, str):
        raise DataError(f"`{key}` in its front matter must be one value, not a list or a mapping.")
    return "" if value in ("~", "null", "Null", "NULL") else value.strip()


def _instant(text: str, zone: tzinfo) -> int:
    padded = _YEAR_FIRST.sub(lambda day: "{}-{:02}-{:02}".format(*map(int, day.groups())), text, count=1)
    try:
        at = times.parse(padded, zone)
        times.to_datetime(at)
    except (ValueError, OverflowError):
        raise DataError(f"effective_from is {text!r}. Write a date such as 2025-01-31, or an RFC 3339 time.") from None
    return at
