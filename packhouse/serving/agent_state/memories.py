"""Stores, recalls and deletes long-term memories: single facts, each about its author or about an entity."""

from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from packhouse.core import access_rules, times
from packhouse.core.api_schemas import Memory, NewMemory, Remembered
from packhouse.core.files import digest
from packhouse.errors import RequestError
from packhouse.reader import shared_memories
from packhouse.reader.search.analyser import words_and_bigrams
from packhouse.reader.shared_memories import FOLDER, StoredMemory
from packhouse.release import rendering
from packhouse.serving.agent_state import memory_ranking
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.memory_ranking import MemoryEncoder
from packhouse.serving.agent_state.record_store import RecordGroup

if TYPE_CHECKING:  # importing pydantic would slow the start of every command that reads
    from packhouse.config.agents import Memories as Settings

MAX_MEMORIES = 2000
MAX_RECALLED = 3
MAX_EMBEDDED = 100
"""How many memories that lack a vector from the release's encoder get one in each recall."""
_STRONGEST = 4


class Memories:
    """One owner's stored memories. It applies no entity's access rule: the functions below do."""

    def __init__(self, folder: RecordGroup, settings: "Settings") -> None:
        self.folder, self._settings = folder, settings

    def add(self, new: StoredMemory, subjects: set[str]) -> Remembered:
        """Keep a memory, merge it into the same fact, or drop it. It supersedes others with its subject."""
        if new.memory.importance < self._settings.min_importance:
            return Remembered("dropped", None)
        key = new.memory.id
        with self.folder.journal.writing():
            if same := self.folder.get("memory", key, StoredMemory):
                new, subjects = _merged(same.body, new), subjects.union(same.subjects)
            elif self.folder.count("memory") >= MAX_MEMORIES:
                self._make_room()
            for one in self.folder.all("memory", StoredMemory) if new.memory.subject else ():
                old = one.body.memory
                if one.key != key and _topic(old) == _topic(new.memory) and old.status == "active":
                    self._put(replace(one.body, memory=replace(old, status="superseded")), one.subjects)
            self._put(new, sorted(subjects))
        return Remembered("merged" if same else "kept", new.memory)

    def count_use(self, keys: list[str]) -> None:
        """Strengthen memories that were recalled."""
        with self.folder.journal.writing():
            for one in filter(None, (self.folder.get("memory", key, StoredMemory) for key in keys)):
                memory = one.body.memory
                self._put(replace(one.body, memory=replace(memory, uses=memory.uses + 1)), one.subjects)

    def vectors(self, wanted: list[StoredMemory], encoder: MemoryEncoder) -> dict[str, bytes]:
        """Return the vectors by id. Make and store the missing ones, up to `MAX_EMBEDDED`, the most important first."""
        if not encoder.name:
            return {}
        missing = sorted((one.memory for one in wanted if one.encoder != encoder.name), key=lambda one: -one.importance)
        if made := {one.id: encoder.encode(one) for one in missing[:MAX_EMBEDDED]}:
            with self.folder.journal.writing():
                for one in filter(None, (self.folder.get("memory", key, StoredMemory) for key in made)):
                    body = replace(one.body, encoder=encoder.name, vector=made[one.key])
                    self.folder.put("memory", one.key, body, one.subjects, one.expires_at)
        return {one.memory.id: one.vector for one in wanted if one.encoder == encoder.name} | made

    def delete(self, key: str) -> None:
        with self.folder.journal.writing():
            if not key.isalnum() or self.folder.get("memory", key, StoredMemory) is None:
                raise RequestError(404, "There is no such memory.")
            self.folder.delete("memory", key)

    def _put(self, stored: StoredMemory, subjects: list[str]) -> None:
        memory = stored.memory
        strength = min(_STRONGEST, 1 + memory.uses) if memory.status == "active" else 0
        fades_at = times.now() + strength * times.duration_micros(self._settings.archive_after)
        expires_at = fades_at + times.duration_micros(self._settings.keep_archived)
        self.folder.put("memory", memory.id, replace(stored, fades_at=fades_at), subjects, expires_at)

    def _make_room(self) -> None:
        inactive = [one for one in self.folder.all("memory", StoredMemory) if one.body.today().status != "active"]
        if not inactive:
            raise RequestError(413, f"A caller has up to {MAX_MEMORIES} active memories. Delete some first.")
        self.folder.delete("memory", min(inactive, key=lambda one: one.expires_at).key)


def memories_of(agent_store: AgentStore) -> Memories:
    return Memories(agent_store.folder(agent_store.owner.person, FOLDER), agent_store.settings.memories)


def new_memory(given: NewMemory, author: str | None = None) -> StoredMemory:
    """Give a fact its id and time. Without `about`, the id is the one that 0.2.0 gave."""
    if not given.fact.strip():
        raise RequestError(400, "The fact is empty.")
    parts = [_folded(given.scene), _folded(given.fact), *([given.about, author] if given.about else [])]
    key, now = digest(msgspec.json.encode(parts).decode())[:20], times.now()
    memory = Memory(key, given.fact, given.scene, given.importance, given.subject, times.rfc3339(now))
    return StoredMemory(replace(memory, about=given.about, access=given.access, author=author), now)


def remember(agent_store: AgentStore, given: NewMemory) -> Remembered:
    """Store a fact for the caller. With `about`, also link it to that entity, for colleagues to see."""
    release, own = agent_store.release, memories_of(agent_store)
    if given.access and not (given.about and (given.access.any or given.access.all)):
        raise RequestError(
            400, "`access` narrows who sees a memory `about` an entity. Give `about`, and `any` or `all`."
        )
    new = _shared(agent_store, given, given.about) if given.about else new_memory(given)
    agent_store.note_own_entities()
    subjects = agent_store.subjects([given.fact, given.subject or "", given.scene])
    encoder = release.part(MemoryEncoder)
    new.encoder, new.vector = encoder.name, encoder.encode(new.memory)
    if not given.about:
        return own.add(new, subjects)
    with release.journal.writing():
        result = own.add(new, subjects | agent_store.keyed_hashes([given.about]))
        author = agent_store.owner.person
        is_first = result.memory and shared_memories.link(release.journal, given.about, author, result.memory.id)
    if is_first:
        shared_memories.wait_for_readers()
    return result


def listed(agent_store: AgentStore, scene: str | None, about: str | None, *, inactive: bool) -> list[Memory]:
    """List the caller's own memories, or everyone's about an entity, newest first."""
    found = (one.today() for one in _readable(agent_store, about))
    chosen = (one for one in found if (inactive or one.status == "active") and _is_in(one, scene))
    return sorted(chosen, key=lambda one: one.updated_at, reverse=True)


def recall(agent_store: AgentStore, query: str, scene: str | None, about: str | None = None) -> list[Memory]:
    """Find the best memories of the scene, and where it has too few, of other scenes. Each counts as a use."""
    own, encoder = memories_of(agent_store), agent_store.release.part(MemoryEncoder)
    active = [one for one in _readable(agent_store, about) if one.today().status == "active"]
    active.sort(key=lambda one: one.memory.updated_at, reverse=True)
    related = encoder.related(query, own.vectors(active, encoder))
    found = memory_ranking.ranked([one.memory for one in active], query, related)
    found = sorted((replace(one, other_scene=not _is_in(one, scene)) for one in found), key=lambda one: one.other_scene)
    exclusive = agent_store.settings.memories.exclusive
    fitting = (one for one in found if not memory_ranking.is_about_a_rival(query, one.fact, exclusive))
    if best := list(islice(fitting, MAX_RECALLED)):
        own.count_use([one.id for one in best])
    return best


def _shared(agent_store: AgentStore, given: NewMemory, entity: str) -> StoredMemory:
    """Make a memory about an entity, if the caller may see the entity and may write such memories."""
    release, caller = agent_store.release, agent_store.caller
    if rule := agent_store.settings.memories.writers:
        labels = access_rules.labels_of(caller.claims, release.manifest.plan.clearances)
        if not access_rules.admits(access_rules.audience_for_row((rule.template,), {}), labels):
            raise RequestError(403, "This caller may not store a memory about an entity (`memories.writers`).")
    with release.view(caller, None) as view:
        view.require(entity)
    new = new_memory(given, str(caller.claims.get("sub", "")))
    return replace(new, tenant=agent_store.owner.tenant, shared_at=times.now())


def _readable(agent_store: AgentStore, about: str | None) -> list[StoredMemory]:
    """Read the memories about an entity, or else the caller's own, without those whose entity is hidden today."""
    release, caller, own = agent_store.release, agent_store.caller, memories_of(agent_store)
    if about is not None:
        with release.view(caller, None) as view:
            view.require(about)
        found, plan = shared_memories.memories_about(release, caller, about), release.manifest.plan

        def as_in_packs(memory: Memory) -> Memory:
            subject = memory.subject and rendering.masked(plan, memory.subject)
            return replace(memory, fact=rendering.masked(plan, memory.fact), subject=subject)

        return [replace(one, memory=as_in_packs(one.memory)) for one in found]
    found = [one.body for one in own.folder.all("memory", StoredMemory)]
    with release.view(caller, None) as view:
        return [one for one in found if one.memory.about is None or view.find(one.memory.about) is not None]


def _merged(old: StoredMemory, new: StoredMemory) -> StoredMemory:
    """Merge a repeated fact. It keeps its rule unless a new one is given, and its wording if packs have shown it."""
    was, now = old.memory, new.memory
    memory = replace(
        now,
        fact=was.fact if was.about else now.fact,
        importance=max(was.importance, now.importance),
        subject=now.subject or was.subject,
        uses=was.uses + 1,
        access=now.access or was.access,
    )
    return replace(new, memory=memory, shared_at=old.shared_at)


def _is_in(memory: Memory, scene: str | None) -> bool:
    return scene is None or _folded(memory.scene) == _folded(scene)


@lru_cache(maxsize=20_000)
def _folded(text: str) -> list[str]:
    """Fold case, width and punctuation, which make no new fact. Word order does, and so do `C++` and a minus sign."""
    return [*words_and_bigrams(text), *(word for word in text.split() if word[0] in "-<>≤≥")] or [text]


def _topic(memory: Memory) -> tuple[list[str], list[str], str | None]:
    return _folded(memory.scene), _folded(memory.subject or ""), memory.about
