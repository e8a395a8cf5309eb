"""Run Packhouse on Airflow.

`dags` imports only libraries that Airflow installs. Each task runs in its own process, so Packhouse's dependencies
can live in another environment.
"""

from importlib import import_module
from typing import Any

from packhouse.errors import ConfigError

__all__ = ["build_dag", "dags"]
_OLDEST_AIRFLOW = (3, 4)


def __getattr__(name: str) -> Any:
    """Import Airflow on first use, since the tasks run where it may not be installed."""
    if name not in __all__:
        raise AttributeError(name)
    # An install with --no-deps skips pip's own check of the version.
    installed = import_module("airflow").__version__
    if tuple(map(int, installed.split(".")[:2])) < _OLDEST_AIRFLOW:
        raise ConfigError(
            f"Packhouse's DAGs need Airflow 3.4 or later, and this is {installed}. Upgrade Airflow, or have one of "
            "its tasks run `packhouse build`."
        )
    from packhouse.airflow import dag_factory

    return getattr(dag_factory, name)
