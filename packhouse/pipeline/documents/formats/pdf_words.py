"""Reads the words of a PDF page, with their positions. Distances are in points from the page's top left corner."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pypdfium2 as pdfium
from liteparse.types import ParsedPage
from pypdfium2 import raw

from packhouse.pipeline.documents.formats.pdf_tick_boxes import tick_boxes
from packhouse.pipeline.documents.formats.symbols import (
    TICKED,
    UNREADABLE,
    UNTICKED,
    Position,
    decode_symbol_font,
    join_runs,
)

_LOOKALIKES = re.compile("[\u2f00-\u2fdf\ufb00-\ufb06]")
_LINE_END_HYPHEN = "\x02"
"""What PDFium gives for a hyphen at the end of a line."""
_WATERMARK_SIZE = 30
_TICKS = set("xX×✓✔✕✖✗✘√•●■")
_UNREAD_ANNOTATIONS = {"stamp": "a stamp", "ink": "handwriting"}


class Word(NamedTuple):
    """One word on a PDF page, with its position and font."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False


@dataclass(slots=True)
class _Letter:
    """One character on a PDF page, with its position and font."""

    text: str
    index: int
    left: float
    right: float
    baseline: float
    size: float
    upright: bool
    after: str
    """The white space that PDFium puts before it."""
    position: Position = "normal"


def lines_of(page: pdfium.PdfPage, layout: ParsedPage, unread: set[str]) -> list[list[Word]]:
    """Return the page's lines in stored order, without struck text and with the values of form fields."""
    text_page = page.get_textpage()
    strokes = _strokes(layout)
    lines = []
    for letters in _lines(_letters(page, text_page, unread)):
        if words := list(_words(text_page, _without_struck(letters, strokes))):
            lines.append(words)
    for value in _filled_in(layout, unread):
        _insert(lines, value)
    _add_tick_boxes(lines, page, layout, unread)
    return lines


def _add_tick_boxes(lines: list[list[Word]], page: pdfium.PdfPage, layout: ParsedPage, unread: set[str]) -> None:
    """Write each drawn box that has text beside it as ☑ or ☐. A letter X or a tick inside a box marks it."""
    boxes = tick_boxes(layout) if lines else []
    pictures = list(_centres_of_pictures(page, layout)) if boxes else []
    for box in boxes:
        words, middle = [word for line in lines for word in line], box.top + box.size / 2
        inside = [word for word in words if box.holds((word.left + word.right) / 2, word.baseline - word.size / 3)]
        if any(word.text not in _TICKS for word in inside):  # a form field, a circled number or a box for one digit
            continue
        if not any(abs(word.baseline - word.size / 3 - middle) < 2 * word.size for word in words):
            unread.add("a drawn box with no text beside it")
            continue
        sign = TICKED if box.is_marked or inside else UNTICKED
        if sign == UNTICKED and any(box.holds(*centre) for centre in pictures):
            sign = UNREADABLE
        lines[:] = filter(None, ([word for word in line if word not in inside] for line in lines))
        _insert(lines, Word(sign, box.left, box.left + box.size, middle + 3.5, 10.0))


def _centres_of_pictures(page: pdfium.PdfPage, layout: ParsedPage) -> Iterator[tuple[float, float]]:
    """Yield the centre of each picture, stamp and piece of handwriting, any of which may be a tick."""
    for left, bottom, right, top in (one.get_bounds() for one in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
        yield _to_view(page)((left + right) / 2, (bottom + top) / 2)
    for note in layout.annotations or ():
        if note.subtype.lower() in _UNREAD_ANNOTATIONS and (box := note.rect):
            yield box.x + box.width / 2, box.y + box.height / 2


def _to_view(page: pdfium.PdfPage) -> Callable[[float, float], tuple[float, float]]:
    """Return a function from the page's stored coordinates to its displayed ones, which LiteParse uses."""
    left, bottom, right, top = page.get_bbox()
    return {
        0: lambda x, y: (x - left, top - y),
        90: lambda x, y: (y - bottom, x - left),
        180: lambda x, y: (right - x, y - bottom),
        270: lambda x, y: (top - y, right - x),
    }[page.get_rotation()]


def _letters(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, unread: set[str]) -> Iterator[_Letter]:
    handle, to_view, rotation = text_page.raw, _to_view(page), page.get_rotation()
    box, matrix, x, y = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    space = ""
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        text = chr(code) if 0 < code < 0x110000 else UNREADABLE
        if text.isspace():
            space += text
            continue
        raw.FPDFText_GetMatrix(handle, index, matrix)
        # Some writers set every font at size 1 and scale it.
        size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d) or 1.0
        angle = (math.degrees(math.atan2(matrix.b, matrix.a)) - rotation) % 360
        if 10 < angle % 90 < 80 or (size >= _WATERMARK_SIZE and _is_faint(text_page, index)):
            unread.add("a watermark or other slanted or faint text")
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        left, right = sorted((to_view(box.left, box.top)[0], to_view(box.right, box.bottom)[0]))
        if 0xF020 <= code <= 0xF0FF:
            text = decode_symbol_font(text, _font_name(text_page, index))
        yield _Letter(text, index, left, right, to_view(x.value, y.value)[1], size, not 10 < angle < 350, space)
        space = "\n" if text == _LINE_END_HYPHEN else ""


def _is_faint(text_page: pdfium.PdfTextPage, index: int) -> bool:
    """Return whether a letter is light grey or transparent. White does not count, as it is used on dark backgrounds."""
    red, green, blue, alpha = colour = [ctypes.c_uint() for _ in range(4)]
    found = raw.FPDFText_GetFillColor(text_page, index, *colour)
    return bool(found) and (alpha.value < 160 or all(170 < part.value < 245 for part in (red, green, blue)))


def _font_name(text_page: pdfium.PdfTextPage, index: int) -> str:
    name = ctypes.create_string_buffer(256)
    raw.FPDFText_GetFontInfo(text_page, index, name, len(name), None)
    return name.value.decode(errors="replace")


def _lines(letters: Iterator[_Letter]) -> Iterator[list[_Letter]]:
    """Yield the letters of each line, with superscripts and subscripts marked."""
    line: list[_Letter] = []
    base = None  # the line's last letter that is neither raised nor lowered
    for letter in letters:
        if base and _starts_line(letter, line[-1], base):
            yield line
            line, base = [], None
        if base and letter.upright and letter.left - line[-1].right < base.size:
            letter.position = _position(letter, base)
            if len(line) <= 3 and letter.size > base.size and _position(base, letter) == "superscript":
                letter.position = "normal"
                for mark in line:  # the number that opens a footnote
                    mark.position = "superscript"
        line.append(letter)
        if letter.position == "normal":
            base = letter
    if line:
        yield line


def _starts_line(letter: _Letter, last: _Letter, base: _Letter) -> bool:
    if not (letter.upright and base.upright):
        return "\n" in letter.after
    moved = abs(letter.baseline - base.baseline) > 0.7 * max(letter.size, base.size)
    return moved and ("\n" in letter.after or letter.left < last.left - letter.size)


def _position(letter: _Letter, base: _Letter) -> Position:
    rise, scale = (base.baseline - letter.baseline) / base.size, letter.size / base.size
    is_smaller = 0.45 < scale < 0.88
    if 0.2 < rise < 0.7 and (is_smaller or (letter.text.isdigit() and not letter.after and 0.45 < scale < 1.05)):
        return "superscript"
    return "subscript" if is_smaller and -0.5 < rise < -0.07 else "normal"


def _strokes(layout: ParsedPage) -> list[tuple[float, float, float]]:
    """Return the left end, right end and height of each horizontal line and each strike-out annotation."""
    found = [
        (min(line.x1, line.x2), max(line.x1, line.x2), line.y1)
        for line in (layout.vector_graphics.lines if layout.vector_graphics else ())
        if abs(line.y1 - line.y2) < 0.5 and (line.stroke_color if line.stroke else line.fill_color) != "ffffffff"
    ]
    for note in layout.annotations or ():
        if note.subtype.lower() == "strikeout":
            boxes = note.quadpoint_rects or filter(None, [note.rect])
            found += [(box.x, box.x + box.width, box.y + box.height / 2) for box in boxes]
    return found


def _without_struck(letters: list[_Letter], strokes: list[tuple[float, float, float]]) -> list[_Letter]:
    """Remove struck letters: those with a line through them that ends where they do.

    A table's border extends further.
    """
    middle, struck = letters[len(letters) // 2], set[int]()
    for left, right, y in strokes:
        if middle.upright and 0.12 < (middle.baseline - y) / middle.size < 0.55:
            crossed = [letter for letter in letters if left <= (letter.left + letter.right) / 2 <= right]
            if crossed and max(crossed[0].left - left, right - crossed[-1].right) < middle.size * 0.6:
                struck.update(letter.index for letter in crossed)
    kept, space = [], ""
    for letter in letters:
        space += letter.after
        if letter.index not in struck:
            letter.after, space = space, ""
            kept.append(letter)
    return kept


def _words(text_page: pdfium.PdfTextPage, letters: list[_Letter]) -> Iterator[Word]:
    start = 0
    for end in range(1, len(letters) + 1):
        if end < len(letters) and not _starts_word(letters[end], letters[end - 1]):
            continue
        word, start = letters[start:end], end
        base = next((letter for letter in word if letter.position == "normal"), word[0])
        # Letters beyond U+FFFF come as surrogate pairs.
        text = join_runs((letter.text, letter.position) for letter in word).replace(_LINE_END_HYPHEN, "-")
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield Word(
            _LOOKALIKES.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), text),
            min(word[0].left, word[-1].left),
            max(word[0].right, word[-1].right),
            base.baseline,
            round(base.size * 2) / 2 or 1.0,
            "bold" in _font_name(text_page, base.index).lower(),
        )


def _starts_word(letter: _Letter, last: _Letter) -> bool:
    if not letter.upright:
        return bool(letter.after)
    # The next letter starts where the last one ends, or the other way round, or is part of the same ligature.
    gap = min(abs(letter.left - last.right), abs(letter.right - last.left), abs(letter.left - last.left))
    if letter.position != last.position:  # PDFium breaks the line at some superscripts
        return gap > 0.15 * max(letter.size, last.size)
    return bool(letter.after) or gap > 0.6 * letter.size


def _filled_in(layout: ParsedPage, unread: set[str]) -> Iterator[Word]:
    """Yield the values of form fields, and text that was typed on top of the page."""
    values = []
    for field in layout.form_fields or ():
        if field.checked is not None and field.type.startswith(("check", "radio")):
            values.append((TICKED if field.checked else UNTICKED, field.rect))
        elif not field.field_flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
            values.append((", ".join(field.selected_options) or field.value or "", field.rect))
    for note in layout.annotations or ():
        if note.subtype.lower() == "freetext":
            values.append((note.contents or "", note.rect))
        elif kind := _UNREAD_ANNOTATIONS.get(note.subtype.lower()):
            unread.add(kind)
    for text, box in values:
        if box and box.width and text.strip():
            yield Word(" ".join(text.split()), box.x, box.x + box.width, box.y + min(box.height, 20) * 0.75, 10.0)


def _insert(lines: list[list[Word]], value: Word) -> None:
    """Put a field's value into the line beside it, or else below the nearest line above it."""
    beside = [line for line in lines if abs(line[0].baseline - value.baseline) < 0.7 * value.size]
    if beside:
        line = min(beside, key=lambda line: max(line[0].left - value.right, value.left - line[-1].right))
        at = sum(word.left < value.left for word in line)
        line.insert(at, value._replace(baseline=line[0].baseline, size=line[0].size))
        return
    above = [at for at, line in enumerate(lines) if line[0].baseline < value.baseline]
    nearest = min(
        above,
        key=lambda at: math.dist((lines[at][0].left, lines[at][0].baseline), (value.left, value.baseline)),
        default=-1,
    )
    lines.insert(nearest + 1, [value])
