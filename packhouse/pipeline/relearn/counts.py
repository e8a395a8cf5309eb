"""Gets the counts that the `causes` rules need: from the Spark job, or from the cache if nothing has changed."""

import logging
from collections.abc import Mapping
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from packhouse.config import Workspace
from packhouse.config.causes import CauseRule
from packhouse.core import times
from packhouse.core.files import digest, file_digest, load_cached, remove, write_atomically
from packhouse.errors import DataError, suggest
from packhouse.pipeline.relearn.spark_engines import JOB, CountRequest, run_job

log = logging.getLogger(__name__)

MAX_ACTIVITIES = 1000
"""The most activities in a log for which all pairs are counted, since pairs grow with its square."""


class CountResult(msgspec.Struct, frozen=True):
    """One entry of the job's ANSWERS file."""

    watermark: int | None = None
    trials: tuple[tuple[str, str, int], ...] = ()
    hits: tuple[tuple[str, str, str, int, int], ...] = ()


def count_requests(rule: CauseRule) -> list[CountRequest]:
    """Return the counts that a rule needs: the overall one, and one for its `by` split if it has one."""
    lookback = times.duration_micros(rule.lookback) if rule.lookback else None
    overall = CountRequest(rule.events, times.duration_micros(rule.within), lookback, rule.effect, None)
    return [overall, overall._replace(by=rule.by)] if rule.by else [overall]


def read_activities(events: Path) -> dict[str, set[str]]:
    """Return the distinct activities of each log."""
    names = ["log", "activity"]
    found: dict[str, set[str]] = {}
    with pq.ParquetFile(events, read_dictionary=names) as file:
        pairs = file.read(names).unify_dictionaries().group_by(names).aggregate([]).drop_null()
    for pair in pairs.to_pylist():
        found.setdefault(pair["log"], set()).add(pair["activity"])
    return found


def check_activities(rules: tuple[CauseRule, ...], activities: Mapping[str, set[str]]) -> None:
    """Reject a log with too many activities, and warn if a rule names one that never occurs."""
    for index, rule in enumerate(rules):
        known = sorted(activities.get(rule.events, ()))
        if not rule.effect and len(known) > MAX_ACTIVITIES:
            raise DataError(
                f"causes[{index}]: {rule.events} has {len(known):,} different activities, and a search for pairs takes "
                f"at most {MAX_ACTIVITIES:,}. Check that its `activity` holds names of steps, or name an `effect`."
            )
        for key, name in (("cause", rule.cause), ("effect", rule.effect)):
            if name and name not in known:
                hint = suggest(name, known[:MAX_ACTIVITIES]) if known else "It has no events."
                log.warning("causes[%d].%s: %r never occurs in %s. %s", index, key, name, rule.events, hint)


def count(workspace: Workspace, events: Path, asked: list[CountRequest]) -> dict[CountRequest, CountResult]:
    """Return the requested counts.

    Only the latest results are cached, so a value that leaves the log leaves the cache.
    """
    folder = workspace.state.cache / "relearn"
    if not asked:
        remove(folder)
        return {}
    spark = workspace.config.spark
    cached = folder / f"{digest(file_digest(events), file_digest(JOB), repr(asked), spark.model_dump_json())}.json"
    if (known := load_cached(cached, list[CountResult])) is None:
        log.info("Relearning the CAUSES weights on %s", spark.engine)
        answers = run_job(workspace, events, asked)
        remove(folder)
        workspace.state.create()
        write_atomically(cached, answers)
        known = msgspec.json.decode(answers, type=list[CountResult])
    return dict(zip(asked, known, strict=True))
