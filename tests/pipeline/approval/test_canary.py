"""A policy and a collection, each changed for a share of the callers."""

import asyncio
import itertools

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client as McpClient
from msgspec.structs import replace

from packhouse.core import access_rules
from packhouse.mcp.tools import create_server
from packhouse.reader import Caller, Reader
from packhouse.release import manifest as stored
from packhouse.release.canary_groups import CANARY, CONTROL, group_of
from packhouse.release.manifest import Canary
from tests.pipeline.approval.test_approval import RULES
from tests.serving.callers import agent, refused
from tests.support import holds, until

pytestmark = pytest.mark.slow  # most of these build several times

OLD = {"days": "five", "most": 35, "refund": "blocked", "documents": {"refunds.md", "配送.md"}}
NEW = {"days": "six", "most": 45, "refund": "allowed", "documents": {"refunds.md", "giraffes.md"}}


def live(site):
    state = site.state
    return stored.read_manifest(state, stored.require_pointer(state).release)


def member(site, group):
    """The workspace's seed is random, so its members are looked for."""
    manifest, callers = live(site), ({"iss": "packhouse", "sub": f"u{n}"} for n in itertools.count())
    return next(claims["sub"] for claims in callers if group_of(manifest, claims) == {group})


def seen(site, sub):
    """What each way in gives. They must agree, and none may hold both versions."""
    client = agent(site, sub=sub)
    pack, asked = client.pack_text("Order:4"), client.ask_text("how long does a refund take?")
    texts = [pack.text, asked.text, client.replay(pack.trace).text, client.replay(asked.trace).text]
    texts += [client.search("refund")[0].text, client.expand("doc:handbook/refunds.md#cards").fragments[0].text]
    (days,) = {tuple(word for word in ("five", "six") if f"takes {word} days" in text) for text in texts}
    verdict = client.decide("refund", "Order:4")
    (most,) = [policy["value"] for policy in verdict.policies]
    assert f"policy most={most} " in pack.text and f"decision refund={verdict.outcome} " in pack.text
    assert f"most={most} " in client.expand("policy:most@1").fragments[0].text
    documents = {hit.document for hit in client.search("refund giraffes 收货地址")}
    return {"days": " ".join(days), "most": most, "refund": verdict.outcome, "documents": documents}


@pytest.fixture(scope="module")
def running(built_store, tmp_path_factory):
    site = built_store.copy(tmp_path_factory.mktemp("canary"))
    for text in ("path: handbook", "path: internal", "items.csv"):
        site.edit("packhouse.yml", text, f"{text}, refresh: cold")
    site.edit("packhouse.yml", "name: store", RULES)
    site.build()
    site.before = agent(site).pack("Order:4").fragments
    site.edit("packhouse.yml", "value: 35", "value: 45")
    site.edit("handbook/refunds.md", "five days", "six days")
    site.edit("internal/notes.txt", "zebra", "quagga")
    site.edit("items.csv", "tea", "coffee")
    site.write({"handbook/giraffes.md": "# Giraffes\nGiraffes ship free.\n"})
    (site.root / "handbook/配送.md").unlink()
    site.shown = site.cli("approve", "--canary", "1", "--yes").stdout
    site.chosen, site.other = member(site, CANARY), member(site, CONTROL)
    return site


@pytest.fixture(scope="module")
def asked(running, tmp_path_factory):
    """Asking writes to the journal, and `running` must stay as it is for the tests that copy it."""
    site = running.copy(tmp_path_factory.mktemp("asked"))
    vars(site).update({name: getattr(running, name) for name in ("before", "shown", "chosen", "other")})
    return site


def test_each_group_gets_its_own_version_on_every_way_in(asked):
    assert "refund: blocked -> allowed for 1 of 5: Order:4" in asked.shown and "coffee" not in asked.shown
    assert (seen(asked, asked.chosen), seen(asked, asked.other)) == (NEW, OLD)
    for sub, outcome in ((asked.chosen, "allowed"), (asked.other, "blocked")):
        claims = ["--claim=roles=support", f"--claim=sub={sub}"]
        assert asked.json("decide", "refund", "Order:4", *claims)["outcome"] == outcome


def test_mcp_gives_each_group_its_own_version(asked):
    async def ask(sub):
        caller = Caller({"sub": sub, "roles": "support"})
        async with McpClient(create_server(Reader(asked.root), lambda: caller)) as mcp:
            return (await mcp.call_tool("get_pack", {"id": "Order:4"})).content[0].text

    for sub, version in ((asked.chosen, NEW), (asked.other, OLD)):
        text = asyncio.run(ask(sub))
        assert f"takes {version['days']} days" in text and f"most={version['most']} " in text


def test_the_rest_get_the_very_packs_that_they_had(asked):
    after = agent(asked, sub=asked.other).pack("Order:4").fragments
    assert live(asked).counts["passages"] == 5
    assert [(one.id, one.text) for one in after] == [(one.id, one.text) for one in asked.before]


def test_a_canary_widens_no_access_and_no_claim_gets_into_it(asked):
    assert not agent(asked, sub=asked.chosen).search("quagga zebra")
    for sub, word in ((asked.chosen, "quagga"), (asked.other, "zebra")):
        (hit,) = agent(asked, sub=sub, clearance="INTERNAL").search("quagga zebra")
        assert word in hit.text
    with refused(404):
        agent(asked, sub=asked.other, canary=True, roles=["support", CANARY]).expand("doc:handbook/giraffes.md")


@given(st.dictionaries(st.sampled_from([CANARY, CONTROL, "scope", ""]), st.sampled_from([CANARY, "", True, [CANARY]])))
def test_no_token_holds_a_groups_label(claims):
    assert access_rules.labels_of(claims, [CANARY, CONTROL]).isdisjoint({CANARY, CONTROL})


def test_the_share_is_the_one_asked_for_and_raising_it_moves_nobody_out(built_store):
    manifest = live(built_store)

    def members(percent, **token):
        tried = replace(manifest, canary=Canary(percent, {}, 0, "a seed", ""))
        return {n for n in range(10_000) if CANARY in group_of(tried, {"iss": "idp", "sub": f"u{n}", **token})}

    few, more = members(1), members(10)
    assert 70 <= len(few) <= 130 and 900 <= len(more) <= 1100 and few < more
    assert members(1, exp=7, roles=["new"], scope="events:write") == few
    assert group_of(manifest, {"sub": "u1"}) == set()


def test_the_command_and_the_report_compare_the_groups(running, tmp_path):
    site = running.copy(tmp_path)
    for sub, rating in ((running.chosen, 1), (running.other, 5)):
        client = agent(site, sub=sub)
        client.feedback(client.pack("Order:4").trace, rating=rating)
        client.decide("refund", "Order:4")
    until(lambda: len(site.json("canary")["measures"]) == 5)  # decisions are logged behind the answer
    compared = {one["name"]: (one["canary"], one["control"]) for one in site.json("canary")["measures"]}
    assert compared["refund gave allowed"][1]["hits"] == 0 < compared["refund gave allowed"][0]["hits"]
    assert compared["Poor answers"] == ({"hits": 1, "trials": 1}, {"hits": 0, "trials": 1})
    page = BeautifulSoup((site.root / site.json("report")["report"]).read_text(), "html.parser")
    rows = [[cell.get_text() for cell in row.select("td")] for row in page.select("#canary tr")]
    assert ["Answers rated 4 or 5", "0.0% (0 of 1)", "100.0% (1 of 1)"] in rows


@pytest.mark.parametrize(
    ("command", "said"),
    [(f"approve --canary={share}", "above 0 and below 100") for share in ("0", "100", "-1", "nan", "some")]
    + [(f"canary {action}", "approve --canary 1") for action in ("show", "promote", "withdraw")],
)
def test_a_wrong_share_and_a_canary_that_is_not_there_are_refused(built_store, command, said):
    result = built_store.cli(*command.split())
    assert result.exit_code == 2 and said in result.stderr


@pytest.mark.services
def test_elasticsearch_gives_each_group_its_own_version(running, proxy, tmp_path):
    site = running.copy(tmp_path)
    site.configure(f"elasticsearch: {{url: '{proxy.url}', timeout: 60s, prefix: canary}}\n")
    assert not [one for one in site.build().warnings if "Elasticsearch" in one]
    assert (seen(site, running.chosen), seen(site, running.other)) == (NEW, OLD)
    assert agent(site).ask("refund").status == "ok" and proxy.sent("_msearch")


def test_it_outlasts_builds_rollbacks_and_erasures_and_stays_withdrawn(running, tmp_path):
    site, chosen, other = running.copy(tmp_path), running.chosen, running.other
    site.edit("orders.csv", "new,50", "new,51")
    assert site.build().published
    assert site.json("rollback")["release"] == "r000003"
    assert (seen(site, chosen), seen(site, other)) == (NEW, OLD)
    site.json("rollback")
    assert seen(site, chosen) == OLD
    site.json("rollback", "latest")

    site.json("erase", "doc:handbook/giraffes.md", "--yes")
    assert (seen(site, chosen), seen(site, other)) == (NEW | {"documents": {"refunds.md"}}, OLD)
    assert not holds(site.state.folder, "ship free")

    with_it = live(site).id
    site.json("canary", "withdraw")
    assert seen(site, chosen) == OLD
    site.json("rollback", with_it)
    assert seen(site, chosen) == OLD


def test_only_what_was_tried_is_promoted_and_a_rollback_undoes_it(running, tmp_path):
    site = running.copy(tmp_path)
    site.edit("internal/notes.txt", "quagga", "okapi")
    assert set(site.json("canary", "promote")["waiting"]) == {"internal", "items"}
    assert (live(site).canary, seen(site, running.other)) == (None, NEW)
    assert "zebra" in agent(site, sub=running.chosen, clearance="INTERNAL").search("zebra quagga okapi")[0].text
    site.json("rollback")
    assert seen(site, running.chosen) == OLD
    site.json("rollback", "latest")
    assert seen(site, running.other) == NEW


def test_the_gates_hold_for_the_canarys_callers_and_a_refusal_takes_the_approval_back(running, tmp_path):
    site = running.copy(tmp_path)
    site.json("canary", "withdraw")
    assert site.cli("approve", "items", "--canary=1", "--yes").exit_code == 2
    site.write({"questions.yml": "- {query: 可以修改收货地址吗, expected: ['doc:handbook/配送.md']}\n"})
    site.edit("packhouse.yml", "decisions:", "gates: {questions: questions.yml}\ndecisions:")
    result = site.cli("approve", "handbook", "--canary=1", "--yes")
    assert result.exit_code == 1 and "lacks doc:handbook/配送.md in the canary" in result.stderr
    # An expectation that is changed along with a policy stops no other data while that waits.
    expected = "{decision: refund, entity: 'Order:4', claims: {roles: support}, outcome: allowed}"
    site.edit("packhouse.yml", "gates: {", f"gates: {{decisions: [{expected}], ")
    assert site.build().published and live(site).canary is None


def test_tightened_access_reaches_both_groups_at_once_and_outlasts_a_rollback(running, tmp_path):
    site = running.copy(tmp_path)
    site.edit("packhouse.yml", "constrains: Order", "constrains: Order, access: {any: ['roles:boss']}")
    site.edit("packhouse.yml", "clearance:INTERNAL", "roles:boss")
    site.build()
    site.json("rollback", live(running).id)
    for sub, word, most in ((running.chosen, "quagga", 45), (running.other, "zebra", 35)):
        before, boss = agent(site, sub=sub, clearance="INTERNAL"), agent(site, sub=sub, roles=["support", "boss"])
        assert not before.search("quagga zebra") and "policy most" not in before.pack_text("Order:4").text
        assert word in boss.search("quagga zebra")[0].text and f"most={most} " in boss.pack_text("Order:4").text
