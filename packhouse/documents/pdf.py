"""A PDF as Markdown. The format knows only placed letters, so paragraphs and headings are read from the layout."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from packhouse.documents.markup import HAN, Converted, literal
from packhouse.documents.numbering import is_name, label_of
from packhouse.errors import DataError

MAX_PAGES = 5000
_WIDE = f"{HAN}\u3000-\u303f\uff00-\uffef"
_BULLET = re.compile(r"^(?:[•◦▪■●○◆□☐\ue000-\uf8ff\U000f0000-\U0010ffff]|[§o—–-] (?!\d))\s*")
_ITEM = re.compile(r"- |\(?\w{1,3}\) |（\w{1,3}）")
_CLOSED = re.compile(r"[.:;!?。：；！？][\"”’)）]?$|\.{4}\s*\w{1,4}$")
_PAGE_NUMBER = re.compile(r"\d{1,6}")
_LOOKALIKES = re.compile("[\u2f00-\u2fdf\ufb00-\ufb06]")
_SPREAD = re.compile(f"[{_WIDE}](?: [{_WIDE}]){{4,}}")
_SOFT_HYPHEN = "\x02"
"""What PDFium gives for a hyphen at the end of a line."""


class _Line(NamedTuple):
    text: str
    page: int
    left: float
    right: float
    y: float
    size: float
    bold: bool
    in_margin: bool


def to_markdown(path: Path) -> Converted:
    """The text, and the numbers of the pages that hold a picture and no text."""
    lines: list[_Line] = []
    pictured = []
    try:
        with pdfium.PdfDocument(path) as document:
            pages = len(document)
            if pages > MAX_PAGES:
                raise DataError(f"it is over the limit of {MAX_PAGES:,} pages. Split or `exclude` it.")
            for number, page in enumerate(document, 1):
                lines += _lines(page, number)
                if any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                    pictured.append(number)
                page.close()
    except pdfium.PdfiumError as error:
        raise DataError(f"{error} Save it again as a PDF with no password, or `exclude` it.") from None
    lines = _without_running_lines(lines, pages)
    readable = {line.page for line in lines}
    text = "\n\n".join(_blocks(lines, pages)) if lines else ""
    return Converted(text, scanned_pages=[page for page in pictured if page not in readable])


def _lines(page: pdfium.PdfPage, number: int) -> Iterator[_Line]:
    letters = page.get_textpage()
    codes = (raw.FPDFText_GetUnicode(letters, index) for index in range(letters.count_chars()))
    text = "".join(chr(code) if code < 0x110000 else " " for code in codes)
    _, bottom, _, top = page.get_bbox()
    # A glyph that its font maps to no character is NUL. Alone at the start of a line, it is a bullet.
    text = re.sub(r"(?m)^\x00(?=[ \t]+\w)", "•", text).replace("\x00", " ")
    for match in re.finditer(r"\S(?:[^\r\n]*\S)?", text):
        first, last = match.start(), match.end() - 1
        left, y, _, _ = letters.get_charbox(first, loose=True)
        (size, bold), (last_size, last_bold) = _font(letters, first), _font(letters, last)
        # Letters beyond U+FFFF come as surrogate pairs.
        words = match[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace(_SOFT_HYPHEN, "-")
        words = _LOOKALIKES.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), " ".join(words.split()))
        words = _SPREAD.sub(lambda spread: spread[0].replace(" ", ""), words)
        words = re.sub(r" [\ue000-\uf8ff] ", " • ", words)
        right = letters.get_charbox(last, loose=True)[2]
        in_margin = not 0.12 < (y - bottom) / ((top - bottom) or 1) < 0.86
        size = min(size, last_size) if len(words) > 3 and abs(size - last_size) < size / 4 else size
        yield _Line(_BULLET.sub("- ", words), number, left, right, y, size, bold and last_bold, in_margin)


def _font(letters: pdfium.PdfTextPage, index: int) -> tuple[float, bool]:
    """The size on the page, as some writers set every font at 1 and scale it, and whether it is bold."""
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(256)
    raw.FPDFText_GetMatrix(letters, index, matrix)
    raw.FPDFText_GetFontInfo(letters, index, name, len(name), None)
    size = abs(raw.FPDFText_GetFontSize(letters, index)) * math.hypot(matrix.c, matrix.d)
    return round(size * 2) / 2 or 1.0, b"bold" in name.value.lower()


def _without_running_lines(lines: list[_Line], pages: int) -> list[_Line]:
    """Headers and footers come again at the same height, changed by nothing but a number that counts the pages."""

    def signs(line: _Line) -> Iterator[tuple[object, ...]]:
        yield round(line.y / 4), line.text
        if not (label := label_of(line.text)) or label.kind == "decimal":
            for number in _PAGE_NUMBER.finditer(line.text):
                yield *shape(line), int(number[0]) - line.page

    def shape(line: _Line) -> tuple[int, str]:
        return round(line.y / 4), re.sub(r"\b[ivx]+\b|[\d\s]", "", line.text)

    margins = [line for line in lines if line.in_margin]
    seen = defaultdict(set)
    for line in margins:
        for sign in signs(line):
            seen[sign].add(line.page)
    enough = max(2, min(pages / 3, 5))
    running = {line for line in margins if any(len(seen[sign]) >= enough for sign in signs(line))}
    shapes = {shape(line) for line in running}
    running.update(line for line in margins if re.search(r"^[ivx]+\b|\b[ivx]+$", line.text) and shape(line) in shapes)
    return [line for line in lines if line not in running] or lines


def _blocks(lines: list[_Line], pages: int) -> Iterator[str]:
    sizes = Counter[float]()
    for line in lines:
        sizes[line.size] += len(line.text)
    body = sizes.most_common(1)[0][0]
    paragraphs = [(group[0], _joined(group), all(line.bold for line in group)) for group in _paragraphs(lines, body)]
    large = [first for first, text, _ in paragraphs if first.size > body * 1.1 and is_name(text) and text[0] != "-"]
    title = max((line for line in large if line.page == lines[0].page), key=lambda line: line.size, default=None)
    if sum(line.size >= title.size for line in large if title) > 1:
        title = None
    # The sizes of a cover page say nothing about the levels of the body.
    has_cover = pages > 2 and all(len(text) < 150 for first, text, _ in paragraphs if first.page == 1)
    headings = {line for line in large if line is not title and not (has_cover and line.page == 1)}
    levels = {line.size for line in headings}
    if title:
        yield from (f"# {text}" for first, text, _ in paragraphs if first is title)
    for first, text, bold in paragraphs:
        if first is title:
            continue
        if first in headings:
            yield "#" * min(6, 2 + sum(size > first.size for size in levels)) + f" {text}"
        else:
            yield f"**{text}**" if bold and is_name(text) and not text.startswith("- ") else literal(text)


def _paragraphs(lines: list[_Line], body: float) -> Iterator[list[_Line]]:
    edges: dict[int, float] = defaultdict(float)
    for line in lines:
        for column in (-1, 0, 1):
            edges[int(line.left // 50) + column] = max(edges[int(line.left // 50) + column], line.right)
    steps = sorted(
        one.y - two.y for one, two in pairwise(lines) if one.size == two.size == body and one.y - two.y > body / 2
    )
    leading = steps[len(steps) // 4] / body if steps else 1.2

    group = [lines[0]]
    for line in lines[1:]:
        last = group[-1]
        word = re.match(rf"[^\s{_WIDE}]*", line.text)
        room = edges[int(last.left // 50)] - last.right
        full = room < last.size * (3 + 0.6 * len(word[0] if word else ""))
        closed = _CLOSED.search(last.text)
        apart = line.page == last.page and last.y - line.y > leading * max(line.size, body) * 1.25
        opens = _ITEM.match(line.text) or (label_of(line.text) and (closed or not full or is_name(last.text)))
        mid_sentence = not closed and not last.bold and line.text[0].islower()
        runs_on = mid_sentence or (not apart and (full or (not closed and last.size > body * 1.4)))
        restyled = abs(line.size - last.size) > 0.08 * last.size or (closed and line.bold != last.bold)
        if opens or restyled or not runs_on:
            yield group
            group = []
        group.append(line)
    yield group


def _joined(lines: list[_Line]) -> str:
    text = "\n".join(line.text for line in lines)
    return re.sub(rf"(?<=[{_WIDE}])\n|\n(?=[{_WIDE}])|(?<=\w-)\n", "", text).replace("\n", " ")
