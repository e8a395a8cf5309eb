"""Holds back unapproved changes, by replacing the new rows with history's. A change of access is never held back.

No copy of a source is kept for this, so an erasure has nothing extra to delete. The changes that were held back are
left in the table `proposed`.
"""

from collections.abc import Collection

from packhouse.core.decimal_json import decode_record, encode
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value
from packhouse.pipeline.runner.document_backlog import CONTENT_HASH_SQL
from packhouse.release.plan import Plan

_HELD = "source in (from held)"
_STAGED = [("entity", "stg_entities", "id"), ("edge", "stg_edges", "start_id"), ("event", "stg_events", "entity_id")]
_NAMES = {
    "entity": "id",
    "edge": "start_id || ' -' || relation || '-> ' || end_id",
    "event": "entity_id || ' ' || activity || strftime(make_timestamp(happened_at), ' %Y-%m-%dT%H:%M:%SZ')",
}


def create_held_table(warehouse: Connection, held: Collection[str]) -> None:
    """Create the table `held`, which lists the sources to hold back, and an empty table `proposed`."""
    create_table(warehouse, "held", "source varchar", [(name,) for name in held])
    create_table(warehouse, "proposed", "source varchar, kind varchar, id varchar, before varchar, after varchar", [])
    warehouse.execute(f"""
        update inputs.sources set row_count = earlier_row_count where {_HELD};
        delete from history.batches where {_HELD} and clock = (select clock from inputs.build);
    """)


def hold_documents(warehouse: Connection, prepared: Collection[str] | None) -> bool:
    """Hold back unapproved documents and, with `prepared`, any text not yet embedded.

    Returns whether there was such text.
    """
    create_table(warehouse, "prepared", "wording varchar", [(wording,) for wording in prepared or ()])
    known = fetch_value(warehouse, "select count(*) from duckdb_tables where table_name = 'document_versions'")
    kept = """
        select document_id as id, collection, document, edition, title, text,
            make_timestamp(effective_from)::timestamptz as effective_from, record
        from history.document_versions where valid_to is null
    """
    warehouse.execute(f"""
        create temp table arrived as from inputs.documents where inputs.seal(id) not in (from inputs.erasures);
        create temp table paired as
        select id, edition, old, new, 'doc:' || coalesce(new.collection, old.collection) as source,
            (old.title, old.text, old.effective_from) is distinct from (new.title, new.text, new.effective_from)
                and {_HELD} as unapproved,
            {prepared is not None} and new.text is not null
            and {CONTENT_HASH_SQL.format("new")} != {CONTENT_HASH_SQL.format("old")}
                and {CONTENT_HASH_SQL.format("new")} not in (from prepared) as unprepared
        from ({kept if known else "from arrived limit 0"}) as old full join arrived as new using (id, edition);

        insert into proposed
        select source, 'document', id || if(edition = '', '', ' ' || edition), {_shown("old")}, {_shown("new")}
        from paired where unapproved;

        drop view inputs.documents;
        create table inputs.documents as
        with chosen as (select unnest(if(unapproved or unprepared, old, new)) from paired),
        access as (
            select id, arg_max(record, edition) as record from arrived
            where id in (select id from paired where unapproved or unprepared) group by id
        )
        select chosen.* replace (coalesce(access.record, chosen.record) as record)
        from chosen left join access using (id) where text is not null;
    """)
    return bool(fetch_value(warehouse, "select count(*) from paired where unprepared and not unapproved"))


def _shown(side: str) -> str:
    effective = f"coalesce('Effective from ' || {side}.effective_from::varchar || chr(10), '')"
    return f"{effective} || {side}.title || chr(10) || {side}.text"


def hold_rows(warehouse: Connection, plan: Plan) -> None:
    """Hold back unapproved entities, edges and events. This runs between dbt's staging models and its snapshots."""
    for kind, staged, subject in _STAGED:
        names = ", ".join(warehouse.table(staged).columns)
        warehouse.execute(f"""
            create or replace temp table new as from {staged} where {_HELD};
            create or replace temp table old as
            select {names} from history.{kind}_versions
            where valid_to is null and {_HELD} and {subject} in (select subject from stg_touched where kind = '{kind}');
            delete from {staged} where {_HELD};
            delete from old where id in (select id from {staged});
        """)
        if kind == "entity":
            _take_access_columns(warehouse, plan)
            warehouse.execute("create temp table going as select id from old except select id from new")
        else:  # the record of an edge or an event holds what its rule is filled from
            warehouse.execute("update old set record = new.record, origin = new.origin from new where old.id = new.id")
        if kind == "edge":
            _drop_lent_access(warehouse, plan)
        warehouse.execute(f"""
            insert into {staged} by name from old;
            insert into proposed
            select coalesce(new.source, old.source), '{kind}', coalesce(new.name, old.name), old.record, new.record
            from (select *, {_NAMES[kind]} as name from old) as old
            full join (select *, {_NAMES[kind]} as name from new) as new using (id)
            where old.record is distinct from new.record;
        """)
    warehouse.execute(f"delete from stg_entity_rows where {_HELD}; delete from stg_event_rows where {_HELD}")


def _take_access_columns(warehouse: Connection, plan: Plan) -> None:
    """Copy new values of access columns into the held rows.

    This is Python, as DuckDB's JSON patch rounds long decimals.
    """
    patched = []
    for one in (one for one in plan.types.values() if one.access_columns):
        rows = warehouse.execute(
            "select id, old.record, new.record from old inner join new using (id) where old.type = $1 "
            "and json_extract_string(old.record, $2) is distinct from json_extract_string(new.record, $2)",
            [one.name, [json_pointer(column) for column in one.access_columns]],
        )
        for entity, before, after in rows.fetchall():
            new = decode_record(after)
            record = decode_record(before) | {column: new[column] for column in one.access_columns}
            patched.append((entity, after if record == new else encode(record).decode()))
    create_table(warehouse, "patched", "id varchar, record varchar", patched)
    warehouse.execute("update old set record = patched.record from patched where old.id = patched.id")


def _drop_lent_access(warehouse: Connection, plan: Plan) -> None:
    """Apply the removal of an edge that a `like` rule follows, since it takes access away.

    Deleting its entity still waits.
    """
    for one in (one for one in plan.types.values() if one.like):
        warehouse.execute(
            "delete from old where relation = $1 and id not in (select id from new) and ("
            "(starts_with(start_id, $2) and start_id not in (from going))"
            " or (starts_with(end_id, $2) and end_id not in (from going)))",
            [one.like, f"{one.name}:"],
        )
