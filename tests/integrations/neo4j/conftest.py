import os

import pytest

from tests.integrations.servers import NEO4J_VERSIONS


@pytest.fixture(params=["given"] if "PACKHOUSE_TEST_NEO4J" in os.environ else NEO4J_VERSIONS)
def bolt(request, neo4j_servers):
    """The tests in this folder run on each version."""
    return neo4j_servers(request.param)
