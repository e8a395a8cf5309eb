"""Work out how old a source's extract is, compared with live events.

A file's modification time says when an export ended, but the export may have read a row well before that. A row that
only repeats what an event set is taken to be as old as that event, within `LONGEST_EXPORT`.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from packhouse.core.decimal_json import Record
from packhouse.core.times import HOUR
from packhouse.reader.live.entity_state import changed_columns, is_same
from packhouse.reader.live.history_types import Edge, LiveChange, SourceDelivery

LONGEST_EXPORT = HOUR


def read_at(extracted_at: int, repeated: Iterable[LiveChange]) -> int:
    """Return when an extract is assumed to have read a value that these changes also set."""
    latest = max((change.at for change in repeated if change.at <= extracted_at), default=extracted_at)
    return max(latest, extracted_at - LONGEST_EXPORT)


def is_overtaken(clock: int, extracted_at: int, adds: bool, changes: Sequence[LiveChange], edge: Edge) -> bool:
    """Return whether an edge's last change before a build contradicts that build's extract, and is newer than it."""
    before = [change for change in changes if change.at <= clock]
    if not before or (before[-1].link == edge) == adds:
        return False
    return before[-1].at > read_at(extracted_at, (change for change in before if (change.link == edge) == adds))


def backdated(
    deliveries: Sequence[SourceDelivery], changes: Sequence[LiveChange], entity: str, first_build: int
) -> list[SourceDelivery]:
    """Add to each delivery the time at which its row is assumed to have been read. They must be in order."""
    own = [change for change in changes if change.entity == entity and (change.set or change.delete)]
    if not (own or any(delivery.column_extracts for delivery in deliveries)):
        return list(deliveries)
    rows_before = [None, *(delivery.record for delivery in deliveries)]
    return [
        _backdated(delivery, before, own) if is_dated_by_extract(delivery, first_build) else delivery
        for before, delivery in zip(rows_before, deliveries, strict=False)
    ]


def is_dated_by_extract(delivery: SourceDelivery, first_build: int) -> bool:
    """Return False for a row with `updated_at`, and for the first build's, which is older than every event."""
    return delivery.updated_at is None and delivery.at > first_build


def _backdated(delivery: SourceDelivery, before: Record | None, changes: list[LiveChange]) -> SourceDelivery:
    row, latest = delivery.record, delivery.known_by
    if row is None:
        return replace(delivery, extracted_at=read_at(latest, (change for change in changes if change.delete)))
    written = [(change, change.set) for change in changes if change.set]
    columns = (
        changed_columns(before, row) if before is not None else {c for _, fields in written for c in fields if c in row}
    )

    def read(column: str, extracted_at: int) -> int:
        repeated = (change for change, fields in written if column in fields and is_same(fields[column], row[column]))
        return read_at(extracted_at, repeated)

    joined = delivery.column_extracts or {}
    times = (joined if before is None else {}) | {
        column: read(column, joined.get(column, latest)) for column in columns
    }
    row_time = max((read(column, latest) for column in columns), default=latest)
    return replace(delivery, extracted_at=row_time, column_times=times)
