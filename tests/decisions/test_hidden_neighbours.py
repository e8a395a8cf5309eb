"""A caller gets the outcome of the whole data or none, and learns nothing of hidden neighbours."""

import json
import random
from collections import Counter, defaultdict
from itertools import product

import pytest

from packhouse.decisions.deciding import decide
from packhouse.reader import Caller, Reader
from tests.support import Site, event

BUILT_AT, AFTER = "2024-05-02T00:00:00Z", "2024-05-03T00:00:00Z"
STAFF = {"roles": ["staff", "audit"], "depot": "north"}
CALLERS = [
    STAFF,
    {"roles": "staff", "depot": "north"},
    {"roles": "staff", "depot": ["north", "south"]},
    {"customer": "ann"},
    {"customer": "ann", "depot": "south", "roles": "audit"},
]
ORDER_RULES = ["everyone", {"any": ["roles:staff", "customer:{customer}"]}]
PARCEL_RULES = [
    "everyone",
    {"any": ["roles:staff"]},
    {"any": ["roles:staff", "depot:{depot}"]},
    {"all": ["roles:staff", "depot:{depot}"]},
    {"any": ["roles:audit", "customer:{customer}"]},
    {"like": "SHIPPED_AS"},
    {"like": "SHIPPED_AS", "all": ["depot:{depot}"]},
    {"like": "KEPT_AT"},
]
CONDITIONS = {
    "parcel.status == 'moving'": lambda parcel: parcel["status"] == "moving",
    "has(parcel.status) && parcel.status != 'packed'": lambda parcel: parcel["status"] == "moving",
    "!has(parcel.status) || parcel.depot == 'south'": lambda parcel: parcel["depot"] == "south",
}


def make_rows(rng):
    """Orders with up to two parcels, in every combination of depots, so that many differ in a hidden one alone."""
    orders, parcels = [], []
    shapes = [(), *product(["north", "south", ""]), *product(["north", "south", ""], repeat=2)]
    for number, (depots, customer, status) in enumerate(product(shapes, ["ann", "bo"], ["packed", "moving"])):
        orders.append({"customer": customer, "id": f"o{number}"})
        for place, depot in enumerate(depots):
            own = {"status": rng.choice(["packed", "moving"]) if place else status, "depot": depot}
            parcels.append({"id": f"p{number}-{place}", "order": f"o{number}", "customer": customer, **own})
    return orders, parcels


def as_csv(rows):
    return "\n".join(",".join(row) for row in [rows[0], *(row.values() for row in rows)]) + "\n"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """One workspace, with a pair of types for each rule of the parcels, and the rest of the mapping drawn at random."""
    rng = random.Random(7)
    orders, parcels = make_rows(rng)
    config = {"embedding": "none", "access": {"default": {"any": ["roles:staff"]}}, "relations": []}
    config |= {"sources": {"depots": {"path": "depots.csv"}}, "decisions": {}, "inferences": {}}
    config["entities"] = {"Depot": {"source": "depots", "key": "id", "access": {"any": ["roles:staff"]}}}
    cases, files = [], {"depots.csv": "id\nnorth\nsouth\n"}  # a shared file would share its restricted columns
    for n, (rule, is_composite) in enumerate(product(PARCEL_RULES, [False, True])):
        order, parcel, when = f"Order{n}", f"Parcel{n}", rng.choice(list(CONDITIONS))
        access = rule | {"like": f"{rule['like']}{n}"} if "like" in rule else rule
        restricted = {"order": {"any": ["roles:audit"]}} if n % 5 == 4 else {}
        order_rule = rng.choice(ORDER_RULES) if n else ORDER_RULES[1]
        prefix = ["customer"] if is_composite else []
        config["sources"] |= {name: {"path": f"{name}.csv"} for name in (f"orders{n}", f"parcels{n}")}
        files |= {f"orders{n}.csv": as_csv(orders), f"parcels{n}.csv": as_csv(parcels)}
        config["entities"] |= {
            order: {"source": f"orders{n}", "key": [*prefix, "id"], "access": order_rule},
            parcel: {"source": f"parcels{n}", "key": "id", "access": access, "restricted": restricted},
        }
        held = {"source": f"parcels{n}", "from": {parcel: "id"}}
        config["relations"] += [
            {"type": f"SHIPPED_AS{n}", "to": {order: [*prefix, "order"]}, **held},
            {"type": f"KEPT_AT{n}", "to": {"Depot": "depot"}, **held},
        ]
        subjects = {"entity": order, "with": {"parcel": f"SHIPPED_AS{n}"}}
        config["decisions"] |= {
            f"change{n}": subjects | {"rules": [{"when": when, "outcome": "blocked"}], "otherwise": "allowed"},
            f"owner{n}": {
                "entity": parcel,
                "with": {"order": f"SHIPPED_AS{n}"},
                "rules": [{"when": "order.customer == 'ann'", "outcome": "allowed"}],
            },
        }
        config["inferences"][f"late{n}"] = subjects | {"rules": [{"when": when, "value": "yes", "confidence": 1}]}
        cases.append((n, rule, is_composite, when))
    return Site.built(tmp_path_factory.mktemp("world"), json.dumps(config), files, BUILT_AT), cases, orders, parcels


def test_a_caller_gets_the_whole_datas_outcome_or_none_and_cannot_tell_what_is_hidden(world):
    site, cases, orders, parcels = world
    release, tally = Reader(site.root).release(), Counter()
    for (n, rule, is_composite, when), claims, as_of in product(cases, CALLERS, [None, AFTER]):
        caller, by_what_is_seen = Caller(claims | {"scope": "decisions:simulate"}), defaultdict(set)
        with release.view(caller, as_of) as view:
            for order in orders:
                entity = f"Order{n}:{order['customer']}|{order['id']}" if is_composite else f"Order{n}:{order['id']}"
                if view.find(entity) is None:
                    continue
                own = [parcel for parcel in parcels if parcel["order"] == order["id"]]
                whole = "unknown" if len(own) != 1 else "blocked" if CONDITIONS[when](own[0]) else "allowed"
                verdict = decide(release, caller, f"change{n}", entity, as_of=as_of, logged=False)
                assert verdict.outcome in (whole, "unknown"), (rule, claims, own)
                seen = [(p["status"], p["depot"]) for p in own if view.find(f"Parcel{n}:{p['id']}") is not None]
                evidence = tuple((fact.field, fact.value) for fact in verdict.evidence)
                by_what_is_seen[order["customer"], *seen].add((verdict.outcome, verdict.reason, evidence))
                tally[verdict.outcome, whole] += 1
            assert all(len(answers) == 1 for answers in by_what_is_seen.values()), (rule, claims, as_of)
    assert min(tally["allowed", "allowed"], tally["blocked", "blocked"], tally["unknown", "allowed"]) > 100


def outcome(site, name, entity, claims):
    return decide(Reader(site.root).release(), Caller(claims), name, entity, logged=False).outcome


@pytest.mark.parametrize(
    ("n", "entity", "claims", "is_sure"),
    [
        (0, "Order0:o4", {"customer": "ann"}, True),  # everyone sees every parcel
        (5, "Order5:ann|o4", {"roles": "staff"}, True),  # a role sees every parcel
        (5, "Order5:ann|o4", {"customer": "ann", "depot": "north"}, False),
        (4, "Order4:o4", {"roles": "staff"}, False),  # the column that links them is restricted
        (4, "Order4:o4", STAFF, True),
        (8, "Order8:o4", {"customer": "ann"}, False),
        (10, "Order10:o4", {"customer": "ann"}, True),  # parcels follow their order
        (12, "Order12:o4", STAFF, False),
        (15, "Order15:ann|o4", STAFF, False),  # a parcel with no depot is hidden from everyone
    ],
)
def test_who_is_sure_to_see_every_parcel(world, n, entity, claims, is_sure):
    assert (outcome(world[0], f"change{n}", entity, claims) != "unknown") is is_sure


def test_a_tenant_whose_column_is_in_the_key_gets_outcomes(tmp_path):
    config = """
    embedding: none
    access: {default: everyone, always: ["org:{org}"]}
    sources: {orders: {path: orders.csv}, parcels: {path: parcels.csv}}
    entities: {Order: {source: orders, key: [org, id]}, Parcel: {source: parcels, key: id}}
    relations: [{type: SHIPPED_AS, source: parcels, from: {Order: [org, order]}, to: {Parcel: id}}]
    decisions:
      change: {entity: Order, with: {parcel: SHIPPED_AS}, rules: [{when: "parcel.kg < 5", outcome: allowed}]}
    """
    files = {"orders.csv": "org,id\na,1\nb,1\n", "parcels.csv": "id,org,order,kg\np,a,1,2\nq,b,1,2\n"}
    assert outcome(Site.built(tmp_path, config, files), "change", "Order:a|1", {"org": "a"}) == "allowed"


def test_a_relation_that_the_entitys_own_row_holds_has_one_neighbour(world, tmp_path):
    site = world[0].copy(tmp_path)
    ann = {"customer": "ann"}
    assert outcome(site, "owner0", "Parcel0:p4-0", ann) == "allowed"
    link = event("e1", "Parcel0:p4-0", AFTER, link={"type": "SHIPPED_AS0", "to": "Order0:o6"})
    assert site.send(link, **STAFF) == ["applied"]
    assert outcome(site, "owner0", "Parcel0:p4-0", ann) == "unknown"


def test_a_pack_decides_and_infers_no_more_than_a_request(world):
    site, _, orders, _ = world
    for order in orders[::2]:
        shown = site.fragments(f"Order6:{order['id']}", **STAFF)
        assert shown[f"decision:change6/Order6:{order['id']}"]["data"]["outcome"] == "unknown"
        assert not [name for name in shown if name.startswith("inference:")]
    assert any("late2=yes" in site.text(f"Order2:{order['id']}", **STAFF) for order in orders[4:12])
