"""Builds the tables for checking a candidate's data: the dbt quality models, the weights and the landed sources."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.core import ids
from packhouse.core.access_rules import HIDDEN
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.suites import DATA, Suite
from packhouse.pipeline.check.validation import Frame
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model import weight_history
from packhouse.pipeline.model.restricted_columns import RestrictedColumns
from packhouse.pipeline.model.warehouse import Connection, create_table
from packhouse.reader.journal.journal import Journal
from packhouse.release.plan import Plan


def load_limits(warehouse: Connection, config: Config, plan: Plan) -> None:
    """Load the thresholds from `packhouse.yml` into the warehouse, for the dbt quality models to read."""
    warehouse.execute("create schema if not exists limits")
    quality = [(config.quality.max_edge_loss, config.quality.max_rise, config.quality.max_degree)]
    create_table(warehouse, "limits.quality", "max_edge_loss double, max_rise double, max_degree bigint", quality)
    ends = [
        (relation.type, end.type, source, source == relation.source)
        for relation in plan.relations
        for end in (relation.start, relation.end)
        for source in (relation.source, plan.types[end.type].source or relation.source)
    ]
    create_table(warehouse, "limits.ends", "relation varchar, type varchar, source varchar, holds_edges boolean", ends)


def model_frame(warehouse: Connection, plan: Plan, table: str) -> Frame | None:
    """Read one quality table from the warehouse. Returns None for a table that is about the compiled release."""
    if table in DATA:
        return Frame(warehouse.table(table).order("all").df())
    if table != "weight_health":
        return None
    warehouse.register("latest_weights", weight_history.latest_weights(warehouse))
    query = """
        select
            events || ': ' || cause || ' → ' || effect || ' within ' || "within" || if(
                "by" = '', '', ' where ' || "by" || ' is ' || if(list_contains($1::int[], rule), $2, "value")
            ) as link,
            trials, hits, low, high, round(weight, 3) as weight, round(earlier_weight, 3) as earlier_weight,
            -- A pair with too few trials and no earlier weight has none.
            coalesce(not (
                latest_weights.weight between 0 and 1 and latest_weights.weight between low - 1e-9 and high + 1e-9
            ), latest_weights.weight is not null or not carried)::int as out_of_range,
            drift::int as drifted
        from latest_weights
    """
    return Frame(warehouse.sql(query, params=[Redactor(plan).splits, HIDDEN]).df())


def source_frame(workspace: Workspace, landed: Mapping[str, LandedSource], suite: Suite) -> Frame:
    """Read a landed source for a suite, without the rows of erased entities."""
    table = pq.read_table(landed[suite.source].file, partitioning=None)
    config, journal = workspace.config, Journal(workspace.state)
    keys = {name: one.key for name, one in config.entities.items() if one.source == suite.source and one.key}
    if erased := set(journal.erasures()):
        for name, key in keys.items():
            entities = (ids.entity_id(name, key, row) or "" for row in table.select(key).to_pylist())
            table = table.filter(pa.array([journal.keyed_hash(entity) not in erased for entity in entities], "bool"))
    plain = [field.with_type(pa.float64()) if pa.types.is_decimal(field.type) else field for field in table.schema]
    rows, restrictions = table.cast(pa.schema(plain)).to_pandas(), RestrictedColumns(config, landed)
    restricted = [name for name in rows.columns if restrictions.on(suite.source, [name])]
    return Frame(rows, restricted, next(iter(keys.values()), ()))
