"""Deletes live events from the journal once history has held them for long enough."""

from packhouse.core.times import HOUR
from packhouse.reader.journal.journal import Journal
from packhouse.reader.journal.setup import TRIMMED

RETENTION = 7 * 24 * HOUR
"""How long events stay. Until then a redelivery is a duplicate, and the journal can update a backup of history."""
_AT_ONCE = 20_000  # rows per transaction, so that other writers can run in between
_SCHEMA = ["create table folds (at bigint primary key, position bigint not null)"]


def delete_folded_events(journal: Journal, folded: int, now: int) -> None:
    """Delete old events up to position `folded`, which every kept release includes. Erasures and retractions stay."""
    journal.ensure("folds", _SCHEMA)
    with journal.writing():
        journal.query("insert into folds values (?, ?) on conflict do nothing", now, folded)
    ((due,),) = journal.query("select coalesce(max(position), 0) from folds where at <= ?", now - RETENTION)
    last = min(due, folded) - 1  # one stays, by which the journal shows that it has not lost its end
    for start in range(journal.noted(TRIMMED), last, _AT_ONCE):
        end = min(start + _AT_ONCE, last)
        with journal.writing():
            journal.query("delete from entries where position > ? and position <= ? and kind = 'change'", start, end)
            journal.note(TRIMMED, end)
    with journal.writing():
        journal.query("delete from folds where at <= ?", now - RETENTION)
