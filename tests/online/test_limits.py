"""Each limit of docs/limits.md: what is at it is taken, and what is past it is refused in words that name it."""

import json
from functools import partial

import pytest

from packhouse.core import times
from tests.serving.callers import agent, refused
from tests.store import CONFIG, FILES
from tests.support import Site

KIB, MIB = 2**10, 2**20
MORE = """
entitlements: {any: {rules: [{when: true, outcome: allow}]}}
sessions: {daily_mib: 4}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    config = CONFIG.replace("items.csv}", "items.csv}\n  tags: {path: tags.jsonl}") + MORE
    config = config.replace("entities:", "entities:\n  Tag: {source: tags, key: id}")
    site = Site(tmp_path_factory.mktemp("limits"), config, FILES | {"tags.jsonl": '{"id": 1, "tree": [[1]]}\n'})
    site.build("2024-02-01")
    return site


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def padded(body, size):
    return json.dumps(body).ljust(size)


def setting(entity, **fields):
    return {"events": [{"id": f"{entity}{len(str(fields))}", "entity": entity, "at": "2024-03-01", "set": fields}]}


@pytest.mark.parametrize(
    ("call", "body", "limit", "status", "said"),
    [
        ("POST /v1/events", lambda n: padded({"events": []}, n), 64 * MIB, 413, "64 MiB"),
        ("POST /v1/context", lambda n: padded({"query": "refund"}, n), 4 * MIB, 413, "4 MiB"),
        ("POST /v1/events", lambda n: {"events": [0] * n}, 100_000, 413, "100000"),
        ("POST /v1/events", lambda n: setting("Tag:1", tree=nested(n)), 32, 200, "32 deep"),
        ("POST /v1/events", lambda n: setting("Order:9", status="x" * (n - 2)), MIB, 200, str(MIB)),
        ("POST /v1/context", lambda n: {"query": "退" * n}, 2000, 400, "2000"),
        ("POST /v1/context", lambda n: {"query": "a", "anchors": ["Order:1"] * n}, 20, 400, "20"),
        ("POST /v1/verify", lambda n: {"trace": "TRACE", "answer": "a" * n}, 20_000, 413, "20000"),
        ("POST /v1/decisions/any", lambda n: {"inputs": {"a": nested(n - 1)}}, 32, 400, "32 deep"),
        ("POST /v1/decisions/any", lambda n: {"inputs": {"a": "x" * (n - 8)}}, 64 * KIB, 413, "65536"),
        ("PATCH /v1/sessions/s", lambda n: {"facts": {"a": nested(n - 2)}}, 32, 400, "32 deep"),
        ("PATCH /v1/sessions/s", lambda n: {"facts": {"a": "x" * (n * KIB - 99)}}, 64, 413, "65536"),
        ("POST /v1/sessions/s/turns", lambda n: {"role": "user", "content": "x" * n}, 20_000, 400, "20000"),
        ("POST /v1/sessions/s/tools", lambda n: {"name": "t", "result": "x" * (n - 11)}, MIB, 413, str(MIB)),
        ("POST /v1/memories", lambda n: {"fact": "x" * n, "importance": 9}, 500, 400, "500"),
    ],
)
def test_a_limit_is_exact_and_its_refusal_names_it(site, request, call, body, limit, status, said):
    method, path = call.split()
    headers = site.headers(sub=request.node.name, roles="support", scope="events:write")
    site.client.patch("/v1/sessions/s", json={}, headers=headers)
    trace = site.client.get("/v1/packs/Order/1", headers=headers).json["trace"]
    texts = (one if isinstance(one, str) else json.dumps(one) for one in (body(limit), body(limit + 1)))
    send = partial(site.client.open, path, method=method, headers=headers)
    at, past = (send(data=text.replace("TRACE", trace)) for text in texts)
    assert at.status_code < 300 and "which is the limit" not in at.text, at.text[:200]
    assert (past.status_code, said in past.text) == (status, True), past.text[:200]


def test_a_body_in_chunks_has_the_same_limit(site):
    body, chunked = padded({"query": "refund"}, 5 * MIB), {"Transfer-Encoding": "chunked"}
    answer = site.client.post(
        "/v1/context", data=body, headers=site.headers() | chunked, environ_overrides={"wsgi.input_terminated": True}
    )
    assert (answer.status_code, answer.json["detail"]) == (413, "The body is over the limit of 4 MiB.")


def test_a_caller_who_has_stored_too_much_waits_for_the_next_day_and_no_other_does(site, monkeypatch):
    now = times.now()
    monkeypatch.setattr(times, "now", lambda: now)
    ann = agent(site, sub="busy")
    for name in "abc":
        ann.update_session(name)
        ann.add_tool_call(name, "t", {}, "x" * (MIB - 99))
    with refused(429, "4 MiB a day"):
        ann.add_tool_call("a", "t", {}, "x" * (MIB - 99))
    assert agent(site, sub="idle").update_session("a").version == 1
    now += 24 * times.HOUR
    ann.update_session("d")
    assert ann.add_tool_call("d", "t", {}, "x" * (MIB - 99)).number == 1
