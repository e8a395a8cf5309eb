"""One sheet of a workbook."""

from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from packhouse.errors import ConfigError, DataError, suggest
from packhouse.land.header import ROWS_SEEN, find_header, mapped
from packhouse.land.job import Job
from packhouse.land.raw import Raw
from packhouse.land.records import add_columns, add_rows, batches

_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits. The rest of a float is noise from its arithmetic."""
Cells = tuple[int, list[Any]]
"""A row's number, and its values."""


class _Merge(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


def read(raw: Raw, file: str) -> None:
    job = raw.job
    try:
        with CalamineWorkbook.from_path(job.root / file) as workbook:
            has_merges = not file.lower().endswith(".ods")  # calamine cannot read them there
            sheet = workbook.get_sheet_by_name(_choose(job, file, workbook), load_merged_cells=has_merges)
    except CalamineError as error:
        raise DataError(f"{job.at(file)}: the workbook is damaged or protected ({error}). Save it again.") from None
    left = sheet.start[1] if sheet.start else 0  # rows come without the empty columns before them
    ranges = sheet.merged_cell_ranges if has_merges else []
    merges = [_Merge(r + 1, r_end + 1, c - left, c_end - left) for (r, c), (r_end, c_end) in ranges]
    merges = [merge for merge in merges if 0 <= merge.left < sheet.width]
    rows = _filled_down(_rows(job, sheet), merges)
    top = list(islice(rows, ROWS_SEEN + (job.source.header_line or 0)))
    texts = [(line, ["" if cell is None else str(cell) for cell in cells]) for line, cells in top]
    if (index := find_header(job, texts)) is None:
        return
    line, headers = _header(texts, index, merges)
    if index and not job.source.header_line:
        raw.warn(f"took row {texts[index][0]} as the header. `{job.setting('header_line')}` can say otherwise.")
    add_rows(raw, headers, [])  # a sheet with no rows still has columns
    for batch in batches(chain((row for row in top if row[0] > line), rows)):
        columns = list(zip(*(cells for _, cells in batch), strict=True))
        add_columns(raw, headers, columns, [line for line, _ in batch], strings="cell")


def _filled_down(rows: Iterator[Cells], merges: list[_Merge]) -> Iterator[Cells]:
    """A cell that is merged over several rows holds for each of them, but only the first stores it."""
    starting: dict[int, list[_Merge]] = {}
    for merge in merges:
        starting.setdefault(merge.top, []).append(merge)
    carried: dict[int, tuple[int, Any]] = {}
    for line, cells in rows:
        for column, (bottom, value) in carried.items():
            if line <= bottom:
                cells[column] = value
        for merge in starting.get(line, ()):
            carried[merge.left] = merge.bottom, cells[merge.left]
        yield line, cells


def _header(texts: list[tuple[int, list[str]]], index: int, merges: list[_Merge]) -> tuple[int, list[str]]:
    """Its last row, and its names. Where `Plan` is merged over `Heads` and `Cost`, they are `Plan Heads` and so on."""
    line = texts[index][0]
    tall = next((one for one in merges if one.top <= line <= one.bottom and 0 < one.bottom - one.top < 4), None)
    wide = [one for one in merges if tall and tall.top <= one.top < tall.bottom and one.left < one.right]
    if not tall or (tall.bottom == line and not wide):
        return texts[index]
    levels = {line: list(cells) for line, cells in texts if tall.top <= line <= tall.bottom}
    for merge in wide:
        cells = levels.get(merge.top, [])
        for column in range(merge.left, min(merge.right + 1, len(cells))):
            cells[column] = cells[merge.left]
    return tall.bottom, [" ".join(dict.fromkeys(names)) for names in zip(*levels.values(), strict=True)]


def _choose(job: Job, file: str, workbook: CalamineWorkbook) -> str:
    names = workbook.sheet_names
    if table := job.source.table:
        if table not in names:
            raise ConfigError(f"{job.setting('table')}: {file} has no sheet {table!r}. {suggest(table, names)}")
        return table
    shown = [one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    if len(shown) == 1:
        return shown[0]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in shown or names]
    used = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(used) > 1 and job.wanted:
        used = [sheet for sheet in used if _has_mapped_columns(job, sheet)] or used
    if len(used) > 1:
        listed = ", ".join(sheet.name for sheet in used)
        raise ConfigError(
            f"{job.at(file)}: there are several sheets. Set `{job.setting('table')}` to one of: {listed}."
        )
    return used[0].name


def _has_mapped_columns(job: Job, sheet: Any) -> bool:
    top = islice(_rows(job, sheet), ROWS_SEEN)
    return any(mapped(job, list(map(str, cells))) == len(job.wanted) for _, cells in top)


def _rows(job: Job, sheet: Any) -> Iterator[Cells]:
    nulls = {"", *job.source.nulls}
    for line, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = [_cell(value, nulls, job.source.decimal) for value in row]
        if any(cell is not None for cell in cells):
            yield line, cells


def _cell(value: Any, nulls: set[str], mark: str | None) -> Any:
    if isinstance(value, str):
        return None if (text := value.strip()) in nulls else text.replace("\r\n", "\n")
    if isinstance(value, float) and abs(value) < _EXACT_BELOW:
        if value.is_integer() and mark != ",":
            return int(value)
        number = Decimal(f"{value:.15g}")
        return format(number, "f").replace(".", ",") if mark == "," else number  # like those typed as text
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date()
    return value
