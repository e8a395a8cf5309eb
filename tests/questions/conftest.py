import pytest

from tests.questions.office import BUILT, CONFIG, FILES, Office


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """For tests that change nothing."""
    return Office.built(tmp_path_factory.mktemp("office"), CONFIG, FILES, BUILT)


@pytest.fixture
def own_office(office, tmp_path):
    return office.copy(tmp_path / "office")
