"""A measurement beside its baseline, and the table in docs/performance.md."""

import gc
import re
import statistics
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any, NamedTuple, Self

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
HEAD = "| Work | Packhouse | Baseline | | Ratio |\n|---|--:|---|--:|--:|\n"


class Row(NamedTuple):
    work: str
    baseline: str
    ours: float
    theirs: float
    unit: str
    speed_up: bool = False
    """Whether the ratio is theirs over ours."""

    @classmethod
    def faster(cls, work: str, baseline: str, ours: float, theirs: float, unit: str = "s") -> Self:
        return cls(work, baseline, ours, theirs, unit, speed_up=True)

    def line(self) -> str:
        ratio = self.theirs / self.ours if self.speed_up else self.ours / self.theirs
        ours, theirs = (f"{_figure(value)} {self.unit}" for value in (self.ours, self.theirs))
        shown = f"{_figure(ratio)}×{' faster' if self.speed_up else ''}"
        return f"| {self.work} | {ours} | {self.baseline} | {theirs} | {shown} |\n"


def median_ms(call: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    return 1000 * statistics.median(timeit(partial(call, given), setup=gc.enable, number=1) for given in inputs)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def write(part: str, table: str) -> None:
    between_marks = rf"(?s)(?<=<!-- {part} -->\n).*?(?=<!-- end -->)"
    PAGE.write_text(re.sub(between_marks, lambda _: table + "\n", PAGE.read_text(), count=1))
