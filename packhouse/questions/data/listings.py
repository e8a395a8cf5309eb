"""Answering with a list of entities, or with some fields of one."""

from packhouse.questions.data.aggregates import add_aggregates, add_measures
from packhouse.questions.data.conditions import event_type
from packhouse.questions.data.draft import MAX_PARTS, Draft
from packhouse.questions.data.quantities import Quantity, quantity_of
from packhouse.questions.data.queries import Column, column_of, grouping, listing, with_windows
from packhouse.questions.data.schema_words import TIMES
from packhouse.questions.data.subjects import linking_type


def add_listing(draft: Draft) -> None:
    context, head = draft.context, draft.head()
    pins = [one for one in draft.restrictions if one.pins]
    if money := context.free("money"):
        if head and head.kind == "type" and not head.is_verb and context.beside(money[0], -1).role == "by":
            head.used = True
            add_measures(draft, [(quantity_of(context, money[0]), "sum")], [head], is_share=False, is_average=False)
        else:
            add_aggregates(draft, [])
        return
    is_plain = len({one.type for one in draft.restrictions}) == 1 and not context.free("window")
    root = head.term.type if head else linking_type(context, draft.restrictions)
    if (
        head
        and head.kind == "field"
        and (
            owner := next(
                (
                    one
                    for one in context.free("type")
                    if not one.is_verb and not context.route(one.term.type, head.term.type).fans_out
                ),
                None,
            )
        )
        and context.beside(head, -1).role != "which"
    ):
        root = owner.term.type
    if (
        not head
        and root
        and pins
        and is_plain
        and not context.every("step")
        and any(one.tests[0].field == "id" for one in pins)
    ):
        if (context.free("where") or not context.free("when", "verb")) and len(draft.restrictions) == 1:
            return  # nothing but a name: its own pack answers
        root = (
            root
            if (context.free("when") and not context.free("verb")) or len(draft.restrictions) > 1
            else event_type(context, root) or root
        )
    if root is None and context.free("window"):  # "what is arriving next week" names only a date
        root = next((one.term.type for one in context.free("field")), None)
    if root is None:
        return
    if not head and context.free("window") and pins and context.schema.labels(root):
        root = event_type(context, root) or root
    draft.found.is_lookup = not context.every("window", "comparison", "not", "late") and not draft.found.computations
    sorting = next((one for one in context.free("field") if context.beside(one, -1).role == "by"), None)
    asked = [column_of(context, one) for one in context.free("field")]
    for noun in context.free("type"):
        is_parent = not context.route(root, noun.term.type, noun).fans_out
        is_joined = context.text[: noun.start].lower().endswith(("and their ", "with their ", "and its ", "and the "))
        is_described = any(one.type == noun.term.type for one in draft.restrictions)
        if noun.term.type != root and (is_parent or is_joined) and not is_described and not noun.qualifies:
            asked.append(column_of(context, noun))
    for phrase in context.free("when", "period"):
        phrase.used = True
        if not any(context.schema.fields[one.type].get(one.field) in TIMES for one in asked):
            times = [field for field, kind in context.schema.fields[root].items() if kind in TIMES]
            asked += [Column(root, field) for field in times[:6]]
            if not times:
                phrase.value = "day"
                phrase.role = "period"
                asked.append(column_of(context, phrase, root))
    restrictions = with_windows(context, draft.with_links(root), "" if root in context.types() else root)
    if any(one.pins and one.type == root and len(one.values) == 1 for one in restrictions) and not head:
        # "is order 7 delivered?" is answered by its status, whatever that is.
        tested = [
            one for one in restrictions if one.tests and not one.pins and not context.route(root, one.type).fans_out
        ]
        asked += [Column(one.type, one.tests[0].field) for one in tested if one.tests[0].op not in ("some", "none")]
        restrictions = [one for one in restrictions if one not in tested]
    order = (
        ("-" * context.is_number(sorting) + context.route(root, sorting.term.type).to(sorting.term.name))
        if sorting
        else ""
    )
    query = listing(context, root, restrictions, asked, order)
    result = context.run(query)
    if (
        head
        and head.kind == "field"
        and context.kind_of(head.term) == "text"
        and result.total > MAX_PARTS
        and len(asked) == 1
    ):
        grouped = grouping(context, [(Quantity(root), "count")], asked, restrictions)
        if context.run(grouped).total < result.total * 0.8:
            draft.add(grouped)
            return
    draft.add(query)
    if result.total == 1 or context.every("where"):
        draft.found.subjects = [row["id"] for row in result.rows[:1]]
        draft.found.wants_details = not asked and not (head and context.schema.labels(root))
