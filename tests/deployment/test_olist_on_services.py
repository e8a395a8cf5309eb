"""The Olist example, embedded and on every service. It takes minutes and holds to a clock, so it runs on request."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from urllib.parse import quote

import pytest

from packhouse.integrations.neo4j.sync import sync_graph
from packhouse.reader import Reader
from packhouse.reader.journal.journal import Journal
from tests.deployment.fleet import fleet_of
from tests.integrations.servers import Proxy
from tests.support import DATA, REPOSITORY, Site, needs_data, until

CHANNEL = os.environ.get("PACKHOUSE_TEST_OLIST")
QUESTIONS = json.loads((REPOSITORY / "tests/reader/search/questions.json").read_text())
pytestmark = [
    pytest.mark.services,
    needs_data("olist-sample", "github-site-policy", "china-laws"),
    pytest.mark.skipif(not CHANNEL, reason="Set PACKHOUSE_TEST_OLIST to `keywords` or `vectors`"),
]


def path_of(entity):
    return quote(entity.replace(":", "/", 1))


def answers(get, entities):
    packs = [get(f"/v1/packs/{path_of(entity)}?format=text") for entity in entities]
    searches = [get(f"/v1/search?q={quote(one)}") for one in QUESTIONS["china-laws"] + QUESTIONS["github-site-policy"]]
    assert {reply.status_code for reply in packs + searches} == {200}
    found = [json.loads(reply.text) for reply in searches]
    assert {reply["status"] for reply in found} == {"ok"}
    return [reply.text for reply in packs], [[result["id"] for result in reply["results"]] for reply in found]


def test_both_set_ups_answer_alike_and_two_readers_agree_within_a_second(postgresql, s3, cluster, bolt, tmp_path):
    config = (REPOSITORY / "examples/olist/packhouse.yml").read_text().replace("${PACKHOUSE_DATA}", str(DATA))
    builder = Site(tmp_path / "builder", config + ("" if CHANNEL == "vectors" else "embedding: none\n"))
    counts, ids = builder.build().counts, Reader(builder.root).release().graph.ids
    entities = [ids[node] for node in range(0, len(ids), len(ids) // 200)]
    packs, searches = answers(lambda path: builder.client.get(path, headers=builder.headers(roles="support")), entities)

    with Proxy(cluster) as proxy, fleet_of(builder, postgresql, s3, proxy.url, bolt) as fleet:
        for reader in fleet.readers:
            their_packs, theirs = answers(reader.get, entities)
            pairs = list(zip(searches, theirs, strict=True))
            shared = fmean(len(set(one) & set(other)) / len(one) for one, other in pairs)
            print(f"{len(packs)} packs; {sum(a == b for a, b in pairs)} of {len(pairs)} lists alike; {shared:.3f}")
            assert their_packs == packs and shared >= 0.97 and all(one[0] == other[0] for one, other in pairs)
        assert sum("_msearch" in path and "aggs" not in lines[1] for path, lines in proxy.requests) == 2 * len(searches)
        assert fleet.cypher("MATCH (n:Packhouse) WHERE n._type IS NOT NULL RETURN count(n)") == [[counts["entities"]]]

        order, customer = (next(one for one in entities if one.startswith(kind)) for kind in ("Order:", "Customer:"))
        change = {"id": "e1", "entity": order, "at": "2025-01-01T00:00:00Z", "set": {"order_status": "returned"}}
        assert fleet.send(0, change) == ["applied"]
        lags, workspace = {"event": fleet.agree(path_of(order), order_status="returned")}, builder.workspace()
        assert sync_graph(workspace.config.neo4j, workspace.state) == {"nodes written": 1}

        # With Neo4j, these commands would return long after the readers could know, and flatter them.
        builder.edit("packhouse.yml", "\nneo4j:", "\n# neo4j:")
        assert builder.build().published
        lags["publish"] = fleet.ready()
        with ThreadPoolExecutor() as pool:
            erasing, journal = pool.submit(builder.cli, "erase", customer, "--yes"), Journal(workspace.state)
            until(journal.erasures)
            lags["erasure"] = fleet.agree(path_of(customer))
        assert erasing.result().exit_code == 0
        lags["the release after it"] = fleet.ready()
        print({step: round(seconds, 2) for step, seconds in lags.items()})
        assert sync_graph(workspace.config.neo4j, workspace.state)["nodes deleted"] == 1
        assert max(lags.values()) < 1
