"""What the live changes of some entities do to the graph."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol

from packhouse import ids
from packhouse.live.records import Change, Edge, Happening, Past, Span
from packhouse.live.replay import Replay, own_edges, own_steps, relinked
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

    def spans(self, edge: Edge) -> Sequence[Span]:
        """Without the links since the build, so that the result is the same however those were batched."""

    def retracted(self, edge: Edge) -> Mapping[int, int]:
        """The clocks of the withdrawn batches that `spans` still shows, and when each was withdrawn."""

    def steps(self, entity: str, log: str, instants: Set[int]) -> Sequence[Happening]:
        """Those that happened at these instants."""


@dataclass
class Amendment:
    """Each entry replaces all that the graph held under its key."""

    entities: dict[str, Replay] = field(default_factory=dict)
    edges: dict[Edge, list[Span]] = field(default_factory=dict)
    owned: dict[Edge, list[Span]] = field(default_factory=dict)
    """Those of the edges that a row names, as they are before any `link` or `unlink`."""
    timelines: dict[tuple[str, str], list[Happening]] = field(default_factory=dict)
    instants: dict[tuple[str, str], Set[int]] = field(default_factory=dict)
    """A timeline that is named here is replaced only at these instants, so that a long one is not read for a step."""


def amend(plan: Plan, base: Base, fresh: Mapping[str, Sequence[Change]]) -> Amendment:
    """Add to each entity's replay the changes that `base` does not show yet, and give what follows from them."""
    owned = (result := Amendment()).owned
    for entity, changes in fresh.items():
        if ids.type_of(entity) not in plan.types:
            continue
        replay = result.entities[entity] = base.replay(entity)
        bearing = [*changes, *_turned(replay, changes)]
        relations, step_plans = _touched(plan, replay, bearing)
        earlier = base.earlier_edges(entity, relations) if relations else ()
        replay.add(changes)
        if relations:
            owned |= {edge: [] for edge in earlier if edge not in owned} | own_edges(relations, replay.versions)
        whole_logs = own_steps(step_plans, replay.versions, plan.zone) if step_plans else {}
        for log, steps in whole_logs.items():
            result.timelines[entity, log] = _with_activities(replay, log, steps, replay.past.changes)
        acts = [change for change in bearing if change.entity == entity]
        for log in (plan.logs.keys() & {change.log for change in acts}) - whole_logs.keys():
            instants = result.instants[entity, log] = {change.at for change in acts if change.log == log}
            steps = [step for step in base.steps(entity, log, instants) if step.origin != LIVE]
            then = [change for change in replay.past.changes if change.at in instants]
            result.timelines[entity, log] = _with_activities(replay, log, steps, then)
    linked = {edge for changes in fresh.values() for change in changes for edge in change.edges}
    for edge in owned.keys() | linked:
        if edge.relation in plan.relation_types:
            spans, retracted = (owned[edge], {}) if edge in owned else (base.spans(edge), base.retracted(edge))
            result.edges[edge] = relinked(edge, spans, changes_of(base, edge), base.first_build, retracted)
    return result


def changes_of(base: Base, edge: Edge) -> list[Change]:
    """A link is in the past of both its ends, and one of them may be a hub."""
    fewer = min((base.past(end).changes for end in (edge.start, edge.end)), key=len)
    return [change for change in fewer if edge in (change.link, change.unlink)]


def _turned(replay: Replay, changes: Sequence[Change]) -> list[Change]:
    """The earlier changes that these would block or set free."""
    if not replay.past.changes or not (replay.plan.states or replay.blocked):
        return []
    before = {change.id: change for change in replay.blocked}
    after = {change.id: change for change in replay.blocked_with(changes)}
    return [change for name, change in (before | after).items() if (name in before) != (name in after)]


def _with_activities(replay: Replay, log: str, steps: list[Happening], changes: list[Change]) -> list[Happening]:
    """The steps and the live activities. One that the source also holds is there once."""
    void = {change.id for change in replay.blocked} | {change.cancels for change in changes}
    known: dict[tuple[str, int], list[Happening]] = {}
    for step in steps:
        known.setdefault((step.activity, step.happened_at), []).append(step)
    for change in sorted(changes, key=lambda change: -(change.retracted_at or FOREVER)):
        if change.activity and (change.log, change.entity) == (log, replay.entity) and change.id not in void:
            same = known.setdefault((change.activity, change.at), [])
            end = min([change.retracted_at or FOREVER, *(step.valid_from for step in same)])
            if change.shown_from < end:
                same.append(Happening(change.activity, change.at, change.shown_from, end, LIVE, {}))
    return [step for same in known.values() for step in same]


def _touched(plan: Plan, replay: Replay, changes: Sequence[Change]) -> tuple[list[RelationPlan], list[StepPlan]]:
    """The relations and steps of the entity's own row that the changes bear on. Most changes bear on none."""
    relations, steps = plan.own_relations[replay.plan.name], plan.own_steps[replay.plan.name]
    if any(one.retracted_at for one in replay.past.deliveries) or any(map(replay.may_begin_or_end, changes)):
        return relations, steps
    columns = {column for change in changes if change.entity == replay.entity for column in replay.may_alter(change)}
    logs = {step.log for step in steps if not columns.isdisjoint((step.time, step.activity, *step.columns))}
    types = {r.type for r in relations if not columns.isdisjoint((*r.start.key, *r.end.key, *r.columns))}
    return [relation for relation in relations if relation.type in types], [step for step in steps if step.log in logs]
