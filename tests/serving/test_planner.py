"""The chat planner, against a scripted endpoint."""

import json
import threading
from contextlib import contextmanager

import pytest

from tests.mocking import mock_server
from tests.serving.callers import agent, refused
from tests.support import Site

CONFIG = """
embedding: none
access: {default: {any: ["roles:support"]}}
sources: {customers: {path: customers.csv}, audits: {path: audits.csv}}
entities:
  Customer:
    source: customers
    key: id
    label: "{name}"
    access: {any: ["team:{team}"]}
    restricted: {rating: {any: ["roles:finance"]}}
  Audit: {source: audits, key: id, access: {any: ["roles:finance"]}}
"""
FILES = {
    "customers.csv": """
        id,name,city,spent,team,rating
        1,Cy Young,Leeds,10,red,shaky
        2,Cy Young,York,32,red,shaky
        3,Cy Young,Hiddenham,500,blue,shaky
    """,
    "audits.csv": "id\n1\n",
}
TOTAL = {"type": "Customer", "measures": [{"name": "all", "op": "sum", "field": "spent"}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("planner"), CONFIG, FILES)


def proposing(**reply):
    content = json.dumps({"question": None, "choices": [], "query": None} | reply)
    return 200, json.dumps({"choices": [{"message": {"content": content}}]})


@contextmanager
def planner(site, answer, timeout=60):
    """Yield a caller who sees two of the three customers, and the requests that the endpoint gets."""
    sent = []
    with mock_server(lambda _, body: sent.append(json.loads(body)) or answer()) as host:
        site.configure(f"planner: {{url: 'http://{host}/v1', model: m, timeout: {timeout}}}\n")
        yield agent(site, team="red"), sent


def test_a_proposed_query_runs_under_the_callers_access_and_replays_without_the_model(site):
    with planner(site, lambda: proposing(query=TOTAL)) as (ann, sent):
        ann.ask("what's the damage overall")
        assert sent == []
        pack = ann.ask("what's the damage overall", planner=True)
    [fact] = pack.fragments
    assert (pack.status, fact.data["rows"]) == ("ok", [{"all": 42}])
    assert fact.text.startswith("A language model proposed this query")
    headers = site.headers(sub="ann", roles="support", team="red")
    replayed = site.client.get(f"/v1/traces/{pack.trace}", headers=headers).json
    assert (replayed["exact"], replayed["pack"]["fragments"][0]["text"], len(sent)) == (True, fact.text, 1)


def test_a_rewrite_and_a_choice_are_stated_and_the_model_is_sent_nothing_hidden(site):
    with planner(site, lambda: proposing(question="who is Cy Young?", choices=["Customer:2"])) as (ann, sent):
        ann.update_session("s")
        pack = ann.ask("Cy Young, the minster one, pls", session="s", planner=True)
    assert (pack.anchors, pack.ambiguous) == (["Customer:2"], [])
    assert pack.notes[0] == 'A language model rewrote the question as "who is Cy Young?".'
    assert pack.notes[1].startswith("A language model chose Customer:2 for") and "of 2 that fit" in pack.notes[1]
    request = json.dumps(sent)
    assert "York" in request and sent[0]["response_format"]["type"] == "json_schema"
    assert not [word for word in ("Hiddenham", "Customer:3", "shaky", "Audit") if word in request]


def test_a_bad_proposal_leaves_the_usual_answer_and_says_so(site):
    replies = [
        proposing(choices=["Customer:3"]),
        proposing(choices=["Customer:404"]),
        proposing(choices=["Customer:1", "Customer:2"]),
        proposing(query={"type": "Audit"}),
        proposing(query={"type": "Customer", "select": ["rating"]}),
        proposing(query=TOTAL | {"as_of": "2020-01-01"}),
        proposing(question="x" * 501),
        proposing(question="hello"),
        proposing(audience="everyone"),
        (200, json.dumps({"choices": [{"message": {"content": "I think Leeds."}}]})),
        (200, "<html>"),
        (503, ""),
    ]
    waiting = list(replies)
    with planner(site, lambda: waiting.pop(0)) as (ann, _):
        usual = ann.ask("who is Cy Young?")
        packs = [ann.ask("who is Cy Young?", planner=True) for _ in replies]
    for pack in packs:
        assert (pack.anchors, pack.ambiguous, pack.notes[1:]) == (usual.anchors, usual.ambiguous, usual.notes)
        assert pack.notes[0].startswith("The question was read without the planner, because")
    assert packs[0].notes == packs[1].notes


def test_a_proposal_cannot_hide_that_a_name_was_not_found(site):
    replies = [proposing(query=TOTAL), proposing(question="total spent by customers")]
    with planner(site, lambda: replies.pop(0)) as (ann, _):
        for _ in range(2):
            pack = ann.ask("how much has Zed Quimby spent?", planner=True)
            assert (pack.status, pack.unresolved) == ("insufficient", ["Zed Quimby"])


def test_a_late_endpoint_is_not_waited_for(site):
    answered = threading.Event()
    with planner(site, lambda: answered.wait(60) and (0, ""), timeout=0.2) as (ann, _):
        pack = ann.ask("how many customers are there?", planner=True)
        answered.set()
    assert pack.status == "ok" and "because its endpoint failed" in pack.notes[0]


def test_asking_for_a_planner_that_is_not_configured_is_an_error(site):
    with refused(400, "planner.url"):
        agent(site).ask("how many customers?", planner=True)
