"""Checking answers against the example shop. Run with -s to see precision and recall."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from packhouse.reader import Caller, Reader
from packhouse.verify import verify
from tests.verify.packs import STAFF, pack_for

ANSWERS = YAML(typ="safe").load(Path(__file__).with_name("answers.yml"))


@pytest.fixture(scope="module")
def check(built_shop):
    release = Reader(built_shop.root).release()

    def flags(anchor, answer, question="", caller=STAFF):
        return verify(pack_for(release, anchor, caller), answer, release, question).flags

    return flags


@pytest.mark.parametrize(
    ("part", "least_precision", "least_recall"), [("tuning", 0.95, 0.95), ("held_out", 0.95, 0.85)]
)
def test_precision_and_recall(check, part, least_precision, least_recall):
    rows = [(anchor, *row) for anchor, own in ANSWERS[part].items() for row in own]
    false_alarms = [(right, flags) for anchor, asked, right, _, _ in rows if (flags := check(anchor, right, asked))]
    flagged = {wrong: [flag.kind for flag in check(anchor, wrong, asked)] for anchor, asked, *_, wrong in rows}
    missed = [wrong for *_, wrong in rows if not flagged[wrong]]
    caught = len(rows) - len(missed)
    precision, recall = caught / (caught + len(false_alarms)), caught / len(rows)
    print(f"\n{part}: {len(rows)} pairs, {precision=:.3f}, {recall=:.3f}", *false_alarms, *missed, sep="\n")
    assert precision >= least_precision and recall >= least_recall


def test_a_hidden_entity_is_flagged_exactly_like_a_made_up_one(check):
    customer = Caller({"customer_id": "C02"})

    def flags(text):
        return [(flag.kind, flag.detail) for flag in check("Order:1072", text, caller=customer)]

    assert flags("See Order:1001, SH-5001 and order 1002.") == flags("See Order:9001, SH-9001 and order 9002.") != []
    assert flags("这是白鹭茶室的订单") == flags("这是黑鹭茶室的订单")
    assert flags("Call +44 7700 900100.") == flags("Call +44 7700 900555.")


_PIECES = ["[", "]", "1", "99", "0000", ".", ",", ":", "-", "/", " ", "年", "月", "日", "万", "十", "%", "May", "days"]
_CLAIMS = ["orders", "latest", "total", " not ", "paid", "1072", "teapot", "最高", "个订单", "over ", "K", "half a"]


@given(
    text=st.lists(st.sampled_from([*_PIECES, "Order:", "=", "９", "٣", "ſix", "ago", "\n", *_CLAIMS]) | st.text()).map(
        "".join
    )
)
def test_any_text_can_be_checked_and_a_false_citation_in_it_is_found(check, text):
    assert "[777]" in [flag.text for flag in check("Order:1072", f"{text} [777]", text)]


def test_a_rate_is_no_period_and_needing_no_approval_is_not_holding_back(check):
    assert check("impact Service:AuthService-v1", "It serves 190 or 58 requests per second.")[0].text == "190"
    assert check("impact Service:AuthService-v1", "It serves 58 requests per second.") == []
    assert [flag.kind for flag in check("Order:1072", "It needs no approval.", "A dinner of 300?")] == ["limit"]


@pytest.mark.parametrize("name", ["Ana McDonald", "Thomas Schröder", "Émile Fernández", "Minh Nguyễn"])
def test_a_name_is_read_to_its_end(check, name):
    assert check("Order:1072", f"I will tell {name}.", f"Can you tell {name}?") == []
    assert [flag.text for flag in check("Order:1072", f"I will tell {name}.")] == [name]


def test_the_command_fails_when_something_is_flagged(built_shop):
    def run(answer):
        return built_shop.cli("verify", "Order:1072", answer, "--claim", "roles=support")

    assert run("The total is 575 [1].").exit_code == 0
    assert (wrong := run("The total is 576 [1].")).exit_code == 1 and "576" in wrong.stdout
