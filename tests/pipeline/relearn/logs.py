"""Workspaces and event files for the relearning tests, and a count that is too plain to be wrong."""

import json
import random
from math import floor
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.core.times import HOUR
from packhouse.pipeline.relearn import relearn
from tests.support import make_workspace

DAY = 24 * HOUR
EVENTS = pa.schema(
    [
        ("log", pa.string()),
        ("entity_id", pa.string()),
        ("activity", pa.string()),
        ("at", pa.int64()),
        ("attributes", pa.map_(pa.string(), pa.string())),
    ]
)


def workspace(root, *rules, spark=None):
    """A workspace with these rules. A rule's log is `steps` unless it says otherwise."""
    rules = [{"events": "steps", **rule} for rule in rules]
    log = {"source": "rows", "entity": {"Case": "id"}, "activity": "activity", "time": "time"}
    config = {
        "access": {"default": "everyone"},
        "sources": {"rows": {"path": "rows.csv"}},
        "entities": {"Case": {}},
        "events": {rule["events"]: log for rule in rules},
        "causes": rules,
        "spark": spark,
    }
    return make_workspace(root, json.dumps(config, indent=1))


def write_events(root, logs):
    """`logs` gives each log's events as (case, activity, time) or (case, activity, time, attributes)."""
    rows = [dict(zip(EVENTS.names, (log, *event), strict=False)) for log, events in logs.items() for event in events]
    pq.write_table(pa.Table.from_pylist(rows, EVENTS), root / "events.parquet")
    return root / "events.parquet"


def learn(root, events, *rules, earlier=None, at=1, spark=None):
    return relearn(workspace(root, *rules, spark=spark), write_events(root, {"steps": events}), earlier, at)


def orders(hits, trials, start=0):
    """`trials` paid orders, of which `hits` ship an hour later, and a last event that ends every window."""
    paid = [(f"o{start}-{n}", "paid", start + n) for n in range(trials)]
    shipped = [(case, "shipped", at + HOUR) for case, _, at in paid[:hits]]
    return [*paid, *shipped, ("last", "closed", start + 10 * DAY)]


def tangled_log(seed):
    """Ties, repeats, times before 1970, long and short cases, and names that look like code or numbers."""
    pick = random.Random(seed)
    names = ["007", "7", "it's :log {x}", "发货", "NA"]
    carriers = [{}, None, {"carrier": ""}, {"carrier": "顺丰"}, {"carrier": "DHL", "other": "x"}]
    return [
        (f"c{int(pick.paretovariate(0.6))}", pick.choice(names), pick.randrange(-99, 99) * HOUR, pick.choice(carriers))
        for _ in range(600)
    ]


def naive(events, within, lookback=None, by=None):
    """{(cause, effect, value): (trials, hits, median delay)} for every two activities, straight from the definition."""
    values = {}
    for case, activity, at, *attributes in events:
        value = (attributes[0] or {}).get(by) if attributes else None
        values.setdefault((case, activity, at), set()).update([value] if value else [])
    watermark = max((at for _, _, at in values), default=0)
    delays = {}
    for trial, seen in values.items():
        case, cause, at = trial
        if at + within > watermark or (lookback and at < watermark - lookback):
            continue
        for effect in {activity for _, activity, _ in values}:
            later = [e[2] - at for e in values if e[:2] == (case, effect) and e != trial and at <= e[2] <= at + within]
            for value in {"", min(seen, default="")}:
                delays.setdefault((cause, effect, value), []).append(min(later, default=None))
    hits = {key: [delay for delay in found if delay is not None] for key, found in delays.items()}
    return {key: (len(delays[key]), len(hit), floor(median(hit)) if hit else None) for key, hit in hits.items()}


def counted(table):
    rows = table.to_pylist()
    return {(r["cause"], r["effect"], r["value"]): (r["trials"], r["hits"], r["delay_us"]) for r in rows if r["trials"]}


def discovered(expected):
    """The part of a naive count that a search for pairs reports."""
    return {key: count for key, count in expected.items() if key[0] != key[1] and expected[*key[:2], ""][1]}
