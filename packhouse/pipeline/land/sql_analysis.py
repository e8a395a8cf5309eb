"""Analyses the text of a sql source: its input sources, its key columns and whether its row order is fixed."""

import re
from collections.abc import Iterator
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, suggest

_VOLATILE = re.compile(
    r"\b(current_(date|time\w*|localtime\w*)|localtime\w*)\b"
    r"|\b(now|today|age|ago|get_current_\w+|transaction_timestamp)\s*\(",
    re.IGNORECASE,
)
_KEEPS_SPELLING = (exp.Cast, exp.Coalesce, exp.Concat, exp.ConcatWs, exp.DPipe, exp.Lower, exp.Paren, exp.Upper)
_PICKS_A_VALUE = (exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Nullif, exp.Trim)


def parse(sql: str) -> Any:
    """Return the syntax tree, or None if sqlglot cannot parse it. Only DuckDB decides whether a query is valid."""
    try:
        tree = sqlglot.parse_one(sql, dialect="duckdb")
    except SqlglotError:
        return None
    return tree if isinstance(tree, exp.Query | exp.Pivot | exp.Values) else None


def keeps_order(sql: str) -> bool:
    """Return whether the rows come in a fixed order. After a join or a grouping, it depends on thread timing."""
    if (tree := parse(sql)) is None or tree.args.get("order"):
        return True
    shuffling = (exp.Join, exp.Group, exp.Distinct, exp.Window, exp.Pivot, exp.Exists)
    return not any(
        isinstance(node, shuffling)
        or (isinstance(node, exp.SetOperation) and not (isinstance(node, exp.Union) and not node.args.get("distinct")))
        or (isinstance(node, exp.Subquery) and not isinstance(node.parent, exp.From | exp.Union))
        for node in tree.walk()
    )


class Query:
    """The parsed query of one sql source."""

    def __init__(self, name: str, sql: str) -> None:
        self.name = name
        self.sql = sql
        self.tree = parse(sql)
        self.volatile = bool(_VOLATILE.search(sql))

    def inputs(self, sources: list[str]) -> list[str]:
        """Return the sources that the query reads."""
        if self.tree is None:
            words = {name: rf"(?<!\w){re.escape(name)}(?!\w)" for name in sources if name != self.name}
            return [name for name, word in words.items() if re.search(word, self.sql, re.IGNORECASE)]
        known = {name.lower(): name for name in sources} | {name: name for name in sources}
        found = set()
        for table in self.tree.find_all(exp.Table):
            if not isinstance(table.this, exp.Identifier) or table.name.lower() in _ctes_in_scope(table):
                continue
            written = ".".join(part.name for part in table.parts)
            if (source := known.get(written) or known.get(written.lower())) is None:
                others = (name for name in sources if name != self.name)
                raise ConfigError(
                    f"sources.{self.name}.sql: there is no source {written!r}. {suggest(written, others)}"
                )
            found.add(source)
        return [name for name in sources if name in found]

    def origins(self, keys: set[str]) -> set[str]:
        """Return the names of the input columns whose text may end up in the output columns `keys`."""
        if self.tree is None:
            return keys
        names = set(keys)
        pairs = [(normalise_header(alias.alias), alias.this) for alias in self.tree.find_all(exp.Alias)]
        for union in self.tree.find_all(exp.SetOperation):
            if not union.args.get("by_name"):
                sides = zip(union.left.selects, union.right.selects, strict=False)
                pairs += [(normalise_header(left.output_name), right.unalias()) for left, right in sides]
        while more := {column for name, value in pairs if name in names for column in _passed(value)} - names:
            names |= more
        return names


def _ctes_in_scope(table: exp.Table) -> Iterator[str]:
    """Yield the CTEs that a table name can refer to.

    Inside a CTE, its own name and later ones still mean the sources.
    """
    node: Any = table
    while parent := node.parent:
        if isinstance(parent, exp.With):
            ctes = parent.expressions if parent.recursive else parent.expressions[: node.index]
        else:
            ctes = [] if isinstance(node, exp.With) else getattr(parent.args.get("with_"), "expressions", [])
        yield from (cte.alias.lower() for cte in ctes)
        node = parent


def _passed(value: Any) -> Iterator[str]:
    if isinstance(value, exp.Column):
        yield normalise_header(value.name)
    elif isinstance(value, _PICKS_A_VALUE):
        yield from _passed(value.this)
    elif isinstance(value, exp.Case):
        for branch in (*(case.args["true"] for case in value.args["ifs"]), value.args.get("default")):
            yield from _passed(branch)
    elif isinstance(value, _KEEPS_SPELLING):
        for argument in value.iter_expressions():
            yield from _passed(argument)
