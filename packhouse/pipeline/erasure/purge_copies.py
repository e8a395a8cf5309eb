"""Deletes the remaining copies of erased data, once a release without that data is live."""

from collections.abc import Iterable

from packhouse.config import Workspace
from packhouse.core.decimal_json import encode
from packhouse.core.files import remove, remove_all_but
from packhouse.pipeline import publish, report
from packhouse.pipeline.embed import prune_vectors
from packhouse.pipeline.erasure import result
from packhouse.pipeline.upkeep.agent_state import delete_erased
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.history_types import decode_change
from packhouse.reader.live.review_queue import reviewed_id
from packhouse.release.manifest import Pointer

_SCRUBBED = "scrubbed"
"""The setting that holds the journal position up to which every erasure is complete."""


def is_unfinished(journal: Journal) -> bool:
    """Whether an erasure was interrupted, or held up by the database, so that copies may remain."""
    later = "select 1 from entries where kind = 'erasure' and position > ? limit 1"
    return bool(journal.query(later, journal.noted(_SCRUBBED)))


def purge_copies(workspace: Workspace, journal: Journal, pointer: Pointer, embedded_texts: Iterable[str]) -> None:
    """Delete older releases, landed sources, caches and journal entries that may hold erased data."""
    state = workspace.state
    publish.prune_releases(state, pointer, 1, even_in_use=True)
    remove(state.landed)
    prune_vectors(workspace, embedded_texts)
    remove_all_but(state.cache, {"vectors.sqlite"})
    report.remove_messages_and_keys(workspace)
    erased = set(journal.erasures())

    def is_erased(entity: str) -> bool:
        return journal.keyed_hash(entity) in erased

    with journal.writing():
        for position, body in journal.query("select position, body from entries where kind = 'change'"):
            if any(map(is_erased, (change := decode_change(body)).entities)):
                if rest := change.without(is_erased):
                    journal.query("update entries set body = ? where position = ?", encode(rest).decode(), position)
                else:
                    journal.query("delete from entries where position = ?", position)
                    # An event's id is its sender's choice, and may hold the key.
                    retraction = "delete from entries where kind = 'retraction' and id in (?, ?)"
                    journal.query(retraction, change.id, reviewed_id(change.id))
        for name, body in journal.query("select id, change from queue"):
            if any(map(is_erased, decode_change(body).entities)):
                journal.query("delete from queue where id = ?", name)
        result.remove_erased_ids(journal, is_erased)
    delete_erased(journal)
    journal.compact()
    with journal.writing():
        journal.note(_SCRUBBED, pointer.journal_position)
