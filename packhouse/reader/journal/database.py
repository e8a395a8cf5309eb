"""The interface that the journal needs from a database, and helpers that work on both databases."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol

from packhouse.core.state_paths import StatePaths
from packhouse.errors import RequestError

if TYPE_CHECKING:
    from packhouse.config.hosting import Hosting

_ROWS_AT_ONCE = 500


class JournalLost(RequestError):
    """The journal cannot be reached, or is not the one that the releases were built on."""

    def __init__(self, detail: str) -> None:
        super().__init__(503, detail)


class Database(Protocol):
    """A database that can hold the journal. Statements use SQLite's syntax, limited to what PostgreSQL also accepts."""

    name: str
    """The database's name for messages, with no password."""
    remote: bool
    counter: str
    """The SQL query that returns the last journal position that was assigned."""

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one statement, with `?` for each value, and return its rows."""

    def transaction(self) -> AbstractContextManager[None]:
        """Open a write transaction. Only one runs at a time across all hosts, so positions become visible in order."""

    def exists(self) -> bool:
        """Return whether the database holds a journal."""

    def prepare(self) -> None:
        """Create the file or schema for a new journal's tables."""

    def reset_sequences(self, position: int) -> None:
        """Reset the sequences after rows were copied in with their own ids. New entries continue after `position`."""

    def refresh(self) -> None:
        """Reconnect if the database under this name has been replaced."""

    def compact(self) -> None:
        """Rewrite the database so that nothing of a deleted row remains in its files."""


def execute_with_values(database: Database, sql: str, rows: Sequence[Sequence[object]]) -> list[Any]:
    """Run `sql` with all the rows as one VALUES list in place of `{}`, which is much faster than a
    statement per row.
    """
    found = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        marks = ", ".join([f"({', '.join('?' * len(part[0]))})"] * len(part))
        found += database.query(sql.format(f"values {marks}"), list(chain.from_iterable(part)))
    return found


def last_position(database: Database) -> int:
    """Return the last position that the journal has assigned, even if an erasure has since deleted that entry."""
    erased = database.query("select 1 from entries where kind = 'erasure' limit 1")
    return database.query(database.counter if erased else "select max(position) from entries")[0][0] or 0


def read_hosting_settings(state: StatePaths) -> "Hosting | None":
    """Load the keys `journal` and `store`, or return None. It scans the text first, because parsing YAML is slow."""
    try:
        text = (state.folder.parent / "packhouse.yml").read_bytes()
    except FileNotFoundError:
        return None
    if not re.search(rb"""(?m)^(?!\s*#).*\b(journal|store)["']?\s*:""", text):
        return None
    from packhouse.config.hosting import Hosting
    from packhouse.config.loader import load

    return load(state.folder.parent, Hosting)
