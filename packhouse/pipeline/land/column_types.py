"""Decides each column's name and type, from its values, its role in the mapping and the `types` setting."""

import json
import re
from decimal import Decimal

from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import literal
from packhouse.errors import ConfigError
from packhouse.pipeline.land import keys
from packhouse.pipeline.land.dates import ISO_DATE, define_macros, read_epoch, read_iso, read_times
from packhouse.pipeline.land.footer import drop_footers
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.numbers import PLAIN_INTEGER, read_numbers
from packhouse.pipeline.land.raw_table import INTEGERS, MAX_COLUMNS, TIMESTAMPTZ, RawColumn, RawTable

_SQL_TYPES = {"text": "VARCHAR", "integer": "BIGINT", "decimal": "DECIMAL(18,0)", "float": "DOUBLE"}
_SQL_TYPES |= {"boolean": "BOOLEAN", "date": "DATE"}
_PLAIN_INTEGERS = INTEGERS - {"HUGEINT", "UHUGEINT"}
"""The integer types that Parquet stores exactly."""
_NO_COLUMNS = {"empty": "null::varchar"}
"""A placeholder column, since a Parquet file must have at least one."""
_ZONELESS = re.compile(r'(?<!")\bTIMESTAMP(_NS|_MS|_S)?\b(?! WITH|")')


def resolve_column_types(raw: RawTable, previous: dict[str, str]) -> dict[str, str]:
    """Return each landed column's name, with SQL that computes its typed values from the table `raw`."""
    job, names = raw.job, _spellings(raw.job)
    if not raw.rows:
        return _settle_empty(raw, names, previous)
    for part, end in raw.spans():
        if end > part.start:
            raw.require(part.columns, part.label)
        else:
            raw.warnings.append(f"{job.at(part.label)}: the file has no rows.")
    raw.require(set(raw.columns), job.source.path or "")
    drop_footers(raw)
    if raw.units:
        from packhouse.pipeline.land import units  # it loads pyarrow, which a CSV file does without

        units.mixed_units_to_text(raw)
    define_macros(raw)
    return {
        names.get(key, column.header): _values(raw, column)
        for key, column in raw.columns.items()
        if job.should_land(key) and (not column.unnamed or key in job.wanted or raw.any(column))
    } or _NO_COLUMNS


def _spellings(job: LandJob) -> dict[str, str]:
    first = {normalise_header(use.column): use for use in reversed(job.uses)}
    for use in job.uses:
        if (other := first[normalise_header(use.column)]).column != use.column:
            raise ConfigError(
                f"{job.at()}: {other.where} calls a column {other.column!r}, and {use.where} calls it {use.column!r}. "
                "Spell it the same way in both."
            )
    return {key: use.column for key, use in first.items()}


def _settle_empty(raw: RawTable, names: dict[str, str], previous: dict[str, str]) -> dict[str, str]:
    """Keep the previous columns and types for a source with no rows, so that queries over it still work."""
    job = raw.job
    found = {key: (column.header, column.type) for key, column in raw.columns.items() if not column.unnamed}
    if not job.source.sql:
        found |= {normalise_header(name): (name, kind) for name, kind in previous.items()}
    for use in job.named:
        found.setdefault(normalise_header(use.column), (use.column, "VARCHAR"))
    settled = {}
    for key, (header, kind) in found.items():
        if declared := job.declared_type(header):
            kind = _SQL_TYPES.get(declared, TIMESTAMPTZ)
        if job.key_requiring(header, "time"):
            kind = "DATE" if kind == "DATE" else TIMESTAMPTZ
        elif job.key_requiring(header, "key") and kind not in _PLAIN_INTEGERS:
            kind = "VARCHAR"
        settled[names.get(key, header)] = f"null::{_ZONELESS.sub(TIMESTAMPTZ, kind)}"
    return {name: values for name, values in settled.items() if job.should_land(name)} or _NO_COLUMNS


def _values(raw: RawTable, column: RawColumn) -> str:
    job, declared = raw.job, raw.job.declared_type(column.header)
    timed_by, keyed_by = job.key_requiring(column.header, "time"), job.key_requiring(column.header, "key")
    if timed_by and declared not in (None, "date", "timestamp", "epoch_seconds", "epoch_ms"):
        raise ConfigError(
            f"{job.setting('types')} makes {column.header!r} {declared}, but {timed_by} needs a date or a timestamp."
        )
    if declared:
        raw.as_text(column)
        if keyed_by:
            keys.normalise(raw, column)
        values = _as_declared(raw, column, declared)
        return f"({values})::varchar" if keyed_by and not timed_by and declared != "integer" else values
    if timed_by:
        return _as_time(raw, column, timed_by)
    if keyed_by:
        return _as_key(raw, column, keyed_by)
    if column.type != "VARCHAR":
        return _as_typed(raw, column)
    if normalise_header(column.header) in job.passed_keys and column.holds & {"cell", "text"}:
        is_date = raw.any(column) and not raw.any(column, f"not {column.matches(ISO_DATE)}")
        return (is_date and read_iso(raw, column)) or _as_key(raw, column, "a sql source")
    return _inferred(raw, column)


def _as_declared(raw: RawTable, column: RawColumn, declared: str) -> str:
    text, setting = column.sql, raw.job.setting("types")
    if declared == "text":
        return f"nullif(trim({text}), '')" if raw.job.key_requiring(column.header, "key") else text
    if declared.startswith("epoch"):
        return read_epoch(raw, column, declared)
    if declared in ("date", "timestamp"):
        return f"({read_times(raw, column, setting)})::{_SQL_TYPES.get(declared, TIMESTAMPTZ)}"
    if declared != "boolean":
        return read_numbers(raw, column, declared) or ""
    values = f"case {text} when '是' then true when '否' then false else try_cast({text} as boolean) end"
    wrong = column.does_not_fit(f"({values}) is not null")
    raw.fail_on_first(column, wrong, f"is not true or false, yes or no, 1 or 0. Mend it, or change `{setting}`.")
    return values


def _as_time(raw: RawTable, column: RawColumn, where: str) -> str:
    if column.type in ("DATE", TIMESTAMPTZ) or _ZONELESS.fullmatch(column.type):
        return _as_typed(raw, column)
    raw.as_text(column)
    return (raw.any(column, f"not {column.is_placeholder}") and read_times(raw, column, where)) or "null::timestamptz"


def _as_key(raw: RawTable, column: RawColumn, where: str) -> str:
    """Return SQL for a key column's values, as the text that the user means."""
    if column.type in _PLAIN_INTEGERS:
        return column.sql
    exact_below = 2**24 if column.type == "FLOAT" else 10**15
    raw.as_text(column)
    text, holds, setting = column.sql, column.holds, raw.job.setting("types")

    def are_integers(key: str) -> bool:
        misfit = f"not regexp_full_match({key}, '{PLAIN_INTEGER}')"
        return "text" not in holds and raw.any(column) and not raw.any(column, misfit)

    if holds == {"cell"} and are_integers(text):  # as most keys are, which spares the scans below
        return f"{text}::bigint"
    if "nested" in holds:
        advice = "Take it apart with `flatten`, or in a `nested` source."
        raw.fail_on_first(
            column, column.matches("(?s)[[{].*"), f"is a list or an object, and {where} needs one value. {advice}"
        )
    keys.normalise(raw, column)
    if not where.startswith(("documents.", "glossaries.")):  # whose titles and texts are no keys
        keys.warn_of_letter_case(raw, column)
    if "float" in holds:
        raw.fail_on_first(
            column,
            f"{column.matches('-?[0-9.e+]+')} and abs(try_cast({text} as double)) >= {exact_below}",
            f"is stored as a floating-point number, which may have lost its last digits, and {where} needs it exactly. "
            "Store the column as text.",
        )
    if holds == {"cell"}:
        key = text
        raw.fail_on_first(
            column,
            column.matches(r"\d[.,]\d+E\+\d\d"),
            f"is a long number that a spreadsheet has rounded, and {where} needs it exactly. Export it again or, if it "
            f"is right, give it the type text in `{setting}`.",
        )
        if not raw.any(column, f"not {column.matches('[0-9]+[.]0')}"):
            advice = f"If they should, give the column the type integer in `{setting}`."
            raw.warn_of_first(
                column, "true", f"and every other key end in .0, so they do not match whole numbers. {advice}"
            )
    elif holds <= {"number", "float"}:
        key = rf"regexp_replace({text}, '\.0+$', '')"
    else:
        key = f"nullif(trim({text}), '')"
    return f"{key}::bigint" if are_integers(key) else key


def _as_typed(raw: RawTable, column: RawColumn) -> str:
    """Return SQL for a column that came with a type. It keeps that type if Parquet can store it exactly."""
    if column.type in ("HUGEINT", "UHUGEINT", "BIGNUM"):
        raw.as_text(column)
        return read_numbers(raw, column, None) or column.sql
    if column.type == "UUID" or column.type.startswith("ENUM"):
        return f"{column.sql}::varchar"
    in_microseconds = _ZONELESS.sub("TIMESTAMP", column.type)
    return f"{column.sql}::{in_microseconds}::{_ZONELESS.sub(TIMESTAMPTZ, column.type)}"


def _inferred(raw: RawTable, column: RawColumn) -> str:
    text, holds = column.sql, column.holds
    if holds == {"bytes"}:
        return f"unhex({text})"
    if holds == {"nested"}:
        is_split = normalise_header(column.header) in raw.job.split_columns  # as JSON, it keeps its exact numbers
        return f"{text}::json" if is_split else _as_nested(raw, column)
    if "float" in holds and holds <= {"float", "number"}:
        return f"{text}::double"
    if not raw.any(column, f"not {column.is_placeholder}"):
        return text
    if holds == {"text"}:
        # JSON and SQLite have no type for times. Elsewhere, text is meant to be text.
        values = read_iso(raw, column) if raw.untyped_times else None
    elif raw.all_fit(column, f"lower({text}) in ('true', 'false')"):
        values = f"try_cast({text} as boolean)"
    else:
        values = read_numbers(raw, column, None) or read_times(raw, column, None)
        if not values:
            _note_stray_text(raw, column)
    if values:
        advice = f"To keep them, give the column the type text in `{raw.job.setting('types')}`."
        missing = f"{text} <> '' and {column.is_placeholder}"
        raw.warn_of_first(column, missing, f"and the like are read as missing values. {advice}")
    return values or text


def _note_stray_text(raw: RawTable, column: RawColumn) -> None:
    """Warn why a column that is nearly all numbers or dates has stayed text."""
    plain = column.matches("[-+0-9.,:/ TZ]+")
    (share,) = raw.fetch_one(f"select avg({plain}::int) from raw where rowid < 2048")
    if (share or 0) >= 0.9:
        advice = f"If that is right, say so in `{raw.job.setting('types')}`."
        raw.warn_of_first(
            column, column.does_not_fit(plain), f"is unlike the other values, so the column is text. {advice}"
        )


def _floats_are_exact(raw: RawTable, column: RawColumn) -> bool:
    """Return whether every number inside the values would keep all its digits as a float."""
    long_numbers = rf"unnest(regexp_extract_all({column.sql}, '[:,\[] ?-?(\d[\d.]{{15,}})', 1))"
    found = raw.db.execute(f"select distinct {long_numbers} from raw").fetchall()
    return all(Decimal(repr(float(text))) == Decimal(text) for (text,) in found if re.fullmatch(r"\d+(\.\d+)?", text))


def _as_nested(raw: RawTable, column: RawColumn) -> str:
    """Return SQL for a nested column: lists and structs if one type fits all values, and otherwise JSON."""
    (structure,) = raw.fetch_one(
        f"select json_group_structure({column.sql}::json) from raw where {column.sql} is not null"
    )
    objects: list[list[tuple[str, object]]] = []
    json.loads(structure, object_pairs_hook=objects.append)
    # A struct has at least one field, and their names are not empty and differ by more than letter case.
    sound = all(0 < len(fields) == len({name.lower() for name, _ in fields if name}) for fields in objects)
    if not sound or sum(map(len, objects)) > MAX_COLUMNS or '"JSON"' in structure:
        return f"{column.sql}::json"
    if '"DOUBLE"' in structure and not _floats_are_exact(raw, column):
        return f"{column.sql}::json"
    typed = re.sub(r'"NULL"(?!:)', '"VARCHAR"', structure)
    return f"json_transform({column.sql}, {literal(typed)})"
