"""Finds the memories that callers have stored about an entity, for those who may read them.

A memory is one row of the journal's `records`, under its author. Two more kinds of row make it quick to find: a link
from the entity to each of its memories, and a log of the entities that have a link, which each reader keeps in memory.
"""

import time
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from packhouse.core import access_rules, times
from packhouse.core.api_schemas import Memory
from packhouse.reader.journal import polling
from packhouse.reader.journal.journal import Journal

if TYPE_CHECKING:
    from packhouse.reader.open_release import Caller, OpenRelease

FOLDER = "memories"
LINKS = "memory links"
"""The `owner` of the links. A link's folder is the entity's keyed hash, its kind the author, its key the memory's."""
LOG = "entities with memories"
_JOINED = "memory.owner = link.kind and memory.folder = 'memories' and memory.kind = 'memory' and memory.key = link.key"
_ABOUT = (
    f"select memory.owner, memory.body, memory.subjects from records link join records memory on {_JOINED} "
    "where link.owner = ? and link.folder = ? and memory.expires_at > ?"
)
_INSERT = "insert into records values (?, ?, ?, ?, 1, 'null', ?, ?) on conflict do nothing"


class StoredMemory(msgspec.Struct, omit_defaults=True):
    memory: Memory
    fades_at: int
    """When it is archived, unless it is used before."""
    encoder: str = ""
    """The encoder that made `vector`."""
    vector: bytes = b""
    tenant: str = ""
    """For a memory about an entity: the author's tenant, outside which nobody sees it."""
    shared_at: int = 0

    def today(self) -> Memory:
        """Return the memory with the status that it has by now."""
        has_faded = self.memory.status == "active" and self.fades_at <= times.now()
        return msgspec.structs.replace(self.memory, status="archived") if has_faded else self.memory


class _Entities:
    """The keyed hashes of the entities that have had a memory."""

    def __init__(self, _: "OpenRelease") -> None:
        self.hashes: set[str] = set()
        self.logged = 0


class _Row(NamedTuple):
    owner: str
    stored: StoredMemory


_decode = msgspec.json.Decoder(StoredMemory).decode


def may_have_memories(release: "OpenRelease", entity: str) -> bool:
    """Tell whether an entity has ever had a memory. It reads the journal only after the log has grown."""
    journal, known = release.journal, release.part(_Entities)
    if (logged := journal.entities_with_memories()) > known.logged:
        query = "select kind from records where owner = ? and folder > ?"
        known.hashes.update(one for (one,) in journal.query(query, LOG, f"{known.logged:012}"))
        known.logged = logged
    return journal.keyed_hash(entity) in known.hashes


def memories_about(release: "OpenRelease", caller: "Caller", entity: str) -> list[StoredMemory]:
    """List the caller's and their colleagues' memories of any status, the most important and then the newest first.

    Check first that the caller may see the entity. This applies only the tenant and each memory's own rule.
    """
    journal, owner = release.journal, release.owner(caller)
    labels = access_rules.labels_of(caller.claims, release.manifest.plan.clearances)

    def may_read(row: _Row) -> bool:
        rule = row.stored.memory.access
        passes = not rule or (labels.issuperset(rule.all) and (not rule.any or not labels.isdisjoint(rule.any)))
        return row.stored.tenant == owner.tenant and (passes or row.owner == owner.key.hex())

    rows = (
        _Row(author, _decode(body))
        for author, body, subjects in journal.query(_ABOUT, LINKS, journal.keyed_hash(entity), times.now())
        if release.graph.erased.isdisjoint(subjects.split())
    )
    found = [row.stored for row in rows if may_read(row)]
    return sorted(found, key=lambda one: (-one.memory.importance, -one.shared_at, one.memory.id))


def link(journal: Journal, entity: str, author: str, key: str) -> bool:
    """Link a memory to its entity, inside `journal.writing()`. Return whether the entity had no link before."""
    keyed_hash = journal.keyed_hash(entity)
    is_first = not journal.query("select 1 from records where owner = ? and folder = ? limit 1", LINKS, keyed_hash)
    journal.query(_INSERT, LINKS, keyed_hash, author, key, keyed_hash, times.FOREVER)
    if is_first:
        journal.note(polling.MEMORY_COUNTER, number := journal.noted(polling.MEMORY_COUNTER) + 1)
        journal.query(_INSERT, LOG, f"{number:012}", keyed_hash, "", keyed_hash, times.FOREVER)
    return is_first


def wait_for_readers() -> None:
    """Wait until each worker's next poll is due, so that the author's next pack has an entity's first memory."""
    time.sleep(2 * polling.POLL_SECONDS)


def delete_dead_links(journal: Journal) -> None:
    """Delete the links whose memory is gone."""
    dead = f"not exists (select 1 from records memory where {_JOINED})"
    journal.query(f"delete from records as link where link.owner = ? and {dead}", LINKS)
