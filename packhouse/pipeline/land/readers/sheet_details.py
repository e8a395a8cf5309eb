"""Reads the number formats, hidden rows and formulas of an xlsx sheet. calamine returns only the stored values."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from packhouse.pipeline.land.readers import number_formats
from packhouse.pipeline.land.readers.number_formats import NumberFormat

_WORTH_PARSING = re.compile(rb"""hidden=["'][1t]| t=["']e["']|<(?:\w+:)?f[ >/]""")
DAMAGE = (BadZipFile, etree.XMLSyntaxError, KeyError)
"""The errors that `read` raises if a part of the file is broken or missing."""
_TRUE = ("1", "true")


@dataclass
class SheetDetails:
    """A sheet's formats, hidden rows and columns, and error cells. Rows count from 1, and columns from 0."""

    formats: dict[int, dict[int, NumberFormat]] = field(default_factory=lambda: defaultdict(dict))
    """The number formats, by column and then by row."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    errors: list[tuple[int, int]] = field(default_factory=list)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    """The row and column of each formula that has no stored result."""


def read(path: Path, sheet_name: str) -> SheetDetails:
    """Read one sheet's details from the XML inside an xlsx file."""
    details = SheetDetails()
    with ZipFile(path) as book:
        workbook = next(part for kind, part in _links(book, "").values() if kind == "officeDocument")
        links = _links(book, workbook)
        sheet = next(one for one in _xml(book, workbook).iter("{*}sheet") if one.get("name") == sheet_name)
        part = next(links[value][1] for name, value in sheet.items() if name.endswith("}id"))
        formats = next((_formats(_xml(book, styles)) for kind, styles in links.values() if kind == "styles"), {})
        if formats or _mentions_any(book, part):
            with book.open(part) as file:
                _scan(etree.iterparse(file, tag=("{*}row", "{*}col"), resolve_entities=False), formats, details)
    return details


def _xml(book: ZipFile, part: str) -> Any:
    return etree.fromstring(book.read(part), etree.XMLParser(resolve_entities=False))


def _links(book: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Return the kind and name of each part of the archive that this part refers to, by relationship id."""
    folder, name = posixpath.split(part)
    return {
        link.get("Id"): (
            posixpath.basename(link.get("Type")),
            posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/"),
        )
        for link in _xml(book, posixpath.join(folder, "_rels", f"{name}.rels")).iter("{*}Relationship")
    }


def _formats(styles: Any) -> dict[str, NumberFormat]:
    """Return the number formats that change a value's meaning, by style number."""
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    parsed = (number_formats.parse(codes.get(one.get("numFmtId"), "")) for one in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): one for number, one in enumerate(parsed) if one}


def _mentions_any(book: ZipFile, part: str) -> bool:
    """Search a part's bytes for markers. That is much faster than parsing, and most exports have none."""
    with book.open(part) as file:
        tail = b""
        while chunk := file.read(1 << 20):
            if _WORTH_PARSING.search(tail + chunk):
                return True
            tail = chunk[-32:]
    return False


def _scan(elements: Iterator[tuple[str, Any]], formats: dict[str, NumberFormat], details: SheetDetails) -> None:
    row = 0
    for _, element in elements:
        if element.tag.endswith("col"):
            if element.get("hidden") in _TRUE:
                details.hidden_columns.append(range(int(element.get("min")) - 1, int(element.get("max"))))
            continue
        row, column = int(element.get("r") or row + 1), -1
        if element.get("hidden") in _TRUE:
            details.hidden_rows.append(row)
        for cell in element.iterchildren("{*}c"):
            column = _column(reference) if (reference := cell.get("r")) else column + 1
            if number_format := formats.get(cell.get("s", "0")):
                details.formats[column][row] = number_format
            if (kind := cell.get("t")) == "e":
                details.errors.append((row, column))
            elif (
                kind not in ("str", "inlineStr")
                and len(cell)
                and cell[0].tag.endswith("f")
                and not cell.findtext("{*}v")
            ):
                details.uncomputed.append((row, column))
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _column(reference: str) -> int:
    """Return a cell reference's column index: 0 for A7, and 26 for AA7."""
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
