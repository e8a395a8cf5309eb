import pytest

from tests.support import SUPPORT, event, holds

pytestmark = pytest.mark.slow  # most of these build several times


def test_retracting_a_batch_keeps_later_edits_and_the_past(store):
    store.edit("orders.csv", "2,ann,paid,20", "2,bo,wrong,99")
    store.edit("orders.csv", "5,cy,new,50,,", "6,cy,new,60,,")
    store.build("2024-03-01")
    store.edit("orders.csv", "wrong,99", "wrong,25")
    store.build("2024-04-01")
    assert [batch["batch"] for batch in store.json("batches")][-2:] == ["orders@2", "orders@3"]
    store.json("retract", "orders@2", "--at", "2024-05-01")
    for _ in range(2):
        assert store.data("Order:2", customer="ann") == {"status": "paid", "total": 25}
        assert {"Order:5"} == {name for name in store.fragments("Customer:cy", **SUPPORT) if name.startswith("Order")}
        assert "Order:2" not in store.fragments("Customer:bo", **SUPPORT)
        assert store.data("Order:2", {"as_of": "2024-04-15"}, **SUPPORT) == {"status": "wrong", "total": 25}
        store.edit("items.csv", "tea", "teas")
        store.build()


def test_retracting_an_event_brings_back_the_one_that_it_outranked(store):
    store.send(
        event("b", "Order:2", "2024-02-09", set={"status": "lost"}),
        event("a", "Order:2", "2024-02-08", set={"status": "shipped"}),
    )
    store.json("retract", "b")
    assert store.data("Order:2", **SUPPORT)["status"] == "shipped"
    assert store.data("Order:2", {"as_of": "2024-03-01"}, **SUPPORT)["status"] == "lost"


def test_erasure_leaves_no_byte_and_nothing_brings_it_back(store):
    store.send(
        event("a", "Customer:cy", "2024-02-03", set={"phone": "555-0199"}),
        event("b", "Customer:cy", "2024-02-03", set={"x": "555-0198"}),
    )
    store.build("2024-03-01")
    assert store.json("erase", "Customer:cy", "--yes")["dependents"] == ["Order:5"]
    assert store.json("erase", "doc:internal/notes.txt", "--yes")["found"]
    for _ in range(2):
        for when in ({}, {"as_of": "2024-02-15"}):
            assert store.fragments("Customer:cy", when, **SUPPORT) is None
            assert store.search("zebra", when, clearance="SECRET") == []
        values = "Ann Archer", "Cooper", "555-0199", "555-0198", "zebra", "Customer:cy"
        assert [value for value in values if holds(store.state.folder, value)] == ["Ann Archer"]
        assert store.send(event("c", "Customer:cy", "2024-02-04", set={"name": "Cy Cooper"})) == ["rejected"]
        store.edit("items.csv", "tea", "teas")
        assert store.build().published
    store.json("rollback")
    assert store.fragments("Customer:cy", **SUPPORT) is None
