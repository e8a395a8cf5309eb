"""Validates a query against the caller's catalog, before any row is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any, NamedTuple

from packhouse.core import ids
from packhouse.core.query_schemas import AGGREGATES, MAX_CLAUSES, OPERATORS, Condition, Measure, Query
from packhouse.errors import RequestError
from packhouse.reader.query.catalog import MAX_HOPS, Catalog, Hop, Path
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
    """A validated condition of `where`."""

    path: Path
    op: str
    values: list[Any]
    """The values to compare with, converted to the field's kind."""
    inner: tuple["Filter", ...] = ()
    """For `some` and `none`. Their paths start where this one ends."""

    def paths(self) -> Iterator[Path]:
        yield self.path
        for one in self.inner:
            yield from one.paths()


class Total(NamedTuple):
    """A validated measure, such as a sum."""

    op: str
    path: Path | None
    times: Path | None = None
    discount: Path | None = None
    since: Path | None = None
    per: Path | None = None


class Sort(NamedTuple):
    """A validated entry of `order_by`."""

    name: str
    descending: bool
    path: Path | None
    """None in a grouped query, which sorts by one of its own columns."""


@dataclass
class QueryPlan:
    """A validated query, with every path resolved."""

    query: Query
    filters: list[Filter]
    columns: dict[str, Path]
    """The paths that each row shows, or that the rows are grouped by."""
    totals: dict[str, Total]
    order: list[Sort]
    """The sort order, ending in a tie-breaker that makes it unique."""
    having: tuple[tuple[str, str, Any], ...] = ()
    """Each is a measure's name, an operator and a number."""

    @property
    def is_grouped(self) -> bool:
        """Whether the rows are groups instead of entities."""
        return bool(self.query.group_by or self.query.measures)

    @cached_property
    def hops(self) -> set[Hop]:
        """Every relation that the query follows."""
        paths = [*self.columns.values(), *(sort.path for sort in self.order)]
        paths += [path for one in self.filters for path in one.paths()]
        paths += [path for total in self.totals.values() for path in total[1:]]
        return {hop for path in paths if path for hop in path.hops}

    @cached_property
    def types(self) -> set[str]:
        """Every entity type that the query reads."""
        return {self.query.type, *(hop.end for hop in self.hops)}


def plan_query(catalog: Catalog, query: Query, zone: tzinfo) -> QueryPlan:
    """Validate a query and resolve its paths. Raises a 400 error that names what is wrong."""
    catalog.require_type(query.type)
    filters = [_filter(catalog, query.type, one, f"where[{n}]", zone) for n, one in enumerate(query.where)]
    if sum(len(list(one.paths())) for one in filters) > MAX_CLAUSES:
        raise RequestError(400, f"where has more than {MAX_CLAUSES} conditions in all, which is the limit.")
    if query.having and not query.measures:
        raise RequestError(400, "having compares measures, and this query has none. For a field, use where.")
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
    having = tuple(_having(totals, one, f"having[{n}]", zone) for n, one in enumerate(query.having))
    return QueryPlan(query, filters, columns, totals, [Sort(name, down, None) for name, down in sorts], having)


def _having(totals: dict[str, Total], condition: Condition, clause: str, zone: tzinfo) -> tuple[str, str, Any]:
    if (total := totals.get(condition.field)) is None:
        raise RequestError(400, f"{clause}: the measures are: {', '.join(totals)}.")
    if total.op in ("min", "max") and total.path and total.path.kind != "number" and not total.since:
        raise RequestError(400, f"{clause}: {condition.field} is not a number.")
    if condition.op not in (ops := ("=", "!=", *ORDERINGS)):
        raise RequestError(400, f"{clause}: the ops are: {', '.join(ops)}.")
    try:
        return condition.field, condition.op, parse(condition.value, "number", zone)
    except ValueError:
        raise RequestError(400, f"{clause}: {condition.field} is compared with a number.") from None


def _total(catalog: Catalog, start: str, measure: Measure, clause: str) -> Total:
    if measure.op not in AGGREGATES:
        raise RequestError(400, f"{clause}: there is no op {measure.op[:100]!r}. The ops are: {', '.join(AGGREGATES)}.")
    written = measure.field, measure.times, measure.discount, measure.since, measure.per
    path, times, discount, since, per = (catalog.path(start, one, clause) if one else None for one in written)
    combined = [one for one in (times, discount, since) if one]
    if path is None and (measure.op != "count" or combined):
        raise RequestError(400, f"{clause}: {measure.op} needs a `field`.")
    if per and measure.op not in ("count", "count_distinct", "sum"):
        raise RequestError(400, f"{clause}: `per` divides a count or a sum.")
    if combined and any(hop.many for one in (path, *combined) if one for hop in one.hops):
        raise RequestError(400, f"{clause}: with `times`, `discount` or `since`, no path may lead to many.")
    if since:
        if len(combined) > 1 or any(one.kind not in ("date", "timestamp") for one in (path, since) if one):
            raise RequestError(400, f"{clause}: `since` takes two dates or times, and no `times` or `discount`.")
    elif measure.op in ("sum", "avg") or combined:
        for one in (path, *combined):
            if one and one.kind != "number":
                fields = catalog.fields[one.type]
                numbers = ", ".join(name for name, kind in fields.items() if kind == "number") or "none"
                raise RequestError(
                    400, f"{clause}: {measure.op} needs a number. The numbers of {one.type} are: {numbers}."
                )
    return Total(measure.op, path, times, discount, since, per)


def _filter(catalog: Catalog, start: str, condition: Condition, clause: str, zone: tzinfo, hops: int = 0) -> Filter:
    """`hops` is how many relations the conditions around this one have followed."""
    if condition.op in ("some", "none"):
        path = catalog.path(start, f"{condition.field}.{ID}", clause)
        if condition.value is not None or hops + len(path.hops) > MAX_HOPS:
            raise RequestError(
                400, f"{clause}: {condition.op} takes no value, and follows at most {MAX_HOPS} relations."
            )
        inner = (
            _filter(catalog, path.type, one, f"{clause}.where[{n}]", zone, hops + len(path.hops))
            for n, one in enumerate(condition.where)
        )
        return Filter(path, condition.op, [], tuple(inner))
    if condition.where:
        raise RequestError(400, f"{clause}: only some and none take a `where`.")
    path, op, given = catalog.path(start, condition.field, clause), condition.op, condition.value

    def refuse(reason: str) -> RequestError:
        return RequestError(400, f"{clause}: {reason}")

    if op not in OPERATORS:
        raise refuse(f"there is no op {op[:100]!r}. The ops are: {', '.join(OPERATORS)}.")
    if isinstance(given, dict) and list(given) == ["field"] and op in ("=", "!=", *ORDERINGS):
        other = catalog.path(start, str(given["field"]), clause)
        kinds = {path.kind, other.kind}
        if path.hops or other.hops or len(kinds) > 1 or not kinds <= {"number", "date", "timestamp"}:
            raise refuse("two fields are compared only if both are the type's own, and both numbers, dates or times.")
        return Filter(path, op, [other])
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
            if ":" in value and (named := ids.type_of(value)) != path.type and named in catalog.fields:
                raise refuse(f"{condition.field} is the id of a {path.type}, and this is the id of a {named}.")
        values = [value if value.startswith(f"{path.type}:") else f"{path.type}:{value}" for value in values]
    return Filter(path, op, values)
