"""Checking a query against what its caller may use, before any row is read."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any, NamedTuple

from packhouse.core import ids
from packhouse.core.query_schemas import AGGREGATES, OPERATORS, Condition, Measure, Query
from packhouse.errors import RequestError
from packhouse.reader.query.catalog import Catalog, Hop, Path
from packhouse.reader.query.table_store import ID
from packhouse.reader.query.values import Kind, parse

MAX_LISTED = 1000
LONGEST_VALUE = 2000
ORDERINGS = ("<", "<=", ">", ">=")
_EXAMPLES: dict[Kind, str] = {
    "text": "text",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date, such as 2024-05-22",
    "timestamp": "a date or an RFC 3339 time, such as 2024-05-22T12:00:00Z",
    "month": "a month, such as 2024-05",
    "year": "a year, such as 2024",
}


class Filter(NamedTuple):
    path: Path
    op: str
    values: list[Any]
    """In the form that is compared."""


class Total(NamedTuple):
    op: str
    path: Path | None


class Sort(NamedTuple):
    name: str
    descending: bool
    path: Path | None
    """None in a grouped query, which sorts by one of its own columns."""


@dataclass
class QueryPlan:
    query: Query
    filters: list[Filter]
    columns: dict[str, Path]
    """What a row shows of an entity, or what the rows are grouped by."""
    totals: dict[str, Total]
    order: list[Sort]
    """It ends in whatever makes each row's place certain."""

    @property
    def is_grouped(self) -> bool:
        return bool(self.query.group_by or self.query.measures)

    @cached_property
    def hops(self) -> set[Hop]:
        clauses: list[Filter | Total | Sort] = [*self.filters, *self.totals.values(), *self.order]
        paths = [*self.columns.values(), *(clause.path for clause in clauses)]
        return {hop for path in paths if path for hop in path.hops}

    @cached_property
    def types(self) -> set[str]:
        return {self.query.type, *(hop.end for hop in self.hops)}


def plan_query(catalog: Catalog, query: Query, zone: tzinfo) -> QueryPlan:
    catalog.require_type(query.type)
    filters = [_filter(catalog, query.type, one, f"where[{n}]", zone) for n, one in enumerate(query.where)]
    sorts = [(name.removeprefix("-"), name.startswith("-")) for name in query.order_by]
    if not (query.group_by or query.measures):
        shown = [ID, *(query.select or catalog.fields[query.type])]
        columns = {name: catalog.path(query.type, name, "select") for name in shown}
        order = [Sort(name, down, catalog.path(query.type, name, "order_by")) for name, down in [*sorts, (ID, False)]]
        return QueryPlan(query, filters, columns, {}, order)
    if query.select:
        raise RequestError(400, "select is for rows of entities. With group_by or measures, put the path in group_by.")
    columns = {name: catalog.path(query.type, name, "group_by") for name in query.group_by}
    totals: dict[str, Total] = {}
    for number, measure in enumerate(query.measures):
        if measure.name in columns or measure.name in totals:
            raise RequestError(400, f"measures[{number}]: a row already has {measure.name!r}. Choose another name.")
        totals[measure.name] = _total(catalog, query.type, measure, f"measures[{number}]")
    for name, _ in sorts:
        if name not in columns and name not in totals:
            choices = ", ".join([*columns, *totals])
            raise RequestError(400, f"order_by: the rows have no {name[:100]!r}. They have: {choices}.")
    sorts += [(name, False) for name in columns]
    return QueryPlan(query, filters, columns, totals, [Sort(name, down, None) for name, down in sorts])


def _total(catalog: Catalog, start: str, measure: Measure, clause: str) -> Total:
    if measure.op not in AGGREGATES:
        raise RequestError(400, f"{clause}: there is no op {measure.op[:100]!r}. The ops are: {', '.join(AGGREGATES)}.")
    if measure.field is None:
        if measure.op != "count":
            raise RequestError(400, f"{clause}: {measure.op} needs a `field`.")
        return Total("count", None)
    path = catalog.path(start, measure.field, clause)
    if measure.op in ("sum", "avg") and path.kind != "number":
        numbers = ", ".join(name for name, kind in catalog.fields[path.type].items() if kind == "number") or "none"
        raise RequestError(400, f"{clause}: {measure.op} needs a number. The numbers of {path.type} are: {numbers}.")
    return Total(measure.op, path)


def _filter(catalog: Catalog, start: str, condition: Condition, clause: str, zone: tzinfo) -> Filter:
    path, op, given = catalog.path(start, condition.field, clause), condition.op, condition.value

    def refuse(reason: str) -> RequestError:
        return RequestError(400, f"{clause}: {reason}")

    if op not in OPERATORS:
        raise refuse(f"there is no op {op[:100]!r}. The ops are: {', '.join(OPERATORS)}.")
    if op in ("missing", "present"):
        if given is not None:
            raise refuse(f"{op} takes no value.")
        return Filter(path, op, [])
    if given is None:
        raise refuse(f"{op} needs a value. To test for an empty field, use the op missing or present.")
    if isinstance(given, list) != (op == "in"):
        raise refuse("in needs a list of values." if op == "in" else f"{op} takes one value. For a list, use in.")
    if op == "contains" and path.kind not in ("text", "nested"):
        raise refuse(f"contains works on text, and {condition.field} is {_EXAMPLES[path.kind]}.")
    if op != "contains" and path.kind == "nested":
        raise refuse(f"{condition.field} is nested, so it takes only contains, missing and present.")
    if op in ORDERINGS and path.kind == "text" and not isinstance(given, str):
        raise refuse(f"{condition.field} is text, in which '10' comes before '9'. To compare it so, give a string.")
    if len(listed := given if op == "in" else [given]) > MAX_LISTED:
        raise refuse(f"the list has {len(listed)} values, and the limit is {MAX_LISTED}.")
    kind: Kind = "text" if op == "contains" else path.kind
    try:
        values = [parse(value, kind, zone) for value in listed]
    except ValueError:
        raise refuse(f"{condition.field} is compared with {_EXAMPLES[kind]}.") from None
    if kind == "text" and any(len(value) > LONGEST_VALUE for value in values):
        raise refuse(f"a value may have at most {LONGEST_VALUE} characters.")
    if path.field == ID and op != "contains":
        for value in values:
            if ":" in value and (other := ids.type_of(value)) != path.type and other in catalog.fields:
                raise refuse(f"{condition.field} is the id of a {path.type}, and this is the id of a {other}.")
        values = [value if value.startswith(f"{path.type}:") else f"{path.type}:{value}" for value in values]
    return Filter(path, op, values)
