"""Parses dates and times as people write them.

The order of day and month comes from the values or a setting, never a guess.
"""

from packhouse.core.sql_quoting import literal
from packhouse.errors import DataError
from packhouse.pipeline.land.job import AmbiguousFormat
from packhouse.pipeline.land.raw_table import TIMESTAMPTZ, RawColumn, RawTable

_ORDERS = ("dmy", "mdy", "ymd")
_CENTURY_START = 1969
_DOUBTFUL_YEARS = ("2045", "2068")
"""The years that `45` to `68` would be read as. They could equally be years of birth, so they are ambiguous."""
ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO_OFFSET = r"(Z|[-+][01]\d(:?[0-5]\d)?)"

# These read upper-case text. Zone abbreviations are left out: CST is in both Chicago and Shanghai.
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? )?"
_FIELD = r"(\d{1,4}|[A-Z]{3,9})"
_GAP = r"(?:ST|ND|RD|TH)?(?:[-/.,年月] ?|\., | )"
_DIGITS = r"(\d\d?)[:.时](\d\d)(?:[:.分](\d\d)(?:[.,](\d+))?)?[分秒]?"
_CLOCK = rf"(?:(?:T|,? +|,? AT ) ?(上午|下午)? ?{_DIGITS} ?(?:([AP])\.?M\.?)?)?"
_ZONE = r" ?(Z|UTC|GMT)?([-+][01]\d(?::?[0-5]\d(?::\d\d)?)?)?"
_WRITTEN = rf"^{_WEEKDAY}{_FIELD}{_GAP}{_FIELD}{_GAP}(\d{{1,4}})[日.]?{_CLOCK}{_ZONE}$"
_PARTS = "['a', 'b', 'c', 'half', 'hour', 'minute', 'second', 'fraction', 'ampm', 'utc', 'shift']"
# Unless times are asked for, 20240102 is a number, and 1.2.10 or 10-11-12 a code.
_LIKELY = r"(?i).*((19|2\d|99)\d\d.*\D.*|\D.*(19|2\d|99)\d\d.*|\d/\d\d?/\d.*|\d-[a-z]{3}-\d.*|\d:\d\d.*)"

# `date_parts` takes a value apart. Its fields a, b and c are the date as written, which `day_in` reads in one order.
_MACROS = f"""
create macro date_parts(text) as regexp_extract(
    regexp_replace(
        regexp_replace(replace(upper(text), '\u202f', ' '), '^(\\d{{8}})T?(\\d\\d)(\\d\\d)(\\d\\d)', '\\1T\\2:\\3:\\4'),
        '^(\\d{{4}})(\\d\\d)(\\d\\d)($|T)', '\\1-\\2-\\3\\4'),
    {literal(_WRITTEN)}, {_PARTS});
create macro month_number(word) as coalesce(
    try_cast(word as int), month(try_strptime(replace(word || '.', 'SEPT.', 'SEP.'), ['%b.', '%B.'])));
create macro full_year(digits) as case strlen(digits)
    when 4 then digits
    when 2 then (century_start() + (try_cast(digits as int) - century_start() % 100 + 100) % 100)::varchar end;
create macro day_of(y, m, d) as full_year(y) || '-' || month_number(m) || '-' || try_cast(d as int);
create macro day_in(p, arrangement, year_first) as case
    when strlen(p.a) = 4 and p.a < 'A' then day_of(p.a, p.b, p.c)
    when p.a >= 'A' then day_of(p.c, p.a, p.b)
    when p.b >= 'A' and (strlen(p.c) = 4 or not year_first) then day_of(p.c, p.b, p.a)
    when arrangement = 'dmy' then day_of(p.c, p.b, p.a)
    when arrangement = 'mdy' then day_of(p.c, p.a, p.b)
    else day_of(p.a, p.b, p.c) end;
create macro hour_in(p) as case
    when p.ampm = '' and p.half = '' then try_cast(p.hour as int)
    when try_cast(p.hour as int) <= 12
        then try_cast(p.hour as int) % 12 + case when p.ampm = 'P' or p.half = '下午' then 12 else 0 end end;
create macro clock_in(p) as case when p.hour = '' then (case when p.shift = '' then ' 00:00:00' end)
    else ' ' || hour_in(p) || ':' || p.minute || ':' || lpad(p.second, 2, '0') || '.' || p.fraction || '0' end
    || case when p.shift = '' and p.utc <> '' then 'Z' else p.shift end;
"""


def define_macros(raw: RawTable) -> None:
    """Define the DuckDB macros that parse dates."""
    raw.db.execute(f"create macro century_start() as {raw.job.source.century_start or _CENTURY_START}; {_MACROS}")


def read_iso(raw: RawTable, column: RawColumn) -> str | None:
    """Return SQL that reads the column as ISO 8601, which DuckDB parses natively, or None if it is not in that form."""
    text = column.sql
    if raw.all_fit(column, f"{column.matches(ISO_DATE)} and try_cast({text} as date) is not null"):
        return f"try_cast({text} as date)"
    shape = column.matches(f"{ISO_DATE}({_ISO_CLOCK}{_ISO_OFFSET}?)?")
    if raw.all_fit(column, f"{shape} and try_cast({text} as timestamp) is not null"):
        return f"try_cast({text} as timestamptz)"
    return None


def read_times(raw: RawTable, column: RawColumn, required_by: str | None) -> str | None:
    """Return SQL that reads the column as dates or timestamps.

    None if a value is neither, unless `required_by` a key.
    """
    if iso := read_iso(raw, column):
        return iso
    job, text = raw.job, column.sql
    signs = (f"{column.matches(_LIKELY)} and {column.matches('.{6,50}')}", f"date_parts({text}).a <> ''")
    if not required_by and not all(raw.all_fit(column, sign) for sign in signs):
        return None
    spellings = _spell_out(raw, column)
    orders = (job.source.date_order,) if job.source.date_order else _ORDERS
    fitting = [
        order for order in orders if not raw.fetch_one(f"select 1 from {spellings} where {order} is null limit 1")
    ]
    if not fitting:
        if not required_by:
            return None
        # The order that holds for the most rows is the one that was meant.
        unread = (f"{text} in (select text from {spellings} where {order} is null)" for order in orders)
        has_dates = raw.fetch_one(f"select 1 from {spellings} where coalesce({', '.join(orders)}) is not null limit 1")
        like = " like those around it" if has_dates else ""
        raise DataError(
            f"{raw.cite(column, max(unread, key=raw.first))} is not a date or a time{like}, "
            f"and {required_by} needs one. Write it as 2024-01-31 or 2024-01-31 15:04:05+01:00, or check "
            f"`{job.setting('date_order')}`. For Unix times, give the type epoch_seconds or epoch_ms in "
            f"`{job.setting('types')}`. Any other spelling, or a spreadsheet's day number, needs a sql source."
        )
    differ = " or ".join(f"{fitting[0]} <> {other}" for other in fitting)
    if raw.fetch_one(f"select 1 from {spellings} where {differ} limit 1"):
        raise AmbiguousFormat(
            f"{raw.cite(column, f'{text} in (select text from {spellings} where {differ})')} can be read as more than "
            f"one date, and no other value of the column settles it. Set `{job.setting('date_order')}` to "
            f"{' or '.join(fitting)}"
            + ("." if required_by else f", or give the column the type text in `{job.setting('types')}`."),
            "date_order",
            "types",
            column=column.header,
        )
    if not job.source.century_start:
        _refuse_doubtful_century(raw, column, spellings, fitting[0], bool(required_by))
    kind = "timestamptz" if raw.fetch_one(f"select 1 from {spellings} where timed limit 1") else "date"
    return f"(select {fitting[0]}::{kind} from {spellings} where text = {text})"


def _refuse_doubtful_century(raw: RawTable, column: RawColumn, spellings: str, order: str, is_required: bool) -> None:
    year, (first, last) = f"left({order}, 4)", _DOUBTFUL_YEARS
    doubtful = (
        f"select text from {spellings} where {year} between '{first}' and '{last}' and not contains(text, {year})"
    )
    if raw.fetch_one(f"{doubtful} limit 1"):
        raise AmbiguousFormat(
            f"{raw.cite(column, f'{column.sql} in ({doubtful})')} has a two-digit year that may be in either century. "
            f"Set `{raw.job.setting('century_start')}` to the earliest year that the source can mean, such as 1930"
            + ("." if is_required else f", or give the column the type text in `{raw.job.setting('types')}`."),
            "century_start",
            "types",
            column=column.header,
        )


def _spell_out(raw: RawTable, column: RawColumn) -> str:
    """Make a table of the column's distinct values, each in ISO 8601 for every day-month order that
    gives a real date.
    """
    table = f"spellings_{column.sql}"
    year_first = raw.job.source.date_order == "ymd"  # otherwise 31-Jan-24 is read as spreadsheets write it
    spelled = (f"day_in(p, '{one}', {year_first}) || clock as {one}" for one in _ORDERS)
    valid = (f"case when try_cast({one} as timestamp) is not null then {one} end as {one}" for one in _ORDERS)
    raw.db.execute(
        f"""create table {table} as
        with parts as materialized (
            select text, date_parts(text) as p
            from (select distinct {column.sql} as text from raw where not {column.is_placeholder})),
        clocks as materialized (select text, p, clock_in(p) as clock from parts),
        spelled as materialized (
            select text, p.hour <> '' as timed, {", ".join(spelled)}
            from clocks)
        select text, timed, {", ".join(valid)} from spelled"""
    )
    return table


def in_calendar(value: str, kind: str) -> str:
    """Return SQL that keeps the years 1 and 9999, which mean "never", from overflowing when a time zone is applied."""
    if kind not in ("DATE", TIMESTAMPTZ):
        return value
    first, last = (f"'{time}'::{kind}" for time in ("0001-01-01 00:00:00Z", "9999-12-31 23:59:59Z"))
    return f"case when {value} < {first} then {first} when {value} > {last} then {last} else {value} end"


def read_epoch(raw: RawTable, column: RawColumn, unit: str) -> str:
    """Return SQL that reads the column as Unix times in seconds or milliseconds."""
    digits, factor = (11, 1_000_000) if unit == "epoch_seconds" else (14, 1000)
    wrong = column.does_not_fit(column.matches(rf"-?\d{{1,{digits}}}(\.\d+)?"))
    raw.fail_on_first(column, wrong, f"is not a Unix time in {unit}. Mend it, or change `{raw.job.setting('types')}`.")
    return f"make_timestamptz((try_cast({column.sql} as decimal(24, 6)) * {factor})::bigint)"
