"""The indices follow the pointer, and the pointer waits for no cluster."""

import threading

import httpx
import pytest

from packhouse.integrations import sync
from packhouse.integrations.elasticsearch import index_plan, indexing
from packhouse.pipeline import publish
from packhouse.reader.search.elasticsearch import client
from packhouse.reader.search.elasticsearch import cluster as line
from packhouse.reader.search.elasticsearch.layout import read_index_parts
from tests.deployment.relay import Relay
from tests.integrations.servers import KEY, refusing
from tests.store import CONFIG, FILES
from tests.support import Site, free_port, holds, until

pytestmark = pytest.mark.services
NOTES = {f"internal/{number}.txt": f"Note {number} is about a giraffe.\n" for number in range(30)}


def keys(url, timeout="60s"):
    return f"{CONFIG}elasticsearch: {{url: '{url}', api_key: '{KEY}', timeout: {timeout}}}\nreleases: {{keep: 2}}\n"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(indexing, "BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.001)
    monkeypatch.setattr(line, "PROBE_SECONDS", 0)
    monkeypatch.setattr(index_plan, "MIN_PASSAGES_TO_REUSE", 30)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("searched"), keys(f"http://127.0.0.1:{free_port()}"), FILES | NOTES)
    outcome = site.build()
    assert outcome.published and any("Elasticsearch is behind" in one for one in outcome.warnings)
    return site


@pytest.fixture
def site(site, proxy, cluster):
    """Its release is live, and the cluster is empty."""
    site.write({"packhouse.yml": keys(proxy.url)})
    yield site
    for index in held(site, cluster):
        call("DELETE", f"{cluster}/{index}")


def call(method, url, body=None):
    return httpx.request(method, url, json=body, trust_env=False, timeout=60).raise_for_status()


def named(site):
    folders = site.root.glob(".packhouse/releases/*/search")
    return {part.alias + "-data" for folder in folders for part in read_index_parts(folder)}


def held(site, cluster):
    return set(call("GET", f"{cluster}/{min(named(site))[:21]}*/_settings").json())


def follow(site):
    workspace = site.workspace()
    return sync.sync_services(workspace.config, workspace.state).get("Elasticsearch")


def search(site, text, **claims):
    reply = site.client.get("/v1/search", query_string={"q": text}, headers=site.headers(**claims)).json
    return sorted({result["document"] for result in reply["results"]}), reply["status"]


def test_what_gets_429_is_sent_again_be_it_a_whole_request_or_one_passage(site, proxy):
    replies, one_passage = [(429, {"error": {"type": "es_rejected_execution_exception"}})] * 2, refusing({"2"}, 429, 2)
    proxy.fault = lambda path, *rest: replies.pop() if "_bulk" in path and replies else one_passage(path, *rest)
    assert not follow(site)
    assert [one["place"] for one in proxy.sent("_bulk")[1::2]][:15] == [*"0123" * 3, "2", "2", "0"]
    assert search(site, "vouchers") == (["refunds.md"], "ok")


@pytest.mark.parametrize(("status", "said"), [(400, "HTTP 400"), (429, "HTTP 429"), (201, "holds 3 of the 4")])
def test_a_refused_or_lost_passage_is_reported_without_its_words(site, proxy, status, said):
    proxy.fault = refusing({"2"}, status, times=100)
    assert said in (problem := follow(site)) and "customs" not in problem
    assert search(site, "vouchers") == (["refunds.md"], "degraded")


@pytest.mark.parametrize(
    ("words", "answered"),
    [
        ([b"PUT /"], 0),
        ([b"_bulk", b'"place":"3"'], None),
        ([b'"place":"3"'], 0),
        ([b"_refresh"], None),
        ([b"_alias"], 0),
    ],
)
def test_a_cluster_that_stops_in_mid_fill_serves_no_part_and_converges(site, cluster, monkeypatch, words, answered):
    monkeypatch.setattr(indexing, "BULK_PASSAGES", 2)
    with Relay(cluster) as relay:
        site.write({"packhouse.yml": keys(relay.url)})
        with relay.cutting(*words, answered=answered):
            assert "cannot be reached" in follow(site)
    site.write({"packhouse.yml": keys(cluster)})
    assert search(site, "vouchers zebra", clearance="INTERNAL") == (["notes.txt", "refunds.md"], "degraded")
    assert not follow(site)
    assert search(site, "vouchers zebra", clearance="INTERNAL") == (["notes.txt", "refunds.md"], "ok")
    assert held(site, cluster) == named(site)


def test_tightened_access_goes_live_while_the_cluster_hangs(site, proxy):
    awake, state = threading.Event(), site.state
    proxy.fault = lambda *_: awake.wait() and None
    site.write({"packhouse.yml": keys(proxy.url, "1h")})
    assert "Refund" in site.text("Order:1", roles="support")
    (health := threading.Thread(target=follow, args=[site])).start()
    try:
        until(lambda: proxy.requests)
        with publish.try_publishing_lock(state) as free:
            assert free
        site.edit("packhouse.yml", "access: everyone", 'access: {all: ["clearance:SECRET"]}')
        (build := threading.Thread(target=site.build)).start()
        until(lambda: "Refund" not in site.text("Order:1", roles="support"), 300)
    finally:
        awake.set()
        health.join()
    build.join()
    assert (search(site, "vouchers"), search(site, "vouchers", clearance="SECRET")[0]) == (([], "ok"), ["refunds.md"])


def test_search_follows_the_pointer_through_a_workspaces_life(site, cluster, proxy):
    assert not follow(site)
    assert (search(site, "zebra", clearance="INTERNAL"), search(site, "zebra")) == ((["notes.txt"], "ok"), ([], "ok"))
    state, first = site.state.folder, named(site)
    assert holds(state, "wants a zebra") and not holds(state, KEY)

    site.write({"internal/7.txt": "Note 7 is about oolong.\n"})
    proxy.requests.clear()
    assert site.build(through="verify", run="one").unfinished
    assert len(proxy.sent("_bulk")) == 2  # the new version alone, with its action line
    assert not follow(site) and len(held(site, cluster) - first) == 1
    site.build(run="one")
    assert search(site, "oolong", clearance="INTERNAL") == (["7.txt"], "ok")
    assert len(proxy.sent("_bulk")) == 2 and held(site, cluster) == named(site)

    for index in first:  # as after the loss of a disk
        call("DELETE", f"{cluster}/{index}")
    assert search(site, "zebra", clearance="INTERNAL") == (["notes.txt"], "degraded")
    assert not follow(site)
    assert search(site, "zebra oolong", clearance="INTERNAL") == (["7.txt", "notes.txt"], "ok")
    assert site.cli("rollback").exit_code == 0
    assert search(site, "zebra oolong", clearance="INTERNAL") == (["notes.txt"], "ok")

    proxy.fault = lambda *_: (403, {})
    stopped = site.cli("erase", "doc:internal/notes.txt", "--yes")
    assert stopped.exit_code == 1 and "copies remain" in stopped.output
    assert not holds(state, "wants a zebra")
    assert search(site, "zebra vouchers", clearance="INTERNAL") == (["refunds.md"], "degraded")
    proxy.fault = None
    assert not follow(site)
    assert held(site, cluster) == named(site)
    assert "zebra" not in call("GET", f"{cluster}/{','.join(named(site))}/_search?size=99").text


def test_an_index_that_has_lost_its_primary_shard_is_filled_again_and_so_is_the_next(site, cluster):
    assert not follow(site)
    lost, following, *_ = sorted(named(site))
    call("DELETE", f"{cluster}/{lost},{following}")
    unassigned = {"settings": {"routing.allocation.require._name": "gone"}, "aliases": {lost.removesuffix("-data"): {}}}
    call("PUT", f"{cluster}/{lost}?wait_for_active_shards=0", unassigned)
    assert httpx.get(f"{cluster}/{lost}/_count", trust_env=False, timeout=60).status_code == 503
    assert search(site, "vouchers zebra", clearance="INTERNAL") == (["notes.txt", "refunds.md"], "degraded")
    assert not follow(site)
    until(lambda: search(site, "vouchers zebra", clearance="INTERNAL") == (["notes.txt", "refunds.md"], "ok"))


def test_a_template_may_give_the_indices_several_shards(site, cluster):
    template = {"index_patterns": [min(named(site))[:21] + "*"], "template": {"settings": {"number_of_shards": 3}}}
    call("PUT", address := f"{cluster}/_index_template/packhouse-test", template)
    try:
        assert not follow(site)
    finally:
        call("DELETE", address)
    assert call("GET", f"{cluster}/{min(named(site))}/_count").json()["_shards"]["total"] == 3
    assert search(site, "vouchers zebra", clearance="INTERNAL") == (["notes.txt", "refunds.md"], "ok")
    assert search(site, "vouchers zebra") == (["refunds.md"], "ok")


def test_a_node_that_is_killed_in_mid_fill_serves_no_part_and_converges(site, proxy, elasticsearch_node, monkeypatch):
    monkeypatch.setattr(indexing, "BULK_PASSAGES", 2)
    expected = ["notes.txt", "refunds.md"]
    with elasticsearch_node.mortal() as kill:

        def die_at_the_fifth_batch(*_):
            if sum("_bulk" in path for path, _ in proxy.requests) < 5:
                return None
            kill()
            return 502, {}

        proxy.fault = die_at_the_fifth_batch
        assert "HTTP 502" in follow(site)
        site.write({"packhouse.yml": keys(elasticsearch_node.url)})
        assert search(site, "vouchers zebra", clearance="INTERNAL") == (expected, "degraded")
    assert not follow(site)
    until(lambda: search(site, "vouchers zebra", clearance="INTERNAL") == (expected, "ok"))
