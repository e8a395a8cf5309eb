"""Finds where a table ends, in a sheet or a CSV file that may have another table below it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from packhouse.core.headers import normalise_header
from packhouse.pipeline.land.job import AmbiguousFormat
from packhouse.pipeline.land.raw_table import PLACEHOLDERS, RawTable

_NUMBER_OR_TIME = re.compile(r"[-+($€£¥]?\d[\d\s.,:/TZ%)+-]*")
_ROWS_COMPARED = 50
_MAX_TITLE_ROWS = 2


class TableRow(NamedTuple):
    """One row of a sheet or CSV file, with its line number."""

    line: int
    cells: Sequence[Any]
    follows_blank_row: bool


class SecondTable(AmbiguousFormat):
    """The file has a second table below the first, and `table_end` does not say what to do."""

    def __init__(self, message: str, header_line: int) -> None:
        super().__init__(message, "table_end")
        self.header_line = header_line


def first_table(raw: RawTable, headers: Sequence[str], rows: Iterable[TableRow]) -> Iterator[TableRow]:
    """Yield the rows of the table under this header. Without `table_end`, a second table is an error."""
    job, unit, remaining = raw.job, raw.parts[-1].unit, iter(rows)
    above: deque[TableRow] = deque(maxlen=_ROWS_COMPARED)
    ahead = deque(islice(remaining, _MAX_TITLE_ROWS + 2))
    while ahead:
        row = ahead[0]
        if above and row.follows_blank_row and job.source.table_end != "last_row":
            header = row if job.source.table_end == "blank_row" else _next_header(headers, above, list(ahead))
            if header and job.source.table_end:
                raw.warn(f"the table ends above {unit} {row.line}, as `{job.setting('table_end')}` says.")
                raw.parts[-1].ends_above = row.line
                return
            if header:
                raise SecondTable(
                    f"{raw.location}: {unit} {header.line} seems to be the header of a second table. To read only the "
                    f"first, set `{job.setting('table_end')}: next_header`. To read the second, add a source with "
                    f"`header_line: {header.line}`. If it is all one table, set `table_end: last_row`.",
                    header.line,
                )
        if not _repeats(headers, row):
            above.append(row)
            yield row
        ahead.popleft()
        ahead.extend(islice(remaining, 1))


def _repeats(headers: Sequence[str], row: TableRow) -> bool:
    """Return whether the row repeats the header, as on each page of a report."""
    pairs = zip(headers, row.cells, strict=False)
    return len(headers) > 1 and all(
        header.strip() == str("" if cell is None else cell).strip() for header, cell in pairs
    )


def _next_header(headers: Sequence[str], above: Sequence[TableRow], rows: list[TableRow]) -> TableRow | None:
    """Return the header that `rows` start with, after any title: a row of only names, where a
    column changes its kind.
    """
    if all(row.follows_blank_row for row in above):  # the file is double-spaced
        return None
    start = next((index for index, row in enumerate(rows[:-1]) if len(_kinds(row)) > 1), None)
    if start is None or (start == 0 and _repeats(headers, rows[0])):
        return None
    header, names, below = rows[start], _kinds(rows[start]), _kinds(rows[start + 1])
    if (
        "number" in names.values()
        or len(below) < 2
        or any(re.search(":$|：", header.cells[at].strip()) for at in names)
    ):
        return None
    if len({normalise_header(header.cells[at]) for at in names}) < len(names):
        return None
    kinds_above = [_kinds(row) for row in above]
    for column in names:
        seen = {kinds[column] for kinds in kinds_above if column in kinds}
        if seen == {"number"} or (len(seen) < 2 and below.get(column) == "number"):
            return header
    return None


def _kinds(row: TableRow) -> dict[int, str]:
    """Classify each filled cell as `text` or `number`. Times count as numbers."""
    return {
        column: "text" if isinstance(cell, str) and not _NUMBER_OR_TIME.fullmatch(cell.strip()) else "number"
        for column, cell in enumerate(row.cells)
        if cell is not None and not (isinstance(cell, str) and cell.strip() in (*PLACEHOLDERS, "NULL", "null"))
    }
