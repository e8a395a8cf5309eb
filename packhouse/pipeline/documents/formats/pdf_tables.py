"""Finds the tables and side-by-side columns of a PDF page.

LiteParse finds the cells. They are filled with the words that PDFium read, so a cell keeps its superscripts and loses
its struck text, and no word of the page can go missing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from liteparse.types import LayoutCell, ParsedPage

from packhouse.pipeline.documents.clause_numbers import label_of
from packhouse.pipeline.documents.formats.pdf_merged_cells import Rules, repeat_merged_cells, runs_on
from packhouse.pipeline.documents.formats.pdf_words import Word
from packhouse.pipeline.documents.markup import HAN

Line = list[Word]
_MARKER = re.compile(r"[^\w\s]|o|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivx]+)[.)]|\d+(?:\.\d+)+|（\w+）|\[\w+\]")
_LEADER = re.compile(r"(?:\. ?){5}")


@dataclass
class Table:
    """A table on a PDF page."""

    rows: list[list[list[Line]]]
    """For each row, each cell's lines."""

    def words(self) -> list[Word]:
        """All the words in the table."""
        return [word for row in self.rows for cell in row for line in cell for word in line]


def arrange(lines: list[Line], layout: ParsedPage) -> list[Line | Table]:
    """Return the page's lines and tables in reading order, with each table at the position of its first word."""
    parts: list[Line | Table] = list(lines)
    for block in layout.blocks or ():
        if block.kind == "table" and block.rows:
            parts = _with_table(parts, [block.header, *block.rows] if block.header else block.rows, Rules(layout))
    return list(_with_aligned_lines(parts))


def _cell_boxes(cells: list[list[LayoutCell]]) -> dict[tuple[int, int], tuple[float, float, float, float]]:
    """Return each cell's left, top, right and bottom. A cell with no box gets one from its row and column."""
    boxes = {
        (row, column): (box.x, box.y, box.x + box.width, box.y + box.height)
        for row, in_row in enumerate(cells)
        for column, cell in enumerate(in_row)
        if (box := cell.bbox)
    }
    rows: dict[int, list[tuple[float, ...]]] = {}
    columns: dict[int, list[tuple[float, ...]]] = {}
    for (row, column), edges in boxes.items():
        rows.setdefault(row, []).append(edges)
        columns.setdefault(column, []).append(edges)
    spans = {column: (median(box[0] for box in own), median(box[2] for box in own)) for column, own in columns.items()}
    for row, own in rows.items():
        top, bottom = min(box[1] for box in own), max(box[3] for box in own)
        for column, (left, right) in spans.items():
            boxes.setdefault((row, column), (left, top, right, bottom))
    return boxes


def _with_table(parts: list[Line | Table], cells: list[list[LayoutCell]], rules: Rules) -> list[Line | Table]:
    if not (boxes := _cell_boxes(cells)):
        return parts
    places, (lefts, tops, rights, bottoms) = list(boxes), np.array(list(boxes.values())).T
    left, top, right, bottom = lefts.min(), tops.min(), rights.max(), bottoms.max()
    table = Table([[[] for _ in range(max(map(len, cells)))] for _ in cells])
    rest: list[Line | Table] = []
    first = None
    cuts: list[float] = []  # the gaps, in font sizes, at which a line passes from one cell to the next
    for part in parts:
        if isinstance(part, Table):
            rest.append(part)
            continue
        outside, pieces = [], dict[tuple[int, int], Line]()
        for word in part:
            x, y = min((word.left + word.right) / 2, word.left + word.size), word.baseline - word.size / 3
            if word.right > left and word.left < right and top < y < bottom:
                across = np.maximum(lefts - x, x - rights).clip(0)
                down = np.maximum(tops - y, y - bottoms).clip(0)
                pieces.setdefault(places[int((across + 4 * down).argmin())], []).append(word)
            else:
                outside.append(word)
        for (row, column), piece in pieces.items():
            table.rows[row][column].append(piece)
        cuts += (abs(two[0].left - one[-1].right) / two[0].size for one, two in pairwise(pieces.values()))
        if outside:
            rest.append(outside)
        if pieces and first is None:
            first = len(rest)
    expected = Counter("".join(cell.text for row in cells for cell in row).replace(" ", ""))
    found = Counter("".join(word.text for word in table.words()))
    # On a page whose text runs sideways, LiteParse's places are not those of the words.
    if first is None or (found & expected).total() < 0.6 * max(expected.total(), found.total()) or not _is_table(table):
        return parts
    for row, others in ((0, cells[1:]), (len(cells) - 1, cells[:-1])) if len(cells) > 2 else ():
        is_ruled = any(any(rules.beside(box)) for (own, _), box in boxes.items() if own == row)
        if not is_ruled and _is_sentence(table.rows[row], is_first=row == 0):
            return _with_table(parts, others, rules)
    if sum(gap < 0.75 for gap in cuts) > 0.3 * len(cuts):  # prose or code in which some spaces happen to line up
        return parts
    repeat_merged_cells(table.rows, boxes, rules)
    return [*rest[:first], table, *rest[first:]]


def _is_sentence(row: list[list[Line]], is_first: bool) -> bool:
    """Return whether a row is really the text before or after the table: it runs across cells, or introduces them."""
    if not row[0] or not runs_on([line for cell in row for line in cell]):
        return False
    baselines = [{round(line[0].baseline) for line in cell} for cell in row[:2]]
    runs_across = len(baselines) > 1 and bool(baselines[0] & baselines[1])
    return runs_across or (is_first and not any(row[1:]) and row[0][-1][-1].text.endswith(tuple(":.：。")))


def _is_table(table: Table) -> bool:
    """Return whether this is a real table, and not a numbered list or a table of contents that lines up like one."""
    filled = [[_text(cell[0]) for cell in row if cell] for row in table.rows]
    filled = [row for row in filled if len(row) > 1]
    listed = [len(row) == 2 and _is_marker(row[0]) for row in filled]
    return not all(listed) and not _LEADER.search(_text(table.words()))


def _is_marker(text: str) -> bool:
    return bool(_MARKER.fullmatch(text) or ((label := label_of(text)) and not label.rest))


def _text(line: Line) -> str:
    return " ".join(word.text for word in line)


def _with_aligned_lines(parts: list[Line | Table]) -> Iterator[Line | Table]:
    """Turn lines whose gaps line up into prose columns or a table. LiteParse misses them if they are few or narrow."""
    at = 0
    while at < len(parts):
        rows = _aligned(parts[at:])
        columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]
        if len(rows) > 1 and _are_prose(columns):
            yield from (line for column in columns for line in column)
            at += len(rows)
            continue
        while rows and not any(rows[-1][1:]):
            rows.pop()
        table = _table_of(rows)
        if sum(sum(map(bool, row)) > 1 for row in table.rows) > 2 and _is_table(table):
            yield table
            at += len(rows)
        else:
            yield parts[at]
            at += 1


def _aligned(parts: list[Line | Table]) -> list[list[Line]]:
    """Return the leading lines that share the first line's wide gaps, each split at those gaps."""
    first = parts[0]
    if isinstance(first, Table):
        return []
    size, lines = first[0].size, [first]
    gaps = [(one.right, two.left) for one, two in pairwise(first) if two.left - one.right > 0.9 * size]
    for line in parts[1:] if gaps else ():
        if isinstance(line, Table) or not 0 < line[0].baseline - lines[-1][0].baseline < 2.6 * size:
            break
        narrowed = [_widest_opening(line, *gap) for gap in gaps]
        if any(right - left < 0.7 * size for left, right in narrowed):
            break
        gaps, lines = narrowed, [*lines, line]
    edges = list(pairwise([-np.inf, *(left for left, _ in gaps), np.inf]))
    return [[[word for word in line if left <= word.left < right] for left, right in edges] for line in lines]


def _widest_opening(line: Line, left: float, right: float) -> tuple[float, float]:
    inside = [edge for word in line if word.right > left and word.left < right for edge in (word.left, word.right)]
    edges = [left, *inside, right]
    return max(zip(edges[::2], edges[1::2], strict=True), key=lambda opening: opening[1] - opening[0])


def _are_prose(columns: list[list[Line]]) -> bool:
    """Return whether the columns are prose: equally wide, with sentences that run on from line to line."""

    def runs_on(one: str, two: str) -> bool:
        is_long = len(one.split()) > 3 or len(re.findall(f"[{HAN}]", one)) > 9
        return is_long and one[-1] not in ".。" and bool(re.match(f"[a-z{HAN}]", two))

    widths = [max((line[-1].right - line[0].left for line in column), default=0) for column in columns]
    texts = [list(map(_text, column)) for column in columns]
    flowing = (
        sum(runs_on(*pair) for pair in pairwise(lines)) >= max(1, (len(lines) - 1) / 2)
        and any(line[-1] in ".。" or ". " in line or "。" in line for line in lines)
        for lines in texts
    )
    return min(widths) > 0.7 * max(widths) and all(flowing)


def _table_of(lines: list[list[Line]]) -> Table:
    """Make a table from split lines. A line with words in only one later column continues the row above."""
    rows: list[list[list[Line]]] = []
    for cells in lines:
        if not rows or cells[0] or sum(map(bool, cells)) > 1:
            rows.append([[] for _ in cells])
        for cell, words in zip(rows[-1], cells, strict=True):
            cell += [words] if words else []
    return Table(rows)
