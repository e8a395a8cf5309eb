"""Load the tables that dbt reads, and add this build's batches and journal entries to history."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from packhouse.config.schema import Config
from packhouse.core.sql_quoting import literal, parquet
from packhouse.core.times import CALENDAR
from packhouse.pipeline.documents import CollectedDocuments
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.history_types import decode_change
from packhouse.release.plan import Plan


class Clocks(NamedTuple):
    clock: int
    compare_from: int
    compare_to: int
    restore_to: int | None


def json_pointer(column: str) -> str:
    """Return a JSON Pointer to a record's column, whatever characters its name holds."""
    return "/" + column.replace("~", "~0").replace("/", "~1")


def load_plan(warehouse: Connection, plan: Plan, clocks: Clocks, salt: str) -> None:
    warehouse.execute("create schema inputs")
    warehouse.execute(f"create macro inputs.seal(id) as left(sha256({literal(salt)} || id), 32)")
    first, last = CALENDAR[0], CALENDAR[-1]
    warehouse.execute(f"create macro inputs.in_calendar(micros) as if(micros between {first} and {last}, micros, null)")
    create_table(warehouse, "inputs.mapping", "plan varchar", [(msgspec.json.encode(plan).decode(),)])
    create_table(warehouse, "inputs.build", ", ".join(f"{name} bigint" for name in Clocks._fields), [clocks])
    create_table(
        warehouse,
        "inputs.types",
        "type varchar, source varchar, key_columns varchar, access_pointers varchar[], like_relation varchar, "
        "deciding_columns varchar[], open_pointers varchar[]",
        [
            (
                t.name,
                t.source,
                ", ".join(t.key),
                [*map(json_pointer, t.access_columns)],
                t.like,
                plan.deciding_columns(t.name),
                [*map(json_pointer, t.open_columns)] if t.hidden else None,
            )
            for t in plan.types.values()
        ],
    )
    warehouse.execute("create view inputs.erasures as from history.erasures")
    warehouse.execute(
        "create view inputs.retractions as "
        "select source, clock, retracted_at from history.batches where retracted_at is not null"
    )


def load_sources(
    warehouse: Connection,
    config: Config,
    plan: Plan,
    landed: Mapping[str, LandedSource],
    documents: CollectedDocuments,
    number: int,
    allow_loss: Collection[str],
) -> None:
    warehouse.execute("create schema landed")
    for index, name in enumerate(plan.kinds):
        warehouse.execute(f"create view landed.source_{index} as from {parquet(landed[name].file)}")
    warehouse.execute(f"create view inputs.documents as from {parquet(documents.file)}")

    # A loss that is meant shows again in whatever is made from that source.
    meant = {made for name in allow_loss for source in (name, f"doc:{name}") for made in plan.made_from(source)}
    rows = [(name, source.rows, source.digest, config.sources[name].max_loss) for name, source in landed.items()]
    for name, collection in config.documents.items():
        rows.append((f"doc:{name}", documents.counts.get(name, 0), documents.digest, collection.max_loss))
    create_table(
        warehouse,
        "inputs.arrived",
        "source varchar, row_count bigint, digest varchar, max_loss double, batch varchar, trust varchar",
        [
            (name, *rest, 1 if name in meant else loss, f"{name}@{number}", plan.origins[name].trust)
            for name, *rest, loss in rows
        ],
    )
    warehouse.execute("""
        create table inputs.sources as
        select arrived.*, coalesce(earlier_row_count, 0) as earlier_row_count, false as is_held
        from inputs.arrived
        left join (select source, arg_max(row_count, clock) as earlier_row_count from history.batches group by source)
            using (source)
    """)
    warehouse.execute(
        "insert into history.batches "
        "select batch, source, clock, row_count, digest, null from inputs.sources, inputs.build"
    )
    dangling: dict[str, float] = {}
    for relation in config.relations:
        dangling[relation.type] = min(relation.max_dangling, dangling.get(relation.type, 1))
    create_table(warehouse, "inputs.relations", "relation varchar, max_dangling double", list(dangling.items()))


def load_journal(warehouse: Connection, journal: Journal, position: int, clock: int) -> tuple[int, set[str]]:
    """Copy the entries after `position` into history. Return the last one's position, and their kinds."""
    entries = journal.after(position)
    changes = [(e.position, e.id, decode_change(e.body).entities, e.body) for e in entries if e.kind == "change"]
    create_table(
        warehouse, "inputs.changes", "position bigint, id varchar, entities varchar[], change varchar", changes
    )
    warehouse.execute("insert into history.live_events select *, null from inputs.changes")
    for entry in entries:
        if entry.kind == "retraction":
            for table, column in (("batches", "batch"), ("live_events", "id")):
                warehouse.execute(
                    f"update history.{table} set retracted_at = ? where {column} = ? and retracted_at is null",
                    [clock, entry.id],
                )
        elif entry.kind == "erasure":
            warehouse.execute("insert into history.erasures values (?)", [entry.id])
    return entries[-1].position if entries else position, {entry.kind for entry in entries}


def first_build(warehouse: Connection) -> int:
    clock: int = fetch_value(warehouse, "select coalesce(min(clock), 0) from history.batches")
    return clock


def has_new_versions(warehouse: Connection, clock: int) -> bool:
    """Return whether the build with this clock started or ended any version."""
    tests = [
        f"exists (from history.{kind}_versions where make_timestamp($1::bigint) in (valid_from, valid_to))"
        for kind in ("entity", "edge", "event", "document")
    ]
    return bool(fetch_value(warehouse, f"select {' or '.join(tests)}", clock))
