"""Converts a PowerPoint file to Markdown, with a heading for each slide."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.oxml.ns import qn

from packhouse.pipeline.documents.clause_numbers import format_list_number
from packhouse.pipeline.documents.formats import equations, office
from packhouse.pipeline.documents.formats.slide_order import TextBox, in_reading_order
from packhouse.pipeline.documents.formats.symbols import Position, bullet, decode_symbol_font, join_runs
from packhouse.pipeline.documents.markup import Converted, escape_block_marks, heading, table

Element = Any
_Edges = tuple[float, float, float, float]

_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_SHAPES = {qn("p:sp"), qn("p:pic"), qn("p:graphicFrame")}
_TITLES, _FOOTERS = ("title", "ctrTitle"), ("ftr", "hdr", "dt", "sldNum")
_NUMBER_FORMS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}


def to_markdown(path: Path) -> Converted:
    """Convert a PPTX file to Markdown, leaving out hidden slides."""
    blocks: list[str] = []
    unread: set[str] = set()
    with office.open_office_file(path, "PPTX") as file:
        for number, slide in enumerate(pptx.Presentation(file).slides, 1):
            if slide.element.get("show") in ("0", "false"):
                continue
            shapes = list(_visible_shapes(slide.element))
            title = next((shape for shape in shapes if _placeholder(shape) in _TITLES), None)
            name = "" if title is None else " ".join(map(_text, title.iter(qn("a:p")))).strip()
            is_cover = name and not blocks and _placeholder(title) == "ctrTitle"
            blocks.append(heading(1 if is_cover else 2, name or f"Slide {number}"))
            inherited = {one.element: (one.left, one.top, one.width, one.height) for one in slide.placeholders}
            texts: list[tuple[str, _Edges | None]] = []
            for shape in shapes:
                if shape is not title:
                    unread |= {"a picture"} if shape.tag == qn("p:pic") else office.unread_graphics(shape)
                    if text := "\n\n".join(filter(None, _blocks(shape))):
                        texts.append((text, _edges(shape, inherited.get(shape))))
            boxes = in_reading_order([TextBox(text, *edges) for text, edges in texts if edges])
            blocks += [*(box.text for box in boxes), *(text for text, edges in texts if not edges)]
    has_text = any(not re.fullmatch(r"## Slide \d+", block) for block in blocks)
    return Converted("\n\n".join(blocks) if has_text else "", unread=unread)


def _visible_shapes(parent: Element) -> Iterator[Element]:
    """Yield the visible shapes in stored order, including those inside groups."""
    for child in parent:
        properties = child.find(f"*/{qn('p:cNvPr')}")
        if child.tag == _FALLBACK or (properties is not None and properties.get("hidden") in ("1", "true")):
            continue
        if child.tag not in _SHAPES:
            yield from _visible_shapes(child)
        elif _placeholder(child) not in _FOOTERS:
            yield child


def _edges(shape: Element, inherited: tuple[Any, ...] | None) -> _Edges | None:
    """Return a shape's left, top, right and bottom on the slide. A placeholder may inherit them from its layout."""
    own = shape.find(qn("p:xfrm") if shape.tag == qn("p:graphicFrame") else f"{qn('p:spPr')}/{qn('a:xfrm')}")
    box = _rectangle(own, "a:off", "a:ext") or inherited
    if not box or None in box:
        return None
    left, top, width, height = box
    for group in shape.iterancestors(qn("p:grpSp")):  # each has coordinates of its own
        frame = group.find(f"{qn('p:grpSpPr')}/{qn('a:xfrm')}")
        outer, inner = _rectangle(frame, "a:off", "a:ext"), _rectangle(frame, "a:chOff", "a:chExt")
        if outer and inner and all(inner[2:]):
            across, down = outer[2] / inner[2], outer[3] / inner[3]
            left, top = outer[0] + (left - inner[0]) * across, outer[1] + (top - inner[1]) * down
            width, height = width * across, height * down
    return left, top, left + width, top + height


def _rectangle(frame: Element, offset: str, extent: str) -> tuple[float, ...] | None:
    if frame is None or (corner := frame.find(qn(offset))) is None or (size := frame.find(qn(extent))) is None:
        return None
    numbers = [corner.get("x", ""), corner.get("y", ""), size.get("cx", ""), size.get("cy", "")]
    return tuple(map(float, numbers)) if all(re.fullmatch(r"-?[0-9]+", one) for one in numbers) else None


def _placeholder(shape: Element) -> str:
    found = shape.find(f"*/{qn('p:nvPr')}/{qn('p:ph')}")
    return "" if found is None else str(found.get("type", "body"))


def _blocks(shape: Element) -> Iterator[str]:
    for body in shape.iter(qn("p:txBody")):
        yield "\n".join(_paragraphs(body, has_bullets=_placeholder(shape) == "body")).strip()
    for grid in shape.iter(qn("a:tbl")):
        rows: list[list[str]] = []
        for row in grid.iter(qn("a:tr")):
            texts: list[str] = []
            for column, cell in enumerate(row.iter(qn("a:tc"))):
                continues_above = rows and cell.get("vMerge") in ("1", "true")
                texts.append("".join(rows[-1][column : column + 1]) if continues_above else " ".join(_paragraphs(cell)))
            continues_left = [cell.get("hMerge") in ("1", "true") for cell in row.iter(qn("a:tc"))]
            for column in range(1, len(texts)) if not all(continues_left[1:]) else ():
                texts[column] = texts[column - continues_left[column]]
            rows.append(texts)
        yield table(rows)


def _paragraphs(body: Element, has_bullets: bool = False) -> Iterator[str]:
    counts: dict[int, int] = {}
    for paragraph in body.iter(qn("a:p")):
        if not "".join(paragraph.itertext()).strip():
            continue
        settings = {child.tag: child for child in paragraph.findall(f"{qn('a:pPr')}/*")}
        depth = min(next((int(own.get("lvl", 0)) for own in paragraph.findall(qn("a:pPr"))), 0), 8)
        numbering, sign = settings.get(qn("a:buAutoNum")), settings.get(qn("a:buChar"))
        count = counts.get(depth)
        counts = {level: number for level, number in counts.items() if level < depth}
        if numbering is not None:
            counts[depth] = int(numbering.get("startAt", 1)) if count is None else count + 1
            marker = _label(counts[depth], numbering.get("type", ""))
        elif sign is not None:
            marker = bullet(decode_symbol_font(sign.get("char", ""), _typeface(paragraph, "a:pPr", "a:buFont")))
        else:
            marker = "-" if has_bullets and qn("a:buNone") not in settings else ""
        if text := escape_block_marks(_text(paragraph).strip()):
            yield f"{'  ' * depth}{marker} {text}" if marker else f"{text}\n"


def _label(number: int, scheme: str) -> str:
    text = format_list_number(number, _NUMBER_FORMS.get(scheme[:7], "decimal"))
    return f"({text})" if scheme.endswith("ParenBoth") else f"{text})" if scheme.endswith("ParenR") else f"{text}."


def _typeface(element: Element, *path: str) -> str:
    return "".join(font.get("typeface", "") for font in element.findall("/".join(map(qn, path))))


def _text(paragraph: Element) -> str:
    runs: list[tuple[str, Position]] = []
    for run in paragraph:
        style = next((own.attrib for own in run.findall(qn("a:rPr"))), dict[str, str]())
        if style.get("strike", "noStrike") != "noStrike":
            continue
        if run.tag in (qn("a:r"), qn("a:fld")):
            text = decode_symbol_font(run.findtext(qn("a:t")) or "", _typeface(run, "a:rPr", "a:latin"))
            symbol_font = _typeface(run, "a:rPr", "a:sym")  # it applies to private codes alone
            text = "".join(decode_symbol_font(one, symbol_font) if "\uf020" <= one <= "\uf0ff" else one for one in text)
        else:
            text = " " if run.tag == qn("a:br") else equations.from_office(run)
        shift = float(style.get("baseline", "0").rstrip("%"))
        runs.append((text, "superscript" if shift > 0 else "subscript" if shift < 0 else "normal"))
    return join_runs(runs)
