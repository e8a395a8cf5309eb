"""A token with only `events:write` changes no access that it does not already have."""

import pytest

from tests.support import Site, event

CONFIG = """
embedding: none
access: {default: {any: ["roles:staff"]}}
sources:
  orders: {path: orders.csv}
  parcels: {path: parcels.csv}
  notes: {path: notes.csv}
  about: {path: about.csv}
  people: {path: people.csv}
entities:
  Order:
    source: orders
    key: id
    access: {any: ["roles:staff", "sub:{owner}"]}
    restricted: {margin: {any: ["roles:finance", "sub:{seller}"]}}
    states: {status: {new: [paid, void], paid: [shipped]}}
  Parcel: {source: parcels, key: id, access: {like: SHIPPED_AS}}
  Note: {source: notes, key: id, access: {like: ABOUT}}
  Person: {source: people, key: id, restricted: {stage: {any: ["roles:hr"]}}, states: {stage: {hired: [left]}}}
relations:
  - {type: SHIPPED_AS, source: orders, from: {Order: id}, to: {Parcel: parcel}}
  - {type: ABOUT, source: about, from: {Note: note}, to: {Order: order}}
"""
FILES = {
    "orders.csv": "id,owner,seller,status,total,margin,parcel\n1,bob,sam,new,10,3,p1\n2,eve,eve,new,20,4,p2\n",
    "parcels.csv": "id,address\np1,Elm Street\np2,Oak Street\n",
    "notes.csv": "id,text\nn1,About Bob\nn2,About Eve\n",
    "about.csv": "note,order\nn1,1\nn2,2\n",
    "people.csv": "id,name,stage\nbob,Bob,hired\n",
}
PLAIN = {"scope": "events:write"}
EVE = PLAIN | {"sub": "eve"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("writers"), CONFIG, FILES, "2024-02-01")


def receipts(site, *events, **claims):
    return site.client.post("/v1/events", json={"events": events}, headers=site.headers(**claims)).json["results"]


def about(order):
    return {"type": "ABOUT", "to": order}


GRABS = [
    ("Order:1", {"set": {"owner": "eve"}}),
    ("Order:1", {"set": {"owner": "bob"}}),  # accepting the right guess alone would give the value away
    ("Order:1", {"set": {"owner": "mallory"}}),
    ("Order:1", {"set": {"seller": "eve"}}),
    ("Order:1", {"set": {"owner": "eve"}, "confidence": 0.1}),
    ("Order:1", {"set": {"owner": ["eve"]}}),
    ("Order:1", {"delete": True}),
    ("Order:3", {"set": {"owner": "eve", "seller": "eve"}}),  # the source may hold this row at the next build
    ("Order:3", {"delete": True}),
    ("Order:2", {"set": {"parcel": "p1"}}),
    ("Order:2", {"set": {"parcel": "p3"}}),
    ("Note:n1", {"link": about("Order:2")}),
    ("Note:n3", {"link": about("Order:2")}),
    ("Order:2", {"link": about("Note:n1")}),
    ("Note:n1", {"unlink": about("Order:1")}),
    ("Person:bob", {"set": {"stage": "hired"}}),
]


def test_no_event_of_a_plain_writer_reaches_the_access_of_a_row_that_it_cannot_read(site):
    sent = [event(str(number), entity, **acts) for number, (entity, acts) in enumerate(GRABS)]
    answers = receipts(site, *sent, **EVE)
    assert {one["status"] for one in answers} == {"rejected"}
    [reason] = {one["reason"] for one in answers}  # a missing row answers like a hidden one
    assert "events:access" in reason
    assert [site.data(entity, sub="eve") for entity in ("Order:1", "Parcel:p1", "Note:n1")] == [None] * 3
    assert site.data("Note:n1", sub="bob") and site.json("review") == []


def test_seeing_a_row_without_its_restricted_fields_is_not_enough(site):
    grab = event("a", "Order:1", set={"seller": "bob"})
    assert site.send(grab, **PLAIN, sub="bob") == site.send(grab, **PLAIN, sub="bob", roles="staff") == ["rejected"]
    assert site.data("Order:1", sub="bob")["margin"] == "***"


def test_whoever_reads_the_whole_row_may_hand_it_over_and_cannot_take_it_back(site):
    assert site.send(event("a", "Note:n2", link=about("Order:1")), **EVE) == ["applied"]
    assert site.send(event("b", "Order:2", "2025-07-02", set={"owner": "bob"}), **EVE) == ["applied"]
    assert site.data("Parcel:p2", sub="bob")
    assert site.send(event("c", "Order:2", "2025-07-03", set={"owner": "eve"}), **EVE) == ["rejected"]


def test_a_writer_that_would_read_any_row_of_a_type_may_create_one(site):
    created = event("a", "Order:3", set={"owner": "cy", "parcel": "p3"}), event("b", "Note:n3", link=about("Order:3"))
    assert site.send(*created, **PLAIN, roles=["staff", "finance"]) == ["applied"] * 2
    assert site.data("Order:3", sub="cy")


def test_the_access_scope_needs_no_reading_and_does_not_replace_the_write_scope(site):
    move = event("a", "Order:1", set={"owner": "cy"})
    refused = site.client.post("/v1/events", json={"events": [move]}, headers=site.headers(scope="events:access"))
    assert refused.status_code == 403
    assert site.send(move, scope="events:write events:access") == ["applied"]
    assert site.data("Order:1", sub="cy") and not site.data("Order:1", sub="bob")


def test_a_plain_writer_still_changes_what_no_rule_reads(site):
    sent = [
        event("a", "Order:1", set={"total": 11, "status": "paid"}),
        event("b", "Person:cy", set={"name": "Cy"}),
        event("c", "Person:bob", delete=True),
    ]
    assert site.send(*sent, **PLAIN) == ["applied"] * 3
    assert site.data("Order:1", sub="bob")["total"] == 11


def test_a_plain_writer_cannot_undo_a_revocation(site):
    site.send(event("revoke", "Order:1", "2025-07-02", set={"owner": "cy", "status": "paid"}))
    assert site.send(event("block", "Order:1", "2025-07-01", set={"status": "void"}), **PLAIN) == ["rejected"]
    site.send(event("gone", "Order:2", "2025-07-02", delete=True))
    assert site.send(event("revive", "Order:2", "2025-07-03", set={"total": 1}), **PLAIN) == ["rejected"]
    assert not site.data("Order:1", sub="bob") and not site.data("Parcel:p2", roles="staff")


def test_a_receipt_does_not_tell_when_a_hidden_row_changed(site):
    site.send(event("theirs", "Order:1", "2025-07-09", set={"total": 99}), sub="feed")
    for order in ("Order:1", "Order:8"):
        probes = [event(f"{order} {day}", order, f"2025-07-0{day}", set={"total": day}) for day in (5, 4, 6)]
        assert site.send(*probes, **EVE) == ["applied", "stale", "applied"]
    late = event("late", "Order:1", "2025-07-08", set={"total": 1})
    assert site.send(late, **PLAIN, roles=["staff", "finance"]) == ["stale"]
    assert site.data("Order:1", sub="bob")["total"] == 99


def test_a_receipt_does_not_tell_what_state_a_hidden_row_is_in(site):
    def answers(order):
        states = {"2025-07-01": "shipped", "2025-06-30": "void", "2025-07-02": "paid"}
        sent = [event(f"{order} {day}", order, day, set={"status": state}) for day, state in states.items()]
        return [{**receipts(site, one, **EVE)[0], "id": None} for one in sent]

    hidden = answers("Order:1")  # it is `new`, which does not lead to `shipped`
    assert hidden == answers("Order:8")
    assert [one["status"] for one in hidden] == ["applied", "stale", "applied"] and "review" in hidden[0]["reason"]
    assert "Order:1 2025-07-01" in [one["id"] for one in site.json("review")]
    assert site.send(event("own", "Order:2", set={"status": "shipped"}), **EVE) == ["queued"]


def test_each_events_writer_is_kept_through_review_and_a_build(site):
    site.send(event("a", "Order:2", "2025-07-01", set={"owner": "bob"}), **EVE)
    site.send(event("b", "Order:2", "2025-07-02", set={"total": 5}, confidence=0.1), sub="robot")
    assert [one["writer"] for one in site.json("review")] == ["sub:robot"]
    site.json("review", "accept", "b")
    for _ in range(2):
        listed = [(one["id"], one["writer"], one["change"]) for one in site.json("events", "Order:2")]
        assert listed == [("a", "sub:eve", "set owner"), ("b", "sub:robot", "set total")]
        site.build()


LONG = "x" * 3_000_000


@pytest.mark.parametrize(
    "parts",
    [
        {"id": LONG},
        {"id": "界" * 999},
        {"id": "a\x00"},
        {"id": "e7\x1freviewed"},
        {"entity": f"Order:{LONG}"},
        {"at": f"2025-07-01T00:00:00.{'0' * 3_000_000}Z"},
        {"set": {LONG: 1}},
        {"set": {str(number): 1 for number in range(2001)}},
        {"link": {"type": LONG, "to": "Order:1"}},
        {"log": LONG},
        {LONG: 1},
    ],
    ids=range(11),
)
def test_an_oversized_part_is_rejected_and_not_echoed(built, parts):
    [answer] = receipts(built, event("a", "Order:2", set={"total": 1}) | parts, **EVE)
    assert answer["status"] == "rejected" and len(str(answer)) < 1200


def test_an_enormous_number_is_never_written_out(site):
    body = '{"events": [{"id": "a", "entity": "Person:bob", "at": "2025-07-01", "set": {"name": 1e999999999}}]}'
    answer = site.client.post("/v1/events", data=body, content_type="application/json", headers=site.headers(**EVE))
    assert answer.json["results"][0]["status"] == "queued"


def test_an_event_finds_its_entity_however_the_accents_of_its_key_are_written(site):
    composed, decomposed = "zo\u00eb", "zoe\u0308"
    site.send(event("a", f"Order:{composed}", "2025-07-01", set={"owner": "bob"}))
    moved = event("b", f"Order:{decomposed}", "2025-07-02", set={"id": decomposed, "owner": "cy"})
    assert site.send(moved, event("c", "Note:n2", link=about(f"Order:{decomposed}"))) == ["applied"] * 2
    assert not site.data(f"Order:{composed}", sub="bob") and site.data("Note:n2", sub="cy")
