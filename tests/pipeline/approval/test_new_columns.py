"""A column that a source gains reaches no agent until it is accepted."""

import json

import pytest

from packhouse.integrations.neo4j.graph_export import GraphExport
from packhouse.pipeline.land import land
from packhouse.pipeline.model.resolve_mapping import make_plan
from packhouse.reader import Reader
from tests.support import REPOSITORY, Site, event, holds, make_workspace

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
embedding: none
access: {default: everyone}
sources:
  staff: {path: staff.csv}
  everyone: {sql: "select * from staff"}
  packed: {sql: "select id, to_json(s) as whole from everyone s"}
  teams: {path: teams.csv}
  pages: {path: pages.jsonl}
entities:
  Person: {source: staff, key: id}
  Copy: {source: everyone, key: id}
  Packed: {source: packed, key: id}
  Team: {source: teams, key: id, fields: [name]}
  Page: {source: pages, key: id}
"""
FILES = {
    "staff.csv": "id,name,age\nkim,Kim,40\n",
    "teams.csv": "id,name,floor\nred,Reds,3\n",
    "pages.jsonl": '{"id": "a", "by": {"name": "Kim"}}\n',
}
SSN = "078-05-1120"
WIDER = {"staff.csv": f"id,name,age,ssn,nick\nkim,Kim,41,{SSN},Kimmy\n"}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("columns"), CONFIG, FILES, "2024-01-01")


@pytest.fixture(scope="module")
def built(first, tmp_path_factory):
    site = first.copy(tmp_path_factory.mktemp("wider"))
    site.write(WIDER | {"teams.csv": "id,name,floor,budget\nred,Reds,3,9\n"})
    site.said = site.cli("build", "--at", "2024-02-01").output
    return site


def packs(site):
    return "".join(site.get(f"{name}:kim").text for name in ("Person", "Copy", "Packed"))


def landed_after(first, root, files, *edits):
    site = first.copy(root)
    site.write(files)
    for old, new in edits:
        site.edit("packhouse.yml", old, new)
    return land(site.workspace())


def test_a_new_column_is_held_back_while_the_rest_flows_and_every_build_says_so(built, site):
    assert site.data("Person:kim") == site.data("Copy:kim") == {"id": "kim", "name": "Kim", "age": 41}
    assert "ssn" not in packs(site)
    assert not holds(site.state.releases, SSN) and not holds(site.state.history, SSN)
    assert "'ssn' is new, and is held back from Person, Copy, the source packed" in built.said
    assert "budget" not in built.said
    again = site.build()
    assert not again.published and again.waiting == ["column:staff.ssn", "column:staff.nick"]
    assert len([text for text in again.warnings if "held back" in text]) == 2


def test_neither_a_live_event_nor_a_rollback_lets_it_in(site):
    assert site.send(event("e", "Person:kim", "2024-03-01", set={"ssn": SSN})) == ["queued"]
    site.json("review", "accept", "e")
    assert SSN not in packs(site)
    site.json("rollback")
    site.edit("staff.csv", "41", "42")
    assert site.build().waiting == ["column:staff.ssn", "column:staff.nick"]
    assert site.data("Person:kim")["age"] == 42 and SSN not in packs(site)


def test_approve_accepts_the_columns_that_it_is_given_and_shows_no_value(site):
    shown = site.cli("approve", "--dry-run").output
    assert "column staff.ssn added" in shown and "would show in: Person, Copy" in shown and SSN not in shown
    assert "Did you mean 'column:staff.nick'" in site.cli("approve", "column:staff.nik").output
    assert site.json("approve", "column:staff.nick", "--yes")["outcome"]["waiting"] == ["column:staff.ssn"]
    site.edit("staff.csv", "41", "42")
    site.build()
    assert site.data("Person:kim")["nick"] == site.data("Copy:kim")["nick"] == "Kimmy"
    assert "Kimmy" in site.text("Packed:kim") and SSN not in packs(site)


def test_naming_it_in_the_mapping_gives_it_to_that_type_alone(site):
    site.edit("packhouse.yml", "everyone, key: id}", 'everyone, key: id, restricted: {ssn: {any: "roles:hr"}}}')
    site.edit("packhouse.yml", "to_json(s) as whole from everyone s", "nick from staff")
    site.edit("packhouse.yml", ", fields: [name]", "")
    assert "column:teams.budget" in site.build().waiting
    assert [site.data("Copy:kim", roles=role)["ssn"] for role in ("sales", "hr")] == ["***", SSN]
    assert site.data("Packed:kim")["nick"] == "Kimmy"
    assert site.data("Person:kim", roles="hr") == {"id": "kim", "name": "Kim", "age": 41}
    assert site.data("Team:red") == {"id": "red", "name": "Reds", "floor": 3}


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("select * exclude (ssn) from staff", {"id", "name", "age"}),
        ("select * from staff where ssn is not null", {"id", "name", "age"}),
        ("select id, s.nick, right(ssn, 2) as last from staff s", {"id", "nick", "last"}),
        ("select columns(*) from staff", {"id", "name", "age"}),
        ("select * from staff union all by name select * from staff", {"id", "name", "age"}),
        ("select *, 1 as nick from staff order by nick", {"id", "name", "age", "nick"}),
    ],
)
def test_a_query_passes_on_only_the_new_columns_that_it_selects_by_name(first, tmp_path, sql, shown):
    query = landed_after(first, tmp_path, WIDER, ("select * from staff", sql))["everyone"]
    assert set(query.columns) - set(query.held) == shown


def test_a_name_goes_on_meaning_the_column_that_had_it(first, tmp_path):
    files = {"staff.csv": "id,name,age,floor\nkim,Kim,40,secret\n"}
    edit = "select * from staff", "select staff.*, floor from staff, teams"
    query = landed_after(first, tmp_path, files, edit)["everyone"]
    assert query.lineage["floor"] == [("teams", "floor")] and len(query.columns) == 4


def test_renamed_retyped_and_removed_columns_are_reported(first, tmp_path):
    staff = landed_after(first, tmp_path, {"staff.csv": "ID,full_name,age\nkim,Kim,forty\n"})["staff"]
    assert staff.held == ["full_name"]
    assert "'name' is gone, and may have been renamed to 'full_name'" in staff.warnings[0]
    assert "'age' was BIGINT and is now VARCHAR" in staff.warnings[1]


def test_a_nested_column_that_gains_a_member_is_held(first, tmp_path):
    pages = landed_after(first, tmp_path, {"pages.jsonl": '{"id": "a", "by": {"name": "Kim", "ssn": "1"}}\n'})
    assert pages["pages"].held == ["by"] and "'by' has gained by.ssn" in pages["pages"].warnings[0]


@pytest.mark.parametrize("column", ["name", "nick"])
def test_a_row_rule_still_follows_its_rows_through_a_query_that_does_without_a_column(first, tmp_path, column):
    rule = "staff, key: id}", f'staff, key: id, access: {{any: "sub:{{{column}}}"}}}}'
    landed = landed_after(first, tmp_path, WIDER, rule, ("packed, key: id", "packed, key: id, access: everyone"))
    copy = make_plan(Site(tmp_path).workspace().config, landed).types["Copy"]
    assert copy.access_columns == (column,) and "ssn" not in copy.columns


def test_an_approval_that_breaks_a_query_is_taken_back(site):
    site.edit("packhouse.yml", "select * from staff", "select * from staff union all select 'lee', 'Lee', 3")
    assert "The approval is taken back" in site.cli("approve", "--yes").output
    assert land(site.workspace())["staff"].held == ["ssn", "nick"]


def test_giving_the_source_another_name_accepts_nothing(built, tmp_path):
    edits = [("staff:", "people:"), ("from staff", "from people"), ("source: staff", "source: people")]
    assert landed_after(built, tmp_path, {}, *edits)["people"].held == ["ssn", "nick"]


def test_a_workspace_from_0_2_0_has_accepted_the_columns_of_its_last_build(tmp_path):
    site = Site.unpacked(REPOSITORY / "tests/project/stored/format-1.tar.xz", tmp_path)
    header, *rows = (site.root / "items.csv").read_text().splitlines()
    site.write({"items.csv": "\n".join([f"{header},cost", *(f"{row},7" for row in rows)]) + "\n"})
    assert site.build().waiting == ["column:items.cost"]
    assert site.data("Item:1|1", roles="support").keys() == set(header.split(","))


def test_neither_a_change_stream_nor_the_copy_in_neo4j_gets_it(site):
    source = {
        "connector": "postgresql",
        "db": "hr",
        "schema": "public",
        "table": "staff",
        "lsn": 1,
        "ts_ms": 1709251200000,
    }
    row = {"id": "kim", "name": "Kim", "age": 43, "ssn": SSN}
    site.write({"changes.jsonl": json.dumps({"op": "u", "before": None, "after": row, "source": source}) + "\n"})
    assert site.cli("ingest", str(site.root / "changes.jsonl")).exit_code == 0
    assert site.data("Person:kim") == {"id": "kim", "name": "Kim", "age": 43}
    release = Reader(site.root).release()
    release.graph.catch_up()
    nodes = str(list(GraphExport(release, restricted=True).nodes(None, None)))
    assert "'age': 43" in nodes and SSN not in nodes


def test_a_row_rule_added_to_a_parent_asks_no_approval_for_the_columns_copied_to_its_children(tmp_path):
    config = """
    embedding: none
    access: {default: everyone}
    sources: {jobs: {path: jobs.jsonl}, steps: {nested: jobs.steps}, readings: {nested: steps.readings}}
    entities:
      Job: {source: jobs, key: id}
      Step: {source: steps, key: [jobs_id, position]}
      Reading: {source: readings, key: [jobs_id, steps_position, position]}
    """
    row = '{"id": 1, "site": "north", "steps": [{"act": "test", "readings": [{"volts": 2}]}]}\n'
    Site.built(tmp_path, config, {"jobs.jsonl": row})
    config = config.replace("key: id}", 'key: id, access: {any: ["site:{site}"]}}')
    landed = land(make_workspace(tmp_path, config, {"jobs.jsonl": row.replace('"volts"', '"amps": 1, "volts"')}))
    assert "site" in landed["readings"].columns
    assert {name: one.held for name, one in landed.items() if name != "jobs"} == {"steps": [], "readings": ["amps"]}
