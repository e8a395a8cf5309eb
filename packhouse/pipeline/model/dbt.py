"""Run the dbt project on a candidate release."""

import os
from pathlib import Path
from typing import Any

from packhouse import bundled
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline.model.warehouse import history_file

_parsed: list[Any] = []
"""The project's manifest, once a process has it. It is the same for every workspace."""


def build(state: StatePaths, candidate: Path, selection: list[str]) -> None:
    """Build the selected models and run their data tests.

    Unit tests check the project, not the data, so they are skipped.
    """
    run(state, candidate, "build", "--exclude-resource-type", "unit_test", "--select", *selection)


def run(state: StatePaths, candidate: Path, *arguments: str) -> list[str]:
    """Run a dbt command. Return the names of the models, snapshots and tests that ran."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner

    os.environ.update(PACKHOUSE_CANDIDATE=str(candidate), PACKHOUSE_HISTORY=str(history_file(candidate)))
    project = str(bundled("dbt"))
    options = ["--project-dir", project, "--profiles-dir", project, "--profile", "packhouse", "--target", "candidate"]
    options += ["--target-path", str(state.cache / "dbt"), "--log-path", str(candidate / "logs")]
    options += ["--log-level", "none", "--log-level-file", "none", "--no-write-json"]
    options += ["--no-send-anonymous-usage-stats"]
    # Settings for the user's own dbt projects, such as DBT_DEFER or DBT_FULL_REFRESH, are not meant for this one.
    foreign = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("DBT_")}
    try:
        if not _parsed and (parsing := dbtRunner().invoke(["parse", *options])).success:
            _parsed.append(parsing.result)
        outcome = dbtRunner(*_parsed).invoke([*arguments, *options])
    finally:
        os.environ.update(foreign)
        DuckDBConnectionManager.close_all_connections()
    results = getattr(outcome.result, "results", [])
    if not outcome.success:
        failed = [f"{result.node.name}: {result.message}" for result in results if result.status in ("error", "fail")]
        raise PackhouseError("dbt failed, and nothing was changed.\n" + "\n".join(failed or [str(outcome.exception)]))
    return [result.node.name for result in results]
