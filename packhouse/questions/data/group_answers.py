"""Answering rankings and thresholds, whose winners the rest of the question may ask about."""

from collections.abc import Sequence

from msgspec.structs import replace

from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.questions.data.conditions import RANKING, Threshold
from packhouse.questions.data.context import NotUnderstoodError
from packhouse.questions.data.draft import AGGREGATES, MAX_PARTS, MAX_TIES, RUNNERS_UP, Draft
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity
from packhouse.questions.data.queries import Column, column_of, grouping, listing, paths_of, with_windows
from packhouse.questions.data.rankings import Ranking, ranking_query
from packhouse.questions.data.restrictions import Restriction, one_of, where
from packhouse.questions.data.schema_words import TIMES, Term
from packhouse.reader.query.planner import MAX_LISTED


def add_threshold(draft: Draft, threshold: Threshold) -> bool:
    """Keep the groups that pass. Give whether more is asked about them."""
    context, quantity = draft.context, threshold.quantity
    nouns = [one for one in context.free("type", "field") if not context.is_number(one) and not one.is_verb]
    if not nouns and not quantity.since:
        raise NotUnderstoodError(context.every("comparison", "number")[0].text)
    noun = nouns[-1 if context.is_chinese else 0] if nouns else None
    key = column_of(context, noun) if noun else Column(quantity.type)
    is_last = threshold is draft.thresholds[-1] and not context.free(
        *RANKING, "avg", "sum", "how_much", "each", "share"
    )
    if key.type == quantity.type and key.field == "id" and quantity.field is None:
        raise NotUnderstoodError(context.every("comparison", "number")[0].text)
    restrictions = with_windows(
        context, draft.with_links(quantity.type) if is_last else draft.restrictions, quantity.type
    )
    query = grouping(context, [(quantity, threshold.op)], [key], restrictions)
    query.having = [Condition(query.measures[0].name, op, number) for op, number in threshold.bounds]
    result = context.run(replace(query, limit=MAX_LISTED))
    counts = context.free("count") if is_last else []
    for phrase in counts:
        phrase.used = True
    draft.add(replace(query, limit=5) if counts or not is_last else query, f"Number that match: {result.total}.")
    if all(op in ("<", "<=") for op, _ in threshold.bounds) and threshold.op in ("count", "sum"):
        add_those_without(draft, key, quantity, restrictions)
    if is_last or not result.total:
        return False
    if result.total > MAX_LISTED:
        raise NotUnderstoodError(context.every("comparison", "number")[0].text)
    kept = one_of(key.field, [row[query.group_by[0]] for row in result.rows])
    draft.restrictions = [Restriction(Phrase(0, 0, "", ""), key.type, (kept,))]
    if noun:
        noun.used = False
    return True


def add_those_without(draft: Draft, key: Column, quantity: Quantity, restrictions: Sequence[Restriction]) -> None:
    """List the entities that have no rows at all, and so are in no group."""
    context = draft.context
    if key.field == "id" and (route := context.route(key.type, quantity.type)).fans_out:
        own = [one for one in restrictions if not context.route(key.type, one.type).fans_out]
        query = listing(context, key.type, own)
        inner = where(context, quantity.type, [one for one in restrictions if one not in own])
        query.where = [*query.where, Condition(".".join(route.steps), "none", where=inner)]
        if context.run(query).total:
            draft.add(
                replace(query, limit=MAX_TIES),
                f"These have no such {quantity.type} at all, so they are in no group.",
            )


def add_ranking(draft: Draft, ranking: Ranking) -> bool:
    """Give whether more is asked about the winners."""
    context, subject, (quantity, op) = draft.context, ranking.subject, ranking.measured[0]
    keys = draft.keys()
    for phrase in context.free("when", "period") if context.kind_of(Term("field", *quantity[:2])) in TIMES else ():  # type: ignore[arg-type]
        phrase.used = True
    for noun in context.free("type"):
        is_implied = noun.term.type in (subject.type, quantity.type) or noun.is_verb or noun.qualifies
        is_described = any(one.type == noun.term.type for one in draft.restrictions) and noun is not draft.head()
        noun.used = (is_implied and context.beside(noun, -1).role != "count") or is_described
    if ranking.wanted == 1 and not context.free("type") and not (op and context.free("field")):
        for phrase in (
            context.free("how_much", "count", "sum")
            if op
            or (
                quantity.field
                and context.is_number(Phrase(0, 0, "", "noun", term=Term("field", quantity.type, quantity.field)))
            )
            else ()
        ):
            phrase.used = phrase.role != "count" or bool(op)
    asked = [] if op or context.free(*AGGREGATES) else [column_of(context, one) for one in context.free("field")]
    later = context.free("type", "field", "money", "span", *AGGREGATES)
    # In "how many cancelled orders has the top customer", "cancelled" is not about the ranking.
    kept = [
        one
        for one in draft.restrictions
        if context.phrases.count(one.phrase)
        and context.beside(one.phrase, 1) in later
        and one.type == context.beside(one.phrase, 1).term.type
    ]
    own = [one for one in draft.restrictions if one not in kept]
    own = with_windows(context, own, quantity.type)
    query = ranking_query(context, ranking, own, asked)
    if keys:
        _rank_in_parts(draft, ranking, query, column_of(context, keys[0], quantity.type))
        return False
    rows = context.run(replace(query, limit=ranking.wanted + MAX_TIES)).rows
    ordered = query.order_by[0].lstrip("-")
    last = rows[: ranking.wanted][-1][ordered] if rows else None
    winners = rows[: ranking.wanted] + [row for row in rows[ranking.wanted :] if row[ordered] == last]
    lead = f'"{ranking.phrase.text}": there is a tie at {last}.' if len(winners) > ranking.wanted else ""
    lead += f" Row {ranking.nth} is the one asked for." if ranking.nth else ""
    shown = max(len(winners), RUNNERS_UP if ranking.wanted == 1 and op and not later else 1)
    if op in ("count", "sum") and not ranking.descending:
        add_those_without(draft, subject, quantity, own)
    draft.add(replace(query, limit=shown), lead.strip())
    winners = winners[ranking.nth - 1 :] if ranking.nth else winners
    values = [value for row in winners if (value := row[query.group_by[0] if op else "id"]) is not None]
    if subject.field == "id":
        draft.found.subjects, draft.found.wants_details = (
            values,
            not (later or asked or op or context.schema.labels(subject.type) or len(values) > 1),
        )
    if not later or not values:
        for phrase in later:
            phrase.used = True
        return False
    draft.found.wants_details = False
    draft.restrictions = [*kept, Restriction(Phrase(0, 0, "", ""), subject.type, (one_of(subject.field, values),))]
    return True


def _rank_in_parts(draft: Draft, ranking: Ranking, query: Query, key: Column) -> None:
    """Answer "the cheapest product in each category", with a query for each of a few groups."""
    context = draft.context
    paths, ordered = paths_of(context, query.type, key), query.order_by[0].lstrip("-")
    op = "max" if ranking.descending else "min"
    extremes = Query(query.type, query.where, [], paths, [Measure(op, op, None if query.measures else ordered)])
    parts = context.run(replace(extremes, measures=[]))
    if parts.total > MAX_PARTS:
        if query.measures:
            raise NotUnderstoodError(ranking.phrase.text)
        draft.add(extremes)
    for row in parts.rows if parts.total <= MAX_PARTS else ():
        if row[paths[-1]] is not None:
            draft.add(
                replace(query, where=[*query.where, Condition(paths[-1], "=", row[paths[-1]])], limit=ranking.wanted)
            )
