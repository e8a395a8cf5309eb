"""Things that a flat export repeats on every row, such as the customer of each order line."""

from collections import Counter

from packhouse.core.sql_quoting import identifier
from packhouse.pipeline.init import naming, primary_keys
from packhouse.pipeline.init.draft_types import Column, DraftEntry, FoundTable, Table
from packhouse.pipeline.init.table_profiler import TableProfiler

_FEWEST = 10
"""Fewer are the values of a field, such as a status."""


def extract_embedded_entities(data: TableProfiler, table: Table, names: naming.UniqueNames) -> list[DraftEntry]:
    """Make a table of each id that no table describes and that comes with a column named after it."""
    if table.found.personal or table.found.description:  # its authors have said what it holds
        return []
    ids = [c for c in table.columns if c.can_identify and c.is_id and c.stem and not primary_keys.is_own_id(table, c)]
    ids = [c for c in ids if c.name not in table.found.kept.values()]
    counts = {c: data.count_distinct(table, c) for c in ids if any(_is_about(other, c) for other in table.columns)}
    sources = []
    for key in sorted(counts, key=counts.__getitem__):  # a customer first, so that an order takes only its id
        is_described = table.reference(key) or any(primary_keys.refers_to_table(key, other) for other in data.tables)
        if key not in table.columns or is_described or not _FEWEST <= counts[key] <= key.filled / 1.5:
            continue
        varied = [c for c in table.columns if c is not key and naming.is_usable_in_config(c.name) and _varies(table, c)]
        own = data.fixed_by(table, key, varied)
        if not any(_is_about(column, key) for column in own):
            continue
        found = FoundTable(
            naming.snake_case(key.stem), {"sql": _query(identifier(table.source), key, own)}, (key.name,)
        )
        sources.append(DraftEntry(names.take(f"{table.source}_{found.title}"), found.settings))
        data.add(sources[-1].name, found, f"({_query(table.view, key, own)} order by all)")
        for moved, column in zip(data.tables[-1].columns, (key, *own), strict=True):
            moved.personal = column.personal
        table.columns, table.is_trimmed = [column for column in table.columns if column not in own], True
        sources[-1].doubts.append(
            f"{table.source}: each {key.name!r} has one {', '.join(repr(column.name) for column in own)} today, so "
            "those describe a type of their own. A build stops if they come to differ."
        )
    return sources


def _query(rows: str, key: Column, own: list[Column]) -> str:
    listed = ", ".join(identifier(column.name) for column in (key, *own))
    return f"select distinct {listed} from {rows} where {identifier(key.name)} is not null"


def _is_about(column: Column, key: Column) -> bool:
    return column.words[: len(key.stem)] == key.stem and not column.is_id


def _varies(table: Table, column: Column) -> bool:
    """What is nearly always the same goes with any id."""
    commonest = max(Counter(column.sample).values(), default=0)
    return 2 * column.filled >= table.rows and commonest < 0.9 * len(column.sample)
