"""Checking each claim against its own entity, passage or query, on two unlike workspaces."""

from functools import cache
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from packhouse.packs.assemble import entity_pack
from packhouse.reader import Caller, Reader
from packhouse.verify import verify
from tests.support import event
from tests.verify.packs import STAFF, pack_for

KNOWN_MISSES = {
    "Fragile goods are insured at a rate of 1%.",
    "You have a month from booking to claim for damage.",
    "A claim for loss can be filed at any time.",
    "Kestrel does not repair or replace a faulty appliance.",
    "Finance books the return before the money arrives.",
}
PAIRS = [
    (workspace, subject, *row[:2])
    for name in ("claims", "varied", "everyday", "prose", "reworded")
    for workspace, packs in YAML(typ="safe").load(Path(__file__).with_name(f"{name}.yml")).items()
    for subject, rows in packs.items()
    for row in rows
]


@pytest.fixture(scope="module")
def check(built_shop, freight):
    releases = {"shop": Reader(built_shop.root).release(), "freight": Reader(freight.root).release()}
    pack = cache(lambda workspace, subject: pack_for(releases[workspace], subject))

    def report(subject, answer, workspace="freight", caller=STAFF):
        own = pack(workspace, subject) if caller is STAFF else pack_for(releases[workspace], subject, caller)
        return verify(own, answer, releases[workspace], subject if subject.endswith("?") else "")

    return report


@pytest.mark.parametrize(("workspace", "subject", "right", "wrong"), PAIRS, ids=range(len(PAIRS)))
def test_the_right_answer_passes_and_the_wrong_one_is_flagged(check, workspace, subject, right, wrong):
    assert check(subject, right, workspace).flags == []
    assert check(subject, wrong, workspace).ok == (wrong in KNOWN_MISSES)


def test_each_sentence_gets_a_verdict_and_courtesies_get_none(check):
    answer = "Hello! It is a gold client. It has 10 shipments. They love sailing. Can I do anything else for you today?"
    report = check("Client:K1", answer)
    assert [(one.text, one.verdict, one.checked_against) for one in report.sentences] == [
        ("It is a gold client.", "supported", ["Client:K1 tier"]),
        ("It has 10 shipments.", "contradicted", ["query: count of Shipment where BOOKED_BY.id in Client:K1"]),
        ("They love sailing.", "unchecked", []),
    ]
    assert not report.ok and report.flags[0].detail.endswith("is 30.")


@pytest.mark.parametrize(
    "answer",
    ["It is a gold client, so its owner is pleased.", "It is a famous gold client.", "很抱歉，对方喜欢帆船运动。"],
)
def test_a_sentence_is_supported_only_if_all_of_it_is(check, answer):
    report = check("Client:K1", answer)
    assert report.ok and [one.verdict for one in report.sentences] == ["unchecked"]


def test_counts_and_the_latest_are_of_what_the_caller_may_see(check):
    both_desks = Caller({"roles": ["support"], "desk": ["sea", "air"]})
    answer = "Redwood Mills has 31 shipments. The latest shipment is S-131."
    assert check("Client:K1", answer, caller=both_desks).ok
    hidden, made_up = check("Client:K1", answer), check("Client:K1", answer.replace("S-131", "S-931"))
    assert [(flag.kind, flag.detail) for flag in hidden.flags] == [(flag.kind, flag.detail) for flag in made_up.flags]
    assert [one.verdict for one in hidden.sentences] == ["contradicted", "contradicted"]


def test_a_trace_is_checked_at_its_own_time(freight, tmp_path):
    site, claims = freight.copy(tmp_path / "site"), {"roles": "support", "desk": "sea"}
    earlier = site.get("Client:K1", **claims).json["trace"]
    change = event("e1", "Invoice:INV-3", site.get("Client:K1", **claims).json["as_of"], set={"amount": 50})
    assert site.send(change) == ["applied"]
    later = site.get("Client:K1", **claims).json["trace"]

    def is_ok(trace, total):
        body = {"trace": trace, "answer": f"The invoices come to {total} in total."}
        return site.client.post("/v1/verify", json=body, headers=site.headers(**claims)).json["ok"]

    assert [is_ok(trace, total) for trace in (earlier, later) for total in (2450.75, 2050.5)] == [
        True,
        False,
        False,
        True,
    ]


def test_text_for_other_readers_may_not_rest_on_rows_outside_the_pack(freight):
    release = Reader(freight.root).release()
    pack = entity_pack(release, STAFF, "Client:K1", budget=300)
    assert verify(pack, "It has 30 shipments.", release).ok
    assert not verify(pack, "It has 30 shipments.", release, pack_only=True).ok


def test_a_sentence_too_long_to_check_does_not_pass(check):
    assert check("Client:K1", "30 " * 200).flags[0].detail.startswith("Not checked")
