"""Builds the tables for checking a candidate's data: the dbt quality models, the weights and the landed sources."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.core import ids
from packhouse.core.access_rules import HIDDEN
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.suites import DATA, Suite
from packhouse.pipeline.check.validation import Frame
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model import weight_history
from packhouse.pipeline.model.restricted_columns import RestrictedColumns
from packhouse.pipeline.model.warehouse import Connection, create_table
from packhouse.reader.journal.journal import Journal
from packhouse.release.plan import Plan

KEPT_BUILDS = 30
"""For how many builds history keeps the rates of empty fields."""


def load_limits(warehouse: Connection, config: Config, plan: Plan) -> None:
    """Load the thresholds from `packhouse.yml` into the warehouse, for the dbt quality models to read."""
    warehouse.execute("create schema if not exists limits")
    quality = config.quality
    create_table(
        warehouse,
        "limits.quality",
        "max_edge_loss double, max_rise double, max_degree bigint, accepted varchar[]",
        [(quality.max_edge_loss, quality.max_rise, quality.max_degree, list(quality.accept_empty))],
    )
    create_table(
        warehouse,
        "limits.mapped_ends",
        "relation varchar, origin varchar, side varchar, target_type varchar, source varchar, key_columns varchar",
        list(
            dict.fromkeys(
                (relation.type, relation.origin, side, end.type, relation.source, ", ".join(end.key))
                for relation in plan.relations
                for side, end in (("start", relation.start), ("end", relation.end))
            )
        ),
    )
    origins = [(name, _location(config, plan, name), plan.made_from(name)[1:]) for name in plan.origins]
    create_table(warehouse, "limits.origins", "source varchar, location varchar, derived varchar[]", origins)
    ends = [
        (relation.type, end.type, source, source == relation.source)
        for relation in plan.relations
        for end in (relation.start, relation.end)
        for source in (relation.source, plan.types[end.type].source or relation.source)
    ]
    create_table(warehouse, "limits.ends", "relation varchar, type varchar, source varchar, holds_edges boolean", ends)


def require_known_names(config: Config, plan: Plan) -> None:
    """Raise an error if `quality.accept_empty` lists something that is not mapped."""
    known = [*plan.types, *(f"{name}.{field}" for name, shape in plan.types.items() for field in shape.fields)]
    known += [f"{one.source}.{', '.join(end.key)}" for one in plan.relations for end in (one.start, one.end)]
    for name in config.quality.accept_empty:
        if name not in known:
            raise ConfigError(
                f"quality.accept_empty: there is no type, field or column {name!r}. {suggest(name, known)}"
            )


def _location(config: Config, plan: Plan, name: str) -> str:
    """Say where a source's rows are, for a message. A server's address is left out, since it may hold a password."""
    short = name.removeprefix("doc:")
    if source := config.sources.get(name):
        place = ", table ".join(filter(None, [source.path or source.delta, source.table]))
    else:
        place = (config.documents[short].path or "") if short in config.documents else ""
    if not place and (inputs := plan.origins[name].inputs):
        place = "made from " + ", ".join(_location(config, plan, one) for one in inputs)
    return f"{short} ({place})" if place else short


def save_empty_rates(warehouse: Connection, clock: int) -> None:
    """Add this build's counts of empty fields, blank references and orphans to history.

    Where a check warns, the usual rate stays as it was, so the next build warns too.
    """
    insert = """
        insert into history.empty_rates
        select ?, kind, name, row_count, empty_count, if(empty_count > most_count, usual_rate, empty_count / row_count)
        from (
            select 'field', name, entity_count, null_count, most_null_count, usual_null_rate from field_health
            union all
            select 'orphan', type, entity_count, orphan_count, most_orphan_count, usual_orphan_rate from type_health
            union all
            select 'reference', name, max(row_count), max(blank_count), min(most_blank_count), min(usual_rate)
            from reference_health
            where name is not null and source not in (select source from inputs.sources where is_held)
            group by name
        ) as counts (kind, name, row_count, empty_count, most_count, usual_rate)
        where row_count > 0
    """
    warehouse.execute(insert, [clock])
    warehouse.execute(f"""
        delete from history.empty_rates where rowid in (
            select rowid from history.empty_rates
            qualify row_number() over (partition by kind, name order by clock desc) > {KEPT_BUILDS}
        )
    """)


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
