"""An event that changes a row's owner closes everything else that is made from the row to the previous owner."""

import os
from datetime import UTC

import pytest

from packhouse.core import times
from tests.support import Site, event

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
embedding: none
access: {default: everyone}
sources:
  orders: {path: orders.csv, max_loss: 1}
  again: {path: orders.csv, max_loss: 1}
  lines: {path: lines.csv}
  renamed: {sql: "select id as number, owner as buyer from orders", max_loss: 1}
  joined: {sql: "select l.line, l.order_id, o.owner from lines l join orders o on o.id = l.order_id"}
  hashed: {sql: "select 'h' || id as code, owner, note from orders", max_loss: 1}
  tickets: {path: tickets.csv}
  carts: {path: carts.csv}
entities:
  Cart: {source: carts, key: cart, fields: [], access: {any: ["sub:{owner}"]}}
  CartLine: {source: carts, key: [cart, line]}
  Order: {source: orders, key: id, fields: [total], access: {any: ["roles:staff", "sub:{owner}"]}}
  Renamed: {source: renamed, key: number}
  Invoice: {source: again, key: slug, fields: [secret], access: everyone, restricted: {secret: {any: ["sub:{owner}"]}}}
  Receipt: {source: orders, key: slug, fields: [total]}
  Line: {source: joined, key: line, fields: [], access: {any: ["roles:staff", "sub:{owner}"]}}
  Parcel: {source: lines, key: line, access: {like: PACKS}}
  Buyer: {source: orders, key: owner, fields: []}
  Ticket: {source: tickets, key: id, access: everyone}
relations:
  - {type: PACKS, source: lines, from: {Parcel: line}, to: {Line: line}}
documents:
  notes: {source: orders, key: id, text: note}
  stated: {source: again, key: slug, text: note, access: {any: ["roles:staff", "sub:{owner}"]}}
  hashed: {source: hashed, key: code, text: note}
  replies: {source: tickets, key: id, text: reply, access: {any: ["sub:{author}"]}}
"""
ORDERS = "id,slug,owner,total,secret,note\n1,a,{},5,x,fragile vase\n2,b,bob,6,y,fragile lamp\n3,c,ann,7,z,fragile cup\n"
FILES = {
    "orders.csv": ORDERS.format("bob"),
    "lines.csv": "line,order_id\n10,1\n20,2\n30,3\n",
    "carts.csv": "cart,line,owner\n1,1,bob\n1,2,bob\n",
    "tickets.csv": "id,author,reply\n1,bob,a refund is due\n",
}
FIRST = {"Order:1", "Renamed:1", "Receipt:a", "Line:10", "Parcel:10", "x", "notes/1", "stated/a", "hashed/h1"}
SECOND = {"Order:2", "Renamed:2", "Receipt:b", "Line:20", "Parcel:20", "y", "notes/2", "stated/b", "hashed/h2"}
# Nothing tells which of bob's hashed documents is made from which order, so both close.
CLOSED = SECOND - {"hashed/h2"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("copies"), CONFIG, FILES, "2024-02-01")


def visible(site, **claims):
    entities = {name for name in FIRST | SECOND if ":" in name and site.fragments(name, **claims)}
    secrets = {site.data(name, **claims)["secret"] for name in ("Invoice:a", "Invoice:b")}
    found = {one["id"].removeprefix("doc:").partition("#")[0] for one in site.search("fragile", {"k": 20}, **claims)}
    return (entities | secrets | found) & (FIRST | SECOND)


def give(site, owner, at, entity="Order:1", column="owner", **claims):
    return site.send(event(f"{entity} {at}", entity, at, set={column: owner}), **claims)


def export(site, owner, at):
    site.write({"orders.csv": ORDERS.format(owner) + f"4,d,dan,1,w,{at}\n"})
    os.utime(site.root / "orders.csv", ns=(times.parse(at, UTC) * 1000,) * 2)


def test_the_previous_owner_loses_every_copy_at_once(site):
    assert visible(site, sub="bob") == FIRST | SECOND
    give(site, "cy", "2024-02-03")
    assert visible(site, sub="bob") == CLOSED
    assert visible(site, sub="cy") == {"Order:1"}
    assert visible(site, roles="staff") == (FIRST | SECOND) - {"x", "y"}
    assert site.fragments("Buyer:bob", sub="bob")
    assert not site.fragments("Receipt:a", {"as_of": "2024-02-02"}, sub="bob")
    counted = site.client.post("/v1/query", json={"type": "Receipt"}, headers=site.headers(sub="bob"))
    assert [row["id"] for row in counted.json["rows"]] == ["Receipt:b"]

    site.send(event("gone", "Order:1", "2024-02-04", delete=True))
    assert visible(site, sub="bob") == CLOSED
    give(site, "bob", "2024-02-05")
    assert visible(site, sub="bob") == FIRST | SECOND


def test_deleting_a_row_closes_its_copies_until_an_extract_brings_it_back(site):
    site.send(event("gone", "Order:1", "2024-02-02", delete=True))
    assert visible(site, sub="bob") == CLOSED
    site.build("2024-02-03")
    assert visible(site, sub="bob") == CLOSED
    export(site, "cy", "2024-02-04")
    site.build("2024-02-05")
    assert visible(site, sub="cy") == FIRST


def test_deleting_one_line_of_a_flat_table_leaves_its_cart_open(site):
    site.send(event("line", "CartLine:1|1", "2024-02-02", delete=True))
    assert site.fragments("Cart:1", sub="bob") and site.fragments("CartLine:1|2", sub="bob")
    site.send(event("cart", "Cart:1", "2024-02-03", delete=True))
    assert not site.fragments("CartLine:1|2", sub="bob")


def test_an_older_extract_does_not_reopen_them_and_a_newer_one_hands_them_over(site):
    give(site, "eve", "2024-02-02")
    give(site, "cy", "2024-02-04")
    export(site, "eve", "2024-02-03")
    site.build("2024-02-05")
    assert visible(site, sub="eve") == set()
    assert visible(site, sub="bob") == SECOND
    export(site, "cy", "2024-02-06")
    site.build("2024-02-07")
    assert visible(site, sub="cy") == FIRST
    assert visible(site, sub="eve") == set()


def test_the_latest_event_about_a_row_counts_also_for_copies_that_events_made(site):
    site.send(
        event("a", "Order:9", "2024-02-02", set={"owner": "bob"}),
        event("b", "Renamed:9", "2024-02-02", set={"buyer": "bob"}),
    )
    assert site.fragments("Renamed:9", sub="bob")
    give(site, "cy", "2024-02-03", "Order:9")
    assert site.fragments("Order:9", sub="cy")
    assert not site.fragments("Renamed:9", sub="bob")
    site.build("2024-02-04")
    assert not site.fragments("Renamed:9", sub="bob")
    give(site, "cy", "2024-02-05", "Renamed:9", "buyer")
    assert site.fragments("Renamed:9", sub="cy")


def test_a_previous_owner_cannot_reopen_a_document_through_an_open_type(site):
    assert site.search("refund", sub="bob")
    assert give(site, "cy", "2024-02-02", "Ticket:1", "author", scope="events:write", sub="bob") == ["applied"]
    assert not site.search("refund", sub="bob")
    assert give(site, "bob", "2024-02-03", "Ticket:1", "author", scope="events:write", sub="bob") == ["rejected"]
    assert not site.search("refund", sub="bob")
