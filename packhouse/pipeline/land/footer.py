"""Removes the total row and the notes at the foot of a report, which are not records."""

from itertools import pairwise

from packhouse.pipeline.land.raw_table import FileRows, RawColumn, RawTable

_LABEL = r"(?i)((grand )?totals?|sum|summe|gesamt|合计|总计|合計|總計) ?[:：]?"
_LABELLED = r"(?s)\D.*(：.*|:(\s.*)?)"
_SENTENCE = r"(?s)\D.*\s.+\s.*"
_NO_NAME = rf"{_LABELLED}|(?s)\S+(\s+\S+){{5,}}"
_MAX_NOTES = 10


def drop_footers(raw: RawTable) -> None:
    """Remove trailing notes and total rows from each CSV file or sheet, with a warning."""
    columns = [column for column in raw.columns.values() if column.type == "VARCHAR"]
    cells = [column for column in columns if "cell" in column.holds]
    for part, end in raw.spans() if cells else ():
        end = _drop_notes(raw, columns, part, end) if len(columns) > 2 else end
        _drop_total(raw, columns, cells, part, end)


def _drop_notes(raw: RawTable, columns: list[RawColumn], part: FileRows, end: int) -> int:
    """Remove trailing notes: rows that start with words unlike any record, hold nothing else, and
    lack a required value.
    """
    first, rows = columns[0], _rows(part.start, end)
    worded = f"coalesce({first.matches(_LABELLED)} or {first.matches(_SENTENCE)}, false)"
    beside = " and ".join(
        f"coalesce({column.sql} is null or {first.matches(_LABELLED)}"
        f" and ({column.matches(_LABELLED)} or {before.matches('.*[:：]')}), false)"
        for before, column in pairwise(columns)
    )
    foot = _rows(max(part.start, end - _MAX_NOTES), end)
    (last,) = raw.fetch_one(f"select max(rowid) from raw where {foot} and not ({worded} and {beside})")
    if last is None or last in (end - 1, part.start):
        return end
    lacking = " or ".join(f"bool_and(({column.sql} is null) = (rowid > {last}))" for column in columns[1:])
    # A few words alone, such as `Rio de Janeiro`, may be the key of a record that is otherwise empty.
    unlike = f"bool_or({first.matches(_NO_NAME)} and rowid > {last}) and not bool_or({worded} and rowid <= {last})"
    if not raw.fetch_one(f"select ({lacking}) and {unlike} from raw where {rows}")[0]:
        return end
    raw.db.execute(f"delete from raw where {_rows(last + 1, end)}")
    raw.warnings.append(f"{raw.job.at(part.label)}: left out {end - last - 1} line(s) of notes below the table.")
    return int(last) + 1


def _drop_total(raw: RawTable, columns: list[RawColumn], cells: list[RawColumn], part: FileRows, end: int) -> None:
    """Remove a last row called Total only if one of its numbers is the sum of those above.

    It could be a company's name.
    """
    last, labelled = f"rowid = {end - 1}", " or ".join(column.matches(_LABEL) for column in cells)
    if end - part.start < 3 or not raw.fetch_one(f"select 1 from raw where {last} and ({labelled})"):
        return
    adds_up = " or ".join(
        f"abs(sum({number}) - 2 * max({number}) filter ({last})) < 0.005 and count(nullif({number}, 0)) > 2"
        for column in columns
        for number in _numbers(column)
    )
    if raw.fetch_one(f"select {adds_up} from raw where {_rows(part.start, end)}")[0]:
        raw.db.execute(f"delete from raw where {last}")
        raw.warnings.append(f"{raw.job.at(part.label)}: left out the last row, which totals the others.")
    else:
        raw.warnings.append(f"{raw.job.at(part.label)}: kept the last row, which may be a total. If so, remove it.")


def _rows(start: int, end: int) -> str:
    return f"rowid >= {start} and rowid < {end}"


def _numbers(column: RawColumn) -> list[str]:
    return [f"try_cast(translate({column.sql}, '{marks} ', '.') as double)" for marks in (".,", ",.")]
