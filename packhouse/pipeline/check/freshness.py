"""Evaluates the freshness SLAs. All the times that they need are in the pointer, so no build is required."""

from datetime import datetime, timedelta
from itertools import pairwise

import msgspec

from packhouse.config.field_types import format_duration
from packhouse.config.schema import Config
from packhouse.config.sources import Provenance
from packhouse.core import times
from packhouse.release.manifest import POLICY_PREFIX, Pointer


class SlaDeadline(msgspec.Struct, frozen=True):
    """One SLA of one source or collection. It is breached `limit` microseconds after `since`."""

    origin: str
    sla: str
    since: int | None
    """When the clock started, or None if nothing is pending."""
    limit: int


class SlaStatus(msgspec.Struct):
    """How much of its time limit one source's SLA has used."""

    source: str
    sla: str
    seconds: float | None
    limit_seconds: float
    problem: str = ""

    @property
    def breached(self) -> bool:
        """Whether the limit has been exceeded."""
        return self.seconds is not None and self.seconds > self.limit_seconds


_PROBLEMS = {
    "hot": "{name}: a reader needs {age} to show the live events, and the SLA is {limit}. Build to fold them in.",
    "warm": "{name}: the last snapshot went live {age} ago, and the next was due live within {limit}. Look at the "
    "snapshots and release DAGs.",
    "cold": "{name}: a change was approved {age} ago and is not live, and the SLA is {limit}. Run `packhouse build`.",
    "max_age": "{name}: its newest data is {age} old, and its max_age is {limit}. Look at the job that exports it.",
}


def freshness_settings(config: Config) -> dict[str, Provenance]:
    """Return the freshness settings of every source and collection. A collection's name is `doc:NAME`."""
    return {**config.sources, **{f"doc:{name}": config.provenance(name) for name in config.documents}}


def sla_deadlines(config: Config, pointer: Pointer) -> list[SlaDeadline]:
    """Return the deadline of each warm, cold and `max_age` SLA."""
    found, warm = [], times.duration_micros(config.sla.warm)
    if pointer.snapshot_at is not None:
        warm += _runs_after(config, "snapshots", pointer.snapshot_at, 1)[0] - pointer.snapshot_at
    for name, origin in freshness_settings(config).items():
        if origin.refresh == "cold":
            waiting = pointer.waiting.get(name)
            found.append(
                SlaDeadline(
                    name, "cold", waiting.approved_at if waiting else None, times.duration_micros(config.sla.cold)
                )
            )
        else:
            found.append(SlaDeadline(name, "warm", pointer.snapshot_at, warm))
        if origin.max_age:
            arrival = pointer.arrivals.get(name)
            found.append(
                SlaDeadline(name, "max_age", arrival.newest if arrival else None, times.duration_micros(origin.max_age))
            )
    for name, waiting in pointer.waiting.items():
        if name.startswith(POLICY_PREFIX):
            found.append(SlaDeadline(name, "cold", waiting.approved_at, times.duration_micros(config.sla.cold)))
    return found


def with_deadlines(config: Config, pointer: Pointer, hot_breach_at: int | None = None) -> Pointer:
    """Return the pointer with `stale_after` updated: the time from which packs mark each source's facts stale."""
    deadlines = [(one.origin, one.since + one.limit) for one in sla_deadlines(config, pointer) if one.since is not None]
    if hot_breach_at is not None:
        deadlines += [
            (name, hot_breach_at) for name, origin in freshness_settings(config).items() if origin.refresh == "hot"
        ]
    return msgspec.structs.replace(pointer, stale_after=dict(sorted(deadlines, reverse=True)))


def sla_statuses(config: Config, pointer: Pointer, now: int, hot_seconds: float | None = None) -> list[SlaStatus]:
    """Return the status of every SLA at `now`. `hot_seconds` is how long a reader takes to apply the live events."""
    found = [
        SlaStatus(one.origin, one.sla, None if one.since is None else max(0, now - one.since) / 1e6, one.limit / 1e6)
        for one in sla_deadlines(config, pointer)
    ]
    hot = [name for name, origin in freshness_settings(config).items() if origin.refresh == "hot"]
    found += [SlaStatus(name, "hot", hot_seconds, config.sla.hot.total_seconds()) for name in hot]
    for one in found:
        if one.seconds is not None and one.breached:
            name = one.source.removeprefix("doc:")
            one.problem = _PROBLEMS[one.sla].format(
                name=name, age=format_seconds(one.seconds), limit=format_seconds(one.limit_seconds)
            )
    return found


def schedule_warnings(config: Config, pointer: Pointer, seconds_to_live: float | None) -> list[str]:
    """Warn of SLAs that the schedules cannot meet. `seconds_to_live` is how long the last snapshot took to go live."""
    if pointer.snapshot_at is None:
        return []
    warnings = []
    for name, origin in freshness_settings(config).items():
        if not origin.max_age:
            continue
        dag = "documents" if name.startswith("doc:") and config.embedding.model else "snapshots"
        runs = _runs_after(config, dag, pointer.snapshot_at, 200)
        gap = timedelta(microseconds=max(later - earlier for earlier, later in pairwise(runs)))
        if origin.max_age < gap:
            warnings.append(
                f"{name.removeprefix('doc:')} cannot meet its max_age of "
                f"{format_duration(origin.max_age)}: it is read up to "
                f"{format_duration(gap)} apart. Change schedules.{dag} or max_age."
            )
    if seconds_to_live and seconds_to_live > config.sla.warm.total_seconds():
        warnings.append(
            f"This snapshot took {format_seconds(seconds_to_live)} to go live, so the schedule cannot meet sla.warm of "
            f"{format_duration(config.sla.warm)}. Raise it, or give the build more cores."
        )
    return warnings


def format_seconds(seconds: float) -> str:
    """Format a duration for a message, in a unit that suits its size."""
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def _runs_after(config: Config, dag: str, at: int, count: int) -> list[int]:
    from croniter import croniter

    schedule = croniter(getattr(config.schedules, dag), times.to_datetime(at).astimezone(config.zone))
    return [times.to_micros(schedule.get_next(datetime)) for _ in range(count)]
