import pytest

from tests.questions.office import FILLER, ids
from tests.support import count_tokens

TRAVEL = "doc:rules/travel.md"
FLIGHTS = f"{TRAVEL}#flights"


def test_a_tight_budget_steps_down_to_a_summary_that_keeps_the_exception(office):
    assert ids(office.ask("flights ahead")) == [FLIGHTS]
    [summary] = office.ask("flights ahead", budget=110)["fragments"]
    assert (summary["id"], summary["data"]) == (f"{FLIGHTS}!summary", {"DERIVED_FROM": [FLIGHTS]})
    assert "14 days" in summary["text"]
    assert "emergencies" in summary["text"]


def test_expanding_goes_down_one_level_at_a_time(office):
    overview, section = office.expand(TRAVEL)["fragments"]
    assert "Flights | Hotels | How to book a taxi" in overview["text"]
    assert FLIGHTS in section["data"]["DERIVED_FROM"]
    assert ids(office.expand(section["id"]))[:2] == [FLIGHTS, f"{TRAVEL}#hotels"]
    below = ids(office.expand(section["id"], budget=280))
    assert below == [f"{FLIGHTS}!summary", f"{TRAVEL}#hotels!summary", f"{TRAVEL}#how-to-book-a-taxi"]
    [original] = office.expand(below[0])["fragments"]
    assert (original["id"], FILLER * 2 in original["text"]) == (FLIGHTS, True)
    assert set(ids(office.expand(below[2]))) == {below[2], "Person:P1", "doc:rules/parking.md#text"}
    assert office.call("expand", id=below[0], budget=110).status_code == 422


@pytest.mark.parametrize("budget", [100, 200, 2000])
def test_a_timeline_expands_to_as_many_of_its_latest_steps_as_fit(office, budget):
    text = office.call("expand", id="timeline:log/Ticket:7", budget=budget, format="text").text
    assert count_tokens(text) <= budget
    assert "step18 " in text
    assert ("step1 " in text, "earlier" in text) == (budget == 2000, budget < 2000)


def test_entities_terms_archives_and_old_editions_expand(office):
    assert {"Ticket:7", "Person:P1", "Person:P6"} <= set(ids(office.expand("Ticket:7")))
    assert [ids(office.expand(term)) for term in ("term:IT", "term:jargon/RMA")] == [["term:IT"], ["term:jargon/RMA"]]
    assert office.expand("doc:old/fax.md")["fragments"][0]["slot"] == "archive"
    assert "at eight" in office.expand("doc:terms_of_use/gym#text", as_of="2023-01-01")["fragments"][0]["text"]


@pytest.mark.parametrize(
    "hidden",
    [f"{FLIGHTS}!summary", "doc:rules/travel.md", "Ticket:7", "timeline:log/Ticket:7", "term:IT", "causes:x/Ticket:7"],
)
def test_what_is_hidden_expands_exactly_like_what_is_missing(office, hidden):
    refused = office.call("expand", {"roles": "visitor"}, id=hidden)
    assert (refused.status_code, refused.json) == (404, office.call("expand", id="doc:rules/nope.md#x").json)


def test_a_policy_expands_to_itself_for_those_who_may_see_it(office):
    policy = next(name for name in ids(office.ask("ticket 7")) if name.startswith("policy:"))
    assert ids(office.expand(policy)) == [policy]
    assert office.call("expand", {"roles": "visitor"}, id=policy).status_code == 404
    assert office.call("expand", id=policy, as_of="2023-01-01").status_code == 404
