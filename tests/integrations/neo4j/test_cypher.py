"""Neo4j's own parser and semantic analysis, over all the Cypher that is sent or documented."""

import inspect
import json
import os
import re
import subprocess
from itertools import product
from pathlib import Path

import pytest

from packhouse.integrations.neo4j.cypher import Statements, quoted
from tests.support import REPOSITORY

LINTER = Path(os.environ.get("PACKHOUSE_TEST_CYPHER_LINTER", REPOSITORY / ".cypher_cache"))
SCRIPT = """
import { lintCypherQuery } from "@neo4j-cypher/language-support";
const parameters = { id: "", workspace: "", ids: [], rows: [], properties: {} };
const lint = (query) => lintCypherQuery(query, { parameters }).diagnostics.map((found) => found.message);
console.log(JSON.stringify(JSON.parse(process.argv[1]).map(lint)));
"""


@pytest.mark.services
@pytest.mark.skipif(not (LINTER / "node_modules").is_dir(), reason="`make test-services` installs the linter")
def test_neo4j_finds_no_fault():
    queries = []
    for name in ("Packhouse", "订单-v2.` x"):
        for method, make in inspect.getmembers(Statements(name), inspect.ismethod):
            choices = ((False, True) if one == "listed" else [name] for one in inspect.signature(make).parameters)
            queries += [] if method.startswith("_") else [make(*arguments) for arguments in product(*choices)]
    for page in (REPOSITORY / "docs").glob("*.md"):
        queries += map("".join, re.findall(r"```cypher\n([^`]*)```|query: (MATCH .*)", page.read_text()))
    assert len(queries) >= 32
    command = ["node", "--input-type=module", "-e", SCRIPT, json.dumps([*queries, "MATCH (a) RETURN b"])]
    *faults, control = json.loads(subprocess.run(command, cwd=LINTER, stdout=subprocess.PIPE, check=True).stdout)
    assert control
    assert [(query, found) for query, found in zip(queries, faults, strict=True) if found] == []


def test_a_name_cannot_leave_its_quotes():
    assert quoted("a`b") == "`a``b`"
    with pytest.raises(ValueError, match="cannot be a label"):
        quoted("a\\u0060b")
