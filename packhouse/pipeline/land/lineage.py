"""Traces which input columns a sql source's columns are computed from, and which ones select its rows.

Access rules follow these links, so an extra link hides a value and a missing link leaks one. Anything that is not
understood is therefore linked to every column of every input.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import identifier
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.sql_analysis import parse

Origin = tuple[str, str]
_OPAQUE = (exp.Columns, exp.Pivot, exp.PositionalColumn, exp.Summarize, exp.Describe)
_CUTS = (exp.Limit, exp.Fetch, exp.Offset, exp.TableSample)
_SEES_ARRANGEMENT = (*_CUTS, exp.Distinct, exp.Window, exp.AggFunc, exp.Anonymous)
"""SQL constructs whose result depends on the order of the input rows, or on how often one is repeated."""


class _Untraceable(Exception):
    """The query uses something that cannot be traced."""

    pass


NOT_TRACED = (_Untraceable, SqlglotError, RecursionError)


def with_lineage(landed: LandedSource, job: LandJob, outputs: list[str], inputs: list[LandedSource]) -> LandedSource:
    """Return the landed source with the lineage of its columns and rows.

    `outputs` are DuckDB's names for the result.
    """
    everything = [(source.name, column) for source in inputs for column in source.columns]
    # Only a result with no rows gains columns, for the mapping's sake, and they come last.
    names = list(zip(landed.columns, outputs, strict=False))
    lineage = {name: everything for name, _ in names}
    handed_down = {origin for source in inputs for origin in source.arranged_by}
    chosen, arranged = {*everything, *handed_down}, set[Origin]()
    with suppress(*NOT_TRACED):
        tracer = Tracer(job.source.sql or "", inputs, len(outputs))
        for position, (name, output) in enumerate(names):
            with suppress(_Untraceable, RecursionError):
                lineage[name] = sorted(tracer.output(position, output))
        chosen, arranged = tracer.rows({normalise_header(use.column) for use in job.uses if use.role != "value"})
        (chosen if tracer.root.find(*_SEES_ARRANGEMENT) else arranged).update(handed_down)
    sources = [source.name for source in inputs]
    return replace(landed, lineage=lineage, chosen_by=sorted(chosen), arranged_by=sorted(arranged), inputs=sources)


def _is_opaque(node: Any) -> bool:
    if isinstance(node, exp.TableAlias):  # `t(a, b)` renames by position
        return bool(node.columns) and not isinstance(node.parent, exp.Unnest | exp.Values)
    if isinstance(node, exp.Star):  # sqlglot does not expand `* like ...` or the renamed columns as DuckDB does
        return bool(node.args.get("ilike") or node.args.get("rename"))
    if isinstance(node, exp.SetOperation):
        return bool(node.args.get("by_name"))
    if isinstance(node, exp.Subquery):  # `(select ...) limit 1` has clauses of its own, in no scope
        return any(node.args.get(name) for name in ("order", "limit", "offset"))
    return isinstance(node, _OPAQUE) or (isinstance(node, exp.With) and node.recursive)


class Tracer:
    """Traces the outputs and clauses of one query back to the columns of its input sources."""

    def __init__(self, sql: str, inputs: list[LandedSource], width: int) -> None:
        tree = parse(sql)
        if not isinstance(tree, exp.Query) or any(map(_is_opaque, tree.walk())):
            raise _Untraceable
        self.starred = any(map(_is_every_column, tree.walk()))
        self.known = {(one.name.lower(), name.lower()): (one.name, name) for one in inputs for name in one.columns}
        schema: Any = {identifier(one.name): {identifier(name): "unknown" for name in one.columns} for one in inputs}
        self.root: Any = qualify(tree, dialect="duckdb", schema=schema, validate_qualify_columns=False).unnest()
        self.scopes = {id(scope.expression): scope for scope in traverse_scope(self.root)}
        self.traced: dict[tuple[int, int], set[Origin]] = {}
        if len(self._names(self.root)) != width:
            raise _Untraceable

    def output(self, position: int, name: str) -> set[Origin]:
        """Return the input columns that one output column is computed from."""
        # Where stars are expanded, the two parsers may order the columns differently.
        return self._named(self.root, name) if self.starred else self._projected(self.root, position)

    def rows(self, keys: set[str]) -> tuple[set[Origin], set[Origin]]:
        """Return the columns that select the rows, and those that only order or repeat them.

        `keys` are the result's keys.
        """
        arranging = {"order", "distinct"}
        # `group by id, name` gives the ids that `group by id` gives, and a build refuses two rows for one id.
        if not any(
            one.find(*_SEES_ARRANGEMENT) for one in self.root.selects if normalise_header(one.output_name) in keys
        ):
            arranging.add("group")
        if any(isinstance(clause, _CUTS) or _is_distinct_on(clause) for clause in self.root.iter_expressions()):
            arranging.clear()
        chosen: set[Origin] = set()
        arranged: set[Origin] = set()
        for query in (scope.expression for scope in self.scopes.values()):
            if isinstance(query, exp.Select | exp.SetOperation) and not _makes_a_value(query):
                for clause, origins in self._clauses(query):
                    (arranged if query is self.root and clause in arranging else chosen).update(origins)
                    if query is self.root and clause == "group":
                        chosen.update(self._only_counted_by(origins))
        return chosen, arranged

    def _only_counted_by(self, grouped: set[Origin]) -> set[Origin]:
        """Return the hidden grouping columns.

        In `select team, count(*) … group by team, salary`, the count reveals salary.
        """
        plain = [select.index for select in self.root.selects if not select.find(exp.AggFunc, exp.Anonymous)]
        if len(plain) == len(self.root.selects):
            return set()
        return grouped.difference(*(self._projected(self.root, position) for position in plain))

    def _clauses(self, query: exp.Select | exp.SetOperation) -> Iterator[tuple[str, set[Origin]]]:
        """Yield each clause that affects the rows, with the columns that it uses."""

        def outputs(selects: Iterable[Any]) -> set[Origin]:
            return set().union(*(self._projected(query, select.index) for select in selects))

        if isinstance(query, exp.Except | exp.Intersect):
            yield "set", outputs(query.selects)
        yield "unnest", outputs(select for select in query.selects if select.find(exp.Explode, exp.Unnest))
        for name, clause in query.args.items():
            if not clause or name in ("with_", "expressions", "this", "expression", "windows"):
                continue
            if name == "distinct" and not _is_distinct_on(clause):
                yield name, outputs(query.selects)
            elif name == "group" and clause.args.get("all"):
                yield name, outputs(select for select in query.selects if not select.find(exp.AggFunc))
            elif name == "order" and clause.expressions[0].name.lower() == "all":
                yield name, outputs(query.selects)
            else:
                parts = clause if isinstance(clause, list) else [clause]
                yield name, set().union(*(self._mentioned(part, query) for part in parts))

    def _names(self, query: Any) -> list[str]:
        if not isinstance(query, exp.Query) or any(select.is_star for select in query.selects):
            raise _Untraceable
        return [select.output_name.lower() for select in query.selects]

    def _named(self, query: Any, name: str) -> set[Origin]:
        names = self._names(query)
        # DuckDB renames the second `a` to `a_1`, which may push a real `a_1` aside.
        if name.lower() not in names or (len(set(names)) < len(names) and name.rpartition("_")[2].isdigit()):
            raise _Untraceable
        positions = [position for position, other in enumerate(names) if other == name.lower()]
        return set().union(*(self._projected(query, position) for position in positions))

    def _projected(self, query: Any, position: int) -> set[Origin]:
        query = query.unnest()
        if isinstance(query, exp.SetOperation):
            # `using` and `natural` decide where a star puts the shared columns.
            merges = any(join.args.get("using") or join.method for join in self.root.find_all(exp.Join))
            if (self.starred and merges) or len(self._names(query.left)) != len(self._names(query.right)):
                raise _Untraceable
            return self._projected(query.left, position) | self._projected(query.right, position)
        if not isinstance(query, exp.Select):
            raise _Untraceable
        if (key := (id(query), position)) not in self.traced:
            self.traced[key] = self._mentioned(query.selects[position])
        return self.traced[key]

    def _mentioned(self, expression: Any, clause_of: exp.Query | None = None) -> set[Origin]:
        """Return the columns that an expression uses.

        In a clause, a bare name may be one of its own query's outputs.
        """
        origins: set[Origin] = set()
        for node in expression.walk(prune=_is_derived_table if clause_of else None):
            if isinstance(node, exp.TableColumn) or _is_every_column(node):
                raise _Untraceable
            # sqlglot reads the `phone` of `phone.upper()` as a bare name, not as a column.
            if isinstance(node, exp.Dot) and isinstance(node.this, exp.Identifier):
                raise _Untraceable
            if isinstance(node, exp.Window) and node.arg_key != "windows" and node.parent_select:
                origins = origins.union(*map(self._mentioned, node.parent_select.args.get("windows") or []))
            if isinstance(node, exp.Column):
                is_output = not node.table and node.find_ancestor(exp.Query) is clause_of
                origins |= self._named(clause_of, node.name) if is_output else self._column(node)
        return origins

    def _column(self, column: exp.Column) -> set[Origin]:
        node: Any = column
        while node := node.parent:
            source = self.scopes[id(node)].sources.get(column.table) if id(node) in self.scopes else None
            if isinstance(source, Scope):
                if isinstance(source.expression, exp.Unnest | exp.Values):
                    return self._mentioned(source.expression)
                return self._named(source.expression, column.name)
            if source is not None:
                if origin := self.known.get((source.name.lower(), column.name.lower())):
                    return {origin}
                break
        raise _Untraceable


def _makes_a_value(query: Any) -> bool:
    """Return whether a subquery is part of a column's expression, whose lineage then covers all its clauses."""
    while query and not (query.arg_key == "expressions" and isinstance(query.parent, exp.Select)):
        query = query.parent
    return query is not None


def _is_distinct_on(clause: Any) -> bool:
    return isinstance(clause, exp.Distinct) and bool(clause.args.get("on"))


def _is_derived_table(node: Any) -> bool:
    in_from = node.arg_key == "this" and isinstance(node.parent, exp.From | exp.Join | exp.Lateral)
    return in_from and isinstance(node, exp.Subquery) and isinstance(node.unnest(), exp.Query)


def _is_every_column(node: Any) -> bool:
    return isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count)
