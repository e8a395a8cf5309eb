"""Lays out the picture of types and relations. The template draws it, so that names stay text."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

from packhouse.pipeline.report.release_profile import Profile

_WIDTH = 1040
_HALF_HEIGHT = 22


class Box(NamedTuple):
    name: str
    entities: int
    x: float
    y: float
    width: float


class Arrow(NamedTuple):
    relation: str
    edges: int
    path: str
    x: float
    y: float


class GraphLayout(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]


def lay_out_graph(profile: Profile) -> GraphLayout:
    """Each connected part is a tree under its best-connected type, and its other relations are drawn across."""
    places, columns = _places(profile)
    widths = {name: max(96, 8.5 * sum(1 if c.isascii() else 2 for c in name) + 24) for name in places}
    pitch = max([_WIDTH / max(columns, 1), 170, *(width + 40 for width in widths.values())])
    boxes = {
        name: Box(name, profile.types[name], round((column + 0.5) * pitch, 1), 40 + 110 * row, widths[name])
        for name, (column, row) in places.items()
    }
    arrows, drawn = [], Counter[frozenset[str]]()
    for link in profile.links:
        start, end = boxes[link.start], boxes[link.end]
        nth = drawn[pair := frozenset((link.start, link.end))]
        drawn[pair] += 1
        if start is end:
            side, reach = start.x + start.width / 2, 36 + 14 * nth
            path = f"M{side},{start.y - 10} c{reach},-18 {reach},34 2,20"
            arrows.append(Arrow(link.relation, link.edges, path, side + 30, start.y - 20 - 14 * nth))
            continue
        # Within a row, a straight line could run through the boxes between.
        bend = 84 + 36 * nth if start.y == end.y else 120 * ((nth + 1) // 2) * (-1) ** nth
        across = math.atan2(end.y - start.y, end.x - start.x) % math.pi + math.pi / 2
        x, y = (start.x + end.x) / 2 + bend * math.cos(across), (start.y + end.y) / 2 + bend * math.sin(across)
        (x1, y1), (x2, y2) = _border(start, x, y), _border(end, x, y)
        path = f"M{x1:.1f},{y1:.1f} Q{x:.1f},{y:.1f} {x2:.1f},{y2:.1f}"
        # Lines fan out downwards, so labels have most room near the lower box.
        t = 0.5 if start.y == end.y or nth else 0.68 if y2 > y1 else 0.32
        x, y = ((1 - t) ** 2 * a + 2 * t * (1 - t) * b + t**2 * c for a, b, c in ((x1, x, x2), (y1, y, y2)))
        arrows.append(Arrow(link.relation, link.edges, path, x, y + 4))
    height = max((box.y for box in boxes.values()), default=0) + 70
    return GraphLayout(pitch * columns, height, list(boxes.values()), arrows)


def _places(profile: Profile) -> tuple[dict[str, tuple[float, int]], int]:
    """Each type's column and row, and how many columns there are."""
    near: dict[str, list[str]] = {name: [] for name in profile.types}
    for link in profile.links:
        near[link.start].append(link.end)
        near[link.end].append(link.start)
    below: dict[str, list[str]] = {}
    places: dict[str, tuple[float, int]] = {}
    leaves = itertools.count()

    def place(name: str, row: int) -> float:
        columns = [place(child, row + 1) for child in below[name]] or [next(leaves)]
        places[name] = (columns[0] + columns[-1]) / 2, row
        return places[name][0]

    for root in sorted(near, key=lambda name: -len(set(near[name]) - {name})):
        if root not in below:
            below[root], reached = [], [root]
            for name in reached:
                below[name] = [other for other in dict.fromkeys(near[name]) if other not in below]
                below |= {other: [] for other in below[name]}
                reached += below[name]
            place(root, 0)
    return places, next(leaves)


def _border(box: Box, x: float, y: float) -> tuple[float, float]:
    """Where the line from the box's middle towards (x, y) leaves it."""
    share = 1 / max(abs(x - box.x) / (box.width / 2 + 3), abs(y - box.y) / (_HALF_HEIGHT + 3), 1)
    return box.x + (x - box.x) * share, box.y + (y - box.y) * share
