"""Count how often one activity follows another in the same case.

    spark-submit relearn_causes.py EVENTS QUESTIONS ANSWERS

EVENTS is Parquet with `log`, `entity_id`, `activity`, `at` (microseconds) and `attributes` (a map of text).
QUESTIONS is a JSON file with a list of `Question`s, and ANSWERS receives an `Answer` for each. Both are on the driver.
Times are integers throughout, so no session's zone can touch them.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import SparkSession


class Question(NamedTuple):
    """One count to make: which log, and how soon an effect must follow."""

    log: str
    within_us: int
    lookback_us: int | None = None
    effect: str | None = None
    """Count only this effect. Every cause is still counted, because the base rate needs them all."""
    by: str | None = None
    """Count separately for each value of this attribute. Without it, every value is ''."""


class Answer(NamedTuple):
    """The counts for one `Question`."""

    watermark: int | None
    trials: list[tuple[str, str, int]]
    """Cause, value, trials."""
    hits: list[tuple[str, str, str, int, int]]
    """Cause, effect, value, hits, median delay."""


ACTIVITIES = "select activity, max(`at`) as latest from events where log = :log group by activity"

# A join of events to events on the case would compare every two events of a long case, and Sail would compute both of
# its sides anew. So cases are cut into blocks of 16 events. An effect answers the trials since its own previous
# occurrence: it is copied into the blocks of that stretch, and meets their trials there.
COUNTS = """
-- Numbers stand for the activities, which are copied and compared many times. The limit tells Sail that they are few.
with codes as (
    select posexplode(from_json(:names, 'array<string>')) as (code, activity) limit {activities}
),

-- Windows run over lanes of many cases, because a window for each short case costs more than its rows do.
coded as (
    select hash(entity_id) & 255 as lane, entity_id, code, `at` as t, {attribute} as value
    from events join codes using (activity)
    where log = :log and `at` >= :first and entity_id is not null
),

ranked as (
    select
        lane, code, t, value,
        rank() over (partition by lane order by entity_id, t) as position,
        rank() over (partition by lane order by entity_id) as start
    from coded
),

-- A case's blocks are numbered from its start, so any lower number is another case's.
blocks as (
    select lane, code, t, value, start, start + (position - start) div 16 as block from ranked
),

neighbours as (
    select
        lane, code, t, value, start, block,
        lag(t) over (partition by lane, code order by block, t{value} nulls last) as previous_t,
        lag(block) over (partition by lane, code order by block, t{value} nulls last) as previous_block
    from blocks
),

-- Copies of one event count once. Where they disagree on the attribute, the least value wins.
spread as (
    select
        lane, code, t, value, block,
        if(previous_block >= start, previous_t, :first - 1) as previous_t,
        explode(sequence(if({wanted}, greatest(previous_block, start), block), block)) as visited
    from neighbours
    where previous_t is null or previous_block < start or previous_t < t
),

gathered as (
    select
        collect_list(if(visited = block, struct(code as cause, t as tried{value}), null)) as trials,
        collect_list(if({wanted}, struct(code as effect, t, previous_t), null)) as effects
    from spread
    group by lane, visited
),

-- Each trial also meets a null effect, which counts the trials.
effects as (
    select trials, one.*, greatest(one.previous_t, one.t - :within) as earliest, least(one.t, :last) as latest
    from (select trials, explode(array_append(effects, null)) as one from gathered)
),

pairs as (
    select trial.*, effect, t, previous_t, earliest, latest
    from (select effect, t, previous_t, earliest, latest, explode(trials) as trial from effects)
)

-- A trial at the very time of the previous occurrence was answered by it, unless it is that occurrence.
-- A cause whose time is not up in any case keeps its row, with no trials.
select
    cause, effect, count(if(tried <= :last, 1, null)) as pairs,
    floor(percentile_cont(0.5) within group (order by cast(t - tried as double))) as delay{value}
from pairs
where effect is null or (tried between earliest and latest and (cause = effect) = (tried = previous_t))
group by cause, effect{value}
"""


def answer(spark: SparkSession, question: Question) -> Answer:
    """Count the trials and hits for one question, from the view `events`."""
    activities = spark.sql(ACTIVITIES, args={"log": question.log}).collect()
    watermark = max((row.latest for row in activities if row.latest is not None), default=None)
    found = Answer(watermark, [], [])
    if watermark is None:
        return found
    names = [row.activity for row in activities]
    query = COUNTS.format(
        activities=len(names),
        attribute="nullif(try_element_at(attributes, :by), '')" if question.by else "null",
        value=", value" if question.by else "",
        wanted="code = :effect" if question.effect else "true",
    )
    values: dict[str, Any] = {
        "log": question.log,
        "names": json.dumps(names),
        "first": watermark - question.lookback_us if question.lookback_us else -(2**62),
        "last": watermark - question.within_us,
        "within": question.within_us,
        "by": question.by or "",
        "effect": names.index(question.effect) if question.effect in names else -1,
    }
    for row in spark.sql(query, args=values).collect():
        value = (row.value or "") if question.by else ""
        if row.effect is None:
            found.trials.append((names[row.cause], value, row.pairs))
        else:
            found.hits.append((names[row.cause], names[row.effect], value, row.pairs, row.delay))
    return found


def run(spark: SparkSession, events: str, questions: Path, answers: Path) -> None:
    """Answer every question in the QUESTIONS file, and write the ANSWERS file."""
    spark.read.parquet(events).createOrReplaceTempView("events")
    found = [answer(spark, Question(**asked))._asdict() for asked in json.loads(questions.read_bytes())]
    answers.write_text(json.dumps(found))


def main() -> None:
    """Parse the command line, and run the job in a Spark session."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events")
    parser.add_argument("questions", type=Path)
    parser.add_argument("answers", type=Path)
    given = parser.parse_args()
    spark = SparkSession.builder.appName("packhouse-relearn-causes").getOrCreate()
    try:
        run(spark, given.events, given.questions, given.answers)
    finally:
        spark.stop()


if __name__ == "__main__":
    main()
