"""Export the timelines for the relearning job, and store each of its results in history."""

from pathlib import Path

import pyarrow as pa

from packhouse.config import Workspace
from packhouse.core.sql_quoting import literal
from packhouse.core.times import FOREVER, HOUR, rfc3339
from packhouse.pipeline.model.warehouse import Connection, fetch_value, open_history
from packhouse.pipeline.relearn import SCHEMA

_ORDER = 'events, cause, effect, within_us, "by", "value"'


def export_timelines(workspace: Workspace, warehouse: Connection, events: Path) -> None:
    warehouse.execute(
        f"""
        copy (
            select log, entity_id, activity, happened_at as "at", record::json::map(varchar, varchar) as attributes
            from timelines where valid_to = {FOREVER} and list_contains(?::varchar[], log)
            order by log, entity_id, happened_at, activity
        ) to {literal(events)}
        """,
        [[cause.events for cause in workspace.config.causes]],
    )


def save_weights(warehouse: Connection, learned: pa.Table, clock: int) -> None:
    """Store the weights as of `clock`, whenever they were learned, unless they equal the last ones."""
    if not learned.equals(latest_weights(warehouse)):
        warehouse.register("learned", learned)
        warehouse.execute("create table if not exists history.weights as from learned limit 0")
        warehouse.execute("insert into history.weights select * replace (? as learned_at) from learned", [clock])
        warehouse.execute("insert into history.relearnings values (?, ?)", [clock, len(learned)])


def weights_report(file: Path, *, every_night: bool) -> list[dict[str, object]]:
    with open_history(file) as connection:
        weights = latest_weights(connection)
        if every_night and fetch_value(connection, "select count(*) from relearnings"):
            weights = connection.sql(f"from weights order by {_ORDER}, learned_at").to_arrow_table()
    shown = ["events", "cause", "effect", "within", "by", "value", "trials", "hits", "weight", "low", "high", "lift"]
    return [
        {name: row[name] for name in (*shown, "informative", "carried", "drift")}
        | {"delay_hours": row["delay_us"] and row["delay_us"] / HOUR, "learned_at": rfc3339(row["learned_at"])}
        for row in weights.to_pylist()
    ]


def latest_weights(warehouse: Connection) -> pa.Table:
    last = warehouse.sql("select clock, row_count from history.relearnings order by clock desc limit 1").fetchall()
    if not last or not last[0][1]:
        return SCHEMA.empty_table()
    query = f"from history.weights where learned_at = ? order by {_ORDER}"
    return warehouse.sql(query, params=[last[0][0]]).to_arrow_table().cast(SCHEMA)
