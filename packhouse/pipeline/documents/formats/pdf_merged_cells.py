"""Finds the cells of a ruled PDF table that span several rows or columns, by the lines that are missing."""

from collections.abc import Mapping
from itertools import groupby, pairwise

from liteparse.types import ParsedPage

from packhouse.pipeline.documents.formats.pdf_words import Word

Place = tuple[int, int]
Edges = tuple[float, float, float, float]
"""Left, top, right and bottom."""
_SLACK = 2.5


class Rules:
    """The horizontal and vertical lines that are drawn on a page."""

    def __init__(self, layout: ParsedPage) -> None:
        lines = layout.vector_graphics.lines if layout.vector_graphics else []
        self._down = [(one.x1, *sorted((one.y1, one.y2))) for one in lines if abs(one.x1 - one.x2) < 0.5]
        self._across = [(one.y1, *sorted((one.x1, one.x2))) for one in lines if abs(one.y1 - one.y2) < 0.5]

    def beside(self, cell: Edges) -> tuple[bool, bool]:
        """Return whether there is a line on a cell's left, and on its right."""
        middle = (cell[1] + cell[3]) / 2
        return _is_drawn(self._down, cell[0], middle), _is_drawn(self._down, cell[2], middle)

    def below(self, cell: Edges) -> bool:
        """Return whether there is a line under a cell."""
        return _is_drawn(self._across, cell[3], (cell[0] + cell[2]) / 2)


def _is_drawn(lines: list[tuple[float, ...]], at: float, along: float) -> bool:
    return any(abs(place - at) < _SLACK and start <= along <= end for place, start, end in lines)


def runs_on(lines: list[list[Word]]) -> bool:
    """Return whether the words that share a baseline have only ordinary spaces between them."""
    pairs = (pair for line in _by_baseline(lines) for pair in pairwise(line))
    return all(two.left - one.right < 0.5 * two.size for one, two in pairs)


def _by_baseline(lines: list[list[Word]]) -> list[list[Word]]:
    ordered = sorted(lines, key=lambda line: (round(line[0].baseline), line[0].left))
    groups = groupby(ordered, key=lambda line: round(line[0].baseline))
    return [[word for line in group for word in line] for _, group in groups]


def repeat_merged_cells(rows: list[list[list[list[Word]]]], boxes: Mapping[Place, Edges], rules: Rules) -> None:
    """Write a merged cell's text into each cell that it covers. One that fills its whole row is written once."""
    sides = {place: rules.beside(box) for place, box in boxes.items()}
    if not any(map(any, sides.values())):
        return
    merged = {place: [place] for place in boxes}

    def join(one: Place, two: Place) -> None:
        if merged[one] is not merged[two]:
            both = merged[one] + merged[two]
            merged.update(dict.fromkeys(both, both))

    for column in range(len(rows[0]) - 1):
        present = [row for row in range(len(rows)) if (row, column) in boxes and (row, column + 1) in boxes]
        unruled = [row for row in present if not (sides[row, column][1] or sides[row, column + 1][0])]
        # Where two values stand apart with no line between them, a missing line says nothing.
        pairs = (rows[row][column : column + 2] for row in unruled)
        if 3 * len(unruled) <= 2 * len(present) and all(runs_on(one + two) for one, two in pairs):
            for row in unruled:
                if any(any(sides.get((row, other), ())) for other in range(len(rows[row]))):
                    join((row, column), (row, column + 1))
    closed = {place for place, box in boxes.items() if rules.below(box)}
    ruled_rows = {row for row, _ in closed}
    for row, column in boxes:
        if (row, column) not in closed and row in ruled_rows and (row + 1, column) in boxes and any(sides[row, column]):
            upper, lower = rows[row][column], rows[row + 1][column]
            if not (upper and lower) or lower[0][0].baseline - upper[-1][0].baseline < 1.5 * lower[0][0].size:
                join((row, column), (row + 1, column))
    for places in (places for place, places in merged.items() if len(places) > 1 and place == places[0]):
        text = _by_baseline([line for row, column in places for line in rows[row][column]])
        fills_row = len({column for _, column in places}) == len(rows[0])
        for row, column in places:
            rows[row][column] = [] if fills_row and (row, column) != min(places) else text
