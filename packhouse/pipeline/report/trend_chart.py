"""Lays out a line chart of values over time, with its axes and intervals. The template draws it."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from packhouse.pipeline.report.release_profile import Reading

Unit = Literal["count", "percent", "weight"]
WIDTH, HEIGHT = 320, 128
LEFT, RIGHT, TOP, BOTTOM = 50, 310, 10, 104
_FORMATS = {"count": "{:,.0f}", "percent": "{:.1%}", "weight": "{:.2f}"}


class Point(NamedTuple):
    """One reading, placed in the chart."""

    at: int
    label: str
    x: float
    y: float


class TrendChart(NamedTuple):
    """A chart's geometry. Its time axis is to scale, and its value axis starts at 0."""

    points: list[Point]
    ticks: list[tuple[str, float]]
    """The label and height of each grid line."""
    band: list[tuple[float, float]]
    """The outline of the intervals, if the readings have any."""
    limit: float | None
    """The height of the limit's line."""


def lay_out_trend(readings: Sequence[Reading], unit: Unit, limit: float | None = None) -> TrendChart:
    """Place one or more readings, so that every one of them lies inside the chart."""
    readings = sorted(readings, key=lambda one: one.at)
    first, span = readings[0].at, readings[-1].at - readings[0].at
    highest = max(limit or 0, *(max(one.value, one.high or 0) for one in readings))
    top = 1 if unit == "weight" else _round_up(max(highest, 2 if unit == "count" else 0.01))

    def x(at: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((at - first) / span if span else 1), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    def label(one: Reading) -> str:
        interval = "" if one.low is None or one.high is None else f" ({one.low:.2f}–{one.high:.2f})"
        return _FORMATS[unit].format(one.value).replace(".0%", "%") + interval

    band = [(x(one.at), y(one.high)) for one in readings if one.high is not None]
    band += [(x(one.at), y(one.low)) for one in reversed(readings) if one.low is not None]
    return TrendChart(
        [Point(one.at, label(one), x(one.at), y(one.value)) for one in readings],
        [(_tick(value, unit), y(value)) for value in (0, top / 2, top)],
        band,
        None if limit is None else y(limit),
    )


def _round_up(value: float) -> float:
    """Return a round number that is no smaller, and whose half is round too."""
    scale = 10.0 ** math.floor(math.log10(value))
    return next(step * scale for step in (1, 2, 4, 6, 8, 10) if step * scale >= value * (1 - 1e-9))


def _tick(value: float, unit: Unit) -> str:
    number, sign = (100 * value, "%") if unit == "percent" else (value, "")
    size, suffix = (1e6, "M") if number >= 1e6 else (1e3, "k") if number >= 1e4 else (1, "")
    return f"{number / size:,g}{suffix}{sign}"
