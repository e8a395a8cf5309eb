import json
import random
from pathlib import Path

import pytest

from packhouse.pipeline.upkeep.agent_state import delete_expired
from packhouse.reader import Reader
from tests.serving.callers import agent, days_later, refused, token
from tests.support import Site, count_tokens, event

QUESTIONS = [
    "has finance booked last month's return to Kestrel?",
    "can I still change the address of order 1072?",
    "能改地址吗",
    "what is the refund policy?",
    "What breaks if we retire AuthService-v1 this weekend?",
    "how do I bake bread",
    "thanks",
]
BOTH = ["support", "engineer"]


def rows(site, query):
    return Reader(site.root).release().journal.query(query)


def test_every_kind_of_pack_replays_exactly_on_another_worker_after_live_changes(shop):
    ann, served = agent(shop, roles=BOTH), []
    assert shop.send(event("e1", "Order:1072", set={"total": 600})) == ["applied"]
    for options in ({}, {"budget": 200}, {"budget": 700, "audience": "outside"}, {"identity": True}):
        served += [ann.ask_text(question, **options) for question in QUESTIONS]
        served += [ann.pack_text("Order:1072", **options), ann.pack_text("Order:1060", as_of="2025-06-30", **options)]
    for path in ("/v1/impact/Service/AuthService-v1?max_hops=1&", "/v1/expand?id=doc:policies/delivery.md&"):
        response = shop.client.get(path + "format=text", headers=shop.headers(sub="ann", roles=BOTH))
        served.append(type(served[0])(response.text, response.headers["Packhouse-Trace"]))
    later = event("e2", "Order:1072", set={"total": 700}), event("e3", "Shipment:SH-5072", set={"status": "in_transit"})
    assert shop.send(*later) == ["applied"] * 2
    elsewhere = agent(Site(shop.root), roles=BOTH)
    for one in served:
        replayed = elsewhere.replay(one.trace)
        assert (replayed.text, replayed.exact) == (one.text, True)
    assert "total=600" in served[7].text
    assert shop.cli("trace", served[1].trace).stdout == served[1].text
    assert shop.cli("trace", served[7].trace).stdout == served[7].text


def test_packs_from_between_events_replay_in_any_order_and_verify_beside_newer_entities(shop):
    ann, served = agent(shop), []
    for total in range(600, 606):
        served += [ann.pack_text("Order:1072"), ann.ask_text("order 1072"), ann.ask_text("order 1060")]
        shop.send(event(f"e{total}", "Order:1072", set={"total": total}))
    shop.send(event("new", "Customer:C99", set={"name": "Zelda Quill"}))
    assert ann.ask("Zelda Quill").anchors == ["Customer:C99"]
    for one in random.Random(1).sample(served * 2, 36):
        assert ann.replay(one.trace).text == one.text
    assert not ann.verify(served[0].trace, "It is for zelda quill [1].").ok


def test_an_impact_question_gives_the_yaml_pack(shop):
    engineer = agent(shop, roles="engineer")
    asked = engineer.ask_text("What breaks if we retire AuthService-v1 this weekend?").text
    path = "/v1/impact/Service/AuthService-v1?format=text"
    assert asked == shop.client.get(path, headers=shop.headers(roles="engineer")).text
    assert "hops:" in asked
    assert count_tokens(engineer.ask_text("What breaks if AuthService-v1 goes?", budget=300).text) <= 300
    hidden, missing = (
        agent(shop).ask_text(f"What breaks if we retire {name}?").text for name in ("AuthService-v1", "MailService-v1")
    )
    assert hidden.replace("AuthService", "MailService") == missing


def test_a_trace_says_how_a_question_was_answered_and_holds_only_the_words_that_its_pack_quotes(shop):
    secret = token(shop)
    body = {"query": "is the zebra-striped order 1072 refundable, please?", "budget": 300}
    pack = shop.client.post("/v1/context", json=body, headers={"Authorization": f"Bearer {secret}"}).json
    record = agent(shop).replay(pack["trace"]).record
    assert record.anchors == ["Order:1072"]
    assert "budget" in record.dropped.values()
    assert record.channels["keywords"]
    stored = json.dumps(rows(shop, "select * from traces") + rows(shop, "select * from trace_callers"))
    assert "Order:1072" in stored
    assert not any(
        text in stored for text in ("please", "zebra-striped order", "status=", "warehouse", secret.rpartition(".")[2])
    )


@pytest.mark.parametrize("other", [{"sub": "bob"}, {"tenant": "other"}])
def test_another_callers_trace_is_like_a_made_up_one(shop, other):
    trace = agent(shop).pack("Order:1072").trace
    altered = trace[:20] + ("A" if trace[20] != "A" else "B") + trace[21:]
    for who, name in ((agent(shop, **other), trace), (agent(shop), altered), (agent(shop), "é="), (agent(shop), "x")):
        for call in (who.replay, who.feedback, lambda name, who=who: who.verify(name, "Hello")):
            with refused(404, "There is no such trace"):
                call(name)


def test_a_role_that_was_lost_takes_its_values_out_of_a_replay(shop):
    before = agent(shop, roles=["support", "privacy"])
    phone = before.pack("Customer:C02").fragments[0].data["phone"]
    for served in (before.pack_text("Order:1072"), before.ask_text("where is order 1072?")):
        replayed = agent(shop).replay(served.trace)
        assert phone in served.text
        assert phone not in repr(replayed)
        assert "Order:1072" in replayed.text
        assert not replayed.exact
        with refused(409):
            agent(shop).verify(served.trace, f"Call {phone}.")
    gained = agent(shop, roles=["support", "privacy"]).replay((plain := agent(shop).pack_text("Order:1072")).trace)
    assert (gained.text, gained.exact) == (plain.text, True)
    assert agent(shop).replay(agent(shop, scope="events:write").pack("Order:1072").trace).exact
    with refused(400, "Unicode"):
        agent(shop, name="\ud800").pack("Order:1072")


def test_a_live_change_of_access_governs_a_replay(shop):
    customer = agent(shop, roles="customer", customer_id="C02")
    own, asked = customer.pack_text("Customer:C02"), customer.ask_text("where is order 1072?")
    order, steps = customer.pack("Order:1072"), customer.expand("timeline:order_steps/Order:1072")
    assert customer.replay(steps.trace).exact
    shop.send(event("e1", "Order:1072", set={"customer_id": "C03"}))
    for served in (own, asked):
        assert "1072" in served.text
        replayed = customer.replay(served.trace)
        assert ":1072" not in repr(replayed)
        assert not replayed.exact
    for served in (order, steps):
        with refused(404):
            customer.replay(served.trace)


@pytest.mark.parametrize("budget", [10**30, 10**400])
def test_a_budget_of_any_size_gives_the_whole_pack(shop, budget):
    ann = agent(shop, roles=BOTH)
    ann.update_session("s", goal="Help")
    for call in (
        lambda budget: ann.pack("Order:1072", budget=budget),
        lambda budget: ann.expand("timeline:order_steps/Order:1072", budget=budget),
        lambda budget: ann.ask(QUESTIONS[1], budget=budget),
        lambda budget: ann.ask(QUESTIONS[4], budget=budget, session="s"),
    ):
        assert (pack := call(budget)).tokens == call(100_000).tokens
        assert ann.replay(pack.trace).exact
    assert shop.json("pack", "Order:1072", "--claim", "roles=support", "--budget", str(budget))["status"] == "ok"


def test_a_replay_outlives_a_build_takes_its_access_and_ends_with_its_release(shop):
    ann, engineer = agent(shop), agent(shop, roles="engineer")
    asked = ann.ask_text("has finance booked last month's return to Kestrel?")
    service = engineer.pack_text("Service:AuthService-v1")
    shop.edit("packhouse.yml", "docs/contracts, trust: reviewed", 'docs/contracts, access: {any: ["roles:legal"]}')
    shop.build("2025-07-01T00:00:00Z")
    assert engineer.replay(service.trace).text == service.text
    assert "contracts/" in asked.text
    assert "contracts/" not in repr(ann.replay(asked.trace))
    old = Path(shop.root, ".packhouse", "releases", "r000001")
    old.rename(old.with_name("pruned-r000001"))
    with refused(410, "pruned"):
        engineer.replay(service.trace)


def test_a_replay_keeps_its_stale_marks_when_sources_fall_late_or_catch_up(shop):
    pointer = shop.state.folder / "current.json"

    def asked_with(**stale_after):
        pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"stale_after": stale_after}))
        return agent(shop).pack_text("Order:1072"), agent(shop).ask_text("where is order 1072?")

    on_time, late = asked_with(), asked_with(customers=0)
    assert all("stale: Customer:" in pack.text for pack in late)
    assert not any("stale: Customer:" in pack.text for pack in on_time)
    asked_with(orders=0)
    for pack in (*on_time, *late):
        replayed = agent(shop).replay(pack.trace)
        assert (replayed.exact, replayed.text) == (True, pack.text)


def test_traces_are_bounded_and_expire(shop, monkeypatch):
    shop.edit("packhouse.yml", "name: shop\n", "name: shop\ntraces: {most: 2, ttl: 1h}\n")
    ann = agent(shop)
    traces = [ann.ask("refund policy").trace for _ in range(4)]
    ann.replay(traces[-1])
    delete_expired(shop.workspace())
    assert [trace for (trace,) in rows(shop, "select trace from traces order by at")] == traces[2:]
    days_later(monkeypatch, 1)
    with refused(410, "expired"):
        ann.replay(traces[-1])
    delete_expired(shop.workspace())
    assert rows(shop, "select 1 from traces union all select 1 from trace_callers") == []


def test_verify_checks_against_the_pack_as_it_was_served(shop):
    ann = agent(shop)
    trace = ann.pack("Order:1072").trace
    shop.send(event("e1", "Order:1072", set={"total": 576}))
    right = ann.verify(trace, "The total is 575 [1].")
    assert (right.ok, right.cited) == (True, ["Order:1072"])
    assert {flag.kind for flag in ann.verify(trace, "The total is 576 [99].").flags} == {"number", "citation"}


def test_poor_answers_wait_for_review(shop):
    ann = agent(shop)
    traces = [ann.ask("where is order 1072?").trace for _ in range(4)]
    assert ann.feedback(traces[0], [1, "Order:1072"], rating=5, outcome="resolved").cited == 1
    ann.feedback(traces[1], rating=1, problem="wrong_focus")
    ann.feedback(traces[2], answer="It ships within 24 hours [48].", reference="It ships within 48 hours.")
    ann.feedback(traces[3], answer="Within 48 hours it will ship.", reference="It ships within 48 hours.")
    with refused(422, r"cited\[0\]"):
        ann.feedback(traces[0], ["Order:1"])
    waiting = shop.json("feedback")
    assert [(one["trace"], one["reason"]) for one in waiting] == [
        (traces[1], "rated 1 of 5, wrong focus"),
        (traces[2], "misses its reference answer"),
    ]
    assert "review: 2. `packhouse feedback`" in shop.cli("review").stderr
    page = Path(shop.json("report")["report"]).read_text()
    assert "2 poor answers wait" in page and "rated 1 of 5, wrong focus" in page and traces[1] not in page
    assert shop.json("feedback", "close", waiting[0]["id"]) == waiting[1:]
