"""Record when each source's extract was made, so that it does not outrank live events that came after it."""

from collections import defaultdict
from collections.abc import Mapping

from packhouse.core.decimal_json import encode
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection, create_table, fetch_value
from packhouse.reader.live.history_types import ExtractTimes, edge_kind
from packhouse.release.plan import Plan, TypePlan

_Column = tuple[str, str]
"""A source, and one of its columns."""
_YEAR_1981 = 347_155_200_000_000
"""Archives and reproducible builds date every file 1970 or 1980, which says nothing about its content."""


def record(warehouse: Connection, plan: Plan, landed: Mapping[str, LandedSource], read_at: int) -> None:
    """Add this build's extract times to history. `read_at` is when the build began to read its sources."""
    last = warehouse.execute("select source, arg_max(extracted_at, clock) from history.extracts group by source")
    before = dict(last.fetchall())
    clock = fetch_value(warehouse, "select clock from inputs.build")
    ages = _Ages(landed, min(read_at, clock), before)
    sources = [(name, clock, ages.oldest_changed(ages.tables(name))) for name in landed]
    create_table(warehouse, "inputs.extracted", "source varchar, clock bigint, extracted_at bigint", sources)
    types = [
        (one.name, clock, *ages.of_type(one, one.source))
        for one in plan.types.values()
        if one.source and len(ages.tables(one.source)) > 1
    ]
    columns = "type varchar, clock bigint, row_extracted_at bigint, column_extracts varchar"
    create_table(warehouse, "inputs.type_extracted", columns, types)
    warehouse.execute("insert into history.extracts from inputs.extracted")
    warehouse.execute("insert into history.type_extracts from inputs.type_extracted")


class _Ages:
    """Dates the rows and columns of a query by the tables that they come from.

    A table is a source that reads no other. `before` has each one's extract time at the last build.
    """

    def __init__(self, landed: Mapping[str, LandedSource], read_at: int, before: Mapping[str, int]) -> None:
        self._landed = landed
        self._times = {
            name: min(one.modified_at, read_at) if one.modified_at and one.modified_at > _YEAR_1981 else read_at
            for name, one in landed.items()
        }
        self._changed = {name for name, at in self._times.items() if at != before.get(name)}

    def tables(self, source: str) -> set[str]:
        """Return the tables that a source reads, through any queries in between."""
        return set[str]().union(*map(self.tables, self._landed[source].inputs)) or {source}

    def oldest_changed(self, tables: set[str]) -> int:
        """Return the time of the oldest table with a new extract, since only those can have changed a value."""
        return min(self._times[name] for name in tables & self._changed or tables)

    def of_type(self, plan: TypePlan, source: str) -> tuple[int, str | None]:
        """Return the time of a type's rows, and as JSON that of each column whose time differs from it."""
        if plan.updated_at:  # the row states its own time, which its extract only caps
            return max(self._times[table] for table, _ in self._origins(source, plan.updated_at)), None
        keys = set[_Column]().union(*(self._origins(source, column) for column in plan.key))
        main = {table for table, _ in keys}
        # A looked-up value also changes with the columns that it is looked up by. The key itself cannot change.
        joining = {table for table, _ in self._joined_by(source) - keys}
        row_time, times = self.oldest_changed(main), {}
        for column in plan.columns:
            tables = {table for table, _ in self._origins(source, column)}
            if (at := self.oldest_changed(tables if tables <= main else tables | joining)) != row_time:
                times[column] = at
        return row_time, encode(times).decode() if times else None

    def _origins(self, source: str, column: str) -> set[_Column]:
        """Return the tables' columns that a column is computed from. With no lineage, any table may be its origin."""
        landed = self._landed[source]
        if not landed.inputs:
            return {(source, column)}
        found = set[_Column]().union(*(self._origins(*origin) for origin in landed.lineage.get(column, ())))
        return found or {(table, "") for table in self.tables(source)}

    def _joined_by(self, source: str) -> set[_Column]:
        """Return the tables' columns that the source, or a query that it reads, joins or filters by."""
        landed = self._landed[source]
        own = (self._origins(*origin) for origin in landed.chosen_by)
        return set[_Column]().union(*own, *map(self._joined_by, landed.inputs))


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
