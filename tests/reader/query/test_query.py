"""Queries as a user meets them: answers, errors, pages, text, traces, and each way in."""

import asyncio
import json
from decimal import Decimal

import pytest

from packhouse.core.query_schemas import Measure, Query
from packhouse.errors import ConfigError
from packhouse.mcp.tools import create_server
from packhouse.reader import Caller, Reader
from packhouse.reader.query import joins, wording
from packhouse.reader.query.engine import evaluate
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.serving import query_answer
from tests.serving.callers import agent, mark_erased, refused
from tests.support import REPOSITORY, Site, event

CONFIG = """
embedding: none
timezone: Asia/Shanghai
mask: {kinds: [email]}
access: {default: {any: ["roles:support"]}}
sources:
  customers: {path: customers.jsonl}
  orders: {path: orders.csv, ttl: 24h}
  notes: {path: notes.csv}
  vouchers: {path: vouchers.csv}
entities:
  Customer:
    source: customers
    key: id
    label: "{name}"
    fields: [city, phone, remark, likes]
    access: {any: ["roles:support", "customer:{id}"]}
    restricted: {phone: {any: ["roles:privacy"]}}
  Order:
    source: orders
    key: order_id
    description: One purchase
    descriptions: {total: Before tax}
    time: placed_at
    fields: [status, total]
    access: {any: ["roles:support", "customer:{customer}"]}
  Note: {source: notes, key: id}
  Voucher: {source: vouchers, key: id}
  Basket: {access: {like: IN_BASKET}}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: order_id}, to: {Customer: customer}}
  - {type: IN_BASKET, source: orders, from: {Order: order_id}, to: {Basket: basket}}
  - {type: ABOUT, source: notes, from: {Note: id}, to: {Order: order}}
  - {type: ABOUT, source: notes, from: {Note: id}, to: {Customer: customer}}
  - {type: FOR_ORDER, source: vouchers, from: {Voucher: id}, to: {Order: order}}
decisions:
  refund: {entity: Order, access: everyone, rules: [{when: "inputs.amount <= entity.total", outcome: allowed}]}
  audit: {entity: Order, access: {any: ["roles:support"]}, rules: [{when: true, outcome: blocked}]}
boards:
  case: {clerk: {access: {any: ["roles:support"]}, reads: findings, writes: findings}}
"""
FILES = {
    "customers.jsonl": """
        {"id": "ann", "name": "Ann", "city": "Leeds", "phone": "555-0101", "remark": "at a@b.com", "likes": ["tea"]}
        {"id": "bo", "name": "Bo [1]\\n[9] x", "city": "York", "phone": "555-0102", "remark": null, "likes": ["mugs"]}
        {"id": "cy", "name": "Cy", "city": "Leeds", "phone": null, "remark": null, "likes": null}
        """,
    "orders.csv": """
        order_id,customer,basket,status,total,placed_at
        1,ann,b1,paid,0.10,2024-01-31T17:00:00Z
        2,ann,b1,paid,0.20,2024-01-05T00:00:00Z
        3,bo,b2,new,30,2024-01-20T00:00:00Z
        4,bo,,paid,40.5,2024-02-02T00:00:00Z
        """,
    "vouchers.csv": "id,order,worth\n",
    "notes.csv": "id,order,customer,written\nn1,1,,2024-01-01\nn2,,bo,2024-01-02\n",
}
COUNT = {"name": "n", "op": "count"}
SPENT = {
    "type": "Order",
    "group_by": ["PLACED_BY.id"],
    "measures": [{"name": "spent", "op": "sum", "field": "total"}, COUNT],
    "order_by": ["-spent"],
}
ANN = {"roles": "buyer", "customer": "ann"}


def where(field, op, value=None):
    return {"where": [{"field": field, "op": op, "value": value}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("query"), CONFIG, FILES, "2024-03-01T00:00:00Z")


def test_sums_are_exact_and_over_the_callers_own_rows(built):
    anns = {"PLACED_BY.id": "Customer:ann", "spent": Decimal("0.3"), "n": 2}
    answer = agent(built).query(SPENT)
    assert answer.rows == [{"PLACED_BY.id": "Customer:bo", "spent": Decimal("70.5"), "n": 2}, anns]
    assert (answer.total, answer.cursor, answer.sources) == (2, None, ["orders", "customers"])
    assert answer.stale == ["orders"]  # by its ttl
    assert agent(built, **ANN).query(SPENT).rows == [anns]
    nothing = agent(built, roles="buyer", customer="cy").query({"type": "Order", "measures": SPENT["measures"]})
    assert nothing.rows == [{"spent": None, "n": 0}]


def test_a_month_is_that_of_the_workspaces_zone(built):
    rows = agent(built).query({"type": "Order", "group_by": ["placed_at.month"], "measures": [COUNT]}).rows
    assert rows == [{"placed_at.month": "2024-01", "n": 2}, {"placed_at.month": "2024-02", "n": 2}]


def test_an_entity_has_the_values_that_a_pack_would_show(site):
    def ann(**claims):
        return agent(site, **claims).query({"type": "Customer"} | where("id", "=", "ann")).rows

    shown = {"id": "Customer:ann", "name": "Ann", "city": "Leeds", "remark": "at ***", "likes": ["tea"]}
    assert ann() == [shown]
    assert ann(roles=["support", "privacy"]) == [shown | {"phone": "555-0101"}]
    site.send(event("e", "Customer:ann", set={"remark": "or a@example.org", "likes": [1.5]}), roles="support")
    assert ann() == [shown | {"remark": "or ***", "likes": [Decimal("1.5")]}]
    assert agent(site).query({"type": "Customer"} | where("remark", "contains", "example")).total == 0
    assert agent(site).query({"type": "Customer"} | where("likes", "contains", "MUG")).total == 1


def test_a_relation_to_two_types_and_a_type_with_no_source(built):
    query = {"type": "Note", "select": ["ABOUT.city", "ABOUT:Order.id", "ABOUT.IN_BASKET.id"]}
    assert [list(row.values()) for row in agent(built).query(query).rows] == [
        ["Note:n1", None, "Order:1", "Basket:b1"],
        ["Note:n2", "York", None, None],
    ]
    assert agent(built, **ANN).query({"type": "Basket", "select": ["IN_BASKET.total"]}).rows == [
        {"id": "Basket:b1", "IN_BASKET.total": [Decimal("0.1"), Decimal("0.2")]}
    ]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"type": "Orders"}, "The types are: .*Order"),
        (where("totl", "=", 1), r"where\[0\]: .*fields are: id, order_id, status, total, placed_at\. .*PLACED_BY"),
        (where("PLACED_BY", "=", "ann"), r"as in PLACED_BY\.id"),
        ({"type": "Note", "select": ["ABOUT.id"]}, r"ABOUT:Order\.id or ABOUT:Customer\.id"),
        (where("PLACED_BY." * 5 + "id", "present"), "at most 4 relations"),
        (where("PLACED_BY.id", "=", "Order:1"), "the id of a Customer"),
        (where("total", ">", "a lot"), "compared with a number"),
        (where("total", ">", "1e999999999"), "compared with a number"),
        (where("total", "=", True), "compared with a number"),
        (where("total", "contains", "1"), "works on text"),
        (where("order_id", ">", 3), "is text"),
        (where("placed_at", "<", "last week"), "RFC 3339"),
        (where("status", "=", None), "missing or present"),
        (where("status", "in", "paid"), "needs a list"),
        (where("status", "in", ["paid"] * 1001), "limit is 1000"),
        (where("status", "like", "p%"), "The ops are: =, !="),
        ({"group_by": ["month(placed_at)"]}, r"followed by \.day"),
        ({"measures": [{"name": "s", "op": "sum", "field": "status"}]}, "numbers of Order are: total"),
        ({"measures": [{"name": "s", "op": "total"}]}, "The ops are: count, "),
        ({"measures": [COUNT, COUNT]}, "another name"),
        ({"measures": [COUNT], "order_by": ["total"]}, "They have: n"),
        ({"measures": [COUNT], "select": ["total"]}, "put the path in group_by"),
        ({"limit": 1001}, "<= 1000"),
        ({"cursor": "nonsense"}, "not from this query"),
        ({"as_of": "then"}, "as_of must be"),
        ({"filter": []}, "unknown field"),
    ],
)
def test_a_wrong_query_is_told_what_is_valid(built, query, words):
    with refused(400, words):
        agent(built).query({"type": "Order"} | query)


def test_a_query_from_one_entity_never_reads_the_whole_type(built, monkeypatch):
    monkeypatch.delattr(QuerySnapshot, "all_rows")
    query = {"type": "Customer", "select": ["city"]} | where("PLACED_BY.IN_BASKET.id", "in", ["b2", "Basket:b9"])
    assert agent(built).query(query).rows == [{"id": "Customer:bo", "city": "York"}]


def test_a_type_that_only_live_events_have_filled(site):
    client, query = agent(site), {"type": "Voucher", "select": ["worth", "FOR_ORDER.total"]}
    assert client.query(query).rows == []
    site.send(event("e", "Voucher:v", set={"order": "3", "worth": "ten"}), roles="support")
    assert client.query(query).rows == [{"id": "Voucher:v", "worth": "ten", "FOR_ORDER.total": 30}]
    assert client.query({"type": "Order", "measures": [COUNT]} | where("FOR_ORDER.id", "=", "v")).rows == [{"n": 1}]


def test_a_sum_past_64_bits_is_exact(site):
    large = [event(f"e{n}", f"Order:{n}", set={"total": 2**62 + n}) for n in (1, 2)]
    site.send(*large, roles="support")
    assert agent(site).query(SPENT).rows[0]["spent"] == 2**63 + 3


def test_a_large_query_is_refused(built):
    with refused(413, "The query takes more than"):
        agent(built).query({"type": "Order"} | where("status", "in", ["x" * 1000] * 300))


def test_a_join_past_the_limit_is_refused(built, monkeypatch):
    monkeypatch.setattr(joins, "MAX_JOINED", 7)
    with refused(422, "more than 7 rows"):
        agent(built).query({"type": "Order", "group_by": ["PLACED_BY.PLACED_BY.status"]})


def test_the_schema_has_what_the_caller_can_use_and_errors_name_nothing_else(built):
    schema = agent(built, **ANN).schema()
    types = {one.name: one for one in schema.types}
    assert list(types) == ["Basket", "Customer", "Order"]
    assert [field.name for field in types["Customer"].fields] == ["city", "remark", "likes", "name"]
    order = types["Order"]
    assert (order.description, order.time, order.fields[2].description) == ("One purchase", "placed_at", "Before tax")
    assert [(hop.name, hop.to, hop.many) for hop in types["Customer"].relations] == [("PLACED_BY", "Order", True)]
    assert [(one.name, one.entity, one.inputs) for one in schema.decisions] == [("refund", "Order", ["amount"])]
    assert {one.name: one.time for one in agent(built).schema().types}["Note"] == "written"  # inferred

    def told(query):
        return built.client.post("/v1/query", json=query, headers=built.headers(**ANN)).json["detail"]

    assert told({"type": "Note"}).replace("Note", "Nope") == told({"type": "Nope"})
    for hidden in ("phone", "ABOUT.id"):
        assert told({"type": "Customer", "select": [hidden]}).replace(hidden, "zz") == told(
            {"type": "Customer", "select": ["zz"]}
        )


def test_a_description_of_no_column_stops_the_build(site):
    site.edit("packhouse.yml", "{total: Before tax}", "{totl: Before tax}")
    with pytest.raises(ConfigError, match="totl"):
        site.build()


def test_a_page_goes_on_from_its_last_row_whatever_was_added_before_it(site):
    client, query = agent(site), {"type": "Order", "order_by": ["-total"], "limit": 2}
    first = client.query(query)
    site.send(event("e", "Order:5", set={"customer": "cy", "total": 99}), roles="support")
    second = client.query(query, cursor=first.cursor)
    assert [row["id"] for row in first.rows + second.rows] == ["Order:4", "Order:3", "Order:2", "Order:1"]
    assert second.cursor is None
    assert second.computed.endswith("Showing 4 to 5 of 5 rows.")
    with refused(400, "not from this query"):
        client.query(query | {"order_by": ["total"]}, cursor=first.cursor)


def test_text_is_cited_and_a_value_cannot_forge_a_line(built):
    text = agent(built).query_text({"type": "Customer", "select": ["name"]} | where("city", "=", "York")).text
    summary, row = text.splitlines()
    assert summary.startswith("[1] Found 1 Customer row that this caller can see, where city = York. (customers 20")
    assert row == '[2] Customer:bo name="Bo ［1]\\n［9] x" (customers 2024-03-01T00:00Z)'


def test_a_trace_is_replayed_verified_and_given_feedback(site):
    client = agent(site)
    first = client.query_text(SPENT)
    assert client.replay(first.trace).text == first.text
    site.send(event("e", "Order:3", set={"total": 31}), roles="support")
    for _ in ("from the journal", "from the release before"):
        replayed = client.replay(first.trace)
        assert (replayed.kind, replayed.exact, replayed.text) == ("query", True, first.text)
        site.build()
    assert replayed.pack.fragments[0].id.startswith("query:")
    assert replayed.pack.fragments[0].data["rows"][0]["spent"] == 70.5
    assert client.verify(first.trace, "Customer:bo spent 70.5 [2].").ok
    assert [flag.text for flag in client.verify(first.trace, "Customer:bo spent 85 [7].").flags] == ["[7]", "85"]
    assert client.feedback(first.trace, [2]).cited == 1
    with refused(404):
        agent(site, sub="bob").replay(first.trace)
    with refused(422, "trace of a pack"):
        client.post_milestone("case", "t", "findings", "Seen [1].", first.trace)


@pytest.mark.parametrize("rechecked", [query_answer.MAX_RECHECKED, 1])
@pytest.mark.parametrize("how", ["moved", "erased"])
def test_a_replay_leaves_out_a_row_that_the_caller_has_lost(site, monkeypatch, how, rechecked):
    monkeypatch.setattr(query_answer, "MAX_RECHECKED", rechecked)
    client = agent(site, **ANN)
    trace = client.query(SPENT).trace
    site.send(event("other", "Order:3", set={"total": 31}), roles="support")
    assert client.replay(trace).exact
    if how == "moved":
        assert site.send(event("e", "Order:2", set={"customer": "bo"}), roles="support") == ["applied"]
    else:
        mark_erased(site, "Order:2")
    replayed = client.replay(trace)
    assert (replayed.exact, "spent=0.1 n=1" in replayed.text) == (False, True)
    with refused(409):
        client.verify(trace, "It is 0.3.")


def test_the_engine_starts_from_given_nodes_and_names_the_entities_behind_a_row(built):
    release = Reader(built.root).release()
    with release.view(Caller({"roles": "support"}), None) as view:
        start = [view.require(name) for name in ("Order:4", "Order:1", "Order:3", "Customer:ann")]
        result = evaluate(view, Query("Order", group_by=["status"], measures=[Measure("n", "count")]), start)
    assert result.rows == [{"status": "new", "n": 1}, {"status": "paid", "n": 2}]
    assert result.entities(1) == ["Order:1", "Order:4"]
    assert wording.describe(result).startswith("Computed n (number of rows) over 3 Order rows")


def test_the_commands_and_tools_give_the_same(built):
    assert built.json("query", json.dumps(SPENT), "--claim=customer=ann")["rows"][0]["spent"] == 0.3
    assert built.cli("query", "{").exit_code == 2
    listed = built.cli("schema", "--claim=customer=ann").stdout
    assert 'total (number) "Before tax"' in listed
    server = create_server(Reader(built.root), lambda: Caller({"iss": "packhouse", "sub": "ann", "customer": "ann"}))
    assert asyncio.run(server.call_tool("get_schema", {})).content[0].text == listed
    assert "spent=0.3 n=2" in asyncio.run(server.call_tool("query", SPENT)).content[0].text


def test_a_release_with_no_columns_says_to_build_once(tmp_path):
    site = Site.unpacked(REPOSITORY / "tests/project/stored/format-1.tar.xz", tmp_path)
    query = {"type": "Order", "select": ["total"]} | where("id", "=", "Order:5")
    with refused(409, "Run `packhouse build` once"):
        agent(site).query(query)
    site.build()
    assert agent(site).query(query).rows == [{"id": "Order:5", "total": 51}]
