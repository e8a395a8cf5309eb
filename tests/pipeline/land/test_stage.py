import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from packhouse.config import Workspace
from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.land import land
from packhouse.pipeline.land.readers import csv
from tests.pipeline.land.landing import KEYED, column, land_file, rows, workspace

SOURCES = {"s": {"path": "s.csv"}, "q": {"sql": "select id from s"}}
LAND = "import sys; from packhouse.pipeline.land import land; from packhouse.config import Workspace\n{}\n"
LAND += "land(Workspace.open(sys.argv[1])); print(sorted({{'duckdb', 'pyarrow', 'sqlglot'}} & sys.modules.keys()))"


def land_in_a_process(root, prelude=""):
    return subprocess.run([sys.executable, "-c", LAND.format(prelude), root], capture_output=True, text=True)


def test_a_moved_and_touched_workspace_is_skipped_without_the_heavy_libraries(tmp_path):
    before = land(workspace(tmp_path / "a", {"s.csv": "id\n1\n"}, SOURCES))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "b/s.csv").touch()
    assert land_in_a_process(tmp_path / "b").stdout == "[]\n"
    after = land(Workspace.open(tmp_path / "b"))
    assert (rows(after["q"]), after["q"].digest) == ([("1",)], before["q"].digest)


def test_an_edit_of_the_same_size_and_time_is_seen(tmp_path):
    land_file(tmp_path, "id\n1\n")
    status = (tmp_path / "s.csv").stat()
    (tmp_path / "s.csv").write_text("id\n2\n")
    os.utime(tmp_path / "s.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rows(land_file(tmp_path, None)) == [("2",)]


def test_a_change_of_setting_zone_or_role_is_seen(tmp_path):
    assert rows(land_file(tmp_path, "id,t\n1.10,2024-01-01 09:00\n2.5,\n"))[1] == ("2.50", None)
    assert column(land_file(tmp_path, None, KEYED), "id") == ["1.10", "2.5"]
    assert column(land_file(tmp_path, None, {**KEYED, "timezone": "Asia/Tokyo"}), "t")[0] == "2024-01-01 00:00:00+00"
    assert land_file(tmp_path, None, {**KEYED, "timezone": "Asia/Tokyo"}, types={"t": "date"}).columns["t"] == "DATE"


def test_every_difference_in_the_data_changes_the_digest(tmp_path):
    tables = ["a,b\n1,2\n3,4\n", "a,b\n3,4\n1,2\n", "a,b\n1,4\n3,2\n", "a,b\n2,1\n4,3\n", "a,c\n1,2\n3,4\n"]
    assert len({land_file(tmp_path, table).digest for table in tables}) == len(tables)


def test_a_commit_that_is_only_in_the_write_ahead_log_is_seen(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db", isolation_level=None)) as db:
        db.executescript("pragma journal_mode = wal; create table t (id); insert into t values (1)")
        assert land_file(tmp_path, None, path="s.db", table="t").rows == 1
        db.execute("insert into t values (2)")
        assert land_file(tmp_path, None, path="s.db", table="t").rows == 2


def test_old_copies_and_removed_sources_are_deleted_and_lost_ones_made_again(tmp_path):
    land(workspace(tmp_path, {"s.csv": "id\n1\n"}, SOURCES))
    landed = land_file(tmp_path, "id\n2\n")
    assert list((tmp_path / ".packhouse").rglob("*.parquet")) == [Path(landed.file)]
    Path(landed.file).write_bytes(b"")
    assert rows(land_file(tmp_path, None)) == [("2",)]


@pytest.mark.parametrize("edits", [1, 9])
def test_a_file_that_changes_while_it_is_read_is_read_again_or_refused(tmp_path, monkeypatch, edits):
    read, left = csv.read, list(range(edits))

    def read_beside_a_writer(raw, file):
        read(raw, file)
        if left:
            with (tmp_path / file).open("a") as out:
                out.write(f"{left.pop()}\n")

    monkeypatch.setattr(csv, "read", read_beside_a_writer)
    if edits == 1:
        assert rows(land_file(tmp_path, "id\n5\n")) == [("5",), ("0",)]
    else:
        with pytest.raises(PackhouseError, match=r"s\.csv changed each of the 3 times"):
            land_file(tmp_path, "id\n5\n")


@pytest.mark.parametrize("syncs", [1, 2, 3, 4])
def test_a_killed_landing_needs_no_clean_up(tmp_path, syncs):
    land(workspace(tmp_path, {"s.csv": "id\n1\n"}, SOURCES))
    (tmp_path / "s.csv").write_text("id\n2\n")
    die = f"import os; n = iter(range(1, 99)); os.fsync = lambda _: next(n) == {syncs} and os.kill(os.getpid(), 9)"
    assert land_in_a_process(tmp_path, die).returncode == -signal.SIGKILL
    assert rows(land(Workspace.open(tmp_path))["q"]) == [("2",)]
    assert len(list((tmp_path / ".packhouse/landed/sources").iterdir())) == 5


def test_a_write_that_fails_is_a_clear_error_and_keeps_the_last_copy(tmp_path):
    before = land_file(tmp_path, "id\n1\n")
    (tmp_path / "s.csv").write_text("id\n" + "12345\n" * 10_000)
    failed = land_in_a_process(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))")
    assert "PackhouseError: Source 's' could not be landed" in failed.stderr
    assert rows(before) == [("1",)]


@pytest.mark.parametrize(
    "source, message",
    [
        ({"path": "data/order.csv"}, "no file matches data/order.csv. Did you mean 'orders.csv'"),
        ({"path": "data"}, "is a folder"),
        ({"path": "packhouse.yml"}, "not known"),
        ({"path": "a.csv", "sql": "select 1"}, "exactly one"),
        ({"path": "data/*", "types": {"idd": "text"}}, r"'idd', which sources\.s\.types names. Did you mean 'id'"),
        ({"path": "a.csv", "types": {"a": "intger"}}, "Did you mean 'integer'"),
        ({"url": "postgresql://"}, "needs a `table`"),
        ({"python": "missing:rows"}, "cannot be imported"),
    ],
)
def test_a_wrong_source_says_what_to_do(tmp_path, source, message):
    with pytest.raises(ConfigError, match=message):
        land(workspace(tmp_path, {"data/orders.csv": "id\n1\n"}, {"s": source}))
