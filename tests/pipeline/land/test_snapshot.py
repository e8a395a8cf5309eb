"""The tables of one database come from one moment, although a writer commits between them."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

from packhouse.pipeline.land import land, land_source
from tests.pipeline.land.landing import column, workspace

ACCOUNTS = [
    "create table debit (id int primary key, amount int)",
    "create table credit (id int primary key, amount int)",
    "insert into debit values (1, 100)",
    "insert into credit values (1, 0)",
]
TRANSFER = ["update debit set amount = amount - 10", "update credit set amount = amount + 10"]


def after_reading(monkeypatch, source, write, times=1):
    read, left = land_source.land_source, [write] * times

    def read_beside_a_writer(job, *rest):
        landed = read(job, *rest)
        if job.name == source and left:
            left.pop()()
        return landed

    monkeypatch.setattr(land_source, "land_source", read_beside_a_writer)


def accounts(root, **place):
    return workspace(root, {}, {table: {**place, "table": table} for table in ("debit", "credit")})


def balances(bank):
    return [int(column(landed, "amount")[0]) for landed in land(bank).values()]


def run_sqlite(path, statements):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))


def test_a_busy_sqlite_file_is_read_in_one_transaction_and_the_next_build_catches_up(tmp_path, monkeypatch):
    run_sqlite(tmp_path / "bank.db", ["pragma journal_mode = wal", *ACCOUNTS])
    after_reading(monkeypatch, "debit", lambda: run_sqlite(tmp_path / "bank.db", TRANSFER), times=9)
    bank = accounts(tmp_path, path="bank.db")
    assert [balances(bank), balances(bank)] == [[100, 0], [90, 10]]


def test_another_process_cannot_write_to_a_sqlite_file_with_no_log_until_all_tables_are_read(tmp_path, monkeypatch):
    run_sqlite(tmp_path / "bank.db", ACCOUNTS)
    script = f"import sqlite3; sqlite3.connect('bank.db', timeout=0).executescript({';'.join(TRANSFER)!r})"
    errors = []

    def write():
        errors.append(subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stderr)

    after_reading(monkeypatch, "credit", write)
    assert balances(accounts(tmp_path, path="bank.db")) == [100, 0]
    assert b"database is locked" in errors[0]


def test_a_table_that_was_skipped_is_read_again_if_the_file_changes_meanwhile(tmp_path, monkeypatch):
    run_sqlite(tmp_path / "bank.db", ["pragma journal_mode = wal", *ACCOUNTS])
    debit = {"debit": {"path": "bank.db", "table": "debit"}}
    land(workspace(tmp_path, {}, debit))
    read, writes = land_source.land_source, [TRANSFER]

    def read_after_a_write(*arguments):
        run_sqlite(tmp_path / "bank.db", writes.pop() if writes else [])
        return read(*arguments)

    monkeypatch.setattr(land_source, "land_source", read_after_a_write)
    assert balances(workspace(tmp_path, {}, debit | {"credit": {"path": "./bank.db", "table": "credit"}})) == [90, 10]


@pytest.mark.parametrize("source", ["debit", "credit"])
def test_every_table_of_a_duckdb_file_is_read_again_after_a_write(tmp_path, monkeypatch, source):
    def run(statements):
        with duckdb.connect(tmp_path / "bank.duckdb") as database:
            database.execute(";".join(statements))

    run(ACCOUNTS)
    after_reading(monkeypatch, source, lambda: run(TRANSFER))
    assert balances(accounts(tmp_path, path="bank.duckdb")) == [90, 10]
