"""Runs a query: filters, joins, groups, aggregates, sorts, and returns one page of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query.arithmetic import days_between, product
from packhouse.reader.query.arrays import combine, factorize, representatives
from packhouse.reader.query.catalog import Path, catalog_of
from packhouse.reader.query.filters import TESTS, matching_rows
from packhouse.reader.query.joins import Joined, join
from packhouse.reader.query.measures import Output, counted, divided, extreme, measure, narrowed, output_of
from packhouse.reader.query.paging import Page, page
from packhouse.reader.query.planner import QueryPlan, Total, plan_query
from packhouse.reader.query.snapshot import Column, QuerySnapshot
from packhouse.reader.query.table_store import ID
from packhouse.reader.query.values import Array, present

MAX_VALUES = 200_000


@dataclass(slots=True)
class Result:
    """One page of a query's result, with what is needed to describe and cite it."""

    plan: QueryPlan
    snapshot: QuerySnapshot
    rows: list[dict[str, Any]]
    """One page. Numbers are `int` or `Decimal`, and dates and times are RFC 3339 text."""
    total: int
    """The number of rows on all pages together."""
    page: Page
    matched: Array
    """The snapshot rows of the entities that match `where`."""
    members: tuple[Array, Array] | None = None
    """In a grouped result, parallel arrays of an entity's row and a group that it is in."""

    def entities(self, row: int, most: int | None = None) -> list[str]:
        """Return the sorted ids of the entities behind `rows[row]`: the entity itself, or the members of its group."""
        if self.members is None:
            return [self.rows[row][ID]]
        rows, groups = self.members
        own = np.unique(rows[groups == self.page.places[row]])
        codes, ids = self.snapshot.read(Path((), self.plan.query.type, ID, "text"), own)
        return list(map(ids.value, codes[ids.ranks(codes).argsort()[:most]].tolist()))


def evaluate(view: GraphView, query: Query, start: Sequence[int] | None = None) -> Result:
    """Run a query at the view's time, over the whole type or only over the nodes `start`.

    Like every use of a view, this belongs inside `with release.view(...)`, which blocks other requests. For a query
    that may be slow, make the plan and the snapshot inside that block, and call `run` after it.
    """
    plan = plan_query(catalog_of(view), query, view.graph.plan.zone)
    return run(QuerySnapshot(view, plan.types, plan.hops), plan, start)


def run(snapshot: QuerySnapshot, plan: QueryPlan, start: Sequence[int] | None = None) -> Result:
    """Run a planned query on a snapshot. This needs no view, and blocks no other request."""
    matched = matching_rows(snapshot, plan, start)
    return (_groups if plan.is_grouped else _entities)(snapshot, plan, matched)


def _entities(snapshot: QuerySnapshot, plan: QueryPlan, matched: Array) -> Result:
    keys = []
    for _, descending, path in plan.order:
        assert path
        joined = join(snapshot, Joined({(): matched}), path.hops)
        column = snapshot.read(path, joined.rows[path.hops])
        if joined.origins is not None:
            column = extreme(column, joined.origins, len(matched), largest=descending)
        keys.append((output_of(column), descending))
    shown = page(plan.query, keys, len(matched))
    own, room, columns = matched[shown.places], MAX_VALUES, []
    for path in plan.columns.values():
        values, size = _selected(snapshot, path, own, room)
        columns.append(values)
        room -= size
    rows = [dict(zip(plan.columns, values, strict=True)) for values in zip(*columns, strict=True)]
    return Result(plan, snapshot, rows, len(matched), shown, matched)


def _selected(snapshot: QuerySnapshot, path: Path, rows: Array, room: int) -> tuple[list[Any], int]:
    """Return each row's value for a path, and the total number of values. A path to many gives a list, sorted by id."""
    joined = join(snapshot, Joined({(): rows}), path.hops)
    ends, many = joined.rows[path.hops], any(hop.many for hop in path.hops)
    if len(ends) > room:
        raise RequestError(
            422, f"The page has more than {MAX_VALUES:,} values, which is the limit. Lower `limit`, or select less."
        )
    if not many and joined.origins is None:
        return _shown(snapshot.read(path, ends)), len(ends)
    origins = np.arange(len(rows)) if joined.origins is None else joined.origins
    codes, ids = snapshot.read(Path(path.hops, path.type, ID, "text"), ends)
    lines = np.unique(np.column_stack([origins, ids.ranks(codes), ends])[ends >= 0], axis=0)
    lists: list[list[Any]] = [[] for _ in rows]
    for origin, value in zip(lines[:, 0].tolist(), _shown(snapshot.read(path, lines[:, 2])), strict=True):
        lists[origin].append(value)
    # A live event can give a second neighbour to an entity whose own row names only one.
    return [own if many or len(own) > 1 else own[0] if own else None for own in lists], len(ends)


def _shown(column: Column) -> list[Any]:
    codes, dictionary = column.codes.tolist(), column.dictionary
    values = {code: present(dictionary.value(code), dictionary.kind) for code in set(codes)}
    return [values[code] for code in codes]


def _grouped_by(keys: dict[str, Column]) -> tuple[int, Array, dict[str, Output]]:
    """Return the number of groups, each joined row's group, and each key's value in each group."""
    columns = [(codes, len(dictionary)) for codes, dictionary in keys.values()]
    if len(columns) == 1:
        distinct, groups = factorize(*columns[0])
        values = [distinct]
    else:
        count, groups = combine(columns)
        examples = representatives(count, groups)
        values = [codes[examples] for codes, _ in columns]
    named = zip(keys.items(), values, strict=True)
    return len(values[0]), groups, {name: output_of(Column(codes, key.dictionary)) for (name, key), codes in named}


def _groups(snapshot: QuerySnapshot, plan: QueryPlan, matched: Array) -> Result:
    joined = Joined({(): matched})
    for path in plan.columns.values():
        joined = join(snapshot, joined, path.hops)
    keys = {name: snapshot.read(path, joined.rows[path.hops]) for name, path in plan.columns.items()}
    count, groups, outputs = _grouped_by(keys) if keys else (1, np.zeros(len(matched), np.int64), {})
    sizes = np.bincount(groups, minlength=count)
    lines_of_groups = joined if joined.origins is None else joined._replace(origins=np.arange(len(groups)))

    def compute(total: Total) -> Output:
        measured = total.path
        hops = measured.hops if measured else ()
        own = join(snapshot, lines_of_groups, hops)
        ends, starts, own_groups, own_sizes = own.rows[hops], own.rows[()], groups, sizes
        if own.origins is not None:  # a value counts once for each entity and group, however many ways lead to it
            parts = [(groups[own.origins], count), (own.rows[()], snapshot.size(plan.query.type))]
            parts += [(ends, snapshot.size(hops[-1].end))] if hops else []
            lines = representatives(*combine(parts))
            ends, starts, own_groups = ends[lines], starts[lines], parts[0][0][lines]
            own_sizes = np.bincount(own_groups, minlength=count)
        if not measured:
            return counted(own_sizes)
        return measure(total.op, _values(snapshot, total, snapshot.read(measured, ends), starts), own_groups, own_sizes)

    for name, total in plan.totals.items():
        outputs[name] = compute(total)
        if total.per:
            outputs[name] = divided(outputs[name], compute(Total("count_distinct", total.per)), count)
    members = joined.rows[()], groups
    if plan.having:
        kept = np.arange(count)
        for name, op, number in plan.having:
            values = map(outputs[name].value, kept.tolist())
            kept = kept[np.array([value is not None and TESTS[op](value, number) for value in values], np.bool_)]
        outputs, count = {name: narrowed(output, kept) for name, output in outputs.items()}, len(kept)
        members = members[0], np.where(np.isin(groups, kept), kept.searchsorted(groups), -1)
    shown = page(plan.query, [(outputs[name], descending) for name, descending, _ in plan.order], count)
    rows = [
        {name: present(output.value(place), output.kind) for name, output in outputs.items()}
        for place in shown.places.tolist()
    ]
    return Result(plan, snapshot, rows, count, shown, matched, members)


def _values(snapshot: QuerySnapshot, total: Total, column: Column, rows: Array) -> Column:
    """Combines the measured field with the other fields of the same rows that the measure names."""

    def read(path: Path) -> Column:
        joined = join(snapshot, Joined({(): rows}), path.hops)
        ends = joined.rows[path.hops]  # a live event can give a second neighbour, of which the first counts
        return snapshot.read(path, ends if joined.origins is None else ends[np.unique(joined.origins, True)[1]])

    if total.since:
        return days_between(read(total.since), column)
    if total.times or total.discount:
        return product(
            [column, read(total.times)] if total.times else [column], total.discount and read(total.discount)
        )
    return column
