"""Renders a query's result as text: what was computed, from which sources, and each row as a cited line."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

from packhouse.core import times
from packhouse.core.query_schemas import Condition, Measure
from packhouse.reader.query.catalog import Path
from packhouse.reader.query.engine import Result
from packhouse.reader.query.planner import Filter
from packhouse.reader.query.table_store import ID
from packhouse.reader.query.values import present
from packhouse.release.rendering import citation, format_value, quote_if_needed

_MEASURES = {
    "count": "number of values of",
    "count_distinct": "number of distinct",
    "sum": "sum of",
    "avg": "average of",
    "min": "lowest",
    "max": "highest",
}
_OPERATORS = {"in": "is one of", "missing": "is missing", "present": "is present"}
_LISTED = 10


def describe(result: Result) -> str:
    """Say in one or two sentences what was computed, over how many rows, and how much of it is shown."""
    plan, query, matched = result.plan, result.plan.query, len(result.matched)
    text = f"{matched} {query.type} {'row' if matched == 1 else 'rows'} that this caller can see"
    if plan.filters:
        text += f", where {_conditions(query.where, plan.filters)}"
    if result.snapshot.view.at != times.LATEST:
        text += f", as of {times.rfc3339(result.snapshot.view.at)}"
    if query.group_by:
        text += f", grouped by {' and '.join(map(quote_if_needed, query.group_by))}"
    if plan.having:
        kept = (f"{quote_if_needed(name)} {op} {format_value(number)}" for name, op, number in plan.having)
        text += f", keeping the groups with {' and '.join(kept)}"
    if query.order_by:
        order = plan.order[: len(query.order_by)]
        text += ", ordered by " + ", then ".join(
            quote_if_needed(one.name) + " descending" * one.descending for one in order
        )
    text = f"Computed {', '.join(map(_measure, query.measures))} over {text}." if query.measures else f"Found {text}."
    unit, first, shown = "groups" if plan.is_grouped else "rows", result.page.skipped + 1, len(result.rows)
    if shown < result.total:
        part = f"{first} to {first + shown - 1}" if shown else "none"
        return f"{text} Showing {part} of {result.total} {unit}."
    return f"{text} Groups: {result.total}, all shown." if query.group_by else text


def _measure(measure: Measure) -> str:
    meaning = f"{_MEASURES[measure.op]} {quote_if_needed(measure.field)}" if measure.field else "number of rows"
    parts = {"times {}": measure.times, "less {}": measure.discount, "minus {}, in days": measure.since}
    for part, path in (parts | {"per distinct {}": measure.per}).items():
        meaning += f" {part.format(quote_if_needed(path))}" if path else ""
    return f"{quote_if_needed(measure.name)} ({meaning})"


def _conditions(given: Sequence[Condition], filters: Sequence[Filter]) -> str:
    return " and ".join(starmap(_condition, zip(given, filters, strict=True)))


def _condition(given: Condition, condition: Filter) -> str:
    written, (path, op, values, inner) = given.field, condition
    if op in ("some", "none"):
        text = f"there is {'some' if op == 'some' else 'no'} {path.type} by {quote_if_needed(written)}"
        return f"{text} with ({_conditions(given.where, inner)})" if inner else text
    if values and isinstance(values[0], Path):
        return f"{quote_if_needed(written)} {op} its {quote_if_needed(values[0].field)}"
    listed = ", ".join(
        format_value(value if op == "contains" else present(value, path.kind)) for value in values[:_LISTED]
    )
    if op == "in":
        listed = f"({listed}{f' and {len(values) - _LISTED} more' if len(values) > _LISTED else ''})"
    some = "some " if any(hop.many for hop in path.hops) else ""
    return f"{some}{quote_if_needed(written)} {_OPERATORS.get(op, op)} {listed}".rstrip()


def sources(result: Result) -> list[str]:
    """Return the sources of the types that the query read, starting with the queried type's."""
    names = [result.plan.query.type, *sorted(result.plan.types)]
    return list(dict.fromkeys(result.snapshot.tables[name].source for name in names))


def stale_sources(result: Result) -> list[str]:
    """Return the sources that are late, and the queried type's source if a matching row is past its `ttl`."""
    view, names = result.snapshot.view, sources(result)
    stale = [name for name in names if view.clock > view.stale_after.get(name, view.clock)]
    if names[0] not in stale and (origin := view.graph.plan.origins[names[0]]).ttl and len(result.matched):
        oldest = result.snapshot.update_times(result.plan.query.type, result.matched)[0].min()
        stale += [names[0]] if origin.has_expired(view.clock - int(oldest)) else []
    return stale


def summary_line(result: Result) -> str:
    """Return the first line of the text: the description, any stale sources, and the citation."""
    stale = stale_sources(result)
    warning = f" Stale: {', '.join(map(quote_if_needed, stale))}." if stale else ""
    cited = citation(", ".join(map(quote_if_needed, sources(result))), times.rfc3339(result.snapshot.view.clock))
    return describe(result) + warning + cited


def row_lines(result: Result) -> list[tuple[str, int]]:
    """Return each row's text, with the time to cite for it. A group relies on the summary line's citation."""
    if result.plan.is_grouped:
        return [(_pairs(row), result.snapshot.view.clock) for row in result.rows]
    name, source = result.plan.query.type, sources(result)[0]
    instants, flags = result.snapshot.update_times(name, result.matched[result.page.places])
    lines = []
    for row, at, live in zip(result.rows, instants.tolist(), flags.tolist(), strict=True):
        fields = _pairs({key: value for key, value in row.items() if key != ID and value is not None})
        text = f"{name}:{quote_if_needed(row[ID][len(name) + 1 :])} {fields}".rstrip()
        lines.append((text + citation(f"{source}+live" if live else source, times.rfc3339(at)), at))
    return lines


def _pairs(row: dict[str, Any]) -> str:
    return " ".join(f"{quote_if_needed(key)}={format_value(value)}" for key, value in row.items())


def as_text(result: Result) -> str:
    """Render the result as text. The summary is numbered [1], and the rows from [2]."""
    lines = [summary_line(result), *(text for text, _ in row_lines(result))]
    more = f"Next page: cursor={result.page.cursor}\n" if result.page.cursor else ""
    return "".join(f"[{mark}] {line}\n" for mark, line in enumerate(lines, 1)) + more
