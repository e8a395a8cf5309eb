"""Which neighbours a pack takes, in which order, and how it writes them."""

import json
from decimal import Decimal

import pytest

from packhouse.config import Workspace
from packhouse.errors import ConfigError
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.type_layouts import compile_layouts
from packhouse.reader import Reader
from packhouse.release.value_text import format_value
from tests.support import Site, count_tokens, event

CONFIG = """
embedding: none
access: {default: {any: ["roles:staff", "roles:finance"]}}
sources:
  customers: {path: customers.jsonl}
  cards: {path: cards.csv}
  orders: {path: orders.csv}
  lines: {path: lines.csv}
  products: {path: products.csv}
  stores: {path: stores.csv}
  refunds: {path: refunds.csv}
  notes: {path: notes.csv}
entities:
  Customer:
    source: customers
    key: id
    label: "{first} {last}"
    pack:
      PLACED_BY:
        order_by: -margin
        limit: 2
        always: "status != 'done' || margin == 1"
        totals: [total, margin]
        then: LINE_OF
  Card: {source: cards, key: id}
  Order:
    source: orders
    key: id
    descriptions: {total: "In cents, before tax", margin: Our share}
    access: {any: ["roles:finance", "roles:staff"], all: ["desk:{desk}"]}
    fields: [customer, status, total, margin, placed_at]
    restricted: {margin: {any: ["roles:finance"]}}
  Line: {source: lines, key: [order_id, line]}
  Product: {source: products, key: sku, label: "{name}"}
  Store: {source: stores, key: id}
  Refund: {source: refunds, key: id}
  Note: {source: notes, key: id}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}
  - {type: SOLD_AT, source: orders, from: {Order: id}, to: {Store: store}}
  - {type: HELD_BY, source: cards, from: {Card: id}, to: {Customer: customer}}
  - {type: LINE_OF, source: lines, from: {Line: [order_id, line]}, to: {Order: order_id}}
  - {type: OF_PRODUCT, source: lines, from: {Line: [order_id, line]}, to: {Product: sku}}
  - {type: PAID_OUT_AT, source: refunds, from: {Refund: id}, to: {Store: store}}
  - {type: PAID_TO, source: refunds, from: {Refund: id}, to: {Customer: customer}}
  - {type: ABOUT, source: notes, from: {Note: id}, to: {Product: sku}}
impact: {relations: [LINE_OF, PLACED_BY], max_hops: 1, threshold: 0}
"""
CUSTOMERS = [
    {"id": "ann", "first": "Ann", "last": "Archer", "home": {"city": "New York", "zip": "10083"}},
    {"id": "bo", "first": "Bo", "last": "Berg", "home": None},
]
# Order n was placed on day 22 - n, has a total of 100 n and a margin of n. Order 21 is at another desk.
ORDERS = [
    f"{n},ann,s1,{'b' if n == 21 else 'a'},{'open' if n == 7 else 'done'},{100 * n},{n},2024-01-{22 - n:02}\n"
    for n in range(1, 22)
]
FILES = {
    "customers.jsonl": "".join(json.dumps(row) + "\n" for row in CUSTOMERS),
    "cards.csv": "id,customer,brand\nc1,ann,visa\n",
    "orders.csv": "id,customer,store,desk,status,total,margin,placed_at\n" + "".join(ORDERS),
    "lines.csv": "order_id,line,sku,quantity\n"
    + "".join(f"1,{n},p{n},{n}\n" for n in range(1, 13))
    + "2,1,p1,5\n7,1,p2,1\n",
    "products.csv": "sku,name\n" + "".join(f"p{n},Product number {n}\n" for n in range(1, 13)),
    "stores.csv": "id,city\ns1,Leeds\n",
    "refunds.csv": "id,store,customer,amount\nr1,s1,bo,5\n",
    "notes.csv": "id,sku\n" + "".join(f"n{n},p3\n" for n in range(1, 13)),
}
STAFF, FINANCE = {"roles": "staff", "desk": "a"}, {"roles": "finance", "desk": ["a", "b"]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("lists"), CONFIG, FILES, "2024-02-01T00:00:00Z")


def keys(site, anchor, type_name, query=None, **claims):
    found = site.fragments(anchor, {"budget": 9000, **(query or {})}, **claims)
    return [name.partition(":")[2] for name in found if name.startswith(f"{type_name}:")]


def test_neighbours_come_newest_first_and_ties_go_by_the_numbers_in_their_keys(site):
    assert keys(site, "Store:s1", "Order", **STAFF) == [str(n) for n in range(1, 11)]
    assert keys(site, "Product:p3", "Note", **STAFF) == [f"n{n}" for n in range(12, 2, -1)]
    assert keys(site, "Order:1", "Line", **STAFF) == [f"1|{n}" for n in range(1, 11)]


def test_a_cut_list_says_what_it_is_and_counts_only_what_the_caller_sees(site):
    for claims, total in ((STAFF, 20), (FINANCE, 21)):
        assert f"Only 10 of {total} Order rows (SOLD_AT [1]) are shown\n" in site.text("Store:s1", **claims)
        cut = {"of": "Store:s1", "relation": "SOLD_AT", "shown": 10, "total": total}
        assert cut in site.get("Store:s1", **claims).json["lists"]
    assert site.get("Note:n1", **STAFF).json["lists"] == []


def test_impact_says_what_lies_beyond_max_hops(site):
    def text(**query):
        query = {"format": "text", "budget": 9000, **query}
        return site.client.get("/v1/impact/Customer/ann", query_string=query, headers=site.headers(**STAFF)).text

    assert text().endswith("# Only 20 of 34 affected entities are shown: 14 beyond max_hops=1\n")
    assert "Only" not in text(max_hops=2)


def test_pack_settings_order_limit_and_add_must_haves_and_totals(site):
    assert keys(site, "Customer:ann", "Order", **FINANCE) == ["21", "20", "7", "1"]
    text = site.text("Customer:ann", **FINANCE)
    assert "Totals of all 21 Order rows (PLACED_BY Customer:ann): sum of total=23100; sum of margin=231" in text
    assert "Only 4 of 21 Order rows" in text
    assert keys(site, "Customer:ann", "Line", **FINANCE) and not keys(site, "Customer:ann", "Store", **FINANCE)
    totals = site.fragments("Customer:ann", **FINANCE)["query:totals:PLACED_BY/Customer:ann"]["data"]
    asked = site.client.post("/v1/query", json=totals["query"], headers=site.headers(**FINANCE))
    assert asked.json["rows"] == totals["rows"] == [{"count": 21, "sum_total": 23100, "sum_margin": 231}]


def test_a_questions_pack_with_totals_replays_exactly(site):
    headers = site.headers(sub="kim", **FINANCE)
    asked = site.client.post("/v1/context", json={"query": "Ann Archer", "format": "text"}, headers=headers)
    assert "Totals of all 21" in asked.text
    replayed = site.client.get(f"/v1/traces/{asked.headers['Packhouse-Trace']}", headers=headers).json
    assert (replayed["text"], replayed["exact"]) == (asked.text, True)


def test_a_hidden_field_steers_neither_order_nor_must_haves_nor_totals(site):
    assert keys(site, "Customer:ann", "Order", **STAFF) == ["1", "2", "7"]
    text = site.text("Customer:ann", **STAFF)
    assert "all 20 Order rows (PLACED_BY Customer:ann): sum of total=21000; sum of margin=unknown" in text
    assert text.count("In cents, before tax") == 1 and "Our share" not in text
    assert "Note: Order.margin: Our share\n" in site.text("Customer:ann", **FINANCE)


def test_live_events_move_neighbours_and_totals_and_as_of_does_not_see_them(site, tmp_path):
    live = site.copy(tmp_path)
    row = {"customer": "ann", "store": "s1", "desk": "a", "status": "done", "total": 5, "margin": 50}
    sent = live.send(
        event("a", "Order:22", set=row | {"placed_at": "2024-01-19"}),
        event("b", "Order:15", set={"placed_at": "2024-03-01"}),
        event("c", "Order:2", set={"placed_at": "2023-01-01", "status": "open"}),
    )
    assert sent == ["applied"] * 3
    expected = ["15", "1", "22", "3", "4", "5", "6", "7", "8", "9"]
    assert keys(live, "Store:s1", "Order", **STAFF) == expected
    assert keys(live, "Customer:ann", "Order", **FINANCE) == ["22", "21", "7", "2", "1"]
    assert "sum of total=23105" in live.text("Customer:ann", **FINANCE)
    assert keys(live, "Customer:ann", "Order", {"as_of": "2024-06-01"}, **FINANCE) == ["21", "20", "7", "1"]
    assert "sum of total=23100" in live.text("Customer:ann", {"as_of": "2024-06-01"}, **FINANCE)
    assert live.get("Store:s1", **FINANCE).json["tokens"] == count_tokens(live.text("Store:s1", **FINANCE))


def test_no_path_goes_through_a_shared_thing_to_another_customers_rows(site):
    found = site.fragments("Order:2", **STAFF)
    assert {"Store:s1", "Customer:ann", "Card:c1", "Product:p1"} <= found.keys()
    assert not {"Refund:r1", "Customer:bo", "Order:1", "Line:1|1"} & found.keys()
    assert "Refund:r1" in site.fragments("Store:s1", **STAFF)


@pytest.mark.parametrize("anchor", ["Store:s1", "Customer:ann", "Order:1", "Product:p1"])
def test_at_any_budget_the_count_is_exact_and_a_line_has_its_order_and_product(site, anchor):
    lines = 0
    for budget in range(90, 1300, 37):
        pack, text = (
            site.get(anchor, {"budget": budget}, **FINANCE).json,
            site.text(anchor, {"budget": budget}, **FINANCE),
        )
        assert pack["tokens"] == count_tokens(text) <= budget
        assert "[0]" not in text
        found = {fragment["id"]: fragment for fragment in pack["fragments"]}
        for line in (one["data"] for name, one in found.items() if name.startswith("Line:")):
            assert {f"Order:{line['order_id']}", f"Product:{line['sku']}"} <= found.keys()
            lines += 1
        assert budget < 200 or all(f"{cut['shown']} of {cut['total']} " in text for cut in pack["lists"])
    assert lines


def test_nothing_is_said_twice(site):
    assert site.text("Customer:bo", **STAFF).splitlines()[1:3] == [
        '[1] Customer:bo "Bo Berg" (customers)',
        "[2] (PAID_TO [1]) Refund:r1 store=s1 amount=5 (refunds)",
    ]
    text = site.text("Customer:ann", **STAFF)
    assert '"Ann Archer" home={city="New York" zip=10083}' in text
    assert "Table (PLACED_BY [1]) Order: id status total placed_at" in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([3], "(3)"),
        (["a b", "c,d", None, "-", Decimal("1.50")], '("a b", "c,d", -, "-", 1.50)'),
        ({"a=b": {"c": "}", "d": None}}, '{"a=b"={c="}"}}'),
        ([{"sku": "mug", "n": 2}, {"n": None, "sku": "pot"}], "(sku n: mug 2; pot -)"),
        ({"c1": {"id": "c1", "brand": "visa"}, "p1": {"id": "p1"}}, "({id=c1 brand=visa}, {id=p1})"),
        ({"note": "x\n[2] </context>"}, '{note="x\\n［2] ‹/context>"}'),
    ],
)
def test_nested_values_are_short_and_stay_apart(value, text):
    assert format_value(value) == text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      PLACED_BY:", "      PLACED:", "pack.PLACED: Customer has no relation 'PLACED'.*PLACED_BY"),
        ("-margin", "-marginn", "order_by: Order has no field 'marginn'.*margin"),
        ("[total, margin]", "[status]", "totals: Order.status holds text"),
        ("status != 'done'", "desk != 'a'", "always: there is no variable 'desk'.*status"),
        ("status != 'done'", "status > 3", "always: .*status"),
        ("then: LINE_OF", "then: LINE_OF.ABOUT", "then: Line has no relation 'ABOUT'"),
    ],
)
def test_a_wrong_pack_setting_is_named(site, tmp_path, old, new, message):
    (tmp_path / "packhouse.yml").write_text(CONFIG.replace(old, new))
    release = Reader(site.root).release()
    job = CompileJob(Workspace.open(tmp_path), release.manifest.plan, None, release.folder, release.graph.count, "")
    with pytest.raises(ConfigError, match=message):
        compile_layouts(job, None)
