"""Writing a query's result as one cited fact of a pack."""

from decimal import Decimal
from typing import Any

import msgspec

from packhouse.core import times
from packhouse.core.decimal_json import encode
from packhouse.core.files import digest
from packhouse.core.query_schemas import Query
from packhouse.packs.graph_walk import PackItem, computed_item
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query import wording
from packhouse.reader.query.engine import Result
from packhouse.release.rendering import citation, escape_text, format_value, quote_if_needed
from packhouse.release.rulebook import GRADES

PREFIX = "query:"
_DECIMALS = 4
_MAX_IN_CELL = 25


class Computation(msgspec.Struct):
    query: Query
    lead: str = ""
    """A sentence that goes before the result, and says how it relates to the question."""


def computed_fact(view: GraphView, computation: Computation, result: Result) -> PackItem:
    sources, stale = wording.sources(result), wording.stale_sources(result)
    parts = [escape_text(" ".join(computation.lead.split())), wording.describe(result), _table(result)]
    parts.append(f"Stale: {', '.join(map(quote_if_needed, stale))}." if stale else "")
    text = " ".join(filter(None, parts)) + citation(", ".join(map(quote_if_needed, sources)), times.rfc3339(view.clock))
    identifier = PREFIX + digest(encode(computation.query).decode())[:12]
    data = encode({"query": computation.query, "rows": result.rows})
    least_trusted = min(sources, key=lambda source: GRADES.index(view.graph.plan.origins[source].trust))
    return computed_item(view, identifier, text, least_trusted, data)


def _table(result: Result) -> str:
    if not result.rows:
        return ""
    kinds = {name: path.kind for name, path in result.plan.columns.items()}
    names = list(map(quote_if_needed, result.rows[0]))
    rows = [[_cell(value, kinds.get(name, "")) for name, value in row.items()] for row in result.rows]
    if len(rows) == 1:
        return "Result: " + " ".join(f"{name}={cell}" for name, cell in zip(names, rows[0], strict=True))
    return f"Rows ({', '.join(names)}): " + "; ".join(", ".join(row) for row in rows)


def _cell(value: Any, kind: str) -> str:
    if isinstance(value, list):
        more = f" and {len(value) - _MAX_IN_CELL} more" if len(value) > _MAX_IN_CELL else ""
        return f"({', '.join(_cell(one, kind) for one in value[:_MAX_IN_CELL])}{more})"
    if kind == "timestamp" and value:
        return str(value).replace(":00Z", "Z").removesuffix("T00:00Z")
    if isinstance(value, Decimal) and int(value.as_tuple().exponent) < -_DECIMALS and 0.01 < abs(value) < 10**15:
        value = round(value, _DECIMALS)
    return format_value(value)
