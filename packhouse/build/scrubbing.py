"""Once a release without the erased is live: removing every other copy of it."""

from collections.abc import Iterable

from packhouse import publish
from packhouse.agent.upkeep import forget
from packhouse.embed import prune_vectors
from packhouse.exact import encode
from packhouse.files import remove, remove_all_but
from packhouse.live.journal import Journal
from packhouse.live.records import decode_change
from packhouse.release.manifest import Pointer
from packhouse.workspace import Workspace


def scrub(workspace: Workspace, journal: Journal, pointer: Pointer, embedded_texts: Iterable[str]) -> None:
    state = workspace.state
    publish.prune(state, pointer, 1, even_in_use=True)
    remove(state.landed)
    prune_vectors(workspace, embedded_texts)
    remove_all_but(state.cache, {"vectors.sqlite"})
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
        for name, body in journal.query("select id, change from queue"):
            if any(map(is_erased, decode_change(body).entities)):
                journal.query("delete from queue where id = ?", name)
    forget(journal)
    journal.compact()
