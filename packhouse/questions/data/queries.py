"""Writing the two shapes of query that answer a question: a list of entities, and measures by group."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity, is_amount_field
from packhouse.questions.data.restrictions import Restriction, where
from packhouse.questions.data.schema_words import Route
from packhouse.questions.data.time_conditions import time_field, window_restriction

LISTED = 60
"""The most rows that are asked for. The pack shows as many of them as its budget allows."""
_OTHER_FIELDS = 3


class Column(NamedTuple):
    """Something to show, or to group by."""

    type: str
    field: str = "id"
    phrase: Phrase | None = None


def column_of(context: Context, phrase: Phrase, measured: str = "") -> Column:
    phrase.used = True
    if phrase.kind == "period":
        name, field = time_field(context, phrase, measured)
        return Column(name, f"{field}.{phrase.value}")
    return Column(phrase.term.type, phrase.term.name if phrase.kind == "field" else "id", phrase)


def paths_of(context: Context, root: str, column: Column) -> list[str]:
    """Give the path to a column. An entity comes with its label."""
    route = context.route(root, column.type, column.phrase)
    if column.field.rpartition(".")[2] != "id":
        return [route.to(column.field)]
    steps = column.field.removesuffix("id")
    return [route.to(steps + field) for field in ("id", *context.schema.shown_names(column.type))]


def with_windows(context: Context, restrictions: Sequence[Restriction], measured: str) -> list[Restriction]:
    """Add the time windows that nothing has used yet."""
    return [*restrictions, *(window_restriction(context, phrase, measured) for phrase in context.free("window"))]


def listing(
    context: Context, root: str, restrictions: Sequence[Restriction], asked: Sequence[Column] = (), order: str = ""
) -> Query:
    schema, fields = context.schema, context.schema.fields[root]
    labels, time = schema.labels(root), schema.time_of(root)
    shown = [*schema.shown_names(root), *(path for column in asked for path in paths_of(context, root, column))]
    shown += [order.lstrip("-")] if order else []
    for one in restrictions:
        route = context.route(root, one.type, one.phrase)
        if not route.fans_out and (len(one.values) != 1 or one.negated):
            tests = [test for test in one.tests if test.op not in ("missing", "some", "none")]
            shown += [route.to(test.field.removesuffix(".day")) for test in tests if not test.field.endswith("id")]
    if not labels and not (asked and any(one.pins and one.type == root for one in restrictions)):
        short = [field for field in fields if field != time and context.values.is_brief(root, field)]
        short.sort(
            key=lambda field: (not is_amount_field(field), "stat" not in field.lower(), fields[field] != "number")
        )
        shown += [time] if time else []
        shown += short[:_OTHER_FIELDS]
        pinned = {one.type for one in restrictions if one.pins and len(one.values) == 1}
        parents = [(step, hop.end) for step, hop in schema.catalog.relations[root].items() if not hop.many]
        named = [(step, end) for step, end in parents if end not in pinned and schema.labels(end)]
        shown += [f"{step}.{field}" for step, end in named[:2] for field in schema.labels(end)]
    shown = [path for path in shown if path.rpartition(".")[2] not in ("year", "month") or path in fields]
    select = [path for path in dict.fromkeys(shown) if path != "id"] or ["id"]
    order = order or (f"-{time}" if time and not labels else "")
    return Query(root, where(context, root, restrictions), select, order_by=[order] if order else [], limit=LISTED)


def grouping(
    context: Context,
    measured: Sequence[tuple[Quantity, str]],
    keys: Sequence[Column],
    restrictions: Sequence[Restriction],
) -> Query:
    """Measure each quantity with its operator. The groups are ordered by the first, from the highest."""
    for one in restrictions:  # the candidates for an ambiguous name are never added up
        if one.pins and one.phrase.is_ambiguous and len(one.values) > 1 and all(key.type != one.type for key in keys):
            keys = [*keys, Column(one.type, "id", one.phrase)]
    root = _root(context, measured[0][0], keys, restrictions)
    measures: dict[str, Measure] = {}
    for quantity, op in measured:
        measure = quantity.measure(context, root, op)
        if measure.discount:  # "sales" may be meant before or after discounts
            measures[measure.name] = measure
            measure = replace(measure, name=f"{measure.name}_before_discount", discount=None)
        measures.setdefault(measure.name, measure)
    paths = list(dict.fromkeys(path for key in keys for path in paths_of(context, root, key)))
    conditions = where(context, root, restrictions)
    conditions += [
        Condition(path, "present") for path in paths if path.endswith(".id") and _may_be_absent(context, root, path)
    ]
    is_series = len(keys) == 1 and keys[0].phrase is None and keys[0].field.endswith((".day", ".month", ".year"))
    order = paths[:1] if is_series else [f"-{next(iter(measures))}"] if keys else []
    return Query(root, conditions, [], paths, list(measures.values()), order_by=order, limit=LISTED)


def _may_be_absent(context: Context, root: str, path: str) -> bool:
    """Tell whether some rows lead to no such entity. Their group would otherwise compete in a ranking."""
    return bool(context.run(Query(root, [Condition(path, "missing")], ["id"], limit=1)).total)


def _root(context: Context, quantity: Quantity, keys: Sequence[Column], restrictions: Sequence[Restriction]) -> str:
    """Choose the type to query. A group and a condition beyond the same relation to many must meet in one row."""
    for key in keys:
        route = context.route(quantity.type, key.type, key.phrase)
        others = (context.route(quantity.type, one.type, one.phrase) for one in restrictions if not one.negated)
        if route.fans_out and any(_first_fan(other) == _first_fan(route) for other in others):
            if quantity.field:
                raise NotUnderstoodError(key.phrase.text if key.phrase else key.field)
            return [hop.end for hop in route.hops if hop.many][-1]
    return quantity.type


def _first_fan(route: Route) -> tuple[str, ...]:
    return next((route.steps[: place + 1] for place, hop in enumerate(route.hops) if hop.many), ())
