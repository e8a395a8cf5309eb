import json
import logging
import os
import re
import secrets
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest

from packhouse.airflow.tasks import run_task
from packhouse.errors import ConfigError, PackhouseError, Refused
from packhouse.integrations.neo4j import connection, graph_copy
from packhouse.integrations.neo4j import sync as syncing
from packhouse.pipeline.land import land
from packhouse.reader.live.live_graph import LiveGraph
from tests.deployment.relay import Relay
from tests.integrations.servers import NEO4J_VERSIONS, querying
from tests.store import CONFIG, FILES, FIRST_BUILD
from tests.support import REPOSITORY, Site, event, free_port, make_workspace

pytestmark = pytest.mark.services
on_one_version = pytest.mark.parametrize("bolt", NEO4J_VERSIONS[-1:], indirect=True)  # for tests that build
ODD = "x'}) DETACH DELETE n // `\\u0060 $rows"
MORE = """
causes: [{events: steps, cause: paid, effect: shipped, within: 48h, lookback: all, min_trials: 1}]
policies:
  - {name: refund_cap, value: 10, effective_from: 2020-01-01, expires_at: 2023-01-01, constrains: Order}
  - {name: refund_cap, value: 25, effective_from: 2023-01-01, constrains: Order}
decisions:
  refund:
    entity: Order
    rules: [{when: "entity.total <= policy.refund_cap", outcome: allowed, reason: Small}]
    otherwise: blocked
    unknown: escalate
"""
GRAPH = (
    CONFIG.replace("sources:\n", "sources:\n  calls: {path: calls.csv}\n")
    .replace("entities:\n", "entities:\n  my-app.v2: {}\n  Phone: {}\n")
    .replace(
        "relations:\n",
        "relations:\n  - {type: CALLS, source: calls, from: {my-app.v2: caller}, to: {my-app.v2: callee}}\n"
        "  - {type: HAS, source: customers, from: {Customer: id}, to: {Phone: phone}}\n",
    )
) + MORE
CALLS = {"calls.csv": f"caller,callee\nweb,api\napi,db\n{ODD},web\ndb,api\n"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("graph"), GRAPH, FILES | CALLS, FIRST_BUILD)


@pytest.fixture
def label():
    return f"Test{secrets.token_hex(4)}"


@pytest.fixture
def cypher(bolt, label):
    with querying(bolt, label) as run:
        yield run
        run("MATCH (n:Packhouse) DETACH DELETE n")


@pytest.fixture
def site(site, bolt, label, cypher):
    site.configure(f"neo4j: {json.dumps(bolt | {'label': label})}\n")
    return site


def sync(site, **settings):
    workspace = site.workspace()
    return syncing.sync_graph(workspace.config.neo4j.model_copy(update=settings), workspace.state)


def node(cypher, name):
    return next((dict(found) for (found,) in cypher("MATCH (n:Packhouse {id: $id}) RETURN n", id=name)), None)


def links(cypher):
    return {tuple(row) for row in cypher("MATCH (a:Packhouse)-[r]->(b) RETURN a.id, type(r), b.id")}


def health(site):
    return run_task(site.root, "health", scheduled=True, at=None, allow_loss=())


def test_the_graph_has_real_labels_types_provenance_and_pointers(site, cypher):
    sync(site)
    assert cypher("MATCH (o:Packhouse:Order)-[:PLACED_BY]->(c:Customer {name: '李波'}) RETURN sum(o.total)") == [[70]]
    order = node(cypher, "Order:1")
    assert (order["total"], order["_source"], order["_trust"]) == (10.5, "orders", "reviewed")
    assert order["_updated_at"].to_native() == datetime(2024, 2, 1, tzinfo=UTC)
    assert node(cypher, "Customer:ann")["field_id"] == "ann"
    assert links(cypher) >= {
        (f"my-app.v2:{ODD}", "CALLS", "my-app.v2:web"),
        ("Item:1|2", "ITEM_OF", "Order:1"),
        ("Order:1", "HAD_STEP", "@activity:steps/shipped"),
        ("policy:refund_cap@2023-01-01", "CONSTRAINS", "@type:Order"),
        ("policy:refund_cap@2023-01-01", "SUPERSEDES", "policy:refund_cap@2020-01-01"),
        ("@type:Order", "DERIVED_FROM", "@source:orders"),
    }
    naming = "MATCH (d:Packhouse:Document)<-[:PART_OF]-(:Passage)-[:REFERENCES]->(c:Customer) RETURN d.id, c.id"
    assert cypher(naming) == [["doc:internal/notes.txt", "Customer:ann"]]
    assert not sync(site)


def test_the_queries_in_the_docs(site, cypher):
    sync(site)
    chain, following, radius = re.findall(r"```cypher\n(.*?)```", (REPOSITORY / "docs/neo4j.md").read_text(), re.S)
    evidence = [name for name in site.fragments("Order:2", roles="support") if name.startswith("doc:handbook")]
    ((*ruling, cited),) = cypher(chain, id="Order:2")
    assert ruling == ["refund", "refund_cap", 25] and sorted(cited) == sorted(evidence) != []
    (rate,) = site.json("causes")
    assert cypher(following, id="Order:2") == [["paid", "shipped", "48h", pytest.approx(rate["weight"], abs=1e-3)]]
    assert cypher(following, id="Order:1") == []
    assert cypher(radius, id="my-app.v2:db") == [["my-app.v2:api", 1], ["my-app.v2:web", 2], [f"my-app.v2:{ODD}", 3]]


def test_restricted_values_and_passages_stay_out_unless_asked_for(site, cypher):
    def dump():
        return repr([dict(found) for (found,) in cypher("MATCH (n:Packhouse) RETURN n")])

    sync(site, restricted=True)
    assert node(cypher, "Customer:ann")["phone"] == "555-0101"
    assert ("Customer:ann", "HAS", "Phone:555-0101") in links(cypher)
    sync(site)
    assert "Ann Archer" in dump() and not re.search(r"555-01|\*\*\*|zebra", dump())


def test_health_drains_live_events_in_time_order_and_writes_only_the_change(site, cypher):
    sync(site)
    site.send(
        event("b", "Order:2", "2024-02-03", set={"status": "returned"}),
        event("a", "Order:2", "2024-02-02", set={"status": "shipped"}),
    )
    assert sync(site) == {"nodes written": 1}
    assert node(cypher, "Order:2")["status"] == "returned"
    site.send(
        event("c", "Order:9", "2024-02-04", set={"status": "new", "customer": "cy"}),
        event("d", "Order:4", "2024-02-04", delete=True),
    )
    cypher("MATCH (n:Packhouse {id: 'Item:1|2'}) DETACH DELETE n")
    assert health(site).status == "done"
    assert links(cypher) >= {("Order:9", "PLACED_BY", "Customer:cy"), ("Item:1|2", "ITEM_OF", "Order:1")}
    assert node(cypher, "Order:4") is None


def whole(cypher):
    nodes = cypher("MATCH (n:Packhouse) RETURN n.id, n._digest")
    return sorted(nodes), sorted(cypher("MATCH (a:Packhouse)-[r]->(b) RETURN a.id, type(r), b.id, r._digest"))


def test_a_drain_looks_only_at_what_events_reached_and_misses_nothing(site, cypher, monkeypatch):
    app = {"type": "CALLS", "to": "my-app.v2:cache"}
    events = [
        event("a", "Order:2", "2024-02-02", set={"customer": "cy"}),
        event("b", "Order:9", "2024-02-03", set={"status": "new", "customer": "bo"}),
        event("c", "Order:9", "2024-02-04", activity="packed"),
        event("d", "my-app.v2:web", "2024-02-05", link=app),
        event("e", "Order:2", "2024-02-02", set={"customer": "bo", "total": 5}),
        event("f", "my-app.v2:web", "2024-02-06", unlink=app),
        event("g", "Item:1|2", "2024-02-07", set={"sku": "lid"}),
        event("h", "Customer:ann", "2024-02-08", delete=True),
        event("i", "Order:9", "2024-02-09", delete=True),
        event("j", "Customer:ann", "2024-02-10", set={"name": "Ann Archer"}),
    ]
    sync(site)
    with monkeypatch.context() as patch:
        patch.delattr(LiveGraph, "entities")
        assert not sync(site)
        for one in events:
            assert site.send(one) == ["applied"] and sync(site)
    drained = whole(cypher)
    cypher("MATCH (n:Packhouse) DETACH DELETE n")
    sync(site)
    assert whole(cypher) == drained


@on_one_version
def test_a_release_is_synced_by_its_changes_and_misses_nothing(site, cypher, monkeypatch):
    compare, compared = graph_copy.GraphCopy.compare, []
    monkeypatch.setattr(graph_copy.GraphCopy, "compare", lambda *given: compared.append(given[-1]) or compare(*given))

    def check(unchanged):
        assert compared[-1] is not None and not compared[-1] & unchanged
        cypher("MATCH (n:Packhouse {id: '@release'}) SET n.complete = false")
        assert not sync(site) and compared[-1] is None

    site.send(event("a", "Order:3", "2024-02-02", activity="packed"))
    sync(site)
    # Nobody syncs these two before the build folds them in.
    site.send(event("b", "Order:5", "2024-02-03", set={"total": 1}), event("c", "Order:3", "2024-02-03", delete=True))
    site.edit("orders.csv", "2,ann,paid", "2,cy,lost")
    site.edit("customers.csv", "bo,李波,555-0102", "al,Al Amber,555-0103")
    site.edit("calls.csv", "api,db", "api,cache")
    site.edit("packhouse.yml", "effective_from: 2023-01-01, constrains: Order}", "effective_from: 2023-01-01}")
    site.write({"internal/plan.md": "# Plan\nAsk Cy Cooper, and see Refunds.\n"})
    site.build("2024-03-01T00:00:00Z", allow_loss=["customers", "orders", "calls"])
    check(unchanged={"Order:1", "Item:1|2", "Customer:ann", "doc:handbook/配送.md"})
    assert not node(cypher, "Customer:bo") and not node(cypher, "@activity:steps/packed")
    named = {end for start, kind, end in links(cypher) if "plan.md" in start and kind == "REFERENCES"}
    assert "Customer:cy" in named

    site.edit("handbook/refunds.md", "five days", "six days")
    site.edit("customers.csv", "al,Al Amber", "bo,Bo Brown")
    (site.root / "internal/plan.md").unlink()
    site.build("2024-04-01T00:00:00Z", allow_loss=["customers", "internal"])
    check(unchanged={"Item:1|2", "my-app.v2:web"})
    assert ("Order:4", "PLACED_BY", "Customer:bo") in links(cypher) and not node(cypher, "doc:internal/plan.md")

    assert site.cli("rollback").exit_code == 0
    check(unchanged={"Item:1|2", "my-app.v2:web"})
    assert node(cypher, "Customer:al") and node(cypher, "doc:internal/plan.md")


def test_a_sync_that_is_cut_short_anywhere_converges(site, cypher, bolt, monkeypatch):
    sync(site)
    expected, write, sizes = whole(cypher), graph_copy.GraphCopy._write, []
    cypher("MATCH (n:Packhouse) DETACH DELETE n")
    monkeypatch.setattr(graph_copy, "BATCH_ROWS", 3)
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0)
    monkeypatch.setattr(graph_copy.GraphCopy, "_write", lambda *given: sizes.append(len(given[-1])) or write(*given))
    commit = b"\x00\x02\xb0\x12"
    cuts = [([b"SET n = row"] * 3, None), ([b"SET n = row", commit], 0), ([b"HAD_STEP", commit], 0)]
    with Relay(bolt["url"]) as line:
        for words, answered in cuts:
            with line.cutting(*words, answered=answered), pytest.raises(PackhouseError, match="cannot be reached"):
                sync(site, url=line.url)
            assert node(cypher, "@release")["complete"] is False
    sync(site)
    assert max(sizes) == 3 and whole(cypher) == expected and node(cypher, "@release")["complete"] is True


def test_a_batch_whose_connection_breaks_is_sent_again(site, cypher, bolt):
    with Relay(bolt["url"]) as line, line.cutting(b"PLACED_BY", lasting=False):
        sync(site, url=line.url)
    assert cypher("MATCH (:Packhouse)-[r:PLACED_BY]->() RETURN count(r)") == [[5]]


def test_an_id_that_is_too_long_for_the_index_holds_up_nothing_else(site, cypher, caplog, monkeypatch):
    monkeypatch.setattr(graph_copy, "LONGEST_ID", 55)
    assert site.send(long := event("a", "Order:" + "9" * 50, "2024-02-02", set={"customer": "cy"})) == ["applied"]
    assert sync(site) and not sync(site)
    assert node(cypher, long["entity"]) is None and node(cypher, "Order:1") and "stay out" in caplog.text


def test_a_build_stands_and_warns_when_neo4j_is_down(site, bolt):
    site.edit("packhouse.yml", bolt["url"], f"bolt://127.0.0.1:{free_port()}")
    assert [warning for warning in site.build().warnings if "Neo4j is behind" in warning]


def test_nodes_and_relationships_of_others_are_left_alone(site, cypher, label):
    cypher("CREATE (:Packhouse {id: 'Order:1', mine: true})")
    with pytest.raises(ConfigError, match="did not make"):
        sync(site)
    assert cypher("MATCH (n:Packhouse) RETURN n.id, n.mine") == [["Order:1", True]]
    cypher("MATCH (n:Packhouse) DELETE n")
    cypher("CREATE (:Order {id: 'Order:1', mine: $label})", label=label)
    sync(site)
    cypher("MATCH (a:Packhouse {id: 'Order:1'}), (b:Packhouse {id: 'Order:2'}) CREATE (a)-[:LIKE]->(b)")
    assert not sync(site) and ("Order:1", "LIKE", "Order:2") in links(cypher)
    namesake = "MATCH (n:Order {mine: $label}) WITH n, n.total AS total DELETE n RETURN total"
    assert cypher(namesake, label=label) == [[None]]
    cypher("MATCH (n:Packhouse {id: '@release'}) SET n.workspace = 'other'")
    with pytest.raises(ConfigError, match="another workspace"):
        sync(site)


@on_one_version
def test_it_follows_builds_rollbacks_and_erasures_but_no_refusal(site, cypher, bolt):
    site.edit("orders.csv", "2,ann,paid", "2,cy,lost")
    assert not [warning for warning in site.build().warnings if "Neo4j" in warning]
    assert {end for start, kind, end in links(cypher) if (start, kind) == ("Order:2", "PLACED_BY")} == {"Customer:cy"}
    site.edit("orders.csv", "3,bo,paid", "3,bo,lost")
    site.write({"items.csv": "order,line,sku\n1,1,mug\n"})
    with pytest.raises(Refused):
        site.build()
    assert node(cypher, "Order:3")["status"] == "paid"
    assert site.cli("rollback").exit_code == 0
    release = site.get("Order:1", roles="support").json["release"]
    assert node(cypher, "Order:1") and node(cypher, "@release")["release"] == release

    site.edit("packhouse.yml", bolt["url"], down := f"bolt://127.0.0.1:{free_port()}")
    stopped = site.cli("erase", "Customer:bo", "--yes")
    assert stopped.exit_code == 1 and "Neo4j" in stopped.output and "copies remain" in stopped.output
    endings = [(ending.status, "cannot be reached" in ending.message) for ending in (health(site), health(site))]
    assert endings == [("final", True), ("known", True)]
    assert node(cypher, "Customer:bo")
    site.edit("packhouse.yml", down, bolt["url"])
    assert site.cli("erase", "Customer:bo", "--yes").exit_code == 0
    assert node(cypher, "Customer:bo") is None and node(cypher, "Order:3")


@on_one_version
def test_during_a_canary_it_holds_what_the_other_callers_get(site, cypher):
    site.edit("packhouse.yml", "path: handbook", "path: handbook, refresh: cold")
    site.build()
    before = whole(cypher)
    site.edit("packhouse.yml", "value: 25", "value: 45")
    site.edit("handbook/refunds.md", "five days", "six days")
    site.write({"handbook/giraffes.md": "# Giraffes\nAnn Archer gets a refund for giraffes.\n"})
    assert site.cli("approve", "--canary", "50", "--yes").exit_code == 0
    assert node(cypher, "@release")["release"] == "r000003" and whole(cypher) == before


def source(root, keys, query):
    config = {"access": {"default": "everyone"}, "sources": {"apps": {"neo4j": keys | {"query": query}}}}
    return pq.read_table(land(make_workspace(root, json.dumps(config)))["apps"].file).to_pylist()


def test_a_query_is_a_source_that_is_read_at_every_build(bolt, cypher, label, tmp_path):
    query = f"MATCH (n:{label}) RETURN n.name AS name, n.pods AS pods, n.since AS since, n.tags AS tags ORDER BY name"
    cypher(
        "CREATE (:Packhouse {name: '007', pods: 3, since: date('2024-01-02'), tags: ['a']}), (:Packhouse {name: '库'})"
    )
    assert source(tmp_path, bolt, query) == [
        {"name": "007", "pods": 3, "since": date(2024, 1, 2), "tags": ["a"]},
        {"name": "库", "pods": None, "since": None, "tags": None},
    ]
    cypher("CREATE (:Packhouse {name: 'web'})")
    assert len(source(tmp_path, bolt, query)) == 3
    with pytest.raises(ConfigError, match="Return their properties"):
        source(tmp_path, bolt, f"MATCH (n:{label}) RETURN collect(n) AS all")
    with pytest.raises(ConfigError, match=r"sources\.apps\.neo4j.*cannot read the query"):
        source(tmp_path, bolt, "MATCH (n RETURN n")


def test_a_source_that_stops_in_mid_answer_gives_an_error_and_no_part_of_it(bolt, tmp_path):
    query = "UNWIND range(1, 2500) AS number RETURN number"
    with Relay(bolt["url"]) as line:
        with line.cutting(b"UNWIND", answered=12_000), pytest.raises(PackhouseError, match="cannot be reached"):
            source(tmp_path, bolt | {"url": line.url}, query)
        assert len(source(tmp_path, bolt | {"url": line.url}, query)) == 2500


def test_a_source_never_writes(bolt, cypher, label, tmp_path):
    cypher("CREATE (:Packhouse {name: 'web'})")
    with pytest.raises(ConfigError, match="may only read"):
        source(tmp_path, bolt, f"MATCH (n:{label}) SET n.name = 'lost' RETURN n.name AS name")
    assert cypher("MATCH (n:Packhouse) RETURN n.name") == [["web"]]


def test_a_wrong_password_is_not_quoted(bolt, tmp_path):
    with pytest.raises(PackhouseError, match=r"refused the login\. Check sources\.apps\.neo4j\.user") as failure:
        source(tmp_path, bolt | {"password": "mistyped"}, "RETURN 1 AS one")
    assert "mistyped" not in str(failure.value)


def test_only_the_configured_database_is_asked_for(bolt, tmp_path, caplog):
    """The Community edition has no grants, so this reads the routing requests in the driver's log."""
    routed = bolt | {"url": bolt["url"].replace("bolt:", "neo4j:")}
    with caplog.at_level(logging.DEBUG, "neo4j.io"):
        assert source(tmp_path, routed, "RETURN 1 AS one") == [{"one": 1}]
    requests = [line for line in caplog.messages if "C: ROUTE" in line]
    assert requests and all("'db': 'neo4j'" in line for line in requests)
    for keys in (bolt, routed):
        with pytest.raises(PackhouseError, match=r"no such database\. Check sources\.apps\.neo4j\.database"):
            source(tmp_path, keys | {"database": "absent"}, "RETURN 1 AS one")


def test_points_durations_and_vectors_land_as_data(bolt, cypher, tmp_path):
    query = """
        RETURN [point({longitude: 2.5, latitude: 48.5})] AS places, [point({x: 1.5, y: 2.5, z: 3.5})] AS corners,
            [duration('P1M2DT3H')] AS waits, duration('PT90S') AS wait
    """
    (row,) = source(tmp_path, bolt, query)
    assert (row["waits"], row["wait"]) == (["P1M2DT3H"], "PT1M30S")
    assert row["places"] == [{"longitude": 2.5, "latitude": 48.5}] and row["corners"] == [
        {"x": 1.5, "y": 2.5, "z": 3.5}
    ]
    if not cypher("CALL dbms.components() YIELD versions RETURN versions[0]")[0][0].startswith("5."):
        query = "CYPHER 25 RETURN vector([0.5, 1.5], 2, FLOAT32) AS embedding"
        assert source(tmp_path, bolt, query) == [{"embedding": [0.5, 1.5]}]


def test_a_time_with_a_zone_lands_as_its_instant(bolt, tmp_path):
    query = "RETURN datetime('2024-07-01T08:00[Asia/Shanghai]') AS named, datetime('2024-06-30T19:00-05:00') AS offset"
    (row,) = source(tmp_path, bolt, query)
    assert {at.replace(tzinfo=at.tzinfo or UTC) for at in row.values()} == {datetime(2024, 7, 1, tzinfo=UTC)}


@pytest.mark.skipif("PACKHOUSE_TEST_NEO4J" in os.environ, reason="it needs the tests' own certificate")
def test_tls_works_and_an_unknown_certificate_is_refused(bolt, tmp_path):
    trusting, verifying = (bolt | {"url": bolt["url"].replace("bolt", scheme)} for scheme in ("bolt+ssc", "bolt+s"))
    assert source(tmp_path, trusting, "RETURN 1 AS one") == [{"one": 1}]
    with pytest.raises(PackhouseError, match="cannot be reached"):
        source(tmp_path, verifying, "RETURN 1 AS one")
