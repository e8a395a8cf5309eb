"""A request of several sentences gets the person's own rows, and the alternatives to what it names."""

import json

import pytest

from tests.support import Site

CONFIG = """
    access: {default: {any: [roles:support, "user:{user}"]}}
    embedding: none
    caller: {User: user}
    sources:
      users: {path: users.csv}
      orders: {path: orders.json}
      lines: {nested: orders.lines}
      goods: {path: goods.json}
      models: {nested: goods.models}
    entities:
      User: {source: users, key: user, label: "{name}"}
      Order: {source: orders, key: order_no}
      Line: {source: lines, key: [order_no, position], label: "{name}"}
      Good: {source: goods, key: name, access: everyone}
      Model: {source: models, key: key, fields: [colour], access: everyone}
    relations:
      - {type: PLACED_BY, source: orders, from: {Order: order_no}, to: {User: user}}
      - {type: LINE_OF, source: lines, from: {Line: [order_no, position]}, to: {Order: order_no}}
      - {type: FOR_GOOD, source: lines, from: {Line: [order_no, position]}, to: {Good: name}}
      - {type: MODEL_OF, source: models, from: {Model: key}, to: {Good: name}}
"""
COLOURS = ["red", "blue", "green", "black", "white", "grey", "pink", "teal", "gold", "plum", "navy", "lime"]
ORDERS = {"A1": ("ann", ["Tea Kettle", "Desk Lamp"]), "A2": ("ann", ["Wristwatch"]), "B1": ("bob", ["Tea Kettle"])}
OPENING = "Good morning to you. I hope that this finds you well, after such a wet week. "


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    names = ["Tea Kettle", "Desk Lamp", "Wristwatch"]
    goods = [
        {"name": name, "models": {f"{name[0]}{n}": {"colour": c} for n, c in enumerate(COLOURS)}} for name in names
    ]
    orders = [
        {"order_no": number, "user": user, "address": "1 Mill Lane", "lines": [{"name": name} for name in lines]}
        for number, (user, lines) in ORDERS.items()
    ]
    files = {"users.csv": "user,name\nann,Ann Archer\nbob,Bob Baker\n"}
    files |= {"goods.json": json.dumps(goods), "orders.json": json.dumps(orders)}
    return Site.built(tmp_path_factory.mktemp("shop"), CONFIG, files)


def facts(shop, request, claim="user=ann"):
    return {one["id"] for one in shop.json("ask", OPENING + request, "--claim", claim)["fragments"]}


def models(found):
    return {one.removeprefix("Model:") for one in found if one.startswith("Model:")}


def test_an_exchange_gets_every_own_row_and_the_fitting_alternatives_to_the_thing_it_names(shop):
    found = facts(shop, "Please swap my kettle for a lime one.")
    assert found > {"Order:A1", "Order:A2", "Line:A1|1", "Line:A1|2", "Line:A2|1", "Model:T11"}
    assert {model[0] for model in models(found)} == {"T"} and len(models(found)) < len(COLOURS)


@pytest.mark.parametrize("wanted", ["the cheapest", "a smaller"])
def test_a_comparison_gets_all_the_alternatives(shop, wanted):
    assert models(facts(shop, f"Please swap my watch for {wanted} red one.")) == {f"W{n}" for n in range(12)}


@pytest.mark.parametrize("request_text", ["I am returning my kettle.", "Please change the address for my kettle."])
def test_a_request_for_nothing_else_gets_no_alternatives(shop, request_text):
    found = facts(shop, request_text)
    assert "Line:A1|1" in found and not models(found)


def test_a_chinese_request_asks_for_alternatives_too(shop):
    request = "你好，我上周在你们店里买了一把 kettle。收到以后发现颜色和厨房不太搭配。请帮我换一把 lime 的，谢谢。"
    assert "Model:T11" in {one["id"] for one in shop.json("ask", request, "--claim", "user=ann")["fragments"]}


def test_no_other_customers_rows_come_through_a_shared_thing(shop):
    found = facts(shop, "Ann Archer wants to exchange her tea kettle for a lime one.", "roles=support")
    assert "Model:T11" in found and "Order:B1" not in found and "User:bob" not in found
