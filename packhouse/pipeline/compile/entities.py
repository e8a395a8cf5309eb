"""Number the entities, and render each of their versions."""

import glob
from typing import Any

import msgspec
import pyarrow as pa

from packhouse.core.decimal_json import Record, decode_record
from packhouse.core.files import digest
from packhouse.core.templates import fill_if_complete
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.render_cache import render_with_cache
from packhouse.pipeline.model.fold_live_events import histories_query
from packhouse.pipeline.model.warehouse import create_table, fetch_value
from packhouse.release import fragments, mapped_arrays, rendering
from packhouse.release.name_index import NameIndexer
from packhouse.release.plan import TypePlan


def number_entities(job: CompileJob) -> int:
    """Create the tables `versions`, `links`, `steps`, `numbered` and `latest`. Return the number of entities.

    The missing end of an edge gets a number too, so that the edge connects as soon as a live event creates it.
    """
    plan, warehouse = job.plan, job.warehouse
    settings = [
        (
            t.name,
            digest(job.settings, repr((t, plan.mask, plan.source_of(t.name), rendering.EntityRenderer(plan, t).zone))),
        )
        for t in plan.types.values()
    ]
    create_table(warehouse, "type_settings", "type varchar, settings varchar", settings)
    link_types = [("facts", name, plan.link_type_id("facts", name)) for name in plan.relation_types]
    link_types += [("process", name, plan.link_type_id("process", name)) for name in plan.logs]
    create_table(warehouse, "link_types", "slot varchar, name varchar, link_type integer", link_types)
    warehouse.execute("""
        create temp view served_nodes as from nodes inner join type_settings using (type);
        create temp view served_links as from edges inner join link_types on slot = 'facts' and name = relation;
        create temp view served_steps as from timelines inner join link_types on slot = 'process' and name = log;
        create temp table numbered as
        select id, (row_number() over (order by id) - 1)::integer as node
        from (
            select id from served_nodes
            union all select start_id from served_links
            union all select end_id from served_links
            union all select entity_id from served_steps
            union select unnest(entities) from history.live_events
        );
        create temp table versions as
        select node, served_nodes.* exclude (source, batch, trust),
            coalesce(open_at, updated_at) as open_at, coalesce(open_live, live) as open_live
        from served_nodes inner join numbered using (id) left join open_times using (id, valid_from);
        create temp table links as
        select link_type, relation, starts.node as start, ends.node as "end", origin, record, valid_from, valid_to
        from served_links
        inner join numbered as starts on starts.id = start_id
        inner join numbered as ends on ends.id = end_id;
        create temp table steps as
        select node, served_steps.* exclude (entity_id, source, batch, trust, slot, name)
        from served_steps inner join numbered on id = entity_id;
        create temp table latest as
        from versions semi join (select node, max(valid_from) as valid_from from versions group by node)
            using (node, valid_from);
    """)
    job.counts["entities"] = fetch_value(warehouse, f"select count(*) from latest where valid_to = {FOREVER}")
    count: int = fetch_value(warehouse, "select count(*) from numbered")
    return count


def save_ids_and_histories(job: CompileJob) -> None:
    table = job.table(f"{histories_query('numbered')} order by node")
    mapped_arrays.save_keys(job.folder, "ids", table["id"])
    mapped_arrays.save_strings(job.folder, "pasts", table["past"])


def versions(job: CompileJob) -> pa.Table:
    """Return every version of every entity, newest first within a node."""
    return job.table("""
        select unhex(md5(concat_ws(chr(0), settings, id, record, updated_at, live, open_at, open_live))) as key,
            type, id, record, updated_at, live, open_at, open_live, node, valid_from, valid_to
        from versions order by node, valid_from desc
    """)


def render(job: CompileJob, table: pa.Table) -> pa.Table:
    """Render `versions`. Return a table of `node`, `valid_from`, `valid_to`, `fragment`, `names` and `topics`."""
    renderers = {name: rendering.EntityRenderer(job.plan, plan) for name, plan in job.plan.types.items()}
    indexers = {name: NameIndexer(plan) for name, plan in job.plan.types.items()}

    def render_rows(rows: list[tuple[Any, ...]]) -> list[tuple[bytes, ...]]:
        drafts, extras = [], []
        for name, entity, text, updated_at, live, open_at, open_live in rows:
            renderer = renderers[name]
            record = renderer.masked(decode_record(text))
            opened = None if open_at == updated_at and open_live == live else (open_at, open_live)
            drafts.append(renderer.fragment(entity, record, updated_at, live, opened))
            names = "\n".join(renderer.type.names_of(entity, record))
            entries = "\n".join(entry.line() for entry in indexers[name].entries(entity, record))
            extras.append((names.encode(), entries.encode(), _topics(renderer.type, record)))
        rendering.count_fragment_tokens(drafts, job.count)
        return [(fragments.encode(draft), *extra) for draft, extra in zip(drafts, extras, strict=True)]

    inputs = table.select(["key", "type", "id", "record", "updated_at", "live", "open_at", "open_live"])
    cache = job.workspace.state.cache / "entities.arrow"
    outputs = ["fragment", "names", "name_entries", "topics"]
    made, job.counts["rendered"] = render_with_cache(cache, inputs, outputs, render_rows)
    kept = ["node", "valid_from", "valid_to"]
    return pa.table([*table.select(kept).columns, *made.columns[1:]], [*kept, *made.column_names[1:]])


def _topics(plan: TypePlan, record: Record) -> bytes:
    """Return the entity's evidence documents and queries, as JSON. One that needs an empty column is left out."""
    if not plan.documents and not plan.queries:
        return b""
    literal = {column: glob.escape(str(value)) for column, value in record.items() if value is not None}
    documents = [filled for pattern in plan.documents if (filled := fill_if_complete(pattern, literal))]
    queries = [filled for query in plan.queries if (filled := fill_if_complete(query, record))]
    if (plan.documents and not documents) or (plan.queries and not queries):
        return b""
    return msgspec.json.encode([documents, queries])
