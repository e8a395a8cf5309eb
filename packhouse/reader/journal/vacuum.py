"""Removing deleted rows from PostgreSQL's files, and checking that they are gone.

VACUUM FULL copies every deleted row that an older snapshot could still see, and skips a table that is not the user's.
It succeeds in both cases, so its result is checked in the catalog.
"""

import logging
import time

from packhouse.errors import PackhouseError
from packhouse.reader.journal.database import Database

log = logging.getLogger(__name__)
WAIT_SECONDS = 30.0
"""How long to wait for older transactions to end. A standby reports its oldest one every 10 s by default."""
_POLL_SECONDS = 0.25
_STATISTICS = "pg_catalog.pg_statistic"
_STATISTICS_FILE = "statistics file"
"""The setting that names a file of pg_statistic in which deleted samples of our rows remain."""

# A transaction that has written counts in any database, because the vacuum's own snapshot includes it. A standby's
# feedback shows as a session with no database. A plain vacuum holds nothing back.
_BLOCKERS = """
    with deletion as (select age(?::text::xid) as age)
    select 'the session with pid ' || pid from pg_stat_activity, deletion
    where pid != pg_backend_pid() and pid not in (select pid from pg_stat_progress_vacuum) and (
        age(backend_xid) >= deletion.age or (datname = current_database() and age(backend_xmin) >= deletion.age))
    union all
    select 'the standby with pid ' || pid from pg_stat_activity, deletion
    where datname is null and age(backend_xmin) >= deletion.age
    union all
    select 'the prepared transaction ' || gid from pg_prepared_xacts, deletion where age(transaction) >= deletion.age
    union all
    select 'the replication slot ' || slot_name from pg_replication_slots, deletion where age(xmin) >= deletion.age
"""
# A rewrite sets relfrozenxid to the oldest transaction whose deleted rows it had to keep.
_REWRITTEN = (
    "select pg_relation_filenode(oid), age(relfrozenxid) < age(?::text::xid) from pg_class where oid = ?::regclass"
)
_SAMPLED_COLUMNS = """
    select relname, attname from pg_attribute join pg_class on pg_class.oid = attrelid
    where relnamespace = current_schema()::regnamespace and relkind = 'r' and pg_has_role(relowner, 'usage')
        and atttypid = 'text'::regtype and attname != 'kind' and attstattarget is distinct from 0
"""
_SAMPLES = """
    select distinct tablename, attname from pg_stats
    join information_schema.columns on (table_schema, table_name, column_name) = (schemaname, tablename, attname)
    where schemaname = current_schema() and data_type = 'text' and attname != 'kind'
"""


def disable_sampling(database: Database) -> None:
    """Stop ANALYZE from copying values of our text columns into pg_statistic, where no erasure would reach them."""
    for table, column in database.query(_SAMPLED_COLUMNS):
        database.query(f'alter table "{table}" alter column "{column}" set statistics 0')


def rewrite(database: Database, tables: list[str]) -> None:
    """Rewrite the tables. Raises `PackhouseError` unless every previously deleted row is gone from their files."""
    statistics_file = _delete_samples(database)
    ((deleted_before,),) = database.query("select (txid_current() % 4294967296)::text")
    deadline = time.monotonic() + WAIT_SECONDS
    _wait_for_older_transactions(database, deleted_before, deadline)
    for table in tables:
        _rewrite_table(database, f'"{table}"', deleted_before, deadline)
    if statistics_file:
        # If the file is another one by now, an administrator has run the statement that the error asked for.
        if _file_of(database, _STATISTICS) == statistics_file:
            _rewrite_table(database, _STATISTICS, deleted_before, deadline)
        database.query("delete from settings where name = ?", [_STATISTICS_FILE])


def _delete_samples(database: Database) -> int | None:
    """Delete the planner's samples of tables that had sampling on, and return the pg_statistic file that held them."""
    with database.transaction():
        disable_sampling(database)
        if samples := database.query(_SAMPLES):
            for table, column in samples:  # setting a column's type is the one way for an owner to drop its statistics
                database.query(f'alter table "{table}" alter column "{column}" type text collate "C"')
            database.query("delete from settings where name = ?", [_STATISTICS_FILE])
            file = str(_file_of(database, _STATISTICS))
            database.query("insert into settings values (?, ?)", [_STATISTICS_FILE, file])
        noted = database.query("select value from settings where name = ?", [_STATISTICS_FILE])
    return int(noted[0][0]) if noted else None


def _file_of(database: Database, table: str) -> int:
    return int(database.query("select pg_relation_filenode(?::regclass)", [table])[0][0])


def _wait_for_older_transactions(database: Database, transaction: str, deadline: float) -> None:
    """Wait for older transactions before VACUUM FULL, which would otherwise block every reader while it waits."""
    while blockers := [name for (name,) in database.query(_BLOCKERS, [transaction])]:
        if time.monotonic() >= deadline:
            raise PackhouseError(
                f"The journal {database.name} keeps the deleted rows for as long as an older transaction may read "
                f"them. Wait for, or end, {', '.join(blockers)}."
            )
        time.sleep(_POLL_SECONDS)


def _rewrite_table(database: Database, table: str, transaction: str, deadline: float) -> None:
    while True:
        old_file = _file_of(database, table)
        database.query(f"vacuum (full, analyze) {table}")
        ((new_file, is_clean),) = database.query(_REWRITTEN, [transaction, table])
        if new_file == old_file:
            raise PackhouseError(
                f"The user in `journal.url` may not rewrite {table}, which holds deleted rows of the journal "
                f"{database.name}. "
                + (
                    f"Have the database's owner run VACUUM FULL {table}."
                    if table == _STATISTICS
                    else "Make it the owner."
                )
            )
        if is_clean:
            return
        if time.monotonic() >= deadline:
            raise PackhouseError(
                f"PostgreSQL kept deleted rows of the journal {database.name} in {table}. Look for an old transaction, "
                "a replication slot that is behind, or the setting vacuum_defer_cleanup_age."
            )
        log.info("PostgreSQL kept deleted rows in %s. Trying again", table)
        time.sleep(WAIT_SECONDS / 10)
