"""Caches parsed files, passages and summaries between builds, keyed by the content that they were made from."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from packhouse.config import Workspace
from packhouse.core.files import digest
from packhouse.errors import PackhouseError

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """A key-value cache in SQLite that remembers which keys this build used."""

    def __init__(self, database: sqlite3.Connection, kind: type[Value]) -> None:
        self._database = database
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._used: set[str] = set()

    def get(self, key: str) -> Value | None:
        """Return the cached value, or None."""
        if row := self._database.execute("select value from results where key = ?", [key]).fetchone():
            self._used.add(key)
        return self._decoder.decode(row[0]) if row else None

    def put(self, key: str, value: Value) -> Value:
        """Store a value, and return it."""
        self._database.execute("replace into results values (?, ?)", [key, msgspec.msgpack.encode(value)])
        self._used.add(key)
        return value

    def drop_unused(self) -> None:
        """Delete the entries that this build neither read nor wrote."""
        unused = {key for (key,) in self._database.execute("select key from results")} - self._used
        self._database.executemany("delete from results where key = ?", [[key] for key in unused])


def _folder(workspace: Workspace) -> Path:
    """Return the cache folder for the current `mask`, and delete the others, which may hold text that is now masked."""
    workspace.state.create()
    folder = workspace.state.cache / "documents" / digest(workspace.config.mask.model_dump_json())
    for file in folder.parent.glob("*/*"):
        if file.parent != folder:
            file.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def open_cache(workspace: Workspace, name: str, kind: type[Value], *settings: str) -> Iterator[Cache[Value]]:
    """Open the cache `name`, emptying it if its `settings` have changed. Entries survive a failed build."""
    path = _folder(workspace) / f"{name}-{digest(*settings)}.sqlite"
    for file in path.parent.glob(f"{name}-*"):
        if not file.name.startswith(path.name):
            file.unlink()
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(
                "pragma journal_mode = wal; pragma synchronous = normal; pragma secure_delete = on;"
                "create table if not exists results (key text primary key, value blob)"
            )
            yield Cache(database, kind)
    except sqlite3.DatabaseError as error:
        raise PackhouseError(f"The cache {path.parent} cannot be used: {error}. Delete it, and build again.") from None
