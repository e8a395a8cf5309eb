"""Taking nested values apart: an object's members become columns, and the elements of a list or a map become rows.

The values pass through Python, since DuckDB's JSON functions would round long fractions to floats.
"""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa
from msgspec.structs import replace

from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import identifier, parquet
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.python_rows import BATCH_ROWS, add_columns, as_text, batches, too_deep
from packhouse.pipeline.land.raw_table import RawColumn, RawTable

decode_json = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None).decode


def read_elements(raw: RawTable, parent: LandedSource) -> None:
    """Add a row for each element of the parent's nested column, with the parent's columns that the job keeps."""
    job = raw.job
    nested, kept = _parent_columns(job, parent)
    raw.begin("")
    raw.parts[-1].unit, raw.untyped_times = f"{parent.name} row", True
    raw.declare(list(kept.values()))
    # An element can never overwrite a kept column, which may decide who sees it.
    taken = {normalise_header(name) for name in kept.values()}
    for batch in batches(_elements(raw, parent, nested, kept) if parent.rows else ()):
        headers: dict[str, str] = {}
        rows = []
        for _, row, members in batch:
            reserved = taken.union(row)
            names = [f"{nested}_{name}" if normalise_header(name) in reserved else name for name in members]
            values = [*row.values(), *members.values()]
            named = zip(raw.distinct([*row, *names]), values, strict=True)
            rows.append({headers.setdefault(normalise_header(name), name): value for name, value in named})
            raw.check_width(len(headers))
        columns = [[row.get(header) for row in rows] for header in headers.values()]
        add_columns(raw, list(headers.values()), columns, [number for number, _, _ in batch])


def with_lineage(landed: LandedSource, job: LandJob, parent: LandedSource) -> LandedSource:
    """Record where each column came from, so that the parent's rules follow it."""
    nested, kept = _parent_columns(job, parent)
    originals = {normalise_header(name): column for column, name in kept.items()}
    copies = {originals[normalise_header(name)]: name for name in landed.columns if normalise_header(name) in originals}
    return replace(
        landed,
        lineage={name: [(parent.name, originals.get(normalise_header(name), nested))] for name in landed.columns},
        chosen_by=[(parent.name, nested)],
        inputs=[parent.name],
        kept=copies,
    )


def _parent_columns(job: LandJob, parent: LandedSource) -> tuple[str, dict[str, str]]:
    """Find the nested column and the kept ones, as the parent spells them. Each kept one comes with its new name."""
    spelled = {normalise_header(column): column for column in parent.columns}

    def find(column: str, setting: str) -> str:
        if normalise_header(column) not in spelled and parent.rows:
            hint = suggest(column, [*parent.columns, *parent.unused])
            raise ConfigError(f"{job.setting(setting)}: {parent.name} has no column {column!r}. {hint}")
        return spelled.get(normalise_header(column), column)

    return find(job.source.nested_column, "nested"), {find(column, "keep"): name for column, name in job.kept.items()}


def _elements(
    raw: RawTable, parent: LandedSource, nested: str, kept: dict[str, str]
) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
    """Yield the parent's row number, the columns that place an element, and the element's members."""
    columns = ", ".join(map(identifier, [nested, *kept]))
    is_text = parent.columns[nested] in ("JSON", "VARCHAR")
    with raw.db.cursor() as cursor:
        reader = cursor.sql(f"select {columns} from {parquet(parent.file)}").to_arrow_reader(BATCH_ROWS)
        rows = (
            row
            for batch in reader
            for row in zip(*(column.to_pylist(maps_as_pydicts="lossy") for column in batch.columns), strict=True)
        )
        for number, (value, *parents) in enumerate(rows, 1):
            place = raw.job.at(f"{parent.name} row {number}", f"column {nested!r}")
            value = _parsed(value, place) if is_text else value
            if value is None:
                continue
            if not isinstance(value, list | dict):
                raise DataError(f"{place}: `nested` needs a list or an object keyed by id here. Mend the value.")
            counter, elements = ("position", enumerate(value, 1)) if isinstance(value, list) else ("key", value.items())
            for index, element in elements:
                if element is not None:
                    row = dict(zip(kept.values(), parents, strict=True)) | {counter: index}
                    yield number, row, element if isinstance(element, dict) else {"value": element}


def _parsed(text: str | None, place: str) -> Any:
    try:
        return decode_json(text) if text and text.strip() else None
    except RecursionError:
        raise too_deep(place) from None
    except ValueError:
        raise DataError(f"{place}: the value is not JSON, so it cannot be taken apart. Mend it.") from None


def flatten(raw: RawTable) -> None:
    """Replace each column under `flatten` with a column for each of its members, such as `address_city`."""
    job = raw.job
    for name in job.source.flatten if raw.rows else ():
        if (column := raw.columns.get(normalise_header(name))) is None:
            hint = suggest(name, (one.header for one in raw.columns.values()))
            raise ConfigError(f"{job.setting('flatten')}: there is no column {name!r}. {hint}")
        is_struct = duckdb.sqltype(column.type).id == "struct"
        members = _struct_members(raw, column) if is_struct else _json_members(raw, column)
        if clashes := [one.header for key, one in members.items() if key in raw.columns]:
            raise DataError(f"{job.setting('flatten')}: a member of {name!r} and a column are both {clashes[0]!r}.")
        raw.columns = {
            key: one
            for own_key, own in raw.columns.items()
            for key, one in (members.items() if own is column else [(own_key, own)])
        }
        for part in raw.parts:
            part.columns.update(members)


def _new_member(raw: RawTable, column: RawColumn, members: dict[str, RawColumn], header: str, kind: str) -> RawColumn:
    raw.check_width(len(raw.columns) + len(members))
    member = RawColumn(header, f"{column.sql}_{len(members)}", kind, set(), unnamed=False)
    raw.db.execute(f"alter table raw add column {member.sql} {kind}")
    members[normalise_header(header)] = member
    return member


def _struct_members(raw: RawTable, column: RawColumn) -> dict[str, RawColumn]:
    members: dict[str, RawColumn] = {}
    children: Any = duckdb.sqltype(column.type).children
    headers = raw.distinct(f"{column.header}_{name}" for name, _ in children)
    for header, (name, kind) in zip(headers, children, strict=True):
        member = _new_member(raw, column, members, header, str(kind))
        member.holds |= {"text"} if member.type == "VARCHAR" else set()
        raw.db.execute(f"alter table raw alter {member.sql} type {kind} using {column.sql}.{identifier(name)}")
    return members


def _json_members(raw: RawTable, column: RawColumn) -> dict[str, RawColumn]:
    members: dict[str, RawColumn] = {}
    raw.as_text(column)
    not_an_object = f"trim({column.sql}) not in ('', 'null') and not {column.matches('(?s)[[:space:]]*[{].*')}"
    raw.fail_on_first(column, not_an_object, f"is no object, which `{raw.job.setting('flatten')}` needs. Use `nested`.")
    place = raw.job.at(f"column {column.header!r}")
    for start in range(0, raw.rows, BATCH_ROWS):
        query = f"select rowid, {column.sql} from raw where rowid >= {start} and rowid < {start + BATCH_ROWS}"
        rows = raw.db.execute(query).fetchall()
        values: dict[str, list[Any]] = {}
        for at, (_, text) in enumerate(rows):
            record = _parsed(text, place) or {}
            for header, value in zip(
                raw.distinct(f"{column.header}_{n}" for n in record), record.values(), strict=True
            ):
                if (key := normalise_header(header)) not in members:
                    _new_member(raw, column, members, header, "VARCHAR")
                if key not in values:
                    values[key] = [None] * len(rows)
                values[key][at] = value
        arrays = {"row_id": pa.array([row for row, _ in rows], pa.int64())}
        for key, member_values in values.items():
            arrays[members[key].sql], holds = as_text(member_values)
            members[key].holds |= holds
        if assignments := ", ".join(f"{members[key].sql} = batch.{members[key].sql}" for key in values):
            raw.db.register("batch", pa.table(arrays))
            raw.db.execute(f"update raw set {assignments} from batch where raw.rowid = batch.row_id")
            raw.db.unregister("batch")
    return members
