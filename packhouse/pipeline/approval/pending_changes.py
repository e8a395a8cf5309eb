"""Holds back unapproved changes, by replacing the new rows with history's. A change of access is never held back.

No copy of a source is kept for this, so an erasure has nothing extra to delete. The changes that were held back are
left in the table `proposed`. Documents are held here, and the rows of tables in `dbt/models/held`.
"""

from collections.abc import Collection

from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value
from packhouse.pipeline.runner.document_backlog import CONTENT_HASH_SQL

_HELD = "source in (select source from inputs.sources where is_held)"


def mark_held_sources(warehouse: Connection, held: Collection[str]) -> None:
    """Mark the sources to hold back, and create an empty table `proposed`."""
    warehouse.execute("update inputs.sources set is_held = list_contains(?::varchar[], source)", [sorted(held)])
    create_table(warehouse, "proposed", "source varchar, kind varchar, id varchar, before varchar, after varchar", [])
    warehouse.execute(f"""
        update inputs.sources set row_count = earlier_row_count where is_held;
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
