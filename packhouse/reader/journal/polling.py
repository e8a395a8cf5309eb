"""Follows the journal for new entries, and tracks for how long a reader has been out of contact with it."""

import logging
import threading
import time
import weakref
from bisect import bisect_right
from contextlib import suppress
from typing import Literal, NamedTuple

from packhouse.core.state_paths import StatePaths
from packhouse.reader.journal.database import Database, JournalLost, last_position

log = logging.getLogger(__name__)
Kind = Literal["change", "retraction", "erasure"]
POLL_SECONDS = 0.05
MEMORY_COUNTER = "entities_with_memories"
"""The setting that rises when an entity gets its first memory. Each poll reads it, so that no pack has to."""
LATE_SECONDS = 3.0
"""After this many seconds without contact, the journal or the store counts as unreachable."""


class JournalEntry(NamedTuple):
    """One entry of the journal, such as a live event, a retraction or an erasure."""

    position: int
    kind: Kind
    id: str
    """A live event's id, the event id or batch that is retracted, or the keyed hash of an erased id."""
    body: str


def entries_after(database: Database, position: int) -> list[JournalEntry]:
    """Read the entries after `position`, in order."""
    rows = database.query("select position, kind, id, body from entries where position > ? order by 1", (position,))
    return list(map(JournalEntry._make, rows)) if rows else rows


class JournalFollower:
    """Fetches new entries.

    SQLite is read on each call. PostgreSQL is polled by a thread, so no request waits for it.
    """

    def __init__(self, state: StatePaths, database: Database, salt: str, grace: float, start: int) -> None:
        self._state, self._database, self._salt, self.grace, self.start = state, database, salt, grace, start
        self._tail: list[JournalEntry] = []
        self._last: JournalEntry | None = None
        self._polling = threading.Lock()
        self._failed = False
        self.entities_with_memories = 0
        self._due = self._journal_at = 0.0
        self._store_at = float("inf")
        self.poll()
        if database.remote:
            threading.Thread(target=_follow, args=[weakref.ref(self)], name="journal", daemon=True).start()

    def after(self, position: int) -> list[JournalEntry]:
        """Return the known entries after `position`.

        Raises `JournalLost` once contact has been lost for over `grace`.
        """
        now, remote = time.monotonic(), self._database.remote
        if not remote and now >= self._due:
            self.try_poll()
        if now - self._journal_at > self.grace or now - self._store_at > self.grace:
            raise JournalLost(
                f"This reader has been without its {' and '.join(self.lost()) or 'journal'} for over {self.grace:g} s, "
                "so it cannot vouch for erasures and access. It serves again as soon as that is back."
            )
        if remote:
            return self._tail[bisect_right(self._tail, position, key=lambda entry: entry.position) :]
        if self._failed:
            return []
        if entries := entries_after(self._database, position):
            self._last = entries[-1]
        return entries

    def lost(self) -> dict[str, float]:
        """Return for how many seconds the `journal` and the `store` have been unreachable, if they are."""
        now = time.monotonic()
        journal, store = now - self._journal_at, now - self._store_at
        late = self._failed or (self._database.remote and journal > LATE_SECONDS)
        silent = self._due - self._store_at > LATE_SECONDS  # as of the last look: a hanging journal stops the looks
        return ({"journal": journal} if late else {}) | ({"store": store} if silent else {})

    def try_poll(self) -> None:
        """Poll once. If the journal is unreachable, log that once instead of raising."""
        try:
            self.poll()
        except JournalLost as error:
            if not self._failed:
                log.error("%s This reader serves for %g s more.", error, self.grace)
            self._failed = True

    def poll(self) -> None:
        """Check that the journal is intact, fetch its new entries, and record the time of contact."""
        with self._polling:
            began, database, last = time.monotonic(), self._database, self._last
            self._due = began + POLL_SECONDS
            if database.remote:
                with suppress(FileNotFoundError):
                    self._store_at = began - (time.time() - self._state.mirrored.stat().st_mtime)
            database.refresh()
            seen = last.position if last else self.start
            ((salt, counted, end, name),) = database.query(
                "select (select value from settings where name = 'salt'), (select value from settings where name = ?), "
                "(select coalesce(max(position), 0) from entries), (select id from entries where position = ?)",
                (MEMORY_COUNTER, seen),
            )
            regrown = last and name not in (None, last.id)  # an older copy, which has since been written to
            if salt != self._salt or regrown or (end < seen and last_position(database) < seen):
                raise JournalLost(f"The journal {database.name} has been replaced, or has lost entries.")
            if database.remote and end > seen and (entries := entries_after(database, seen)):
                self._tail += entries
                self._last = entries[-1]
            self.entities_with_memories = int(counted or 0)
            if self._failed:
                log.info("The journal is back.")
            self._failed, self._journal_at = False, began


def _follow(reference: weakref.ref[JournalFollower]) -> None:
    """Poll in a background thread until the release that uses the follower is closed."""
    while True:
        time.sleep(POLL_SECONDS)
        if (follower := reference()) is None:
            return
        try:
            follower.try_poll()
        except Exception:  # if this thread ended, the reader would never recover
            log.exception("The journal could not be followed.")
        del follower
