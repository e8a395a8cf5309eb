"""Decisions and their reported outcomes, from the reader's log to a CAUSES weight."""

from datetime import timedelta

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from packhouse.config.agents import Traces
from packhouse.core import times
from packhouse.decisions import decision_log
from packhouse.errors import ConfigError
from packhouse.pipeline.land import land
from packhouse.pipeline.land.decision_selection import select_decisions
from packhouse.release import manifest
from tests.decisions import desk
from tests.decisions.desk import post
from tests.serving.callers import days_later, mark_erased
from tests.support import Site, make_workspace, until

CONFIG = """
embedding: none
access: {default: {any: ["roles:support"]}}
sources:
  orders: {path: orders.csv}
  lines: {path: lines.csv, ttl: 1h}
  decided: {journal: decisions}
  screened: {journal: decisions, decisions: [screening]}
  recounted: {journal: decisions}
  dined: {journal: decisions}
entities:
  Order: {source: orders, key: id, restricted: {fraud: {any: ["roles:risk"]}}}
  Line: {source: lines, key: [order_id, sku], updated_at: counted_at}
  Meal: {}
events:
  rulings: {source: decided, entity: {Order: key}, activity: activity, time: time}
  screenings: {source: screened, entity: {Order: key}, activity: activity, time: time}
  recounts: {source: recounted, entity: {Line: [key_1, key_2]}, activity: activity, time: time}
  meals: {source: dined, entity: {Meal: key}, activity: activity, time: time}
causes:
  - {events: rulings, cause: refund allowed, effect: refund reported resolved, within: 1h, min_trials: 3}
decisions:
  refund: {entity: Order, rules: [{when: "inputs.amount <= entity.total", outcome: allowed}], otherwise: blocked}
  screening: {entity: Order, rules: [{when: "entity.fraud > 0.5", outcome: suspect}], otherwise: clear}
  pick: {entity: Line, rules: [{when: "has(entity.gone)", outcome: blocked}], otherwise: allowed}
entitlements:
  dinner: {rules: [{when: "inputs.amount < 75", outcome: allow}]}
  remote: {entity: Line, opa: {url: "http://127.0.0.1:OPA_PORT/v1/data/picking/allow"}}
gates:
  decisions: [{decision: refund, entity: "Order:1", inputs: {amount: 1}, claims: {roles: support}, outcome: allowed}]
"""
FILES = {
    "orders.csv": "id,total,fraud\n1,50,0.9\n2,50,0.1\n3,50,0.1\n4,50,0.1\n007,50,0.1\n",
    "lines.csv": "order_id,sku,gone,counted_at\n1,a|b,,2024-01-01T00:00:00Z\n",
}
ANN = {"roles": ["support", "risk"], "sub": "ann", "scope": "decisions:simulate"}
LINE = "Line:1|a\\|b"


@pytest.fixture(scope="module")
def built(tmp_path_factory, opa_port):
    """Its log is empty."""
    site = Site(tmp_path_factory.mktemp("log"), CONFIG.replace("OPA_PORT", str(opa_port)), FILES)
    site.build("2024-01-01T00:10:00Z")
    return site


def decide(site, name, entity=None, as_of=None, **inputs):
    response = post(site, name, {"entity": entity, "inputs": inputs, "as_of": as_of}, **ANN)
    assert response.status_code == 200, response.text
    return response.json


def report(site, trace, claims=ANN, **body):
    return site.client.post("/v1/feedback", json={"trace": trace, **body}, headers=site.headers(**claims)).status_code


def logged(site, count):
    journal = site.journal()
    until(lambda: len(list(decision_log.read(journal))) >= count)
    return list(decision_log.read(journal))


def test_decisions_and_their_outcomes_become_steps_and_a_weight_and_expire_without_a_refusal(site, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(times, "now", lambda now=times.now: now() - 3 * times.HOUR)
        traces = [decide(site, "refund", f"Order:{key}", amount=49.87)["trace"] for key in ("1", "2", "3", "007")]
        for trace, outcome in zip(traces, ["resolved", "resolved", "resolved", "failed"], strict=True):
            assert report(site, trace, outcome=outcome) == 200
    decide(site, "refund", "Order:4", amount=51)
    decide(site, "screening", "Order:1")
    decide(site, "pick", LINE)
    decide(site, "dinner", amount=5)
    assert "49.87" not in repr(logged(site, 8))

    warnings = site.build().warnings
    assert any("screening is left out" in text and "Order.fraud" in text for text in warnings)
    assert not any("does not exist" in text for text in warnings)
    assert [(row["hits"], row["trials"], row["weight"]) for row in site.json("causes")] == [(3, 4, 0.75)]
    assert "refund reported failed" in site.fragments("Order:007", **ANN)["timeline:rulings/Order:007"]["text"]
    assert "pick unknown" in site.fragments(LINE, **ANN)[f"timeline:recounts/{LINE}"]["text"]
    assert "dinner allow" in site.text(f"Meal:{logged(site, 8)[-1].key}", **ANN)
    assert "screening suspect" in site.text("Order:1", **ANN)
    assert "suspect" not in site.text("Order:1", roles="support")

    decision_log.delete_expired(site.journal(), Traces(feedback_ttl=timedelta(microseconds=1)))
    assert site.build().published
    assert "timeline:rulings/Order:007" not in site.fragments("Order:007", **ANN)


def test_only_real_decisions_are_logged(site):
    assert decide(site, "refund", "Order:1", "2024-02-01", amount=1)["trace"] is None
    assert site.json("decide", "refund", "Order:2", "--claim", "roles=support")["trace"] is None
    assert post(site, "refund", {"entity": "Order:3"}, roles="nobody").status_code == 404
    decide(site, "refund", "Order:4", amount=1)
    assert [one.entity for one in logged(site, 1)] == ["Order:4"]


def test_an_outcome_is_the_callers_own_to_report_and_to_correct(site, monkeypatch):
    trace = decide(site, "dinner", amount=5)["trace"]
    assert report(site, trace, ANN | {"sub": "bo"}, outcome="failed") == 404
    assert [report(site, made_up, outcome="failed") for made_up in ("decision.", "decision.é.x")] == [404, 404]
    assert report(site, trace) == report(site, trace, outcome="failed", rating=1) == 400
    assert report(site, trace, outcome="failed") == report(site, trace, outcome="resolved") == 200
    [first] = logged(site, 1)
    assert report(site, trace, outcome="resolved") == 200
    assert logged(site, 1) == [first] and first.reported == "resolved"
    days_later(monkeypatch, 366)
    assert report(site, trace, outcome="failed") == 410


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def test_erasure_and_the_bound_reach_the_log(site, database, request):
    if database == "postgresql":
        site.edit("packhouse.yml", "sources:\n", request.getfixturevalue("shared")() + "sources:\n")
        assert site.cli("journal", "--move").exit_code == 0
    for key in "1234":
        assert report(site, decide(site, "refund", f"Order:{key}", amount=1)["trace"], outcome="failed") == 200
    logged(site, 4)
    decision_log.delete_erased(journal := mark_erased(site, "Order:3"))
    decision_log.delete_expired(journal, Traces(most=2))
    assert [(one.entity, one.reported) for one in decision_log.read(journal)] == [
        ("Order:2", "failed"),
        ("Order:4", "failed"),
    ]
    assert journal.query("select count(*) from decision_reports") == [(2,)]


def test_a_query_over_the_log_binds_while_it_is_empty(site):
    sources = "  whole: {journal: decisions}\n  years: {sql: 'select entity_type, year(time) as y from whole'}\n"
    site.edit("packhouse.yml", "entities:\n", sources + "entities:\n")
    assert land(site.workspace())["years"].rows == 0
    decide(site, "pick", LINE)
    logged(site, 1)
    rows = pq.read_table(land(site.workspace())["years"].file).to_pylist()
    assert rows == [{"entity_type": "Line", "y": times.to_datetime(times.now()).year}]


def test_new_decisions_do_not_end_a_rollback(site):
    before = land(site.workspace())["decided"].digest
    decide(site, "refund", "Order:1", amount=1)
    logged(site, 1)
    state = site.state
    pointer = manifest.require_pointer(state)
    manifest.write(state.pointer, replace(pointer, restore_to=pointer.at))
    assert land(site.workspace())["decided"].digest == before
    manifest.write(state.pointer, pointer)
    assert land(site.workspace())["decided"].rows == 1


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("source: recounted", "source: decided", "Give each its own source"),
        ("decided: {journal: decisions", "decided: {decisions: refnd, journal: decisions", "Did you mean 'refund'"),
        ("decided: {journal: decisions", "decided: {decisions: pick, journal: decisions", "pick is not about Order"),
    ],
)
def test_a_wrong_selection_is_named(tmp_path, old, new, said):
    with pytest.raises(ConfigError, match=said):
        select_decisions(make_workspace(tmp_path, CONFIG.replace(old, new)).config, "decided")


def test_by_default_a_decision_that_would_betray_something_narrower_is_left_out(tmp_path):
    config = desk.CONFIG.replace("sources:\n", "sources:\n  decided: {journal: decisions}\n")
    taken = select_decisions(make_workspace(tmp_path, config).config, "decided")
    assert taken.decisions == [
        ("goodwill", "Order"),
        ("discount", "Region"),
        ("export", None),
        ("busy", None),
        ("dinner", None),
    ]
    assert taken.withheld.keys() == {"address_change", "late_return", "screening", "audit", "taxi", "screened_taxi"}
    config = config.replace("restricted: {tier:", "restricted: {region: {any: [roles:sales]}, tier:")
    assert (
        select_decisions(make_workspace(tmp_path, config).config, "decided").withheld["goodwill"] == "Customer.region"
    )


def test_no_rule_relies_on_a_fact_past_its_ttl(built):
    current, past = (decide(built, "pick", LINE, f"2024-01-01T01:00:0{second}Z") for second in "01")
    assert (current["outcome"], current["evidence"][0]["stale"]) == ("allowed", False)
    assert (past["outcome"], past["evidence"][0]["stale"]) == ("unknown", True)
    remote = decide(built, "remote", LINE, "2024-01-02")
    assert (remote["outcome"], remote["reason"]) == ("deny", "Not available: the entity's current fields")
