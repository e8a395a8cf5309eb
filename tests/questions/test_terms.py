import pytest

from tests.questions.office import STAFF, ids

HR = {"roles": ["staff", "hr"], "team": "red"}


def terms(site, entity, claims=STAFF):
    return {name: found for name, found in site.fragments(entity, **claims).items() if name.startswith("term:")}


def test_a_pack_carries_the_definitions_that_it_uses(office):
    used = terms(office, "Ticket:7", HR)
    assert set(used) == {"term:IT", "term:jargon/RMA"}  # `clawback` is only in a restricted value
    assert used["term:IT"]["via"] == [{"relation": "REFERENCES", "from": "Ticket:7", "to": "term:IT"}]
    assert not terms(office, "Ticket:2024")  # "it" is not IT


def test_a_definition_is_shown_only_to_its_audience(office):
    assert not terms(office, "Ticket:4711")
    assert set(terms(office, "Ticket:4711", HR)) == {"term:garden leave"}
    assert office.ask("what is a poison pill?")["status"] == "insufficient"
    assert ids(office.ask("what is a poison pill?", {"roles": "board"})) == ["term:jargon/poison pill"]


@pytest.mark.parametrize("query", ["what does RMA stand for", "return authorisations?", "退货授权是什么意思"])
def test_a_term_is_found_by_any_of_its_names(office, query):
    assert ids(office.ask(query))[0] == "term:jargon/RMA"


def test_a_live_value_gets_its_definition(own_office):
    own_office.send({"id": "e", "entity": "Ticket:2024", "at": "2024-06-01T00:00:00Z", "set": {"note": "a clawback"}})
    assert set(terms(own_office, "Ticket:2024")) == {"term:clawback"}


def test_a_glossary_has_history_and_erasure_reaches_the_names(own_office):
    own_office.edit("words.csv", "A number that", "A ticket that")
    own_office.build("2024-07-01T00:00:00Z")
    assert "A ticket that" in own_office.post("RMA", format="text").text
    assert "A number that" in own_office.post("RMA", format="text", as_of="2024-06-01").text
    (own_office.root / "words.csv").unlink()
    assert own_office.cli("erase", "Person:P1", "--yes").exit_code == 0
    assert own_office.ask("Quilly")["anchors"] == []
    assert "A ticket that" in own_office.post("RMA", format="text").text
    files = [path for path in (own_office.root / ".packhouse/releases").rglob("*") if path.is_file()]
    assert not [path for path in files if b"quilly" in path.read_bytes().lower()]
