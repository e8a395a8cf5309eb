"""Record when each source's extract was made, so that it does not outrank live events that came after it."""

from collections import defaultdict
from collections.abc import Mapping

from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection, create_table
from packhouse.reader.live.history_types import ExtractTimes, edge_kind
from packhouse.release.plan import Plan

_YEAR_1981 = 347_155_200_000_000
"""Archives and reproducible builds date every file 1970 or 1980, which says nothing about its content."""


def record(warehouse: Connection, landed: Mapping[str, LandedSource], read_at: int) -> None:
    """Add this build's rows to `history.extracts`. `read_at` is when the build began to read its sources."""

    def extracted_at(source: LandedSource) -> int:
        if source.inputs:
            return max(extracted_at(landed[name]) for name in source.inputs)
        return min(source.modified_at, read_at) if source.modified_at and source.modified_at > _YEAR_1981 else read_at

    rows = [(name, extracted_at(source)) for name, source in landed.items()]
    create_table(warehouse, "inputs.extracted", "source varchar, extracted_at bigint", rows)
    warehouse.execute(
        "insert into history.extracts "
        "select source, clock, least(extracted_at, clock) from inputs.extracted, inputs.build"
    )


def of_edges(warehouse: Connection, plan: Plan) -> ExtractTimes:
    """Return, for each kind of edge, the builds that added or removed one and when their extracts were made.

    Where several sources make one kind of edge, the newest extract counts.
    """
    rows = warehouse.execute("""
        select source, clock, extracted_at from history.extracts
        semi join (select source, unnest([valid_from, valid_to]) as clock from delivered_edges) using (source, clock)
        order by extracted_at, clock, source
    """).fetchall()
    kinds = defaultdict(set)
    for relation in plan.relations:
        kinds[relation.source].add(edge_kind(relation.type, relation.start.type, relation.end.type))
    found: ExtractTimes = {}
    for source, clock, extracted_at in rows:
        for kind in sorted(kinds[source]):
            found.setdefault(kind, {})[clock] = extracted_at
    return found
