"""Write each type's fields as the typed columns that queries read."""

import re
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from packhouse.config.graph import Entity
from packhouse.core.decimal_json import decode, encode
from packhouse.core.sql_quoting import literal
from packhouse.core.templates import placeholders
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.release.audiences import NOBODY
from packhouse.release.plan import Plan, TypePlan
from packhouse.release.query_tables import ARRAYS, CATALOG, FOLDER, MISSING, Extent, FieldKind, StoredField, StoredTable
from packhouse.release.rendering import EntityRenderer

_ALIGNMENT = 64
_INT64_DIGITS = 18
_CREATION = re.compile(r"(?i)creat|placed|ordered|opened|purchas|issued|occurred|happened|创建|下单")
_NOT_AN_EVENT = re.compile(r"(?i)birth|dob|expir|due|until|delet|cancel|clos|出生|到期")
# Matches everything up to the next number that is outside a string, and then that number.
_UP_TO_A_NUMBER = r"""((?:"(?:[^"\\]|\\.)*"|[^"0-9-])*)(-?[0-9][0-9.eE+-]*)"""
_AS_INTEGER = {
    "boolean": "case text when 'true' then 1 when 'false' then 0 end",
    "date": "if(year(try_cast(text as date)) between 1 and 9999, try_cast(text as date) - date '1970-01-01', null)",
    "timestamp": "if(year(try_cast(text as timestamptz)) between 1 and 9999, "
    "epoch_us(try_cast(text as timestamptz)), null)",
}


class _ArrayFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.write(bytes(_ALIGNMENT))  # an empty file cannot be mapped

    def add(self, values: ArrayLike, dtype: Any) -> Extent:
        array = np.ascontiguousarray(values, dtype)
        extent = Extent(array.dtype.str, self._file.tell(), len(array))
        self._file.writelines([array.data, bytes(-array.nbytes % _ALIGNMENT)])
        return extent

    def add_texts(self, texts: pa.ChunkedArray) -> tuple[Extent, Extent]:
        """Gives the extents of the bytes and of the offsets."""
        joined = pa.concat_arrays([pa.array([], pa.large_binary()), *texts.cast(pa.large_binary()).chunks])
        _, ends, content = joined.buffers()
        offsets = np.frombuffer(ends, np.int64)[: len(joined) + 1]
        return self.add(np.frombuffer(content or b"", np.uint8)[: offsets[-1]], np.uint8), self.add(offsets, np.int64)


def save(job: CompileJob) -> None:
    """Needs the tables `numbered` and `versions`, and the view `guarded_links`."""
    folder = job.release / FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ARRAYS).open("wb") as file:
        arrays = _ArrayFile(file)
        catalog = {name: _table(job, plan, arrays) for name, plan in job.plan.types.items()}
    (folder / CATALOG).write_bytes(msgspec.json.encode(catalog))


def _table(job: CompileJob, plan: TypePlan, arrays: _ArrayFile) -> StoredTable:
    # A rollback or an erasure compiles the last build's plan, whose types packhouse.yml may no longer have.
    settings = job.workspace.config.entities.get(plan.name) or Entity()
    extent = job.table(
        "select coalesce(min(node), 0), count(*) from numbered where starts_with(id, ?)", f"{plan.name}:"
    )
    first, count = (column[0].as_py() for column in extent.columns)
    secrets = _readable_columns(job.plan, plan)
    kinds = {column: _kind(plan, column) for column in secrets}
    rows = _rows(job, plan, kinds, first, count)
    fields = {}
    for place, (column, kind) in enumerate(kinds.items()):
        stored = _encode(job, plan, column, kind, rows[f"cell_{place}"], arrays)
        description = settings.descriptions.get(column, "")
        # In a query, `id` is always `Type:key`.
        fields["id_" if column == "id" else column] = StoredField(column, kind, secrets[column], description, *stored)
    dtypes: dict[str, Any] = {"node": np.int32, "live": np.bool_}
    dtypes |= dict.fromkeys(("valid_from", "valid_to", "updated_at"), np.int64)
    dtypes |= {"open_at": np.int64, "open_live": np.bool_} if plan.hidden else {}
    versions = {name: arrays.add(rows[name].to_numpy(), dtype) for name, dtype in dtypes.items()}
    neighbours = _sole_neighbours(job, plan, first, count, arrays)
    return StoredTable(first, count, settings.description, time_field(job, plan), fields, versions, neighbours)


def _readable_columns(whole: Plan, plan: TypePlan) -> dict[str, int | None]:
    """The columns that packs show, as a field, in the id or label, or in a timeline. Each has its restriction."""
    found: dict[str, int | None] = {}
    for step in whole.own_steps[plan.name]:
        secret = plan.secret_of.get(step.time, plan.all_hidden) if step.time in plan.hidden else None
        checked = {*plan.guard, *(() if secret is None else plan.secrets[secret])}
        if not step.named_by_column and checked.issuperset(step.guard):  # or the timeline is stricter than the field
            found[step.time] = secret
    found |= dict.fromkeys(placeholders(plan.label or ""), plan.secret_of.get(""))
    shown = {column: plan.secret_of.get(column) for column in (*plan.key, *plan.fields)}
    found = shown | {column: secret for column, secret in found.items() if column not in shown}
    if plan.key == ("id",):  # the entity's id already gives it
        del found["id"]
    return {column: secret for column, secret in found.items() if column in plan.columns}


def _kind(plan: TypePlan, column: str) -> FieldKind:
    kind = plan.columns[column]
    return "number" if kind == "integer" or kind == "decimal" else kind


def _rows(job: CompileJob, plan: TypePlan, kinds: dict[str, FieldKind], first: int, count: int) -> pa.Table:
    """The table's rows in their stored order, with each column's value as text in `cell_0`, `cell_1` and so on."""
    # DuckDB reads a JSON number with a fraction as a double. Where that could lose digits, numbers are quoted first.
    quoted = f"""regexp_replace('[' || record || ',0]', {literal(_UP_TO_A_NUMBER)}, '\\1"\\2"', 'g')::json -> 0"""
    exact = f"if(regexp_matches(record, ':-?[0-9.]{{17}}'), ({quoted})::varchar, record)"
    readers = {
        "texts": ("json_extract_string(record", [c for c, kind in kinds.items() if kind not in ("number", "nested")]),
        "numbers": (f"json_extract_string({exact}", [c for c, kind in kinds.items() if kind == "number"]),
        "nested": ("json_extract(record", [c for c, kind in kinds.items() if kind == "nested"]),
    }
    lists, cells = "", {}
    for name, (call, columns) in readers.items():
        if columns:
            lists += f", {call}, [{', '.join(literal(json_pointer(column)) for column in columns)}]) as {name}"
        for place, column in enumerate(columns, 1):
            cells[column] = f"nullif({name}[{place}]::varchar, '{'null' if name == 'nested' else ''}')"
    return job.table(
        f"""
        with extracted as (select * exclude (record) {lists} from versions where type = $1),
        ranked as (select *, valid_from < max(valid_from) over (partition by node) as earlier from extracted)
        select node, coalesce(valid_from, 0) as valid_from, coalesce(valid_to, 0) as valid_to,
            coalesce(updated_at, 0) as updated_at, coalesce(live, false) as live,
            coalesce(open_at, 0) as open_at, coalesce(open_live, false) as open_live
            {"".join(f", {cells[column]} as cell_{place}" for place, column in enumerate(kinds))}
        from (select range::integer as node from range($2, $3)) left join ranked using (node)
        order by coalesce(earlier, false), node
        """,
        plan.name,
        first,
        first + count,
    )


def _encode(
    job: CompileJob, plan: TypePlan, column: str, kind: FieldKind, cells: pa.ChunkedArray, arrays: _ArrayFile
) -> tuple[Extent, Extent, Extent | None, int]:
    """Saves a column, and gives its codes, values, offsets and scale. Only distinct cells are converted and sorted."""
    encoded = pc.dictionary_encode(cells.cast(pa.large_string()).combine_chunks())
    texts = encoded.dictionary
    if job.plan.mask and column in plan.free_text:
        texts = _masked(EntityRenderer(job.plan, plan), column, kind, texts)
    job.warehouse.register("cells", pa.table({"text": texts, "place": np.arange(len(texts))}))
    value, order, scale = _as_number(job) if kind == "number" else (_AS_INTEGER.get(kind, "text"), "value", 0)
    ordered = job.table(f"select place, {value} as value from cells where value is not null order by {order}")
    job.warehouse.unregister("cells")
    values = ordered["value"]
    is_new = np.ones(len(values), np.bool_)
    if len(values) > 1:
        is_new[1:] = pc.not_equal(values[1:], values[:-1]).to_numpy()
    codes = np.full(len(texts) + 1, MISSING, np.min_scalar_type(-len(texts) - 1))
    codes[ordered["place"].to_numpy()] = is_new.cumsum() - 1
    saved = arrays.add(codes[encoded.indices.fill_null(len(texts)).to_numpy()], codes.dtype)
    values = values.filter(is_new)
    if pa.types.is_integer(values.type):
        return saved, arrays.add(values.to_numpy(), np.int64), None, scale
    return saved, *arrays.add_texts(values), 0


def _masked(writer: EntityRenderer, column: str, kind: FieldKind, texts: pa.Array) -> pa.Array:
    """Masking is written in Python, so this is a loop over the distinct values."""

    def hide(text: str) -> str:
        value = writer.masked({column: decode(text) if kind == "nested" else text})[column]
        return encode(value).decode() if kind == "nested" else str(value)

    return pa.array(map(hide, texts.to_pylist()), pa.large_string())


def _as_number(job: CompileJob) -> tuple[str, str, int]:
    """SQL for the stored value of a cell, SQL for the order of the values, and the scale."""
    is_number = r"regexp_full_match(text, '-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?')"
    digits = job.table(f"""
        with parts as (
            select split_part(lower(text), 'e', 1) as mantissa,
                coalesce(try_cast(split_part(lower(text), 'e', 2) as integer), 0) as exponent
            from cells where {is_number}
        )
        select greatest(0, max(length(ltrim(split_part(mantissa, '.', 1), '-0')) + exponent)),
            greatest(0, max(length(rtrim(split_part(mantissa, '.', 2), '0')) - exponent))
        from parts
    """)
    whole, scale = (column[0].as_py() for column in digits.columns)
    if whole + scale <= _INT64_DIGITS:
        scaled = f"replace(try_cast(text as decimal({_INT64_DIGITS}, {scale}))::varchar, '.', '')::bigint"
        return f"if({is_number}, {scaled}, null)", "value", scale
    trimmed = r"regexp_replace(text, '(?:\.0+|(\.[0-9]*[1-9])0+)$', '\1')"
    order = f"value::double, try_cast(value as decimal(38, {max(0, min(scale, 38 - whole))})), value"
    return f"if({is_number}, {trimmed}, null)", order, 0


def time_field(job: CompileJob, plan: TypePlan) -> str | None:
    """Finds the field that says when an entity happened: the type's `time`, or else the one that plainly does."""
    secrets = _readable_columns(job.plan, plan)
    stated = (job.workspace.config.entities.get(plan.name) or Entity()).time
    if stated in secrets:
        return stated
    times = [name for name, secret in secrets.items() if plan.columns[name] in ("date", "timestamp") and secret is None]
    return _plain_time(job.plan, plan, times)


def ordering_time(job: CompileJob, plan: TypePlan) -> str | None:
    """Finds the time that lists are stored in the order of. All callers share that order, so it is never restricted."""
    time = time_field(job, plan)
    return None if time in plan.hidden else time


def _plain_time(whole: Plan, plan: TypePlan, times: list[str]) -> str | None:
    """The one field named as a creation time, else the first step of the type's own log, else its only time."""
    own = [name for name in times if name != plan.updated_at and not _NOT_AN_EVENT.search(name)]
    created = list(filter(_CREATION.search, own))
    steps = [step.time for step in whole.own_steps[plan.name] if step.time in times]
    for candidates in (created, steps[:1], own or [name for name in times if name == plan.updated_at]):
        if len(candidates) == 1:
            return candidates[0]
    return None


def _sole_neighbours(
    job: CompileJob, plan: TypePlan, first: int, count: int, arrays: _ArrayFile
) -> dict[int, tuple[Extent, Extent]]:
    """With these, following a relation from every entity of the type is one array lookup."""
    sides = {(one.type, True) for one in job.plan.relations if one.start.type == plan.name}
    sides |= {(one.type, False) for one in job.plan.relations if one.end.type == plan.name}
    found = {}
    for relation, outward in sorted(sides):
        own, other = ("start", '"end"') if outward else ('"end"', "start")
        edges = job.table(
            f"select {own} - $2 as place, {other} as other, guard from guarded_links "
            f"where relation = $1 and valid_to = {FOREVER} and {own} >= $2 and {own} < $3",
            relation,
            first,
            first + count,
        )
        places = edges["place"].to_numpy()
        others, guards = np.full(count, -1, np.int32), np.full(count, NOBODY, np.int32)
        others[places], guards[places] = edges["other"].to_numpy(), edges["guard"].to_numpy()
        if np.count_nonzero(others >= 0) == len(places):
            narrow = np.min_scalar_type(guards.max(initial=0))
            found[job.plan.link_type_id("facts", relation, outward)] = (
                arrays.add(others, np.int32),
                arrays.add(guards, narrow),
            )
    return found
