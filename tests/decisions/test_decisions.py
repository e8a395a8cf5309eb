"""Decisions, entitlements, policies and inferences, through the real build and reader."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.decisions.desk import AGENT, BUILT_AT, NORTH, decide, post
from tests.support import count_tokens

LAST_SECOND, TOO_LATE = "2024-05-23T10:18:04Z", "2024-05-23T10:18:05Z"
RISK = AGENT | {"roles": ["support", "risk"]}


def test_a_change_is_allowed_until_the_last_second_of_the_policys_hours(desk):
    allowed = decide(desk, "address_change", 1, LAST_SECOND)
    assert (allowed["outcome"], allowed["simulated"]) == ("allowed", True) and allowed["reason"]
    assert [(p["name"], p["value"], p["version"]) for p in allowed["policies"]] == [
        ("address_change_hours", 24, "2024-01-01")
    ]
    assert {(f["id"], f["field"], f["value"], f["source"]) for f in allowed["evidence"]} == {
        ("Shipment:s1", "status", "assigned", "shipments"),
        ("Shipment:s1", "assigned_at", "2024-05-22T10:18:05Z", "shipments"),
    }
    assert decide(desk, "address_change", 1, TOO_LATE)["outcome"] == "blocked"
    today = decide(desk, "address_change", 1)
    assert (today["outcome"], today["simulated"]) == ("blocked", False)


def test_a_live_event_blocks_at_once_and_outlasts_an_erasure_with_unbuilt_rules(desk, tmp_path):
    site = desk.copy(tmp_path / "desk")
    event = {"id": "e1", "entity": "Shipment:s1", "at": "2024-05-22T13:00:00Z", "set": {"status": "in_transit"}}
    assert site.send(event, roles="support", depot="north") == ["applied"]

    def check():
        verdict = decide(site, "address_change", 1, LAST_SECOND)
        assert (verdict["outcome"], verdict["reason"]) == ("blocked", "Already on its way")
        assert verdict["evidence"][0]["live"]
        assert "Already on its way" in site.fragments("Order:1", **AGENT)["decision:address_change/Order:1"]["text"]
        assert decide(site, "address_change", 1, "2024-05-22T12:59:59Z")["outcome"] == "allowed"

    check()
    site.edit("packhouse.yml", "shipment.status == 'in_transit'", "shipment.colour == 'red'")
    assert site.cli("erase", "Shipment:s3b", "--yes").exit_code == 0
    check()


def test_simulating_needs_its_scope_in_a_decision_and_in_a_pack(desk):
    plain = AGENT | {"scope": "other"}
    assert post(desk, "address_change", {"entity": "Order:1", "as_of": LAST_SECOND}, **plain).status_code == 403
    assert post(desk, f"address_change?as_of={LAST_SECOND}", {"entity": "Order:1"}, **plain).status_code == 400
    assert "decision" not in desk.text("Order:1", {"as_of": LAST_SECOND}, **plain)
    data = desk.fragments("Order:1", {"as_of": LAST_SECOND}, **AGENT)["decision:address_change/Order:1"]["data"]
    assert (data["outcome"], data["simulated"]) == ("allowed", True)


@pytest.mark.parametrize("order", [2, 3, 5, 6, 7])
def test_an_empty_field_or_an_ambiguous_or_absent_neighbour_gives_the_unknown_outcome(desk, order):
    assert decide(desk, "address_change", order, LAST_SECOND)["outcome"] == "escalate"


def test_a_caller_who_may_not_see_every_shipment_gets_the_same_answer_whichever_there_are(desk):
    alone, hidden, missing, beside_a_hidden_one = (
        decide(desk, "address_change", order, LAST_SECOND, **NORTH) | {"entity": ""} for order in (1, 4, 5, 6)
    )
    assert alone == hidden == missing == beside_a_hidden_one
    assert (alone["outcome"], alone["evidence"]) == ("escalate", [])
    assert decide(desk, "address_change", 4, LAST_SECOND)["outcome"] == "allowed"


def test_the_size_of_a_list_of_one_role_is_one(desk):
    assert decide(desk, "busy", roles=["engineer"])["outcome"] == "allowed"
    assert decide(desk, "busy", roles=["a", "b", "c"])["outcome"] == "blocked"


def test_hidden_entities_and_decisions_answer_like_missing_ones(desk):
    def answer(name, entity, **claims):
        response = post(desk, name, {"entity": entity}, **claims)
        return response.status_code, response.json["detail"]

    assert answer("screening", "Order:1", roles="x") == answer("screening", "Order:99", roles="x")
    assert answer("audit", None, roles="x") == answer("zzzzz", None, roles="x")
    assert answer("audit", None, roles="x")[0] == 404
    assert answer("screening", "Customer:ann", **AGENT)[0] == answer("screening", None, **AGENT)[0] == 400
    assert decide(desk, "audit", roles="audit")["outcome"] == "allowed"


def test_a_restricted_field_is_unknown_whether_or_not_it_is_empty(desk):
    assert [decide(desk, "screening", n, **RISK)["outcome"] for n in (1, 2, 3)] == ["allowed", "blocked", "allowed"]
    verdicts = [decide(desk, "screening", n, BUILT_AT) | {"entity": ""} for n in (1, 2, 3)]
    assert verdicts[0] == verdicts[1] == verdicts[2]
    assert (verdicts[0]["outcome"], verdicts[0]["evidence"], verdicts[0]["policies"]) == ("unknown", [], [])


@pytest.mark.parametrize(
    ("order", "as_of", "days"),
    [
        (1, "2024-05-31T23:59:59Z", 14),
        (1, "2024-06-01", 21),
        (2, "2024-07-31", 30),  # more specific, though the general one is later
        (2, "2024-08-01", 21),
        (3, "2024-07-31", 60),
        (4, "2024-07-31", None),  # its tier is empty
    ],
)
def test_the_most_specific_version_in_force_wins_and_then_the_latest(desk, order, as_of, days):
    verdict = decide(desk, "late_return", order, as_of, {"days": 21})
    assert [policy["value"] for policy in verdict["policies"]] == ([days] if days else [])
    assert verdict["outcome"] == ("unknown" if days is None else "allowed" if days >= 21 else "blocked")
    shown = desk.fragments(f"Order:{order}", {"as_of": as_of}, **AGENT)
    assert [f["data"]["value"] for name, f in shown.items() if "return_days" in name] == ([days] if days else [])


def test_a_scope_on_a_restricted_column_does_not_give_it_away(desk):
    claims = AGENT | {"roles": "support"}
    for order in (1, 2):
        assert decide(desk, "late_return", order, "2024-07-01", {"days": 1}, **claims)["outcome"] == "unknown"
        assert "return_days" not in desk.text(f"Order:{order}", {"as_of": "2024-07-01"}, **claims)


def test_an_expired_policy_gives_the_unknown_outcome_and_evidence_is_masked(desk):
    verdict = decide(desk, "goodwill", 1, "2024-05-31T23:59:59Z")
    assert verdict["outcome"] == "allowed" and "ann@example.com" not in str(verdict)
    assert {"id": "Region:us", "field": "税率", "value": 0.1}.items() <= verdict["evidence"][1].items()
    assert decide(desk, "goodwill", 3, "2024-05-31")["outcome"] == "blocked"
    expired = decide(desk, "goodwill", 1, "2024-06-01")
    assert (expired["outcome"], expired["reason"]) == ("unknown", "Not available: policy.voucher")


def test_a_pack_shows_its_decisions_and_the_policies_that_constrain_its_entities(desk):
    shown = desk.fragments("Order:1", **AGENT)
    policy = shown["policy:address_change_hours@2024-01-01"]
    assert policy["via"] == [{"relation": "CONSTRAINS", "from": policy["id"], "to": "Shipment:s1"}]
    assert shown["decision:address_change/Order:1"]["data"]["outcome"] == "blocked"
    assert shown["decision:late_return/Order:1"]["data"] == {"name": "late_return", "outcome": None, "inputs": ["days"]}
    assert not [name for name in shown if "margin_floor" in name or "voucher" in name or "taxi" in name]
    assert "policy:margin_floor@1" in desk.fragments("Order:1", **RISK)


@pytest.mark.parametrize(
    ("roles", "amount", "outcome"),
    [
        ("engineer", 75, "allow"),
        (["engineer", "mentor"], 74.99, "allow"),
        ("engineer", 75.01, "needs_approval"),
        ("vp", 1_000_000, "allow"),
        ("vp", 1_000_001, "deny"),
        *(("intern", amount, "deny") for amount in (10, 0, -5, None)),
        *(("engineer", amount, "deny") for amount in (-5, None, "10", True, [10], 10**400)),
        (["engineer", "vp"], 100, "deny"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_dinner_is_allowed_up_to_the_cap_of_the_role(desk, roles, amount, outcome):
    assert decide(desk, "dinner", inputs={"amount": amount}, roles=roles)["outcome"] == outcome


_ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(amount=st.recursive(_ATOMS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5))
def test_whatever_the_input_only_a_number_within_the_cap_is_allowed(desk, amount):
    number = type(amount) in (int, float) and amount >= 0
    expected = "deny" if not number else "allow" if amount <= 75 else "needs_approval"
    assert decide(desk, "dinner", inputs={"amount": amount}, roles="engineer")["outcome"] == expected
    assert decide(desk, "dinner", inputs={"amount": amount}, roles="intern")["outcome"] == "deny"


@pytest.mark.parametrize(
    ("inputs", "outcome"),
    [
        ({"to": "fr"}, "allowed"),
        ({"to": "fr", "parcel": {"kg": 31}}, "blocked"),
        ({"to": "kp"}, "blocked"),
        ({"to": ""}, "unknown"),
        ({"to": ["kp"]}, "unknown"),
        ({"to": 408}, "unknown"),
        ({"to": "fr", "parcel": "31 kg"}, "unknown"),
        ({"to": "fr", "parcel": 10**400}, "unknown"),
        ({"to": "fr", "parcel": {"kg": 10**400}}, "unknown"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_empty_or_mistyped_input_does_not_slip_past_a_rule_that_blocks(desk, inputs, outcome):
    assert decide(desk, "export", inputs=inputs)["outcome"] == outcome


def test_a_pack_does_not_allow_what_an_optional_input_could_block(desk):
    shown = desk.fragments("Region:eu", **AGENT)["decision:discount/Region:eu"]["data"]
    assert shown == {"name": "discount", "outcome": None, "inputs": ["percent"]}
    assert post(desk, "discount", {"entity": "Region:eu"}, **AGENT).json["outcome"] == "allowed"


@pytest.mark.parametrize("value", ["1e" + "9" * 20, "[" * 5000, "\udcff"], ids=["range", "depth", "bytes"])
def test_an_unreadable_input_is_a_usage_error(desk, value):
    assert desk.cli("decide", "dinner", "--input", f"amount={value}").exit_code == 2


def test_an_inference_is_shown_as_one_and_only_to_who_may_see_its_inputs(desk):
    assert not [name for name in desk.fragments("Order:1", **RISK) if name.startswith("inference:")]
    shown = desk.fragments("Order:2", **RISK)
    risk = shown["inference:risk/Order:2"]
    assert risk["data"] == {"name": "risk", "value": "high", "confidence": 0.87, "inferred": True}
    assert (risk["trust"], risk["via"][0]["relation"]) == ("inferred", "INFERS")
    assert "inferred, not a fact: fraud=likely with confidence 0.99" in shown["inference:fraud/Order:2"]["text"]
    assert "fraud" not in desk.text("Order:2", **AGENT)


def test_an_outside_audience_gets_nothing_inferred_or_extracted_nor_what_hangs_from_it(desk):
    inside, outside = (desk.fragments("Order:2", query, **AGENT) for query in (None, {"audience": "outside"}))
    assert {"Customer:bo", "Region:us", "inference:risk/Order:2"} <= inside.keys() - outside.keys()
    assert "Shipment:s2" in outside and {found["trust"] for found in outside.values()} == {"reviewed", "entered"}
    assert {f["trust"] for f in desk.fragments("Order:2", {"audience": "press"}, **AGENT).values()} == {"reviewed"}
    assert desk.get("Customer:bo", {"audience": "outside"}, **AGENT).status_code == 422
    assert desk.get("Order:2", {"audience": "outsde"}, **AGENT).status_code == 400


@given(budget=st.integers(60, 600))
def test_budgets_and_counts_hold_with_rulings_in_the_pack(desk, budget):
    text, body = desk.text("Order:2", {"budget": budget}, **RISK), desk.get("Order:2", {"budget": budget}, **RISK).json
    assert count_tokens(text) == body["tokens"] <= budget


def test_the_example_shop_decides_on_the_command_line(built_shop):
    arguments = ["decide", "address_change", "Order:1072", "--claim", "roles=support"]
    simulated = [*arguments, "--claim", "scope=decisions:simulate", "--as-of", "2025-06-30T12:00:00Z"]
    assert built_shop.json(*simulated)["outcome"] == "allowed"
    assert built_shop.cli(*arguments).stdout.startswith("blocked: The window for changes has closed\n  policy:")
    customer = next(
        name for name in built_shop.fragments("Order:1072", roles="support") if name.startswith("Customer:")
    )
    own = built_shop.json(*arguments[:3], "--claim", f"customer_id={customer.partition(':')[2]}")
    assert (own["outcome"], own["reason"]) == ("blocked", "The window for changes has closed")
    dinner = built_shop.json("decide", "dinner", "--claim", "roles=engineer", "--input", "amount=80")
    assert (dinner["outcome"], dinner["reason"]) == ("needs_approval", "A director must approve")
    pack = ["pack", "Order:1072", "--claim", "roles=support"]
    assert "risk=raised" in built_shop.cli(*pack).stdout
    assert "risk=" not in built_shop.cli(*pack, "--audience", "outside").stdout
