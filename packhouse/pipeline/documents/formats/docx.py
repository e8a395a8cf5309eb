"""Converts a DOCX file to Markdown, including the list numbers that Word shows but does not store in the text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from packhouse.pipeline.documents.clause_numbers import format_list_number, looks_like_heading
from packhouse.pipeline.documents.formats import equations, office
from packhouse.pipeline.documents.formats.symbols import (
    TICKED,
    UNREADABLE,
    UNTICKED,
    Position,
    bullet,
    decode_symbol_font,
    join_runs,
)
from packhouse.pipeline.documents.markup import Converted, bold, escape_block_marks, heading, table

Element = Any

_SIGNS = {qn("w:tab"): " ", qn("w:ptab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# Deleted and moved text is not part of the document, and a drawing is stored twice, the second time as a fallback.
_GONE = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}
_ON = ("on", "1", "true")
_OLD_PICTURE = ".//{urn:schemas-microsoft-com:vml}imagedata"


def to_markdown(path: Path) -> Converted:
    """Convert a DOCX file to Markdown."""
    with office.open_office_file(path, "DOCX") as file:
        document = _Document(docx.Document(file))
        return Converted("\n\n".join(document.markdown()), unread=document.unread)


def _value(element: Element, path: str) -> str | None:
    """Return the setting at `path`, or 'on' for a switch that has no value."""
    found = element.find("/".join(qn(f"w:{step}") for step in path.split("/"))) if element is not None else None
    return None if found is None else str(found.get(qn("w:val"), "on"))


def _below(element: Element, *names: str) -> Iterator[Element]:
    """Yield the outermost descendants of these kinds, looking inside links, content controls and tracked insertions."""
    wanted = [qn(name if ":" in name else f"w:{name}") for name in names]
    for child in element:
        if child.tag in wanted:
            yield child
        elif child.tag not in _GONE:
            yield from _below(child, *names)


def _is_on(element: Element, path: str) -> bool:
    return _value(element, path) in _ON


def _inherited(chain: list[Element], path: str) -> str | None:
    """Return a setting from the first element that has it, going from a run or paragraph up through its styles."""
    return next((value for source in chain if (value := _value(source, path))), None)


def _font(chain: list[Element]) -> str:
    fonts = (source.find(f"{qn('w:rPr')}/{qn('w:rFonts')}") for source in chain)
    return next((name for font in fonts if font is not None and (name := font.get(qn("w:ascii")))), "")


def _form_value(field: Element) -> str:
    """Return what a check box or a drop-down list shows. A text field's value is stored as ordinary text."""
    for box in _below(field, "checkBox"):
        return TICKED if (_value(box, "checked") or _value(box, "default")) in _ON else UNTICKED
    for choices in _below(field, "ddList"):
        chosen = int(_value(choices, "result") or _value(choices, "default") or 0)
        return "".join([entry.get(qn("w:val"), "") for entry in _below(choices, "listEntry")][chosen : chosen + 1])
    return ""


class _Document:
    """Walks the body of a Word document, keeping track of its styles and list numbers."""

    def __init__(self, document: Any) -> None:
        self._body = document.element.body
        parts = {link.reltype: link.target_part for link in document.part.rels.values() if not link.is_external}

        def index(kind: str, name: str, key: str) -> dict[str | None, Element]:
            found = _below(parse_xml(parts[kind].blob), name) if kind in parts else ()
            return {element.get(qn(f"w:{key}")): element for element in found}

        self._styles = index(RELATIONSHIP_TYPE.STYLES, "style", "styleId")
        self._lists = index(RELATIONSHIP_TYPE.NUMBERING, "num", "numId")
        self._schemes = index(RELATIONSHIP_TYPE.NUMBERING, "abstractNum", "abstractNumId")
        self._notes = {
            qn("w:footnoteReference"): index(RELATIONSHIP_TYPE.FOOTNOTES, "footnote", "id"),
            qn("w:endnoteReference"): index(RELATIONSHIP_TYPE.ENDNOTES, "endnote", "id"),
        }
        self._counters: dict[str | None, dict[int, int]] = {}
        self._started: set[tuple[str | None, int]] = set()
        self.unread: set[str] = set()

    def markdown(self) -> Iterator[str]:
        """Yield the document's paragraphs and tables as blocks of Markdown."""
        return filter(None, self._blocks(self._body))

    def _blocks(self, parent: Element) -> Iterator[str]:
        joined: list[Element] = []
        for block in _below(parent, "p", "tbl", "altChunk"):
            if block.tag == qn("w:p"):
                joined.append(block)
                # With its mark deleted or hidden, a paragraph runs on into the next, and takes no number.
                if not any(_is_on(block, f"pPr/rPr/{change}") for change in ("del", "moveFrom", "vanish")):
                    yield from self._paragraph_and_boxes(joined)
                    joined = []
                continue
            yield from self._paragraph_and_boxes(joined, is_numbered=False)
            joined = []
            if block.tag == qn("w:altChunk"):
                self.unread.add("an embedded document")
                continue
            rows = [list(_below(row, "tc")) for row in _below(block, "tr")]
            if all(len(row) == 1 for row in rows):  # a frame around text, not a table
                yield from (text for (cell,) in rows for text in self._blocks(cell))
            else:
                yield table(list(self._rows(block)))
        yield from self._paragraph_and_boxes(joined, is_numbered=False)

    def _paragraph_and_boxes(self, joined: list[Element], is_numbered: bool = True) -> Iterator[str]:
        if joined:
            yield self._paragraph(joined, is_numbered)
        for box in (box for paragraph in joined for box in _below(paragraph, "txbxContent")):
            yield from self._blocks(box)

    def _rows(self, grid: Element) -> Iterator[list[str]]:
        above: list[str] = []
        for row in _below(grid, "tr"):
            if _is_on(row, "trPr/del"):
                continue
            texts = [""] * min(int(_value(row, "trPr/gridBefore") or 0), 64)
            cells = list(_below(row, "tc"))
            for cell in cells:
                text = " ".join(re.sub("^#+ ", "", text) for text in self._blocks(cell))
                if _value(cell, "tcPr/vMerge") in ("on", "continue"):  # it is part of the cell above
                    text = "".join(above[len(texts) : len(texts) + 1])
                span = min(int(_value(cell, "tcPr/gridSpan") or 1), 64)
                texts += [text, *[text if len(cells) > 1 else ""] * (span - 1)]
            yield (above := texts)

    def _with_styles(self, element: Element, path: str) -> list[Element]:
        """Return an element, the style that it names at `path`, and the styles on which that one is based."""
        chain, style = [element], self._styles.get(_value(element, path) or "")
        while style is not None and style not in chain:
            chain.append(style)
            style = self._styles.get(_value(style, "basedOn") or "")
        return chain

    def _paragraph(self, joined: list[Element], is_numbered: bool) -> str:
        chain = self._with_styles(joined[-1], "pPr/pStyle")
        name = (_value(chain[1], "name") or "").lower() if chain[1:] else ""
        runs = [run for paragraph in joined for run in self._runs(paragraph)]
        list_id = _inherited(chain, "pPr/numPr/numId") if is_numbered else None
        number = self._number(list_id, int(_inherited(chain, "pPr/numPr/ilvl") or 0))
        text = re.sub(r" +", " ", join_runs((text, position) for _, text, position in runs)).strip()
        if not text or re.fullmatch(r"toc (\d|heading)", name):
            return ""
        is_heading = re.fullmatch(r"heading \d", name)
        level = int(name[-1]) - 1 if is_heading else int(_inherited(chain, "pPr/outlineLvl") or 9)
        line = f"{number} {text}"
        if name == "title":
            return heading(1, line)
        if level < 9 and (looks_like_heading(text) or (is_heading and len(text) < 100 and text[-1] not in ".。")):
            return heading(level + 2, line)
        is_bold = all(_is_on(run, "rPr/b") for run, text, _ in runs if text.strip())
        if is_bold and looks_like_heading(text) and not number.startswith("-"):
            return bold(line)
        return f"{number} {escape_block_marks(text)}".strip()

    def _runs(self, paragraph: Element) -> Iterator[tuple[Element, str, Position]]:
        """Yield the paragraph's runs and equations, except hidden and struck ones."""
        paragraph_styles = self._with_styles(paragraph, "pPr/pStyle")[1:]
        for run in _below(paragraph, "r", "m:oMath"):
            if run.tag == qn("m:oMath"):
                yield run, equations.from_office(run), "normal"
                continue
            chain = [*self._with_styles(run, "rPr/rStyle"), *paragraph_styles]
            if any(_inherited(chain, f"rPr/{switch}") in _ON for switch in ("vanish", "strike", "dstrike")):
                continue
            text, alignment = self._text(run, _font(chain)), _inherited(chain, "rPr/vertAlign")
            raised_by = _value(run, "rPr/position") or ""  # in half points
            if alignment == "superscript" or (text.isdigit() and raised_by.isdigit() and int(raised_by) >= 6):
                yield run, text, "superscript"
            else:
                yield run, text, "subscript" if alignment == "subscript" else "normal"

    def _text(self, run: Element, font: str) -> str:
        pieces = []
        for child in run:
            # A footnote often holds the exception, so it stays beside its sentence.
            if (note := self._notes.get(child.tag, {}).pop(key := child.get(qn("w:id")), None)) is not None:
                pieces.append(f" [{' '.join(' '.join(self._blocks(note)).split())}]")
                self._notes[child.tag][key] = note  # taken out meanwhile, in case it refers to itself
            elif child.tag == qn("w:t"):
                pieces.append(decode_symbol_font(child.text or "", font))
            elif child.tag == qn("w:sym"):
                code = int(child.get(qn("w:char"), "FFFD"), 16)
                pieces.append(
                    decode_symbol_font(chr(code), child.get(qn("w:font"), "")) if code <= 0xFFFF else UNREADABLE
                )
            elif child.tag == qn("w:fldChar"):
                pieces.append(_form_value(child))
            elif child.tag == qn("w:ruby"):  # words with their pronunciation above
                pieces += (self._text(word, font) for base in _below(child, "rubyBase") for word in _below(base, "r"))
            elif child.tag == qn("w:object"):
                self.unread.add("an embedded object")
            elif child.tag in _SIGNS:
                pieces.append(_SIGNS[child.tag])
            elif child.tag != qn("w:rPr"):
                self.unread |= office.unread_graphics(child)
                if child.find(_OLD_PICTURE) is not None:
                    self.unread.add("a picture")
        return "".join(pieces)

    def _number(self, list_id: str | None, depth: int) -> str:
        """Return a list's next label. Lists with the same numbering scheme share a counter, unless one restarts it."""
        if list_id is None or list_id not in self._lists:
            return ""
        own, scheme = self._lists[list_id], _value(self._lists[list_id], "abstractNumId")
        levels = {
            int(level.get(qn("w:ilvl"), 0)): level
            for source in (self._schemes.get(scheme, ()), own)
            for level in _below(source, "lvl")
        }
        if depth not in levels:
            return "-"
        if _value(levels[depth], "numFmt") == "bullet":
            return bullet(decode_symbol_font(_value(levels[depth], "lvlText") or "", _font([levels[depth]])))

        def start(at: int) -> int:
            return int(_value(levels.get(at), "start") or 1)

        counters = self._counters.setdefault(scheme, {})
        for override in _below(own, "lvlOverride"):
            at, again = int(override.get(qn("w:ilvl"), 0)), _value(override, "startOverride")
            if again and at <= depth and (list_id, at) not in self._started:
                self._started.add((list_id, at))
                counters[at] = int(again) - (at == depth)
        counters[depth] = counters.get(depth, start(depth) - 1) + 1
        for deeper in [at for at in counters if at > depth]:
            del counters[deeper]

        def shown(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            form = "decimal" if _is_on(levels[depth], "isLgl") else _value(levels.get(at), "numFmt")
            return format_list_number(counters.setdefault(at, start(at)), form or "decimal")

        return re.sub(r"%(\d)", shown, _value(levels[depth], "lvlText") or "")
