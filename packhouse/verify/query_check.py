"""Checking counts, totals and superlatives with queries, so that a list which the pack cut is still counted whole."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice, product
from typing import NamedTuple

from packhouse.core.api_schemas import Flag
from packhouse.core.query_schemas import MAX_CLAUSES, Condition, Measure, Query
from packhouse.questions.data.numbers import find_comparisons
from packhouse.questions.data.schema_words import TIMES, Route
from packhouse.questions.data.time_windows import find_windows
from packhouse.questions.data.vocabulary import HIERARCHY_WORDS, LINKING_VERBS, MONEY_WORDS
from packhouse.questions.data.words import has_han, key_of, stems_of_name
from packhouse.verify.meanings import name_parts, spellings
from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.pack_facts import PackFacts, Record, turns_down
from packhouse.verify.subjects import Finding, Reading, Subject, named_fields

_MAX_READINGS = 8
_MAX_TIES = 20
_HARMLESS = set(key_of("account history total altogether overall direct separate different distinct us team date"))
_HARMLESS |= {"名下", "账户", "历史", "直接", "直属", "合作", "相关", "关联"}
_PARTIAL = re.compile(
    r"(?i)\b(?:last|latest|recent|first|top|shown?|listed|here|below|other|more|another)\b|最|前|另|其[他余]"
)
_ENDS_NOUN = re.compile(r"(?i)of|in|on|at|for|per|to|from|with|by|each|across|over|的")
_TIMES = re.compile(r"(?: times| ?[次笔单张条])\W*")

_ORDERS = {"latest": "-", "highest": "-", "most": "-", "youngest": "-", "earliest": "", "lowest": "", "least": ""}
_ORDERS |= {"oldest": ""}
_NOT_FIRST = re.compile(r"(?i)(?:second|third|next|one of|among|\bat)\W+(?:\w+ ){0,2}$|第[二三]|其次")


class Figure(NamedTuple):
    value: Decimal
    source: str
    op: str
    field: str = ""


class Population(NamedTuple):
    """The rows that a clause may be about, with one list of conditions for each way to read it."""

    type: str
    readings: list[list[Condition]]
    filters: list[Mention]
    is_understood: bool
    """False if the clause has words that may narrow the rows further."""


def counted_type(reading: Reading, clause: Clause, at: Mention) -> str | None:
    """Give the type that a number counts, as in "3 open tickets", "3 of them are open" and 订单数为3."""
    place = clause.mentions.index(at)
    following = clause.mentions[place + 1 : place + 6]
    if re.match(r"(?i) of (?:the|its|their|your|his|her)\b", clause.after(at)):
        following = following[1:]
    for one in following:
        is_singular = one.text.isascii() and not one.is_plural and at.number and at.number.value > 1
        is_staff = one.text.lower() in ("people", "人") and any(
            word.text.lower() in HIERARCHY_WORDS for word in clause.words
        )
        if one.types and not is_singular and not is_staff:
            return one.types[0]
        if HIERARCHY_WORDS.get(one.text.lower()) == "noun down" or one.text.lower() in ("reports", "people", "人"):
            return next((s.type for s in reading.subjects(clause, at) if reading.facts.own_relations(s.type)), None)
        if one.kind == "number" or one.records or (_ENDS_NOUN.fullmatch(one.text) and not has_han(one.text)):
            break
    if clause.has_role("count") or re.search("数量|总数", clause.before(at)) or _TIMES.fullmatch(clause.after(at)):
        nouns = (_types_meant(reading.facts, one) for one in clause.mentions[:place][::-1])
        if found := next((own[0] for own in nouns if own), None):
            return found
    earlier = [name for one in reading.sentence.mentions if one.start < at.start for name in one.types]
    is_amount = at.number and at.number.value > 1 and re.match(r"(?i) (?:is|was|has)\b", clause.after(at))
    if is_amount or re.search(r"(?i)\b(?:of|for|worth) $", clause.before(at)):
        return None
    if re.match(r"(?i) of them| (?:are|were|is|was|have|has)\b| ?[个笔条张单]", clause.after(at)) or not place:
        places = (name for one in following if not one.records for name, _ in sorted(one.places))
        is_part = re.search("其中有?$", clause.before(at)) or clause.after(at).startswith(" of them")
        listed = [name for name, rows in reading.facts.by_type.items() if len(rows) > 1 and is_part and not earlier]
        return next((name for name in places if name in earlier + listed), None)
    return None


def _types_meant(facts: PackFacts, word: Mention) -> list[str]:
    """List the types that a noun names, or that a verb makes, as "ordered" makes an order."""
    return word.types or [name for name in facts.schema.fields if word.meanings.issuperset(stems_of_name(name))]


def population(reading: Reading, clause: Clause, at: Mention, name: str) -> Population:
    facts, subjects = reading.facts, reading.subjects(clause, at)
    named = {one.type for one in subjects if one.source == "clause"}
    options, filters = [_owners(facts, subjects, name)], []
    for one in clause.mentions:
        describes_owner = one.start < at.start and any(place[0] in named - {name} for place in one.places)
        is_value = one.places and not any(record.node >= 0 for record in one.records) and not describes_owner
        if is_value and (own := _value_conditions(facts, one, name, negated=bool(at.number) and clause.denies(one))):
            is_verb = key_of(one.text) in LINKING_VERBS and one.start < at.start
            options.append([[], *own] if is_verb else own)
            filters.append(one)
    lower = clause.text.lower()
    spans = []
    for start, end, window in find_windows(lower, facts.now.astimezone(facts.plan.zone).date())[:1]:
        inside = [one for one in clause.mentions if one.start < clause.start + end and one.end > clause.start + start]
        if (
            at not in inside
            and not any(one.records for one in inside)
            and not lower[:start].endswith(("as of ", "截至"))
        ):
            bounds = [(op, day.isoformat()) for op, day in ((">=", window.start), ("<", window.end)) if day]
            if paths := _time_paths(facts, clause, at, name):
                options.append([[Condition(path, *bound) for bound in bounds] for path in paths])
                spans += inside
    for start, end, comparison in islice(find_comparisons(lower), 1):
        if clause.start + start > at.end and facts.numbers(name):
            options.append([[Condition(one, *bound) for bound in comparison.bounds] for one in facts.numbers(name)])
            spans += [one for one in clause.mentions if start <= one.start - clause.start < end]
    readings = [[one for part in parts for one in part] for parts in islice(product(*options), _MAX_READINGS)]
    unknown = [one for one in clause.words if one not in filters + spans and not _is_harmless(facts, one)]
    unknown = [one for one in unknown if one.start > at.start or has_han(one.text)]
    is_denied = any(one.role == "not" for one in clause.mentions if at.number) and not filters
    is_understood = not (unknown or is_denied or _PARTIAL.search(clause.text) or clause.supposes(at))
    return Population(name, readings, filters + spans, is_understood)


def _is_harmless(facts: PackFacts, word: Mention) -> bool:
    relations = {part for name in facts.plan.relation_types for parts in name_parts(name) for part in parts}
    is_known = word.types or word.role in ("sum", "count", "avg") or word.text.lower() in HIERARCHY_WORDS
    is_verb = key_of(word.text) in LINKING_VERBS or key_of(word.text) in MONEY_WORDS
    return bool(is_known or is_verb or word.meanings & (_HARMLESS | relations))


def _owners(facts: PackFacts, subjects: Sequence[Subject], name: str) -> list[list[Condition]]:
    """List the ways in which rows of a type may belong to the subjects."""

    def conditions(subject: Subject, records: Sequence[Record]) -> list[Condition]:
        routes = facts.own_relations(name) if subject.type == name else facts.routes(name, subject.type)
        return [Condition(route.to("id"), "in", [one.id for one in records]) for route in routes]

    usable = [one for one in subjects if one.records[0].node >= 0 and conditions(one, one.records)]
    named = [one for one in usable if one.source == "clause"][:2]
    if named := named[:1] if any(one.type == name for one in named) else named:
        joint = [list(own) for own in product(*(conditions(one, one.records) for one in named))]
        context = [one for one in usable if one.source == "anchor" and one.type not in {s.type for s in named}]
        return joint + [[*joint[0], own] for one in context for own in conditions(one, one.records)[:1]]
    found = []
    for subject in dict.fromkeys([*usable[:1], *(one for one in usable if one.source == "anchor")]):
        for records in dict.fromkeys([subject.records, *((one,) for one in subject.records[:3])]):
            found += [[one] for one in conditions(subject, records) if [one] not in found]
    asked = [list(fact.query.where) for fact in facts.queries if fact.query.type == name]
    return [*found, *asked, *([[]] if not found or not facts.anchors else [])]


def _value_conditions(facts: PackFacts, mention: Mention, name: str, *, negated: bool) -> list[list[Condition]]:
    found = []
    for key in sorted(spellings(mention.text)):
        for term in facts.values.terms(key, mention.text) or facts.values.partial_terms(key):
            if (term.type, term.name) in mention.places and (route := facts.schema.route(name, term.type)) is not None:
                path = route.to(term.name)
                own = [Condition(path, "!=", one) for one in term.values[:4]]
                found.append((route.cost, own if negated else [Condition(path, "in", list(term.values))]))
    least = min((cost for cost, _ in found), default=0)
    readings = {repr(own): own for cost, own in found if cost <= least + 1}
    return list(readings.values())[:3]


def _time_paths(facts: PackFacts, clause: Clause, at: Mention, name: str) -> list[str]:
    """List the time fields that the clause names, or else the one that says when such an entity happened."""
    own = {one for one, kind in facts.schema.fields[name].items() if kind in TIMES}
    if found := named_fields(clause, at, own) or set(filter(None, [facts.schema.time_of(name)])):
        return sorted(found)
    if len(own) == 1:
        return list(own)
    parents = [Route((step,), (hop,)) for step, hop in facts.schema.catalog.relations[name].items() if not hop.many]
    return [route.to(time) for route in parents if (time := facts.schema.time_of(route.hops[0].end))][:1]


def figures(facts: PackFacts, rows: Population, ops: Sequence[str]) -> Iterator[Figure]:
    """Compute the count, or these aggregates of every number field, for each way to read the clause."""
    measures = [Measure("", op, one) for op in ops if op != "count" for one in facts.numbers(rows.type)]
    quantity, price, discount = facts.line_fields(rows.type)
    if quantity and price and "sum" in ops:
        measures.insert(0, Measure("", "sum", quantity, price))
        if discount and facts.values.is_share(rows.type, discount):
            measures.insert(0, Measure("", "sum", quantity, price, discount))
    measures = [Measure("", "count")] * ("count" in ops) + measures[: MAX_CLAUSES - 1]
    for place, measure in enumerate(measures):
        measure.name = f"figure_{place}"
    for conditions in rows.readings if measures else ():
        for row in facts.run(Query(rows.type, conditions[:MAX_CLAUSES], measures=measures)).rows:
            for one in measures:
                if row[one.name] is not None:
                    what = " * ".join(filter(None, (one.field, one.times)))
                    source = f"query: {one.op} of {rows.type} {what}".strip() + _describe(conditions)
                    yield Figure(Decimal(row[one.name]), source, one.op, "total" if one.times else one.field or "")


def _describe(conditions: Sequence[Condition]) -> str:
    values = (", ".join(map(str, one.value)) if isinstance(one.value, list) else one.value for one in conditions)
    parts = [f"{one.field} {one.op} {value}" for one, value in zip(conditions, values, strict=True)]
    return f" where {' and '.join(parts)}" if parts else ""


def summed_types(reading: Reading, clause: Clause, at: Mention) -> list[str]:
    """List the types whose rows a total may be over: those that the sentence names, and then the subject's lists."""
    facts = reading.facts
    named = [name for one in (*clause.mentions, *reading.sentence.mentions) for name in one.types]
    owners = [one.type for one in reading.subjects(clause, at)[:2]] + [one.type for one in facts.anchors] + named
    lists = [
        name
        for owner in dict.fromkeys(owners)
        for name in facts.schema.fields
        if any(
            route.hops[0].many and route.hops[-1].many and not turns_down(route) for route in facts.routes(owner, name)
        )
    ]
    return [name for name in dict.fromkeys([*named, *lists]) if facts.numbers(name)][:6]


def check_superlative(reading: Reading, clause: Clause) -> Finding | None:
    """Check the entity that is called the latest or the largest. If none is named, make the true one the subject."""
    for place, word in enumerate(clause.mentions):
        role, _, about = word.role.partition(":")
        if role not in _ORDERS or word.text.lower() in ("more", "less", "fewer", "higher", "bigger", "recently", "前"):
            continue
        following = clause.mentions[place + 1 : place + 5]
        if _NOT_FIRST.search(clause.before(word)) or "之一" in clause.text or clause.denies(word):
            return None
        for verb in following[:1]:
            verb.types = _types_meant(reading.facts, verb)
        noun = next((one for one in following if one.types or one.text.lower() == "one"), None)
        if any(one.number and one.number.value > 1 for one in following[:1]):
            return None
        if noun and following[0].text.lower() in ("of", "among"):
            noun = None
        if noun and noun.is_plural and role not in ("most", "least"):
            return None
        if not noun and word.text.lower() in ("last", "first", "recent", "best", "top", "maximum", "minimum", "max"):
            continue
        return _check_ranking(reading, clause, word, noun, role, about)
    return None


def _check_ranking(
    reading: Reading, clause: Clause, word: Mention, noun: Mention | None, role: str, about: str
) -> Finding | None:
    facts, clauses = reading.facts, reading.sentence.clauses
    place = clauses.index(clause)
    near = [
        one
        for other in (clause, *clauses[place + 1 : place + 2], *clauses[:place][::-1])
        for one in reading.named(other)
    ]
    is_inferred = False
    is_by_count = role in ("most", "least") or about == "rows"
    name = noun.types[0] if noun and noun.types and not is_by_count else ""
    if not name and not is_by_count and role in ("latest", "earliest"):
        name = _type_with_amount(facts, clause) if all(set(one.records) <= set(facts.anchors) for one in near) else ""
        is_inferred = bool(name)
    name = name or next((one.type for one in near if not set(one.records) & set(facts.anchors)), "")
    name = name or next((one.type for one in near), "")
    claimed = next((one for one in near if one.type == name), None)
    winners, source = _first_rows(facts, name, role, [one.type for one in near])
    if winners:
        claimed = next((one for one in near if one.type == winners[0].type), None)
    elif name in facts.schema.fields and not is_by_count:
        if (
            claimed
            and set(claimed.records) <= set(facts.anchors)
            and len(facts.by_type[name]) == 1
            and not (noun or facts.queries)
        ):
            return None
        rows = population(reading, clause, word, name)
        if not (paths := _ranked_by(facts, clause, word, name, role, about)):
            return None
        readings = [[one for one in own if one.op == "in" and _narrows(one, word, clause)] for own in rows.readings]
        winners, source = _winners(facts, name, readings, paths, _ORDERS[role])
    if not winners:
        return None
    if not claimed:
        is_described = (is_inferred or bool(noun and noun.types)) and not is_by_count
        if is_described:
            reading.implied[clause] = [Subject(tuple(winners), "clause")]
        return None
    if {one.id for one in claimed.records} & {one.id for one in winners}:
        return Finding(source)
    text = claimed.mention.text if claimed.mention else word.text
    return Finding(source, Flag("relation", text, f"It is not the {word.text}, by {source.removeprefix('query: ')}."))


def _type_with_amount(facts: PackFacts, clause: Clause) -> str:
    """Give the only listed type that has the clause's amount, for a noun that the schema does not know."""
    amounts = [one.number.value for one in clause.mentions if one.number and not one.number.is_spelled]
    rows = (one for one in facts.records.values() if one.node >= 0 and one not in facts.anchors)
    types = {one.type for one in rows if any(own.value in amounts for own in one.fields)}
    return types.pop() if len(types) == 1 else ""


def list_sizes(reading: Reading, clause: Clause, at: Mention) -> list[Figure]:
    """Count each list of the clause's subjects, for a noun that the schema does not know."""
    facts = reading.facts
    owners = [one.type for one in reading.subjects(clause, at) if one.type in facts.schema.fields]
    hops = (hop for owner in owners for hop in facts.schema.catalog.relations[owner].values())
    names = dict.fromkeys([*(hop.end for hop in hops if hop.many), *(one.query.type for one in facts.queries)])
    return [one for name in names for one in figures(facts, population(reading, clause, at, name), ["count"])]


def _narrows(condition: Condition, word: Mention, clause: Clause) -> bool:
    """Tell "the latest paid order" from "the latest order is paid"."""
    if condition.field.endswith("id"):
        return True
    following = clause.mentions[clause.mentions.index(word) + 1 :]
    before_noun = following[: next((place for place, one in enumerate(following) if one.types), 0)]
    before_noun += [one for one in following if re.search(r"(?i)\b(?:that|which) (?:\w+ ){1,2}$", clause.before(one))]
    return any(key_of(value) in spellings(one.text) for one in before_noun for value in condition.value)


def _first_rows(facts: PackFacts, name: str, role: str, named: Sequence[str]) -> tuple[list[Record], str]:
    """Give the first row, and those tied with it, of a query in the pack that ranks by a measure in this direction."""
    for fact in facts.queries if role in ("highest", "lowest", "most", "least") else ():
        order = next(iter(fact.query.order_by), "")
        key, rows = order.lstrip("-"), [one for row in fact.rows for one in row[:1]]
        is_measure = any(key == one.name for one in fact.query.measures)
        if is_measure and rows and rows[0].type in (name, *named[:1]) and order.startswith("-") == bool(_ORDERS[role]):
            return [one for one in rows if one.value(key) == rows[0].value(key)], fact.id
    return [], ""


def _ranked_by(facts: PackFacts, clause: Clause, word: Mention, name: str, role: str, about: str) -> list[str]:
    if role not in ("highest", "lowest"):
        own = [one for one, kind in facts.schema.fields[name].items() if kind in TIMES]
        births = [one for one in own if {"birth", "born", "dob"} & set().union(*name_parts(one))]
        if role in ("oldest", "youngest") and births:
            return births
        return list(
            dict.fromkeys([*_time_paths(facts, clause, word, name), *filter(None, [facts.schema.time_of(name)])])
        )
    numbers = set(facts.numbers(name))
    is_plain = word.text.lower() in (
        "largest",
        "biggest",
        "smallest",
        "highest",
        "lowest",
        "最大",
        "最小",
        "最高",
        "最低",
    )
    wanted = (
        {"price", "total", "amount", "cost", "fare", "fee"} if about in ("price", "revenue") or is_plain else {about}
    )
    fitting = {one for one in numbers if wanted & set().union(*name_parts(one))}
    return sorted(named_fields(clause, word, numbers) or fitting)


def _winners(
    facts: PackFacts, name: str, readings: Sequence[list[Condition]], paths: Sequence[str], sign: str
) -> tuple[list[Record], str]:
    found, source = [], ""
    for conditions, path in product(readings, paths):
        query = Query(
            name, [*conditions, Condition(path, "present")], ["id", path], order_by=[sign + path], limit=_MAX_TIES
        )
        rows = facts.run(query).rows
        found += [row["id"] for row in rows if row[path] == rows[0][path]]
        source = source or f"query: {'max' if sign else 'min'} of {name} {path}{_describe(conditions)}"
    missing = facts.load(one for one in found if one not in facts.records)
    return [*(facts.records[one] for one in dict.fromkeys(found) if one in facts.records), *missing], source


def check_absence(reading: Reading, clause: Clause) -> Finding | None:
    """Check "has no returns" and 没有退货, which are counts of zero."""
    for word in clause.mentions:
        is_none = word.text.lower() in ("no", "没有", "无") or (word.text.lower() == "any" and clause.denies(word))
        if is_none and (name := counted_type(reading, clause, word)) and not clause.has_role("policy"):
            rows = population(reading, clause, word, name)
            counts = list(figures(reading.facts, rows, ["count"]))
            for one in rows.filters:
                one.is_filter = True
            if none := next((one for one in counts if not one.value), None):
                return Finding(none.source)
            if not rows.is_understood or not counts or not any(rows.readings):
                return Finding()
            detail = f"The {counts[0].source.removeprefix('query: ')} is {counts[0].value}."
            return Finding(counts[0].source, Flag("number", clause.text.strip(), detail))
    return None
