"""An entity's versions, edges and steps, from its source's deliveries and its live changes.

The reader and the build both call this, so a change looks the same before and after it is folded in. The result
depends on each change's own time and id, never on the order of arrival.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter
from typing import TypeVar

from packhouse.core import ids
from packhouse.core.times import FOREVER, LATEST
from packhouse.reader.live import extract_times, row_mapping
from packhouse.reader.live.entity_state import LONG_AGO, EntityState, changed_columns
from packhouse.reader.live.history_types import (
    Edge,
    EdgeInterval,
    EntityHistory,
    EntityVersion,
    LiveChange,
    SourceDelivery,
    Stamp,
    TimelineEvent,
    stamp,
)
from packhouse.release.plan import LIVE, Plan, RelationPlan, StepPlan

Timed = TypeVar("Timed", EntityVersion, EdgeInterval)
_AT, _FIRST = attrgetter("at"), itemgetter(0)


class EntityReplay:
    """An entity's past, and what it comes to. Nothing is worked out until it is asked for.

    A further change is applied to the last state alone, unless it could alter what an earlier one did.
    """

    def __init__(self, plan: Plan, entity: str, past: EntityHistory, first_build: int) -> None:
        self.plan = plan.types[ids.type_of(entity)]
        self.entity, self.past, self._first_build = entity, past, first_build
        self._rule_columns = plan.rule_columns[self.plan.name]
        self._has_states = any(change.requires for change in past.changes)
        dated = (one.known_by for one in past.deliveries if extract_times.is_dated_by_extract(one, first_build))
        self._last_extract = max(dated, default=LONG_AGO)
        self._state: EntityState | None = None
        self._versions: list[EntityVersion] | None = None
        # These three hold for as long as `_state` does.
        self._blocked: list[LiveChange] = []
        self._exists_since = FOREVER
        self._last_turn: Stamp = (LONG_AGO, "")

    @property
    def state(self) -> EntityState:
        return self._state or self._replay()[0]

    @property
    def versions(self) -> list[EntityVersion]:
        return self._replay()[1] if self._versions is None else self._versions

    @property
    def blocked(self) -> list[LiveChange]:
        """The changes that ask for a transition which the entity's state at their time does not allow."""
        return self._blocked if self._has_states and self.state else []

    @property
    def last(self) -> EntityVersion | None:
        """Today's version, or the one that was deleted."""
        return self.state.version() or next(reversed(self.versions), None)

    def version(self, at: int) -> EntityVersion | None:
        if at == LATEST:
            return self.state.version()
        return next((one for one in reversed(self.versions) if one.valid_from <= at < one.valid_to), None)

    def add(self, changes: Iterable[LiveChange]) -> None:
        for change in sorted(changes, key=stamp):
            self.past.changes.append(change)
            self._has_states |= bool(change.requires)
            is_late = self.plan.hidden and stamp(change) < self._last_turn  # it may alter what a later one repeated
            if self._state is None or is_late or self.reaches_back(change):
                self._state = None
            elif self._state.allows(change):
                self._state.change(change)
            else:
                self._blocked = [*self._blocked, change]
                self._state.change(self._as_pending(change))
            self._versions, self._last_turn = None, max(self._last_turn, stamp(change))

    def blocked_with(self, changes: Iterable[LiveChange]) -> list[LiveChange]:
        """What would be blocked once these were added."""
        state, trial = self.state.copy(), copy.copy(self)
        trial._state, trial.past = state, EntityHistory(self.past.deliveries, list(self.past.changes))
        trial.add(changes)
        return trial.blocked

    def reaches_back(self, change: LiveChange) -> bool:
        """Whether it may alter when the entity exists, or what an earlier change did."""
        if change.cancels or change.retracted_at:
            return True
        return self.state.is_about(change) and (
            change.delete
            or change.at <= self._last_extract  # it may show that the extract is older than it seemed
            or change.shown_from <= self._exists_since
            or (self._has_states and stamp(change) < self._last_turn)
        )

    def may_alter(self, change: LiveChange) -> list[str]:
        """The columns that it sets, less those that it only repeats, as change capture does with most of a row."""
        now, fields = self.state.version(), change.set or change.pending or {}
        is_last = stamp(change) > self._last_turn
        return [column for column in fields if not (now and is_last and now.record.get(column) == fields[column])]

    def _replay(self) -> tuple[EntityState, list[EntityVersion]]:
        deliveries, changes = self.past.deliveries, self.past.changes
        cuts = [turn.retracted_at for turns in (deliveries, changes) for turn in turns if turn.retracted_at]
        state, blocked = self._blank(), list[LiveChange]()

        def replayed(since: int) -> list[EntityVersion]:
            """With what has been retracted by `since` left out."""
            nonlocal state, blocked
            delivered, rule_context = _standing_deliveries(deliveries, since), _rule_context(changes, since)
            delivered = extract_times.backdated(delivered, rule_context, self.entity, self._first_build)
            if self._has_states:
                # What was allowed before a retraction stays allowed after it.
                settled = {change.id for change in rule_context if change.at < since} - {
                    change.id for change in blocked
                }
                blocked = _blocked(self._blank(), delivered, rule_context, settled)
            state, void = self._blank(), {change.id for change in blocked}
            effective = (self._as_pending(one) if one.id in void else one for one in rule_context)
            return _versions(state, delivered, list(filter(state.is_about, effective)))

        versions = self._versions = _by_epoch(cuts, replayed)
        self._state, self._blocked, self._exists_since = state, blocked, FOREVER
        for version in reversed(versions):
            if version.valid_to == self._exists_since:
                self._exists_since = version.valid_from
        clocks = (*cuts, *map(_AT, deliveries), *map(state.clock_of, deliveries))
        self._last_turn = max([(max(clocks, default=LONG_AGO), ""), *map(stamp, changes)])
        return state, versions

    def _as_pending(self, blocked: LiveChange) -> LiveChange:
        """Reduce a blocked change to the access that it takes away."""
        pending = {column: value for column, value in (blocked.set or {}).items() if column in self._rule_columns}
        return LiveChange(blocked.id, blocked.entity, blocked.at, since=blocked.since, pending=pending)

    def _blank(self) -> EntityState:
        return EntityState(self.plan, self.entity, self._first_build)


def edges_from_rows(
    relations: Iterable[RelationPlan], history: Sequence[EntityVersion]
) -> dict[Edge, list[EdgeInterval]]:
    """The edges that the entity's own row names, such as an order's `customer_id`."""
    found: dict[Edge, list[EdgeInterval]] = {}
    for relation in relations:
        for version in history:
            if edge := row_mapping.edge_of(relation, version.record):
                record = {column: version.record.get(column) for column in relation.columns}
                span = EdgeInterval(version.valid_from, version.valid_to, relation.origin, record)
                found.setdefault(edge, []).append(span)
    return {edge: _joined(sorted(spans, key=lambda span: span[:3])) for edge, spans in found.items()}


def apply_link_changes(
    edge: Edge,
    spans: Sequence[EdgeInterval],
    own: Sequence[LiveChange],
    first_build: int,
    extracted: Mapping[int, int],
    retracted: Mapping[int, int] = {},
) -> list[EdgeInterval]:
    """The spans once the edge's `own` changes are applied. Applying them to the result changes nothing more.

    By the clocks of the batches that began or ended the spans, `extracted` says when their extracts were made, and
    `retracted` when they were withdrawn.
    """
    if not own:
        return list(spans)

    def replayed(since: int) -> Iterator[EdgeInterval]:
        rule_context = _rule_context(own, since)
        # Where one span follows on from another, the source has not added the edge again.
        seams = {span.valid_from for span in spans} & {span.valid_to for span in spans}
        turns: list[tuple[int, int, EdgeInterval | None]] = [
            (s.valid_from, -1 if s.valid_from in seams else 1, s) for s in spans
        ]
        turns += [(span.valid_to, 0, None) for span in spans if span.valid_to not in seams]
        if spans and rule_context and rule_context[0].at < spans[0].valid_from == first_build:
            del turns[0]  # what the first build found is of no known age, so any live change outranks it
        turns = [turn for turn in turns if retracted.get(turn[0], FOREVER) > since]
        turns = [
            (at, rank, span)
            for at, rank, span in turns
            if rank < 0
            or at not in extracted
            or not extract_times.is_overtaken(at, extracted[at], rank > 0, rule_context, edge)
        ]
        turns += [
            (change.at, rank, EdgeInterval(0, 0, LIVE, {}) if change.link == edge else None)
            for rank, change in enumerate(rule_context, 2)
        ]
        turns.sort(key=lambda turn: turn[:2])
        held = None
        for (start, rank, span), (end, _, _) in pairwise([*turns, (FOREVER, 0, None)]):
            if rank < 0:
                held = span if held else None
            elif not (span and held and rank > 1):  # a live link leaves an edge that is there as it is
                held = span
            if held and start < end:
                yield held._replace(valid_from=start, valid_to=end)

    return _by_epoch([*(change.retracted_at for change in own), *retracted.values()], replayed)


def steps_from_rows(
    plans: Iterable[StepPlan], history: Sequence[EntityVersion], zone: tzinfo
) -> dict[str, list[TimelineEvent]]:
    """By log, the steps that the entity's own row holds, such as an order's `paid_at`."""
    found: dict[str, list[TimelineEvent]] = {}
    for step in plans:
        steps = found.setdefault(step.log, [])
        last = None
        for version in history:
            row = version.record
            if not (made := row_mapping.step_of(step, row, zone)):
                continue
            _, activity, at = made
            record = {column: _text(row.get(column)) for column in step.columns}
            if last and (*last[:2], last.valid_to, last.record) == (activity, at, version.valid_from, record):
                last = steps[-1] = last._replace(valid_to=version.valid_to)
            else:
                steps.append(
                    last := TimelineEvent(activity, at, version.valid_from, version.valid_to, step.origin, record)
                )
    return found


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _rule_context(changes: Sequence[LiveChange], since: int) -> list[LiveChange]:
    cancelled = {change.cancels for change in changes} | {change.id for change in changes if change.rejected}
    kept = [change for change in changes if (change.retracted_at or FOREVER) > since and change.id not in cancelled]
    return sorted(kept, key=stamp)


def _standing_deliveries(deliveries: Sequence[SourceDelivery], since: int) -> Sequence[SourceDelivery]:
    """Without what the retracted batches changed. A later batch's own edits stay."""
    ordered = sorted(deliveries, key=_AT)
    if since == LONG_AGO or all((delivery.retracted_at or FOREVER) > since for delivery in ordered):
        return ordered
    kept: list[SourceDelivery] = []
    for before, delivery in zip([None, *(delivery.record for delivery in ordered)], ordered, strict=False):
        stands, row = (delivery.retracted_at or FOREVER) > since, delivery.record
        if before is None or row is None:
            kept += [delivery] if stands else []
        elif kept and (held := kept[-1].record) is not None:
            undone = set(changed_columns(held, row)).difference(changed_columns(before, row) if stands else ())
            record = row | {column: held[column] for column in undone}
            if stands or record != held:
                updated_at = (delivery if stands else kept[-1]).updated_at
                kept.append(SourceDelivery(delivery.at, record, updated_at, extracted_at=delivery.extracted_at))
        elif stands and changed_columns(
            before, row
        ):  # its creation was retracted, and the source has spoken of it since
            kept.append(delivery)
    return kept


def _by_epoch(retractions: Iterable[int | None], replayed: Callable[[int], Iterable[Timed]]) -> list[Timed]:
    """A retraction makes a new version and leaves the past as it was, so each stretch between two is replayed alone."""
    cuts: list[int] = sorted({at for at in retractions if at})
    if not cuts:
        return _joined(replayed(LONG_AGO))
    return _joined(
        item._replace(valid_from=max(item.valid_from, start), valid_to=min(item.valid_to, end))
        for start, end in pairwise([LONG_AGO, *cuts, FOREVER])
        for item in replayed(start)
        if item.valid_from < end and start < item.valid_to
    )


def _joined(items: Iterable[Timed]) -> list[Timed]:
    joined: list[Timed] = []
    for item in items:
        if joined and joined[-1].valid_to >= item.valid_from and joined[-1][2:] == item[2:]:
            joined[-1] = joined[-1]._replace(valid_to=max(item.valid_to, joined[-1].valid_to))
        else:
            joined.append(item)
    return joined


def _versions(
    state: EntityState, deliveries: Sequence[SourceDelivery], changes: list[LiveChange]
) -> list[EntityVersion]:
    turns: list[tuple[int, SourceDelivery | LiveChange]] = [(delivery.at, delivery) for delivery in deliveries]
    turns += [(change.shown_from, change) for change in changes]
    turns.sort(key=_FIRST)
    versions = []
    for place, (start, turn) in enumerate(turns, 1):
        state.deliver(turn) if isinstance(turn, SourceDelivery) else state.change(turn)
        end = turns[place][0] if place < len(turns) else FOREVER
        if start < end and (version := state.version(start, end)):
            versions.append(version)
    return versions


def _blocked(
    state: EntityState, deliveries: Sequence[SourceDelivery], changes: list[LiveChange], settled: set[str]
) -> list[LiveChange]:
    """Each change of state is judged against what was true at its time, whenever a build came to know that."""
    clocks = accumulate((state.clock_of(delivery) for delivery in deliveries), max)
    turns: list[tuple[int, SourceDelivery | LiveChange]] = list(zip(clocks, deliveries, strict=True))
    turns += [(change.at, change) for change in changes]
    blocked = []
    for _, turn in sorted(turns, key=_FIRST):
        if isinstance(turn, SourceDelivery):
            state.deliver(turn)
        elif turn.id in settled or state.allows(turn):
            state.change(turn)
        else:
            blocked.append(turn)
    return blocked
