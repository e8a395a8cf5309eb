import json

import pytest

from tests.support import Site

CONFIG = """
embedding: none
access: {default: {any: [roles:support]}}
gates: {claims: {roles: support}}
sources:
  people: {path: people.csv}
  orders: {path: orders.csv}
entities:
  Person:
    source: people
    key: id
    fields: [city, phone]
    restricted: {phone: {any: [roles:admin]}}
  Order: {source: orders, key: id, fields: [total], access: {like: PLACED_BY}}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Person: person}}
documents:
  notes: {path: notes, access: {any: [roles:support, roles:sales]}}
policies:
  - {name: refund_cap, value: 50, effective_from: 2024-01-01}
decisions:
  refund:
    entity: Order
    rules: [{when: entity.total <= policy.refund_cap, outcome: allowed}]
    otherwise: blocked
    unknown: escalate
"""
FILES = {
    "people.csv": "id,city,phone,login,tier\np1,Leeds,555-0101,ada-login,gold\np2,York,555-0102,bo-login,plain\n",
    "orders.csv": "id,person,total\no1,p1,40\no2,p1,70\no3,p2,90\n",
    "notes/refunds.md": "# Refunds\n\nA refund takes five days.\n",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("plan"), CONFIG, FILES)


@pytest.fixture
def site(built, tmp_path):
    return built.copy(tmp_path)


def access(change, key):
    return {(one["what"], one["callers"], one["count"]) for one in change[key]}


def stored(site):
    folders = (site.state.releases, site.state.history)
    return site.state.pointer.read_bytes(), sorted(path for folder in folders for path in folder.iterdir())


def test_with_no_edit_nothing_differs(site):
    result = site.cli("plan")
    assert result.exit_code == 0, result.output
    assert "Schema: none\nBecomes visible: none\nNo longer visible: none\n" in result.output
    assert "Packs: 0 of the 5 that were compared differ." in result.output


def test_an_edit_shows_its_schema_access_decisions_and_packs_and_publishes_nothing(site):
    before = stored(site)
    site.edit(
        "packhouse.yml",
        "fields: [city, phone]",
        'fields: [phone, tier]\n    access: {any: [roles:support, "sub:{login}"]}',
    )
    site.edit("packhouse.yml", "value: 50", "value: 80")
    site.edit("packhouse.yml", "[roles:support, roles:sales]", "[roles:support]")
    result = site.cli("plan", "--json", "--pack", "Person:p1")
    change = json.loads(result.stdout)

    assert result.exit_code == 3
    assert change["schema"] == ["- field Person.city (text)", "+ field Person.tier (text)"]
    assert access(change, "gained_access") == {
        ("Person", "sub:{from the row}", 2),
        ("Order", "sub:{from the row}", 3),  # through `like`
        ("Person.phone", "roles:admin and sub:{from the row}", 2),
        ("Person.tier", "roles:support", 2),
    }
    assert access(change, "lost_access") == {
        ("Person.city", "roles:support", 2),
        ("documents in notes", "roles:sales", 1),
    }
    assert [(flip["before"], flip["after"], flip["examples"]) for flip in change["flips"]] == [
        ("blocked", "allowed", ["Order:o2"])
    ]
    assert change["rules"] == ["~ policy refund_cap from 2024-01-01T00:00:00Z: 50 -> 80"]
    (pack,) = change["packs"]
    assert ["Leeds" in pack["before"], "Leeds" in pack["after"], "gold" in pack["after"]] == [True, False, True]
    assert "555-01" not in result.output
    assert "ada-login" not in result.output
    assert stored(site) == before
    assert site.data("Person:p1", roles="support")["city"] == "Leeds"


def test_a_build_that_would_be_refused_exits_with_1(site):
    site.write({"orders.csv": "id,person,total\no1,p1,40\no1,p2,70\no3,p2,90\n"})
    result = site.cli("plan")
    assert (result.exit_code, "would be refused" in result.output, "orders" in result.output) == (1, True, True)


def test_a_fresh_checkout_compares_two_files_and_can_still_be_built(tmp_path):
    edited = CONFIG.replace("    restricted: {phone: {any: [roles:admin]}}\n", "").replace("<= policy", "< policy")
    site = Site(tmp_path, edited, FILES | {"base.yml": CONFIG})
    result = site.cli("plan", "--against", str(tmp_path / "base.yml"))
    assert result.exit_code == 3, result.output
    assert "Becomes visible:\n  Person.phone (2) to roles:support\nNo longer visible: none" in result.output
    assert "rule 1: allowed when entity.total <= policy.refund_cap -> allowed when entity.total < " in result.output
    assert not site.state.pointer.exists()
    assert site.build().release == "r000001"
