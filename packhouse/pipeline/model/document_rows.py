"""Add to each document the columns of its source row that fill an inherited rule, or that tie it to an entity."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.config.schema import Config
from packhouse.core import ids
from packhouse.core.access_rules import columns_of
from packhouse.core.decimal_json import encode
from packhouse.core.sql_quoting import parquet
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection, create_table
from packhouse.release.plan import Plan


def add_rule_columns(
    warehouse: Connection, config: Config, plan: Plan, landed: Mapping[str, LandedSource], file: str
) -> None:
    """Replaces the view `inputs.documents` over `file`. A column in which one document's rows differ stays empty."""
    records = []
    for name, collection in config.documents.items():
        if not collection.source:
            continue
        source, key = landed[collection.source], collection.key or ()
        columns = [column for column in columns_of(plan.collections[name]) if column in source.columns]
        if set(columns) <= set(config.access.columns(collection.access)):
            columns = []
        joins = (one.copy_join for one in plan.shared_rule_columns if one.copy == f"doc:{name}")
        columns += sorted({column for join in joins for column in join if (column,) != key})
        if not columns:
            continue
        wanted = list(dict.fromkeys([*key, *columns]))
        table = pq.read_table(source.file, columns=wanted).cast(pa.schema((one, pa.large_string()) for one in wanted))
        found: dict[str, dict[str, str | None]] = {}
        for row in (row for batch in table.to_batches(4096) for row in batch.to_pylist()):  # ids are made in Python
            document = str(ids.entity_id("", key, row))[1:]
            earlier = found.get(document, row)
            found[document] = {
                column: (row[column] or None) if row[column] == earlier[column] else None for column in columns
            }
        records += [(name, document, encode(record).decode()) for document, record in found.items()]
    if records:
        create_table(
            warehouse, "inputs.document_rows", "collection varchar, document varchar, row_record varchar", records
        )
        warehouse.execute(f"""
            create or replace view inputs.documents as
            select documents.* replace (coalesce(json_merge_patch(record, row_record)::varchar, record) as record)
            from {parquet(file)} as documents left join inputs.document_rows using (collection, document)
        """)
