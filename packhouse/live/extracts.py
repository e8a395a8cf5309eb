"""How old a source's extract is, compared with live events.

A file's modification time says when an export ended, but the export may have read a row well before that. A row that
only repeats what an event set is taken to be as old as that event, within `LONGEST_EXPORT`.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from packhouse.exact import Record
from packhouse.live.records import Change, Delivery
from packhouse.live.state import edited, is_same
from packhouse.times import HOUR

LONGEST_EXPORT = HOUR


def read_at(extracted_at: int, repeated: Iterable[Change]) -> int:
    """When an extract is taken to have read a value that these changes also set."""
    latest = max((change.at for change in repeated if change.at <= extracted_at), default=extracted_at)
    return max(latest, extracted_at - LONGEST_EXPORT)


def backdated(deliveries: Sequence[Delivery], changes: Sequence[Change], entity: str) -> list[Delivery]:
    """The deliveries, which must be in order, each with the time at which its row is taken to have been read."""
    own = [change for change in changes if change.entity == entity and (change.set or change.delete)]
    if not own:
        return list(deliveries)
    rows_before = [None, *(delivery.record for delivery in deliveries)]
    return [
        replace(delivery, extracted_at=_row_read_at(delivery, before, own)) if delivery.updated_at is None else delivery
        for before, delivery in zip(rows_before, deliveries, strict=False)
    ]


def _row_read_at(delivery: Delivery, before: Record | None, changes: list[Change]) -> int:
    row, latest = delivery.record, delivery.known_by
    if row is None:
        return read_at(latest, (change for change in changes if change.delete))
    written = [(change, change.set) for change in changes if change.set]
    columns = edited(before, row) if before is not None else {c for _, fields in written for c in fields if c in row}
    times = (
        read_at(latest, (change for change, fields in written if c in fields and is_same(fields[c], row[c])))
        for c in columns
    )
    return max(times, default=latest)
