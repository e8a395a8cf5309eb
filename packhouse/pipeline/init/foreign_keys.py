"""Which columns hold another table's keys: found by name or by declaration, and confirmed by values."""

from enum import IntEnum
from typing import NamedTuple

from packhouse.core.headers import normalise_header
from packhouse.pipeline.init import primary_keys
from packhouse.pipeline.init.draft_types import Column, Reference, Table
from packhouse.pipeline.init.naming import STAFF, Phrases
from packhouse.pipeline.init.table_profiler import TableProfiler

_SUPERIOR = Phrases("parent manager mgr supervisor boss report_to referred_by referrer 上级 父 主管 经理 推荐人")
_ROLE = Phrases("""
    by owner assignee assigned_to requester submitter reporter author creator approver reviewer manager head agent rep
    collaborator follower watcher 负责人 创建人 制单人 审核人 经办人 处理人 业务员
""")
_PREPOSITION = Phrases("via by to from")
ENDS = [
    (Phrases("source src from origin 源 起点 上游"), Phrases("target dst dest destination to 目标 终点 下游")),
    (Phrases("caller 调用方"), Phrases("callee 被调用方")),
    (Phrases("upstream"), Phrases("downstream")),
    (Phrases("child 子"), Phrases("parent 父")),
]
"""What the two columns of a list of edges are called."""


class _Sign(IntEnum):
    NONE = 0
    SMALL_NUMBERS = 1
    """They may be a table's keys by chance, so they get a doubt and no relation."""
    VALUES = 2
    HINT = 3
    NAME = 4
    EXACT_NAME = 5


_NEEDED = {_Sign.VALUES: 0.95, _Sign.HINT: 0.9, _Sign.NAME: 0.5, _Sign.EXACT_NAME: 0.5}
"""The share of a column's distinct values that must be keys. A sample or a partial export leaves some without."""


class _Option(NamedTuple):
    sign: _Sign
    share: float
    target: Table


def add_declared_references(data: TableProfiler, table: Table) -> None:
    for foreign in dict.fromkeys(table.found.foreign_keys):
        columns, wanted = (
            primary_keys.columns_named(table, foreign.columns),
            table.found.settings | {"table": foreign.table},
        )
        target = next((other for other in data.tables if _place(other.found.settings) == _place(wanted)), None)
        key = primary_keys.columns_named(target, foreign.key or target.found.primary_key) if target else []
        if target and columns and len(columns) == len(key) and set(key) == set(target.key):
            columns = [columns[key.index(part)] for part in target.key]
            can_check = len(columns) == 1 or not target.found.is_sample
            share = data.share_found(table, columns, target) if can_check else 1
            table.references.append(Reference(columns, target, _doubt(table, columns, target, _Sign.NAME, share)))
        elif columns and not target:
            table.doubts.append(
                f"{_cite(table, columns)} is declared to refer to {foreign.table}, which is not among the sources."
            )
        elif columns:
            table.doubts.append(
                f"{_cite(table, columns)} is declared to refer to {foreign.table}, but not by a key that is mapped "
                "here. Join them in a sql source."
            )


def _place(settings: dict[str, str]) -> tuple[str | None, str]:
    return settings.get("path"), normalise_header(settings.get("table", ""))


def find_single_column_references(data: TableProfiler) -> None:
    """One scan of each table's key answers for the samples of all columns."""
    targets = [table for table in data.tables if len(table.key) == 1]
    open_columns = [
        (table, column)
        for table in data.tables
        for column in (outer if outer in table.key else outer.inner or outer for outer in table.columns)
        if column.can_identify and not column.is_bookkeeping and column.name not in table.found.kept.values()
        if not any(column in known.columns for known in table.references)
    ]
    options: dict[tuple[Table, Column], list[_Option]] = {pair: [] for pair in open_columns}
    for target in targets:
        signs = {pair: sign for pair in open_columns if (sign := _sign(*pair, target))}
        found = data.keys_among(target, {value.strip() for _, column in signs for value in column.sample})
        for (table, column), sign in signs.items():
            values = {value.strip() for value in column.sample}
            options[table, column].append(_Option(sign, len(values & found) / max(1, len(values)), target))
    for (table, column), tried in options.items():
        _choose(table, column, tried)


def _choose(table: Table, column: Column, tried: list[_Option]) -> None:
    fitting = [one for one in tried if one.sign in _NEEDED and one.share >= _NEEDED[one.sign]]
    # Of two tables that a column is named after, `order_items` is a closer match than `items`.
    fitting.sort(key=lambda one: (one.sign, len(one.target.noun) * (one.sign >= _Sign.NAME), one.share), reverse=True)
    if fitting:
        sign, share, target = fitting[0]
        doubt = _doubt(table, [column], target, sign, share)
        if rivals := [one.target.source for one in fitting[1:] if (one.sign, one.share) == (sign, share)]:
            doubt = f"{_cite(table, [column])} is taken to refer to {target.source}, but fits {rivals[0]} as well."
        table.references.append(Reference([column], target, doubt))
    elif column.is_id and (named := [one for one in tried if one.sign >= _Sign.NAME and one.target is not table]):
        table.doubts.append(
            f"{_cite(table, [column])} is named after {named[0].target.source}, but only {named[0].share:.0%} of its "
            "values are keys there, so no relation is drawn."
        )
    elif holders := [one.target for one in tried if one.share == 1]:
        holders.sort(key=lambda target: target.rows)
        table.doubts.append(
            f"{_cite(table, [column])} is named after no table, but all its values are keys of "
            f"{' and of '.join(target.source for target in holders[:3])}. If it refers to one, add the relation."
        )


def find_composite_references(data: TableProfiler, table: Table, targets: list[Table]) -> None:
    for target in targets:
        columns = primary_keys.columns_named(table, tuple(column.name for column in target.key))
        if len(columns) < 2 or target is table or any(known.target is target for known in table.references):
            continue
        # Of two tables with the same key, neither is known to refer to the other.
        if set(columns) != set(table.key) and (share := data.share_found(table, columns, target)) >= 0.9:
            table.references.append(Reference(columns, target, _doubt(table, columns, target, _Sign.NAME, share)))


def _sign(table: Table, column: Column, target: Table) -> _Sign:
    key = target.key[0]
    if column is key or (table.key == [column] and primary_keys.is_own_id(table, column)):
        return _Sign.NONE
    same_name = column.words == key.words and bool(key.stem)
    if table.key == [column]:  # a table that extends another
        return _Sign.NAME if primary_keys.refers_to_table(column, target) else _Sign.NONE
    if same_name or column.stem == target.noun:
        return _Sign.EXACT_NAME if target is not table else _Sign.NONE
    if primary_keys.refers_to_table(column, target) and (column.is_id or column.kind == "text"):
        return _Sign.NAME
    if column.is_id and key.stem and column.stem[-len(key.stem) :] == key.stem:
        return _Sign.NAME
    if target is table and _SUPERIOR.end(column.stem):
        return _Sign.HINT
    if STAFF.end(target.noun) and _ROLE.end(column.stem):
        return _Sign.HINT
    short = _PREPOSITION.cut(column.stem)
    is_marked = column.is_id or short != column.stem
    if is_marked and len(short) == 1 and len(short[0]) > 3 and target.noun[-1].startswith(short[0]):
        return _Sign.HINT if target is not table else _Sign.NONE
    # Any small number is some table's id, so values alone speak only for text, and for keys that start high.
    if column.words[-1:] == ("id",) and key.kind == "integer" and target is not table:
        return _Sign.VALUES if min(map(int, key.sample), default=0) > max(target.rows, 9999) else _Sign.SMALL_NUMBERS
    spelled = {value for value in column.sample if not value.isdigit()}
    is_copy = target is table and column.sample == key.sample
    return _Sign.VALUES if column.kind == "text" and len(spelled) > 1 and not is_copy else _Sign.NONE


def _doubt(table: Table, columns: list[Column], target: Table, sign: _Sign, share: float) -> str | None:
    start = f"{_cite(table, columns)} is taken to refer to {target.source}"
    if share < 1:
        return f"{start}, though about {max(1 - share, 0.01):.0%} of its values are no keys there."
    is_end = any(columns[0].stem in end for pair in ENDS for end in pair)
    is_sure = sign >= _Sign.NAME or is_end or columns[0].length > 12  # long keys do not fit by chance
    return None if is_sure else f"{start} because its values fit, though its name does not say so."


def _cite(table: Table, columns: list[Column]) -> str:
    return f"{table.source}: {' and '.join(repr(column.name) for column in columns)}"
