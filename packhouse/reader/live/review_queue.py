"""Store the events that wait for review: those that failed validation, and those with a disallowed change of state."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from packhouse.core import times
from packhouse.core.decimal_json import encode
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.history_types import LiveChange, decode_change

QueueReason = Literal["doubt", "transition"]
TRANSITION = "The entity's state at that time does not lead to this one. It applies if the step between them arrives."


class QueuedEvent(msgspec.Struct):
    id: str
    entity: str
    reason: str
    received_at: str
    writer: str | None
    event: msgspec.Raw


def add(journal: Journal, change: LiveChange, event: str, cause: QueueReason, reason: str) -> None:
    journal.query(
        "insert into queue (id, entity, change, event, cause, reason, open, received_at) "
        "values (?, ?, ?, ?, ?, ?, 1, ?) on conflict do nothing",
        *(change.id, change.entity, encode(change).decode(), event, cause, reason, times.now()),
    )


def set_blocked(journal: Journal, entity: str, blocked: Sequence[LiveChange]) -> None:
    """Make the queue list exactly these blocked changes of the entity.

    They are in the journal already, and take effect by themselves once the entity's state allows them.
    """
    rows = journal.query("select id from queue where entity = ? and open = 1 and cause = 'transition'", entity)
    listed = {name for (name,) in rows}
    for name in listed.difference(change.id for change in blocked):
        journal.query("delete from queue where id = ?", name)
    for change in (change for change in blocked if change.id not in listed):
        event = {"id": change.id, "entity": entity, "at": times.rfc3339(change.at), "set": change.set}
        add(journal, change, encode(event).decode(), "transition", TRANSITION)


def queued_events(journal: Journal) -> list[QueuedEvent]:
    query = "select id, entity, reason, received_at, change, event from queue where open = 1 order by 4, 1"
    return [
        QueuedEvent(name, entity, reason, times.rfc3339(at), decode_change(change).writer, msgspec.Raw(event))
        for name, entity, reason, at, change, event in journal.query(query)
    ]


def close(journal: Journal, event_id: str) -> tuple[LiveChange, QueueReason] | None:
    """Take an event off the queue, or return None if it is not waiting.

    Its row stays, so that a resend is a duplicate.
    """
    rows = journal.query("update queue set open = 0 where id = ? and open = 1 returning change, cause", event_id)
    return next(((decode_change(change), cause) for change, cause in rows), None)


def pending_id(event_id: str) -> str:
    """Return the id of the change that takes away access while this event waits."""
    return f"{event_id}\x1fpending"


def reviewed_id(event_id: str) -> str:
    return f"{event_id}\x1freviewed"
