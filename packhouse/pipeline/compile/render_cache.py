"""Cache rendered rows between builds, so that only new rows are rendered and counted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather as feather

from packhouse.core.files import atomic_replace

_BATCH = 20_000
Render = Callable[[list[tuple[Any, ...]]], list[tuple[bytes, ...]]]


def render_with_cache(path: Path, rows: pa.Table, outputs: list[str], render: Render) -> tuple[pa.Table, int]:
    """Return the `outputs` that `render` makes from each row's columns after `key`, and how many were not cached.

    `key` must be a hash of everything that the result depends on.
    """
    schema = pa.schema([("key", pa.binary()), *((name, pa.large_binary()) for name in outputs)])
    rows = rows.set_column(0, "key", rows["key"].cast(pa.binary()))
    try:
        known = feather.read_table(path, memory_map=True)
    except (FileNotFoundError, pa.ArrowInvalid):  # it only saves work, so every row is rendered again
        known = schema.empty_table()
    if known.schema != schema:
        known = schema.empty_table()
    places = pc.index_in(rows["key"], known["key"])
    new = rows.filter(places.is_null())
    parts = [known]
    for batch in new.to_batches(_BATCH):
        made = render(list(zip(*(column.to_pylist() for column in batch.columns[1:]), strict=True)))
        if made:
            parts.append(pa.table([batch["key"], *zip(*made, strict=True)], schema=schema))
    result = pa.concat_tables(parts)
    if len(known):  # else the rows are in order already
        new_places = pc.add(pc.cumulative_sum(places.is_null().cast(pa.int32())), pa.scalar(len(known) - 1, pa.int32()))
        result = result.take(pc.coalesce(places, new_places))
    if len(new) or len(known) != len(result):
        with atomic_replace(path) as draft:
            feather.write_feather(result, draft, compression="uncompressed")
    return result, len(new)
