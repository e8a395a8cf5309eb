"""Computes weights from this run's counts and the previous weights.

There is one row per pair, so Python is fast enough.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from packhouse.config.causes import CauseRule
from packhouse.config.field_types import format_duration
from packhouse.core import times
from packhouse.core.rate_statistics import Rate
from packhouse.errors import DataError
from packhouse.pipeline.relearn.counts import CountResult

USUAL_WEIGHT = 0.5
MIN_LIFT = 1.1
EFFECTS_SHOWN = 3
MINUTE = 60_000_000
MAX_SPLIT_ROWS = 200_000

SCHEMA = pa.schema(
    [
        ("rule", pa.int32()),
        ("events", pa.string()),
        ("cause", pa.string()),
        ("effect", pa.string()),
        ("within", pa.string()),
        ("within_us", pa.int64()),
        ("by", pa.string()),
        ("value", pa.string()),
        ("trials", pa.int64()),
        ("hits", pa.int64()),
        ("weight", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("delay_us", pa.int64()),
        ("lift", pa.float64()),
        ("informative", pa.bool_()),
        ("carried", pa.bool_()),
        ("earlier_weight", pa.float64()),
        ("drift", pa.bool_()),
        ("baseline_hits", pa.int64()),
        ("baseline_trials", pa.int64()),
        ("watermark", pa.int64()),
        ("learned_at", pa.int64()),
    ]
)


class WeightKey(NamedTuple):
    """What identifies a weight: its log, cause, effect, time window and split. Rows are sorted by it."""

    events: str
    cause: str
    effect: str
    within_us: int
    by: str
    value: str


@dataclass(frozen=True)
class Weight:
    """One measured weight: a row of `SCHEMA` without its key and `learned_at`."""

    rule: int
    within: str
    trials: int
    hits: int
    watermark: int | None
    weight: float | None = None
    low: float | None = None
    high: float | None = None
    delay_us: int | None = None
    lift: float | None = None
    informative: bool = False
    carried: bool = False
    earlier_weight: float | None = None
    drift: bool = False
    baseline_hits: int | None = None
    baseline_trials: int | None = None


Weights = dict[WeightKey, Weight]


def compute_weights(
    index: int, rule: CauseRule, by: str, answer: CountResult, activities: set[str], earlier: Weights
) -> Weights:
    """Compute one rule's overall weights or, with `by`, the weights of its split."""
    trials = {(cause, value): count for cause, value, count in answer.trials}
    hits = {(cause, effect, value): (count, delay) for cause, effect, value, count, delay in answer.hits}
    all_trials, all_hits = Counter[str](), Counter[tuple[str, str]]()
    for (_, value), count in trials.items():
        all_trials[value] += count
    for (_, effect, value), (count, _) in hits.items():
        all_hits[effect, value] += count

    rows = {}
    for link in _links(index, rule, by, answer, activities, earlier):
        count, delay = hits.get((link.cause, link.effect, link.value), (0, None))
        rate = Rate(count, trials.get((link.cause, link.value), 0))
        row = Weight(index, format_duration(rule.within), rate.trials, rate.hits, answer.watermark)
        if rate.trials < rule.min_trials:
            rows[link] = _carry(row, earlier.get(link))
            continue
        base = all_hits[link.effect, link.value] / all_trials[link.value]
        low, high = rate.interval
        row = replace(row, weight=rate.weight, low=low, high=high, delay_us=delay)
        rows[link] = _compare(replace(row, lift=rate.weight / base if base else None), earlier.get(link))
    # A found pair that has lost its last hit stays for the run that shows the fall.
    return {link: row for link, row in rows.items() if rule.named or by or row.hits or row.earlier_weight}


def _links(
    index: int, rule: CauseRule, by: str, answer: CountResult, activities: set[str], earlier: Weights
) -> Iterator[WeightKey]:
    within = times.duration_micros(rule.within)
    pairs = {(cause, effect) for cause, effect, *_ in answer.hits}
    pairs |= {(link.cause, link.effect) for link in earlier if (link.events, link.within_us) == (rule.events, within)}
    pairs = {
        (cause, effect)
        for cause, effect in pairs
        if cause in activities and cause != effect and rule.cause in (None, cause) and rule.effect in (None, effect)
    }
    values = defaultdict(list)
    for cause, value, _ in answer.trials:
        if value:
            values[cause].append(value)
    if rule.cause and rule.effect:
        pairs = {(rule.cause, rule.effect)}
    if (size := sum(len(values[cause]) for cause, _ in pairs)) > MAX_SPLIT_ROWS:
        raise DataError(
            f"causes[{index}].by: a split by {by} gives {size:,} weights, and the limit is {MAX_SPLIT_ROWS:,}. "
            "Split by a column with fewer values, or name the pair."
        )
    for cause, effect in pairs:
        for value in values[cause] if by else [""]:
            yield WeightKey(rule.events, cause, effect, within, by, value)


def _carry(row: Weight, before: Weight | None) -> Weight:
    if before is None:
        return replace(row, carried=True)
    counted = replace(before, rule=row.rule, trials=row.trials, hits=row.hits, watermark=row.watermark)
    return replace(counted, carried=True, earlier_weight=before.weight, drift=False, informative=False)


def _compare(row: Weight, before: Weight | None) -> Weight:
    """Flag drift by testing the rate against the previous run (a sudden change) and against the
    baseline (a slow one).
    """
    rate = Rate(row.hits, row.trials)
    if before is None or before.baseline_hits is None or before.baseline_trials is None:
        return replace(row, baseline_hits=rate.hits, baseline_trials=rate.trials)
    last, baseline = Rate(before.hits, before.trials), Rate(before.baseline_hits, before.baseline_trials)
    if not before.carried and (last, before.watermark) == (rate, row.watermark):
        earlier_weight, drift = before.earlier_weight, before.drift
    else:
        earlier_weight = before.weight
        drift = rate.differs_from(baseline) or (not before.carried and rate.differs_from(last))
        # A baseline from a young log is too uncertain for anything ever to differ from it.
        if drift or rate.trials >= 2 * baseline.trials:
            baseline = rate
    return replace(
        row, earlier_weight=earlier_weight, drift=drift, baseline_hits=baseline.hits, baseline_trials=baseline.trials
    )


def mark_informative(rows: Weights, rules: tuple[CauseRule, ...]) -> Weights:
    """Mark the weights that packs show: every named pair, and the first few steps that usually follow each cause."""
    shown = {link for link, row in rows.items() if rules[row.rule].named and row.weight is not None}
    found = defaultdict(list)
    for link, row in rows.items():
        if not rules[row.rule].named and _usually_follows(link, row):
            found[link._replace(effect="")].append((row.delay_us, link))
    shown.update(link for links in found.values() for _, link in sorted(links)[:EFFECTS_SHOWN])
    return {link: replace(row, informative=link in shown) for link, row in rows.items()}


def _usually_follows(link: WeightKey, row: Weight) -> bool:
    # Steps that one action records together leave nothing to wait for.
    prompt = (row.delay_us or 0) < min(MINUTE, link.within_us / 1000)
    return not prompt and (row.weight or 0) >= USUAL_WEIGHT and (row.lift or 0) >= MIN_LIFT


def from_table(table: pa.Table) -> Weights:
    """Read weights from an Arrow table of `SCHEMA`."""
    return {
        WeightKey(**{name: row.pop(name) for name in WeightKey._fields}): Weight(**row)
        for row in table.select(SCHEMA.names).drop_columns("learned_at").to_pylist()
    }


def to_table(rows: Weights, learned_at: int) -> pa.Table:
    """Convert weights to a sorted Arrow table of `SCHEMA`."""
    records = [{**link._asdict(), **vars(rows[link]), "learned_at": learned_at} for link in sorted(rows)]
    return pa.Table.from_pylist(records, SCHEMA)
