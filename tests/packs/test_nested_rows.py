"""Rules and approvals apply to the rows and columns that are taken out of nested values."""

import json
import time

import pytest

from tests.support import Site

CONFIG = """
    access: {default: {any: [roles:support]}}
    embedding: none
    sources:
      users: {path: users.jsonl, flatten: [address]}
      cards: {nested: users.cards}
      raw: {sql: "select id, region, cards from users"}
    entities:
      User:
        source: users
        key: id
        access: {any: ["region:{region}"]}
        restricted: {address_zip: {any: [roles:privacy]}}
      Card: {source: cards, key: key, restricted: {last_four: {any: [roles:privacy]}}}
      Raw: {source: raw, key: id, fields: [cards]}
      Taste: {source: users, key: id, fields: [likes]}
    relations:
      - {type: HELD_BY, source: cards, from: {Card: key}, to: {User: users_id}}
"""
NORTH = {"roles": "support", "region": "north"}


def users(**new):
    rows = [
        {
            "id": f"u{n}",
            "region": region,
            "address": {"city": "Leeds", "zip": "LS1 9ZZ", **new},
            "cards": {f"c{n}": {"brand": "visa", "last_four": "x4242", "region": "north", **new}},
            "likes": [{"colour": "red", **new}],
        }
        for n, region in enumerate(["north", "south"])
    ]
    return {"users.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("nested"), CONFIG, users())


def test_a_row_rule_follows_the_child_rows_whatever_they_say_of_themselves(site):
    assert "Card:c0" in site.fragments("User:u0", **NORTH)
    assert site.fragments("Card:c1", **NORTH) is None
    assert site.fragments("Card:c1", roles="support", region="south")


def test_a_restricted_member_shows_neither_in_its_own_row_nor_in_a_copy_of_the_whole_value(site):
    text = site.text("User:u0", **NORTH) + site.text("Raw:u0", **NORTH)
    assert "Leeds" in text and "visa" in text and "LS1" not in text and "x4242" not in text
    assert "x4242" in site.text("Raw:u0", roles=["support", "privacy"], region="north")


def test_members_can_be_queried(site):
    query = {"type": "Card", "where": [{"field": "HELD_BY.address_city", "op": "=", "value": "Leeds"}]}
    answer = site.client.post("/v1/query", json=query, headers=site.headers(**NORTH)).json
    assert [row["id"] for row in answer["rows"]] == ["Card:c0"]


def test_a_new_member_is_held_back_until_it_is_approved(site, tmp_path):
    site = site.copy(tmp_path)
    site.write(users(health="asthma"))
    site.build()
    assert "red" in site.text("Taste:u0", **NORTH)
    assert "asthma" not in site.text("User:u0", **NORTH) + site.text("Taste:u0", **NORTH)
    approved = site.cli("approve", "--yes")
    assert approved.exit_code == 0, approved.output
    site = Site(tmp_path)
    assert site.data("User:u0", **NORTH)["address_health"] == site.data("Card:c0", **NORTH)["health"] == "asthma"
    assert "asthma" in site.text("Taste:u0", **NORTH)


def test_a_change_stream_updates_flattened_members_and_empties_those_that_are_gone(site, tmp_path):
    site = site.copy(tmp_path)
    source = {"connector": "postgresql", "db": "shop", "table": "users", "lsn": 1, "ts_ms": int(time.time() * 1000)}
    change = {"op": "u", "after": {"id": "u0", "address": '{"city": "York"}'}, "source": source}
    site.write({"in.jsonl": json.dumps(change) + "\n"})
    assert site.cli("ingest", str(tmp_path / "in.jsonl")).exit_code == 0
    data = site.data("User:u0", roles=["support", "privacy"], region="north")
    assert (data["address_city"], data.get("address_zip")) == ("York", None)


def test_erasing_a_row_erases_what_was_nested_in_it(site, tmp_path):
    site = site.copy(tmp_path)
    assert "Card:c0" in site.json("erase", "User:u0", "--yes")["same_row"]
    assert site.fragments("Card:c0", **NORTH) is None
    assert site.fragments("Card:c1", roles="support", region="south")
