"""Remove erased ids from a candidate's history."""

from pathlib import Path

from packhouse.core.decimal_json import encode
from packhouse.core.sql_quoting import literal
from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value, history_file, open_warehouse
from packhouse.reader.live.history_types import decode_change

_ERASED = "inputs.seal({}) in (from history.erasures)"
_WHERE = {
    "entity_versions": _ERASED.format("id"),
    "edge_versions": f"{_ERASED.format('start_id')} or {_ERASED.format('end_id')}",
    "event_versions": _ERASED.format("entity_id"),
    "document_versions": _ERASED.format("document_id"),
}
# A weight that is split by a column holds that column's value, which may have been the erased entity's alone.
_ORPHANED_SPLITS = """
    delete from history.weights where "value" != '' and "value" not in (
        select value from (select unnest(json_extract_string(record, '$.*')) as value from history.event_versions)
        where value is not null
    )
"""


def erase_from_history(candidate: Path) -> None:
    """Delete the erased rows, and copy history to a new file, since DuckDB leaves deleted rows in the old one."""
    clean = candidate / "clean.duckdb"
    with open_warehouse(candidate) as warehouse:
        for table, erased in _WHERE.items():
            warehouse.execute(f"delete from history.{table} where {erased}")
        _erase_from_live_events(warehouse)
        if fetch_value(warehouse, "select count(*) from history.relearnings"):
            warehouse.execute(_ORPHANED_SPLITS)
        warehouse.execute(f"attach {literal(clean)} as clean; copy from database history to clean")
    clean.replace(history_file(candidate))


def _erase_from_live_events(warehouse: Connection) -> None:
    named = warehouse.execute(
        "select position, any_value(change), list(entity) from history.live_events, unnest(entities) as named (entity) "
        f"where {_ERASED.format('entity')} group by position"
    )
    rests = []
    for position, change, erased in named.fetchall():
        rest = decode_change(change).without(erased.__contains__)
        rests.append((position, rest and rest.entities, rest and encode(rest).decode()))
    create_table(warehouse, "rests", "position bigint, entities varchar[], change varchar", rests)
    warehouse.execute("""
        update history.live_events as events set entities = rests.entities, change = rests.change
        from rests where rests.position = events.position;
        delete from history.live_events where change is null;
    """)
