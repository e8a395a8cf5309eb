"""Working out what a question measures: a field, a number of rows, or the money that "spent" and "biggest" mean."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packhouse.core.query_schemas import Measure
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.schema_words import TIMES
from packhouse.questions.data.vocabulary import FIELD_NAMES, MONEY_FIELDS
from packhouse.questions.data.words import key_of, stems_of_name
from packhouse.reader.query.catalog import Hop

_HOLDING = 3.0
"""How unlikely a balance, a principal or a salary is to be the amount that a question means."""


class Quantity(NamedTuple):
    type: str
    field: str | None = None
    """None counts the rows."""
    times: str | None = None
    discount: str | None = None
    since: str | None = None
    is_money: bool = False

    @property
    def is_plain(self) -> bool:
        return self.field is not None and not (self.times or self.since)

    @property
    def usual_op(self) -> str:
        """Give the measure for many rows where the question names none: amounts add up, and ratings do not."""
        if self.field is None:
            return "count"
        if self.since or is_named(self.field, "average"):
            return "avg"
        return "max" if is_named(self.field, "level") and not self.is_money else "sum"

    def measure(self, context: Context, root: str, op: str) -> Measure:
        route = context.route(root, self.type)
        if self.field is None:
            return Measure("count", "count_distinct", route.to("id")) if route.steps else Measure("count", "count")
        name = "days" if self.since else "amount" if self.times else self.field
        others = (one and route.to(one) for one in (self.times, self.discount, self.since))
        return Measure(f"{op}_{name}"[:100], op, route.to(self.field), *others)


def is_named(name: str, meaning: str) -> bool:
    """Tell whether a field's or type's name has a word of this meaning, a key of `FIELD_NAMES`."""
    words = stems_of_name(name)
    if "rate" in words and not FIELD_NAMES["tariff"].isdisjoint(words):  # `nightly_rate` is a price
        return meaning in ("price", "level")
    return not FIELD_NAMES[meaning].isdisjoint(words)


def is_amount_field(name: str) -> bool:
    return not set(MONEY_FIELDS).isdisjoint(stems_of_name(name)) and not is_named(name, "not_amount")


def numbers_named(context: Context, name: str, meaning: str) -> list[str]:
    fields = [field for field, kind in context.schema.fields[name].items() if kind == "number"]
    found = [field for field in fields if is_named(field, meaning)]
    if meaning == "quantity":
        found = [one for one in found if not is_named(one, "price") and not is_named(one, "stock")]
    return sorted(found, key=lambda field: ("price" not in stems_of_name(field), len(stems_of_name(field))))


def quantity_of(context: Context, phrase: Phrase, op: str = "") -> Quantity:
    """Give what a number field, a word for money, a span of time or a type's name measures."""
    phrase.used, term = True, phrase.term
    if phrase.kind == "money":
        for other in context.every("money"):  # "spent the most money" says it twice
            other.used = True
        return amount(context, phrase)
    if phrase.kind == "span":
        return _span(context, phrase)
    if phrase.kind == "type":
        return Quantity(term.type)
    if op == "sum" and is_named(term.name, "price") and "price" in stems_of_name(term.name):
        return next((one for _, one in _amounts_of(context, term.type) if one.times), Quantity(term.type, term.name))
    return Quantity(term.type, term.name)


def _amounts_of(context: Context, name: str) -> Iterator[tuple[float, Quantity]]:
    """Yield each way to say what a row of the type is worth, with how unlikely it is."""
    schema = context.schema
    for field, kind in schema.fields[name].items():
        if kind == "number" and is_amount_field(field):
            words = stems_of_name(field)
            place = min(MONEY_FIELDS.index(word) for word in words if word in MONEY_FIELDS)
            yield place / 40 + len(words) / 50, Quantity(name, field)
    for field in numbers_named(context, name, "holding")[:1]:  # it counts only where its own type is asked about
        yield _HOLDING, Quantity(name, field)
    prices, units = numbers_named(context, name, "price"), numbers_named(context, name, "quantity")
    parents = {step: hop.end for step, hop in schema.catalog.relations[name].items() if not hop.many}
    shares = [one for one in numbers_named(context, name, "discount") if context.values.is_share(name, one)]
    is_listed = bool(schema.labels(name))  # a catalogue's prices and stock are no sales
    if units and not is_listed:
        borrowed = [f"{step}.{one}" for step, end in parents.items() for one in numbers_named(context, end, "price")]
        for price in (prices or borrowed)[:1]:
            yield 0.4 if prices else 1.0, Quantity(name, units[0], price, shares[0] if shares else None)
    elif prices:
        yield 2.5 if is_listed or not parents else 0.4, Quantity(name, prices[0])
    elif not is_listed and len(parents) > 1:  # a booking is worth the price of what it books
        for step, end in parents.items():
            for price in numbers_named(context, end, "price")[:1]:
                yield 1.6, Quantity(name, f"{step}.{price}")


def amount(context: Context, phrase: Phrase | None, of: str = "") -> Quantity:
    """Find the money that the question is about. `of` is a type whose own price will do, as in "products over 50"."""
    schema, named = context.schema, context.types()
    said = {one.term.type for one in context.every("type")}
    hinted = {term.type for term in phrase.terms if term.score >= 0.7} if phrase else set()
    hinted |= {term.type for one in context.every("verb", "relation") for term in one.of_kind("type")}  # "borrowed"
    is_price = phrase is None or phrase.text.lower() in ("cost", "costs", "price", "worth", "钱", "多少钱")
    is_spending = phrase is not None and key_of(phrase.text)[:1] in (("spend",), ("花",))
    options = []
    for name in schema.fields:
        if is_named(name, "outgoing") and name not in (*named, *hinted, of):
            continue  # refunds and claims are no revenue, even where there is no other amount
        for cost, quantity in _amounts_of(context, name):
            if is_price and (name == of or named == [name]):
                cost = min(cost, 0.5) - 1
            elif cost == _HOLDING and name not in (*named, *hinted):
                continue
            elif (
                cost == _HOLDING and (is_price or name in hinted) and not schema.labels(name)
            ):  # "how much does she have in savings"
                cost = 0.2
            routes = [schema.route(name, other) for other in named]
            if None in routes:
                continue
            # An order's total is not the worth of one product in it.
            cost += sum(0.15 * one.cost + 1.5 * _is_shared(one.hops) for one in routes if one)
            cost -= 0.4 * (name in hinted) + 0.5 * (name in said)
            # A cost is no revenue, but it is what was spent on the type that has it.
            is_spent_on = is_spending and name in said and not is_named(quantity.field or "", "not_amount")
            cost += 0.8 * (not is_price and not is_spent_on and "cost" in stems_of_name(quantity.field or ""))
            is_said = phrase and set(key_of(phrase.text)) <= set(stems_of_name(quantity.field or ""))
            options.append((0.3 * bool(is_said) - cost, quantity))
    if (found := context.choose("amount", options, 0.3)) is None:
        raise NotUnderstoodError(phrase.text if phrase else "the amount")
    return found._replace(is_money=True)


def _is_shared(hops: Sequence[Hop]) -> bool:
    """Tell whether a path goes down to many rows and then up, so that one row belongs to several ends."""
    downs = [hop.many for hop in hops]
    return True in downs and False in downs[downs.index(True) :]


def named_quantity(context: Context, meaning: str, near: str) -> Quantity | None:
    """Find the price, weight, duration or quantity that is nearest to a type."""
    options = [
        (-context.schema.distance(near, name), Quantity(name, field))
        for name in context.schema.fields
        if meaning != "quantity" or not context.schema.labels(name)
        for field in numbers_named(context, name, meaning)[:1]
        if (route := context.schema.route(near, name)) and (name == near or all(hop.many for hop in route.hops))
    ]
    return context.choose(meaning, options, 0)


def _span(context: Context, phrase: Phrase) -> Quantity:
    """Read "how long" and "days to deliver": a duration field, or the time between two of a type's dates."""
    schema = context.schema
    ends = [
        (one, term)
        for one in context.phrases
        for term in one.terms
        if one.kind != "type"
        and context.kind_of(term) in TIMES
        and term.score >= 0.5
        and not is_named(term.name, "deadline")
    ]
    named = context.types()
    ends = [(one, term) for one, term in ends if term.name != schema.time_of(term.type)]
    ends.sort(key=lambda pair: (pair[1].type not in named, -pair[0].start, -pair[1].score))
    if ends and (start := schema.time_of((end := ends[0][1]).type)):
        earlier = [term.name for one, term in ends if one is not ends[0][0] and term.type == end.type]
        for one, _ in ends:
            one.used = True
        own = [term for one, term in ends if one is ends[0][0] and term.type == end.type]
        options = [(term.score + is_named(term.name, "customer"), term.name) for term in own]
        last = context.choose("span", dict.fromkeys(options), 0.05)
        return Quantity(end.type, last, since=earlier[0] if earlier else start)
    for name in named:
        if found := named_quantity(context, "duration", name):
            return found
    raise NotUnderstoodError(phrase.text)
