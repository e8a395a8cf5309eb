"""`nested` and `flatten`: lists, maps and objects inside rows."""

import json

import duckdb
import pytest

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import column, rows, workspace

ORDERS = """\
{"id": "o1", "to": {"city": "Leeds", "at": "2025-01-02"}, "items": [{"price": 0.12345678901234567891}, {"id": 8}]}
{"id": "o2", "to": null, "items": []}
{"id": "o3", "to": {"city": "York"}, "items": [null, {"id": 9, "orders_id": "o1", "tags": ["a", "b"]}]}
"""
ORDER = {"entities": {"Order": {"source": "orders", "key": "id"}}}


def landed(root, content=ORDERS, parent=None, **children):
    sources = {"orders": {"path": "orders.jsonl", **(parent or {})}, **children}
    return land(workspace(root, {"orders.jsonl": content} if content else {}, sources, **ORDER))


def test_each_element_of_a_list_is_a_row_with_its_parents_key(tmp_path):
    found = landed(tmp_path, items={"nested": "orders.items"})
    assert column(found["items"], "orders_id") == ["o1", "o1", "o3"]
    assert column(found["items"], "items_orders_id") == [None, None, "o1"]  # an element cannot claim another parent
    assert column(found["items"], "position") == ["1", "2", "2"]
    assert column(found["items"], "price")[0] == "0.12345678901234567891"
    found = landed(tmp_path, items={"nested": "orders.items"}, tags={"nested": "items.tags", "keep": "id"})
    assert list(found["tags"].columns) == ["items_id", "orders_id", "position", "value"]
    assert rows(found["tags"]) == [("9", "o3", "1", "a"), ("9", "o3", "2", "b")]


def test_each_entry_of_a_map_is_a_row_with_its_key(tmp_path):
    content = json.dumps({"id": "o1", "cards": {"c1": {"last": "0042"}, "c2": {"brand": "visa"}}}) + "\n"
    cards = landed(tmp_path, content, cards={"nested": "orders.cards"})["cards"]
    assert list(cards.columns) == ["orders_id", "key", "last", "brand"]
    assert rows(cards) == [("o1", "c1", "0042", None), ("o1", "c2", None, "visa")]


def test_the_members_of_an_object_replace_it_as_typed_columns(tmp_path):
    orders = landed(tmp_path, parent={"flatten": ["to"]})["orders"]
    assert list(orders.columns) == ["id", "to_city", "to_at", "items"]
    assert (orders.columns["to_at"], column(orders, "to_city")) == ("DATE", ["Leeds", None, "York"])


def test_structs_lists_and_maps_of_parquet_are_taken_apart_too(tmp_path):
    duckdb.sql(f"""copy (select 'o1' id, {{'geo': {{'lat': 1.50}}, 'zip': '007'}} "to", [{{'price': 2.10}}] items,
        map {{'a': 1}} counts) to '{tmp_path}/orders.parquet'""")
    parent = {"path": "orders.parquet", "flatten": ["to", "to_geo"]}
    found = landed(tmp_path, None, parent, items={"nested": "orders.items"}, counts={"nested": "orders.counts"})
    assert (column(found["orders"], "to_geo_lat"), column(found["orders"], "to_zip")) == (["1.50"], ["007"])
    assert (rows(found["items"]), rows(found["counts"])) == ([("o1", "1", "2.10")], [("o1", "a", "1")])


@pytest.mark.parametrize(
    "parent, child, error, said",
    [
        ({}, {"nested": "orders.itms"}, ConfigError, "no column 'itms'.*items"),
        ({}, {"nested": "order.items"}, ConfigError, "no source 'order'"),
        ({}, {"nested": "orders"}, ConfigError, "source.column"),
        ({}, {"nested": "child.items"}, ConfigError, "circle"),
        ({}, {"nested": "orders.id"}, DataError, "orders row 1.*not JSON"),
        ({}, {"nested": "orders.items", "keep": "nope"}, ConfigError, "child.keep"),
        ({"flatten": "items"}, {"nested": "orders.to"}, DataError, "line 1.*is no object"),
        ({"flatten": "too"}, {"nested": "orders.items"}, ConfigError, "no column 'too'"),
    ],
)
def test_a_mistake_is_named(tmp_path, parent, child, error, said):
    with pytest.raises(error, match=said):
        landed(tmp_path, parent=parent, child=child)
