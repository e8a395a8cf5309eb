"""Each value of a join is as old as the table that it comes from."""

import pytest

from tests.reader.live.test_extract_age import export, send
from tests.support import Site

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
embedding: none
access: {default: everyone}
sources:
  jobs: {path: jobs.csv}
  again: {path: "job*.csv"}
  colours: {path: colours.csv}
  owners: {path: owners.csv}
  joined: {sql: "select j.*, c.colour from jobs j left join colours c using (state)"}
  whole: {sql: "select * from joined"}
entities:
  Job: {source: whole, key: id, access: {any: ["roles:staff", "sub:{owner}"]}}
  Copy: {source: again, key: id, fields: [state]}
  Owner: {source: owners, key: owner, access: everyone}
relations:
  - {type: OWNED_BY, source: whole, from: {Job: id}, to: {Owner: owner}}
"""
JOBS = "id,owner,state\n1,{},open\n2,ann,{}\n3,ann,{}\n4,ann,done\n5,ann,done\n"
FILES = {
    "jobs.csv": JOBS.format("ann", "open", "open"),
    "colours.csv": "state,colour\nopen,red\nheld,amber\ndone,green\n",
    "owners.csv": "owner\nann\nbob\ncy\n",
}
EVENTS = [
    ("Job:1", {"set": {"owner": "cy"}}),
    ("Job:2", {"delete": True}),
    ("Job:3", {"set": {"colour": "pink"}}),
    ("Job:4", {"set": {"colour": "pink"}}),
    ("Job:5", {"delete": True}),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("joined"), CONFIG)
    export(site, FILES, "2024-01-31")
    site.build("2024-02-01")
    return site


def served(site):
    rows = {key: site.data(f"Job:{key}", roles="staff") for key in "2345"}
    owners = [name for name in ("ann", "bob", "cy") if site.data("Job:1", sub=name)]
    return owners, {key: row["colour"] for key, row in rows.items() if row}


def test_a_newer_lookup_file_does_not_make_an_old_export_outrank_events(site):
    export(site, {"jobs.csv": JOBS.format("bob", "held", "held")}, "2024-02-02")
    send(site, EVENTS, "2024-02-03")
    export(site, {"colours.csv": FILES["colours.csv"] + "lost,black\n"}, "2024-02-04")
    site.build("2024-02-05")
    assert served(site) == (["cy"], {"3": "pink", "4": "pink"})

    # The lookup file alone outranks the events on its own column, and brings no deleted row back.
    export(site, {"colours.csv": FILES["colours.csv"].replace("green", "blue")}, "2024-02-06")
    site.build("2024-02-07")
    assert served(site) == (["cy"], {"3": "pink", "4": "blue"})
    assert send(site, [("Job:4", {"set": {"colour": "grey"}})], "2024-02-05T12:00") == ["stale"]


def test_an_old_lookup_file_does_not_keep_events_in_force_against_a_newer_export(site):
    send(site, EVENTS, "2024-02-03")
    export(site, {"jobs.csv": JOBS.format("bob", "held", "held")}, "2024-02-04")
    site.build("2024-02-05")
    assert served(site) == (["bob"], {"2": "amber", "3": "amber", "4": "pink"})


def test_erase_lists_the_rows_that_an_event_linked_by_setting_a_column(site):
    send(site, [EVENTS[0], ("Job:9", {"set": {"owner": "cy"}})], "2024-02-03")
    assert site.json("erase", "Owner:cy", "--yes")["dependents"] == ["Job:1", "Job:9"]


def test_a_glob_over_the_same_file_shares_its_row_rule_and_its_erasures(site):
    assert site.json("erase", "Job:1", "--yes")["same_row"] == ["Copy:1"]
    assert site.data("Copy:2", sub="ann") and not site.data("Copy:2", sub="bob")
