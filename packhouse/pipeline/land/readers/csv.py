"""Reads CSV and TSV files. Python decodes them and finds the header, and DuckDB parses the rows."""

import csv
import glob
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import literal
from packhouse.errors import DataError
from packhouse.pipeline.land import line_breaks
from packhouse.pipeline.land.header import ROWS_SEEN, Row, count_filled, count_mapped, find_header, require_names
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import IncomingColumn, RawColumn, RawTable
from packhouse.pipeline.land.table_end import TableRow, first_table
from packhouse.pipeline.land.text_files import encoding_error, open_text, truncated_file_error

MAX_ROW_BYTES = 8_000_000
_STARTS_WITH_A_DATE = r"^(\d{4}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d{4})"
_CHUNK = 1 << 20
_PROBLEMS = {
    "TOO MANY COLUMNS": "has more cells than the header's {width}: a value that holds {delimiter!r} needs quotes",
    "MISSING COLUMNS": "has fewer cells than the header's {width}",
    "LINE SIZE OVER MAXIMUM": f"is longer than the limit of {MAX_ROW_BYTES:,} bytes, or has an open quote",
}


class CsvLayout(NamedTuple):
    """A CSV file's delimiter, and the position and names of its header."""

    delimiter: str
    headers: list[str]
    first_line: int
    """The header's first line."""
    last_line: int
    """The header's last line, including any line of dashes below it."""
    titled: bool
    first_rows: list[Sequence[str]]
    """The first few rows below the header."""


def read(raw: RawTable, file: str) -> None:
    """Append the rows of one CSV or TSV file to `raw`."""
    job, part = raw.job, raw.parts[-1]
    part.unit = "line"
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    if (layout := _layout(job, file)) is None:
        return
    if layout.titled and not job.source.header_line:
        raw.warn(f"took line {layout.first_line} as the header. `{job.setting('header_line')}` can say otherwise.")
    if layout.last_line > layout.first_line and not layout.first_rows:
        raise _open_quote(job, file, layout.first_line)
    require_names(job, file, layout.headers, layout.first_rows)
    raw.delimiters.add(layout.delimiter)
    names = [normalise_header(name) for name in raw.distinct(layout.headers)]
    part.search = partial(_search, job, file, layout, names)
    body = raw.scratch / "body.csv"
    whole, has_blank_rows = _copy_body(job, file, layout, body)
    raw.line_breaks |= line_breaks.check(job, file, whole)
    if has_blank_rows and _cut_at_end_of_table(raw, layout, body):
        whole = True
    try:
        _load(raw, layout, body)
    except duckdb.InvalidInputException:  # its message quotes whole rows
        raise DataError(
            f"{job.at(file)}: the rows cannot be told apart. Look for a quote that never closes, or a row longer than "
            f"the limit of {MAX_ROW_BYTES:,} bytes."
        ) from None
    _report_rejects(raw, file, layout, body, whole)
    if not whole and raw.rows - part.start > 1:
        _check_last_cell(raw, raw.columns[names[-1]], part.start)


def _rows(text: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader, line = csv.reader(text, delimiter=delimiter, skipinitialspace=True), 1
    with suppress(csv.Error):  # DuckDB meets the same row and reports it
        for cells in reader:
            if count_filled(cells):
                yield line, cells
            line = reader.line_num + 1


def _layout(job: LandJob, file: str) -> CsvLayout | None:
    """Find the delimiter and header.

    The best delimiter gives the most mapped columns, then the most full-width rows.
    """
    scored = []
    for delimiter in job.source.delimiter or ",;\t|":
        with open_text(job, file) as text:
            rows = list(islice(_rows(text, delimiter), ROWS_SEEN + (job.source.header_line or 0)))
        if job.source.header and not job.source.header_line:
            rows.insert(0, (0, job.source.header))
        if (index := 0 if rows and not rows[0][0] else find_header(job, rows)) is None:
            continue
        line, headers = rows[index][0], list(job.source.header or rows[index][1])
        if any("\0" in header for header in headers):
            raise encoding_error(job, file)
        below = [cells for _, cells in rows[index + 1 :]]
        if len(below) > 1 and all(len(cells) == len(headers) + 1 and not cells[-1].strip() for cells in below):
            headers.append("")  # every row ends in a delimiter
        fitting = sum(len(cells) == len(headers) for cells in below) / len(rows)
        score = (count_mapped(job, headers), len(headers) > 1, fitting if len(headers) > 1 else 0, len(headers))
        is_ruled = below and all(set(cell.strip()) == {"-"} for cell in below[0]) and "--" in below[0][0]
        last = rows[index + 1][0] if is_ruled else line + "".join(rows[index][1]).count("\n")
        scored.append((score, CsvLayout(delimiter, headers, line, last, titled=index > 0, first_rows=below)))
    if not scored and job.source.header_line and rows:
        raise DataError(f"{job.at(file)}: the file ends before the line that `{job.setting('header_line')}` names.")
    return max(scored, key=lambda one: one[0])[1] if scored else None


def _copy_body(job: LandJob, file: str, layout: CsvLayout, body: Path) -> tuple[bool, bool]:
    """Write the rows below the header as plain UTF-8.

    Returns whether the file ends in a line break, and whether it may have blank rows.
    """
    blank_rows = ("\n\n", "\n" + layout.delimiter * (len(layout.headers) - 1) + "\n")
    tail, has_blank_rows = "\n", False
    with open_text(job, file) as text, body.open("w", encoding="utf-8", newline="") as out:
        for _ in range(layout.last_line):
            tail = text.readline()
        out.write("header\n")
        while chunk := text.read(_CHUNK):
            out.write(chunk.replace("\ufeff", ""))  # files that were joined end to end keep their marks
            tail = tail[-len(blank_rows[1]) :] + chunk
            has_blank_rows = has_blank_rows or any(blank in tail for blank in blank_rows)
        if not tail.endswith("\n"):
            out.write("\n")
    return tail.endswith("\n"), has_blank_rows


def _cut_at_end_of_table(raw: RawTable, layout: CsvLayout, body: Path) -> bool:
    """Drop what lies below the table, as `table_end` says, and return whether there was anything."""
    offset = layout.last_line - 1  # the header is line 1 of the copy

    def rows(text: Iterable[str]) -> Iterator[TableRow]:
        expected = 2
        for line, cells in islice(_rows(text, layout.delimiter), 1, None):
            yield TableRow(line + offset, cells, follows_blank_row=line > expected)
            expected = line + 1 + "".join(cells).count("\n")

    with body.open(encoding="utf-8") as text:
        deque(first_table(raw, layout.headers, rows(text)), maxlen=0)
    if not (end := raw.parts[-1].ends_above):
        return False
    with body.open("r+b") as file:
        file.truncate(sum(map(len, islice(file, end - offset - 1))))
    return True


def _load(raw: RawTable, layout: CsvLayout, body: Path) -> None:
    cells = [f"f{index}" for index in range(len(layout.headers))]
    nulls = ", ".join(map(literal, ("", *raw.job.source.nulls)))
    # With the usual `nullstr`, DuckDB forgives one cell too many if the last is empty, which would shift the others.
    parsed = f"""read_csv(
        {literal(glob.escape(str(body)))}, auto_detect = false, header = false, skip = 1, hive_partitioning = false,
        columns = {{{", ".join(f"{cell}: 'varchar'" for cell in cells)}}}, delim = {literal(layout.delimiter)},
        quote = '"', escape = '"', new_line = '\\n', nullstr = chr(13), strict_mode = true, store_rejects = true,
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"""
    # To keep spreadsheets from rounding a long number, exports put a tab beside it, or write it as ="007".
    trims = (
        f"""case when starts_with({cell}, '="') then regexp_replace({cell}, '^="([^"]*)"$', '\\1')
        when contains({cell}, chr(9)) then trim({cell}, chr(9) || ' ') else trim({cell}) end as {cell}"""
        for cell in cells
    )
    trimmed = f"select {', '.join(trims)} from {parsed}"
    keep = " or ".join(f"{cell} <> ''" for cell in cells)
    if len(cells) > 1:  # files that were joined end to end repeat their header
        other = (f"{cell} <> {literal(name.strip())}" for cell, name in zip(cells, layout.headers, strict=True))
        keep = f"({keep}) and ({' or '.join(other)})"
    incoming = [
        IncomingColumn(header, f"case when {cell} in ({nulls}) then null else {cell} end", holds=frozenset({"cell"}))
        for header, cell in zip(layout.headers, cells, strict=True)
    ]
    # The offset keeps the filter above the trimming, which would otherwise be done once for each use.
    raw.add(incoming, f"from ({trimmed} offset 0) where {keep}")


def _report_rejects(raw: RawTable, file: str, layout: CsvLayout, body: Path, whole: bool) -> None:
    rejects = raw.db.execute(
        """select min(line_byte_position), min(error_type::varchar)
        from reject_errors where trim(csv_line, ?) <> '' group by line order by line""",
        [f" \t\n{layout.delimiter}"],
    ).fetchall()
    raw.db.execute("drop table reject_errors; drop table reject_scans")
    lines = []
    for (_, kind), (number, text) in zip(rejects, _lines_at(body, [start for start, _ in rejects]), strict=True):
        lines.append(number + layout.last_line - 1)
        if kind == "UNQUOTED VALUE" and _leaves_a_quote_open(text, layout.delimiter):
            raise _open_quote(raw.job, file, lines[-1])  # setting it aside would take good rows with it
    if not lines:
        return
    if not whole and rejects[-1][1] != "TOO MANY COLUMNS" and _is_last_row(body, rejects[-1][0], layout.delimiter):
        raise truncated_file_error(raw.job, file, lines[-1])
    problem = _PROBLEMS.get(rejects[0][1], "has a quote that is not doubled inside a quoted value")
    raw.reject(lines, problem.format(width=len(layout.headers), delimiter=layout.delimiter))


def _lines_at(body: Path, positions: list[int]) -> Iterator[tuple[int, str]]:
    """Convert DuckDB's row positions to the line numbers that an editor shows, as a quoted value may span lines."""
    with body.open("rb") as file:
        numbered, end = enumerate(file, 1), 0
        for position in positions:
            for number, line in numbered:
                if (end := end + len(line)) > position and line.strip():
                    yield number, line.decode()
                    break


def _leaves_a_quote_open(line: str, delimiter: str) -> bool:
    return len(list(_rows([line, "next\n"], delimiter))) < 2


def _is_last_row(body: Path, position: int, delimiter: str) -> bool:
    with body.open("rb") as file:
        file.seek(position - 1)
        return len(list(islice(_rows((line.decode(errors="replace") for line in file), delimiter), 2))) < 2


def _open_quote(job: LandJob, file: str, line: int) -> DataError:
    return DataError(
        f"{job.at(file, f'line {line}')}: a quote that opens here is not closed properly, or the file is cut off "
        "inside it. Close it, and double any quote inside a quoted value."
    )


def _check_last_cell(raw: RawTable, column: RawColumn, start: int) -> None:
    """Detect a truncated time in the last cell by comparing its length with those above, as it may still be valid."""
    text, last = column.sql, raw.rows - 1
    shortest, longest, times = raw.fetch_one(
        f"select min(strlen({text})), max(strlen({text})), bool_and(regexp_matches({text}, '{_STARTS_WITH_A_DATE}')) "
        f"from raw where rowid >= {max(start, last - ROWS_SEEN)} and rowid < {last}"
    )
    if times and shortest == longest:
        raw.fail_on_first(
            column,
            f"rowid = {last} and strlen({text}) < {shortest}",
            "ends the file and is shorter than the times above it, so the file seems to be cut off. "
            "Export it again or, if it is whole, end its last line.",
        )


def _search(job: LandJob, file: str, layout: CsvLayout, columns: list[str], column: str, value: str) -> int:
    """Return the first line on which the column has this value."""
    index = columns.index(column)
    with open_text(job, file) as text:
        for line, cells in _rows(text, layout.delimiter):
            if line > layout.last_line and len(cells) == len(columns) and cells[index].strip() == value.strip():
                return line
    return layout.last_line + 1
