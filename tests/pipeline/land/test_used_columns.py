import sqlite3
from contextlib import closing

import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import land_file, rows, workspace

USERS = "id,name,Pay Grade,password_hash\n1,Ann,3,x9\n2,Bob,4,x9\n"
NAMES = {"entities": {"User": {"source": "s", "key": "id", "fields": ["name"]}}}
EVERY_COLUMN = ["id", "name", "Pay Grade", "password_hash"]


def test_a_column_that_nothing_uses_is_not_landed_and_cannot_stop_the_build(tmp_path):
    landed = land_file(tmp_path, "id,born,name\n1,01/02/2003,Ann\n", NAMES)
    assert (list(landed.columns), rows(landed)) == (["id", "name"], [("1", "Ann")])
    assert list(land_file(tmp_path, "id,born,name\n", NAMES).columns) == ["id", "name"]


def test_it_is_not_selected_from_sqlite_but_is_still_suggested(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.executescript(
            "create table t (id, name); insert into t values (1, 'Ann');"
            "create view v as select *, json(name) as fails_if_selected from t"
        )
    assert rows(land_file(tmp_path, None, NAMES, "s.db", table="v")) == [("1", "Ann")]
    misspelt = {"entities": {"User": {"source": "s", "key": "id", "fields": ["nam"]}}}
    with pytest.raises(ConfigError, match="Did you mean 'name'"):
        land_file(tmp_path, None, misspelt, "s.db", table="v")


@pytest.mark.parametrize(
    "sql, landed",
    [
        ('select id, upper(name) as name from s where "pay grade" > 3', ["id", "name", "Pay Grade"]),
        ("select * from s where id > 1", ["id", "name"]),
        ("from s", ["id", "name"]),
        ("select count(*) as id, 'all' as name from s", ["id", "name"]),
        ("select a.*, b.name as other from s a join s b using (password_hash)", ["id", "name", "password_hash"]),
        ("select distinct * from s", EVERY_COLUMN),
        ("select * from s order by 3 desc limit 1", EVERY_COLUMN),
        ("select * from s order by all desc limit 1", EVERY_COLUMN),
        ("select * from s union select * from s", EVERY_COLUMN),
        ("select id, md5(s::varchar) as name from s", EVERY_COLUMN),
        ("select id, to_json(t) as name from s t", EVERY_COLUMN),
        ("select id, #3 as name from s", EVERY_COLUMN),
        ("select id, columns('pass.*') as name from s", EVERY_COLUMN),
        ("select a.id, a.name from s a natural join s b", EVERY_COLUMN),
        ("select id, name from s t(id, a, name, b)", EVERY_COLUMN),
    ],
)
def test_a_query_gets_the_columns_that_it_may_read_and_gives_the_same_result(tmp_path, sql, landed):
    sources = {"s": {"path": "s.csv"}, "q": {"sql": sql}}
    user = {"User": {"source": "q", "key": "id", "fields": ["name"]}}
    narrow = land(workspace(tmp_path / "narrow", {"s.csv": USERS}, sources, entities=user))
    assert list(narrow["s"].columns) == landed
    both = user | {"Row": {"source": "s", "key": "id"}}
    whole = land(workspace(tmp_path / "whole", {"s.csv": USERS}, sources, entities=both))
    assert [row[:2] for row in rows(narrow["q"])] == [row[:2] for row in rows(whole["q"])]


def test_a_query_that_names_no_column_still_counts_the_rows(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.executescript("create table t (secret); insert into t values (1), (2)")
    landed = land(
        workspace(tmp_path, {}, {"s": {"path": "s.db", "table": "t"}, "q": {"sql": "select count(*) from s"}})
    )
    assert (rows(landed["q"]), rows(landed["s"])) == ([("2",)], [(None,), (None,)])


def test_a_suite_gets_the_columns_that_it_checks(tmp_path):
    assert list(land_file(tmp_path, USERS, NAMES).columns) == ["id", "name"]
    suite = "source: s\nexpectations:\n- {type: expect_column_values_to_not_be_null, kwargs: {column: Pay Grade}}\n"
    landed = land(workspace(tmp_path, {"expectations/pay.yml": suite}, {"s": {"path": "s.csv"}}, **NAMES))["s"]
    assert list(landed.columns) == ["id", "name", "Pay Grade"]


def test_mapping_another_column_is_no_new_delivery_of_the_source(tmp_path):
    wider = {"entities": {"User": {"source": "s", "key": "id", "fields": ["name", "Pay Grade"]}}}
    first, second = land_file(tmp_path, USERS, NAMES), land_file(tmp_path, None, wider)
    assert (first.digest != second.digest, first.delivery) == (True, second.delivery)
    assert land_file(tmp_path, USERS.replace("Bob", "Cy"), NAMES).delivery != first.delivery
