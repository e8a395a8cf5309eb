"""Adds rows of Python values, from drivers and parsers, to a raw table.

They are passed as text, so no digit is lost.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from packhouse.errors import DataError
from packhouse.pipeline.land.raw_table import Content, IncomingColumn, RawTable

Item = TypeVar("Item")
BATCH_ROWS = 20_000
MAX_DEPTH = 50
"""How deeply lists and objects may be nested in one value."""
_json = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def _float(value: float) -> str | None:
    return repr(value).removesuffix(".0") if math.isfinite(value) else None


def _decimal(value: Decimal) -> str | None:
    if not value.is_finite():
        return None
    return format(value, "f") if abs(value.adjusted()) < 38 else str(value)


def _nested(value: object) -> str:
    text = _json.encode(value).decode()
    if text.count("[") + text.count("{") > MAX_DEPTH and _is_too_deep(value):
        raise RecursionError
    return text


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (containers := [one for one in level if isinstance(one, dict | list)]):
            return False
        level = [part for one in containers for part in (one.values() if isinstance(one, dict) else one)]
    return True


def too_deep(place: str) -> DataError:
    """Make the error for a value that is nested too deeply."""
    return DataError(
        f"{place}: a value has lists or objects nested more than {MAX_DEPTH} deep, which is the limit. "
        "Flatten it, or export it as text."
    )


_KINDS: dict[type, tuple[Content, Callable[[Any], str | None]]] = {
    int: ("number", str),
    Decimal: ("number", _decimal),
    float: ("float", _float),
    bool: ("boolean", lambda value: "true" if value else "false"),
    date: ("time", str),
    datetime: ("time", str),
    dict: ("nested", _nested),
    list: ("nested", _nested),
    bytes: ("bytes", bytes.hex),
    memoryview: ("bytes", memoryview.hex),
}


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Split items into lists of at most `BATCH_ROWS`."""
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def as_text(values: Sequence[Any], strings: Content = "text") -> tuple[pa.Array, frozenset[Content]]:
    """Write the values as text, and say what kinds of value they were."""
    kinds = {kind: _KINDS.get(kind, (strings, str)) for kind in set(map(type, values)) - {type(None)}}
    if kinds.keys() - {str}:
        values = [None if value is None else kinds[type(value)][1](value) for value in values]
    return pa.array(values, pa.large_string()), frozenset(content for content, _ in kinds.values())


def add_rows(raw: RawTable, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Append rows of Python values to the raw table, in batches."""
    add_columns(raw, headers, [[] for _ in headers])  # a table with no rows still has columns
    for batch in batches(rows):
        add_columns(raw, headers, list(zip(*batch, strict=True)))


def add_columns(
    raw: RawTable,
    headers: Sequence[str],
    columns: Sequence[Sequence[Any]],
    lines: Sequence[int] | None = None,
    strings: Content = "text",
) -> None:
    """Append one batch to the raw table, given as a list of values for each column."""
    arrays, incoming = {}, []
    for index, (header, values) in enumerate(zip(headers, columns, strict=True)):
        if strings != "cell" and not raw.job.should_land(header):  # a sheet's footer is told by all of its cells
            values = [None] * len(values)
        try:
            arrays[f"f{index}"], holds = as_text(values, strings)
        except RecursionError:
            row = next(row for row, value in enumerate(values) if _is_too_deep(value))
            part = raw.parts[-1]
            line = lines[row] if lines else raw.rows - part.start + row + 1
            raise too_deep(raw.job.at(part.label, f"{part.unit} {line}", f"column {header!r}")) from None
        incoming.append(IncomingColumn(header, f"f{index}", holds=holds))
    if lines is not None:
        arrays["line"] = pa.array(lines, pa.int64())
    raw.db.register("batch", pa.table(arrays))
    raw.add(incoming, "from batch", "null" if lines is None else "line")
    raw.db.unregister("batch")
