"""The journal: everything written between builds, in the order in which it was acknowledged."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.reader.journal import polling, setup
from packhouse.reader.journal.database import JournalLost, execute_with_values
from packhouse.reader.journal.polling import JournalEntry, JournalFollower, Kind

__all__ = ["Journal", "JournalEntry", "JournalLost", "Kind"]

_KNOWN = """select column1 from ({}) as asked
    where exists (select 1 from entries where kind in ('change', 'retraction') and id = column1)
    or exists (select 1 from queue where id = column1)"""


class _Writer(threading.local):
    """The state of one thread's write transaction."""

    active = False
    appended = False


class Journal:
    """A workspace's journal, in SQLite or, if `journal.url` is set, in PostgreSQL. Safe to share between threads."""

    def __init__(self, state: StatePaths) -> None:
        self._state, self._writer = state, _Writer()
        self._follower: JournalFollower | None = None
        self._database, self.grace = setup.configured_database(state)
        self.salt = setup.open_journal(state, self._database)

    def query(self, sql: str, *values: object) -> list[Any]:
        """Run a statement and return its rows.

        Use SQL that both databases accept, `?` for values, and SQLite's types.
        """
        self._require_contact()
        return self._database.query(sql, values)

    def _require_contact(self) -> None:
        """Fail at once while the server is unreachable, so that waiting calls do not use up the threads."""
        if self._database.remote and self._follower and "journal" in self._follower.lost():
            raise JournalLost("The journal is out of reach, so nothing can be written now. Try again shortly.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open a write transaction, one at a time across processes. Its writes are on disk when the block ends."""
        writer = self._writer
        if writer.active:
            yield
            return
        self._require_contact()
        with self._database.transaction():
            if not self.query("select 1 from settings where name = 'salt' and value = ?", self.salt):
                raise JournalLost(f"The journal {self._database.name} is missing or replaced. Nothing was written.")
            writer.active, writer.appended = True, False
            try:
                yield
            finally:
                writer.active = False
        if writer.appended and self._follower and self._database.remote:
            self._follower.try_poll()  # so that this process reads what it wrote

    def ensure(self, name: str, steps: Sequence[str]) -> None:
        """Migrate one feature's tables.

        Each statement in `steps` runs once, in order, so only ever append to that list.
        """
        if self.noted(key := f"schema:{name}") != len(steps):
            with self.writing():
                if (done := self.noted(key)) > len(steps):
                    raise PackhouseError(f"The journal's {name} were written by a newer Packhouse. Upgrade it.")
                for statement in steps[done:]:
                    self.query(statement)
                self.note(key, len(steps))

    def note(self, name: str, value: int | str) -> None:
        """Store an integer in the journal's `settings` table."""
        upsert = "insert into settings values (?, ?) on conflict (name) do update set value = excluded.value"
        self.query(upsert, name, str(value))

    def noted(self, name: str) -> int:
        """Return an integer from the journal's `settings` table, or 0 if it is not set."""
        return next((int(value) for (value,) in self.query("select value from settings where name = ?", name)), 0)

    def position(self) -> int:
        """Return the position of the latest entry, or 0 if there is none."""
        return self.query("select max(position) from entries")[0][0] or 0

    def after(self, position: int) -> list[JournalEntry]:
        """Return the entries after `position`.

        The result is complete on the first call and inside `writing`. Otherwise another host's entry may take one poll
        to appear. If the journal is unreachable, it returns the entries already seen, and after `grace` seconds raises
        `JournalLost`.
        """
        writer, follower = self._writer, self._follower
        if writer.active and writer.appended:  # these may yet be rolled back, so the follower must not see them
            return polling.entries_after(self._database, position)
        if follower is None or position < follower.start:
            follower = self._follower = JournalFollower(self._state, self._database, self.salt, self.grace, position)
        elif writer.active:
            follower.poll()
        return follower.after(position)

    def entities_with_memories(self) -> int:
        """Return a number that rises when an entity gets its first memory, as of the last poll. It reads nothing."""
        return self._follower.entities_with_memories if self._follower else 0

    def lost(self) -> dict[str, float]:
        """Return for how many seconds the `journal` and the `store` had been unreachable at the
        last call of `after`.
        """
        return self._follower.lost() if self._follower else {}

    def append(self, kind: Kind, entries: Sequence[tuple[str, str]]) -> None:
        """Add entries as (id, body) pairs. An id that is already there is left unchanged."""
        with self.writing():
            self._writer.appended = True
            rows = [(kind, name, body) for name, body in entries]
            execute_with_values(self._database, "insert into entries (kind, id, body) {} on conflict do nothing", rows)

    def known(self, event_ids: Sequence[str]) -> set[str]:
        """Return those of the event ids that were received before.

        A retracted or reviewed id is remembered for good.
        """
        return {name for (name,) in execute_with_values(self._database, _KNOWN, [(name,) for name in event_ids])}

    def erasures(self) -> list[str]:
        """Return the keyed hashes of all erased ids, oldest first."""
        return [
            keyed_hash
            for (keyed_hash,) in self.query("select id from entries where kind = 'erasure' order by position")
        ]

    def keyed_hash(self, identifier: str) -> str:
        """Return the keyed hash under which an id's erasure is recorded, so that the journal need not hold the id."""
        return hashlib.sha256((self.salt + identifier).encode()).hexdigest()[:32]

    def compact(self) -> None:
        """Remove every trace of deleted rows from the database's files, including SQLite's write-ahead log."""
        self._database.compact()
