"""Whether deleted rows leave PostgreSQL's own files, read here as the server has them."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.reader.journal import vacuum
from packhouse.reader.journal.journal import Journal
from tests.deployment import servers
from tests.deployment.fleet import move_journal
from tests.support import free_port, program, until

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.services
SECRET = "Cy Cooperson"


@pytest.fixture(scope="module")
def postgresql():
    with servers.postgresql("-c", "max_prepared_transactions=2", "-c", "fsync=off") as server:
        yield server


@pytest.fixture
def admin(postgresql, monkeypatch):
    monkeypatch.setattr(vacuum, "WAIT_SECONDS", 1)
    with psycopg.connect(postgresql.url, autocommit=True) as connection:
        yield connection


def journal_with_secret(root, line):
    (root / "packhouse.yml").write_text("access: {default: everyone}\n" + line)
    StatePaths.of(root).create()
    journal = Journal(StatePaths.of(root))
    journal.append("change", [("a", SECRET), ("b", SECRET)])
    return journal


def is_on_disk(admin):
    """In any table, index or catalog of the database."""
    admin.execute("checkpoint")
    files = """
        select count(*) from pg_database, concat('base/', oid, '/') as folder, pg_ls_dir(folder) as file
        where datname = current_database()
            and position(%s in pg_read_binary_file(folder || file, 0, 1e8::int, true)) > 0
    """
    return admin.execute(files, [SECRET.encode()]).fetchone()[0] > 0


@contextmanager
def snapshot(url):
    with psycopg.connect(url) as other:
        other.execute("set transaction isolation level repeatable read; select 1")
        yield f"the session with pid {other.info.backend_pid}"


@contextmanager
def writer_in_another_database(url):
    with psycopg.connect(url, dbname="template1") as other:
        other.execute("select txid_current()")
        yield f"the session with pid {other.info.backend_pid}"


@contextmanager
def prepared_transaction(url):
    with psycopg.connect(url, autocommit=True) as other:
        other.execute("begin; select txid_current(); prepare transaction 'payroll'")
        try:
            yield "the prepared transaction payroll"
        finally:
            other.execute("rollback prepared 'payroll'")


@contextmanager
def standby(url, *slot):
    """A real one, with a query open."""
    with servers.unprivileged_folder() as folder, psycopg.connect(url, autocommit=True) as primary:
        backup = [program("pg_basebackup"), "-d", url, "-D", "d", "-R", "-N", "-c", "fast", *slot]
        subprocess.run(backup, check=True, capture_output=True, cwd=folder, **servers.USER)
        port = free_port()
        command = [program("postgres"), "-D", "d", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        command += ["--max_prepared_transactions=2", "--hot_standby_feedback=on", "--wal_receiver_status_interval=1"]
        log, held = (
            Path(folder, "server.log"),
            "select xmin from pg_replication_slots union select backend_xmin from pg_stat_replication",
        )
        server = servers.Server(None, command, folder, lambda: "ready to accept" in log.read_text(), **servers.USER)
        try:
            with server.running(), snapshot(psycopg.conninfo.make_conninfo(url, port=port)):
                until(lambda: any(xmin for (xmin,) in primary.execute(held)))
                yield "the replication slot spare" if slot else "the standby with pid"
        finally:
            until(lambda: not primary.execute("select 1 from pg_stat_replication").fetchall())
            primary.execute("select pg_drop_replication_slot(slot_name) from pg_replication_slots")


def standby_with_slot(url):
    return standby(url, "--create-slot", "--slot=spare")


@pytest.mark.parametrize(
    "blocker", [snapshot, writer_in_another_database, prepared_transaction, standby, standby_with_slot]
)
def test_whatever_keeps_deleted_rows_is_named(blocker, postgresql, admin, shared, tmp_path, monkeypatch):
    journal = journal_with_secret(tmp_path, shared())
    with blocker(postgresql.url) as name:
        journal.query("delete from entries")
        with pytest.raises(PackhouseError, match=name):
            journal.compact()
        with monkeypatch.context() as patch:  # the check of the result stands alone, for a cause that is not listed
            patch.setattr(vacuum, "_wait_for_older_transactions", lambda *_: None)
            with pytest.raises(PackhouseError, match="kept deleted rows"):
                journal.compact()
        assert is_on_disk(admin)
    monkeypatch.setattr(vacuum, "WAIT_SECONDS", 30)
    journal.compact()
    assert not is_on_disk(admin)


def sample_as_before(admin, schema):
    """As in a journal whose tables were made with sampling on."""
    admin.execute(f"alter table {schema}.entries alter body set statistics -1; analyze {schema}.entries")


@pytest.mark.parametrize("was_sampled", [False, True])
def test_no_value_stays_in_the_planners_statistics(admin, shared, schema, tmp_path, was_sampled):
    journal = journal_with_secret(tmp_path, shared())
    sample_as_before(admin, schema) if was_sampled else admin.execute("analyze")
    samples = admin.execute("select 1 from pg_stats where most_common_vals::text like %s", [f"%{SECRET}%"]).fetchall()
    assert bool(samples) == was_sampled
    journal.query("delete from entries")
    journal.compact()
    assert not is_on_disk(admin)


def test_a_user_who_may_not_rewrite_a_table_is_told_so(postgresql, admin, shared, schema, tmp_path):
    admin.execute(f"create user {schema} password '{servers.PASSWORD}'; create schema authorization {schema}")
    journal = journal_with_secret(tmp_path, shared(postgresql.url.replace("//ann:", f"//{schema}:")))
    journal.compact()
    sample_as_before(admin, schema)
    journal.query("delete from entries")
    for _ in range(2):
        with pytest.raises(PackhouseError, match=r"owner run VACUUM FULL pg_catalog\.pg_statistic"):
            journal.compact()
    admin.execute("vacuum full pg_catalog.pg_statistic")
    journal.compact()
    assert not is_on_disk(admin)
    admin.execute(f"alter table {schema}.queue owner to ann; grant all on {schema}.queue to {schema}")
    with pytest.raises(PackhouseError, match='may not rewrite "queue"'):
        journal.compact()


def test_erase_fails_while_an_older_transaction_keeps_the_value(postgresql, admin, shared, store):
    store.send({"id": "a", "entity": "Customer:cy", "at": "2024-03-01", "set": {"name": SECRET}})
    move_journal(store, shared())
    with snapshot(postgresql.url) as name:
        result = store.cli("erase", "Customer:cy", "--yes")
        assert result.exit_code == 1 and name in result.stderr and "Run `erase` again" in result.stderr
    assert store.json("erase", "Customer:cy", "--yes")["dependents"] == ["Order:5"]
    assert not is_on_disk(admin)
