import sys
from types import SimpleNamespace

import pytest

from packhouse.errors import ConfigError


@pytest.mark.parametrize("version", ["2.11.2", "3.1.0", "3.3.1+composer"])
def test_an_older_airflow_is_told_which_version_is_needed(version, monkeypatch):
    monkeypatch.setitem(sys.modules, "airflow", SimpleNamespace(__version__=version))
    with pytest.raises(ConfigError, match=r"need Airflow 3\.4 or later") as refusal:
        from packhouse.airflow import dags  # noqa: F401
    assert version in str(refusal.value)
