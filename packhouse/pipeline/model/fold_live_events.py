"""Apply live events and retractions to history, and write the result for the marts to read.

This loops over rows in Python because the reader applies the same events with the same code.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from packhouse.core import ids
from packhouse.core.decimal_json import decode_record, encode
from packhouse.pipeline.model import extract_times
from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value
from packhouse.reader.live.entity_replay import EntityReplay
from packhouse.reader.live.graph_patch import GraphPatch, compute_patch
from packhouse.reader.live.history_types import Edge, EdgeInterval, EntityHistory, TimelineEvent, decode_past
from packhouse.release.plan import LIVE, Plan, RelationPlan

_STAMP = "source varchar, batch varchar, trust varchar, valid_from bigint, valid_to bigint"
_ORIGIN = f"origin varchar, record varchar, {_STAMP}"
_EDGE = "relation varchar, start_id varchar, end_id varchar"


def histories_query(entities: str) -> str:
    """Return SQL for the table `entities`, with each `id`'s `EntityHistory` as JSON in the column `past`."""
    return f"""
        with delivered as (
            select id, string_agg(concat('[', clock, ',', coalesce(record, 'null'), ',',
                coalesce(updated_at::varchar, 'null'), ',', coalesce(retracted_at::varchar, 'null'),
                coalesce(',' || extracted_at || ',' || column_extracts, ',' || nullif(extracted_at, clock)),
                ']')) as deliveries
            from deliveries group by id
        ),
        changed as (
            select entity as id, string_agg(
                if(retracted_at is null, change, change[:-2] || ',"retracted_at":' || retracted_at || '}}')
            ) as changes
            from history.live_events, unnest(entities) as named (entity) group by entity
        )
        select {entities}.*, concat('[[', deliveries, '],[', changes, ']]') as past
        from {entities} left join delivered using (id) left join changed using (id)
    """


def is_needed(warehouse: Connection) -> bool:
    return bool(fetch_value(warehouse, "select exists (from history.live_events) or exists (from inputs.retractions)"))


def fold_live_events(warehouse: Connection, plan: Plan, first_build: int) -> None:
    history = _History(warehouse, plan, first_build)
    write_patch(warehouse, plan, compute_patch(plan, history, history.changes))


def write_patch(warehouse: Connection, plan: Plan, patch: GraphPatch) -> None:
    def stamp(source: str, valid_from: int, valid_to: int) -> tuple[object, ...]:
        return source, None, plan.origins[source].trust, valid_from, valid_to

    sources = {name: plan.source_of(name) for name in plan.types}
    origins = defaultdict(lambda: LIVE, {relation.origin: relation.source for relation in plan.relations})
    origins.update((step.origin, step.source) for step in plan.steps)
    entities = [
        (entity, name, encode(v.record).decode(), v.updated_at, v.live, *stamp(sources[name], *v[:2]))
        for entity, replay in patch.entities.items()
        for name in [ids.type_of(entity)]
        for v in replay.versions
    ]
    open_times = [
        (entity, v.valid_from, *v.open) for entity, own in patch.entities.items() for v in own.versions if v.open
    ]
    edges = [
        (*edge, span.origin, encode(span.record).decode(), *stamp(origins[span.origin], *span[:2]))
        for edge, spans in patch.edges.items()
        for span in spans
    ]
    events = [
        (log, entity, *step[:2], step.origin, encode(step.record).decode(), *stamp(origins[step.origin], *step[2:4]))
        for (entity, log), steps in patch.timelines.items()
        for step in steps
    ]
    instants = [(*timeline, at) for timeline, own in patch.instants.items() for at in own]
    warehouse.execute("create schema if not exists amended")
    for table, columns, rows in (
        ("entities", f"id varchar, type varchar, record varchar, updated_at bigint, live boolean, {_STAMP}", entities),
        ("open_times", "id varchar, valid_from bigint, open_at bigint, open_live boolean", open_times),
        ("edges", f"{_EDGE}, {_ORIGIN}", edges),
        (
            "events",
            f"log varchar, entity_id varchar, activity varchar, happened_at bigint, {_ORIGIN}",
            events,
        ),
        ("replaced_entities", "id varchar", [(entity,) for entity in patch.entities]),
        ("replaced_edges", _EDGE, list(patch.edges)),
        ("replaced_timelines", "entity_id varchar, log varchar", list(patch.timelines.keys() - patch.instants)),
        ("replaced_steps", "entity_id varchar, log varchar, happened_at bigint", instants),
    ):
        create_table(warehouse, f"amended.{table}", columns, rows)


class _History:
    """Reads the snapshots' rows for the entities that live events or retractions affect."""

    def __init__(self, warehouse: Connection, plan: Plan, first_build: int) -> None:
        self._plan, self.first_build = plan, first_build
        self.extract_times = extract_times.of_edges(warehouse, plan)
        warehouse.execute("""
            create temp table touched as
            select unnest(entities) as id from history.live_events
            union select id from deliveries where retracted_at is not null
        """)
        pasts = warehouse.execute(f"{histories_query('touched')} order by id").fetchall()
        decoded = {entity: decode_past(past) for entity, past in pasts}
        self.changes = {entity: past.changes for entity, past in decoded.items()}
        self._pasts = {entity: EntityHistory(past.deliveries) for entity, past in decoded.items()}
        edges = warehouse.execute("""
            select relation, start_id, end_id, valid_from, valid_to, origin, record, source from delivered_edges
            where start_id in (from touched) or end_id in (from touched) order by valid_from
        """)
        self._spans: dict[Edge, list[EdgeInterval]] = defaultdict(list)
        self._edges: dict[tuple[str, str], list[Edge]] = defaultdict(list)
        self._sources: dict[Edge, str] = {}
        for relation, start, end, valid_from, valid_to, origin, record, source in edges.fetchall():
            edge = Edge(relation, start, end)
            self._sources[edge] = source
            self._spans[edge].append(EdgeInterval(valid_from, valid_to, origin, decode_record(record)))
            for entity in (start, end):
                self._edges[entity, origin].append(edge)
        self._retractions = warehouse.execute("select source, clock, retracted_at from inputs.retractions").fetchall()
        events = warehouse.execute("""
            select entity_id, log, activity, happened_at, valid_from, valid_to, origin, record from served_events
            where entity_id in (from touched)
        """)
        self._steps: dict[tuple[str, str], list[TimelineEvent]] = defaultdict(list)
        for entity, log, activity, at, valid_from, valid_to, origin, record in events.fetchall():
            self._steps[entity, log].append(
                TimelineEvent(activity, at, valid_from, valid_to, origin, decode_record(record))
            )

    def past(self, entity: str) -> EntityHistory:
        return self._pasts.get(entity) or EntityHistory()

    def replay(self, entity: str) -> EntityReplay:
        return EntityReplay(self._plan, entity, self.past(entity), self.first_build)

    def earlier_edges(self, entity: str, relations: Sequence[RelationPlan]) -> Iterable[Edge]:
        for relation in relations:
            for edge in self._edges[entity, relation.origin]:
                if edge.relation == relation.type and entity == (edge.start if relation.held_at_start else edge.end):
                    yield edge

    def spans(self, edge: Edge) -> Sequence[EdgeInterval]:
        return self._spans[edge]

    def retracted(self, edge: Edge) -> Mapping[int, int]:
        return {clock: at for source, clock, at in self._retractions if source == self._sources.get(edge)}

    def steps(self, entity: str, log: str, instants: Set[int]) -> Sequence[TimelineEvent]:
        return [step for step in self._steps[entity, log] if step.happened_at in instants]
