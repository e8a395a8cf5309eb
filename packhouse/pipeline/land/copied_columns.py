"""Finds the columns that a sql source passes on unchanged, so that an access rule can use either the input or the
output.

A false match would show a row to the wrong caller. So anything that is not understood does not count as a copy.
"""

from typing import Any

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.lineage import NOT_TRACED, Tracer

_Copies = dict[str, set[str]]
"""By the lowercase name of a query's output, the lowercase names of the input's columns that it is equal to."""


def copied_columns(
    sql: str,
    result: LandedSource,
    inputs: list[LandedSource],
    source: LandedSource,
    *,
    unmixed: bool,
    joined: bool = False,
) -> dict[str, str]:
    """Each column of `source` that `result` has a copy of, with its name there.

    With `unmixed`, the copy must also speak for its whole row: no value in a row comes from a row of `source` with
    another value in that column, as after a self-join, or a window over all rows. With `joined`, a column
    that a join condition makes equal to a copy counts as one too.
    """
    try:
        tracer = Tracer(sql, inputs, len(result.columns))
        copies = _Finder(tracer, source.name.lower(), unmixed, joined).of_query(tracer.root) or {}
    except NOT_TRACED:
        return {}
    own = {name.lower(): name for name in source.columns}
    found: dict[str, str] = {}
    for output in result.columns:
        for column in copies.get(output.lower(), ()):
            if column in own and (own[column] not in found or output == own[column]):
                found[own[column]] = output
    return found


class _Finder:
    """Traces copied columns through a query's syntax tree.

    Its methods return None for a part that does not read the source.
    """

    def __init__(self, tracer: Tracer, source: str, unmixed: bool, joined: bool) -> None:
        self._scopes, self._source, self._unmixed, self._joined = tracer.scopes, source, unmixed, joined
        self._columns = [column for table, column in tracer.known if table == source]

    def of_query(self, query: Any) -> _Copies | None:
        """Return, for each output of a query, the source columns that it equals."""
        query = query.unnest()
        names = [select.output_name.lower() for select in query.selects]
        if isinstance(query, exp.SetOperation):
            found = self._of_set_operation(query, names)
        else:
            found = self._of_select(query) if isinstance(query, exp.Select) else {}
        # DuckDB renames the second `a` to `a_1`, which may push a real `a_1` aside.
        repeated = {name for name in names if names.count(name) > 1}
        return found and {n: found[n] for n in found if n not in repeated and n.rpartition("_")[0] not in repeated}

    def _of_set_operation(self, query: Any, names: list[str]) -> _Copies | None:
        sides = [
            [copies.get(select.output_name.lower(), set()) for select in side.unnest().selects]
            for side in (query.left, query.right)
            if (copies := self.of_query(side)) is not None
        ]
        if not sides:
            return None
        return {name: set.intersection(*columns) for name, *columns in zip(names, *sides, strict=False)}

    def _of_select(self, query: exp.Select) -> _Copies | None:
        if id(query) not in self._scopes:
            return {}
        tables = {alias: self._of_table(one) for alias, (_, one) in self._scopes[id(query)].selected_sources.items()}
        reading = {alias: copies for alias, copies in tables.items() if copies is not None}
        inner = (node for select in query.selects for node in select.find_all(exp.Select))
        in_a_value = any(self.of_query(node) is not None for node in inner)
        if not (reading or in_a_value):
            return None
        if self._unmixed and (in_a_value or len(reading) > 1):
            return {}

        def copied(value: Any) -> set[str]:
            if isinstance(value, exp.Coalesce) and _is_join_column(value, query):
                return set().union(*map(copied, value.iter_expressions()))
            return reading.get(value.table, {}).get(value.name.lower(), set()) if type(value) is exp.Column else set()

        def equal_to(value: Any) -> list[Any]:
            return [
                value,
                *(other for pair in _joined_pairs(query) if self._joined and value in pair for other in pair),
            ]

        found = {
            select.output_name.lower(): set().union(*map(copied, equal_to(select.unalias())))
            for select in query.selects
        }
        for window in (node for select in query.selects for node in select.find_all(exp.Window) if self._unmixed):
            within = set().union(*map(copied, window.args.get("partition_by") or ()))
            found = {name: columns & within for name, columns in found.items()}
        return found

    def _of_table(self, table: Any) -> _Copies | None:
        if not isinstance(table, Scope):
            return {column: {column} for column in self._columns} if table.name.lower() == self._source else None
        if isinstance(table.expression, exp.Query):
            return self.of_query(table.expression)
        inner = table.expression.find_all(exp.Select)  # `lateral`, `unnest` or `values`
        return {} if any(self.of_query(node) is not None for node in inner) else None


def _is_join_column(value: exp.Coalesce, query: exp.Select) -> bool:
    """Whether the join makes its parts equal, as with the column of `using`, which sqlglot spells out like this."""
    return set(value.iter_expressions()) in _joined_pairs(query)


def _joined_pairs(query: exp.Select) -> list[set[Any]]:
    """The two sides of each `=` that the query's joins require."""
    conditions = [on for join in query.args.get("joins") or () if (on := join.args.get("on"))]
    terms = [term for on in conditions for term in (on.flatten() if isinstance(on, exp.And) else [on])]
    return [{term.left, term.right} for term in terms if isinstance(term, exp.EQ)]
