"""Reads the log of decisions, with their reported outcomes, from the journal."""

from collections.abc import Iterator

from packhouse.core import ids, times
from packhouse.core.state_paths import StatePaths
from packhouse.decisions import decision_log
from packhouse.pipeline.land.python_rows import add_rows
from packhouse.pipeline.land.raw_table import TIMESTAMPTZ, RawTable
from packhouse.reader.journal.journal import Journal


def read(raw: RawTable) -> None:
    """Append a row to `raw` for each logged decision, and for each reported outcome."""
    taken = raw.job.decisions
    assert taken
    raw.begin("the journal")
    for name, secret in taken.withheld.items():
        raw.warn(
            f"{name} is left out, as whoever sees a timeline would learn of {secret}. "
            f"List the decisions to take under {raw.job.setting('decisions')}."
        )

    def rows() -> Iterator[tuple[object, ...]]:
        for one in decision_log.read(Journal(StatePaths.of(raw.job.root))):
            type_name, _, key = one.entity.partition(":") if one.entity else (None, "", one.key)
            if (one.name, type_name) not in taken.decisions:
                continue
            parts = ids.key_parts(f":{key}", taken.width) if taken.width else []
            if len(parts) != taken.width:  # from before the type's key was changed
                continue
            case = type_name, key, *parts, one.name
            yield *case, f"{one.name} {one.outcome}", times.to_datetime(one.at)
            if one.reported_at:
                yield *case, f"{one.name} reported {one.reported}", times.to_datetime(one.reported_at)

    parts = [f"key_{number + 1}" for number in range(taken.width)]
    headers = ["entity_type", "key", *parts, "decision", "activity", "time"]
    add_rows(raw, headers, rows())
    if not raw.rows:  # so that a query over it binds as it will later
        raw.columns["time"].type = TIMESTAMPTZ
