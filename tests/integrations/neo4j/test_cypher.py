"""The Cypher in the docs, and the quoting of names."""

import re

import pytest

from packhouse.integrations.neo4j.cypher import quoted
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


def test_a_name_cannot_leave_its_quotes():
    assert quoted("a`b") == "`a``b`"
    with pytest.raises(ValueError, match="cannot be a label"):
        quoted("a\\u0060b")
