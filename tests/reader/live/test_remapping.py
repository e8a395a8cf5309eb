"""Live events and undo, while the mapping changes under them and the tables are not in normal form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.packs.assemble import entity_pack
from packhouse.reader import Caller, Reader
from tests.support import Site, event, holds

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
embedding: none
access: {default: everyone, always: ["org:{org}"]}
sources:
  orders: {path: orders.csv}
  returns: {path: returns.csv}
  shares: {path: shares.csv}
  log: {path: log.csv}
entities:
  Order: {source: orders, key: id, fields: [size, paid], access: {any: ["user:{owner}", "user:staff"]}}
  Buyer: {source: orders, key: buyer, fields: [buyer_name], access: everyone}
  Return:
    source: returns
    key: id
    updated_at: changed
    access: everyone
    states: {status: {asked: [approved], approved: [paid]}}
  Ticket: {access: {like: HAS}}
relations:
  - {type: BY, source: orders, from: {Order: id}, to: {Buyer: buyer}}
  - {type: HAS, source: orders, from: {Order: id}, to: {Ticket: ticket}}
  - {type: SHARED, source: shares, from: {Order: order}, to: {Buyer: buyer}}
events:
  work: {source: log, entity: {Ticket: ticket}, activity: what, time: at}
  flags: {source: orders, entity: {Order: id}, columns: {fraud: fraud_at}}
causes: [{events: work, cause: open, effect: close, within: 1h}]
"""
FILES = {
    "orders.csv": """
        id,org,owner,size,colour,paid,fraud_at,buyer,buyer_name,ticket
        1,a,ann,10,red,soon,2024-12-02T03:04:05Z,7,Zebulon,TA
        2,a,ann,10,red,,,7,Zebulon,
        3,a,ann,10,red,,,8,Yara,
        4,b,bea,10,red,,,9,Xena,TB
        """,
    "returns.csv": "id,org,status,changed\n1,a,asked,2024-12-01\n2,a,asked,2024-12-01\n",
    "shares.csv": "order,buyer\n2,8\n1,8\n",
    "log.csv": "ticket,what,at\nTB,open,2024-01-01\n",
}
STAFF = {"org": "a", "user": "staff"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """With a repeated key in `orders`, and a pair with too few trials."""
    return Site.built(tmp_path_factory.mktemp("flat"), CONFIG, FILES, "2025-01-01")


def test_a_flat_table_gives_both_its_types(built):
    assert {"Order:1", "Order:2"} <= built.fragments("Buyer:7", **STAFF).keys()


def test_a_foreign_key_names_a_new_entity_but_none_of_another_tenant(site):
    sent = [
        event("theirs", "Order:2", "2025-01-10", set={"ticket": "TB"}),
        event("their buyer", "Order:2", "2025-01-10", set={"buyer": 9}),
        event("new", "Order:2", "2025-01-10", set={"ticket": 12.0}),
        event("never", "Order:3", "2025-01-10", unlink={"type": "HAS", "to": "Ticket:never"}),
        event("no row", "Ticket:TA", "2025-01-10", delete=True),
    ]
    assert site.send(*sent, org="a") == ["rejected", "rejected", "applied", "applied", "rejected"]
    assert [name for name in site.fragments("Order:2", **STAFF) if name.startswith("Ticket")] == ["Ticket:12"]
    assert site.fragments("Ticket:TB", **STAFF) is site.fragments("Ticket:never", **STAFF) is None


ACTIONS = [
    *(("Order:2", {"set": {"buyer": key, "size": size}}) for key in (7, 8) for size in (10, 11)),
    *(
        ("Order:2", {"set": {"fraud_at": day, "ticket": ticket}})
        for day, ticket in (("2025-01-05", "TA"), (None, None))
    ),
    *(("Order:2", {verb: {"type": kind, "to": "Buyer:8"}}) for verb in ("link", "unlink") for kind in ("BY", "SHARED")),
    *(("Return:1", {"set": {"status": state}}) for state in ("approved", "paid")),
    *((entity, {"delete": True}) for entity in ("Order:2", "Return:1")),
    *((entity, {"activity": "close"}) for entity in ("Order:2", "Ticket:TA")),
    *((entity, {"set": {"org": "a", "owner": "ann"}}) for entity in ("Order:2", "Order:9")),
]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(2, 6)), min_size=4, max_size=12))
def test_events_that_come_one_by_one_end_as_they_do_all_at_once(built, tmp_path_factory, happenings):
    def is_visible(release, caller, entity, as_of):
        with release.view(caller, as_of) as view:
            return view.find(entity) is not None

    def packs(reader):
        release, caller = reader.release(), Caller(STAFF)
        return {
            (entity, as_of): entity_pack(reader.release(), caller, entity, as_of=as_of).text()
            for as_of in (None, "2025-01-03", "2025-01-05")
            for entity in ("Order:2", "Order:9", "Return:1", "Ticket:TA", "Buyer:8")
            if is_visible(release, caller, entity, as_of)
        }

    root = built.copy(tmp_path_factory.mktemp("copy")).root
    reader = Reader(root)
    for number, ((entity, action), day) in enumerate(happenings):
        assert reader.submit(None, [event(str(number), entity, f"2025-01-0{day}", **action)])[0].status != "rejected"
        assert packs(reader) == packs(Reader(root))


def test_a_change_of_the_mapping_is_no_change_of_the_source(site):
    sent = [
        event("size", "Order:1", "2024-12-31", set={"size": 20}),
        event("gone", "Order:3", "2025-01-10", delete=True),
        event("unshared", "Order:2", "2025-01-10", unlink={"type": "SHARED", "to": "Buyer:8"}),
        event("early", "Order:2", "2025-01-10", set={"colour": "blue"}),
    ]
    assert site.send(*sent, org="a") == ["applied", "applied", "applied", "queued"]
    site.edit("packhouse.yml", "[size, paid]", "[size, paid, colour], restricted: {fraud_at: {any: roles:risk}}")
    site.edit("packhouse.yml", "{fraud: fraud_at}", "{paid: paid}")
    site.edit("packhouse.yml", "shares.csv}", "shares.csv, trust: reviewed}")
    site.edit("orders.csv", "4,b,bea,10", "5,a,ann,XL,red,,,8,Yara,\n4,b,bea,10")
    site.edit("orders.csv", "soon", "2024-12-01")
    site.build("2025-02-01")

    assert str(site.data("Order:1", **STAFF)["size"]) == "20"
    assert site.data("Order:3", **STAFF) is None
    assert "Buyer:8" not in site.fragments("Order:2", **STAFF)
    assert site.data("Order:1", {"as_of": "2025-01-01"}, **STAFF)["size"] == 10
    assert "03:04:05" not in site.text("Order:1", {"as_of": "2025-01-15"}, **STAFF)
    site.json("review", "accept", "early")
    assert site.data("Order:2", **STAFF)["colour"] == "blue"
    assert site.send(event("late", "Order:1", "2025-02-02", set={"paid": "2025-02-02"}), org="a") == ["applied"]
    assert "paid 2025-02-02" in site.text("Order:1", **STAFF)

    site.json("retract", "orders@2", "--at", "2025-03-01")
    site.edit("packhouse.yml", "paid, colour]", "paid, colour, owner]")
    site.build("2025-04-01")
    assert site.data("Order:5", **STAFF) is None
    assert site.data("Order:1", **STAFF)["colour"] == "red"


def test_a_rollback_keeps_live_states_and_gives_no_access_back(site):
    site.send(event("mine", "Order:6", "2025-01-10", set={"org": "a", "owner": "bob"}), org="a")
    site.edit("orders.csv", "4,b,", "6,a,cat,10,red,,,8,Yara,\n4,b,")
    site.edit("returns.csv", "1,a,asked,2024-12-01", "1,a,approved,2025-01-10")
    site.edit("orders.csv", "3,a,ann,10", "3,a,ann,11")
    site.build("2025-02-01")
    moves = [event(f"paid {key}", f"Return:{key}", "2025-01-20", set={"status": "paid"}) for key in (1, 2)]
    assert site.send(*moves, org="a") == ["applied", "queued"]
    site.json("rollback")
    assert site.data("Order:3", **STAFF)["size"] == 10
    assert site.data("Order:6", org="a", user="bob") is None
    assert site.data("Return:1", **STAFF)["status"] == "paid"
    site.json("rollback", "latest")
    assert site.data("Order:3", **STAFF)["size"] == 11


def test_erasure_follows_a_renamed_type_and_keeps_the_rest_of_an_event(site):
    link = {"type": "HAS", "to": "Ticket:private"}
    site.send(event("both", "Order:3", "2025-01-10", set={"owner": "bob"}, link=link), org="a")
    site.edit("packhouse.yml", "Buyer", "Client")
    site.build("2025-02-01")
    for erased in ("Client:7", "Ticket:private"):
        site.json("erase", erased, "--yes")
    assert [bool(site.data("Order:3", org="a", user=user)) for user in ("ann", "bob")] == [False, True]
    assert not [value for value in ("Zebulon", "Ticket:private") if holds(site.state.folder, value)]
