"""Reads JSON Lines, and JSON files with a list or a map of rows.

DuckDB's own reader would round fractions to floats.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.land import line_breaks
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.nested_values import decode_json
from packhouse.pipeline.land.python_rows import add_columns, batches, too_deep
from packhouse.pipeline.land.raw_table import RawTable
from packhouse.pipeline.land.text_files import encoding_error, open_text, truncated_file_error


def read(raw: RawTable, file: str) -> None:
    """Append the rows of one JSON or JSON Lines file to `raw`."""
    is_list = raw.job.source.table or _is_one_value(raw.job, file)
    part, raw.untyped_times = raw.parts[-1], True
    part.unit = "record" if is_list else "line"
    for batch in batches(enumerate(_list(raw.job, file), 1) if is_list else _objects(raw, file)):
        headers: dict[str, str] = {}
        shapes: dict[tuple[str, ...], list[str]] = {}  # the headers for each list of keys, as most records share one
        rows = []
        for _, record in batch:
            if (keys := tuple(record)) not in shapes:
                shapes[keys] = [headers.setdefault(normalise_header(name), name) for name in raw.distinct(keys)]
                raw.check_width(len(headers))
            rows.append(dict(zip(shapes[keys], record.values(), strict=True)))
        columns = [[row.get(header) for row in rows] for header in headers.values()]
        try:
            add_columns(raw, list(headers.values()), columns, [line for line, _ in batch])
        except UnicodeError:
            raise DataError(
                f"{raw.job.at(file, f'{part.unit}s {batch[0][0]} to {batch[-1][0]}')}: a \\u escape stands for "
                "half of a character. Export the file again without cutting text inside a character."
            ) from None
    part.columns |= raw.job.wanted  # JSON leaves out the keys that have no value, so one file may lack some


def _objects(raw: RawTable, file: str) -> Iterator[tuple[int, dict[str, Any]]]:
    bad, line = [], ""
    with open_text(raw.job, file) as text:
        for number, line in enumerate(text, 1):
            try:
                record = decode_json(line) if line.strip() else {}
            except RecursionError:
                raise too_deep(raw.job.at(file, f"line {number}")) from None
            except ValueError:
                if number == 1 and "\0" in line:
                    raise encoding_error(raw.job, file) from None
                if not line.endswith("\n") and line.lstrip().startswith("{"):
                    raise truncated_file_error(raw.job, file, number) from None
                record = None
            if not isinstance(record, dict):
                bad.append(number)
            elif record:
                yield number, record
    if line:
        raw.line_breaks |= line_breaks.check(raw.job, file, line.endswith("\n"))
    if bad:
        raw.reject(bad, "is not one JSON object")


def table_keys(job: LandJob, file: str) -> list[str]:
    """If the file is one object, like an API's reply, return those of its keys that hold rows."""
    whole = _whole(job, file) if _is_one_value(job, file) or len(_top(job, file)) == 1 else None
    return _tables_in(whole) if isinstance(whole, dict) and not _is_keyed_table(whole) else []


def _tables_in(whole: dict[str, Any]) -> list[str]:
    return [key for key, value in whole.items() if value and (_is_rows(value) or (_is_keyed(value) and len(value) > 1))]


def _top(job: LandJob, file: str) -> list[str]:
    with open_text(job, file) as text:
        return list(islice(filter(None, map(str.strip, text)), 2))


def _is_one_value(job: LandJob, file: str) -> bool:
    """Return whether the file is one JSON value that holds the rows, and not a row on each line."""
    if not (top := _top(job, file)):
        return False
    if top[0] == "{" or top[0].startswith("["):
        return True
    if not file.lower().removesuffix(".gz").endswith(".json"):
        return False
    if len(top) > 1:
        return top[0].endswith(("{", "[", ","))
    whole = _whole(job, file)
    return (
        isinstance(whole, dict) and _is_keyed_table(whole) and not job.wanted.intersection(map(normalise_header, whole))
    )


def _whole(job: LandJob, file: str) -> Any:
    with open_text(job, file) as text:
        content = text.read()
    try:
        return decode_json(content)
    except RecursionError:
        raise too_deep(job.at(file)) from None
    except ValueError as error:
        raise DataError(f"{job.at(file)}: the JSON is cut off or damaged: {error}. Export it again.") from None


def _list(job: LandJob, file: str) -> Any:
    rows, table = _whole(job, file), job.source.table
    if isinstance(rows, dict) and (table or not _is_keyed_table(rows)):
        if table not in rows:
            hint = suggest(table or "", _tables_in(rows))
            raise ConfigError(f"{job.at(file)}: `{job.setting('table')}` must name a key that holds rows. {hint}")
        rows = rows[table]
    if isinstance(rows, dict) and _is_rows(list(rows.values())):
        return _with_ids(job, rows)
    if not _is_rows(rows):
        raise DataError(f"{job.at(file)}: the rows must be a list of objects, one for each row. Export it as that.")
    return rows


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _is_keyed(value: Any) -> bool:
    """Return whether an object maps ids to records, most of which share a field. Sections of settings share none."""
    if not isinstance(value, dict) or not _is_rows(list(value.values())):
        return False
    fields = Counter(name for record in value.values() for name in record)
    return 2 * max(fields.values(), default=0) > len(value)


def _is_keyed_table(whole: dict[str, Any]) -> bool:
    """Return whether an object is one table keyed by id. `{"users": {...}, "profiles": {...}}` is two tables."""
    return _is_keyed(whole) and len(_tables_in(whole)) < len(whole)


def _with_ids(job: LandJob, records: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Add each record's key as the column `id`, or as `key` if it has a different `id` of its own."""

    def holds_the_keys(name: str) -> bool:
        return all(str(record.get(name)) == key for key, record in records.items())

    fields = {name for record in records.values() for name in record}
    own = {normalise_header(name): holds_the_keys(name) for name in fields}
    name = next(name for name in chain(["id", "key"], map("key_{}".format, count(2))) if own.get(name, True))
    if name in own or (any(own.values()) and name not in job.wanted):
        return list(records.values())
    return [{name: key, **record} for key, record in records.items()]
