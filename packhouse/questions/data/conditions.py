"""Reading a question's conditions: values, negations, comparisons and missing fields."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.hierarchy import follow_steps
from packhouse.questions.data.numbers import Comparison
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity, amount, is_named, named_quantity, numbers_named, quantity_of
from packhouse.questions.data.restrictions import Restriction, one_of
from packhouse.questions.data.schema_words import TIMES
from packhouse.questions.data.time_conditions import birth_date, lateness, still_there
from packhouse.questions.data.vocabulary import UNITS
from packhouse.questions.data.words import key_of, stems_of_name

RANKING = ("highest", "lowest", "most", "least", "latest", "earliest", "oldest", "youngest")
_NEGATABLE = ("value", "field", "type", "window", "comparison", "late", "step")
_FLIPPED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}


class Threshold(NamedTuple):
    """A comparison with a count or a total, as in "more than 5 orders"."""

    quantity: Quantity
    op: str
    bounds: tuple[tuple[str, Decimal], ...]


def read_conditions(context: Context) -> tuple[list[Restriction], list[Threshold]]:
    """Read all but the time windows, whose field depends on what is measured."""
    found = _negate(context)
    found += follow_steps(context)
    found += still_there(context)
    found += [lateness(context, phrase) for phrase in context.free("late")]
    thresholds = []
    for phrase in context.free("comparison", "number"):
        if isinstance(one := _comparison(context, phrase), Threshold):
            thresholds.append(one)
        elif one:
            found.append(one)
    return [*found, *_values(context), *_fields(context)], thresholds


def _negate(context: Context) -> list[Restriction]:
    found = []
    for phrase in context.phrases:
        phrase.negated = phrase.value == "negated"
    for phrase in context.free("not"):
        later = context.phrases[context.phrases.index(phrase) + 1 :]
        target = next((one for one in later if one.kind in _NEGATABLE and not one.used), None)
        verb = next((one for one in later if one.kind in ("verb", "relation", "money")), None)
        if verb and (
            target is None or target.kind == "window" or (context.is_chinese and "的" in context.gap(verb, target))
        ):
            subject = next(iter(context.free("type")), None)
            if subject and (name := event_type(context, subject.term.type)):
                found.append(Restriction(phrase, name, negated=True))
                phrase.used = verb.used = True
        elif target:
            target.negated = phrase.used = True
            if target.kind == "type" and not target.qualifies:
                target.used = True
                found.append(Restriction(target, target.term.type, negated=True))
            elif target.kind == "type":
                target.negated, target.used, context.beside(target, 1).negated = False, True, True
    return found


def event_type(context: Context, subject: str) -> str | None:
    """Find the type whose rows say what a subject did, or what was done to it: a customer's orders."""
    schema, named = context.schema, context.types()
    said = {term.name for one in context.phrases for term in one.of_kind("relation")}
    options = []
    for name in schema.fields:
        route = schema.route(subject, name)
        if route and route.hops and all(hop.many for hop in route.hops):
            score = (
                1.5 * (name in named) - route.cost - 1.5 * bool(schema.labels(name)) + 0.3 * bool(schema.time_of(name))
            )
            score += 2 * (route.steps[-1] in said) - 2 * (is_named(name, "outgoing") and name not in named)
            options.append((score - 0.1 * sum(schema.distance(name, other) for other in named), name))
    return context.choose("event", options, 0)


def _values(context: Context) -> list[Restriction]:
    """Values of one field are alternatives: "Leeds or York"."""
    found: list[Restriction] = []
    for phrase in context.free("value"):
        phrase.used, term, last = True, phrase.term, found[-1] if found else None
        joint = context.beside(phrase, -1)
        if last and (last.type, last.tests[0].field) == term[1:3] and not phrase.negated:
            gap = context.gap(last.phrase, phrase)
            if context.every("both"):
                found[-1] = last._replace(apart=True)
                found.append(Restriction(phrase, term.type, (one_of(term.name, term.values),), apart=True))
                continue
            if not any(word in gap.split() for word in ("to", "from")) and "到" not in gap:
                for one in context.free("or"):
                    one.used |= one is joint or context.beside(one, -1) is last.phrase
                values = list(dict.fromkeys([*last.values, *term.values]))
                last.phrase.is_compared = True
                found[-1] = last._replace(tests=(one_of(term.name, values),))
                continue
        found.append(Restriction(phrase, term.type, (one_of(term.name, term.values),), phrase.negated))
    return found


def _fields(context: Context) -> list[Restriction]:
    """Read a field without a value: "discontinued", "no email", "not shipped", "in stock"."""
    found = []
    for phrase in context.free("field"):
        name, field, kind = phrase.term.type, phrase.term.name, context.kind_of(phrase.term)
        before, after = context.beside(phrase, -1), context.beside(phrase, 1)
        is_asked_for = before.role in ("each", "by") or (before.role == "which" and not phrase.is_verb)
        if not kind or (is_asked_for and not phrase.negated):
            continue
        lead = context.text[: phrase.start].lower().split()[-2:]
        is_had = bool({"with", "have", "has", "had", "got"}.intersection(lead)) and lead[-1:] != ["their"]
        is_had = (is_had or (lead[-1:] == ["in"] and before.kind == "type")) and before.role not in (
            *RANKING,
            "avg",
            "sum",
        )
        is_had |= context.text[: phrase.start].endswith("有") and not context.every(*RANKING, "how_much")
        flags, negated = context.values.flag_values(name, field), False
        if flags:
            test = Condition(field, "=", flags[not phrase.negated])
        elif kind == "number" and (
            phrase.negated or is_had or (phrase.is_verb and after.kind == "type" and not context.every(*RANKING))
        ):
            is_zero = not context.values.has_missing(name, field) or before.text.lower() in ("zero", "out of")
            test, negated = Condition(field, ">", 0) if is_zero else Condition(field, "present"), phrase.negated
        elif phrase.negated or is_had:
            test, negated = Condition(field, "present"), phrase.negated
        elif kind in TIMES and phrase.is_verb and not context.every("when", "window", "span", "period", *RANKING[4:]):
            test = Condition(field, "present")
        else:
            continue
        phrase.used = True
        found.append(Restriction(phrase, name, (test,), negated))
    return found


def subject_before(context: Context, phrase: Phrase) -> str:
    """Give the type of the noun that a comparison describes."""
    nouns = [one for one in context.every("type") if one is not phrase]
    earlier, later = (
        [one for one in nouns if one.start < phrase.start],
        [one for one in nouns if one.start > phrase.start],
    )
    ordered = later + earlier[::-1] if context.is_chinese else earlier[::-1] + later
    return ordered[0].term.type if ordered else next(iter(context.types()), "")


def _comparison(context: Context, phrase: Phrase) -> Restriction | Threshold | None:
    before, after = context.beside(phrase, -1, ["not", "sum", "verb"]), context.beside(phrase, 1, ["distinct"])
    if phrase.role == "number":
        is_counted = context.beside(phrase, 1, ["value"]).kind == "type" and before.kind == "type"
        is_ranked = after.role in RANKING or (before.role in RANKING and before.role not in ("most", "least"))
        if is_ranked or not (context.is_number(before) or context.is_number(after) or is_counted):
            return None
    compared: Comparison = phrase.value if phrase.role == "comparison" else Comparison((("=", phrase.value),))
    subject, bounds, unit = subject_before(context, phrase), compared.bounds, ""
    if after.text.lower() in UNITS and not context.gap(phrase, after):
        unit, after.used = after.text.lower(), True
    if is_rate := after.kind == "field" and context.gap(phrase, after) in ("a", "an"):
        after.role = "word"  # "under 100 a night" says nothing about the number of nights
    counted = context.beside(phrase, 1, ["value", "distinct"])
    op = "avg" if any(not one.used for one in context.every("avg") if 0 < phrase.start - one.end < 30) else ""
    if compared.about == "age" or unit in ("years old", "岁"):
        return _age(context, phrase, subject, bounds)
    source = next((one for one in (after, before) if context.is_number(one) and (not one.used or one is after)), None)
    if (
        source is after
        and (context.gap(phrase, after) not in ("", "in", "of") or after.kind == "span")
        and context.is_number(before)
    ):
        source = before
    if counted.kind == "type" and not counted.used and _counts_it(context, phrase, counted) and not compared.is_money:
        quantity, source = quantity_of(context, counted), None
    elif before.kind == "count" and (noun := context.beside(before, -1)).kind == "type":
        quantity, before.used = quantity_of(context, noun), True
    elif compared.about == "times":
        event = before if before.kind == "type" and before is not context.every("type")[0] else None
        subject = context.types()[0] if context.types() else ""
        quantity = quantity_of(context, event) if event else Quantity((subject and event_type(context, subject)) or "")
    elif source:
        quantity = quantity_of(context, source)
    elif spare := [
        one for one in context.free("field", "money") if context.is_number(one) and one.start < phrase.start
    ]:
        quantity = quantity_of(context, source := spare[-1])
    elif not subject:
        return None
    elif compared.about == "average":
        quantity = amount(context, None, subject)
    elif meaning := compared.about or (UNITS[unit][0] if unit else ""):
        quantity = named_quantity(context, meaning, subject) or Quantity("")
    elif not compared.is_money and (birth_date(context, subject) or numbers_named(context, subject, "age")):
        return _age(context, phrase, subject, bounds)
    else:
        quantity = amount(context, None, subject)
    if not quantity.type:
        raise NotUnderstoodError(phrase.text)
    phrase.used = True
    bounds = tuple((sign, _converted(number, unit, quantity, phrase)) for sign, number in bounds)
    after.used |= is_rate and set(key_of(after.text)) <= set(stems_of_name(quantity.field or ""))
    if compared.about == "average":
        bounds = ((bounds[0][0], _average(context, phrase, quantity)),)
    totals = [
        one for one in context.free("sum") if context.beside(one, -1) is phrase or 0 <= phrase.start - one.end < 20
    ]
    is_named_field = source is not None and source.kind == "field" and not totals and not op
    is_own = quantity.type == subject or not subject or not context.route(subject, quantity.type).fans_out
    for one in [*totals, *(context.free("avg")[-1:] if op else ())]:
        one.used = True
    if quantity.is_plain and (
        is_named_field or (is_own and not op and not (source and source.is_verb and source.kind == "money"))
    ):
        assert quantity.field
        tests = tuple(Condition(quantity.field, sign, number) for sign, number in bounds)
        return Restriction(phrase, quantity.type, tests, phrase.negated)
    if phrase.negated:
        raise NotUnderstoodError(f"not {phrase.text}")
    return Threshold(quantity, op or ("sum" if totals and quantity.field else quantity.usual_op), bounds)


def _average(context: Context, phrase: Phrase, quantity: Quantity) -> Decimal:
    """Compute the average of all rows, for "above average"."""
    if not quantity.is_plain or quantity.type != subject_before(context, phrase):
        raise NotUnderstoodError(phrase.text)
    average = context.run(Query(quantity.type, measures=[Measure("avg", "avg", quantity.field)])).rows[0]["avg"]
    context.notes.append(f"The average is that of every {quantity.type}.")
    return round(Decimal(average or 0), 6)


def _counts_it(context: Context, phrase: Phrase, noun: Phrase) -> bool:
    """Tell "more than 5 orders" from "over 500 in orders" and 超过500的订单."""
    gap = context.gap(phrase, context.beside(phrase, 1))
    return len(gap) <= context.is_chinese and gap != "的" and len(context.every("type", "who")) > 1 and not noun.is_verb


def _converted(number: Decimal, unit: str, quantity: Quantity, phrase: Phrase) -> Decimal:
    """Express "5 minutes" in the unit that the field's name states."""
    words = ("day",) if quantity.since else stems_of_name(quantity.field or "", stemmed=False)
    if "cents" in words and unit != "cents":
        return number * 100
    if unit and (own := next((UNITS[word] for word in words if word in UNITS), None)):
        if own[0] != UNITS[unit][0]:
            raise NotUnderstoodError(f"{phrase.text} {unit}")
        return Decimal(f"{(number * UNITS[unit][1] / own[1]).normalize():f}")
    return number


def _age(context: Context, phrase: Phrase, subject: str, bounds: tuple[tuple[str, Decimal], ...]) -> Restriction:
    phrase.used, today = True, context.today
    for name in [subject, *context.types()] if subject else context.schema.fields:
        if ages := numbers_named(context, name, "age"):
            return Restriction(phrase, name, tuple(Condition(ages[0], *bound) for bound in bounds), phrase.negated)
        if (born := birth_date(context, name)) and all(0 <= years < 200 and op != "=" for op, years in bounds):
            days = [(op, date(today.year - int(years), today.month, min(today.day, 28))) for op, years in bounds]
            tests = tuple(Condition(f"{born}.day", _FLIPPED[op], str(day)) for op, day in days)
            return Restriction(phrase, name, tests, phrase.negated)
    raise NotUnderstoodError(phrase.text)
