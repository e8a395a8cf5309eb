"""Which columns identify a table's rows."""

from enum import IntEnum
from itertools import combinations, islice

from packhouse.core.headers import normalise_header
from packhouse.pipeline.init.draft_types import Column, Table
from packhouse.pipeline.init.naming import Phrases, is_usable_in_config
from packhouse.pipeline.init.personal_data import is_secret
from packhouse.pipeline.init.table_profiler import TableProfiler

_COUNTER = Phrases("line seq sequence sequential position pos index idx version revision rank 序号 行号 版本")
_MAX_TRIALS = 60


class _Rank(IntEnum):
    """How likely a column is to be part of a key, the likeliest first."""

    COUNTER = 0
    REFERENCE = 1
    ID = 2
    TIME = 3
    OTHER = 4


def columns_named(table: Table, names: tuple[str, ...]) -> list[Column]:
    """Empty unless every one is there, and can be part of a key."""
    usable = {normalise_header(column.name): column for column in _usable(table)}
    return (
        [usable[normalise_header(name)] for name in names]
        if all(normalise_header(name) in usable for name in names)
        else []
    )


def is_own_id(table: Table, column: Column) -> bool:
    """`id`, or `item_id` in `order_items`."""
    stem, noun = column.stem, table.noun
    if column.is_id and (not stem or noun[-len(stem) :] == stem):
        return True
    return "".join(column.words) in ("".join(noun) + "id", "".join(noun))


def refers_to_table(column: Column, table: Table) -> bool:
    """`customer`, `customerid` or `billing_customer_id`, for `customers`."""
    return column.stem[-len(table.noun) :] == table.noun or "".join(column.words) == "".join(table.noun) + "id"


def declared_or_id_key(data: TableProfiler, table: Table) -> list[Column]:
    """A key that is declared, or a column that is the table's own id. It does not depend on any relation."""
    if (declared := columns_named(table, table.found.primary_key)) and data.is_key(table, declared):
        return declared
    if declared:
        table.doubts.append(
            f"{table.source}: {', '.join(repr(column.name) for column in declared)} is declared to be unique, but "
            "some rows lack it or repeat it, so it is not the key."
        )
    others = [other for other in data.tables if other.noun != table.noun]
    usable = [c for c in table.columns if c.can_identify and not is_secret(c)]
    free = [c for c in usable if not any(refers_to_table(c, other) for other in others)]
    own = sorted((c for c in usable if is_own_id(table, c)), key=lambda c: (c not in free, c.words[-1] != "id"))
    own = [c for c in own if c in free or c.stem == table.noun]
    for column in own:
        if data.is_key(table, [column]):
            return [column]
    if own:
        return []
    # A column with one value, such as the tenant, may stand before the key.
    lead = next((column for column in table.columns if len(set(column.sample)) > 1), table.columns[0])
    first = [c for c in free if c is lead and (c.kind == "text" or c.is_id or "header" in table.found.settings)]
    # What identifies the rows of another table that starts with it is that table's id, however unique it is here.
    ids = [c for c in free if c.is_id]
    rivals = [other for other in others if any(c.words == other.columns[0].words for c in ids)]
    foreign = {other.columns[0].words for other in rivals if data.is_key(other, other.columns[:1])}
    ids = [c for c in ids if c in first or c.words not in foreign]
    for column in sorted(dict.fromkeys([*ids, *first]), key=lambda c: c.personal):
        if not _COUNTER.within(column.words) and data.is_key(table, [column]):
            if not column.is_id or column is not lead:
                table.doubts.append(f"{table.source}: {column.name!r} is taken as the key only because it is unique.")
            return [column]
    return []


def composite_key(data: TableProfiler, table: Table) -> list[Column]:
    """For a table with no id of its own: such as its parent's key and a line number."""
    referring = [column for reference in table.references for column in reference.columns]

    def rank(column: Column) -> _Rank:
        if is_own_id(table, column) or _COUNTER.within(column.words):
            return _Rank.COUNTER
        if column in referring:
            return _Rank.REFERENCE
        return _Rank.ID if column.is_id else _Rank.TIME if column.kind == "time" else _Rank.OTHER

    usable = [c for c in _usable(table) if c.filled == table.rows and not is_secret(c)]
    usable = sorted((c for c in usable if c in referring or not c.personal), key=rank)[:8]
    # A quantity is unique only by chance, so it is never part of a key.
    usable = [c for c in usable if rank(c) < _Rank.OTHER or c.kind == "text"]
    trials: list[tuple[Column, ...]] = [(c,) for c in usable if c in referring or (c.kind == "text" and not referring)]
    trials += [key for width in (2, 3) for key in combinations(usable, width) if min(map(rank, key)) < _Rank.OTHER]
    has_counter = _Rank.COUNTER in map(rank, usable)
    trials.sort(key=lambda k: (max(_Rank.ID, *map(rank, k)), len(k) == 1 and has_counter, len(k), sum(map(rank, k))))
    for key in islice(trials, _MAX_TRIALS):
        if data.is_key(table, key):
            found = sorted(key, key=table.columns.index)
            if len(key) == 1 or max(map(rank, key)) > _Rank.REFERENCE:
                listed = " and ".join(repr(column.name) for column in found)
                table.doubts.append(f"{table.source}: the key is taken to be {listed}, only as it is unique today.")
            return found
    return []


def _usable(table: Table) -> list[Column]:
    return [c for c in table.columns if c.can_identify or (c.kind == "time" and is_usable_in_config(c.name))]
