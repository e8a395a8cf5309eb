import json

import pytest

from packhouse.pipeline.approval import approve, review
from tests.support import SUPPORT

pytestmark = pytest.mark.slow  # most of these build several times

RULES = """
policies: [{name: most, value: 35, constrains: Order}]
decisions:
  refund: {entity: Order, rules: [{when: "entity.total <= policy.most", outcome: allowed}], otherwise: blocked}
"""


@pytest.fixture(scope="module")
def built(built_store, tmp_path_factory):
    site = built_store.copy(tmp_path_factory.mktemp("cold"))
    for text in ("orders.csv", "items.csv", "path: handbook"):
        site.edit("packhouse.yml", text, f"{text}, refresh: cold")
    site.edit("packhouse.yml", "name: store", RULES)
    site.edit("packhouse.yml", "documents:\n", "documents:\n  skus: {source: items, key: [order, line], text: sku}\n")
    site.edit("packhouse.yml", "fields: [status, total]", 'restricted: {status: {any: ["roles:privacy"]}}')
    assert site.build().waiting == []
    return site


def test_a_cold_change_waits_while_other_data_and_access_flow(site):
    site.edit("orders.csv", "1,ann,shipped,10.50", "1,bo,sabotaged,11")
    site.edit("orders.csv", "5,cy,new,50,,", "6,cy,new,60,2024-01-05 09:00,")
    site.edit("orders.csv", "paid,30", "paid,36")
    site.edit("items.csv", "2,1,tea\n", "")
    site.edit("handbook/refunds.md", "five days", "six days")
    site.edit("customers.csv", "Cy Cooper", "Cy Carter")
    assert site.build().waiting == ["orders", "items", "handbook"]
    assert site.data("Customer:cy", **SUPPORT)["name"] == "Cy Carter"
    assert [site.data(f"Order:{n}", **SUPPORT)["total"] for n in (1, 5)] == [10.5, 50]
    assert site.fragments("Order:6", **SUPPORT) is None
    assert "five days" in site.search("refund")[0]["text"]
    assert site.fragments("Order:1", customer="ann") is None
    assert site.fragments("Item:1|1", customer="ann") is None
    assert site.fragments("Item:2|1", customer="ann")
    assert not site.build().published

    shown = site.cli("approve", "orders", "handbook", "--yes").stdout
    for line in ("total: 10.5", "status: *** -> ***", "Order:5 removed", "Order:6 added", "+A refund takes six days."):
        assert line in shown
    assert "refund: allowed -> blocked for 1 of 4: Order:3" in shown
    assert "sabotaged" not in shown and "A change to items waits" in shown
    assert [site.data(f"Order:{n}", **SUPPORT)["total"] for n in (1, 6)] == [11, 60]
    assert site.fragments("Order:5", **SUPPORT) is None
    assert "six days" in site.search("refund")[0]["text"]


def test_an_approval_holds_only_for_what_was_shown_and_a_bad_cold_extract_stops_nothing(site):
    site.edit("orders.csv", "new,50", "new,51")
    workspace = site.workspace()
    shown = review.review(workspace, [], {}).proposals
    site.write({"orders.csv": "id,customer,status,total,paid_at,shipped_at\n5,cy,new,1,,\n5,cy,new,2,,\n"})
    assert approve.approve(workspace, shown).waiting == ["orders"]
    assert site.data("Order:5", **SUPPORT)["total"] == 50


def test_a_policy_waits_but_its_rule_does_not_and_approve_shows_what_would_flip(site):
    def outcome(role):
        return site.json("decide", "refund", "Order:4", "--claim=roles=support", f"--claim=roles={role}")["outcome"]

    site.edit("packhouse.yml", "value: 35,", 'value: 45, access: {any: ["roles:finance"]},')
    assert site.build().waiting == ["policy:most"]
    assert (outcome("finance"), outcome("clerk")) == ("blocked", "unknown")
    assert "refund: blocked -> allowed for 1 of 5: Order:4" in site.cli("approve", "--yes").stdout
    assert outcome("finance") == "allowed"
    assert site.json("diff") == [{"kind": "policy", "id": "most", "change": "changed"}]
    log = json.loads((site.root / ".packhouse/reports/runs.json").read_text())
    assert 0 <= log["points"][-1][1]["cold policy:most"] < 1
    assert "<td>policy</td><td>most</td>" in (site.root / ".packhouse/reports/index.html").read_text()
    assert site.build().waiting == []


def test_an_entity_that_is_moved_loses_its_borrowed_access_at_once(site):
    site.write({"moves.csv": "order,line,now\n1,1,1\n1,2,1\n"})
    site.edit("packhouse.yml", "sources:", "sources:\n  moves: {path: moves.csv, refresh: cold}")
    site.edit("packhouse.yml", "ITEM_OF, source: items", "ITEM_OF, source: moves")
    site.edit("packhouse.yml", "to: {Order: order}", "to: {Order: now}")
    site.build()
    site.edit("moves.csv", "1,2,1", "1,2,3")
    assert site.build().waiting == ["moves"]
    assert site.fragments("Item:1|1", customer="ann")
    assert site.fragments("Item:1|2", customer="ann") is site.fragments("Item:1|2", customer="bo") is None
