"""Rank each node's links, and write them as groups of rows."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.query_tables import ordering_time
from packhouse.pipeline.compile.render_cache import render_with_cache
from packhouse.pipeline.model import extract_times as extracts
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.pipeline.model.warehouse import create_table
from packhouse.reader.live.history_types import EXTRACT_TIMES_FILE
from packhouse.release import fragments, mapped_arrays, rendering
from packhouse.release.audiences import EVERYBODY
from packhouse.release.plan import LIVE
from packhouse.release.recency import KEY_DIGITS

ROW = ["item", "guard", "valid_from", "valid_to"]
_ROWS_IN_CACHE = 2**14


class Links(NamedTuple):
    groups: NDArray[np.int64]
    """(node, link type, start, stop). Several groups may share their rows."""
    rows: NDArray[np.int64]


def to_matrix(table: pa.Table, names: list[str]) -> NDArray[np.int64]:
    result = np.empty((len(table), len(names)), np.int64)
    start = 0
    for batch in table.select(names).to_batches(_ROWS_IN_CACHE):
        np.stack([column.to_numpy() for column in batch.columns], 1, out=result[start : start + len(batch)])
        start += len(batch)
    return result


def group_links(table: pa.Table) -> Links:
    """Group rows that are sorted by node, link type and rank."""
    nodes, link_types = table["node"].to_numpy(), table["link_type"].to_numpy()
    starts = np.flatnonzero(np.diff(nodes, prepend=np.int32(-1)) | np.diff(link_types, prepend=np.int32(-1)))
    stops = np.append(starts, len(table))[1:]
    return Links(np.column_stack([nodes[starts], link_types[starts], starts, stops]), to_matrix(table, ROW))


def timeline_steps(job: CompileJob) -> pa.Table:
    places = [(*step, place) for step, place in job.plan.step_places.items()]
    create_table(job.warehouse, "step_places", "log varchar, activity varchar, place integer", places)
    return job.table(
        f"""
        select activity, happened_at, origin = '{LIVE}' as live, record, list_contains($2::varchar[], log) as dated,
            unhex(md5(concat_ws(chr(0), $1, activity, happened_at, live, record, dated))) as key,
            node, link_type, guard, valid_from, valid_to
        from guarded_steps left join step_places using (log, activity)
        order by node, link_type, happened_at desc, place desc nulls first, activity desc, valid_from
        """,
        job.settings + job.plan.timezone,
        job.plan.dated_logs,
    )


def timeline_links(job: CompileJob, table: pa.Table) -> Links:
    """Render and save the steps, and return their links."""

    def render(rows: list[tuple[Any, ...]]) -> list[tuple[bytes, ...]]:
        made = [
            rendering.render_step(activity, at, live, msgspec.json.decode(record), job.plan.zone if dated else None)
            for activity, at, live, record, dated in rows
        ]
        rendering.count_step_tokens(made, job.count)
        return [(fragments.encode(step),) for step in made]

    inputs = table.select(["key", "activity", "happened_at", "live", "record", "dated"])
    packed, _ = render_with_cache(job.workspace.state.cache / "steps.arrow", inputs, ["step"], render)
    mapped_arrays.save_strings(job.folder, "steps", packed["step"])
    mapped_arrays.save(job.folder, "step_times", table["happened_at"].to_numpy(), np.int64)
    job.counts["events"] = int((table["valid_to"].to_numpy() == FOREVER).sum())
    return group_links(table.append_column("item", pa.array(np.arange(len(table)))))


def relation_links(job: CompileJob) -> Links:
    """Rank each node's neighbours, most recent first. One with no `updated_at` is dated by its last public step."""
    job.counts["edges"] = job.table(f"select count(*) from links where valid_to = {FOREVER}")[0][0].as_py()
    types = [
        (name, json_pointer(time) if (time := ordering_time(job, plan)) else None, bool(plan.updated_at), len(plan.key))
        for name, plan in job.plan.types.items()
    ]
    create_table(job.warehouse, "type_times", "type varchar, pointer varchar, dated boolean, width integer", types)
    table = job.table(
        rf"""
        with last_steps as (
            select node, max(happened_at) as happened_at from guarded_steps
            where guard = {EVERYBODY} and valid_to = {FOREVER} group by node
        ),
        sort_keys as (
            select node as item,
                case
                    when pointer is not null then epoch_us(try_cast(json_extract_string(record, pointer) as timestamp))
                    when dated or open_live then open_at
                    else coalesce(happened_at, open_at)
                end as recent,
                regexp_replace(
                    regexp_replace(id, '[0-9]+', repeat('0', {KEY_DIGITS}) || '\0', 'g'),
                    '0*([0-9]{{{KEY_DIGITS},}})', '\1', 'g'
                ) as padded,
                width < 2 and regexp_matches(id[length(type) + 2:], '[0-9]') as counts_up
            from latest inner join type_times using (type) left join last_steps using (node)
        ),
        recency as (
            select item, row_number() over (
                order by recent desc nulls last, if(counts_up, padded, null) desc nulls last, padded, item
            ) as place
            from sort_keys
        ),
        directed as (
            select start as node, link_type, "end" as item, guard, valid_from, valid_to from guarded_links
            union all select "end", link_type + 1, start, guard, valid_from, valid_to from guarded_links
        )
        select directed.* from directed left join recency using (item)
        order by node, link_type, place nulls first, item, valid_from
        """
    )
    return group_links(table)


def save(job: CompileJob, parts: list[Links], nodes: int) -> None:
    offsets = np.cumsum([0, *(len(part.rows) for part in parts)])
    groups = np.concatenate(
        [np.add(part.groups, (0, 0, offset, offset)) for part, offset in zip(parts, offsets, strict=False)]
    )
    groups = groups[np.argsort(groups[:, 0] * len(job.plan.link_types) + groups[:, 1], kind="stable")]
    mapped_arrays.save_offsets(job.folder, "first_groups", groups[:, 0], nodes)
    mapped_arrays.save(job.folder, "groups", groups[:, 1:], np.int64)
    mapped_arrays.save_concatenated(job.folder, "rows", [part.rows for part in parts], np.int64)
    extract_times = extracts.of_edges(job.warehouse, job.plan)
    (job.folder / EXTRACT_TIMES_FILE).write_bytes(msgspec.json.encode(extract_times))
