"""One caller's way into the records, and what their text is about."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from packhouse.core import ids, name_matching, times
from packhouse.core.decimal_json import encode
from packhouse.errors import RequestError
from packhouse.questions.caller_entity import caller_entities
from packhouse.questions.entity_names import EntityNames
from packhouse.reader import Caller
from packhouse.reader.agent_settings import settings_of
from packhouse.reader.open_release import OpenRelease
from packhouse.serving.agent_state import record_store

_DAY, _ROWS_BYTES = 24 * times.HOUR, 1024
_STRETCH, _OVERLAP = 4000, 200  # packs are served between the stretches of a long text
_ID = re.compile(r"(?<![A-Za-z\d])([A-Za-z][\w.-]{0,63}):([^\s,;。，、()\[\]\"'`*#]{0,300}[^\W_])")


def _prepare(release: OpenRelease) -> None:
    release.journal.ensure("records", record_store.SCHEMA)


class AgentStore:
    def __init__(self, release: OpenRelease, caller: Caller) -> None:
        release.part(_prepare)
        self.release, self.caller = release, caller
        self.owner, self.settings = release.owner(caller), settings_of(release)
        with release.lock:
            release.graph.catch_up()

    def folder(self, owner: str, name: str) -> record_store.RecordGroup:
        return record_store.RecordGroup(self.release.journal, owner, name, self.release.graph.erased)

    @contextmanager
    def storing(self, given: object) -> Iterator[None]:
        """Writing that counts against the caller's day, so that no one agent in a loop fills the journal's disk."""
        self.note_own_entities()
        most, today = self.settings.sessions.daily_mib, times.now() // _DAY
        days, size = self.folder(self.owner.key.hex(), "written"), len(encode(given)) + _ROWS_BYTES
        with self.release.journal.writing():
            size += before.body if (before := days.get("day", str(today), int)) else 0
            if size > most * 2**20:
                raise RequestError(
                    429, f"A caller may store {most} MiB a day (`sessions.daily_mib`). The next starts at 00:00 UTC."
                )
            days.put("day", str(today), size, (), (today + 1) * _DAY)
            yield

    def note_own_entities(self) -> None:
        """Record which entities the caller is, so that erasing one of them also erases all of the caller's records."""
        with self.release.view(self.caller, None) as view:
            own = [view.graph.id_of(node) for node in caller_entities(self.caller, view)]
        noted = self.folder(self.owner.key.hex(), record_store.CALLER_FOLDER)
        for keyed_hash in map(self.release.journal.keyed_hash, own):
            if noted.get("entity", keyed_hash, bool) is None:
                with self.release.journal.writing():
                    noted.put("entity", keyed_hash, True, [keyed_hash])

    def keyed_hashes(self, identifiers: Iterable[str]) -> set[str]:
        """A passage goes with its document."""
        return {self.release.journal.keyed_hash(name) for identifier in identifiers for name in _erasable(identifier)}

    def subjects(self, texts: Iterable[str]) -> set[str]:
        """The seals of what the texts name: by id, or by a name of an entity that the caller can see.

        An id that was erased earlier is noted apart, so that the text is kept as if that id had never existed.
        """
        release, text = self.release, "\n".join(dict.fromkeys(texts))
        kinds = {"doc", *release.manifest.plan.types}
        named = {match[0] for match in _ID.finditer(text) if match[1] in kinds}
        by_id = {
            record_store.LATER + keyed_hash if keyed_hash in release.graph.erased else keyed_hash
            for keyed_hash in self.keyed_hashes(named)
        }
        return by_id | self.keyed_hashes(self._mentioned(text))

    def _mentioned(self, text: str) -> set[str]:
        """Weighing a name's context is slow, so a stretch with no new name is passed over."""
        release, known = self.release, self.release.part(EntityNames)
        look_up, bearers, noted = cache(known.look_up), dict[str, list[int]](), dict[int, str]()
        for start in range(0, len(text), _STRETCH):
            stretch = text[max(0, start - _OVERLAP) : start + _STRETCH]
            with release.view(self.caller, None) as view:
                known.catch_up(release.graph)
                held = {mention.name for mention in name_matching.find_mentions(name_matching.tokens(stretch), look_up)}
                bearers |= {name: known.bearers(view, name) for name in held - bearers.keys()}
                if any(node not in noted for name in held for node in bearers[name]):
                    nodes = (node for one in known.in_text(view, stretch) for node in one.nodes)
                    noted |= {node: view.graph.id_of(node) for node in nodes}
        return set(noted.values())


def _erasable(fragment: str) -> Iterable[str]:
    """The ids whose erasure takes this fragment with it."""
    return (
        ids.possible_document_ids(fragment)
        if fragment.startswith(ids.TEXT_ID_TYPES)
        else (fragment, *ids.id_suffixes(fragment))
    )
