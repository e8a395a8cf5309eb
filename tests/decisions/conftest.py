import pytest

from tests.agent.conftest import built_shop  # noqa: F401 (a fixture)
from tests.decisions.desk import BUILT_AT, CONFIG, FILES
from tests.support import Site, free_port


@pytest.fixture(scope="session")
def opa_port():
    return free_port()


@pytest.fixture(scope="session")
def desk(tmp_path_factory, opa_port):
    """For tests that change nothing."""
    site = Site(tmp_path_factory.mktemp("desk"), CONFIG.replace("OPA_PORT", str(opa_port)), FILES)
    site.build(BUILT_AT)
    return site
