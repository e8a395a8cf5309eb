"""Sources that read the same rows share their access rules, however each spells the place."""

import os

import fsspec
import pyarrow as pa
import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.land import land
from packhouse.pipeline.model.resolve_mapping import make_plan
from tests.pipeline.land.landing import column, save_workbook, workspace

JOBS = "id,owner,note,wage,spare\n1,007,mast,10,x\n2,8,keel,20,y\n"
ROWS = [line.split(",") for line in JOBS.splitlines()]
JOB = {"source": "jobs", "key": "id", "access": {"any": ["sub:{owner}"]}, "restricted": {"wage": {"any": ["roles:hr"]}}}
COPY = {"source": "again", "key": "id", "fields": ["note", "wage"]}


def planned(root, jobs, again):
    space = workspace(root, {"jobs.csv": JOBS}, {"jobs": jobs, "again": again}, entities={"Job": JOB, "Copy": COPY})
    landed = land(space)
    return make_plan(space.config, landed).types["Copy"], landed["again"]


def assert_rules_are_shared(copy, landed):
    assert ("sub:{owner}",) in [rule.any for rule in copy.guard]
    assert [rule.any for rule in copy.secrets[copy.secret_of["wage"]]] == [("roles:hr",)]
    assert column(landed, "owner") == ["007", "8"] and landed.unused == ["spare"]


@pytest.mark.parametrize(
    "path",
    [
        "./jobs.csv",
        "job*.csv",
        "**/jobs.csv",
        "in/../jobs.csv",
        "{}/jobs.csv",
        "file://{}/job?.csv",
        "in/s.csv",
        "in/h.csv",
    ],
)
def test_another_path_to_a_file_takes_its_rules(tmp_path, path):
    (tmp_path / "in").mkdir()
    (tmp_path / "jobs.csv").touch()
    (tmp_path / "in/s.csv").symlink_to("../jobs.csv")
    os.link(tmp_path / "jobs.csv", tmp_path / "in/h.csv")
    assert_rules_are_shared(*planned(tmp_path, {"path": "jobs.csv"}, {"path": path.format(tmp_path)}))


def test_a_glob_at_an_address_takes_the_rules_of_its_files(tmp_path):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{folder}/jobs.csv", JOBS.encode())
    assert_rules_are_shared(*planned(tmp_path, {"path": f"{folder}/jobs.csv"}, {"path": f"{folder}/j*.csv"}))


def test_another_file_with_the_same_content_does_not(tmp_path):
    (tmp_path / "old.csv").write_text(JOBS)
    copy, landed = planned(tmp_path, {"path": "jobs.csv"}, {"path": "o*.csv"})
    assert not copy.secrets and not copy.access_columns and landed.unused == ["owner", "spare"]


def test_the_only_sheet_of_a_workbook_is_the_same_with_or_without_its_name(tmp_path):
    save_workbook(tmp_path / "a.xlsx", jobs=ROWS)
    assert_rules_are_shared(*planned(tmp_path, {"path": "a.xlsx", "table": "jobs"}, {"path": "a.xlsx"}))


def test_two_sheets_of_a_workbook_share_nothing(tmp_path):
    save_workbook(tmp_path / "a.xlsx", one=ROWS, two=ROWS)
    copy, _ = planned(tmp_path, {"path": "a.xlsx", "table": "one"}, {"path": "a.xlsx", "table": "two"})
    assert not copy.secrets and not copy.access_columns


def test_a_lake_table_shares_its_rules_and_its_files_cannot_be_read_through_a_link(tmp_path):
    table = pa.table({name: values for name, *values in zip(*ROWS, strict=True)})
    pytest.importorskip("deltalake").write_deltalake(tmp_path / "lake", table)
    (tmp_path / "link").symlink_to("lake")
    assert_rules_are_shared(*planned(tmp_path, {"delta": "lake"}, {"delta": "link/"}))
    (tmp_path / "part.parquet").symlink_to(next((tmp_path / "lake").glob("*.parquet")))
    with pytest.raises(ConfigError, match="table in the Delta format"):
        planned(tmp_path, {"delta": "lake"}, {"path": "part.parquet"})


def test_a_restricted_column_cannot_be_read_under_another_name(tmp_path):
    renamed = {"path": "job*.csv", "header_line": 1, "header": ["id", "owner", "wage", "note", "spare"]}
    with pytest.raises(ConfigError, match=r"another `header`.*jobs\.wage"):
        planned(tmp_path, {"path": "jobs.csv"}, renamed)
