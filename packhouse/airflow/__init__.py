"""Packhouse on Airflow.

`dags`, and all that it imports, needs nothing that Airflow does not bring. Each task is a process of its own, so
Packhouse's dependencies can live in another environment.
"""

from typing import Any

__all__ = ["build_dag", "dags"]


def __getattr__(name: str) -> Any:
    """The tasks' side of this package runs where Airflow may not be installed."""
    if name not in __all__:
        raise AttributeError(name)
    from packhouse.airflow import dag_factory

    return getattr(dag_factory, name)
