"""The relearn stage: measures from the event logs how often one step follows another."""

import logging
from pathlib import Path

import pyarrow as pa

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.pipeline.relearn import counts, weights
from packhouse.pipeline.relearn.weights import SCHEMA, Weights

__all__ = ["SCHEMA", "relearn"]

log = logging.getLogger(__name__)


def relearn(workspace: Workspace, events: Path, earlier: pa.Table | None, at: int) -> pa.Table:
    """Compute the weights of every rule under `causes`, as rows of `SCHEMA`.

    `events` is Parquet with `log`, `entity_id`, `activity`, `at` and `attributes`. `earlier` is the previous result. If
    nothing has changed, the result equals it, including `learned_at`.
    """
    rules = workspace.config.causes
    activities = counts.read_activities(events) if rules else {}
    counts.check_activities(rules, activities)
    asked = [question for rule in rules if rule.events in activities for question in counts.count_requests(rule)]
    answers = counts.count(workspace, events, list(dict.fromkeys(asked)))

    before = weights.from_table(earlier) if earlier else {}
    rows: Weights = {}
    # Where rules overlap, a pair belongs to the one that names most of it, and then to the first.
    for index, rule in sorted(enumerate(rules), key=lambda entry: (not entry[1].cause) + (not entry[1].effect)):
        own: Weights = {}
        for question in counts.count_requests(rule):
            answer = answers.get(question, counts.CountResult())
            found = weights.compute_weights(
                index, rule, question.by or "", answer, activities.get(rule.events, set()), before
            )
            own |= {link: row for link, row in found.items() if not link.by or link._replace(by="", value="") in own}
        _warn(index, own, rows, answer.watermark)
        rows = own | rows
    rows = weights.mark_informative(rows, rules)
    if earlier and rows == before:
        at = earlier["learned_at"][0].as_py()
    return weights.to_table(rows, at)


def _warn(index: int, own: Weights, taken: Weights, watermark: int | None) -> None:
    if own and own.keys() <= taken.keys():
        log.warning("causes[%d] has no effect: causes[%d] covers its pairs.", index, taken[min(own)].rule)
    elif watermark is not None and all(row.carried for row in own.values()):
        log.warning(
            "causes[%d] has too few trials for a new weight. Try a lower `min_trials` or a longer `lookback`, which "
            "ends at the log's latest event (%s).",
            index,
            times.rfc3339(watermark),
        )
