"""The database's log decides between changes, whatever times they carry."""

import itertools
import json

import pytest

from tests.integrations.change_streams.test_ingest import change, ingest
from tests.support import Site

CONFIG = """
embedding: none
access: {default: {any: ["roles:staff"]}}
sources: {orders: {path: orders.csv}, notes: {path: notes.csv}, about: {path: about.csv}}
entities:
  Order: {source: orders, key: id, fields: [status], access: {any: ["roles:staff", "team:{team}"]}}
  Note: {source: notes, key: id, access: {like: ABOUT}}
relations: [{type: ABOUT, source: about, from: {Note: note}, to: {Order: order}}]
"""
FILES = {"orders.csv": "id,team,status\n1,red,new\n", "notes.csv": "id\nn\n", "about.csv": "note,order\nn,1\n"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("orders"), CONFIG, FILES, "2024-02-01")


def mysql(op, row, seconds, pos, file=7, table="orders"):
    place = {"connector": "mysql", "schema": None, "lsn": None, "file": f"bin.{file:06}", "pos": pos, "row": 0}
    return change(op, table, ms=seconds * 1000, **{"before" if op == "d" else "after": row}, **place)


def oracle(op, row, seconds=0, **place):
    return change(op, after=row, ms=seconds * 1000, connector="oracle", lsn=None, **place)


def status(site, key):
    return (data := site.data(f"Order:{key}", roles="staff")) and data["status"]


@pytest.mark.parametrize("between", ["nothing", "a restart", "a build"])
def test_changes_made_during_a_long_snapshot_outrank_its_rows(site, between):
    edge = {"note": "n", "order": 1}
    snapshot = [mysql("r", {"id": key, "status": "new"}, 7200, 100) for key in (1, 2)]
    snapshot.append(mysql("r", edge, 7200, 100, table="about"))
    during = [mysql("u", {"id": 1, "status": "paid"}, 5, 200), mysql("d", {"id": 2}, 6, 300)]
    during.append(mysql("d", edge, 7, 4, file=8, table="about"))
    if between != "nothing":
        ingest(site, *snapshot)
    if between == "a build":
        site.build("2024-04-01")
    assert "stale" not in ingest(site, *(snapshot if between == "nothing" else []), *during)[0]
    assert [status(site, 1), status(site, 2), site.data("Note:n", roles="staff")] == ["paid", None, None]
    assert ingest(site, *snapshot, *during)[0] == {"duplicate": 6}


def test_the_log_outranks_the_clock_in_any_order_of_arrival(site):
    places = [("r", 90, 100), ("u", 60, 200), ("u", 80, 300), ("u", 10, 400)]
    orders = list(itertools.permutations(places))
    ingest(
        site, *(mysql(op, {"id": n, "status": f"s{pos}"}, at, pos) for n, o in enumerate(orders) for op, at, pos in o)
    )
    assert {status(site, key) for key in range(len(orders))} == {"s400"}


def test_a_new_primary_with_lower_binlog_numbers_is_not_stale(site):
    old, new = mysql("u", {"id": 1, "status": "old"}, 0, 900), mysql("u", {"id": 1, "status": "new"}, 30, 4, file=2)
    assert ingest(site, old, new)[0] == {"applied": 2}
    assert status(site, 1) == "new"


def test_oracle_changes_that_share_an_scn_follow_the_whole_rs_id(site):
    ids = [" 0x0001a2.00003f10.01B8 ", " 0x0001a2.00003f11.0010 ", " 0x0001a3.00000002.000c "]
    orders = list(itertools.permutations(enumerate(ids)))
    sent = [
        oracle("u", {"id": key, "status": f"s{rank}"}, scn="70", commit_scn="75", rs_id=rs_id, ssn=0)
        for key, order in enumerate(orders)
        for rank, rs_id in order
    ]
    ingest(site, *sent)
    assert {status(site, key) for key in range(len(orders))} == {"s2"}


def test_a_transaction_that_was_open_during_the_snapshot_outranks_it(site):
    sent = [
        oracle("r", {"id": 1, "status": "before"}, 60, scn="70"),
        oracle("u", {"id": 1, "status": "after"}, 5, scn="65", commit_scn="80", rs_id="0x01.02.03", ssn=0),
        change("r", after={"id": 2, "status": "before"}, ms=10, lsn=500),
        change("u", after={"id": 2, "status": "after"}, ms=20, lsn=400),
    ]
    ingest(site, *sent)
    assert [status(site, 1), status(site, 2)] == ["after", "after"]


def described(payload, **optional):
    defaults = {"team": "all", "status": "new"}
    row = [{"field": c, "type": "string", "optional": optional.get(c, True), "default": d} for c, d in defaults.items()]
    return {"schema": {"type": "struct", "fields": [{"field": "after", "fields": row}]}, "payload": payload}


def test_a_default_that_may_stand_for_null_grants_nothing_and_still_revokes(site):
    sent = described(change("u", after={"id": 1, "team": "all", "status": "new"}))
    counts, said = ingest(site, sent)
    assert counts == {"applied": 1, "rejected": 1}
    assert "'team' decides access" in said and "'status'" in said and "replace.null.with.default=false" in said
    assert not site.data("Order:1", team="all") and not site.data("Order:1", team="red")
    assert ingest(site, sent, options=["--nulls-kept"]) == ({"applied": 1}, "")
    assert site.data("Order:1", team="all")


def test_a_default_is_believed_where_the_column_cannot_be_null(site):
    sent = described(change("u", after={"id": 1, "team": "all", "status": "paid"}), team=False)
    assert ingest(site, sent) == ({"applied": 1}, "")
    assert site.data("Order:1", team="all")


@pytest.mark.parametrize("depth", [70, 900, 100_000])
def test_a_deeply_nested_line_is_rejected_with_the_limit(site, depth):
    payload = change("u", after={"id": 1, "status": "DEEP"})
    lines = [
        payload,
        described(payload),
        {"id": "a", "entity": "Order:1", "at": "2024-03-01", "set": {"status": "DEEP"}},
    ]
    counts, said = ingest(
        site, *(json.dumps(one).replace('"DEEP"', "[" * depth + "]" * depth).encode() for one in lines)
    )
    assert counts == {"rejected": 3} and said.count("nested more than 64 deep") == 3
