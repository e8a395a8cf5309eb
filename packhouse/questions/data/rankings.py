"""Reading superlatives: "the latest order", "top 3 customers by revenue", "which city has the most patients"."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from packhouse.core.query_schemas import Query
from packhouse.questions.data.conditions import RANKING, event_type
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity, amount, is_named, named_quantity, numbers_named, quantity_of
from packhouse.questions.data.queries import Column, column_of, grouping, listing, with_windows
from packhouse.questions.data.restrictions import Restriction
from packhouse.questions.data.schema_words import TIMES, Term
from packhouse.questions.data.subjects import kind_named, linking_type
from packhouse.questions.data.time_conditions import birth_date, time_field

_DESCENDING = ("highest", "most", "latest", "youngest")
_BY_TIME = RANKING[4:]
_ADJECTIVES = ("value", "number", "avg", "sum", "count", "distinct", "nth", "window", "late", "new")
_PLURAL = 5
MAX_WANTED = 100


class Ranking(NamedTuple):
    phrase: Phrase
    subject: Column
    measured: list[tuple[Quantity, str]]
    """With no operator, the subject's rows are ordered by the first field itself."""
    descending: bool
    wanted: int
    """How many are asked for."""
    nth: int = 0


def read_ranking(context: Context, restrictions: Sequence[Restriction]) -> Ranking | None:
    """Read the innermost superlative: in "the latest order of the top customer", the customer."""
    phrases = context.free(*RANKING)
    vague = [one for one in phrases if one.text.lower() in ("top", "first", "前", "排名", "排行", "rank", "ranking")]
    if len(vague) == len(phrases):
        vague = vague[1:]
    elif vague and all(one.role in _BY_TIME for one in phrases if one not in vague) and len(context.free("type")) > 1:
        vague = []
    phrases = [one for one in phrases if one not in vague]
    if not phrases:
        return None
    phrase = phrases[0 if context.is_chinese else -1]
    for one in (phrase, *vague):
        one.used = True
    wanted, nth = _how_many(context, phrase)
    if phrase.role in _BY_TIME:
        noun, subject, measured, descending = _by_time(context, phrase, restrictions)
    else:
        noun, subject, measured = _by_size(context, phrase)
        descending = phrase.role in _DESCENDING
    if noun in context.phrases and (before := context.beside(noun, -1)).role in ("each", "by"):
        before.used = True  # "sales per product, top 3"
    is_plural = noun.is_plural or any(
        one.text in ("哪些", "排名", "排行", "rank", "ranking") for one in context.phrases
    )
    return Ranking(phrase, subject, measured, descending, nth or wanted or (_PLURAL if is_plural else 1), nth)


def _how_many(context: Context, phrase: Phrase) -> tuple[int, int]:
    found = [0, 0]
    for place, role in enumerate(("number", "nth")):
        for one in sorted(context.free(role), key=lambda one: abs(one.start - phrase.start))[:1]:
            if int(one.value) == float(one.value) and 1 <= int(one.value) <= MAX_WANTED:
                found[place], one.used = int(one.value), True
    return found[0], found[1]


def _is_subject(context: Context, phrase: Phrase) -> bool:
    return not phrase.used and (
        phrase.kind in ("type", "period")
        or (phrase.kind == "field" and not context.is_number(phrase) and context.kind_of(phrase.term) not in TIMES)
    )


def _subject(context: Context, phrase: Phrase, after: Phrase) -> Phrase:
    """Find the noun that is ranked. `after` is the last phrase of the superlative. It is blank if there is none."""
    following = context.beside(after, 1, [*_ADJECTIVES, *RANKING])
    while following.qualifies or (following.is_verb and following.kind == "type"):
        following = context.beside(following, 1)
    nouns = [one for one in context.phrases if _is_subject(context, one) and not one.is_verb]
    gap = context.gap(after, context.beside(after, 1))
    if following in nouns and (gap in ("", "-") or context.is_chinese):
        return following
    if len(nouns) > 1:  # "in each category" splits the ranking, and is not what is ranked
        nouns = [one for one in nouns if context.beside(one, -1).role != "each"] or nouns
    asked = [
        one
        for one in nouns
        if context.beside(one, -1, ["value", "number"]).role == "which" or one.text.lower() in ("what", "who", "谁")
    ]
    earlier = [one for one in nouns if one.start < phrase.start and not one.qualifies]
    earlier.sort(key=lambda one: (one.kind != "type", -one.start))
    return next(iter([*asked, *earlier, *nouns]), Phrase(0, 0, "", ""))


def _by_time(
    context: Context, phrase: Phrase, restrictions: Sequence[Restriction]
) -> tuple[Phrase, Column, list[tuple[Quantity, str]], bool]:
    schema, noun = context.schema, _subject(context, phrase, phrase)
    descending = phrase.role in _DESCENDING
    name = noun.term.type if noun.kind == "type" else ""
    if phrase.role in ("oldest", "youngest") and name:
        ages, born = numbers_named(context, name, "age"), birth_date(context, name)
        if born or ages:
            return noun, column_of(context, noun), [(Quantity(name, born or ages[0]), "")], descending == bool(born)
    is_done_to = any(one.kind in ("verb", "relation") or one.is_verb for one in context.phrases if one.kind != "field")
    is_own = name and schema.time_of(name) and not (is_done_to and schema.labels(name))
    is_dated = any(context.kind_of(term) in TIMES for one in context.phrases if one is not noun for term in one.terms)
    if is_own and not is_dated and context.types() == [name]:  # the newest customer is the one who joined last
        owner, field = name, context.schema.time_of(name) or ""
    else:
        owner, field = time_field(context, phrase, name if is_own else "")
    if not name or context.route(name, owner).fans_out:  # "what did she buy last" ranks the purchases
        link = linking_type(context, [*restrictions, Restriction(phrase, owner)])
        name = link if link and not name and not context.route(link, owner).fans_out else owner
        noun = next((one for one in context.free("type") if one.term.type == name), Phrase(0, 0, "", ""))
    noun.used = True
    return noun, Column(name), [(Quantity(owner, field), "")], descending


def _measured_phrase(context: Context, phrase: Phrase) -> Phrase | None:
    for by in context.free("by"):
        noun = context.beside(by, 1, ["sum", "avg", "count", "distinct", "value"])
        after = context.beside(noun, 1)
        if noun.kind == "type" and not noun.is_plural and context.is_number(after) and not context.gap(noun, after):
            noun.qualifies = True  # "by repair spend" is a measure, and makes no group for each repair
        noun = after if noun.qualifies else noun
        is_counted = noun.kind == "type" and (
            noun.is_plural or {"count"} & {context.beside(noun, s).role for s in (1, -1)}
        )
        if not noun.used and (context.is_number(noun) or is_counted):
            by.used = True
            return noun
    counts = phrase.role in ("most", "least") or bool(context.free("count"))
    for step in (-1, 1) if context.is_chinese else (1, -1):
        noun = context.beside(phrase, step, [*_ADJECTIVES, *RANKING, "verb"] if context.is_chinese else _ADJECTIVES)
        noun = (
            context.beside(noun, 1)
            if noun.qualifies and step > 0 and context.is_number(context.beside(noun, 1))
            else noun
        )
        noun = context.beside(noun, 1) if noun.qualifies and step > 0 and counts else noun
        is_side = (step < 0) == context.is_chinese
        is_counted = counts and is_side and noun.kind == "type" and not noun.is_verb and not phrase.value
        others = [one for one in context.phrases if _is_subject(context, one) and one is not noun]
        if not noun.used and (context.is_number(noun) or (is_counted and others)):
            return noun
    numbers = [one for one in context.free("field", "money", "span") if context.is_number(one)]
    if numbers and not phrase.value:
        return numbers[-1]
    nouns = [
        one for one in context.free("type") if not one.is_verb and not one.qualifies
    ]  # "which doctor do patients see most"
    return nouns[-1] if counts and len(nouns) > 1 and not phrase.value else None


def _by_size(context: Context, phrase: Phrase) -> tuple[Phrase, Column, list[tuple[Quantity, str]]]:
    said = _measured_phrase(context, phrase)
    op, start = "", min(phrase.start, said.start if said else phrase.start)
    for one in context.free("avg", "sum", "count"):
        if said and (
            one.start > start or context.beside(one, 1) in (said, phrase) or (one.role == "avg" and context.is_chinese)
        ):
            one.used, op = True, op if one.role == "count" else one.role
    quantity = quantity_of(context, said, op) if said else None
    follows = said and context.beside(phrase, 1, _ADJECTIVES) is said and said.kind != "type"
    noun = _subject(context, phrase, said if said and follows else phrase)
    if noun.value == "rows":
        return noun, column_of(context, noun), [(Quantity(noun.term.type), "count")]
    if not noun.text:
        compared = [one for one in context.every("value") if one.is_compared]
        if compared:
            noun = Phrase(0, 0, "", "noun", term=compared[0].term._replace(kind="field"))
        elif quantity is None or quantity.field is None:
            noun = Phrase(
                0, 0, "", "noun", term=Term("type", kind_named(context, context.beside(phrase, 1, ["number"])))
            )
        else:
            return noun, Column(quantity.type), [(quantity, "" if quantity.is_plain else "sum")]
    is_split = noun in context.phrases and context.beside(noun, -1).role == "each"
    is_top = any(one.text.lower() in ("top", "前") for one in context.phrases)
    if quantity and quantity.is_plain and is_split and not (op or is_top):  # "the highest price per category"
        return Phrase(0, 0, "", ""), Column(quantity.type), [(quantity, "")]
    subject = column_of(context, noun, quantity.type if quantity else "")
    options = [quantity] if quantity else _implied(context, phrase, subject)
    first = options[0]
    is_entity = subject.field == "id"
    if first.is_plain and is_entity and not context.route(subject.type, first.type).fans_out:
        return noun, subject, [(first, "")]
    usual = "sum" if phrase.role in ("most", "least") and first.usual_op == "max" else first.usual_op
    usual = "min" if usual == "max" and phrase.role == "lowest" else usual
    is_of_a_row = said and not said.is_verb and context.beside(said, -1).qualifies
    if usual == "sum" and is_of_a_row and phrase.role == "highest" and first.is_plain:
        # "the highest invoice total" may be that of all of someone's invoices, or of one.
        usual = context.choose("per row", [(1, "sum"), (1, "max")], 0) or usual
    measured = [(first, op if op and first.field else usual), *((one, one.usual_op) for one in options[1:])]
    return (
        noun,
        subject,
        [*measured, *([(Quantity(first.type), "count")] if first.type != subject.type or not is_entity else [])],
    )


def _implied(context: Context, phrase: Phrase, subject: Column) -> list[Quantity]:
    """List what "biggest" or "most popular" may measure, the likeliest first."""
    name, about = subject.type, phrase.value or ("rows" if phrase.role in ("most", "least") else "")
    if about in ("price", "weight", "duration"):
        found = named_quantity(context, about, name)
        if about == "price" and (found is None or found.type != name):
            found = amount(context, None, name)
            if found.type != name and not context.schema.time_of(name):  # the sum of its sales is not its price
                found = None
        if found is None:
            raise NotUnderstoodError(phrase.text)
        return [found]
    verbs = [one for one in context.free("type") if one.is_verb]
    for one in verbs:
        one.used = True
    is_own = subject.field != "id" and about != "quantity" and not any(one.is_linking for one in context.phrases)
    event = verbs[0].term.type if verbs else name if is_own else event_type(context, name)
    units = (
        named_quantity(context, "quantity", name)
        if is_named(name, "product")
        or about == "quantity"
        or (not is_named(name, "person") and subject.field == "id" and context.schema.labels(name))
        else None
    )
    options = [(0.9 if about == "quantity" else 1.0, Quantity(event))] if event else []
    if units and units.type != name:
        options.append((1.1 if about == "quantity" or is_named(name, "product") else 0.5, units))
    counted = context.beside(phrase, -1 if context.is_chinese else 1, ["verb"])
    if (
        about == "rows"
        and counted.kind == "value"
        and (pieces := named_quantity(context, "quantity", counted.term.type))
    ):
        options.append((1.1, pieces))  # "who bought the most tea"
    if about != "rows" or any(one.text.lower() in ("sold", "sell", "sells", "卖") for one in context.phrases):
        try:
            money = amount(context, None if not context.schema.labels(name) else phrase, name)
            options.append((1.05 if about == "quantity" else 1.0 if about == "rows" else 1.5, money))
        except NotUnderstoodError:
            pass  # a count will do
    ratings = numbers_named(context, name, "average")
    if ratings and phrase.text.lower() in ("best", "worst", "top", "最好", "最差"):
        options.append((1.6, Quantity(name, ratings[0])))
    if (first := context.choose("implied", options, 0.15)) is None:
        raise NotUnderstoodError(phrase.text)
    return [first, *(one for _, one in options if one != first and one.type == first.type)]


def ranking_query(
    context: Context, ranking: Ranking, restrictions: Sequence[Restriction], asked: Sequence[Column]
) -> Query:
    (quantity, op), sign = ranking.measured[0], "-" * ranking.descending
    restrictions = with_windows(context, restrictions, quantity.type)
    if not op:
        order = context.route(ranking.subject.type, quantity.type).to(quantity.field or "id")
        return listing(context, ranking.subject.type, restrictions, asked, sign + order)
    query = grouping(context, ranking.measured, [ranking.subject], restrictions)
    return replace(query, order_by=[sign + query.measures[0].name])
