"""Turn one source row into the edges and timeline steps that the plan makes from it.

Live events and change streams both call this. A build does the same for whole tables in `dbt/models/staging`, and
`tests/reader/live/test_same_as_sql.py` checks that the two agree.
"""

from collections.abc import Mapping
from datetime import tzinfo
from typing import NamedTuple

from packhouse.core import ids, times
from packhouse.reader.live.history_types import Edge
from packhouse.release.plan import RelationEnd, RelationPlan, StepPlan

Row = Mapping[str, object]


class RowStep(NamedTuple):
    entity: str
    activity: str
    happened_at: int


def entity_of(end: RelationEnd, row: Row) -> str | None:
    """Return None if a part of the key is empty."""
    return ids.entity_id(end.type, end.key, row)


def edge_of(relation: RelationPlan, row: Row) -> Edge | None:
    """Return None if the key of either end is empty."""
    start, end = entity_of(relation.start, row), entity_of(relation.end, row)
    return Edge(relation.type, start, end) if start and end else None


def step_of(step: StepPlan, row: Row, zone: tzinfo) -> RowStep | None:
    """Return None if the key, the activity or the time is empty."""
    activity = row.get(step.activity) if step.named_by_column else step.activity
    entity, at = entity_of(step.entity, row), _instant(row.get(step.time), zone)
    return RowStep(entity, str(activity), at) if entity and activity not in (None, "") and at is not None else None


def _instant(value: object, zone: tzinfo) -> int | None:
    """Parse a time, or return None. A version from before the column was mapped as a time may hold anything."""
    try:
        return at if isinstance(value, str) and (at := times.parse(value, zone)) in times.CALENDAR else None
    except ValueError:
        return None
