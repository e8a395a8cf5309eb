"""Finds the header among the first rows of a sheet or a CSV file, which may have a title above it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from packhouse.core.headers import normalise_header
from packhouse.pipeline.land.job import AmbiguousFormat, LandJob
from packhouse.pipeline.land.raw_table import PLACEHOLDERS

Row = tuple[int, Sequence[str]]
"""The line on which a row starts, and its cells."""

ROWS_SEEN = 200
_YEAR = re.compile(r"(19|20)\d\d")


class NoHeader(AmbiguousFormat):
    """The file's first row is a record, not a header."""

    def __init__(self, message: str, width: int) -> None:
        super().__init__(message, "header")
        self.width = width


def count_filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def count_mapped(job: LandJob, cells: Sequence[str]) -> int:
    """Count the cells that name a column which the mapping uses."""
    return len(job.wanted.intersection(map(normalise_header, cells)))


def find_header(job: LandJob, rows: Sequence[Row]) -> int | None:
    """Return the index of the header among `rows`, none of which may be blank."""
    if job.source.header_line:
        return next((index for index, (line, _) in enumerate(rows) if line >= job.source.header_line), None)
    if not rows:
        return None
    matches = [count_mapped(job, cells) for _, cells in rows]
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda one: (widths[one], one))
    fullest = min(width, max(count_filled(cells) for _, cells in rows))
    candidates = [index for index, count in enumerate(matches) if count == max(matches)]
    found = next((index for index in candidates if not _is_title(rows[index][1], fullest)), candidates[0])
    # Numbers alone are a record, and what seemed a title above them is a header with too few names.
    return candidates[0] if all(cell.strip().replace(".", "").isdigit() for cell in rows[found][1]) else found


def require_names(job: LandJob, file: str, headers: Sequence[str], below: Sequence[Sequence[str]]) -> None:
    """Reject a header that is really the first record, because its cells look like the values below them."""
    if job.source.header or job.source.header_line or count_mapped(job, headers) or _is_series(headers):
        return
    is_record = False
    for column, header in enumerate(cell.strip() for cell in headers):
        values = [value for cells in below if column < len(cells) and (value := cells[column].strip())]
        if not values or header in (*PLACEHOLDERS, *job.source.nulls):
            continue
        shape, shapes = _shape(header), [_shape(value) for value in values]
        is_year = _YEAR.fullmatch(header) and not any(_YEAR.fullmatch(value) for value in values)
        if is_year or (not _is_coded(shape) and sum(map(_is_coded, shapes)) >= 0.9 * len(shapes)):
            return
        is_record |= _is_coded(shape) and shapes.count(shape) * 2 >= len(shapes)
    if is_record:
        raise NoHeader(
            f"{job.at(file)}: the first row looks like the rows below it, so there seems to be no header. Name the "
            f"columns in `{job.setting('header')}` or, if it is the header, give its line in `header_line`.",
            len(headers),
        )


def _shape(text: str) -> str:
    """Reduce a value to its pattern. `Bolt 12` and `Bolt 3` share one, as do all numbers, and all email addresses."""
    return "@" if re.fullmatch(r"\S+@\S+\.\w+", text) else re.sub(r"^-?\d[\d.,]*|\d[\d.,]*", "9", text)


def _is_coded(shape: str) -> bool:
    return "9" in shape or shape == "@"


def _is_series(headers: Sequence[str]) -> bool:
    """Return whether the last columns are named by evenly spaced numbers, such as years or sizes."""
    last = [cell.strip() for cell in headers[-3:]]
    if len(last) < 3 or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in last):
        return False
    first, second = (int(after) - int(before) for before, after in pairwise(last))
    return first == second != 0


def _is_title(cells: Sequence[str], columns: int) -> bool:
    count = count_filled(cells)
    return count * 2 < columns or (count == 1 and columns == 2 and bool(cells[0].strip()))
