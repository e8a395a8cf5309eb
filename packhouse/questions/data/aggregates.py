"""Answering "how many", "total", "average" and "what share", over all rows or by group."""

from msgspec.structs import replace

from packhouse.core.query_schemas import Measure, Query
from packhouse.questions.data.conditions import event_type
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.draft import AGGREGATES, MAX_PARTS, Draft
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity, amount, is_named, named_quantity, numbers_named, quantity_of
from packhouse.questions.data.queries import Column, column_of, grouping, paths_of, with_windows
from packhouse.questions.data.restrictions import Restriction
from packhouse.questions.data.schema_words import TIMES
from packhouse.questions.data.subjects import linking_type
from packhouse.reader.query.planner import MAX_LISTED
from packhouse.release.rendering import format_value


def add_aggregates(draft: Draft, nouns: list[Phrase]) -> None:
    context = draft.context
    cues = context.free(*AGGREGATES)
    is_share, is_average = any(one.role == "share" for one in cues), any(one.role == "avg" for one in cues)
    joined = [
        one
        for one, other in zip(cues[1:], cues, strict=False)
        if any(word in context.gap(one, other) for word in ("and", "和", "，", ","))
    ]
    cues.sort(key=lambda one: ("avg", "count", "share", "sum", "how_much").index(one.role))
    leading = [one for one in cues if one not in joined][:1] + joined
    for phrase in cues:
        phrase.used = True
    for measured in [_measured(draft, cue) for cue in leading or [None]]:  # type: ignore[list-item]
        quantity, op = measured[0]
        for other in [
            one for one in context.free("field") if context.is_number(one) and one.term.type == quantity.type
        ]:
            measured.append((quantity_of(context, other), op if op == "avg" else "sum"))
        for other in context.free("money"):
            other.used = quantity.field is not None
        add_measures(draft, measured, nouns, is_share=is_share, is_average=is_average and len(leading) == 1)


def add_extremes(draft: Draft) -> bool:
    """Answer "the lowest and highest price", and give whether that was the question."""
    context = draft.context
    ends, numbers = context.free("highest", "lowest"), [one for one in context.free("field") if context.is_number(one)]
    if {one.role for one in ends} != {"highest", "lowest"} or len(numbers) != 1:
        return False
    for phrase in ends:
        phrase.used = True
    quantity = quantity_of(context, numbers[0])
    add_measures(draft, [(quantity, "min"), (quantity, "max")], draft.keys(), is_share=False, is_average=False)
    return True


def add_ranked_shares(draft: Draft) -> bool:
    """Answer "which channel has the highest cancellation rate" with every group's share."""
    context, head = draft.context, draft.head()
    if not (head and context.free("share") and (ends := context.free("highest", "lowest", "most", "least"))):
        return False
    if head.kind == "type" and not context.gap(head, after := context.beside(head, 1)) and after.kind == "field":
        head = after
    for phrase in (head, *ends):
        phrase.used = True
    add_aggregates(draft, [head])
    return True


def _measured(draft: Draft, cue: Phrase | None) -> list[tuple[Quantity, str]]:
    """Find what one "how many", "total" or "average" is of."""
    context, role = draft.context, cue.role if cue else "sum"
    numbers = [one for one in context.free("field", "money", "span") if context.is_number(one)]
    head = draft.head()
    if cue:
        cue.used = True
        following = context.beside(cue, 1, ["value", "distinct", "late", "new", "not", "sum"])
        following = context.beside(following, 1) if following.qualifies else following
        is_noun = following.kind in ("type", "field") and context.kind_of(following.term) not in TIMES
        if is_noun and not following.used and not following.is_verb:
            head = following
        numbers.sort(key=lambda one: (one is not following, one.start < cue.start))
    is_counting = role in ("count", "share") or (
        cue and cue.text == "多少" and (head is context.beside(cue, 1) or not numbers)
    )
    if numbers and not (
        is_counting
        and head
        and not context.is_number(head)
        and not head.is_verb
        and numbers[0].kind != "span"
        and (not context.is_chinese or context.beside(head, -1) is cue or context.beside(head, 1) is cue)
    ):
        quantity = quantity_of(context, numbers[0], "avg" if role == "avg" else "sum")
        op = "avg" if role == "avg" or quantity.since else "sum" if role == "sum" and cue else quantity.usual_op
        return [(quantity, "sum" if op == "max" else op), (Quantity(quantity.type), "count")]
    is_plural = head and head.kind == "type" and (head.is_plural or context.is_chinese)
    if (
        head
        and not head.is_verb
        and (is_counting or not cue or (is_plural and role != "how_much") or cue.text == "多少")
    ):
        head.used = True
        if head.kind == "field":
            return [(Quantity(head.term.type, head.term.name), "count_distinct")]
        measured = [(Quantity(head.term.type), "count")]
        if role in ("sum", "avg") and not context.every("count", "each") and not draft.thresholds:
            measured += _own_amount(draft, head.term.type, role)
        pieces = numbers_named(context, head.term.type, "quantity") if not context.schema.labels(head.term.type) else []
        return measured + [(Quantity(head.term.type, one), "sum") for one in pieces[:1] if role != "avg"]
    if not is_counting:
        quantity = amount(context, cue if context.every("verb") else None, head.term.type if head else "")
        return [(quantity, "avg" if role == "avg" else "sum"), (Quantity(quantity.type), "count")]
    name = head.term.type if head else linking_type(context, draft.restrictions)
    if name is None:
        raise NotUnderstoodError(cue.text if cue else "")
    if not head and any(one.pins and one.type == name for one in draft.restrictions):
        name = event_type(context, name) or name
    units = named_quantity(context, "quantity", draft.restrictions[-1].type) if draft.restrictions else None
    for one in draft.restrictions:  # "how many teapots were ordered" counts units
        units = units or named_quantity(context, "quantity", one.type)
    is_times = cue is not None and any(word in cue.text.lower() for word in ("times", "often", "次"))
    is_thing = (
        cue is not None
        and (context.beside(cue, 1).kind == "value" or context.is_chinese)
        and any(one.pins for one in draft.restrictions)
    )
    if units and is_thing and not is_times:
        return [(units, "sum"), (Quantity(units.type), "count")]
    return [(Quantity(name), "count")]


def _own_amount(draft: Draft, name: str, op: str) -> list[tuple[Quantity, str]]:
    """Add the worth of the rows, since "total orders" may ask for either."""
    try:
        quantity = amount(draft.context, None, name)
    except NotUnderstoodError:
        return []
    return [(quantity, op)] if quantity.type == name and not draft.context.schema.labels(name) else []


def add_measures(
    draft: Draft, measured: list[tuple[Quantity, str]], nouns: list[Phrase], *, is_share: bool, is_average: bool
) -> None:
    context, (quantity, op) = draft.context, measured[0]
    keys = [column_of(context, noun, quantity.type) for noun in nouns]
    if op == "avg":  # the average per booking of a booking's own field is its plain average
        kept = [pair for pair in zip(keys, nouns, strict=True) if pair[0][:2] != (quantity.type, "id")]
        keys, nouns = [key for key, _ in kept], [noun for _, noun in kept]
    per = None
    if is_average and op != "count_distinct":
        parents = [one for one in context.free("type") if one.term.type != quantity.type and not one.is_verb]
        is_total = op == "count" or bool(context.every("money"))
        is_per_event = any(
            key.field == "id" and context.schema.time_of(key.type) and not context.schema.labels(key.type)
            for key in keys
        )
        is_total |= is_per_event and quantity.usual_op == "sum"
        if (
            is_total
            and keys
            and (op == "count" or context.beside(nouns[0], -1).text.lower() in ("per", "每个", "每", "每位", "每笔"))
            and not any(one.qualifies for one in context.every("type"))
        ):
            per = keys[0]
        elif is_total and parents and (parents[0].qualifies or not context.schema.labels(parents[0].term.type)):
            per = column_of(context, parents[0])
        elif op == "count" and len(measured) == 1:
            raise NotUnderstoodError(context.every("avg")[0].text)
    draft.restrictions = draft.with_links(quantity.type)
    windows = with_windows(context, [], quantity.type)
    apart = len({(one.type, one.tests[0].field.partition(".")[0]) for one in windows}) < len(windows) and not any(
        one.negated for one in windows
    )
    if not apart:
        draft.restrictions += windows
    for phrase in context.free("or", "most", "least") if apart else ():
        phrase.used = True
    for one in draft.restrictions:
        if len(one.values) > 1 and (one.phrase.is_compared or one.phrase.is_ambiguous) and not one.negated and not keys:
            draft.add(
                grouping(context, measured, [Column(one.type, one.tests[0].field, one.phrase)], draft.restrictions)
            )
            if one.phrase.is_ambiguous:
                return
    for extra in ([one] for one in windows) if apart else [[]]:
        restrictions = draft.restrictions + extra
        if per:
            query = grouping(
                context,
                [(quantity, "sum" if quantity.field else "count")],
                [key for key in keys if key is not per],
                restrictions,
            )
            path = paths_of(context, query.type, per)[0]
            query.measures = [
                replace(
                    one,
                    name=f"{one.name}_per_{per.type}"[:100] if per.field == "id" else f"average_{one.name}"[:100],
                    per=path,
                )
                for one in query.measures
            ]
            draft.add(replace(query, order_by=[f"-{query.measures[0].name}"] if query.group_by else []))
            if per.field == "id" and not restrictions and not query.group_by:
                _add_all_of(draft, per.type, query.type, path)
            if quantity.field is None or per not in keys or per.field == "id":
                continue
        shown = [Column(*quantity[:2])] if op == "count_distinct" and not keys else []  # type: ignore[arg-type]
        draft.add(query := grouping(context, measured, keys, restrictions))
        if quantity.field is None and (pieces := _pieces(context, quantity.type, restrictions)) and not keys:
            draft.add(grouping(context, [(pieces, "sum")], [], restrictions), "The same, counted in units.")
        if shown and context.run(query).rows[0][query.measures[0].name] <= MAX_PARTS:
            draft.add(grouping(context, [(Quantity(quantity.type), "count")], shown, restrictions))
    if is_share:
        _add_whole(draft, measured, keys)


def _pieces(context: Context, name: str, restrictions: list[Restriction]) -> Quantity | None:
    """Find the quantity that "how many products did she buy" may also mean."""
    pieces = named_quantity(context, "quantity", name) if is_named(name, "product") else None
    passed = {hop.end for one in restrictions for hop in context.route(name, one.type, one.phrase).hops}
    return pieces if pieces and pieces.type in passed else None


def _add_all_of(draft: Draft, name: str, root: str, path: str) -> None:
    """Say how many entities there are in all, where an average per entity leaves out those that have no rows."""
    run, everyone = draft.context.run, Query(name, measures=[Measure("count", "count")])
    with_rows = run(Query(root, measures=[Measure("count", "count_distinct", path)])).rows[0]["count"]
    if with_rows != run(everyone).rows[0]["count"]:
        draft.add(everyone, f"That average is over the {with_rows} that have any {root}, out of these.")


def _add_whole(draft: Draft, measured: list[tuple[Quantity, str]], keys: list[Column]) -> None:
    """Add the whole that a share is of: the same measure without the last condition that is no time."""
    context = draft.context
    parts = sorted(
        (one for one in draft.restrictions if one.phrase.kind != "window"),
        key=lambda one: (not one.pins, one.phrase.start),
    )
    if not parts and not keys:
        raise NotUnderstoodError(context.every("share")[0].text)
    rest = [one for one in draft.restrictions if not parts or one is not parts[-1]]
    query = grouping(context, measured, keys if parts else [], rest)
    lead = "The whole that the share is of."
    if not keys:
        queries = draft.found.computations[-1].query, query
        part, whole = (context.run(one).rows[0][query.measures[0].name] for one in queries)
        lead = f"The share is {100 * (part or 0) / whole:.2f}%, of this whole." if whole else lead
    else:
        lead = _shares_by_group(draft, draft.found.computations[-1].query, query) if parts else lead
    draft.add(query, lead)


def _shares_by_group(draft: Draft, part: Query, whole: Query) -> str:
    name, key = whole.measures[0].name, whole.group_by
    parts, wholes = (draft.context.run(replace(one, limit=MAX_LISTED)) for one in (part, whole))
    if wholes.total > MAX_LISTED:
        raise NotUnderstoodError(draft.context.every("share")[0].text)
    amounts = {row[key[0]]: row[name] for row in parts.rows}
    shares = [(100 * (amounts.get(row[key[0]]) or 0) / row[name], row) for row in wholes.rows if row[name]]
    shares.sort(key=lambda pair: pair[0], reverse=not draft.context.every("lowest", "least"))
    listed = (f"{' '.join(format_value(row[path]) for path in key)} {share:.2f}%" for share, row in shares[:MAX_PARTS])
    shown = f"{min(len(shares), MAX_PARTS)} of {len(shares)}"
    return f"The shares, in order ({shown}): {', '.join(listed)}. They are of these wholes."
