"""Applies a type's `pack` settings to one list of neighbours.

Values are read from the query tables, so a value that the caller may not see is a missing one here too.
"""

from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from packhouse.core import times
from packhouse.core.cel.evaluation import evaluate
from packhouse.core.cel.expressions import Expression, Reference
from packhouse.core.cel.values import to_rule_value
from packhouse.core.decimal_json import encode
from packhouse.decisions.rule_inputs import nested_value
from packhouse.packs.markup import MAX_FRAGMENTS, TOTALS_PREFIX
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query.catalog import Path
from packhouse.reader.query.snapshot import Column, QuerySnapshot
from packhouse.reader.query.values import EXACT, Array, plain_number, present
from packhouse.release.query_tables import MISSING
from packhouse.release.rendering import format_value, quote_if_needed
from packhouse.release.type_layouts import ListRule


class Totals(NamedTuple):
    """The arguments of `computed_item`."""

    identifier: str
    text: str
    source: str
    data: bytes


class NeighbourList:
    """The visible neighbours of one entity, all of one type, newest first."""

    def __init__(self, view: GraphView, type_name: str, nodes: list[int]) -> None:
        self._view, self._type, self._nodes = view, type_name, np.array(nodes, np.int64)
        self._snapshot = QuerySnapshot(view, {type_name}, [])
        self._rows = self._snapshot.rows_of(type_name, self._nodes)
        self._fields = self._snapshot.tables[type_name].stored.fields

    def choose(self, rule: ListRule) -> tuple[list[int], set[int]]:
        """Gives the neighbours to take, in order, and those among them that `always` picked."""
        keys = [np.arange(len(self._nodes))]
        for field, descending in reversed(rule.order_by):
            codes, dictionary = self._read(field)
            ranks = dictionary.ranks(codes)
            keys += [-ranks if descending else ranks, codes == MISSING]
        order = np.lexsort(keys)
        nodes = self._nodes[order]
        picked = self._meets(rule.always)[order] if rule.always else np.zeros(len(order), np.bool_)
        taken = picked | (np.arange(len(order)) < rule.limit)
        return nodes[taken][:MAX_FRAGMENTS].tolist(), set(nodes[picked][:MAX_FRAGMENTS].tolist())

    def totals(self, rule: ListRule, entity: str, link_type: int) -> Totals:
        """Counts the list, and sums the rule's fields over it."""
        link, source = self._view.graph.plan.link_types[link_type], self._view.graph.plan.source_of(self._type)
        row: dict[str, Any] = {"count": (count := len(self._nodes))}
        measures, said = [{"name": "count", "op": "count"}], []
        for field in rule.totals:
            codes, dictionary = self._read(field)
            distinct, repeats = np.unique(codes[codes != MISSING], return_counts=True)
            terms = map(EXACT.multiply, map(dictionary.value, distinct.tolist()), repeats.tolist())
            known = int(repeats.sum())
            row[f"sum_{field}"] = total = plain_number(reduce(EXACT.add, terms, Decimal(0))) if known else None
            measures.append({"name": f"sum_{field}", "op": "sum", "field": field})
            scope = "" if known in (0, count) else f" over the {known} with a value"
            said.append(f"sum of {quote_if_needed(field)}={format_value(total) if known else 'unknown'}{scope}")
        type_name, _, key = entity.partition(":")
        owner = f"{type_name}:{quote_if_needed(key)}"
        triple = f"{owner} {link.name}" if link.outward else f"{link.name} {owner}"
        text = f"Totals of all {count} {self._type} rows ({triple}): {'; '.join(said)} ({source})"
        back = f"~{link.name}" if link.outward and type_name == self._type else link.name
        query = {"type": self._type, "where": [{"field": f"{back}.id", "op": "=", "value": entity}]}
        data = encode({"query": query | {"measures": measures}, "rows": [row]})
        return Totals(f"{TOTALS_PREFIX}{back}/{entity}", text, source, data)

    def _read(self, field: str) -> Column:
        return self._snapshot.read(Path((), self._type, field, self._fields[field].kind), self._rows)

    def _meets(self, condition: Expression) -> Array:
        """Evaluates the condition once for each distinct set of values. One that cannot be evaluated is not met."""
        used = {reference.path[0] for reference in condition.resolved[1]}
        columns = {field.column: self._read(name) for name, field in self._fields.items() if field.column in used}
        codes = np.column_stack([np.zeros(len(self._rows), np.int64), *(one.codes for one in columns.values())])
        distinct, which = np.unique(codes, axis=0, return_inverse=True)
        now, values = times.to_datetime(self._view.clock), dict[str, Any]()

        def look_up(reference: Reference) -> Any:
            value = nested_value(values, reference.path)
            return value is not None if reference.form == "presence" else value

        results = []
        for _, *own in distinct.tolist():
            values = {name: self._value(one, code) for (name, one), code in zip(columns.items(), own, strict=True)}
            results.append(evaluate(condition, look_up, now) is True)
        return np.array(results, np.bool_)[which.reshape(-1)]

    def _value(self, column: Column, code: int) -> Any:
        value = present(column.dictionary.value(code), kind := column.dictionary.kind)
        if value is not None and kind in ("date", "timestamp"):
            return times.to_datetime(times.parse(value, self._view.graph.plan.zone))
        return to_rule_value(value)
