"""The Cypher in the docs, and the quoting of names."""

import re

import pytest

from packhouse.integrations.neo4j.cypher import Statements, quoted
from tests.integrations.servers import querying
from tests.support import REPOSITORY


@pytest.mark.services
def test_every_documented_query_runs(bolt):
    queries = []
    for page in (REPOSITORY / "docs").glob("*.md"):
        queries += map("".join, re.findall(r"```cypher\n([^`]*)```|query: (MATCH .*)", page.read_text()))
    assert len(queries) >= 4
    with querying(bolt, "Unused") as run:
        assert [run(query, id="Order:1") for query in queries] == [[]] * len(queries)


@pytest.mark.services
def test_no_statement_of_a_partial_sync_scans_the_graph(bolt):
    from neo4j import GraphDatabase

    cypher = Statements("订单-v2.` x")
    statements = [cypher.read_marker(), cypher.claim(), cypher.mark(), cypher.count_nodes(), cypher.count_links()]
    statements += [cypher.read_nodes(True), cypher.read_links(True), cypher.unused_activities(), cypher.delete_nodes()]
    statements += [cypher.create_nodes("a b"), cypher.update_nodes(), cypher.write_links("a b"), cypher.delete_links()]
    with GraphDatabase.driver(bolt["url"], auth=(bolt["user"], bolt["password"]), telemetry_disabled=True) as driver:

        def scans(statement):
            parameters = {"id": "", "workspace": "", "properties": {}, "ids": [], "rows": []}
            return re.findall(
                r"'operatorType': '(\w*Scan)",
                repr(driver.execute_query(f"EXPLAIN {statement}", parameters).summary.plan),
            )

        driver.execute_query(cypher.constrain())
        assert scans(cypher.count_strangers())
        assert [statement for statement in statements if scans(statement)] == []


def test_a_name_cannot_leave_its_quotes():
    assert quoted("a`b") == "`a``b`"
    with pytest.raises(ValueError, match="cannot be a label"):
        quoted("a\\u0060b")
