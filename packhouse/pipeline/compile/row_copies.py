"""Write the index from an entity's row to the documents and other entities that are made from it."""

import numpy as np
import pyarrow as pa

from packhouse.core.sql_quoting import literal
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.release import mapped_arrays
from packhouse.release.plan import SharedRuleColumn
from packhouse.release.row_copies import BY_ROW, BY_VALUE, COPIES, KEYS, OVERRIDDEN, SEPARATOR


def save(job: CompileJob, passages: pa.Table, first_passage: int) -> None:
    """Write nothing where no rule reads a column that another type holds."""
    if not (shared := list(enumerate(job.plan.shared_rule_columns))):
        return
    nodes = first_passage + np.arange(len(passages))
    job.warehouse.register("passage_nodes", pa.table({"id": passages["document_id"], "node": nodes}))
    job.warehouse.execute(f"""
        create temp view copy_rows as
        select node, type as copy, null as document, record from latest
        union all
        select node, 'doc:' || any_value(collection), any_value(document), any_value(record)
        from (select id, collection, document, record from documents
            union all select id, collection, document, record from tried anti join documents using (id))
        inner join passage_nodes using (id) group by node;
        create temp table row_copies as {" union all ".join(_copies(job, *one) for one in shared)}
    """)
    index = job.table(
        "select key, to_json(list(json_array(node, record) order by node))::varchar as copies "
        "from row_copies group by key order by key"
    )
    mapped_arrays.save_keys(job.folder, KEYS, index["key"])
    mapped_arrays.save_strings(job.folder, COPIES, index["copies"])
    overridden = job.table(f"select distinct node from ({' union all '.join(_overridden(*one) for one in shared)})")
    mapped_arrays.save(job.folder, OVERRIDDEN, np.sort(overridden["node"].to_numpy()), np.int32)


def _column(name: str, record: str = "record") -> str:
    return f"({record} ->> {literal(json_pointer(name))})"


def _key(*parts: str) -> str:
    """Return SQL for an index key, spelled as in `release.row_copies`. It is null if any part is."""
    return f" || {literal(SEPARATOR)} || ".join(parts)


def _copies(job: CompileJob, place: int, shared: SharedRuleColumn) -> str:
    collection = job.workspace.config.documents.get(shared.copy.removeprefix("doc:")) if shared.is_document else None
    join = ["document" if collection and collection.key == (name,) else _column(name) for name in shared.copy_join]
    value = _column(shared.copy_column)
    by_row = _key(f"'{place}'", literal(BY_ROW), *join) if join else "null"
    by_value = _key(f"'{place}'", literal(BY_VALUE), f"coalesce({value}, '')" if shared.comparable else "''")
    return f"""
        select coalesce({by_row}, {by_value}) as key, node, {value} as value,
            {"record" if shared.is_document else "'{}'"} as record
        from copy_rows where copy = {literal(shared.copy)}
    """


def _overridden(place: int, shared: SharedRuleColumn) -> str:
    """Return SQL for the entities that an event deleted, or gave a value that their source or a copy lacks."""
    value = _column(shared.column, "latest.record")
    join = [_column(name, "latest.record") for name in shared.join]
    return f"""
        select node from latest
        where live and type = {literal(shared.original)} and (
            exists (
                from deliveries
                where deliveries.id = latest.id and deliveries.record is not null
                    and {_column(shared.column, "deliveries.record")} is distinct from {value}
            ) or exists (
                from row_copies
                where key = {_key(f"'{place}'", literal(BY_ROW), *join)} and value is distinct from {value}
            )
        )
        union all
        select node from latest
        where type = {literal(shared.original)} and valid_to < {FOREVER}
            and id in (select change ->> 'entity' from history.live_events where json_exists(change, 'delete'))
            and id not in (select id from deliveries group by id having arg_max(record is null, clock))
    """
