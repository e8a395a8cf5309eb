"""The frames of a candidate's warehouse: the quality models, the weights and the landed sources."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse import ids
from packhouse.access.rules import HIDDEN
from packhouse.check.discretion import Discretion
from packhouse.check.suites import DATA, Suite
from packhouse.check.validation import Frame
from packhouse.land import Landed
from packhouse.live.journal import Journal
from packhouse.model import weights
from packhouse.model.restrictions import Restrictions
from packhouse.model.warehouse import Connection, create
from packhouse.release.plan import Plan
from packhouse.workspace import Workspace
from packhouse.workspace.config import Config


def load_limits(warehouse: Connection, config: Config, plan: Plan) -> None:
    warehouse.execute("create schema if not exists limits")
    quality = [(config.quality.max_edge_loss, config.quality.max_rise, config.quality.max_degree)]
    create(warehouse, "limits.quality", "max_edge_loss double, max_rise double, max_degree bigint", quality)
    ends = [
        (relation.type, end.type, source, source == relation.source)
        for relation in plan.relations
        for end in (relation.start, relation.end)
        for source in (relation.source, plan.types[end.type].source or relation.source)
    ]
    create(warehouse, "limits.ends", "relation varchar, type varchar, source varchar, holds_edges boolean", ends)


def model_frame(warehouse: Connection, plan: Plan, table: str) -> Frame | None:
    if table in DATA:
        return Frame(warehouse.table(table).order("all").df())
    if table != "weight_health":
        return None
    warehouse.register("latest_weights", weights.latest(warehouse))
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
    return Frame(warehouse.sql(query, params=[Discretion(plan).splits, HIDDEN]).df())


def source_frame(workspace: Workspace, landed: Mapping[str, Landed], suite: Suite) -> Frame:
    """A source may still hold the rows of erased entities. Those are left out."""
    table = pq.read_table(landed[suite.source].file, partitioning=None)
    config, journal = workspace.config, Journal(workspace.state)
    keys = {name: one.key for name, one in config.entities.items() if one.source == suite.source and one.key}
    if erased := set(journal.erasures()):
        for name, key in keys.items():
            entities = (ids.entity_id(name, key, row) or "" for row in table.select(key).to_pylist())
            table = table.filter(pa.array([journal.seal(entity) not in erased for entity in entities], "bool"))
    plain = [field.with_type(pa.float64()) if pa.types.is_decimal(field.type) else field for field in table.schema]
    rows, restrictions = table.cast(pa.schema(plain)).to_pandas(), Restrictions(config, landed)
    restricted = [name for name in rows.columns if restrictions.on(suite.source, [name])]
    return Frame(rows, restricted, next(iter(keys.values()), ()))
