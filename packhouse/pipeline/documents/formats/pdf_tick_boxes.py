"""Finds the tick boxes and radio buttons that are drawn on a PDF page with lines, and tells which are marked."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from liteparse.types import ParsedPage, VectorLine, VectorShape

_SMALLEST, _SMALLEST_ROUND, _LARGEST = 5, 7.5, 22
"""In points. A smaller square or circle is a bullet."""
_SLACK = 1.6


class TickBox(NamedTuple):
    """A small square or circle, by its top left corner and its width."""

    left: float
    top: float
    size: float
    is_marked: bool = False

    def holds(self, x: float, y: float) -> bool:
        """Return whether a point is inside the box."""
        return self.left <= x <= self.left + self.size and self.top <= y <= self.top + self.size


def tick_boxes(layout: ParsedPage) -> list[TickBox]:
    """Return the page's drawn boxes. A solid one counts as marked only where others are hollow, as legends are not."""
    if not (drawn := layout.vector_graphics):
        return []
    small = [shape for shape in drawn.shapes if min(shape.bbox[2:]) > 2 and max(shape.bbox[2:]) < 2 * _LARGEST]
    rounded = [
        TickBox(*shape.bbox[:3])
        for shape in small
        if shape.has_curve and shape.stroke and _SMALLEST_ROUND <= shape.bbox[2] <= _LARGEST
        if abs(shape.bbox[2] - shape.bbox[3]) < 0.5
    ]
    hollow: list[TickBox] = []
    solid: list[TickBox] = []
    for box in sorted([*_squares(drawn.lines), *rounded], key=lambda box: -box.size):
        if any(other.holds(box.left + box.size / 2, box.top + box.size / 2) for other in (*hollow, *solid)):
            continue
        inside = [s for s in small if box.holds(s.bbox[0] + s.bbox[2] / 2, s.bbox[1] + s.bbox[3] / 2)]
        outlines = [shape for shape in inside if _is_outline(shape, box)]
        strokes = sum(shape.stroke for shape in outlines)  # a cross from corner to corner has the box's own bounds
        if any(map(_is_dark, outlines)):
            solid += [box._replace(is_marked=True)] if strokes else []
        elif strokes or not outlines:
            marks = (s for s in inside if s not in outlines and max(s.bbox[2:]) < 2 * box.size)
            hollow.append(box._replace(is_marked=strokes > 1 or any(s.stroke or _is_dark(s) for s in marks)))
    return hollow + solid if hollow else []


def _squares(lines: list[VectorLine]) -> Iterator[TickBox]:
    """Yield each small square that four lines enclose."""
    across: dict[int, list[TickBox]] = defaultdict(list)
    down: dict[int, list[TickBox]] = defaultdict(list)
    for line in lines:
        width, height = abs(line.x1 - line.x2), abs(line.y1 - line.y2)
        if _SMALLEST <= max(width, height) <= _LARGEST and min(width, height) < 0.5:
            side = TickBox(min(line.x1, line.x2), min(line.y1, line.y2), max(width, height))
            (across if width > height else down)[round(side.top)].append(side)

    def has(sides: dict[int, list[TickBox]], left: float, top: float, size: float) -> bool:
        near = (side for y in range(round(top) - 2, round(top) + 3) for side in sides.get(y, ()))
        return any(abs(side.left - left) < _SLACK and abs(side.size - size) < _SLACK for side in near)

    for left, top, size, _ in (side for sides in across.values() for side in sides):
        if has(across, left, top + size, size) and has(down, left, top, size) and has(down, left + size, top, size):
            yield TickBox(left, top, size)


def _is_outline(shape: VectorShape, box: TickBox) -> bool:
    left, top, width, height = shape.bbox
    gaps = (left - box.left, top - box.top, left + width - box.left - box.size, top + height - box.top - box.size)
    return max(map(abs, gaps)) < _SLACK


def _is_dark(shape: VectorShape) -> bool:
    """Return whether a shape is filled with anything but a pale colour. Colours are given as AARRGGBB."""
    return shape.fill and min(bytes.fromhex(shape.fill_color or "ff000000")[1:]) < 200
