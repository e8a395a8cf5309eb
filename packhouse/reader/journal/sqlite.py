"""The journal in a file, for the readers of one host."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from packhouse.errors import PackhouseError
from packhouse.reader.journal.database import JournalLost

_RESTORE, _FREE = "Restore it from a backup.", "Free some space on its disk, and try again."
_ADVICE = {
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
    sqlite3.SQLITE_FULL: _FREE,
    # A full disk also shows as these two, where the write-ahead log or its index cannot be made.
    sqlite3.SQLITE_IOERR: f"Its disk may be full or failing. {_FREE}",
    sqlite3.SQLITE_CANTOPEN: "Check that it is there, that this user may write to it, and that its disk has room.",
    sqlite3.SQLITE_READONLY: "Let this user write to it and to its folder.",
    sqlite3.SQLITE_BUSY: "Another writer holds it. Try again shortly.",
}
_EMPTIED = {"no such table: settings", "no such table: entries"}


class SQLite:
    """The journal's `Database` on SQLite. Thread-safe: each thread has its own connection."""

    remote = False
    counter = "select seq from sqlite_sequence where name = 'entries'"

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._local, self._inode = threading.local(), self._inode_now()

    def _inode_now(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._path.stat().st_ino
        return None

    @property
    def _connection(self) -> sqlite3.Connection:
        local = self._local
        if not hasattr(local, "connection"):
            # Without `mode=rw`, an empty file would take the place of a lost one.
            connection = sqlite3.connect(f"{self._path.as_uri()}?mode=rw", 60, isolation_level=None, uri=True)
            for setting in ("journal_mode = wal", "synchronous = full", "secure_delete = on"):
                connection.execute(f"pragma {setting}")
            local.connection = connection
        result: sqlite3.Connection = local.connection
        return result

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.DatabaseError) -> Exception:
        advice = _RESTORE if str(error) in _EMPTIED else _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        return JournalLost(f"The journal {self.name} cannot be used: {error}. {advice}") if advice else error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.refresh()
        inode, local = self._inode, self._local
        self.query("begin immediate")
        try:
            with local.connection:
                yield
                if self._inode_now() != inode:  # a deleted file takes writes as before, and loses them
                    raise JournalLost(f"The journal {self.name} was moved or deleted, so nothing was written.")
        except sqlite3.DatabaseError as error:  # the commit is what reaches the disk
            raise self._explained(error) from None

    def exists(self) -> bool:
        return self._inode is not None and bool(self.query("select 1 from sqlite_master where name = 'settings'"))

    def prepare(self) -> None:
        self._path.touch()

    def reset_sequences(self, position: int) -> None:
        """Do nothing, since `autoincrement` already continues from the highest id."""

    def refresh(self) -> None:
        if (inode := self._inode_now()) != self._inode:
            self._local, self._inode = threading.local(), inode

    def compact(self) -> None:
        self.query("vacuum")
        if self.query("pragma wal_checkpoint(truncate)")[0][0]:
            raise PackhouseError(f"{self.name} is held by a long read, so its log was not cleared. Run this again.")
