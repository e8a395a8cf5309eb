"""The store that sessions, memories and boards share: versioned, owned, expiring records."""

from collections.abc import Iterable, Iterator, Set
from typing import Any, Generic, NamedTuple, TypeVar

from packhouse.core import times
from packhouse.core.decimal_json import decoder, encode
from packhouse.errors import RequestError
from packhouse.reader.journal.journal import Journal

Body = TypeVar("Body")
SCHEMA = [
    """create table records (
        owner text not null, folder text not null, kind text not null, key text not null, version bigint not null,
        body text not null, subjects text not null, expires_at bigint not null,
        primary key (owner, folder, kind, key))""",
    "create index records_by_expiry on records (expires_at)",
]
LATER = "+"
"""Before a seal among a record's subjects: it was written after that erasure, which therefore does not reach it."""
CALLER_FOLDER = "caller"
"""Holds a record for each entity that its owner is, under `caller` in packhouse.yml. The key is the id's keyed hash."""
_WHERE = "owner = ? and folder = ? and kind = ?"


class StoredRecord(NamedTuple, Generic[Body]):
    key: str
    version: int
    body: Body
    subjects: list[str]
    """The keyed hashes of the entities and documents that it is about. Erasing one removes the record."""
    expires_at: int


class RecordGroup:
    """One owner's records about one thing: a session, a board or their memories. Change it in `journal.writing()`."""

    def __init__(self, journal: Journal, owner: str, name: str, erased: Set[str]) -> None:
        self.journal, self._place, self._erased = journal, (owner, name), erased

    def get(self, kind: str, key: str, shape: type[Body]) -> StoredRecord[Body] | None:
        return next(iter(self._select(kind, shape, "and key = ?", key)), None)

    def all(self, kind: str, shape: type[Body], after: str = "") -> list[StoredRecord[Body]]:
        return self._select(kind, shape, "and key > ? order by key", after)

    def latest(self, kind: str, shape: type[Body], count: int) -> list[StoredRecord[Body]]:
        """Oldest first."""
        return self._select(kind, shape, "order by key desc limit ?", count)[::-1]

    def count(self, kind: str) -> int:
        query = f"select count(*) from records where {_WHERE} and expires_at > ?"
        return int(self.journal.query(query, *self._place, kind, times.now())[0][0])

    def put(self, kind: str, key: str, body: object, subjects: Iterable[str], expires_at: int = times.FOREVER) -> int:
        """Gives the new version."""
        subjects = sorted(set(subjects))
        if not self._erased.isdisjoint(subjects):
            raise RequestError(409, "Something that this is about was erased during the call, so it is not stored.")
        rows = self.journal.query(
            "insert into records values (?, ?, ?, ?, 1, ?, ?, ?) on conflict (owner, folder, kind, key) do update "
            "set version = records.version + 1, body = excluded.body, subjects = excluded.subjects, "
            "expires_at = excluded.expires_at returning version",
            *(*self._place, kind, key, encode(body).decode(), " ".join(subjects), expires_at),
        )
        return int(rows[0][0])

    def renew(self, kind: str, expires_at: int) -> None:
        self.journal.query(f"update records set expires_at = ? where {_WHERE}", expires_at, *self._place, kind)

    def delete(self, kind: str, key: str) -> None:
        self.journal.query(f"delete from records where {_WHERE} and key = ?", *self._place, kind, key)

    def clear(self) -> None:
        self.journal.query("delete from records where owner = ? and folder = ?", *self._place)

    def _select(self, kind: str, shape: Any, rest: str, value: object) -> list[StoredRecord[Any]]:
        rows = self.journal.query(
            f"select key, version, body, subjects, expires_at from records where {_WHERE} and expires_at > ? {rest}",
            *(*self._place, kind, times.now(), value),
        )
        return [
            StoredRecord(key, version, decoder(shape)(body), subjects.split(), expires_at)
            for key, version, body, subjects, expires_at in rows
            if self._erased.isdisjoint(subjects.split())
        ]


def sortable_key(number: int) -> str:
    """A key that sorts as its number does."""
    return f"{number:010}"


def check_name(name: str, what: str) -> None:
    if not 0 < len(name) <= 200 or not name.isprintable() or "/" in name:
        raise RequestError(400, f"The id of a {what} is 1 to 200 printable characters, with no slash.")


def texts_in(value: object) -> Iterator[str]:
    """Every key and value of JSON. A plain value comes after its key, since `order_id 7` names an order."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from texts_in([key, item] if item is None or isinstance(item, dict | list) else f"{key} {item}")
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)
