"""Choosing what each noun of a question means, from the words around it and from the other things that it names."""

import re

from packhouse.questions.data.context import Context
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import is_amount_field, is_named
from packhouse.questions.data.schema_words import TIMES, Term
from packhouse.questions.data.vocabulary import PRICE_WORDS, ROLES, WAGE_WORDS
from packhouse.questions.data.words import WORD, has_han, key_of, stems_of_name

_MEASURING = ("comparison", "number", "avg", "sum", "highest", "lowest", "most", "least")
_PREPOSITIONS = {"to", "by", "via", "with", "from", "through", "using", "for", "under", "到", "给", "往"}
_AUXILIARY = re.compile(r"\b(?:did|do|does|didn't|didnt)\b")
_BEFORE_A_VERB = re.compile(r"\b(?:we|they|i|you|he|she|to|never|ever|didn't|didnt|not|who) $")
_POSSESSIVE = re.compile(r"\b(?:my|our|your|his|their) $")
_TIME_TAKEN = re.compile(r"(?i) ?(?:times?\b|days\b|speed\b|时间|时长|速度)")
_AT_WORK = re.compile(r"(?i)\b(?:work|employ|hire)")
_UNIT_WORDS = set(map(key_of, ["units", "quantity", "pieces", "copies", "数量", "销量", "件数"]))
_PER_HOP = 0.08
_CLOSE = 0.2


def choose_senses(context: Context) -> None:
    for phrase in context.every("adjective"):
        types = {term.type for term in context.beside(phrase, 1).of_kind("type")}
        if terms := [term for term in phrase.terms if term.type in types]:
            phrase.role, phrase.terms = "noun", terms
        else:
            context.phrases.remove(phrase)
    for phrase in context.phrases:
        _settle_by_place(context, phrase)
    nouns = [one for one in context.phrases if one.role == "noun"]
    likely = {}
    for phrase in nouns:
        best = max((term.score for term in phrase.terms), default=0)
        is_vague = (phrase.is_linking or phrase.is_money) and best < 0.85
        likely[phrase] = {
            t.type for t in phrase.terms if t.score >= best - 0.12 and t.kind != "relation" and not is_vague
        }
    for phrase in nouns:
        others = [types for other, types in likely.items() if other is not phrase and types]
        best_of: dict[tuple[str, ...], tuple[float, Term]] = {}
        for term in _candidates(context, phrase):
            score = term.score + _fit(context, phrase, term)
            if term.type and others:
                hops = (min(4, *(context.schema.closeness(term.type, name) for name in types)) for types in others)
                score -= _PER_HOP * sum(hops) / len(others)
            best_of[term[:3]] = max(best_of.get(term[:3], (score, term)), (score, term), key=lambda one: one[0])
        ranked = sorted(best_of.values(), key=lambda one: -one[0])
        first = ranked[0][1]
        rivals = _own_number_first(context, ranked) or [
            one for one in ranked if one[1] is first or _could_differ(context, first, one[1])
        ]
        phrase.term = context.choose(phrase.start, rivals, _CLOSE if first.kind == "value" else _CLOSE / 2) or first
        _add_status(context, phrase)
    _absorb(context)


def _own_number_first(context: Context, ranked: list[tuple[float, Term]]) -> list[tuple[float, Term]]:
    """Prefer a number of a type that the question names to a neighbour's that only a synonym found."""
    first, named = ranked[0][1], context.named_types
    if context.kind_of(first) != "number" or first.type in named:
        return []
    own = (term for _, term in ranked if term.type in named and term.score >= 0.5 and context.kind_of(term) == "number")
    rival = next(own, None)
    return [(1, first), (1.3 if first.score < 0.8 else 0.95, rival)] if rival else []


def _add_status(context: Context, phrase: Phrase) -> None:
    """Read a verb that is also a value both ways: "how much have I paid" may mean only the rows that are `paid`."""
    statuses = [term for term in phrase.of_kind("value") if term.score >= 0.9 and term.name != "id"]
    if phrase.kind not in ("money", "verb", "relation") or not statuses or phrase.value == "negated":
        return
    named = context.named_types
    status = min(statuses, key=lambda term: sum(context.schema.closeness(term.type, name) for name in named))
    is_spelled = phrase.text.lower() in map(str.lower, status.values)
    if phrase.kind == "money" or (is_spelled and status.type in named):
        comes_first = is_spelled and phrase.kind == "money"
        if context.choose(("status", phrase.start), [(0.5, False), (float(comes_first), True)], 0.5):
            value = Phrase(phrase.end, phrase.end, phrase.text, "noun", terms=[status], term=status)
            context.phrases.append(value)


def _settle_by_place(context: Context, phrase: Phrase) -> None:
    """Recognise what only the neighbouring words show: a verb, a count such as 订单数量, and "delivery time"."""
    before, earlier = context.beside(phrase, -1), context.text[: phrase.start].lower()
    follows_subject = before.role == "noun" and not context.gap(before, phrase) and not before.text.endswith("'s")
    follows_subject &= bool(before.of_kind("value") or before.is_plural) and bool(_AUXILIARY.search(earlier))
    if _POSSESSIVE.search(earlier) and not phrase.is_verb and any(t.score >= 0.7 for t in phrase.of_kind("field")):
        phrase.is_linking = False  # "my rent" is a noun
    if phrase.is_linking and not phrase.is_plural:
        phrase.acts = bool(_BEFORE_A_VERB.search(earlier)) or (follows_subject and before.start > 0)
    is_type = any(term.score >= 0.7 for term in before.of_kind("type")) and context.gap(before, phrase) in ("", "的")
    if phrase.text in ("数量", "量", "总量") and is_type and not any(one.is_linking for one in context.phrases):
        phrase.role = "count"
    if phrase.role == "noun" and (role := ROLES.get(tuple(WORD.findall(phrase.text.lower())), "")).startswith("late:"):
        valued = {term.type for one in context.phrases if one is not phrase for term in one.of_kind("value")}
        named, fields = context.named_types or valued, context.schema.fields
        has_deadline = any(is_named(one, "deadline") for name in named for one in fields[name])
        if has_deadline and not any(term.type in named for term in phrase.terms):  # late shipments, not late invoices
            phrase.role, phrase.value, phrase.terms = "late", role.partition(":")[2], []
    if phrase.text.lower() in ("total", "totals") and before.of_kind("type") and not context.gap(before, phrase):
        is_ranked = context.beside(before, -1).role in ("highest", "lowest", "most", "least")
        if is_ranked and len(context.named_types) + len(context.every("who")) > 1:  # "the highest invoice total"
            phrase.role, phrase.is_money = "noun", True
    is_rate = phrase.text.lower() in ("rate", "rates", "率") and not context.gap(before, phrase)
    if is_rate and (before.role == "late" or any(term.score > 0.7 for term in before.of_kind("value"))):
        phrase.role = "share"  # "cancellation rate", even where a field is called "rate"
    if phrase.text.lower() in ("more", "less", "fewer", "higher", "bigger", "更多", "更少") and not context.every("or"):
        phrase.role = "unknown"
    is_measured = any(one.role == "avg" or one.value == "duration" for one in context.phrases)
    is_time = any(context.kind_of(term) in TIMES for term in phrase.terms)
    if is_measured and is_time and _TIME_TAKEN.match(context.text, phrase.end):
        phrase.role = "span"
        for one in context.phrases:
            one.used |= phrase.end <= one.start <= phrase.end + 1


def _could_differ(context: Context, first: Term, second: Term) -> bool:
    """Tell whether two meanings are alike enough in kind for both to be worth computing."""
    if first.kind == "value" and context.kind_of(second) in TIMES:  # "shipped" is a status, and has a date
        return True
    if first.kind == "field" and any(term.type == first.type for one in context.phrases for term in _naming(one)):
        return first.type == second.type and second.kind == "field"
    if {first.kind, second.kind} == {"value", "type"}:  # "sales reps" may be all employees, or those with that title
        return first.type == second.type
    return first.kind == second.kind and first.kind in ("value", "field", "type")


def _naming(phrase: Phrase) -> list[Term]:
    """List the meanings in which a phrase names a type, or some of its entities."""
    return [term for term in phrase.terms if term.score >= 0.8 and (term.kind == "type" or term.name == "id")]


def _candidates(context: Context, phrase: Phrase) -> list[Term]:
    key, terms = key_of(phrase.text), list(phrase.terms)
    if key == key_of("people"):  # they are no accounts, and those who work somewhere are no customers
        is_staff = bool(_AT_WORK.search(context.text))
        people = [term for term in terms if term.kind == "type" and (term.score == 1 or is_named(term.type, "person"))]
        terms = [term for term in people if is_staff and not is_named(term.type, "customer")] or people or terms
    if any(term.kind == "type" and term.score >= 0.95 for term in terms) and not phrase.is_verb:
        return [term for term in terms if term.kind == "type" or (term.kind != "relation" and term.score >= 0.95)]
    if any(term.kind == "type" and term.score >= 0.7 for term in terms) and not phrase.is_verb:
        # A synonym of a type, as "parcel" is of "delivery", is not also one of `delivered_at`.
        terms = [term for term in terms if term.score >= 0.9 or context.kind_of(term) not in TIMES]
        terms = [term for term in terms if term.score >= 0.6 or term.kind != "field"]
    if key in _UNIT_WORDS:  # not the "unit" of `unit_price`, and those in stock only if the question says so
        is_stock = bool(re.search("(?i)stock|inventory|on hand|库存", context.text))
        numbers = [term for term in terms if context.kind_of(term) == "number" and not is_named(term.name, "price")]
        fitting = [term for term in numbers if bool(context.schema.labels(term.type)) == is_stock]
        terms = [*(term for term in terms if term.kind == "type"), *(fitting or numbers)] or terms
    terms += _places_with_no_rows(context, terms)
    if phrase.is_money:  # which amount it is depends on the whole question
        terms = [term for term in terms if not (context.kind_of(term) == "number" and is_amount_field(term.name))]
        terms.append(Term("money", "", score=0.66 if key in WAGE_WORDS else 0.82))
    elif key in PRICE_WORDS:
        terms.append(Term("money", "", score=0.62))
    if phrase.is_linking:
        terms.append(Term("verb", "", score=0.74))
    return terms


def _places_with_no_rows(context: Context, terms: list[Term]) -> list[Term]:
    """Offer a place for the like fields that lack it. No customer may be in Japan although a supplier is."""
    have = {term[1:3] for term in terms}
    return [
        Term("value", name, field, term.score - 0.12, term.values)
        for term in terms
        if term.kind == "value" and term.score >= 0.7 and is_named(term.name, "place")
        for name, fields in context.schema.fields.items()
        for field, kind in fields.items()
        if kind == "text" and (name, field) not in have and name in context.named_types
        if stems_of_name(field)[-1:] == stems_of_name(term.name)[-1:]
    ]


def _fit(context: Context, phrase: Phrase, term: Term) -> float:
    before, after = context.beside(phrase, -1), context.beside(phrase, 1)
    roles, kind = {one.role for one in context.phrases}, context.kind_of(term)
    if term.kind in ("verb", "relation"):
        leads_on = set(context.gap(phrase, after).split()[:1]) & _PREPOSITIONS or after.role == "by"
        target = context.beside(phrase, 1, ["by"])
        return 0.35 if phrase.is_linking and leads_on and target.role == "noun" else 0
    if term.kind == "type":
        is_counted = before.role in ("count", "which", "each") or (after.role == "count" and has_han(after.text))
        is_value = term.score < 0.95 and any(one.score >= 0.9 for one in phrase.of_kind("value"))
        return 0.3 if is_counted and not is_value else 0 if is_value else 0.02
    fit = 0.0
    if kind == "number" or term.kind == "money":
        is_measured = before.role in _MEASURING or after.role in _MEASURING
        fit += 0.3 if is_measured or roles & {"how_much", "avg"} else 0.1 * bool(roles.intersection(_MEASURING))
    elif kind in TIMES:
        is_timed = {"window", "period", "latest", "earliest"} & {before.role, after.role} or "when" in roles
        fit += 0.3 if is_timed else 0.1 * (before.role == "not" or phrase.value == "negated")
    fit += 0.25 * any(_is_in_name(one, term) for one in context.phrases if one is not phrase and one.role != "by")
    for other in (before, after):
        touches = context.gap(phrase, other) in ("", "'s", "的", "of", "of the") or (
            other is before and context.gap(phrase, other) == "in"
        )
        if any(one.type == term.type and one.score >= 0.7 for one in other.of_kind("type")) and not other.is_verb:
            fit += 0.3 if touches else 0.1
        pairs = other.of_kind("field" if term.kind == "value" else "value")
        if any(one[1:3] == term[1:3] for one in pairs):
            fit += 0.3
    return fit


def _is_in_name(phrase: Phrase, term: Term) -> bool:
    """Tell whether a phrase is another word of the field's name, as "ship" is in "which countries do we ship to"."""
    key = key_of(phrase.text)
    return bool(key and phrase.terms) and set(key) <= set(stems_of_name(term.name)) - set(stems_of_name(term.type))


def _absorb(context: Context) -> None:
    """Mark the nouns that only describe their neighbour: "tier" in "gold tier", and "order" in "order total"."""
    for phrase in context.every("field", "verb", "relation"):
        whole = [one for one in context.free("field", "value") if one is not phrase and _is_in_name(phrase, one.term)]
        whole = [one for one in whole if one.kind == "value" or one.term[:3] != phrase.term[:3] or phrase.is_linking]
        is_vague = phrase.kind != "field" or (phrase.term.score < 0.8 and context.kind_of(phrase.term) not in TIMES)
        phrase.used |= bool(whole) and is_vague and context.beside(phrase, -1).role not in ("each", "which", "by")
    for phrase in context.every("type", "field"):
        before, after = context.beside(phrase, -1, ["not"]), context.beside(phrase, 1, ["not"])
        for other in (before, after):
            gap = context.gap(phrase, other)
            if other.kind == "value" and other.term.type == phrase.term.type and before.role not in ("each", "which"):
                is_named = other.term.name in ("id", *context.schema.labels(other.term.type))
                if phrase.kind == "field":
                    phrase.used |= other.term.name == phrase.term.name
                elif is_named and not other.is_implied and other.term.name == "id":
                    phrase.used |= gap in ("", "#", "named", "called", "no.") and before.role != "count"
        if phrase.kind == "type" and context.gap(phrase, after) == "" and before.role not in ("each", "which", "by"):
            is_compound = after.kind == "type" and not after.is_verb
            is_owner = after.kind in ("field", "money") and not after.is_verb
            phrase.qualifies = (is_owner or is_compound) and not phrase.is_plural and not phrase.is_verb
        if context.kind_of(phrase.term) in TIMES and after.text.lower() in ("date", "dates", "day"):
            after.used = True
        if phrase.kind == "field" and after.kind == "field" and after.term[:3] == phrase.term[:3]:
            after.used = True
