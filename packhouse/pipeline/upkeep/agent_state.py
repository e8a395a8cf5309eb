"""Deletes erased and expired sessions, memories and traces from the journal, and runs `packhouse learn`."""

from collections.abc import Callable

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.decisions import decision_log as decisions
from packhouse.pipeline.upkeep import fusion_weights
from packhouse.reader import shared_memories, trace_writer
from packhouse.reader.journal.journal import Journal
from packhouse.serving.agent_state import feedback, memory_extraction, record_store, sessions

_ORPHANS = (
    "delete from records where folder like ? and not exists (select 1 from records head "
    "where head.owner = records.owner and head.folder = records.folder and head.kind = 'head')"
)
_PAGE = 500
# A turn's notes quote it, and a tool call holds the start of its result.
_STORED_TOGETHER = {"turn": ("turn", "notes"), "call": ("call", "result"), "result": ("call", "result")}

Place = tuple[str, str, str, str]
"""A record's owner, folder, kind and key."""


def delete_erased(journal: Journal) -> None:
    """Delete every record about an erased id.

    Call it outside `journal.writing()`, after the old releases are deleted.
    """
    _ensure(journal)
    decisions.delete_erased(journal)
    erased = set(journal.erasures())
    with journal.writing():
        for *place, subjects in journal.query("select owner, folder, kind, key, subjects from records"):
            if not erased.isdisjoint(subjects.split()):
                journal.query("delete from records where owner = ? and folder = ? and kind = ? and key = ?", *place)
        journal.query(_ORPHANS, f"{sessions.FOLDER}%")
        shared_memories.delete_dead_links(journal)
        for key, subjects in journal.query("select key, subjects from feedback"):
            if not erased.isdisjoint(subjects.split()):
                feedback.delete(journal, key)
        # No trace outlives an erasure, as its release does not. A caller's claims may hold the erased key.
        journal.query("delete from traces")
        journal.query("delete from trace_callers")


def erase_later_notes(journal: Journal, keyed_hashes: list[str]) -> None:
    """Extend a repeated erasure to what agents have written about its ids since the first one."""
    _ensure(journal)
    with journal.writing():
        for keyed_hash in keyed_hashes:
            later = record_store.LATER + keyed_hash
            update = "update records set subjects = replace(subjects, ?, ?) where subjects like ?"
            journal.query(update, later, keyed_hash, f"%{later}%")


def erase_own_records(journal: Journal, keyed_hashes: list[str]) -> None:
    """Extend an erasure to every session and memory of the callers who are the erased entities."""
    _ensure(journal)
    owners = "select owner from records where folder = ? and key = ?"
    with journal.writing():
        for keyed_hash in keyed_hashes:
            update = f"update records set subjects = subjects || ? where owner in ({owners})"
            journal.query(update, f" {keyed_hash}", record_store.CALLER_FOLDER, keyed_hash)


def find_records(journal: Journal, matches: Callable[[str], bool]) -> list[Place]:
    """Return the records whose JSON, session id or task id matches. It does not block writers."""
    _ensure(journal)
    found: list[Place] = []
    after: Place = ("", "", "", "")
    page = (
        "select owner, folder, kind, key, body from records where (owner, folder, kind, key) > (?, ?, ?, ?) "
        "order by owner, folder, kind, key limit ?"
    )
    while rows := journal.query(page, *after, _PAGE):
        found += [row[:4] for row in rows if matches(row[1]) or matches(row[4])]
        after = rows[-1][:4]
    return found


def add_subject(journal: Journal, places: list[Place], keyed_hash: str) -> None:
    """Mark records as being about an id, so that its erasure hides them at once and `delete_erased` deletes them."""
    update = "update records set subjects = subjects || ? where owner = ? and folder = ? and kind = ? and key = ?"
    with journal.writing():
        for owner, folder, kind, key in places:
            for part in _STORED_TOGETHER.get(kind, (kind,)):
                journal.query(update, f" {keyed_hash}", owner, folder, part, key)


def delete_expired(workspace: Workspace) -> None:
    """Delete expired records. Readers already ignore them, so this only frees space."""
    journal, settings, now = Journal(workspace.state), workspace.config.traces, times.now()
    _ensure(journal)
    trace_writer.delete_old_traces(journal, settings)
    decisions.delete_expired(journal, settings)
    with journal.writing():
        journal.query("delete from records where expires_at <= ?", now)
        journal.query(_ORPHANS, f"{sessions.FOLDER}%")
        shared_memories.delete_dead_links(journal)
        journal.query("delete from feedback where at < ?", now - times.duration_micros(settings.feedback_ttl))
        journal.query("delete from feedback_fragments where key not in (select key from feedback)")


def run_nightly(workspace: Workspace) -> list[fusion_weights.WeightTrial]:
    """Run `packhouse learn`. Memory extraction comes last, so that a failing endpoint blocks nothing else."""
    delete_expired(workspace)
    trials = fusion_weights.relearn_keyword_weights(workspace)
    memory_extraction.extract_memories(workspace)
    return trials


def _ensure(journal: Journal) -> None:
    for name, schema in (
        ("records", record_store.SCHEMA),
        ("traces", trace_writer.SCHEMA),
        ("feedback", feedback.SCHEMA),
    ):
        journal.ensure(name, schema)
