import gc
import os
import resource
import secrets
import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings

from packhouse.reader.journal import polling
from tests.decisions import desk as help_desk
from tests.deployment import servers
from tests.integrations.servers import NEO4J_VERSIONS, Proxy, elasticsearch, neo4j
from tests.store import CONFIG, FILES, FIRST_BUILD
from tests.support import REPOSITORY, Site, free_port

gc.set_threshold(200_000)  # as the program has it: builds are a quarter quicker
# Each open release maps dozens of files, until its app is collected.
soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

AGENTS = """
embedding: none
memories: {exclusive: [[staging, production]]}
boards:
  refund:
    clerk: {access: {any: ["roles:support"]}, reads: [findings, verdicts], writes: findings}
    approver: {access: {any: ["roles:finance"]}, reads: [findings, verdicts, costs], writes: [verdicts, costs]}
    customer: {access: {any: ["roles:customer"]}, reads: findings}
"""


@pytest.fixture(scope="session")
def built_store(tmp_path_factory):
    """For tests that change nothing."""
    return Site.built(tmp_path_factory.mktemp("store"), CONFIG, FILES, FIRST_BUILD)


@pytest.fixture
def store(built_store, tmp_path):
    return built_store.copy(tmp_path / "store")


@pytest.fixture(scope="session")
def pristine_shop(tmp_path_factory):
    """The example, as of the day that its files were written for. Only to be copied."""
    root = tmp_path_factory.mktemp("agents") / "shop"
    shutil.copytree(REPOSITORY / "examples" / "shop", root, ignore=shutil.ignore_patterns(".*"))
    site = Site(root)
    site.edit("packhouse.yml", "name: shop\n", "name: shop" + AGENTS)
    site.build("2025-06-30T00:00:00Z")
    return site


@pytest.fixture(scope="session")
def built_shop(pristine_shop, tmp_path_factory):
    """For tests that leave nothing but traces."""
    return pristine_shop.copy(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def shop(pristine_shop, tmp_path):
    return pristine_shop.copy(tmp_path / "shop")


@pytest.fixture(scope="session")
def opa_port():
    return free_port()


@pytest.fixture(scope="session")
def desk(tmp_path_factory, opa_port):
    """A help desk with policies and decisions, for tests that change nothing."""
    config = help_desk.CONFIG.replace("OPA_PORT", str(opa_port))
    return Site.built(tmp_path_factory.mktemp("desk"), config, help_desk.FILES, help_desk.BUILT_AT)


@pytest.fixture
def site(built, tmp_path):
    """A copy of the workspace that the test's module gives as `built`."""
    return built.copy(tmp_path / "site")


@pytest.fixture(scope="session")
def postgresql():
    if given := os.environ.get("PACKHOUSE_TEST_POSTGRESQL"):
        yield servers.Server(given)
    else:
        with servers.postgresql() as server:
            yield server


@pytest.fixture
def schema(postgresql):
    yield (name := f"test_{secrets.token_hex(6)}")
    servers.drop_schema(postgresql.url, name)


@pytest.fixture
def shared(postgresql, schema, monkeypatch):
    """Gives the line of `packhouse.yml` that names a journal of this test's own. A slow machine does not lose it."""
    monkeypatch.setattr(polling, "LATE_SECONDS", 3600)
    return lambda url=postgresql.url: servers.journal_line(url, schema)


@pytest.fixture(scope="session")
def s3():
    """Its clients look for no credentials but the tests' own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, "/dev/null")
        for name in ("NO_PROXY", "no_proxy"):
            patch.setenv(name, ",".join(filter(None, [os.environ.get(name), "127.0.0.1"])))
        with servers.s3() as server:
            yield server


@pytest.fixture(scope="session")
def elasticsearch_node(tmp_path_factory):
    with elasticsearch(tmp_path_factory.mktemp("elasticsearch")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(elasticsearch_node):
    return elasticsearch_node.url


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def neo4j_servers(tmp_path_factory):
    """Returns the settings of a version's server, which is started on first use."""
    with ExitStack() as running:
        yield cache(lambda version: running.enter_context(neo4j(tmp_path_factory.mktemp("neo4j"), version)))


@pytest.fixture(scope="session")
def bolt(neo4j_servers):
    return neo4j_servers(NEO4J_VERSIONS[-1])
