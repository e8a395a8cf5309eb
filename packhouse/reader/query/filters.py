"""Finds the rows that match a query's `where`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from packhouse.reader.query.arrays import combine, factorize, representatives
from packhouse.reader.query.catalog import Hop, Path
from packhouse.reader.query.planner import ORDERINGS, Filter, QueryPlan
from packhouse.reader.query.snapshot import Column, QuerySnapshot
from packhouse.reader.query.table_store import ID
from packhouse.reader.query.values import Array
from packhouse.release.query_tables import MISSING

TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def matching_rows(snapshot: QuerySnapshot, plan: QueryPlan, start: Sequence[int] | None) -> Array:
    """Return the matching rows. A condition on an id starts from that entity, so the rest of the type is never read."""
    name = plan.query.type
    filters = sorted(plan.filters, key=lambda one: len(one.path.hops))
    if start is not None:
        rows = snapshot.find(name, start)
    elif anchor := next((one for one in filters if one.path.field == ID and one.op in ("=", "in")), None):
        filters.remove(anchor)
        rows = snapshot.find(anchor.path.type, map(snapshot.view.graph.find, anchor.values))
        for hop in reversed(anchor.path.hops):
            _, reached = snapshot.follow(hop.reversed(), rows)
            rows = reached if len(rows) == 1 else factorize(reached, snapshot.size(hop.start))[0]
    else:
        rows = snapshot.all_rows(name)
    for one in filters:
        rows = _kept(snapshot, one, rows)
    return rows


def _kept(snapshot: QuerySnapshot, condition: Filter, rows: Array) -> Array:
    kept: Array = rows[_holds(snapshot, condition, condition.path.hops, rows) != (condition.op == "none")]
    return kept


def _holds(snapshot: QuerySnapshot, condition: Filter, hops: tuple[Hop, ...], rows: Array) -> Array:
    """Return, for each row, whether any entity at the end of the hops matches. Each such entity is tested once."""
    if not hops and condition.op in ("some", "none"):
        kept = rows
        for one in condition.inner:
            kept = _kept(snapshot, one, kept)
        return np.isin(rows, kept)
    if not hops and condition.values and isinstance(other := condition.values[0], Path):
        return _compared(snapshot.read(condition.path, rows), condition.op, snapshot.read(other, rows))
    if not hops:
        return _fits(snapshot.read(condition.path, rows), condition)
    places, reached = snapshot.follow(hops[0], rows)
    distinct, which = factorize(reached, snapshot.size(hops[0].end))
    # A path that leads nowhere has a missing value.
    holds = np.full(len(rows), condition.op == "missing")
    holds[places] = False
    holds[places[_holds(snapshot, condition, hops[1:], distinct)[which]]] = True
    return holds


def _compared(left: Column, op: str, right: Column) -> Array:
    """Compares two fields of each row. Each distinct pair of values is compared once."""
    count, which = combine([(codes, len(dictionary)) for codes, dictionary in (left, right)])
    examples = representatives(count, which)
    pairs = zip(*(map(dictionary.value, codes[examples].tolist()) for codes, dictionary in (left, right)), strict=True)
    return np.array([None not in pair and TESTS[op](*pair) for pair in pairs], np.bool_)[which]


def _fits(column: Column, condition: Filter) -> Array:
    (codes, dictionary), op, values = column, condition.op, condition.values
    if op in ("missing", "present"):
        return np.asarray(codes == MISSING if op == "missing" else codes != MISSING)
    if op == "contains":
        wanted, (used, which) = values[0].casefold(), factorize(codes, len(dictionary))
        found = [code != MISSING and wanted in dictionary.value(code).casefold() for code in used.tolist()]
        return np.array(found, np.bool_)[which]
    located, listed = list(map(dictionary.locate, values)), set(values)
    fits: Array
    if op in ORDERINGS:
        place, is_stored = located[0]
        bound = place + (is_stored and op in ("<=", ">"))
        fits = codes >= bound if op in (">", ">=") else (codes < bound) & (codes != MISSING)
    else:
        fits = np.isin(codes, [place for place, is_stored in located if is_stored])
        fits = ~fits & (codes != MISSING) if op == "!=" else fits
    if added := dictionary.added_among(codes):
        places, distinct, which = added
        found = [
            TESTS[op](value, values[0]) if op in ORDERINGS else (value in listed) != (op == "!=")
            for value in map(dictionary.value, distinct)
        ]
        fits[places] = np.array(found)[which]
    return fits
