import logging
import ssl
from threading import Event, get_ident

import numpy as np
import pytest

from packhouse.integrations.elasticsearch import index_plan
from packhouse.reader.search.elasticsearch import cluster as line
from packhouse.reader.search.elasticsearch.layout import read_index_parts
from tests.integrations.servers import KEY, Proxy, refusing, self_sign
from tests.reader.search.corpus import KEYWORDS_ONLY, SHOP, configured, everything, shelved
from tests.support import until

pytestmark = pytest.mark.services


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(line, "PROBE_SECONDS", 0)


def through(proxy, root, more="timeout: 60s", embedding=KEYWORDS_ONLY, key=KEY):
    return configured(root, f"{embedding}\nelasticsearch: {{url: '{proxy.url}', api_key: '{key}', {more}}}")


def ask(index, query="parcel"):
    hits = index.search(query, everything(index), 10)
    return sorted(hit.passage for hit in hits), hits.degraded


def follows(monkeypatch, folder):
    """Makes the index in `folder` the one that the next build finds live."""
    parts = read_index_parts(folder)
    monkeypatch.setattr(index_plan, "_earlier_parts", lambda _: parts)
    return parts


def test_a_short_index_is_never_searched_and_the_next_try_fills_it(proxy, tmp_path):
    workspace, proxy.fault = through(proxy, tmp_path), refusing({"2"}, 201, times=1)
    assert ask(shelved(workspace, SHOP)) == ([2, 3], True)
    assert ask(shelved(workspace, SHOP)) == ([2, 3], False)


def test_a_candidate_gives_a_silent_cluster_one_try(proxy, tmp_path):
    awake = Event()
    proxy.fault = lambda *_: awake.wait() and None
    try:
        shelved(through(proxy, tmp_path, "timeout: 0.2s"), SHOP)
        assert len(proxy.requests) <= 1 and read_index_parts(tmp_path / "index")
    finally:
        awake.set()


def test_only_a_changed_collection_is_sent(proxy, tmp_path):
    workspace, collections = through(proxy, tmp_path), ["a"] * 6 + ["b"] * 3
    shelved(workspace, SHOP, collection=collections, rule=[4, 5, 6] * 3)
    for changed in ({"rule": [7, 8, 9] * 2 + [7, 7, 9]}, {"rule": [4, 5, 6] * 3, "valid_from": [0] * 8 + [1]}):
        proxy.requests.clear()
        shelved(workspace, SHOP, collection=collections, **changed)
        assert len(proxy.sent("_bulk")) == 2 * 3


def test_a_kept_index_and_its_changes_find_what_one_new_index_would(proxy, tmp_path, monkeypatch):
    workspace, random, sent = through(proxy, tmp_path), np.random.default_rng(0), []
    texts, rules, valid_to = [f"parcel {number % 30}" for number in range(60)], [1, 2] * 30, [9] * 60
    monkeypatch.setattr(index_plan, "MIN_PASSAGES_TO_REUSE", 60)
    for step in range(9):
        if step == 8:
            del texts[0], rules[0], valid_to[0]
        elif step % 3 == 1:  # a new version, and the first passage for a new audience
            valid_to[step], rules[0] = 5, 10 + step
            for values, value in ((texts, f"parcel new {step}"), (rules, 2), (valid_to, 9)):
                values.insert(step + 1, value)
        proxy.requests.clear()
        index = shelved(workspace, texts, f"r{step}", rule=[rule + step for rule in rules], valid_to=valid_to)
        sent.append(len(proxy.sent("_bulk")) // 2)
        follows(monkeypatch, tmp_path / f"r{step}")
        for visible in (
            np.equal(rules, 1),
            np.greater(rules, 1) & np.equal(valid_to, 9),
            random.random(len(texts)) < 0.5,
        ):
            hits = index.search("parcel", visible, 100)
            assert (sorted(hit.passage for hit in hits), hits.degraded) == (np.flatnonzero(visible).tolist(), False)
    assert sent == [60, 2, 0, 0, 3, 0, 0, 4, 62]


def test_each_edit_sends_its_new_passages_and_a_collection_keeps_few_indices(proxy, tmp_path, monkeypatch):
    workspace, texts, valid_to = through(proxy, tmp_path), [f"parcel {number}" for number in range(200)], [9] * 200
    monkeypatch.setattr(index_plan, "MIN_PASSAGES_TO_REUSE", 2)
    sent, indices = [], []
    for step, edits in enumerate([0, 8, 4, 2, 2, 6]):
        for _ in range(edits):
            valid_to[len(texts) - 200] = 5
            texts, valid_to = [*texts, f"parcel {len(texts)}"], [*valid_to, 9]
        proxy.requests.clear()
        index = shelved(workspace, texts, f"r{step}", valid_to=valid_to)
        sent.append(len(proxy.sent("_bulk")) // 2)
        indices.append(len(follows(monkeypatch, tmp_path / f"r{step}")))
        for visible in (np.equal(valid_to, 9), np.arange(len(valid_to)) < 200):  # today, and before the edits
            hits = index.search("parcel", visible, 300)
            assert (sorted(hit.passage for hit in hits), hits.degraded) == (np.flatnonzero(visible).tolist(), False)
    assert (sent, indices) == ([200, 8, 4, 2, 2, 222], [1, 2, 3, 4, 5, 1])


def test_both_clauses_are_filtered_by_the_cluster_itself(proxy, tmp_path):
    facets = {"rule": [1, 1, 2, *[1] * 6], "valid_from": [0, 0, 0, 9, *[0] * 5], "valid_to": [9, 9, 9, 9, 1, *[9] * 4]}
    index, replies = shelved(through(proxy, tmp_path, embedding=""), SHOP, **facets), []
    proxy.fault = lambda path, lines, forward: replies.append(forward(lines))
    index.search("refund parcel invoices", ~np.isin(np.arange(9), [1, 2, 3, 4]), 10)
    keywords, vectors = (
        {int(*hit["fields"]["place"]) for hit in one["hits"]["hits"]} for one in replies[0][1]["responses"]
    )
    assert (keywords, vectors) == ({0}, {0, 5, 6, 7, 8})
    assert proxy.sent("_msearch")[3]["knn"]["filter"]["bool"]["must_not"] == [{"terms": {"place": ["1"]}}]


def test_hits_are_the_clusters_but_it_is_not_trusted_with_access(proxy, tmp_path):
    index = shelved(through(proxy, tmp_path), SHOP)
    forged = [{"fields": {"place": [place]}} for place in ("2", "3", "99", "-9")]
    proxy.fault = lambda *_: (200, {"responses": [{"hits": {"hits": forged}}]})
    assert [hit.passage for hit in index.search("refund parcel", np.arange(9) != 2, 10)] == [3]


@pytest.mark.parametrize(
    "reply",
    [
        (429, {"error": {"type": "busy"}}),
        (401, {"error": {"type": "security_exception", "reason": KEY}}),
        (200, {"responses": [{"status": 429, "error": {"type": "busy"}}]}),
        (200, {"responses": [{"status": 200, "timed_out": True}]}),
        (200, {"responses": [{"status": 200, "_shards": {"failed": 1}}]}),
        (200, {"responses": []}),
        (200, "a login page"),
    ],
)
def test_a_failed_or_partial_reply_is_answered_by_the_release(proxy, tmp_path, caplog, reply):
    index = shelved(through(proxy, tmp_path), SHOP)
    proxy.fault = lambda *_: reply
    with caplog.at_level(logging.DEBUG):
        assert ask(index) == ([2, 3], True)
    assert "degraded" in caplog.text and KEY not in caplog.text


def test_only_the_first_question_waits_for_a_silent_cluster_and_it_recovers(proxy, tmp_path, monkeypatch):
    index, awake = shelved(through(proxy, tmp_path), SHOP), Event()
    through(proxy, tmp_path, "timeout: 0.5s")
    proxy.fault, attempt, waiting = lambda *_: awake.wait() and None, line.ClusterConnection._attempt, []
    monkeypatch.setattr(
        line.ClusterConnection, "_attempt", lambda *given: waiting.append(get_ident()) or attempt(*given)
    )
    try:
        assert [ask(index) for _ in range(20)] == [([2, 3], True)] * 20
        assert waiting.count(get_ident()) == 1
    finally:
        awake.set()
    until(lambda: ask(index) == ([2, 3], False))


def certified(folder):
    self_sign(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key")
    return context


def test_the_key_goes_only_to_a_verified_server(cluster, tmp_path, caplog):
    with Proxy(cluster, certified(tmp_path)) as proxy:
        assert ask(shelved(through(proxy, tmp_path), SHOP)) == ([2, 3], True)
        assert "could not be verified over TLS" in caplog.text and not proxy.credentials
        assert ask(shelved(through(proxy, tmp_path, "ca_certs: ca.pem, timeout: 60s"), SHOP)) == ([2, 3], False)
        assert proxy.credentials == {f"ApiKey {KEY}"}


def test_a_reader_that_lacks_the_key_answers_degraded(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    index = shelved(through(proxy, tmp_path, key="${KEY}"), SHOP)
    monkeypatch.delenv("KEY")
    assert ask(index) == ([2, 3], True)
