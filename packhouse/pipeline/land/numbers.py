"""Parses numbers as people write them. Nothing is rounded, and an ambiguous `1,234` is never guessed at."""

from packhouse.core.sql_quoting import literal
from packhouse.errors import DataError
from packhouse.pipeline.land.job import AmbiguousFormat
from packhouse.pipeline.land.raw_table import RawColumn, RawTable

PLAIN_INTEGER = r"0|-?[1-9]\d{0,14}"
"""An integer that is not an identifier: no leading zero or plus sign, and no more digits than a spreadsheet keeps."""

_SPACE = "[\u00a0\u202f'’]"
_MAX_DIGITS = 38


def _pattern(mark: str, lenient: bool) -> str:
    """Return a regular expression for numbers with this decimal mark. A `lenient` one also matches 007, +86 and 1e5."""
    group = r"\." if mark == "," else ","
    whole = r"\d+" if lenient else r"0|[1-9]\d{0,14}"
    grouped = rf"[1-9]\d{{0,2}}(({group}\d{{3}})+|({_SPACE}\d{{3}})+)"
    spaced = r"[1-9]\d{0,2}( \d{3})+"  # without a fraction, that may as well be a phone number
    fraction = rf"[{mark}]\d+"
    if lenient:
        digits = rf"(({whole}|{grouped}|{spaced})([{mark}]\d*)?|{fraction})"
        return rf"[-+−]?{digits}([eE][-+]?\d+)?|\({digits}\)|{digits}-"
    digits = rf"(({whole}|{grouped})({fraction})?|([1-9]\d*|{spaced})?{fraction})"
    amount = rf"({whole}|{grouped}|{spaced}){fraction}"  # ledgers write a negative one as (1.50) or 1.50-
    return rf"[-−]?({digits}|\d({fraction})?[eE][-+]\d\d\d?|\d{fraction}E-?\d\d?)|\({amount}\)|{amount}-"


def _plain(column: RawColumn, mark: str) -> str:
    """Return SQL that rewrites a number for DuckDB: a decimal point, no thousands separators, and
    any minus in front.
    """
    dropped = ("." if mark == "," else ",") + " \u00a0\u202f'’+)"
    plain = f"translate({column.sql}, {literal(mark + '−(' + dropped)}, '.--')"
    return f"(case when ends_with({column.sql}, '-') then '-' || rtrim({plain}, '-') else {plain} end)"


def read_numbers(raw: RawTable, column: RawColumn, declared: str | None) -> str | None:
    """Return SQL that reads the column as numbers.

    None if some value is not a number, unless the type is `declared`.
    """
    text, job = column.sql, raw.job
    if declared in (None, "integer") and raw.all_fit(column, column.matches(PLAIN_INTEGER)):
        return f"try_cast({text} as bigint)"
    typed = bool(column.holds & {"number", "float"})
    lenient = bool(declared) or not column.holds & {"cell", "text"}
    # Numbers that had a type were written as text with a point, whatever the source's own mark.
    marks = "." if typed and "cell" not in column.holds else job.source.decimal or ".,"
    fitting = [mark for mark in marks if raw.all_fit(column, column.matches(_pattern(mark, lenient)))]
    if not fitting:
        if not declared:
            return None
        wrong = max((column.does_not_fit(column.matches(_pattern(mark, True))) for mark in marks), key=raw.first)
        raise DataError(
            f"{raw.cite(column, wrong)} is not a number, but the column has the type {declared}. Mend it, or change "
            f"`{job.setting('types')}` or `{job.setting('decimal')}`."
        )
    if not declared and len(marks) > 1 and _holds_codes(raw, column):
        return None
    mark = fitting[0] if len(marks) == 1 else _choose_mark(raw, column, fitting, bool(declared))
    if mark == "." and not raw.any(column, f"not {column.matches('-?[0-9.]+')} and not {column.is_placeholder}"):
        return _sized(raw, column, text, declared, exponents=False)
    plain = _plain(column, mark)
    return _sized(raw, column, plain, declared, raw.any(column, column.matches(r".*\d[eE].*")))


def _holds_codes(raw: RawTable, column: RawColumn) -> bool:
    """Return whether all values are groups of three digits, which may be addresses or lists: 192.168.100.200,
    101,202,303.
    """
    return raw.all_fit(column, column.matches(r"\d{3}([.,]\d{3})*")) and raw.any(
        column, column.matches(r"\d{3}((\.\d{3}){2,}|(,\d{3}){2,})")
    )


def _choose_mark(raw: RawTable, column: RawColumn, fitting: list[str], declared: bool) -> str:
    """Of the decimal marks that fit every value, return the one that the rest of the file shows to be meant."""
    job, text = raw.job, column.sql
    has_comma, has_point = f"contains({text}, ',')", f"contains({text}, '.')"
    if fitting == ["."] or not raw.any(column, f"{has_comma} or {has_point}"):
        return "."
    commas = raw.any(column, has_comma)
    # In a workbook, a point may belong to a true number among those that were typed as text.
    mixed = "number" in column.holds and raw.any(column, has_point)
    if fitting == [","]:
        if not mixed and (declared or "," not in raw.delimiters):  # between commas, "1,2" is as likely to be a list
            return ","
    else:
        if raw.decimal_marks is None:
            raw.decimal_marks = _marks_shown(raw)
        shown = raw.decimal_marks
        if shown == {"."} or not (shown or commas or ";" in raw.delimiters):
            return "."
        if shown == {","} and commas and not mixed:
            return ","
    raise AmbiguousFormat(
        f"{raw.cite(column, has_comma if commas else has_point)} can be read in two ways. Set "
        f'`{job.setting("decimal")}` to the decimal mark, "." or ",", or give the column the type text in '
        f"`{job.setting('types')}`.",
        "decimal",
        "types",
        column=column.header,
    )


def _marks_shown(raw: RawTable) -> set[str]:
    """Return the decimal marks of the source's other columns that hold only numbers and are unambiguous."""
    return {
        mark
        for mark in ("." if "," in raw.delimiters else ".,")
        for column in raw.columns.values()
        if "cell" in column.holds
        and (mark == "," or "number" not in column.holds)
        and raw.all_fit(column, column.matches(_pattern(mark, lenient=False)))
        and raw.any(column, column.matches(rf".*[{mark}]\d\d?"))
    }


def _sized(raw: RawTable, column: RawColumn, plain: str, declared: str | None, exponents: bool) -> str | None:
    """Return SQL that casts to the narrowest usual type that holds every value exactly."""
    job = raw.job
    if declared == "integer":
        whole = rf"regexp_full_match({plain}, '-?\d+(\.0*)?') and try_cast({plain} as bigint) is not null"
        advice = f"Mend it, or give the column the type decimal or text in `{job.setting('types')}`."
        raw.fail_on_first(column, column.does_not_fit(whole), f"is not a whole number of up to 18 digits. {advice}")
        return f"try_cast({plain} as bigint)"
    floats = f"case when not {column.is_placeholder} then try_cast({plain} as double) end"
    if declared == "float":
        return floats
    digits, power = (plain, "0")
    if exponents:
        digits = f"split_part(lower({plain}), 'e', 1)"
        power = f"coalesce(try_cast(split_part(lower({plain}), 'e', 2) as double), 0)"
    point = f"strpos({digits} || '.', '.')"
    before, after = raw.fetch_one(
        f"select max({point} - 1 - starts_with({digits}, '-')::int + {power}), "
        f"max(strlen({digits}) - {point} - {power}) from raw where not {column.is_placeholder}"
    )
    before, scale = max(int(before or 1), 1), max(int(after or 0), 0)
    if before + scale > _MAX_DIGITS:
        if not declared:
            return floats if exponents else None
        raise DataError(
            f"{job.at(f'column {column.header!r}')}: its numbers need more than {_MAX_DIGITS} digits. "
            f"Give it the type float or text in `{job.setting('types')}`."
        )
    if not scale and not declared and raw.all_fit(column, f"try_cast({plain} as bigint) is not null"):
        return f"try_cast({plain} as bigint)"
    kind = f"decimal({18 if before + scale <= 18 else _MAX_DIGITS}, {scale})"
    return f"case when not {column.is_placeholder} then {plain}::{kind} end"
