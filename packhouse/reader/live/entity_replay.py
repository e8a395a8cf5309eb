"""Compute an entity's versions, edges and steps from its source's deliveries and its live changes.

The reader and the build both call this, so a change looks the same before and after it is folded in. The result depends
on each change's own time and id, never on the order of arrival.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter
from typing import TypeVar

from msgspec.structs import replace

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
    """Replays one entity's history, lazily.

    A further change is applied to the last state alone, unless it could alter what an earlier one did.
    """

    def __init__(self, plan: Plan, entity: str, past: EntityHistory, first_build: int) -> None:
        self.plan = plan.types[ids.type_of(entity)]
        self.entity, self.past, self._first_build = entity, past, first_build
        self._rule_columns = plan.rule_columns[self.plan.name]
        self._has_states = any(change.requires for change in past.changes)
        dated = (one for one in past.deliveries if extract_times.is_dated_by_extract(one, first_build))
        extracts = (at for one in dated for at in (one.known_by, *(one.column_extracts or {}).values()))
        self._last_extract = max(extracts, default=LONG_AGO)
        self._state: EntityState | None = None
        self._versions: list[EntityVersion] | None = None
        # These three hold for as long as `_state` does.
        self._blocked: list[LiveChange] = []
        self._exists_since = FOREVER
        self._last_stamp: Stamp = (LONG_AGO, "")

    @property
    def state(self) -> EntityState:
        return self._state or self._replay()[0]

    @property
    def versions(self) -> list[EntityVersion]:
        return self._replay()[1] if self._versions is None else self._versions

    @property
    def blocked(self) -> list[LiveChange]:
        """List the changes whose new state may not follow the entity's state at their time."""
        return self._blocked if self._has_states and self.state else []

    @property
    def last(self) -> EntityVersion | None:
        """Return the current version, or the last one if the entity is deleted."""
        return self.state.version() or next(reversed(self.versions), None)

    def version(self, at: int) -> EntityVersion | None:
        if at == LATEST:
            return self.state.version()
        return next((one for one in reversed(self.versions) if one.valid_from <= at < one.valid_to), None)

    def add(self, changes: Iterable[LiveChange]) -> None:
        for change in sorted(changes, key=stamp):
            self.past.changes.append(change)
            self._has_states |= bool(change.requires)
            is_late = self.plan.hidden and stamp(change) < self._last_stamp  # it may alter what a later one repeated
            if self._state is None or is_late or self.reaches_back(change):
                self._state = None
            elif self._state.allows(change):
                self._state.change(change)
            else:
                self._blocked = [*self._blocked, change]
                self._state.change(self._as_pending(change))
            self._versions, self._last_stamp = None, max(self._last_stamp, stamp(change))

    def blocked_with(self, changes: Iterable[LiveChange]) -> list[LiveChange]:
        """List the changes that would be blocked once these were added."""
        state, trial = self.state.copy(), copy.copy(self)
        trial._state, trial.past = state, EntityHistory(self.past.deliveries, list(self.past.changes))
        trial.add(changes)
        return trial.blocked

    def reaches_back(self, change: LiveChange) -> bool:
        """Return whether a change may alter when the entity exists, or what an earlier change did."""
        if change.cancels or change.retracted_at:
            return True
        return self.state.is_about(change) and (
            change.delete
            or change.at <= self._last_extract  # it may show that the extract is older than it seemed
            or change.shown_from <= self._exists_since
            or (self._has_states and stamp(change) < self._last_stamp)
        )

    def may_alter(self, change: LiveChange) -> list[str]:
        """List the columns that a change sets to a new value. Change capture repeats most of a row unchanged."""
        now, fields = self.state.version(), change.set or change.pending or {}
        is_last = stamp(change) > self._last_stamp
        return [column for column in fields if not (now and is_last and now.record.get(column) == fields[column])]

    def _replay(self) -> tuple[EntityState, list[EntityVersion]]:
        deliveries, changes = self.past.deliveries, self.past.changes
        retraction_times = [
            update.retracted_at for updates in (deliveries, changes) for update in updates if update.retracted_at
        ]
        state, blocked = self._empty_state(), list[LiveChange]()

        def replayed(since: int) -> list[EntityVersion]:
            """Replay the history, leaving out what was retracted by `since`."""
            nonlocal state, blocked
            delivered, effective = _unretracted_deliveries(deliveries, since), _effective_changes(changes, since)
            delivered = extract_times.backdated(delivered, effective, self.entity, self._first_build)
            if self._has_states:
                # What was allowed before a retraction stays allowed after it.
                settled = {change.id for change in effective if change.at < since} - {change.id for change in blocked}
                blocked = _blocked(self._empty_state(), delivered, effective, settled)
            state, blocked_ids = self._empty_state(), {change.id for change in blocked}
            applied = (self._as_pending(one) if one.id in blocked_ids else one for one in effective)
            return _versions(state, delivered, list(filter(state.is_about, applied)))

        versions = self._versions = _replay_between_retractions(retraction_times, replayed)
        self._state, self._blocked, self._exists_since = state, blocked, FOREVER
        for version in reversed(versions):
            if version.valid_to == self._exists_since:
                self._exists_since = version.valid_from
        clocks = (*retraction_times, *map(_AT, deliveries), *map(state.clock_of, deliveries))
        self._last_stamp = max([(max(clocks, default=LONG_AGO), ""), *map(stamp, changes)])
        return state, versions

    def _as_pending(self, blocked: LiveChange) -> LiveChange:
        """Reduce a blocked change to the access that it takes away."""
        pending = {column: value for column, value in (blocked.set or {}).items() if column in self._rule_columns}
        return LiveChange(blocked.id, blocked.entity, blocked.at, since=blocked.since, pending=pending)

    def _empty_state(self) -> EntityState:
        return EntityState(self.plan, self.entity, self._first_build)


def edges_from_rows(
    relations: Iterable[RelationPlan], history: Sequence[EntityVersion]
) -> dict[Edge, list[EdgeInterval]]:
    """Return the edges that the entity's own row names, such as an order's `customer_id`, with when each held."""
    found: dict[Edge, list[EdgeInterval]] = {}
    for relation in relations:
        for version in history:
            if edge := row_mapping.edge_of(relation, version.record):
                record = {column: version.record.get(column) for column in relation.columns}
                span = EdgeInterval(version.valid_from, version.valid_to, relation.origin, record)
                found.setdefault(edge, []).append(span)
    return {edge: _merge_adjacent(sorted(spans, key=lambda span: span[:3])) for edge, spans in found.items()}


def apply_link_changes(
    edge: Edge,
    spans: Sequence[EdgeInterval],
    own: Sequence[LiveChange],
    first_build: int,
    extracted: Mapping[int, int],
    retracted: Mapping[int, int] = {},
) -> list[EdgeInterval]:
    """Return an edge's intervals after its `own` changes. Applying them again changes nothing.

    By the clocks of the batches that began or ended the spans, `extracted` says when their extracts were made, and
    `retracted` when they were withdrawn.
    """
    if not own:
        return list(spans)

    def replayed(since: int) -> Iterator[EdgeInterval]:
        effective = _effective_changes(own, since)
        # Where one span follows on from another, the source has not added the edge again.
        continuations = {span.valid_from for span in spans} & {span.valid_to for span in spans}
        updates: list[tuple[int, int, EdgeInterval | None]] = [
            (s.valid_from, -1 if s.valid_from in continuations else 1, s) for s in spans
        ]
        updates += [(span.valid_to, 0, None) for span in spans if span.valid_to not in continuations]
        if spans and effective and effective[0].at < spans[0].valid_from == first_build:
            del updates[0]  # what the first build found is of no known age, so any live change outranks it
        updates = [update for update in updates if retracted.get(update[0], FOREVER) > since]
        updates = [
            (at, rank, span)
            for at, rank, span in updates
            if rank < 0
            or at not in extracted
            or not extract_times.is_overtaken(at, extracted[at], rank > 0, effective, edge)
        ]
        updates += [
            (change.at, rank, EdgeInterval(0, 0, LIVE, {}) if change.link == edge else None)
            for rank, change in enumerate(effective, 2)
        ]
        updates.sort(key=lambda update: update[:2])
        held = None
        for (start, rank, span), (end, _, _) in pairwise([*updates, (FOREVER, 0, None)]):
            if rank < 0:
                held = span if held else None
            elif not (span and held and rank > 1):  # a live link leaves an edge that is there as it is
                held = span
            if held and start < end:
                yield held._replace(valid_from=start, valid_to=end)

    return _replay_between_retractions([*(change.retracted_at for change in own), *retracted.values()], replayed)


def steps_from_rows(
    plans: Iterable[StepPlan], history: Sequence[EntityVersion], zone: tzinfo
) -> dict[str, list[TimelineEvent]]:
    """Return, by log, the steps that the entity's own row holds, such as an order's `paid_at`."""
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


def _effective_changes(changes: Sequence[LiveChange], since: int) -> list[LiveChange]:
    cancelled = {change.cancels for change in changes} | {change.id for change in changes if change.rejected}
    kept = [change for change in changes if (change.retracted_at or FOREVER) > since and change.id not in cancelled]
    return sorted(kept, key=stamp)


def _unretracted_deliveries(deliveries: Sequence[SourceDelivery], since: int) -> Sequence[SourceDelivery]:
    """Undo what the retracted batches changed, and keep the edits of later batches."""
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
                kept.append(replace(delivery, record=record, updated_at=updated_at, retracted_at=None))
        elif stands and changed_columns(
            before, row
        ):  # its creation was retracted, and the source has spoken of it since
            kept.append(delivery)
    return kept


def _replay_between_retractions(
    retractions: Iterable[int | None], replayed: Callable[[int], Iterable[Timed]]
) -> list[Timed]:
    """Replay each period between two retractions on its own, since a retraction adds a version and keeps the past."""
    retraction_times: list[int] = sorted({at for at in retractions if at})
    if not retraction_times:
        return _merge_adjacent(replayed(LONG_AGO))
    return _merge_adjacent(
        item._replace(valid_from=max(item.valid_from, start), valid_to=min(item.valid_to, end))
        for start, end in pairwise([LONG_AGO, *retraction_times, FOREVER])
        for item in replayed(start)
        if item.valid_from < end and start < item.valid_to
    )


def _merge_adjacent(items: Iterable[Timed]) -> list[Timed]:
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
    updates: list[tuple[int, SourceDelivery | LiveChange]] = [(delivery.at, delivery) for delivery in deliveries]
    updates += [(change.shown_from, change) for change in changes]
    updates.sort(key=_FIRST)
    versions = []
    for place, (start, update) in enumerate(updates, 1):
        state.deliver(update) if isinstance(update, SourceDelivery) else state.change(update)
        end = updates[place][0] if place < len(updates) else FOREVER
        if start < end and (version := state.version(start, end)):
            versions.append(version)
    return versions


def _blocked(
    state: EntityState, deliveries: Sequence[SourceDelivery], changes: list[LiveChange], settled: set[str]
) -> list[LiveChange]:
    """List the disallowed changes of state. Each is checked against the row at its own time, not at the build's."""
    clocks = accumulate((state.clock_of(delivery) for delivery in deliveries), max)
    updates: list[tuple[int, SourceDelivery | LiveChange]] = list(zip(clocks, deliveries, strict=True))
    updates += [(change.at, change) for change in changes]
    blocked = []
    for _, update in sorted(updates, key=_FIRST):
        if isinstance(update, SourceDelivery):
            state.deliver(update)
        elif update.id in settled or state.allows(update):
            state.change(update)
        else:
            blocked.append(update)
    return blocked
