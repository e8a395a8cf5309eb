"""Converts a PDF to Markdown.

A PDF holds only positioned letters, so paragraphs and headings are inferred from layout.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium
from liteparse import LiteParse, ParseError
from liteparse.types import ParsedPage
from pypdfium2 import raw

from packhouse.errors import DataError
from packhouse.pipeline.documents.clause_numbers import label_of, looks_like_heading
from packhouse.pipeline.documents.formats import ocr
from packhouse.pipeline.documents.formats.pdf_tables import Table, arrange
from packhouse.pipeline.documents.formats.pdf_words import Word, lines_of
from packhouse.pipeline.documents.formats.symbols import bullet
from packhouse.pipeline.documents.markup import HAN, Converted, bold, escape_block_marks, heading, table

MAX_PAGES = 5000
_PAGES_AT_ONCE = 200
_WIDE = f"{HAN}\u3000-\u303f\uff00-\uffef"
_BULLET = re.compile(r"^(?:[•◦▪■●○◆➢❖✓✔✗✘☐☑☒\ue000-\uf8ff\U000f0000-\U0010ffff]|\ufffd(?= )|[§o—–-] (?!\d))\s*")
_ITEM = re.compile(r"- |\(?\w{1,3}\) |（\w{1,3}）|[a-z]\. [A-Z]")
_CLOSED = re.compile(r"[.:;!?。：；！？][\"”’)）⁰¹²³⁴-⁹]{0,2}$|\.{4}\s*\w{1,4}$")
_PAGE_NUMBER = re.compile(r"\d{1,6}")
_SPREAD = re.compile(f"[{_WIDE}](?: [{_WIDE}]){{4,}}")
_BROKEN_WORD = re.compile(r"(?<![\w-])([\w-]*\w)-\n(\w+)")
_PREFIXES = {"anti", "cross", "half", "non", "self", "third", "well"}
"""Prefixes that always keep their hyphen, even at the end of a line."""


class _Line(NamedTuple):
    """One line of text, or one table, with its position and font."""

    text: str
    page: int
    left: float
    right: float
    y: float
    """The distance from the top of the page."""
    size: float
    bold: bool
    in_margin: bool
    rows: tuple[tuple[str, ...], ...] = ()
    """If this is a table: its rows, with each cell as a list of lines."""


def to_markdown(path: Path) -> Converted:
    """Convert a PDF file to Markdown."""
    lines: list[_Line] = []
    scanned, unread, content = [], set[str](), path.read_bytes()
    try:
        with pdfium.PdfDocument(content) as document:
            pages = len(document)
            if pages > MAX_PAGES:
                raise DataError(f"it is over the limit of {MAX_PAGES:,} pages. Split or `exclude` it.")
            for page, layout in zip(document, _layouts(content, pages), strict=True):
                found = [_line(part, layout) for part in arrange(lines_of(page, layout, unread), layout)]
                covered = _share_of_pictures(page)
                if _is_scan(found, layout, covered):
                    if ocr.is_installed() and (recognised := ocr.lines_of(page, unread)):
                        found = [_line(part, layout) for part in arrange(recognised, layout)]
                    else:
                        scanned.append(layout.page_num)
                elif covered > 0.05:
                    unread.add("a picture")
                lines += found
                page.close()
    except (pdfium.PdfiumError, ParseError) as error:
        raise DataError(f"{error} Save it again as a PDF with no password, or `exclude` it.") from None
    text = "\n\n".join(_blocks(_without_headers_and_footers(lines, pages), pages)) if lines else ""
    return Converted(text, unread=unread, scanned_pages=scanned)


def _layouts(content: bytes, pages: int) -> Iterator[ParsedPage]:
    """Yield LiteParse's tables, drawn lines, form fields and annotations for each page."""
    for first in range(1, pages + 1, _PAGES_AT_ONCE):
        parser = LiteParse(
            target_pages=f"{first}-{min(first + _PAGES_AT_ONCE - 1, pages)}",
            max_pages=MAX_PAGES,
            ocr_enabled=False,  # it would download models
            quiet=True,
            keep_headers_footers=True,
            skip_diagonal_text=True,
            extract_links=False,
            extract_blocks=True,
            extract_vector_graphics=True,
            extract_form_fields=True,
            extract_annotations=True,
        )
        yield from parser.parse(content).pages


def _share_of_pictures(page: pdfium.PdfPage) -> float:
    boxes = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return float(area / (page.get_width() * page.get_height() or 1))


def _is_scan(lines: list[_Line], layout: ParsedPage, covered: float) -> bool:
    """Return whether a page is a picture or outlined letters, with no text except a page number or a stamp in the
    margin.
    """
    if not lines:
        shapes = layout.vector_graphics.shapes if layout.vector_graphics else ()
        return covered > 0 or any(shape.has_curve for shape in shapes)
    return covered > 0.5 and all(line.in_margin for line in lines)


def _text(words: list[Word]) -> str:
    text = _SPREAD.sub(lambda spread: spread[0].replace(" ", ""), " ".join(word.text for word in words))
    return re.sub(r" [\ue000-\uf8ff] ", " • ", text)


def _line(part: list[Word] | Table, page: ParsedPage) -> _Line:
    words = part.words() if isinstance(part, Table) else part
    first, last, text = words[0], words[-1], _text(words)
    left, right = min(word.left for word in words), max(word.right for word in words)
    if isinstance(part, Table):
        rows = tuple(tuple("\n".join(map(_text, cell)) for cell in row) for row in part.rows if any(row))
        return _Line(text, page.page_num, left, right, first.baseline, first.size, first.bold, False, rows)
    is_close = len(text) > 3 and abs(first.size - last.size) < first.size / 4
    size = min(first.size, last.size) if is_close else first.size
    in_margin = not 0.14 < first.baseline / (page.height or 1) < 0.88
    text = _BULLET.sub(lambda sign: bullet(sign[0].strip()) + " ", text)
    return _Line(text, page.page_num, left, right, first.baseline, size, first.bold and last.bold, in_margin)


def _body_size(lines: list[_Line]) -> float:
    sizes = Counter[float]()
    for line in lines:
        sizes[line.size] += 1 if line.rows else len(line.text)
    return sizes.most_common(1)[0][0]


def _without_headers_and_footers(lines: list[_Line], pages: int) -> list[_Line]:
    """Remove page headers and footers: lines that repeat at the same height, differing only in the page number."""

    def signs(line: _Line) -> Iterator[tuple[object, ...]]:
        yield round(line.y / 4), line.text
        if not (label := label_of(line.text)) or label.kind == "decimal":
            for number in _PAGE_NUMBER.finditer(line.text):
                yield *shape(line), int(number[0]) - line.page

    def shape(line: _Line) -> tuple[int, str]:
        return round(line.y / 4), re.sub(r"\b[ivx]+\b|[\d\s]", "", line.text)

    # A sentence in the type of the body may say something about its own page, however often it comes.
    body = _body_size(lines)
    margins = [line for line in lines if line.in_margin and not (line.size >= body and line.text[-1] in ".。!")]
    seen = defaultdict(set)
    for line in margins:
        for sign in signs(line):
            seen[sign].add(line.page)
    enough = max(2, min(pages / 3, 5))
    running = {line for line in margins if any(len(seen[sign]) >= enough for sign in signs(line))}
    shapes = {shape(line) for line in running}
    running.update(line for line in margins if re.search(r"^[ivx]+\b|\b[ivx]+$", line.text) and shape(line) in shapes)
    # Nothing but headers stands above a header, and nothing but footers below a footer.
    heights = defaultdict(list)
    for line in lines:
        if line not in running:
            heights[line.page].append(line.y)
    extents = {page: (min(own) + 2, max(own) - 2) for page, own in heights.items()}
    running = {line for line in running if not (own := extents.get(line.page)) or not own[0] < line.y < own[1]}
    return [line for line in lines if line not in running] or lines


def _blocks(lines: list[_Line], pages: int) -> Iterator[str]:
    body = _body_size(lines)
    vocabulary = set(re.findall(r"\w+(?:-\w+)*", " ".join(re.sub(r"\S+-$", "", line.text) for line in lines).lower()))
    paragraphs = [
        (group[0], _joined("\n".join(line.text for line in group), vocabulary), all(line.bold for line in group))
        for group in _paragraphs(_with_tables_joined(lines), body)
    ]
    names = [first for first, text, _ in paragraphs if looks_like_heading(text) and text[0] != "-" and not first.rows]
    large = [first for first in names if first.size > body * 1.1]
    title = max((line for line in large if line.page == lines[0].page), key=lambda line: line.size, default=None)
    if sum(line.size >= title.size for line in large if title) > 1:
        title = None
    # The sizes of a cover page say nothing about the levels of the body.
    has_cover = pages > 2 and all(len(text) < 150 for first, text, _ in paragraphs if first.page == 1)
    places = Counter((line.size, round(line.y)) for line in large)
    has_cover &= not any(places[line.size, round(line.y)] > 1 for line in large if line.page == 1)
    headings = {line for line in large if line is not title and not (has_cover and line.page == 1)}
    levels = {line.size for line in headings}
    if title:
        yield from (heading(1, text) for first, text, _ in paragraphs if first is title)
    for first, text, is_bold in paragraphs:
        if first is title:
            continue
        if first.rows:
            yield table([[_joined(cell, vocabulary) for cell in row] for row in first.rows])
        elif first in headings:
            yield heading(2 + sum(size > first.size for size in levels), text)
        else:
            yield (
                bold(text)
                if is_bold and looks_like_heading(text) and not text.startswith("- ")
                else escape_block_marks(text)
            )


def _with_tables_joined(lines: list[_Line]) -> list[_Line]:
    """Join a table that continues over a page break into one table with one header."""
    joined = lines[:1]
    for last, line in pairwise(lines):
        earlier = joined[-1].rows
        if earlier and line.rows and line.page == last.page + 1 and len(line.rows[0]) == len(earlier[0]):
            repeats_header = line.rows[0] == earlier[0]
            if repeats_header or (abs(line.left - last.left) < 3 and not line.bold):
                joined[-1] = joined[-1]._replace(rows=earlier + line.rows[repeats_header:])
                continue
        joined.append(line)
    return joined


def _paragraphs(lines: list[_Line], body: float) -> Iterator[list[_Line]]:
    edges: dict[int, float] = defaultdict(float)
    for line in lines:
        for column in (-1, 0, 1):
            edges[int(line.left // 50) + column] = max(edges[int(line.left // 50) + column], line.right)
    steps = sorted(
        two.y - one.y for one, two in pairwise(lines) if one.size == two.size == body and two.y - one.y > body / 2
    )
    leading = steps[len(steps) // 4] / body if steps else 1.2

    group = [lines[0]]
    for line in lines[1:]:
        last = group[-1]
        word = re.match(rf"[^\s{_WIDE}]*", line.text)
        room = edges[int(last.left // 50)] - last.right
        full = room < last.size * (3 + 0.6 * len(word[0] if word else ""))
        closed = _CLOSED.search(last.text)
        apart = line.page == last.page and line.y - last.y > leading * max(line.size, body) * 1.25
        opens = _ITEM.match(line.text) or (
            label_of(line.text) and (closed or not full or looks_like_heading(last.text))
        )
        mid_sentence = not closed and not last.bold and line.text[0].islower()
        runs_on = mid_sentence or (not apart and (full or (not closed and last.size > body * 1.4)))
        restyled = abs(line.size - last.size) > 0.08 * last.size or (closed and line.bold != last.bold)
        next_column = closed and line.page == last.page and line.y < last.y
        if opens or restyled or next_column or line.rows or last.rows or not runs_on:
            yield group
            group = []
        group.append(line)
    yield group


def _joined(lines: str, vocabulary: set[str]) -> str:
    """Join lines into one. The document's vocabulary decides whether a hyphen at a line's end is part of the word."""

    def mended(broken: re.Match[str]) -> str:
        start, end = broken[1].lower(), broken[2].lower()
        is_word = start.isalpha() and broken[2].isalpha() and (broken[2].islower() or broken[1].isupper())
        is_compound = start in _PREFIXES or f"{start}-{end}" in vocabulary or (len(start) > 3 and start in vocabulary)
        is_broken = is_word and (start + end in vocabulary or not is_compound) and len(start) > 1
        return broken[1] + ("" if is_broken and not re.search(f"[{HAN}]", broken[0]) else "-") + broken[2]

    return re.sub(rf"(?<=[{_WIDE}])\n|\n(?=[{_WIDE}])", "", _BROKEN_WORD.sub(mended, lines)).replace("\n", " ")
