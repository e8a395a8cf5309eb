"""Relearning every pair of activities, beside DuckDB.

    python -m benchmarks relearn

Each contender starts from the same Parquet file, with its libraries imported.
"""

import runpy
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sqlglot

from benchmarks.table import Row
from packhouse.config import Workspace
from packhouse.core.files import remove
from packhouse.core.times import HOUR
from packhouse.pipeline.relearn import relearn
from packhouse.pipeline.relearn.spark_engines import JOB

WITHIN = 24 * HOUR
COUNTS = runpy.run_path(str(JOB))["COUNTS"]
CONFIG = """
access: {default: everyone}
sources: {rows: {path: rows.csv}}
entities: {Case: {}}
events: {steps: {source: rows, entity: {Case: id}, activity: activity, time: time}}
causes: [{events: steps, within: 24h, lookback: all, min_trials: 1}]
"""

# What one would write for DuckDB. It compares every two events of a case, so one long case would stall it.
PLAIN_JOIN = """
with effects as (
    select *, lag(t) over (partition by entity_id, activity order by t) as previous_t from steps
)
select trial.activity, effect.activity, count(*), floor(median(effect.t - trial.t))
from steps as trial join effects as effect using (entity_id)
where trial.t <= $last and effect.t - trial.t between 0 and $within
    and trial.activity <> effect.activity and trial.t > coalesce(effect.previous_t, trial.t - 1)
group by trial.activity, effect.activity
"""

Counts = dict[tuple[str, str], tuple[int, int, int]]


def generate(path: Path, events: int) -> None:
    """Cases of skewed length that walk forward through 24 activities, with loops, hours apart."""
    random = np.random.default_rng(7)
    lengths = np.ceil(random.lognormal(2.0, 1.0, events)).astype(np.int64)
    case = np.repeat(np.arange(events), np.where(lengths.cumsum() - lengths < events, lengths, 0))[:events]
    start = np.searchsorted(case, case)

    def walk(moves: np.ndarray) -> np.ndarray:
        total = moves.cumsum()
        return total - total[start]

    names = pa.array([f"审核 {n}" if n % 2 else f"Step {n}" for n in range(24)])
    opened = random.integers(0, 365 * 24 * HOUR, events)[case]
    columns = {
        "log": pa.repeat("steps", events),
        "entity_id": np.char.add("Case:", case.astype(str)),
        "activity": names.take(walk(random.choice([-1, 0, 1, 2], events, p=[0.15, 0.1, 0.6, 0.15])) % 24),
        "at": opened + walk((random.lognormal(0.5, 1.5, events) * HOUR).astype(np.int64)),
    }
    pq.write_table(pa.table(columns), path)


def on_packhouse(workspace: Workspace, events: Path) -> Counts:
    remove(workspace.state.cache)
    found = relearn(workspace, events, None, 0).to_pylist()
    return {(row["cause"], row["effect"]): (row["trials"], row["hits"], row["delay_us"]) for row in found}


def plain_join(events: Path) -> Counts:
    with duckdb.connect() as db:
        db.read_parquet(str(events)).create_view("events")
        db.execute("""create table steps as select distinct entity_id, activity, "at" as t from events""")
        last = db.sql("select max(t) from steps").fetchall()[0][0] - WITHIN
        trials = dict(db.execute("select activity, count(*) from steps where t <= ? group by all", [last]).fetchall())
        found = db.execute(PLAIN_JOIN, {"last": last, "within": WITHIN}).fetchall()
    return {(cause, effect): (trials[cause], hits, int(delay)) for cause, effect, hits, delay in found}


def same_query(events: Path) -> Counts:
    """The job's own query in DuckDB's dialect. DuckDB's `median` spares the sort that the translation would ask for."""
    with duckdb.connect() as db:
        db.read_parquet(str(events)).create_view("events")
        latest = dict(db.sql("""select activity, max("at") from events group by all""").fetchall())
        names = list(latest)
        query = COUNTS.format(activities=len(names), attribute="null", value="", wanted="true")
        query = query.replace("percentile_cont(0.5) within group (order by ", "median(")
        query = query.replace("from_json(:names, 'array<string>')", ":names")
        values = {"log": "steps", "names": names, "first": -(2**62), "last": max(latest.values()) - WITHIN}
        [query] = sqlglot.transpile(query, read="spark", write="duckdb")
        found = db.execute(query, values | {"within": WITHIN}).fetchall()
    trials = {cause: count for cause, effect, count, _ in found if effect is None}
    return {
        (names[cause], names[effect]): (trials[cause], hits, int(delay))
        for cause, effect, hits, delay in found
        if effect not in (None, cause)
    }


def best(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """The quickest of four runs, so that the first, which imports the libraries, does not count."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def rows(events: int = 1_000_000) -> Iterator[Row]:
    work = f"Relearning every pair, {events:,} events"
    with tempfile.TemporaryDirectory() as name:
        Path(name, "packhouse.yml").write_text(CONFIG)
        workspace, file = Workspace.open(name), Path(name, "events.parquet")
        generate(file, events)
        seconds, ours = best(on_packhouse, workspace, file)
        for baseline, count in {"the same query in DuckDB": same_query, "a plain join in DuckDB": plain_join}.items():
            baseline_seconds, theirs = best(count, file)
            assert ours and theirs == ours, f"{baseline} gives other counts"
            yield Row(work, baseline, seconds, baseline_seconds, "s")
