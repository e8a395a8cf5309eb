import json
import random
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from packhouse.core import times
from packhouse.core.files import digest
from packhouse.questions.intents import route_question
from packhouse.questions.learned_weights import learned_intents
from packhouse.reader import Reader
from packhouse.serving.agent_state import feedback
from tests.mocking import mock_server
from tests.serving.callers import agent


def plant(site, rows):
    """(intent, days ago, tokens, candidates)"""
    journal = site.journal()
    journal.ensure("feedback", feedback.SCHEMA)
    with journal.writing():
        for number, (intent, days, tokens, candidates) in enumerate(rows):
            insert = "insert into feedback values (?, '', ?, '', ?, ?, null, null, null, null, 0, ?, '', '')"
            at = times.now() - days * 24 * times.HOUR
            journal.query(insert, digest(str(number)), at, intent, tokens, json.dumps(candidates))


def test_usage_is_cited_over_served_and_a_jump_in_size_is_flagged(shop):
    assert shop.json("usage") == {"rates": [], "jumps": []}
    ann = agent(shop)
    by_id, asked = ann.pack("Order:1072"), ann.ask("what is the refund policy?")
    ann.feedback(by_id.trace, [1])
    ann.feedback(by_id.trace, [1, 2])
    ann.feedback(asked.trace, [1])
    sizes = [("status", 3, 400), ("status", 2, 420), ("status", 1, 900), ("general", 2, 400), ("general", 1, 500)]
    plant(shop, [(*size, []) for size in sizes for _ in range(5)])
    usage = shop.json("usage")
    rates = {(row["dimension"], row["name"]): (row["cited"], row["served"], row["rate"]) for row in usage["rates"]}
    served, facts = by_id.fragments + asked.fragments, [one for one in by_id.fragments if one.slot == "facts"]
    assert rates["all", ""] == (3, len(served), pytest.approx(3 / len(served)))
    assert rates["slot", "facts"][:2] == (2, len(facts))
    assert rates["source", "customers"] == (1, 1, 1)
    assert rates["intent", "rule"][:2] == (1, len(asked.fragments))
    assert [(jump["intent"], jump["usual_tokens"], jump["median_tokens"]) for jump in usage["jumps"]] == [
        ("status", 410, 900)
    ]
    page = BeautifulSoup(Path(shop.json("report")["report"]).read_text(), "lxml")
    assert [[cell.text for cell in row.select("td")] for row in page.select("#usage tr")[1:]] == [
        [by, name, f"{cited} of {count}", f"{rate:.1%}"] for (by, name), (cited, count, rate) in rates.items()
    ]


def test_a_weight_is_adopted_only_if_held_back_questions_improve_and_holds_from_the_next_release(shop):
    chance = random.Random(1)

    def question(intent, weight):
        scores = [(chance.random(), chance.random()) for _ in range(10)]
        best = max(
            scores, key=lambda one: chance.random() if weight is None else weight * one[0] + (1 - weight) * one[1]
        )
        return intent, 0, 100, [(*one, one == best) for one in scores]

    wanted = [("rule", 0.2)] * 150 + [("general", None)] * 150 + [("status", 0.2)] * 12
    plant(shop, [question(*one) for one in wanted])
    trials = {one["intent"]: one for one in shop.json("learn")}
    assert {name: one["adopted"] for name, one in trials.items()} == {"rule": True, "general": False, "status": False}

    def weight():
        return route_question("can I return it?", learned_intents(Reader(shop.root).release())).keyword_weight

    assert weight() is None
    shop.write({"docs/policies/new.md": "# New\n\nA new rule."})
    shop.build("2025-07-01T00:00:00Z")
    assert weight() == 0.2


def test_memories_are_extracted_once_and_only_where_the_user_said_them(shop):
    facts = [("Invoices must be PDF", 8), ("Invoices must be 3 pages", 8), ("Owns a yacht", 9), ("Is tired today", 2)]
    sent, statuses = [], [500, 200]

    def extract(_, body):
        sent.append(json.loads(body)["messages"][1]["content"])
        found = json.dumps({"memories": [{"fact": fact, "importance": worth} for fact, worth in facts]})
        return statuses.pop(0), json.dumps({"choices": [{"message": {"content": f"```json\n{found}\n```"}}]})

    ann = agent(shop)
    ann.update_session("s")
    ann.add_turn("s", "user", said := "I am tired today. My invoices must be PDF pages.")
    ann.add_turn("s", "assistant", "Noted.")
    with mock_server(extract) as host:
        shop.configure(f"summaries: {{url: 'http://{host}/v1', model: m}}\n")
        assert (shop.cli("learn").exit_code, sent) == (0, [])
        shop.edit("packhouse.yml", "memories: {", "memories: {extract: true, ")
        assert [shop.cli("learn").exit_code for _ in range(3)] == [1, 0, 0]
    assert sent == [said, said]
    assert [one.fact for one in ann.memories()] == ["Invoices must be PDF"]
    assert agent(shop, sub="bob").memories() == []
