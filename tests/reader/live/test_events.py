import itertools
import json

import pytest

from packhouse.reader.live.entity_state import EntityState
from tests.support import SUPPORT, Site, event


def everything(site, **query):
    """Each entity's fields and links, and each timeline, as each of three callers gets them."""
    entities = [f"Order:{n}" for n in range(1, 8)] + ["Customer:ann", "Customer:bo", "Item:1|1", "Item:2|1", "Item:6|1"]
    return {
        (entity, str(claims)): found
        and {name: (f["text"], sorted(map(str, f["via"]))) for name, f in found.items() if f["slot"] != "evidence"}
        for claims in (SUPPORT, {"customer": "ann"}, {"customer": "bo"})
        for entity in entities
        for found in [site.fragments(entity, query, **claims)]
    }


EVENTS = [
    event("status", "Order:2", "2024-02-03", set={"status": "shipped", "shipped_at": "2024-02-03T00:00:00Z"}),
    event("owner", "Order:1", "2024-02-04", set={"customer": "bo"}),
    event("new", "Order:6", "2024-02-05", set={"customer": "ann", "status": "new", "total": 6.50}),
    event("line", "Item:6|1", "2024-02-05", set={"sku": "jug"}),
    event("gone", "Order:3", "2024-02-06", delete=True),
    event("link", "Order:5", "2024-02-07", link={"type": "PLACED_BY", "to": "Customer:ann"}),
    event("unlink", "Customer:bo", "2024-02-08", unlink={"type": "PLACED_BY", "to": "Order:4"}),
    event("step", "Order:2", "2024-02-09", activity="delivered"),
]


def test_each_kind_of_event_shows_at_once_and_the_same_after_a_build(store):
    before = everything(store, as_of="2024-02-02")
    assert store.send(*EVENTS) == ["applied"] * len(EVENTS)
    ann = store.fragments("Customer:ann", **SUPPORT)
    assert {name for name in ann if name.startswith("Order")} == {"Order:2", "Order:5", "Order:6"}
    assert ann["Order:6"]["text"] == "Order:6 status=new total=6.5 (orders+live 2024-02-05T00:00Z)"
    assert (
        "shipped 2024-02-03T00:00:00Z; delivered 2024-02-09T00:00:00Z (live);" in ann["timeline:steps/Order:2"]["text"]
    )
    assert [bool(store.fragments("Item:1|1", customer=name)) for name in ("ann", "bo")] == [False, True]
    assert "Item:6|1" in store.fragments("Order:6", customer="ann")
    assert store.fragments("Order:3", **SUPPORT) is None and store.fragments("Item:3|1", **SUPPORT) is None
    assert "Customer:bo" not in store.fragments("Order:4", **SUPPORT)
    assert store.fragments("Order:1", {"as_of": "2024-02-02"}, customer="ann") is None
    live, then = everything(store), everything(store, as_of="2024-02-02")
    assert all(then[key] == before[key] for key in before if key[0] in ("Order:1", "Order:2") and "support" in key[1])

    assert store.build("2024-03-01").published
    for query, expected in (({}, live), ({"as_of": "2024-02-02"}, then)):
        for key, found in everything(store, **query).items():
            assert found == expected[key], (key, query)
    assert store.send(*EVENTS) == ["duplicate"] * len(EVENTS)


def test_a_live_value_holds_against_late_events_and_until_the_source_changes_that_field(store):
    assert store.send(event("b", "Order:2", "2024-02-09", set={"status": "delivered"})) == ["applied"]
    store.edit("orders.csv", "2,ann,paid,20", "2,bo,paid,21")
    store.build("2024-03-01")
    assert store.send(event("a", "Order:2", "2024-02-08", set={"status": "shipped"})) == ["stale"]
    assert store.data("Order:2", **SUPPORT) == {"status": "delivered", "total": 21}
    for verb, day in (("link", "2024-02-02"), ("unlink", "2024-02-03")):  # the source made this edge after both
        store.send(event(verb, "Order:2", day, **{verb: {"type": "PLACED_BY", "to": "Customer:bo"}}))
        assert "Customer:bo" in store.fragments("Order:2", **SUPPORT)
    store.edit("orders.csv", "2,bo,paid", "2,bo,lost")
    store.build("2024-04-01")
    assert store.data("Order:2", **SUPPORT) == {"status": "lost", "total": 21}


def test_a_receipt_goes_by_the_clocks_and_so_tells_nothing_of_a_value(store):
    store.send(event("name", "Customer:ann", "2024-02-09", set={"name": "Ann Baker"}))
    phones = "555-0101", "555-0102", "555-0100"
    guesses = [event(phone, "Customer:ann", "2024-02-08", set={"phone": phone}) for phone in phones]
    assert [store.send(guess) for guess in guesses] == [["applied"], ["applied"], ["stale"]]
    deletes = [event(f"gone {key}", f"Order:{key}", "2024-02-08", delete=True) for key in (1, 99)]
    late = event("late", "Order:1", "2024-02-07", set={"total": 1})
    assert store.send(*deletes, late) == ["applied", "applied", "stale"]


@pytest.mark.parametrize("entity", ["Order:2", "Order:new"])
def test_an_event_does_not_replay_the_earlier_ones_of_a_busy_entity(store, monkeypatch, entity):
    def send(*numbers, **repeated):
        stamps = [{"id": str(n), "at": f"2024-02-02T00:{n // 60:02}:{n % 60:02}Z"} for n in numbers]
        actions = [{"set": {"total": n} | repeated, "activity": f"s{n}"} for n in numbers]
        return store.send(*({"entity": entity} | stamp | action for stamp, action in zip(stamps, actions, strict=True)))

    send(*range(0, 1000, 2), customer="ann")
    store.text(entity, **SUPPORT)
    applied, change = [], EntityState.change
    monkeypatch.setattr(EntityState, "change", lambda state, one: applied.append(one) or change(state, one))
    assert send(1000, customer="ann") == send(999) == ["applied"]
    text = store.text(entity, **SUPPORT)
    assert "total=1000 " in text and text.index("s998") < text.index("s999") < text.index("s1000")
    assert len(applied) < 10


def test_an_entity_that_only_events_made_is_not_late_with_its_types_source(store):
    store.send(event("new", "Order:6", set={"customer": "ann"}), event("old", "Order:2", set={"total": 1}))
    pointer = store.state.pointer
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"stale_after": {"orders": 0}}))
    found = Site(store.root).fragments("Customer:ann", **SUPPORT)
    assert ["stale" in found[f"Order:{key}"] for key in (1, 2, 6)] == [True, True, False]


def test_states_queue_a_jump_until_the_step_between_arrives(store, tmp_path):
    states = "states: {status: {new: [paid, void], paid: [shipped]}}"
    store.edit("packhouse.yml", "fields: [status, total]", f"fields: [status]\n    {states}")
    store.build("2024-02-02")
    days = {"paid": "2024-02-03", "void": "2024-02-04", "shipped": "2024-02-05"}
    moves = [event(to, "Order:4", day, set={"status": to}) for to, day in days.items()]
    for number, order in enumerate(itertools.permutations(moves)):
        site = store.copy(tmp_path / str(number))
        statuses = [site.send(move) for move in order]
        assert order[0]["id"] != "shipped" or statuses[0] == ["queued"]
        assert site.data("Order:4", **SUPPORT) == {"status": "shipped"}
        assert [waiting["id"] for waiting in site.json("review")] == ["void"]

    unsure = event("unsure", "Order:5", "2024-02-03", set={"status": "paid"}, confidence=0.2)
    assert store.send(moves[2], unsure) == ["queued"] * 2
    assert store.json("review", "accept", "unsure") == [{"id": "unsure", "status": "applied"}]
    store.json("review", "reject", "shipped")
    store.send(moves[0])
    assert [store.data(order, **SUPPORT)["status"] for order in ("Order:4", "Order:5")] == ["paid", "paid"]
    assert store.json("review") == [] and store.send(moves[2]) == ["duplicate"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (event("a", "Order:2", set={"colour": "red"}), "queued"),
        (event("a", "Order:2", set={"total": "a lot"}), "queued"),
        (event("a", "Order:2", set={"id": "3"}), "rejected"),
        (event("a", "Ordr:2", set={}), "rejected"),
        (event("a", "Item:2", set={}), "rejected"),
        (event("a", "Order:2"), "rejected"),
        (event("a", "Order:2", link={"type": "ITEM_OF", "to": "Customer:bo"}), "rejected"),
        (event("a", "Order:2", "2999-01-01", delete=True), "rejected"),
        ("text", "rejected"),
    ],
)
def test_an_event_that_does_not_fit_changes_nothing(store, sent, status):
    before = store.text("Order:2", **SUPPORT)
    assert store.send(sent) == [status]
    assert store.text("Order:2", **SUPPORT) == before


def test_a_writer_needs_the_scope_and_stays_inside_its_tenant(tmp_path):
    config = """
        embedding: none
        access: {default: everyone, always: ["org:{org}"]}
        sources: {things: {path: things.csv}}
        entities: {Thing: {source: things, key: id}, Part: {source: things, key: [org, id]}}
        relations: [{type: HAS, source: things, from: {Thing: id}, to: {Part: [org, id]}}]
    """
    site = Site.built(tmp_path, config, {"things.csv": "id,org,size\n1,a,1\n2,b,1\n"}, "2024-02-01")
    assert site.client.post("/v1/events", json={"events": []}, headers=site.headers(org="a")).status_code == 403
    sets = [(1, {"size": 2}), (2, {"size": 2}), (1, {"org": "b"}), (2, {"org": "a"}), (3, {"org": "a"}), (4, {})]
    events = [event(str(n), f"Thing:{key}", "2024-02-03", set=fields) for n, (key, fields) in enumerate(sets)]
    assert site.send(*events, org="a") == ["applied", "rejected", "rejected", "rejected", "applied", "rejected"]
    # Where the key holds the tenant, a refusal does not tell whether another tenant has that id.
    for part in ("Part:b|2", "Part:b|9"):
        link = event("link", "Thing:1", "2024-02-03", link={"type": "HAS", "to": part})
        assert site.send(link, event("take", part, "2024-02-03", set={}), org="a") == ["rejected"] * 2
    same_id = event("0", "Thing:2", "2024-02-04", set={"size": 3})
    assert site.send(same_id, same_id, org="b") == ["applied", "duplicate"]
    assert "Choose from: org:a/0, org:b/0" in site.cli("retract", "0").stderr
    site.json("retract", "org:b/0")
    assert (site.data("Thing:1", org="a")["size"], site.data("Thing:2", org="b")["size"]) == (2, 1)


def test_live_steps_fall_between_the_sources_own_by_their_time(store):
    def timeline():
        text = store.fragments("Order:1", **SUPPORT)["timeline:steps/Order:1"]["text"]
        return [step.split()[0] for step in text.split(";")[:-1]]

    times = {"packed": "2024-01-01T12:00:00Z", "placed": "2023-12-31T00:00:00Z", "paid": "2024-01-01T09:00:00Z"}
    times |= {"billed": times["paid"], "signed": "2024-01-05T00:00:00Z"}
    for place, (name, at) in enumerate(times.items()):
        store.send({"id": name, "entity": "Order:1", "at": at, "activity": name})
        if place == 2:
            assert timeline() == ["placed", "paid", "packed", "shipped"]
            store.build()
    for _ in range(2):
        assert timeline() == ["placed", "paid", "billed", "packed", "shipped", "signed"]
        store.build()
