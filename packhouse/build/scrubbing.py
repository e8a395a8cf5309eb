"""Once a release without the erased is live: removing every other copy of it."""

from collections.abc import Iterable

from packhouse import publish, report
from packhouse.agent.upkeep import forget
from packhouse.embed import prune_vectors
from packhouse.erasure import result
from packhouse.exact import encode
from packhouse.files import remove, remove_all_but
from packhouse.live.journal import Journal
from packhouse.live.queue import reviewed_id
from packhouse.live.records import decode_change
from packhouse.release.manifest import Pointer
from packhouse.workspace import Workspace

_SCRUBBED = "scrubbed"
"""The setting that holds the journal position up to which every erasure is complete."""


def is_unfinished(journal: Journal) -> bool:
    """Whether an erasure was interrupted, or held up by the database, so that copies may remain."""
    later = "select 1 from entries where kind = 'erasure' and position > ? limit 1"
    return bool(journal.query(later, journal.noted(_SCRUBBED)))


def scrub(workspace: Workspace, journal: Journal, pointer: Pointer, embedded_texts: Iterable[str]) -> None:
    state = workspace.state
    publish.prune(state, pointer, 1, even_in_use=True)
    remove(state.landed)
    prune_vectors(workspace, embedded_texts)
    remove_all_but(state.cache, {"vectors.sqlite"})
    report.forget(workspace)
    erased = set(journal.erasures())

    def is_erased(entity: str) -> bool:
        return journal.seal(entity) in erased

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
        result.forget(journal, is_erased)
    forget(journal)
    journal.compact()
    with journal.writing():
        journal.note(_SCRUBBED, pointer.journal_position)
