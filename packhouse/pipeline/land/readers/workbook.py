"""Reads one sheet of a workbook."""

import re
import sys
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.land.header import ROWS_SEEN, count_mapped, find_header, require_names
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.python_rows import add_columns, add_rows, batches
from packhouse.pipeline.land.raw_table import RawTable
from packhouse.pipeline.land.readers import sheet_details
from packhouse.pipeline.land.readers.sheet_details import SheetDetails
from packhouse.pipeline.land.table_end import TableRow, first_table

_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits. The rest of a float is noise from its arithmetic."""
_NUMBER = re.compile(r"-?[\d.,]+(E[-+]\d+)?")
_ROWS_NAMED = 20
Cells = tuple[int, list[Any]]
"""A row's number, and its values."""


class _Merge(NamedTuple):
    """A range of merged cells."""

    top: int
    bottom: int
    left: int
    right: int


def read(raw: RawTable, file: str) -> None:
    """Append the rows of the source's sheet to `raw`."""
    job = raw.job
    try:
        with CalamineWorkbook.from_path(job.root / file) as workbook:
            has_merges = not file.lower().endswith(".ods")  # calamine cannot read them there
            sheet = workbook.get_sheet_by_name(_choose(job, file, workbook), load_merged_cells=has_merges)
        is_xml = file.lower().endswith((".xlsx", ".xlsm"))
        details = sheet_details.read(job.root / file, sheet.name) if is_xml else SheetDetails()
    except (CalamineError, *sheet_details.DAMAGE) as error:
        raise DataError(f"{job.at(file)}: the workbook is damaged or protected ({error}). Save it again.") from None
    left = _left(sheet)
    ranges = sheet.merged_cell_ranges if has_merges else []
    merges = [_Merge(r + 1, r_end + 1, c - left, c_end - left) for (r, c), (r_end, c_end) in ranges]
    merges = [merge for merge in merges if 0 <= merge.left < sheet.width]
    rows = _filled_down(_rows(job, sheet, details), merges)
    top = list(islice(rows, ROWS_SEEN + (job.source.header_line or 0)))
    texts = [(line, ["" if cell is None else str(cell) for cell in cells]) for line, cells in top]
    if job.source.header and not job.source.header_line:
        line, headers = 0, list(job.source.header)
    elif (index := find_header(job, texts)) is None:
        return
    else:
        line, headers = _header(texts, index, merges)
        headers = list(job.source.header or headers)
        require_names(job, file, headers, [cells for number, cells in texts if number > line])
        if index and not job.source.header_line:
            raw.warn(f"took row {texts[index][0]} as the header. `{job.setting('header_line')}` can say otherwise.")
    if top and len(headers) != len(top[0][1]):
        raise ConfigError(
            f"{job.setting('header')}: it has {len(headers)} names, and {file} has {sheet.width} columns."
        )
    add_rows(raw, headers, [])  # a sheet with no rows still has columns
    names = dict(enumerate(raw.distinct(headers), left))
    below = _with_gaps(chain((row for row in top if row[0] > line), rows), line)
    for batch in batches(first_table(raw, headers, below)):
        _note_units(raw, names, left, batch, details)
        columns = list(zip(*(row.cells for row in batch), strict=True))
        add_columns(raw, headers, columns, [row.line for row in batch], strings="cell")
    landed = {column: name for column, name in names.items() if job.should_land(name)}
    _report(raw, details, landed, range(line + 1, raw.parts[-1].ends_above or sys.maxsize))


def _left(sheet: Any) -> int:
    """Return the index of the first used column, since calamine leaves out the empty ones before it."""
    return int(sheet.start[1]) if sheet.start else 0


def _with_gaps(rows: Iterator[Cells], previous: int) -> Iterator[TableRow]:
    for line, cells in rows:
        yield TableRow(line, cells, follows_blank_row=line > previous + 1)
        previous = line


def _note_units(raw: RawTable, names: dict[int, str], left: int, batch: list[TableRow], details: SheetDetails) -> None:
    """Record the currency or unit of the cells in a batch that is about to be added."""
    for column in names.keys() & details.formats.keys():
        units, formats = raw.units.setdefault(normalise_header(names[column]), {}), details.formats[column]
        for rowid, row in enumerate(batch, raw.rows):
            if (shown := formats.get(row.line)) and shown.unit and _NUMBER.fullmatch(str(row.cells[column - left])):
                units.setdefault(shown.unit, []).append(rowid)


def _report(raw: RawTable, details: SheetDetails, columns: dict[int, str], lines: range) -> None:
    """Warn where the landed table differs from what a person sees in the sheet."""

    def places(cells: list[tuple[int, int]]) -> list[str]:
        return [f"row {row}, column {columns[at]!r}" for row, at in cells if row in lines and at in columns]

    if formulas := places(details.uncomputed):
        raise DataError(
            f"{raw.location}, {formulas[0]}: the formula has never been computed, so the file does not hold its value. "
            "Open the workbook in a spreadsheet program and save it, or export values instead of formulas."
        )
    if errors := places(details.errors):
        raw.warn(
            f"{len(errors):,} cell(s) with an error such as #N/A are read as missing values, first at {errors[0]}."
        )
    if hidden := [str(row) for row in details.hidden_rows if row in lines]:
        listed = ", ".join(hidden[:_ROWS_NAMED]) + (" and more" if len(hidden) > _ROWS_NAMED else "")
        raw.warn(f"{len(hidden):,} hidden row(s) are read like the others: {listed}. Delete any that no longer count.")
    if hidden := [repr(name) for at, name in columns.items() if any(at in span for span in details.hidden_columns)]:
        raw.warn(f"hidden column(s) are read like the others: {', '.join(hidden)}. `fields` can leave them out.")


def _filled_down(rows: Iterator[Cells], merges: list[_Merge]) -> Iterator[Cells]:
    """Repeat a cell that is merged over several rows in each of them, since only the first stores it."""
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
    """Return the header's last row and its names.

    `Plan` merged over `Heads` and `Cost` gives `Plan Heads`, `Plan Cost`.
    """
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


def _choose(job: LandJob, file: str, workbook: CalamineWorkbook) -> str:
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


def _has_mapped_columns(job: LandJob, sheet: Any) -> bool:
    top = islice(_rows(job, sheet, SheetDetails()), ROWS_SEEN)
    return any(count_mapped(job, list(map(str, cells))) == len(job.wanted) for _, cells in top)


def _rows(job: LandJob, sheet: Any, details: SheetDetails) -> Iterator[Cells]:
    nulls, left = {"", *job.source.nulls}, _left(sheet)
    formats = {column - left: by_row for column, by_row in details.formats.items() if 0 <= column - left < sheet.width}
    for line, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        for column, by_row in formats.items():
            if (shown := by_row.get(line)) and shown.code and _is_code(value := row[column]):
                row[column] = shown.format_digits(int(value))
        cells = [_cell(value, nulls, job.source.decimal) for value in row]
        if any(cell is not None for cell in cells):
            yield line, cells


def _is_code(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _EXACT_BELOW and value == int(value)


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
