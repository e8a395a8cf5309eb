import pytest

from tests.decisions.desk import BUILT_AT, CONFIG, FILES
from tests.support import Site, free_port


@pytest.fixture(scope="session")
def opa_port():
    return free_port()


@pytest.fixture(scope="session")
def desk(tmp_path_factory, opa_port):
    """For tests that change nothing."""
    return Site.built(tmp_path_factory.mktemp("desk"), CONFIG.replace("OPA_PORT", str(opa_port)), FILES, BUILT_AT)


@pytest.fixture(scope="session")
def built_shop(built_shop, tmp_path_factory):
    """These tests leave traces in its journal, and those of agents need that empty."""
    return built_shop.copy(tmp_path_factory.mktemp("shop"))
