"""Compute how live changes alter the graph's entities, edges and timelines."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Protocol

import msgspec

from packhouse.core import ids
from packhouse.core.times import FOREVER
from packhouse.reader.live.entity_replay import EntityReplay, apply_link_changes, edges_from_rows, steps_from_rows
from packhouse.reader.live.history_types import (
    Edge,
    EdgeInterval,
    EntityHistory,
    ExtractTimes,
    LiveChange,
    TimelineEvent,
)
from packhouse.release.plan import LIVE, Plan, RelationPlan, StepPlan


class BaseGraph(Protocol):
    """The graph that a patch applies to: history in a build, and the release in a reader."""

    first_build: int

    @property
    def extract_times(self) -> ExtractTimes: ...

    def past(self, entity: str) -> EntityHistory: ...

    def replay(self, entity: str) -> EntityReplay:
        """Return a replay that shares its history with `past`, so that an added change shows in both."""

    def earlier_edges(self, entity: str, relations: Sequence[RelationPlan]) -> Iterable[Edge]:
        """Return the edges that the entity's own row has named so far."""

    def spans(self, edge: Edge) -> Sequence[EdgeInterval]:
        """Return an edge's intervals without the links since the build, so that batching does not affect the result."""

    def retracted(self, edge: Edge) -> Mapping[int, int]:
        """Map the clock of each retracted batch that `spans` still shows to the time of its retraction."""

    def steps(self, entity: str, log: str, instants: Set[int]) -> Sequence[TimelineEvent]:
        """Return the steps that happened at these instants."""


class GraphPatch(msgspec.Struct):
    """Replacements for parts of the graph. Each entry replaces all that the graph held under its key."""

    entities: dict[str, EntityReplay] = {}
    edges: dict[Edge, list[EdgeInterval]] = {}
    owned: dict[Edge, list[EdgeInterval]] = {}
    """Those of the edges that a row names, as they are before any `link` or `unlink`."""
    timelines: dict[tuple[str, str], list[TimelineEvent]] = {}
    instants: dict[tuple[str, str], Set[int]] = {}
    """A timeline that is named here is replaced only at these instants, so that a long one is not read for a step."""


def compute_patch(plan: Plan, base: BaseGraph, fresh: Mapping[str, Sequence[LiveChange]]) -> GraphPatch:
    """Add the `fresh` changes to each entity's replay, and return the resulting patch."""
    owned = (result := GraphPatch()).owned
    for entity, changes in fresh.items():
        if ids.type_of(entity) not in plan.types:
            continue
        replay = result.entities[entity] = base.replay(entity)
        relations, step_plans = plan.own_relations[replay.plan.name], plan.own_steps[replay.plan.name]
        if any(map(replay.reaches_back, changes)) or any(one.retracted_at for one in replay.past.deliveries):
            relevant = [*replay.past.changes, *changes]
        else:
            relevant = list(changes)
            columns = {column for one in changes if one.entity == entity for column in replay.may_alter(one)}
            relations, step_plans = _made_from(columns, relations, step_plans)
        earlier = base.earlier_edges(entity, relations) if relations else ()
        replay.add(changes)
        if relations:
            owned |= {edge: [] for edge in earlier if edge not in owned} | edges_from_rows(relations, replay.versions)
        whole_logs = steps_from_rows(step_plans, replay.versions, plan.zone) if step_plans else {}
        for log, steps in whole_logs.items():
            result.timelines[entity, log] = _with_activities(replay, log, steps, replay.past.changes)
        own_changes = [change for change in relevant if change.entity == entity]
        for log in (plan.logs.keys() & {change.log for change in own_changes}) - whole_logs.keys():
            instants = result.instants[entity, log] = {change.at for change in own_changes if change.log == log}
            steps = [step for step in base.steps(entity, log, instants) if step.origin != LIVE]
            then = [change for change in replay.past.changes if change.at in instants]
            result.timelines[entity, log] = _with_activities(replay, log, steps, then)
    linked = {edge for changes in fresh.values() for change in changes for edge in change.edges}
    for edge in owned.keys() | linked:
        if edge.relation in plan.relation_types:
            spans, retracted = (owned[edge], {}) if edge in owned else (base.spans(edge), base.retracted(edge))
            own = changes_of(base, edge)
            extracted = base.extract_times.get(edge.kind, {}) if own else {}
            result.edges[edge] = apply_link_changes(edge, spans, own, base.first_build, extracted, retracted)
    return result


def changes_of(base: BaseGraph, edge: Edge) -> list[LiveChange]:
    """List an edge's links and unlinks. Both ends store them, so read the shorter history: one end may be a hub."""
    fewer = min((base.past(end).changes for end in (edge.start, edge.end)), key=len)
    return [change for change in fewer if edge in (change.link, change.unlink)]


def _with_activities(
    replay: EntityReplay, log: str, steps: list[TimelineEvent], changes: list[LiveChange]
) -> list[TimelineEvent]:
    """Merge live activities into the steps. One that the source also has appears once."""
    excluded = {change.id for change in replay.blocked} | {change.cancels for change in changes}
    known: dict[tuple[str, int], list[TimelineEvent]] = {}
    for step in steps:
        known.setdefault((step.activity, step.happened_at), []).append(step)
    for change in sorted(changes, key=lambda change: -(change.retracted_at or FOREVER)):
        if change.activity and (change.log, change.entity) == (log, replay.entity) and change.id not in excluded:
            same = known.setdefault((change.activity, change.at), [])
            end = min([change.retracted_at or FOREVER, *(step.valid_from for step in same)])
            if change.shown_from < end:
                same.append(TimelineEvent(change.activity, change.at, change.shown_from, end, LIVE, {}))
    return [step for same in known.values() for step in same]


def _made_from(
    columns: set[str], relations: list[RelationPlan], steps: list[StepPlan]
) -> tuple[list[RelationPlan], list[StepPlan]]:
    """Select the relations and steps that are made from any of the columns. Most changes affect none."""
    logs = {step.log for step in steps if not columns.isdisjoint((step.time, step.activity, *step.columns))}
    types = {r.type for r in relations if not columns.isdisjoint((*r.start.key, *r.end.key, *r.columns))}
    return [relation for relation in relations if relation.type in types], [step for step in steps if step.log in logs]
