"""Creates a workspace's Airflow DAGs."""

import re
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, CronTriggerTimetable, Param, chain, task

from packhouse.airflow import settings, task_process
from packhouse.core.stages import STAGES

Runner = Callable[[str], None]
_DAGS = {
    "snapshots": ("Takes a warm snapshot of the sources.", ["land", "model"]),
    "documents": ("Gets new text ready, while tables go on without it.", ["embed"]),
    "relearn": ("Relearns CAUSES and fusion weights, and extracts memories.", ["relearn"]),
    "release": ("Checks, compiles and publishes what is ready.", ["check", "compile", "verify", "publish"]),
    "health": ("Watches what is live.", ["health"]),
    "upkeep": ("Keeps the state folder in order.", ["fold", "prune"]),
}
_TASKS = {
    "land": (60, "Reads each source and document that has changed."),
    "model": (60, "Runs dbt on a candidate copy of history: staging, snapshots and the change set."),
    "embed": (24 * 60, "Splits, summarises and embeds the documents. What is done survives a failure."),
    "relearn": (6 * 60, "Relearns the CAUSES weights with the Spark job. At night it also runs `packhouse learn`."),
    "check": (60, "Runs the Great Expectations suites on the data. A refusal is not tried again."),
    "compile": (6 * 60, "Compiles the packs and the search index."),
    "verify": (60, "Checks the compiled packs, the question set and the expected decisions."),
    "publish": (60, "Swaps the pointer, and writes the report."),
    "health": (15, "Checks the live release and the freshness SLAs. The same failure alerts once."),
    "fold": (6 * 60, "Folds the journal into history, and finishes an erasure that was stopped."),
    "prune": (60, "Removes the releases beyond `releases.keep` that no reader has open, and expired records."),
}
"""Each task's description, and its time-out in minutes, which includes waiting for the build lock."""
_ALLOW_LOSS = {"allow_loss": Param([], type="array", description="Sources whose lost rows were really deleted")}


def dags(workspace: Path | str, *, python: str = sys.executable, prefix: str = "", **options: Any) -> dict[str, DAG]:
    """Return the six DAGs by id. `python` is the interpreter that runs the tasks, and `options` go to each `DAG`."""
    stated = settings.read(workspace)
    prefix = prefix or "packhouse_" + re.sub(r"[^\w.-]+", "_", stated.name)
    snapshot, passages, weights = (Asset(f"{prefix}_{name}") for name in ("snapshot", "passages", "weights"))
    outlets = {"snapshots": snapshot, "documents": passages, "relearn": weights, "release": Asset(f"{prefix}_release")}
    on_assets = {"schedule": snapshot | passages | weights, "params": _ALLOW_LOSS}
    runner, made = partial(task_process.run, python, stated, scheduled=True), {}
    for name, (about, tasks) in _DAGS.items():
        own: dict[str, Any] = {"dag_id": f"{prefix}_{name}", "description": about}
        own |= on_assets if name == "release" else {"schedule": _timetable(stated, name)}
        made[own["dag_id"]] = _dag(stated, tasks, runner, outlets.get(name), own | options)
    return made


def build_dag(
    workspace: Path | str, dag_id: str = "packhouse_build", *, python: str = sys.executable, **options: Any
) -> DAG:
    """Return one DAG that does all of `packhouse build`."""
    stated = settings.read(workspace)
    at = Param(None, type=["null", "string"], description="The snapshot's clock, as for `build --at`")
    own: dict[str, Any] = {"dag_id": dag_id, "description": "Builds and publishes the packs."}
    own |= {"schedule": _timetable(stated, "snapshots"), "params": {**_ALLOW_LOSS, "at": at}}
    return _dag(stated, STAGES, partial(task_process.run, python, stated, scheduled=False), None, own | options)


def _timetable(stated: settings.Settings, name: str) -> CronTriggerTimetable:
    return CronTriggerTimetable(stated.schedules[name], timezone=stated.timezone)


def _dag(
    stated: settings.Settings, names: Sequence[str], runner: Runner, outlet: Asset | None, options: dict[str, Any]
) -> DAG:
    default_args = {
        "owner": stated.owner,
        "retries": 3,
        "retry_delay": timedelta(seconds=30),
        "retry_exponential_backoff": 2,
        "max_retry_delay": timedelta(minutes=10),
        "on_failure_callback": partial(task_process.alert, stated),
        "do_xcom_push": False,
    } | options.get("default_args", {})

    def step(name: str) -> Any:
        minutes, about = _TASKS[name]
        limit = default_args.get("execution_timeout", timedelta(minutes=minutes))
        outlets = [outlet] if outlet and name == names[-1] else []

        @task(task_id=name, execution_timeout=limit, doc_md=about, outlets=outlets)  # type: ignore[untyped-decorator]
        def packhouse_task() -> None:  # it takes no arguments, which Airflow would render as templates
            runner(name)

        return packhouse_task()

    manual = "\n".join([options["description"], "", *(f"- `{name}`: {_TASKS[name][1]}" for name in names)])
    defaults = {"catchup": False, "max_active_runs": 1, "tags": ["packhouse"], "doc_md": manual}
    with DAG(**defaults | options | {"default_args": default_args}) as dag:
        chain(*map(step, names))
    return dag
