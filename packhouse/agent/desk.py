"""One caller's way into the records, and what their text is about."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from packhouse import ids, names, times
from packhouse.agent import records
from packhouse.agent.settings import settings_of
from packhouse.errors import RequestError
from packhouse.exact import encode
from packhouse.questions.anchors import Names
from packhouse.reader import Caller, Release

_DAY, _ROWS_BYTES = 24 * times.HOUR, 1024
_STRETCH, _OVERLAP = 4000, 200  # packs are served between the stretches of a long text
_ID = re.compile(r"(?<![A-Za-z\d])([A-Za-z][\w.-]{0,63}):([^\s,;。，、()\[\]\"'`*#]{0,300}[^\W_])")


def _prepare(release: Release) -> None:
    release.journal.ensure("records", records.SCHEMA)


class Desk:
    """Make it, and call its methods, without the release's lock."""

    def __init__(self, release: Release, caller: Caller) -> None:
        release.part(_prepare)
        self.release, self.caller = release, caller
        self.owner, self.settings = release.owner(caller), settings_of(release)
        with release.lock:
            release.graph.catch_up()

    def folder(self, owner: str, name: str) -> records.Folder:
        return records.Folder(self.release.journal, owner, name, self.release.graph.erased)

    @contextmanager
    def storing(self, given: object) -> Iterator[None]:
        """Writing that counts against the caller's day, so that no one agent in a loop fills the journal's disk."""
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

    def seals(self, identifiers: Iterable[str]) -> set[str]:
        """A passage goes with its document."""
        return {self.release.journal.seal(name) for identifier in identifiers for name in _erasable(identifier)}

    def subjects(self, texts: Iterable[str]) -> set[str]:
        """The seals of what the texts name: by id, or by a name of an entity that the caller can see.

        An id that was erased earlier is noted apart, so that the text is kept as if that id had never existed.
        """
        release, text = self.release, "\n".join(dict.fromkeys(texts))
        kinds = {"doc", *release.manifest.plan.types}
        named = {match[0] for match in _ID.finditer(text) if match[1] in kinds}
        by_id = {records.LATER + seal if seal in release.graph.erased else seal for seal in self.seals(named)}
        return by_id | self.seals(self._mentioned(text))

    def _mentioned(self, text: str) -> set[str]:
        """Weighing a name's context is slow, so a stretch with no new name is passed over."""
        release, known = self.release, self.release.part(Names)
        look_up, bearers, noted = cache(known.look_up), dict[str, list[int]](), dict[int, str]()
        for start in range(0, len(text), _STRETCH):
            stretch = text[max(0, start - _OVERLAP) : start + _STRETCH]
            with release.lock:
                view = release.view(self.caller, None)
                known.catch_up(release.graph)
                held = {mention.name for mention in names.mentions(names.tokens(stretch), look_up)}
                bearers |= {name: known.bearers(view, name) for name in held - bearers.keys()}
                if any(node not in noted for name in held for node in bearers[name]):
                    nodes = (node for one in known.in_text(view, stretch) for node in one.nodes)
                    noted |= {node: view.graph.id_of(node) for node in nodes}
        return set(noted.values())


def _erasable(fragment: str) -> Iterable[str]:
    """The ids whose erasure takes this fragment with it."""
    return ids.documents_of(fragment) if fragment.startswith(ids.PROSE) else (fragment, *ids.endings(fragment))
