"""Long-term memory: single facts that belong to one caller."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from math import log
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from packhouse.core import name_matching, times
from packhouse.core.api_schemas import Memory, NewMemory, Remembered
from packhouse.core.files import digest
from packhouse.errors import RequestError
from packhouse.reader.search.analyser import analyse, words_and_bigrams
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.record_store import RecordGroup, StoredRecord

if TYPE_CHECKING:  # importing pydantic would slow the start of every command that reads
    from packhouse.config.agents import Memories as Settings

FOLDER = "memories"
MAX_MEMORIES = 2000
MAX_RECALLED = 3
_STRONGEST = 4
_LINUX = "linux", "ubuntu", "debian", "centos", "rhel", "fedora"
_PLATFORMS = ("windows",), _LINUX, ("macos", "mac", "osx"), ("android",), ("ios", "iphone")


class StoredMemory(msgspec.Struct):
    memory: Memory
    fades_at: int
    """When it is archived, unless it is used before."""


class Memories:
    def __init__(self, folder: RecordGroup, settings: "Settings") -> None:
        self._folder, self._settings = folder, settings

    def add(self, given: NewMemory, subjects: set[str]) -> Remembered:
        if not given.fact.strip():
            raise RequestError(400, "The fact is empty.")
        if given.importance < self._settings.min_importance:
            return Remembered("dropped", None)
        key = digest(msgspec.json.encode([_folded(given.scene), _folded(given.fact)]).decode())[:20]
        memory = Memory(key, given.fact, given.scene, given.importance, given.subject, times.rfc3339(times.now()))
        with self._folder.journal.writing():
            if same := self._folder.get("memory", key, StoredMemory):
                old = same.body.memory
                importance, subject = max(old.importance, given.importance), given.subject or old.subject
                memory = replace(memory, importance=importance, subject=subject, uses=old.uses + 1)
                subjects = subjects.union(same.subjects)
            elif self._folder.count("memory") >= MAX_MEMORIES:
                self._make_room()
            for one in self._folder.all("memory", StoredMemory) if memory.subject else ():
                if one.key != key and _topic(one.body.memory) == _topic(memory) and one.body.memory.status == "active":
                    self._put(replace(one.body.memory, status="superseded"), one.subjects)
            self._put(memory, sorted(subjects))
        return Remembered("merged" if same else "kept", memory)

    def listed(self, scene: str | None = None, *, inactive: bool = False) -> list[Memory]:
        """Newest first."""
        chosen = (
            one for one in map(_today, self._folder.all("memory", StoredMemory)) if inactive or one.status == "active"
        )
        return sorted((one for one in chosen if _is_in(one, scene)), key=lambda one: one.updated_at, reverse=True)

    def recall(self, query: str, scene: str | None) -> list[Memory]:
        """The best of the scene, and where it has too few, of the caller's other scenes. Each counts as a use."""
        rivals = [_PLATFORMS, *([(name,) for name in group] for group in self._settings.exclusive)]
        ranked = _ranked(self.listed(), query, scene)
        fitting = (one for one in ranked if not any(_clash(group, query, one.fact) for group in rivals))
        best = list(islice(fitting, MAX_RECALLED))
        if best:
            with self._folder.journal.writing():
                for now in filter(None, (self._folder.get("memory", one.id, StoredMemory) for one in best)):
                    self._put(replace(now.body.memory, uses=now.body.memory.uses + 1), now.subjects)
        return best

    def delete(self, key: str) -> None:
        with self._folder.journal.writing():
            if not key.isalnum() or self._folder.get("memory", key, StoredMemory) is None:
                raise RequestError(404, "There is no such memory.")
            self._folder.delete("memory", key)

    def _put(self, memory: Memory, subjects: list[str]) -> None:
        strength = min(_STRONGEST, 1 + memory.uses) if memory.status == "active" else 0
        fades_at = times.now() + strength * times.duration_micros(self._settings.archive_after)
        expires_at = fades_at + times.duration_micros(self._settings.keep_archived)
        self._folder.put("memory", memory.id, StoredMemory(memory, fades_at), subjects, expires_at)

    def _make_room(self) -> None:
        inactive = [one for one in self._folder.all("memory", StoredMemory) if _today(one).status != "active"]
        if not inactive:
            raise RequestError(413, f"A caller has up to {MAX_MEMORIES} active memories. Delete some first.")
        self._folder.delete("memory", min(inactive, key=lambda one: one.expires_at).key)


def memories_of(agent_store: AgentStore) -> Memories:
    return Memories(agent_store.folder(agent_store.owner.person, FOLDER), agent_store.settings.memories)


def remember(agent_store: AgentStore, given: NewMemory) -> Remembered:
    agent_store.note_own_entities()
    return memories_of(agent_store).add(given, agent_store.subjects([given.fact, given.subject or "", given.scene]))


def _ranked(memories: list[Memory], query: str, scene: str | None) -> list[Memory]:
    """Those that share a word with the query: the scene's first, and then by rarity, importance and use."""
    # One Chinese character in common says little.
    asked = {term for term in analyse(query) if len(term) > 1} - FUNCTION_WORDS
    shared = {one.id: sorted(_terms(f"{one.fact} {one.subject or ''}") & asked) for one in memories}
    spread = Counter(term for terms in shared.values() for term in terms)

    def worth(one: Memory) -> float:
        rarity = sum(log(1 + len(memories) / spread[term]) for term in shared[one.id])
        return rarity * (10 + one.importance + min(one.uses, 5))

    found = (replace(one, other_scene=not _is_in(one, scene)) for one in memories if shared[one.id])
    return sorted(found, key=lambda one: (one.other_scene, -worth(one)))


def _is_in(memory: Memory, scene: str | None) -> bool:
    return scene is None or _folded(memory.scene) == _folded(scene)


def _today(stored: StoredRecord[StoredMemory]) -> Memory:
    memory, has_faded = stored.body.memory, stored.body.fades_at <= times.now()
    return replace(memory, status="archived") if memory.status == "active" and has_faded else memory


@lru_cache(maxsize=20_000)  # each recall reads all of a caller's memories
def _terms(text: str) -> frozenset[str]:
    return frozenset(analyse(text))


@lru_cache(maxsize=20_000)
def _folded(text: str) -> list[str]:
    """Case, width and punctuation make no new fact. The order of the words does, and so do `C++` and a minus sign."""
    return [*words_and_bigrams(text), *(word for word in text.split() if word[0] in "-<>≤≥")] or [text]


def _topic(memory: Memory) -> tuple[list[str], list[str]]:
    return _folded(memory.scene), _folded(memory.subject or "")


def _clash(group: Sequence[Sequence[str]], query: str, fact: str) -> bool:
    """Whether each names one of the rivals, and they have none in common."""

    def named(text: str) -> set[int]:
        words = name_matching.padded_tokens(text)
        return {
            place
            for place, own in enumerate(group)
            if any(f" {name_matching.normalise_name(name)}" in words for name in own)
        }

    asked, held = named(query), named(fact)
    return bool(asked and held and asked.isdisjoint(held))
