"""What the live changes of some entities do to the graph."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol

from packhouse import ids
from packhouse.live import replay
from packhouse.live.records import Change, Edge, Happening, Past, Span
from packhouse.live.replay import Replay
from packhouse.release.plan import LIVE, Plan, RelationPlan, StepPlan
from packhouse.times import FOREVER


class Base(Protocol):
    """The graph that is amended: history in a build, and the release in a reader."""

    first_build: int

    def past(self, entity: str) -> Past: ...

    def replay(self, entity: str) -> Replay:
        """Of that past itself, so that what is added to the one is in the other."""

    def earlier_edges(self, entity: str, relations: Sequence[RelationPlan]) -> Iterable[Edge]:
        """The edges that the entity's own row has named so far."""

    def spans(self, edge: Edge) -> Sequence[Span]: ...

    def retracted(self, edge: Edge) -> Mapping[int, int]:
        """The clocks of the withdrawn batches that `spans` still shows, and when each was withdrawn."""

    def steps(self, entity: str, log: str, instants: Set[int]) -> Sequence[Happening]:
        """Those that happened at these instants."""


@dataclass
class Amendment:
    """Each entry replaces all that the graph held under its key."""

    entities: dict[str, Replay] = field(default_factory=dict)
    edges: dict[Edge, list[Span]] = field(default_factory=dict)
    timelines: dict[tuple[str, str], list[Happening]] = field(default_factory=dict)
    instants: dict[tuple[str, str], Set[int]] = field(default_factory=dict)
    """A timeline that is named here is replaced only at these instants, so that a long one is not read for a step."""


def amend(plan: Plan, base: Base, fresh: Mapping[str, Sequence[Change]]) -> Amendment:
    """Add to each entity's replay the changes that `base` does not show yet, and give what follows from them."""
    result = Amendment()
    owned: dict[Edge, list[Span]] = {}
    for entity, changes in fresh.items():
        if ids.type_of(entity) not in plan.types:
            continue
        life = result.entities[entity] = base.replay(entity)
        bearing = [*changes, *_turned(life, changes)]
        relations, step_plans = _touched(plan, life, bearing)
        owned |= {edge: [] for edge in base.earlier_edges(entity, relations) if edge not in owned} if relations else {}
        life.add(changes)
        owned |= replay.own_edges(relations, life.versions) if relations else {}
        own_steps = replay.own_steps(step_plans, life.versions, plan.zone) if step_plans else {}
        for log, steps in own_steps.items():
            result.timelines[entity, log] = _with_activities(life, log, steps, life.past.changes)
        acts = [change for change in bearing if change.entity == entity]
        for log in (plan.logs.keys() & {change.log for change in acts}) - own_steps.keys():
            instants = result.instants[entity, log] = {change.at for change in acts if change.log == log}
            steps = [step for step in base.steps(entity, log, instants) if step.origin != LIVE]
            then = [change for change in life.past.changes if change.at in instants]
            result.timelines[entity, log] = _with_activities(life, log, steps, then)
    linked = {edge for changes in fresh.values() for change in changes for edge in change.edges}
    for edge in owned.keys() | linked:
        if edge.relation in plan.relation_types:
            spans, retracted = (owned[edge], {}) if edge in owned else (base.spans(edge), base.retracted(edge))
            result.edges[edge] = replay.relinked(edge, spans, changes_of(base, edge), base.first_build, retracted)
    return result


def changes_of(base: Base, edge: Edge) -> list[Change]:
    """A link is in the past of both its ends, and one of them may be a hub."""
    fewer = min((base.past(end).changes for end in (edge.start, edge.end)), key=len)
    return [change for change in fewer if edge in (change.link, change.unlink)]


def _turned(life: Replay, changes: Sequence[Change]) -> list[Change]:
    """The earlier changes that these would block or set free."""
    if not life.past.changes or not (life.plan.states or life.blocked):
        return []
    before, after = (
        {change.id: change for change in blocked} for blocked in (life.blocked, life.blocked_with(changes))
    )
    return [change for name, change in (before | after).items() if (name in before) != (name in after)]


def _with_activities(life: Replay, log: str, steps: Sequence[Happening], changes: Sequence[Change]) -> list[Happening]:
    """The steps and the live activities. One that the source also holds is there once."""
    void = {change.id for change in life.blocked} | {change.cancels for change in changes}
    known: dict[tuple[str, int], list[Happening]] = {}
    for step in steps:
        known.setdefault((step.activity, step.happened_at), []).append(step)
    for change in sorted(changes, key=lambda change: -(change.retracted_at or FOREVER)):
        if change.activity and (change.log, change.entity) == (log, life.entity) and change.id not in void:
            same = known.setdefault((change.activity, change.at), [])
            end = min([change.retracted_at or FOREVER, *(step.valid_from for step in same)])
            if change.shown_from < end:
                same.append(Happening(change.activity, change.at, change.shown_from, end, LIVE, {}))
    return [step for same in known.values() for step in same]


def _touched(plan: Plan, life: Replay, changes: Sequence[Change]) -> tuple[Sequence[RelationPlan], Sequence[StepPlan]]:
    """The relations and steps of the entity's own row that the changes bear on. Most changes bear on none."""
    relations, steps = plan.own_relations[life.plan.name], plan.own_steps[life.plan.name]
    if any(delivery.retracted_at for delivery in life.past.deliveries) or any(map(life.may_begin_or_end, changes)):
        return relations, steps
    columns = {column for change in changes if change.entity == life.entity for column in change.set or ()}
    logs = {step.log for step in steps if not columns.isdisjoint((step.time, step.activity, *step.columns))}
    types = {r.type for r in relations if not columns.isdisjoint((*r.start.key, *r.end.key, *r.columns))}
    return [relation for relation in relations if relation.type in types], [step for step in steps if step.log in logs]
