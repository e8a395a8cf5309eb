"""The entities and query results of a pack as records, and the queries that relate them under the pack's access."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
import numpy as np

from packhouse.core import ids, times
from packhouse.core.query_schemas import MAX_ROWS, MAX_SELECTED, Query
from packhouse.core.templates import fill, placeholders
from packhouse.packs.graph_walk import PackItem
from packhouse.packs.pack import AssembledPack
from packhouse.questions.data.schema_words import Route
from packhouse.questions.data.visible_data import VisibleData
from packhouse.questions.data.vocabulary import FIELD_NAMES
from packhouse.questions.data.words import stems_of_name
from packhouse.reader.query.engine import Result, run
from packhouse.reader.query.planner import plan_query
from packhouse.reader.query.values import Array

LINE_TOTAL = "line_total"
_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_STEP = re.compile(r'(?:"([^"]+)"|(\S+)) (\d{4}-\d\d-\d\d\S*?)(?: \(live\))?;')
_ALMOST_AS_DIRECT = 0.5


class Field(NamedTuple):
    name: str
    value: Any
    is_computed: bool = False
    """Whether it is a measure of a query in the pack."""


@dataclass(eq=False)
class Record:
    """An entity, or a row of a query's result that is about no entity."""

    id: str
    type: str
    node: int = -1
    fields: list[Field] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def value(self, name: str) -> Any:
        return next((one.value for one in self.fields if one.name == name), None)


class QueryFact(NamedTuple):
    """A query whose result the pack shows."""

    id: str
    query: Query
    rows: list[list[Record]]
    """What each row is about."""
    text: str


def data_of(item: PackItem) -> dict[str, Any]:
    data = _decode(item.fragment.data) if item.fragment.data else None
    return data if isinstance(data, dict) else {}


def is_number(value: object) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


class PackFacts:
    def __init__(self, assembly: AssembledPack, visible: VisibleData) -> None:
        self.view, (self.schema, self.snapshot, self.values) = assembly.view, visible
        self.plan = self.view.graph.plan
        self.now = times.to_datetime(self.view.clock)
        self.records: dict[str, Record] = {}
        self.by_type: dict[str, list[Record]] = defaultdict(list)
        self.queries: list[QueryFact] = []
        self._results: dict[str, Result] = {}
        self._reached: dict[tuple[int, tuple[str, ...]], Array] = {}
        items = {item.fragment.id: data_of(item) for item in assembly.kept}
        results = {name: data for name, data in items.items() if {"query", "rows"} <= data.keys() and ":" in name}
        in_rows = [one for data in results.values() for row in data["rows"] for one in _entity_ids(row)]
        for record in self.load([*items, *in_rows]):
            self.add(record)
            shown = [Field(*one) for one in _flatten(items.get(record.id, {})) if one[0] != "id"]
            names = {one.name for one in shown}
            record.fields = shown + [one for one in record.fields if one.name not in names]
        for item in assembly.kept:
            name = item.fragment.id
            if name in results and name not in self.records:
                self._add_result(item, results[name])
            elif name.startswith("timeline:") and (owner := self.records.get(name.partition("/")[2])):
                owner.fields += [Field(a or b, at) for a, b, at in _STEP.findall(item.fragment.text)]
        self.anchors = [self.records[one.fragment.id] for one in assembly.findings.anchors if self._holds(one)]
        self.by_mark = {one.mark: self.records[one.fragment.id] for one in assembly.kept if self._holds(one)}

    def _holds(self, item: PackItem) -> bool:
        return item.fragment.id in self.records

    def add(self, record: Record) -> None:
        self.records[record.id] = record
        self.by_type[record.type].append(record)

    def run(self, query: Query, start: Sequence[int] | None = None) -> Result:
        if (key := repr((query, start))) not in self._results:
            self._results[key] = run(self.snapshot, plan_query(self.schema.catalog, query, self.plan.zone), start)
        return self._results[key]

    def load(self, entities: Iterable[str]) -> list[Record]:
        """Read those of the entities that the caller can see, with every field that the caller may query."""
        nodes: dict[str, dict[str, int]] = defaultdict(dict)
        for entity in entities:
            if (name := ids.type_of(entity)) in self.schema.fields and (
                node := self.view.graph.find(entity)
            ) is not None:
                nodes[name][entity] = node
        records = []
        for name, own in nodes.items():
            fields = [one for one, kind in self.schema.catalog.fields[name].items() if kind != "nested"]
            query = Query(name, select=["id", *fields[: MAX_SELECTED - 1]], limit=MAX_ROWS)
            listed = list(own.values())
            for start in range(0, len(listed), MAX_ROWS):
                records += [
                    self._record(name, own, row) for row in self.run(query, listed[start : start + MAX_ROWS]).rows
                ]
        return records

    def _record(self, name: str, nodes: dict[str, int], row: dict[str, Any]) -> Record:
        record = Record(row["id"], name, nodes[row["id"]], [Field(*one) for one in row.items() if one[0] != "id"])
        plan = self.plan.types[name]
        for template in filter(None, (plan.label, *plan.names)):
            if all(row.get(column) is not None for column in placeholders(template)):
                record.names.append(fill(template, row))
        if not record.names and (parts := [row[one] for one in self.schema.labels(name) if row.get(one)]):
            record.names.append(" ".join(map(str, parts)))
        quantity, price, discount = (row.get(one or "") for one in self.line_fields(name))
        if quantity is not None and price is not None:
            record.fields.append(Field(LINE_TOTAL, quantity * price))
            if discount and discount < 1:
                record.fields.append(Field(LINE_TOTAL, quantity * price * (1 - discount)))
        return record

    def line_fields(self, name: str) -> list[str | None]:
        """Give a type's fields for a quantity, a price and a discount, which together make a line's worth."""
        numbers = [one for one in self.numbers(name) if FIELD_NAMES["stock"].isdisjoint(stems_of_name(one))]
        kinds = ({"quantiti", "night", "量"}, FIELD_NAMES["price"] | {"rate"}, FIELD_NAMES["discount"])
        return [next((one for one in numbers if not kind.isdisjoint(stems_of_name(one))), None) for kind in kinds]

    def numbers(self, name: str) -> list[str]:
        return [one for one, kind in self.schema.fields.get(name, {}).items() if kind == "number"]

    def _add_result(self, item: PackItem, data: dict[str, Any]) -> None:
        query, name, rows = msgspec.convert(data["query"], Query), item.fragment.id, []
        measures = {measure.name for measure in query.measures}
        for number, row in enumerate(data["rows"], 1):
            if not (about := [self.records[one] for one in _entity_ids(row) if one in self.records]):
                labels = [value for key, value in row.items() if key not in measures and isinstance(value, str)]
                about = [Record(f"{name}#{number}", name, names=labels)]
                self.add(about[0])
            for record in about:
                record.fields += [
                    Field(key.rpartition(".")[2], value, key in measures)
                    for key, value in row.items()
                    if key in measures or ((record.node < 0 or "." in key) and not key.endswith("id"))
                ]
            rows.append(about)
        self.queries.append(QueryFact(name, query, rows, item.fragment.text))

    def routes(self, start: str, end: str) -> list[Route]:
        """List the most direct paths between two different types."""
        found = self.schema.routes(start, end) if start != end and start in self.schema.fields else []
        least = min((route.cost for route in found), default=0)
        return [route for route in found if route.cost <= least + _ALMOST_AS_DIRECT][:3]

    def own_relations(self, name: str) -> list[Route]:
        """List the steps from a type to itself, in both directions."""
        relations = self.schema.catalog.relations.get(name, {})
        return [Route((step,), (hop,)) for step, hop in relations.items() if hop.end == name]

    def reach(self, record: Record, route: Route) -> Array:
        """Give the nodes of all the visible entities at the end of a path, whether or not the pack shows them."""
        if (key := (record.node, route.steps)) not in self._reached:
            rows = self.snapshot.find(record.type, [record.node])
            for hop in route.hops:
                rows = np.unique(self.snapshot.follow(hop, rows)[1])
            self._reached[key] = self.snapshot.nodes(route.hops[-1].end, rows)
        return self._reached[key]

    def linked(self, records: Iterable[Record], name: str) -> list[Record]:
        """List the pack's records of a type that are most directly linked to any of these."""
        reached = [self.reach(one, route) for one in records for route in self.routes(one.type, name)]
        own = self.by_type.get(name, [])
        is_linked = np.isin([one.node for one in own], np.concatenate(reached)) if reached else ()
        return [one for one, found in zip(own, is_linked, strict=False) if found]


def turns_down(route: Route) -> bool:
    """Tell whether a path goes up to a shared thing and down again, as from an order to its customer's tickets."""
    return any(second.many and not first.many for first, second in zip(route.hops, route.hops[1:], strict=False))


def _entity_ids(row: dict[str, Any]) -> list[str]:
    values = (value for key, value in row.items() if key.rpartition(".")[2] == "id")
    return [one for value in values for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _flatten(value: Any, name: str = "") -> Iterable[tuple[str, Any]]:
    """Yield each plain value of nested data under its own key. A restricted value is left out."""
    if isinstance(value, dict):
        return [one for key, inner in value.items() for one in _flatten(inner, key)]
    if isinstance(value, list):
        return [one for inner in value for one in _flatten(inner, name)]
    return [] if value == "***" else [(name, value)]
