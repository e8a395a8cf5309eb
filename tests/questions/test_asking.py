import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.questions.intents import route_question
from tests.questions.office import CLAIMS, STAFF, ids
from tests.support import count_tokens, event

EVERYONE = {"roles": ["staff", "hr"], "team": ["red", "blue"]}


@pytest.mark.parametrize(
    ("query", "intent"),
    [
        ("Where is my order?", "status"),
        ("has finance booked last month's return to Kestrel?", "status"),
        ("订单1072到哪了", "status"),
        ("Can I change the address?", "rule"),
        ("能改地址吗", "rule"),
        ("How do I reset a password?", "procedure"),
        ("如何申请发票", "procedure"),
        ("What breaks if we retire AuthService-v1 this weekend?", "impact"),
        ("下线登录服务会影响哪些系统", "impact"),
        ("What does RMA mean?", "definition"),
        ("Hi there, thanks a lot!", "small_talk"),
        ("你好！", "small_talk"),
        ("hello, where is my parcel", "status"),
        ("blue teapots", "general"),
    ],
)
def test_intents_are_told_by_their_wording(query, intent):
    assert route_question(query, []).intent == intent


def test_an_exact_code_leans_on_keywords():
    assert (
        route_question("error E4012", []).keyword_weight > 0.8 > route_question("how do I sign in", []).keyword_weight
    )


@pytest.mark.parametrize(
    ("query", "anchors"),
    [
        ("who is ada quill?", ["Person:P1"]),
        ("ＱＵＩＬＬＹ's desk", ["Person:P1"]),
        ("Person:P2 and p3", ["Person:P2", "Person:P3"]),
        ("王小明的电话", ["Person:P6"]),
        ("ticket #7", ["Ticket:7"]),
        ("工单7的状态", ["Ticket:7"]),
        ("any news on 4711?", ["Ticket:4711"]),
        ("ticket no. 2024", ["Ticket:2024"]),
        ("7 things from 2024", []),
        ("it costs $4711 or takes 4711 days", []),
        ("person 4711", []),
        ("I raised a ticket 7 days ago", []),
        ("工单7天内会处理吗", []),
        ("the ticket 2024-04-01 was late", []),
        ("a ticket 7.50 cheaper", []),
        ("we were billed 4711.50 for it", []),
        ("where is parcel XY-4711", []),
        ("Ticket:7 days open", ["Ticket:7"]),
        ("ticket 7: days open", ["Ticket:7"]),
        ("工单7日期", ["Ticket:7"]),
        ("see ticket-4711.", ["Ticket:4711"]),
        ("ticket 7,4711", ["Ticket:7", "Ticket:4711"]),
    ],
)
def test_anchors_are_found_by_id_key_label_and_alias_and_not_in_a_quantity_date_or_other_code(office, query, anchors):
    assert office.ask(query)["anchors"] == anchors


def test_an_ambiguous_name_gives_the_visible_candidates_and_the_page_decides(office):
    assert office.ask("call Sam Okoro")["ambiguous"] == [
        {"name": "sam okoro", "candidates": ["Person:P2", "Person:P3"]}
    ]
    assert office.ask("call Sam Okoro", {"team": "blue"})["anchors"] == ["Person:P4"]
    on_page = office.ask("call Sam Okoro", anchors=["Person:P3"])
    assert (on_page["anchors"], on_page["ambiguous"]) == (["Person:P3"], [])


def test_what_is_hidden_or_restricted_anchors_nothing(office):
    assert office.ask("Ada Quill Senior")["anchors"] == ["Person:P1"]
    assert office.ask("Ada Quill Senior", EVERYONE)["anchors"] == ["Person:P5"]
    assert [office.ask("Nightjar", claims)["anchors"] for claims in (STAFF, EVERYONE)] == [[], ["Person:P1"]]
    hidden, missing = (office.post("who?", anchors=[anchor]) for anchor in ("Person:P4", "Person:P9"))
    assert (hidden.status_code, hidden.json) == (404, missing.json)
    assert office.post("who?", anchors=["doc:board/merger.md"]).json == missing.json
    assert office.ask("merger with Zenith")["status"] == "insufficient"
    assert ids(office.ask("merger with Zenith", {"roles": "board"})) == ["doc:board/merger.md#text"]


def test_live_events_create_rename_and_hide_anchors(own_office):
    def send(number, entity, **values):
        assert own_office.send(event(f"e{number}", entity, f"2024-06-0{number}", set=values)) == ["applied"]

    assert own_office.ask("Ada Quill")["anchors"] == ["Person:P1"]
    send(1, "Person:P1", name="Ada Brook")
    send(2, "Person:P7", name="Noor Haddad", team="red", codename="Petrel")
    asked = ("Ada Quill", "Ada Brook", "Quilly", "Noor Haddad", "P7", "Petrel")
    expected = [[], ["Person:P1"], ["Person:P1"], ["Person:P7"], ["Person:P7"], []]
    assert [own_office.ask(name)["anchors"] for name in asked] == expected
    assert own_office.ask("Ada Quill", as_of="2024-05-02")["anchors"] == ["Person:P1"]
    send(3, "Person:P7", team="blue")
    assert own_office.ask("Noor Haddad")["anchors"] == []


def test_the_page_answers_only_questions_about_it(office):
    assert office.ask("where is it?", anchors=["Ticket:7"])["status"] == "ok"
    assert office.ask("best pizza dough recipe", anchors=["Ticket:7"])["status"] == "insufficient"
    assert (office.ask("thanks!")["intent"], ids(office.ask("thanks!"))) == ("small_talk", [])


def test_an_open_document_goes_first(office):
    assert ids(office.ask("lockers emptied", anchors=["doc:wiki/b.md"]))[0] == "doc:wiki/b.md#text"


def test_the_more_trusted_copy_stays_and_a_different_number_is_no_duplicate(office):
    assert ids(office.ask("lockers emptied")) == ["doc:rules/lockers.md#text", "doc:wiki/b.md#text"]
    record = json.loads(office.cli("ask", "lockers emptied", "--explain", *CLAIMS).stdout)
    assert record["dropped"] == {"doc:wiki/a.md#text": "duplicate"}
    assert len(record["channels"]["keywords"]) == 3


def test_the_fresher_of_two_equal_passages_goes_first(office):
    assert [hit["document"] for hit in office.found("canteen", as_of="2024-05-02")] == ["b.md", "a.md"]


def test_a_link_brings_a_document_that_shares_no_word_with_the_question(office):
    via = {found["id"]: found["via"] for found in office.ask("taxi button")["fragments"]}
    taxi = "doc:rules/travel.md#how-to-book-a-taxi"
    for target in ("doc:rules/parking.md#text", "Person:P1"):
        assert via[target] == [{"relation": "REFERENCES", "from": taxi, "to": target}]
    assert "Person:P1" not in ids(office.ask("taxi button", {"roles": "staff"}))


def test_an_anchor_brings_what_its_text_mentions_but_not_from_restricted_values(office):
    assert {"Person:P6", "doc:rules/parking.md#text"} <= set(ids(office.ask("ticket 7")))
    assert "Person:P1" not in ids(office.ask("ticket 4711", EVERYONE))


def test_archives_wait_for_a_request_or_an_intent(office):
    assert office.ask("fax machine")["status"] == "insufficient"
    for pack in (office.ask("fax machine", archive=True), office.ask("we used to have a fax machine")):
        assert [(found["id"], found["slot"]) for found in pack["fragments"]] == [("doc:old/fax.md#text", "archive")]


def test_the_edition_in_force_answers(office):
    texts = [office.post("gym closes", format="text", **when).text for when in ({}, {"as_of": "2023-01-01"})]
    assert [("at ten" in text, "at eight" in text) for text in texts] == [(True, False), (False, True)]


def test_search_filters_on_intent_tags_and_gives_clause_tags_with_offsets(office):
    flights = office.found("book flights")[0]
    tagged = {(tag["kind"], flights["text"][tag["start"] : tag["end"]]) for tag in flights["tags"]}
    assert {("duration", "14 days"), ("exclusion", "does not apply to emergencies")} <= tagged
    for results in (office.found("book flights", tags="procedure"), office.found("walk me through booking flights")):
        assert [hit["headings"][-1] for hit in results] == ["How to book a taxi"]
    assert "Did you mean 'rule'" in office.call("search", q="x", tags="rules").json["detail"]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"query": " "}, "empty"),
        ({"query": "a", "asof": "2024-01-01"}, "asof"),
        ({"query": "a", "as_of": "soon"}, "as_of"),
        ({"query": "a", "budget": 0}, "budget"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(office, body, says):
    response = office.post(**body)
    assert response.status_code == 400
    assert says in response.json["detail"]


WORDS = st.sampled_from(
    ["ticket 7", "flights", "hotel", "RMA", "Sam Okoro", "taxi", "lockers", "C++", '"', "OR *", "🎉"]
)


@given(st.lists(WORDS | st.text(max_size=5), max_size=4), st.integers(200, 900))
def test_any_question_gets_the_same_pack_each_time_within_its_budget(office, words, budget):
    asked = {"query": " ".join([*words, "?"]), "budget": budget, "as_of": "2024-06-01"}
    pack, text = office.ask(**asked), office.post(**asked, format="text").text
    assert pack["tokens"] == count_tokens(text) <= budget
    assert pack["fragments"] == office.ask(**asked)["fragments"]
    assert len(set(ids(pack))) == len(ids(pack))
    assert "[0]" not in text


def test_the_command_prints_what_the_route_answers(office):
    printed = office.json("ask", "ticket 7", "--as-of", "2024-06-01", *CLAIMS)
    assert printed["fragments"] == office.ask("ticket 7", as_of="2024-06-01")["fragments"]
    assert "insufficient" in office.cli("ask", "pizza dough", *CLAIMS).stderr
    assert office.cli("ask", "", *CLAIMS).exit_code == 2


def test_a_question_takes_an_audience_and_the_prompt_forms(office):
    assert ids(office.ask("lockers emptied", audience="outside")) == ["doc:rules/lockers.md#text"]
    assert "lockers emptied?" in json.dumps(office.ask("lockers emptied?", format="messages"))
    assert office.post("lockers", format="text", identity=True).text.startswith("<enterprise_identity_context>")
