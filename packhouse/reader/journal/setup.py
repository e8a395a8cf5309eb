"""Opens or creates a workspace's journal, and detects one that is lost or belongs to another workspace."""

import secrets
from contextlib import suppress
from pathlib import Path

from packhouse.core.files import digest, write_atomically
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError
from packhouse.reader.journal.database import (
    Database,
    JournalLost,
    execute_with_values,
    last_position,
    read_hosting_settings,
)
from packhouse.reader.journal.sqlite import SQLite
from packhouse.release import manifest as stored

FORMAT = 1
GRACE_SECONDS = 60.0
TRIMMED = "trimmed"
"""The name of the setting that holds the position up to which live events have been deleted."""
_SCHEMA = [
    "create table settings (name text primary key, value text not null)",
    # `autoincrement`, so that a position is never given out twice, even after the last entry was erased.
    """create table entries (
        position integer primary key autoincrement, kind text not null, id text not null, body text not null,
        unique (kind, id))""",
    """create table queue (
        id text primary key, entity text not null, change text not null, event text not null, cause text not null,
        reason text not null, open integer not null, received_at bigint not null)""",
    "create index queue_by_entity on queue (entity, open)",
]
_RESTORE = (
    "It holds the erasures and the live events, so nothing is served or built without it. Restore it from a backup, "
    "or correct `journal.url`. If it is gone for good, see `packhouse journal --help`."
)


def configured_database(state: StatePaths) -> tuple[Database, float]:
    """Return the database that `packhouse.yml` names, and for how many seconds a reader may serve without it."""
    if not (keys := read_hosting_settings(state)) or not keys.journal:
        return SQLite(state.journal), GRACE_SECONDS
    try:
        from packhouse.reader.journal.postgres import Postgres
    except ImportError:
        raise ConfigError("journal.url needs psycopg. Install Packhouse with its `hosting` extra.") from None
    return Postgres(keys.journal.url, keys.journal.namespace), keys.journal.grace.total_seconds()


def open_journal(state: StatePaths, database: Database) -> str:
    """Check the journal and return its hashing salt. A journal is created only if the workspace has never published."""
    if database.remote and state.journal.exists():
        raise ConfigError(
            f"`journal.url` is set, and this workspace's journal is still {state.journal}. "
            "Run `packhouse journal --move` to carry it over."
        )
    pointer = stored.read_pointer(state)  # before the journal is read, so that a build in between cannot outrun it
    if not database.exists():
        if pointer:
            raise JournalLost(f"The journal {database.name} is missing. {_RESTORE}")
        _create(database)
    settings = dict(database.query("select name, value from settings"))
    if (found := int(settings.get("format", FORMAT))) > FORMAT:
        raise PackhouseError(f"The journal {database.name} has format {found}, and this reads {FORMAT}. Upgrade it.")
    if not (salt := settings.get("salt")):
        raise JournalLost(f"The journal {database.name} has been emptied. {_RESTORE}")
    known = state.journal_identity.read_text() if state.journal_identity.exists() else None
    if pointer and known not in (None, digest(salt)):
        raise JournalLost(f"The journal {database.name} is not the one that the releases were built on. {_RESTORE}")
    if pointer and (end := last_position(database)) < pointer.journal_position:
        raise JournalLost(
            f"The journal {database.name} ends at entry {end}, and release {pointer.newest} was built on "
            f"{pointer.journal_position}. {_RESTORE}"
        )
    if pointer and pointer.journal_position < (trimmed := int(settings.get(TRIMMED, 0))):
        raise JournalLost(
            f"The journal {database.name} is trimmed up to entry {trimmed}, and release {pointer.newest} holds only "
            f"{pointer.journal_position}. Restore a newer backup of history, or see `packhouse journal --help`."
        )
    if known != digest(salt):
        write_atomically(state.journal_identity, digest(salt))
    return str(salt)


def _create(database: Database) -> None:
    database.prepare()
    with database.transaction():
        if not database.exists():
            for statement in _SCHEMA:
                database.query(statement)
            database.query("insert into settings values ('format', ?)", [str(FORMAT)])
            database.query("insert into settings values ('salt', ?)", [secrets.token_hex(16)])


def move_to_postgresql(state: StatePaths) -> int:
    """Copy every table from the SQLite file to PostgreSQL, delete the file, and return the number of rows."""
    source, (target, _) = SQLite(state.journal), configured_database(state)
    if not target.remote or not source.exists():
        raise ConfigError(f"A move needs `journal.url` in packhouse.yml, and a journal in {state.journal}.")
    salt = open_journal(state, source)
    source.query("begin immediate")  # held until the file is gone, so that no reader acknowledges a write to it
    try:
        parts = source.query("select type, name, sql from sqlite_master where name not like 'sqlite%' order by rowid")
        tables = [name for kind, name, _ in parts if kind == "table"]
        target.prepare()
        with target.transaction():
            if not target.exists():
                for _, _, statement in sorted(parts, key=lambda part: part[0] != "table"):
                    target.query(statement)
                for table in tables:
                    execute_with_values(target, f'insert into "{table}" {{}}', source.query(f'select * from "{table}"'))
                target.reset_sequences(last_position(source))
            elif not target.query("select 1 from settings where name = 'salt' and value = ?", [salt]) or any(
                set(source.query(every)) != set(target.query(every))
                for every in map('select * from "{}"'.format, tables)
            ):
                raise PackhouseError(
                    f"The journal {target.name} already holds something else, so nothing was moved. "
                    "Drop that schema, or set `journal.schema` to a new one."
                )
        count = sum(source.query(f'select count(*) from "{table}"')[0][0] for table in tables)
        for suffix in ("", "-wal", "-shm"):
            Path(f"{state.journal}{suffix}").unlink(missing_ok=True)
    finally:
        source.query("rollback")
    return int(count)


def start_anew(state: StatePaths) -> None:
    """Carry on after the journal, or its latest entries, were lost. New positions follow those in the releases."""
    database, _ = configured_database(state)
    with suppress(JournalLost):
        open_journal(state, database)
        raise ConfigError(f"The journal {database.name} is sound, so it was left as it is.")
    _create(database)
    with database.transaction():
        database.query("insert into settings values ('salt', ?) on conflict do nothing", [secrets.token_hex(16)])
        database.query("delete from settings where name = ?", [TRIMMED])
        if last_position(database) < (folded := stored.require_pointer(state).journal_position):
            database.query("insert into entries values (?, 'retraction', ?, '')", [folded, f"\x1flost:{folded}"])
            database.reset_sequences(folded)
    write_atomically(
        state.journal_identity, digest(database.query("select value from settings where name = 'salt'")[0][0])
    )
