"""Puts the boxes of a slide in reading order: from top to bottom, and side-by-side boxes one column at a time."""

import re
from collections.abc import Callable
from typing import NamedTuple

_LABEL = re.compile(r".*[:：?？]|\W*\w?\W*|\W*\d+\W*", re.DOTALL)
_FIGURE = re.compile(r"\W*\d[\d\s.,:/-]*\S{0,6}")


class TextBox(NamedTuple):
    """The Markdown of one shape, and its edges on the slide."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


def in_reading_order(boxes: list[TextBox]) -> list[TextBox]:
    """Split the boxes at the gaps between them, again and again. Boxes that overlap keep their stored order."""
    columns, rows = _columns(boxes), _split(boxes, lambda box: (box.top, box.bottom))
    if len(columns) > 1:
        parts = rows if _is_read_across(columns, rows) else columns
    else:
        parts = rows[:1]
        for row in rows[1:]:  # the rows between two wide boxes may form columns of their own
            if len(_columns(parts[-1])) > 1 and len(_columns(parts[-1] + row)) > 1:
                parts[-1] = parts[-1] + row
            else:
                parts.append(row)
    return [box for part in parts for box in in_reading_order(part)] if len(parts) > 1 else boxes


def _columns(boxes: list[TextBox]) -> list[list[TextBox]]:
    return _split(boxes, lambda box: (box.left, box.right))


def _split(boxes: list[TextBox], extent: Callable[[TextBox], tuple[float, float]]) -> list[list[TextBox]]:
    """Group the boxes whose extents overlap. The outer twentieth of a box is margin, and does not count."""
    groups: list[list[int]] = []
    reach = float("-inf")
    for (start, end), index in sorted((extent(box), index) for index, box in enumerate(boxes)):
        margin = (end - start) / 20
        if start + margin > reach:
            groups.append([])
        groups[-1].append(index)
        reach = max(reach, end - margin)
    return [[boxes[index] for index in sorted(group)] for group in groups]


def _is_read_across(columns: list[list[TextBox]], rows: list[list[TextBox]]) -> bool:
    """Tell whether the boxes are labels with their values beside them, or are not side by side at all."""
    if len(rows) < 2 or all(len(row) == 1 for row in rows):
        return len(rows) > 1 and any(len(column) == 1 for column in columns)
    if any(len(column) != len(rows) for column in columns):
        return False
    labels, values = columns[:2]
    label_width, value_width = (max(box.right - box.left for box in column) for column in (labels, values))
    figures = [[bool(_FIGURE.fullmatch(box.text)) for box in column] for column in (labels, values)]
    if all(figures[1]) and not any(figures[0]):
        return True
    return label_width < 0.6 * value_width or all(_LABEL.fullmatch(box.text) for box in labels)
