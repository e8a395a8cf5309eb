"""Finds which columns a sql source names, and whether it also reads others without naming them."""

import re
from typing import Any

from sqlglot import exp

from packhouse.core.headers import normalise_header
from packhouse.pipeline.land.sql_analysis import parse


class ColumnMentions:
    """The columns that one query names. All names are normalised with `normalise_header`."""

    def __init__(self, sql: str) -> None:
        tree = parse(sql)
        nodes = list(tree.walk()) if tree else []
        tables = {node.alias_or_name.lower(): node.name.lower() for node in nodes if isinstance(node, exp.Table)}
        columns = [node for node in nodes if isinstance(node, exp.Column) and not _means_an_alias(node)]
        stars = [node for node in nodes if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count)]

        self.qualified = {
            (tables[c.table.lower()], normalise_header(c.name)) for c in columns if c.table.lower() in tables
        }
        """Those that it asks of one source, each after the source's lowercase name."""
        self.unqualified = {normalise_header(c.name) for c in columns if c.table.lower() not in tables}
        self.unqualified |= {normalise_header(node.name) for node in nodes if _is_bare_name(node)}
        self.unqualified |= {normalise_header(one.alias) for star in stars for one in star.args.get("replace") or ()}
        if tree is None:
            self.unqualified = set(map(normalise_header, re.findall(r"\w+", sql)))
        self.aliases = {normalise_header(node.alias) for node in nodes if isinstance(node, exp.Alias)}
        self.selected = self.aliases | {normalise_header(c.name) for c in columns if _is_selected(c)}
        """The columns of its result that it spells out."""
        self.excluded = {normalise_header(one.name) for star in stars for one in star.args.get("except_") or ()}
        self.has_star = bool(stars)
        self.takes_whole_rows = (
            tree is None
            or any(isinstance(node, exp.Columns | exp.Pivot) for node in nodes)
            or any(not c.table and c.name.lower() in tables for c in columns)
            or not all(_is_selected(star.parent if isinstance(star.parent, exp.Column) else star) for star in stars)
        )
        """Whether a column that it does not name may end up inside another, as with `to_json(orders)`."""


def _is_selected(node: Any) -> bool:
    return bool(node.arg_key == "expressions" and isinstance(node.parent, exp.Select))


def _is_bare_name(node: Any) -> bool:
    """Return whether a node names a column that sqlglot does not see as one: `using (phone)` or `phone.upper()`."""
    return isinstance(node, exp.Identifier) and (node.arg_key == "using" or isinstance(node.parent, exp.Dot))


def _means_an_alias(column: exp.Column) -> bool:
    select = column.parent_select
    if select is None or column.table or not column.find_ancestor(exp.Order, exp.Group, exp.Having, exp.Qualify):
        return False
    return any(
        isinstance(one, exp.Alias) and normalise_header(one.alias) == normalise_header(column.name)
        for one in select.selects
    )
