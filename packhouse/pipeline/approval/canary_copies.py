"""Stores a canary's documents beside history, so that a release can be compiled again without reading any source."""

import logging
from collections.abc import Collection
from typing import TYPE_CHECKING

from packhouse.pipeline.model.warehouse import Connection, fetch_value
from packhouse.release.manifest import Canary

if TYPE_CHECKING:
    from packhouse.pipeline.runner.candidate import Candidate

log = logging.getLogger(__name__)


def create_canary_table(warehouse: Connection) -> None:
    """Create the table of canary documents, in which a row with no text is a deletion.

    Call it before applying erasures.
    """
    warehouse.execute("""
        create table if not exists history.canary_documents (
            id varchar, collection varchar, document varchar, edition varchar, title varchar, text varchar,
            effective_from bigint, record varchar
        );
        delete from history.canary_documents where inputs.seal(id) in (from history.erasures);
    """)


def save_canary_documents(warehouse: Connection, origins: Collection[str]) -> str:
    """Save the canary's documents after `hold_documents`, and return a hash of the values that
    their access rules use.
    """
    warehouse.execute("delete from history.canary_documents")
    if origins:
        warehouse.execute(
            """
            insert into history.canary_documents
            select id, coalesce(new.collection, old.collection), coalesce(new.document, old.document), edition,
                new.title, new.text, epoch_us(new.effective_from), access.record
            from paired left join (select id, arg_max(record, edition) as record from arrived group by id) as access
                using (id)
            where unapproved and list_contains(?::varchar[], source)
            """,
            [sorted(origins)],
        )
    query = "select md5(string_agg(json_array(id, record), '' order by id, edition)) from history.canary_documents"
    return fetch_value(warehouse, query) or ""


def canary_of(candidate: "Candidate", access: str) -> Canary | None:
    """Return the candidate's canary, made of its pending changes that were approved for one, or None."""
    before, progress = candidate.base and candidate.base.canary, candidate.progress
    changes = {name: one.digest for name, one in progress.waiting.items() if one.canary}
    for name in (before.changes.keys() & progress.waiting.keys()) - changes.keys() if before else ():
        log.warning("%s has changed again, so its canary has ended. It waits for `packhouse approve`.", name)
    if not changes:
        return None
    percent = min(one.canary for one in progress.waiting.values() if one.canary)
    since = before.since if before and before.changes == changes else progress.clock
    return Canary(percent, changes, since, candidate.journal.keyed_hash("canary"), access)


def add_canary_view(warehouse: Connection, canary: Canary | None, restore_to: int | None) -> Canary | None:
    """Create the view `tried` for the compiler.

    Returns the canary, or None if a rollback goes back to before it began.
    """
    served = canary if canary and (restore_to is None or canary.since <= restore_to) else None
    warehouse.execute(
        f"create temp view tried as select *, {served.since if served else 0}::bigint as since "
        f"from history.canary_documents where {served is not None}"
    )
    return served
