"""Merge an entity's source row with its live changes, field by field, by their times."""

import copy
from collections.abc import Collection
from decimal import Decimal, InvalidOperation

from packhouse.core import ids
from packhouse.core.decimal_json import Record
from packhouse.core.times import FOREVER, LATEST
from packhouse.reader.live.history_types import EntityVersion, LiveChange, SourceDelivery, Stamp, stamp
from packhouse.release.plan import TypePlan

LONG_AGO = -FOREVER
_NEVER = (LONG_AGO - 1, "")


def changed_columns(before: Record, after: Record) -> list[str]:
    """List the columns that the source changed.

    A newly mapped column, or one that only changed type, does not count.
    """
    return [name for name, value in after.items() if name in before and not is_same(before[name], value)]


def is_same(one: object, other: object) -> bool:
    if one == other or isinstance(one, str) == isinstance(other, str):
        return one == other
    try:
        return Decimal(str(one)) == Decimal(str(other))
    except InvalidOperation:
        return None not in (one, other) and str(one).lower() == str(other).lower()


def _differ(before: Record, after: Record, columns: list[str]) -> bool:
    return any(before.get(column) != after.get(column) for column in columns)


def _is_among(state: object, states: list[str]) -> bool:
    return state is None or str(state) in states


class EntityState:
    """Holds one entity's fields.

    Add deliveries in order. Changes may come in any, unless the type has restricted columns.
    """

    def __init__(self, plan: TypePlan, entity: str, first_build: int) -> None:
        self.first_build = first_build
        self.plan, self.entity = plan, entity
        self._delivery: SourceDelivery | None = None
        self._row_clock = self._open_at = LONG_AGO
        self._field_clocks: dict[str, int] = {}
        self._live: dict[str, tuple[Stamp, object, int]] = {}
        """By column: when it was set, to what, and the time of update that this shows to every caller."""
        self._set = self._deleted = _NEVER
        self._pending: tuple[tuple[Stamp, str, object], ...] = ()
        """When events that wait for review would set a rule column, which column, and to what."""

    def copy(self) -> "EntityState":
        """Return a copy to try changes on. Do not add deliveries to it."""
        other = copy.copy(self)
        other._live = dict(self._live)
        return other

    @property
    def key(self) -> Record:
        return dict(zip(self.plan.key, ids.key_parts(self.entity, len(self.plan.key)), strict=False))

    @property
    def _row(self) -> Record | None:
        return self._delivery.record if self._delivery else None

    def is_about(self, change: LiveChange) -> bool:
        """Return whether a change affects this entity's row.

        An entity with no source exists as soon as a change names it.
        """
        if change.entity == self.entity and (change.delete or change.set is not None or change.pending):
            return True
        return not self.plan.source and bool(change.activity or change.link or self.entity in change.names)

    def clock_of(self, delivery: SourceDelivery) -> int:
        """Return the time by which a row is compared with events: its `updated_at`, but no later than its extract.

        With none, it is as new as its extract, except that what the first build found has no known age.
        """
        if delivery.updated_at is not None:
            return min(delivery.updated_at, delivery.known_by)
        return delivery.known_by if delivery.at > self.first_build else LONG_AGO

    def deliver(self, delivery: SourceDelivery) -> None:
        clock, before, row = self.clock_of(delivery), self._row, delivery.record
        stated_before = self._delivery.updated_at if self._delivery else None
        if before is None or row is None or delivery.updated_at not in (None, stated_before):
            self._row_clock, self._field_clocks = clock, dict.fromkeys(row or (), clock)
        else:
            if delivery.updated_at is not None:  # a column that was mapped since is as old as its row
                self._field_clocks = dict.fromkeys(row, self._row_clock) | self._field_clocks
            if columns := changed_columns(before, row):
                self._row_clock = clock
                self._field_clocks |= dict.fromkeys(columns, clock)
        self._field_clocks |= delivery.column_times or {}
        if not self.plan.hidden or not before or not row or _differ(before, row, self.plan.open_columns):
            self._open_at = delivery.at
        self._delivery = delivery

    def allows(self, change: LiveChange) -> bool:
        """Return whether the entity is in a state that this change may follow."""
        record = version.record if change.requires and (version := self._accepted_version()) else {}
        # A rollback or a retraction may since have taken back the row that the change followed.
        return all(
            _is_among(record.get(column), states) or (change.followed_source and not self._is_live(column))
            for column, states in (change.requires or {}).items()
        )

    def source_allows(self, change: LiveChange) -> bool:
        row, requires = self._row, change.requires or {}
        return row is not None and all(_is_among(row.get(column), states) for column, states in requires.items())

    def _is_live(self, column: str) -> bool:
        return column in self._live and self._live[column][0][0] > self._field_clocks.get(column, LONG_AGO)

    def set_at(self, column: str) -> int | None:
        """Return the time of the live event that gave the column its current value, or None if the source did."""
        return self._live[column][0][0] if self._is_live(column) else None

    def deleted_at(self) -> int | None:
        """Return the time of the live event that deleted the entity.

        None if it exists, or if its source has dropped it.
        """
        is_dropped = self._delivery is not None and self._row is None
        return None if self._deleted == _NEVER or is_dropped or self.version() else self._deleted[0]

    def is_outranked(self, change: LiveChange) -> bool:
        """Return whether something newer overrides all that a change sets or deletes.

        Only clocks are compared, so that a receipt cannot be used to guess at a value.
        """
        if stamp(change) <= self._deleted:
            return True
        if not change.set:
            return change.at <= self._row_clock or (stamp(change) <= self._set and self._row is None)
        floor = self._row_clock if self._row is None else LONG_AGO
        return all(
            change.at <= self._field_clocks.get(column, floor)
            or (column in self._live and stamp(change) <= self._live[column][0])
            for column in change.set
        )

    def change(self, change: LiveChange) -> None:
        if (made := stamp(change)) < self._deleted or not self.is_about(change):
            return
        if change.pending and change.entity == self.entity:
            self._pending += tuple((made, column, value) for column, value in change.pending.items())
            return
        if change.delete:
            self._deleted = made
            self._live = {column: held for column, held in self._live.items() if held[0] > made}
            return
        fields = change.set if change.set and change.entity == self.entity else {}
        unseen = self._unseen(fields) if self.plan.hidden else ()
        self._set = max(self._set, made)
        for column, value in fields.items():
            before, _, shown = self._live.get(column, (_NEVER, None, LONG_AGO))
            if before < made:
                self._live[column] = made, value, shown if column in unseen else change.at

    def _unseen(self, fields: Record) -> Collection[str]:
        """Return the fields whose change must not move the time of update that every caller sees.

        Those are the restricted ones, or all of them if the others only repeat their values, as in change capture.
        """
        if fields.keys().isdisjoint(hidden := self.plan.hidden) or not (now := self.version()):
            return ()
        return hidden if _differ(now.record, fields, [column for column in fields if column not in hidden]) else fields

    def version(self, start: int = LATEST, end: int = FOREVER) -> EntityVersion | None:
        """Return the current row, or None if there is none.

        A rule column that a waiting event would change is empty. So its old value stops granting access at once, and
        its new value grants none before the event is accepted.
        """
        version = accepted = self._accepted_version(start, end)
        for made, column, value in self._pending:
            set_at = self._live[column][0] if column in self._live else _NEVER
            is_latest = made > max(set_at, self._deleted) and made[0] > self._field_clocks.get(column, LONG_AGO)
            if version and accepted and is_latest and not is_same(accepted.record.get(column), value):
                open_at, open_live = version.open or (version.updated_at, version.live)
                opened = (open_at, open_live) if column in self.plan.hidden else (max(open_at, made[0]), True)
                updated_at = max(version.updated_at, made[0])
                record, differing = version.record | {column: None}, None if opened == (updated_at, True) else opened
                version = EntityVersion(start, end, record, updated_at, True, differing)
        return version

    def _accepted_version(self, start: int = LATEST, end: int = FOREVER) -> EntityVersion | None:
        delivery = self._delivery if self._row_clock >= self._deleted[0] else None
        if delivery and delivery.record is not None:
            record, clocks, floor, live = dict(delivery.record), self._field_clocks, LONG_AGO, False
            stated = delivery.updated_at
            updated_at, open_at = (delivery.at, self._open_at) if stated is None else (stated, stated)
        else:
            floor = self._row_clock if delivery else LONG_AGO
            if self._set < self._deleted or self._set[0] <= floor:
                return None
            record, clocks, live, updated_at = self.key, {}, True, self._set[0]
            open_at = LONG_AGO if self.plan.hidden else updated_at
        open_live = live
        for column, ((at, _), value, shown) in self._live.items():
            if at > (clock := clocks.get(column, floor)):
                record[column], updated_at, live = value, max(updated_at, at), True
                if shown > clock:
                    open_at, open_live = max(open_at, shown), True
        opened = None if open_at == LONG_AGO or (open_at, open_live) == (updated_at, live) else (open_at, open_live)
        return EntityVersion(start, end, record, updated_at, live, opened)
