import json

import pytest

from tests.support import Site, count_tokens

CONFIG = """
timezone: Asia/Shanghai
embedding: none
mask: [phone]
access: {default: everyone}
sources: {people: {path: people.jsonl}}
entities: {Person: {source: people, key: id, updated_at: reviewed}}
events: {career: {source: people, entity: {Person: id}, columns: {hired: hired}}}
"""
ROW = {"id": 1, "hired": "2020-03-03", "reviewed": "2024-01-05", "notes": [{"body": "call +1 415 555 0101", "n": 2}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("values"), CONFIG, {"people.jsonl": json.dumps(ROW)}, "2024-02-01")


def test_a_date_shows_as_that_day_in_a_zone_where_it_starts_on_the_day_before_in_utc(site):
    assert "(people 2024-01-05)" in site.text("Person:1") and " hired 2020-03-03; " in site.text("Person:1")
    step = {"entity": "Person:1", "activity": "moved"}
    site.send({"id": "a", "at": "2024-03-01", **step}, {"id": "b", "at": "2024-03-02T10:00:00Z", **step})
    text = site.text("Person:1")
    assert " hired 2020-03-03; moved 2024-03-01 (live); moved 2024-03-02T10:00:00Z (live); " in text
    assert site.get("Person:1").json["tokens"] == count_tokens(text)


def test_mask_reaches_the_text_inside_a_nested_field(site):
    assert "555" not in site.text("Person:1")
    assert site.data("Person:1")["notes"] == [{"body": "call ***", "n": 2}]


def test_the_years_that_programs_write_for_never_make_no_step_and_stop_no_build(site):
    change = {"entity": "Person:1", "at": "2024-03-01"}
    assert site.send({**change, "id": "zero", "at": "0001-01-01T00:00:00Z", "activity": "moved"}) == ["rejected"]
    for name, day in (("a", "9999-12-31"), ("b", "0001-01-01")):
        assert site.send({**change, "id": name, "set": {"hired": day}}) == ["applied"]
        assert "TIMELINE" not in site.text("Person:1")
    assert site.build().published and site.data("Person:1")["hired"] == "0001-01-01"
