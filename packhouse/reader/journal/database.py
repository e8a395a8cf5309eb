"""What the journal needs of a database, and where `packhouse.yml` puts it."""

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
    """Statements are written as SQLite takes them, in the SQL that PostgreSQL has too."""

    name: str
    """For messages. It holds no password."""
    remote: bool
    counter: str
    """The query for the last position that was given out."""

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    def transaction(self) -> AbstractContextManager[None]:
        """One at a time, across processes and hosts, so that positions become visible in order."""

    def exists(self) -> bool:
        """Whether it holds a journal."""

    def prepare(self) -> None:
        """Make the place for a new journal's tables."""

    def renumber(self, position: int) -> None:
        """After rows were inserted with their own numbers, go on from the highest, and entries from `position`."""

    def refresh(self) -> None:
        """Let go of a database that is no longer the one under this name."""

    def compact(self) -> None: ...


def execute_with_values(database: Database, sql: str, rows: Sequence[Sequence[object]]) -> list[Any]:
    """Run `sql` with a list of values in place of `{}`, which is much quicker than a statement for each row."""
    found = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        marks = ", ".join([f"({', '.join('?' * len(part[0]))})"] * len(part))
        found += database.query(sql.format(f"values {marks}"), list(chain.from_iterable(part)))
    return found


def last_position(database: Database) -> int:
    """The last position that the journal accounts for. Only an erasure may delete an entry, the last one included."""
    erased = database.query("select 1 from entries where kind = 'erasure' limit 1")
    return database.query(database.counter if erased else "select max(position) from entries")[0][0] or 0


def read_hosting_settings(state: StatePaths) -> "Hosting | None":
    """Parsing the configuration takes longer than all else in `packhouse pack`, so it is first looked through."""
    try:
        text = (state.folder.parent / "packhouse.yml").read_bytes()
    except FileNotFoundError:
        return None
    if not re.search(rb"""(?m)^(?!\s*#).*\b(journal|store)["']?\s*:""", text):
        return None
    from packhouse.config.hosting import Hosting
    from packhouse.config.loader import load

    return load(state.folder.parent, Hosting)
