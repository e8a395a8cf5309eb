"""Mistakes in rules stop the build and name their key."""

from datetime import UTC, datetime

import pytest

from packhouse.core.cel.evaluation import Failure, evaluate
from packhouse.core.cel.expressions import parse
from packhouse.core.cel.values import to_rule_value
from packhouse.errors import ConfigError
from packhouse.pipeline.compile.rule_types import check_rules
from packhouse.reader import Reader
from tests.decisions.desk import CONFIG
from tests.support import make_workspace

RULE = "shipment.status == 'in_transit'"


@pytest.fixture(scope="module")
def plan(desk):
    return Reader(desk.root).release().manifest.plan


def check(tmp_path, plan, old, new):
    assert old in CONFIG
    check_rules(make_workspace(tmp_path, CONFIG.replace(old, new, 1)).config, plan)


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("shipment.status == ", "not valid CEL"),
        ("shipmnt.status == 'x'", "Did you mean 'shipment'"),
        ("shipment.status == in_transit", "Text needs quotes"),
        ("policy.adress_change_hours > 1", "Did you mean 'address_change_hours'"),
        ("'status' in shipment", "name a field of shipment"),
        ("shipment.status", "must give a boolean"),
        ("entity.id == 1", "never equals a number"),
        ("entity.id in [1, 2]", "never equals a number"),
        ("shipment.assigned_at != 'today'", "never equals a text"),
        ("shipment.status != null", "Write has"),
        ("shipment.status == 'x' && shipment.assigned_at > 5", "does not take these kinds"),
        ("inputs.urgent || entity.amount > '5'", "does not take these kinds"),
        ("now < shipment.assigned_at + duration('2d')", "Durations take h"),
        ("shipment.status.shout() == 'X'", "no function 'shout'"),
        ("shipment.status.code == 'X'", "holds text values"),
        ("true ? entity.amount > 1 : entity.amount > 'x'", "does not take these kinds"),
        ("inputs.lines.all(line, line.price < 5 && entity.amount == 'x')", "never equals a text"),
        ("inputs.a + 1", "must give a boolean"),
        ("'kp' in policy.embargo && 408 in policy.embargo", "never equals a text"),
        ("entity.note.matches('(')", "always fails"),
        ("now.getHours('Mars/Base') > 1", "always fails"),
        ("entity.amount / 0 > 1", "divides by zero"),
        ("{'a': 1}.b == 1", "always fails"),
        ("entity.amount < 1e999", "above the limit"),
        ("entity.note.函数()", "no function '函数'"),
        ("has(1)", "takes a field"),
        (" + ".join(["entity.amount"] * 40) + " > 0", "nests over 32"),
    ],
)
def test_a_wrong_rule_is_named(tmp_path, plan, when, said):
    with pytest.raises(ConfigError, match=rf"decisions\.address_change\.rules\[0\]\.when: .*{said}"):
        check(tmp_path, plan, RULE, when)


@pytest.mark.parametrize(
    "when",
    [
        "entity.amount / 3 + 1 > inputs.a * 0.5 && inputs.b == 'x' && !inputs.c",
        "timestamp(inputs.at) < now - duration('1h30m') || int(entity.amount) % 2 == 0",
        "caller.groups.exists(g, g.startsWith('eu-')) && size(shipment.status) + 1 > 2",
        "inputs.lines.all(line, line.price < 5) ? has(inputs.why) : shipment.status in ['a', 'b']",
        "{'a': 1}[shipment.status] == 1 && 'entity.x' != 'policy.y' // shipment.nothing",
        "entity.amount / size(entity.note) % 2 > (inputs.a ? 1 : 2.5) - -now.getHours() && [1, 2.5][1 - 1] in [1]",
        "type(inputs.a) == string && inputs.b.exists(项, has(项.税) && 项.税 != null) && policy.embargo[0] == 'kp'",
        " || ".join(["entity.amount == 1"] * 150),
    ],
)
def test_a_right_rule_passes(tmp_path, plan, when):
    check(tmp_path, plan, RULE, when)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("value: 21, effective_from: 2024-06-01", "value: 21, effective_from: 2024-01-01", r"ties with policies\[1\]"),
        ("2024-01-15, scope: {tier: gold, region: eu}", "2024-02-01, scope: {region: eu}", r"ties with policies\[3\]"),
        ("value: 21,", "value: 21, access: {any: [roles:risk]},", r"take the place of policies\[1\]"),
        ("value: 30,", "value: 30, access: {all: [roles:support, a:b]},", r"take the place of policies\[1\]"),
        ("vp}, access: everyone", "vp}, access: {any: [roles:board]}", r"take the place of policies\[8\]"),
        ("expires_at: 2024-08-01", "expires_at: 2024-02-01", "later than"),
        ("{caller.roles: vp}", "{roles: vp}", "write caller.roles"),
        ("constrains: Shipment", "constrains: Parcel", "no entity type 'Parcel'"),
        ("{shipment: SHIPPED_AS}", "{shipment: LIVES_IN}", r"with\.shipment"),
        ("    with: {customer: PLACED_BY}\n", "", "names columns of Customer"),
        ("outcome: allow}", "outcome: maybe}", "'maybe' is not allowed"),
        ("confidence: 0.87", "confidence: 87", "from 0 to 1"),
        ("unknown: escalate", "unknown: allowed", "would be allowed more"),
        ("value: 21,", "value: soon,", "another version of return_days is a number"),
        ("value: 0.2,", "value: '0.2',", "does not take these kinds"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, plan, old, new, said):
    with pytest.raises(ConfigError, match=said):
        check(tmp_path, plan, old, new)


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ("access: everyone, expires_at: 2025-01-01", "effective_from: 2025-01-01"),
        ("access: everyone", "scope: {caller.roles: support}"),
        ("access: everyone, scope: {tier: basic}", "scope: {tier: gold}"),
        ("access: {any: [clearance:SECRET]}", "access: {any: [clearance:INTERNAL]}, effective_from: 2025-01-01"),
    ],
)
def test_versions_may_differ_in_access_where_no_caller_is_judged_by_a_hidden_one(tmp_path, loser, winner):
    versions = "".join(f"  - {{name: cap, value: 1, constrains: Customer, {own}}}\n" for own in (loser, winner))
    config = CONFIG.replace("policies:\n", f"policies:\n{versions}")
    config = config.replace("access:\n", "access:\n  clearances: [INTERNAL, SECRET]\n")
    assert [policy.name for policy in make_workspace(tmp_path, config).config.policies[:2]] == ["cap", "cap"]


def test_a_column_that_the_source_lacks_stops_the_build(desk, tmp_path):
    site = desk.copy(tmp_path / "desk")
    site.edit("packhouse.yml", RULE, "shipment.staus == 'x'")
    result = site.cli("build")
    assert result.exit_code and "decisions.address_change.rules[0].when" in result.stderr and "staus" in result.stderr


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("inputs.x / 2 == 2.5", 5, True),
        ("inputs.x * 2 == 5", 2.5, True),
        ("inputs.x + 0.2 <= 0.3", 0.1, True),
        ("3.3 >= (inputs.x * 3) && inputs.x * 3 == 3.3", 1.1, True),
        ("3.3 in [inputs.x * 3] && inputs.x * 3 in [inputs.x * 3]", 1.1, True),
        ("inputs.x - 1000000 >= 0.1", 1000000.1, True),
        ("inputs.x + 0.2 > 900000000.3", 900000000.1, False),
        ("inputs.x + 0.2 > 0.3", 0.10000001, True),
        ("now - now < duration('1h') && now < now + duration(string(inputs.x) + 'h')", 1, True),
        ("inputs.x + 1 > 2", "5", Failure),
        ("inputs.x == 9007199254740993", 9007199254740992, False),
        ("inputs.x != 5", "5", Failure),
        ("inputs.x <= '75'", "1000", Failure),
        ("inputs.x <= 'b'", "a", True),
        ("!(inputs.x in [5, 6])", "5", Failure),
        ("inputs.x == -5", "-5", Failure),
        ("(inputs.x) == 2 + 3", "5", Failure),
        ("inputs.x == 2 + 3 ? 1 < 2 == true : false", 5, True),
        ("inputs.x in [-1, 5]", "5", Failure),
        ("inputs.x != now", "2024", Failure),
        ("inputs.x == [5]", ["5"], Failure),
        ("inputs.x == [{'a': 1}]", [{"a": 1}], True),
        ("inputs.x == [{'a': 1}]", [{"a": True}], Failure),
        ("5 in inputs.x", ["5"], Failure),
        ("5 in inputs.x", [6, 5], True),
        ("5 in inputs.x", [], False),
        ("'a' in inputs.x", {"a": 1}, True),
        ("inputs.x.exists(line, line.code == 5)", [{"code": "5"}], Failure),
        ("inputs.x.exists(line, line.code == 5)", [{"code": 4}, {"code": 5}], True),
        ("inputs.x.exists(code, code == 'a')", [None], Failure),
        ("inputs.x.all(code, code != null)", ["a"], True),
        ("type(inputs.x) == string || inputs.x == '=='", 1, Failure),
        ("type(inputs.x) == string", "a", True),
        ("inputs.x == 5 || true", "5", True),
        ("inputs.x != 'a'", None, Failure),
        ("inputs.x > 1 || true", None, True),
        ("inputs.x > 1 || false", None, Failure),
    ],
)
def test_numbers_mix_and_a_missing_or_mistyped_value_settles_nothing(text, value, expected):
    result = evaluate(parse(text, ["inputs"]), lambda _: to_rule_value(value), datetime.now(UTC))
    assert (Failure if isinstance(result, Failure) else result) is expected
