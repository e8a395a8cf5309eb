"""Turning the phrases of a question into the queries that answer it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.questions.data.computed_facts import Computation
from packhouse.questions.data.conditions import RANKING, Threshold, event_type, read_conditions
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.hierarchy import mark_steps
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import Quantity, amount, named_quantity, numbers_named, quantity_of
from packhouse.questions.data.queries import Column, column_of, grouping, listing, paths_of, with_windows
from packhouse.questions.data.rankings import Ranking, ranking_query, read_ranking
from packhouse.questions.data.restrictions import Restriction, one_of, where
from packhouse.questions.data.schema_words import TIMES, Term
from packhouse.questions.data.senses import choose_senses
from packhouse.questions.data.subjects import linking_type, name_subjects
from packhouse.questions.data.vocabulary import CREATING_VERBS
from packhouse.questions.data.words import key_of
from packhouse.reader.query.planner import MAX_LISTED

AGGREGATES = ("count", "how_much", "sum", "avg", "share")
_HARMLESS = ("which", "by", "verb", "relation", "distinct", "them", "mine", "both", "where", "new", "sum", "breakdown")
_RUNNERS_UP, _MAX_TIES, _MAX_PARTS = 3, 20, 10


@dataclass
class Interpretation:
    computations: list[Computation] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)
    """The entities that are the answer, where there are few."""
    is_lookup: bool = False
    """Whether it only lists or looks up, with nothing counted, ranked or compared."""
    wants_details: bool = False
    """Whether it asks for the subjects as a whole, and not for one of their fields."""


def interpret(context: Context) -> Interpretation:
    """Mark each phrase that the queries account for as used."""
    mark_steps(context)
    choose_senses(context)
    name_subjects(context)
    reader = _Reader(context)
    reader.read()
    is_linked = len(context.types()) > 1 or len(reader.touched) > 1 or bool(context.every("value", "field", "money"))
    for phrase in context.free(*_HARMLESS):
        # In "how many doctors left in 2023" the verb is the condition.
        phrase.used = phrase.kind not in ("verb", "relation") or is_linked or key_of(phrase.text) in CREATING_VERBS
    for phrase in context.every("new"):
        phrase.used = bool(context.every("window", "period"))
    return reader.found


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context, self.found = context, Interpretation()
        self.touched: set[str] = set()
        self.restrictions, self.thresholds = read_conditions(context)

    def add(self, query: Query, lead: str = "") -> None:
        self.touched |= self.context.run(query).plan.types
        self.found.computations.append(Computation(query, lead))

    def read(self) -> None:
        context = self.context
        for threshold in self.thresholds:
            if not self._threshold(threshold):
                return
        while ranking := read_ranking(context, self.restrictions):
            if not self._rank(ranking):
                return
        keys = self._keys()
        if keys or context.free(*AGGREGATES, "span"):
            self._aggregate(keys)
        else:
            self._list()

    def _keys(self) -> list[Phrase]:
        """Find what to group by: the noun after "per", "each" or "by", and "monthly"."""
        context, keys = self.context, []
        for phrase in context.free("each", "by", "breakdown", "period"):
            noun = context.beside(phrase, 1, ["by", "each", "distinct", *(["value"] if phrase.role == "each" else [])])
            noun = (
                context.beside(noun, 1)
                if noun.qualifies
                or (
                    noun.kind == "type"
                    and context.beside(noun, 1).kind == "field"
                    and not context.gap(noun, context.beside(noun, 1))
                    and not context.is_number(context.beside(noun, 1))
                )
                else noun
            )
            if phrase.role == "period":
                is_adverb = phrase.text.lower().endswith(("ly", "annual", "度", "over time"))
                noun = phrase if is_adverb else Phrase(0, 0, "", "", used=True)
            elif phrase.role == "breakdown" and not context.free("by", "each") and (noun.used or context.is_chinese):
                noun = context.beside(phrase, -1)
            elif phrase.role == "breakdown" and context.free("by", "each"):
                continue
            is_agent = phrase.role == "by" and noun.kind == "type" and noun.is_plural
            if not noun.used and noun.kind in ("type", "field", "period") and not is_agent and noun not in keys:
                is_sorting = phrase.role == "by" and context.is_number(noun) and not context.free(*AGGREGATES)
                if not is_sorting:
                    phrase.used = True
                    keys.append(noun)
                    second = context.beside(noun, 1)
                    if (
                        second.kind in ("field", "period")
                        and context.gap(noun, second) in ("and", ",", "和")
                        and not context.is_number(second)
                    ):
                        keys.append(second)
        for noun in keys:
            noun.used = True
        return keys

    def _with_links(self, root: str) -> list[Restriction]:
        """Add that there must be a neighbour of each type that is only mentioned: "customers with returns"."""
        context, found = self.context, list(self.restrictions)
        for noun in context.free("type"):
            noun.used = True
            if noun.term.type != root and not noun.qualifies and context.route(root, noun.term.type, noun).fans_out:
                found.append(Restriction(noun, noun.term.type))
        return found

    def _head(self) -> Phrase | None:
        """Find the noun that is asked for."""
        context = self.context
        nouns = [one for one in context.free("type", "field") if not one.qualifies]
        skipped = ["value", "distinct", "late", "new", "not", "window"]
        cued = [one for one in nouns if context.beside(one, -1, skipped).role in ("which", "count", "how_much")]
        cued = [one for one in cued if not one.is_verb]
        nouns.sort(key=lambda one: (one.is_verb, -one.start if context.is_chinese else one.start))
        return next(iter(cued + nouns), None)

    def _threshold(self, threshold: Threshold) -> bool:
        """Keep the groups that pass. Give whether more is asked about them."""
        context, quantity = self.context, threshold.quantity
        nouns = [one for one in context.free("type", "field") if not context.is_number(one) and not one.is_verb]
        if not nouns and not quantity.since:
            raise NotUnderstoodError(context.every("comparison", "number")[0].text)
        noun = nouns[-1 if context.is_chinese else 0] if nouns else None
        key = column_of(context, noun) if noun else Column(quantity.type)
        is_last = threshold is self.thresholds[-1] and not context.free(
            *RANKING, "avg", "sum", "how_much", "each", "share"
        )
        if key.type == quantity.type and key.field == "id" and quantity.field is None:
            raise NotUnderstoodError(context.every("comparison", "number")[0].text)
        restrictions = with_windows(
            context, self._with_links(quantity.type) if is_last else self.restrictions, quantity.type
        )
        query = grouping(context, [(quantity, threshold.op)], [key], restrictions)
        query.having = [Condition(query.measures[0].name, op, number) for op, number in threshold.bounds]
        result = context.run(replace(query, limit=MAX_LISTED))
        counts = context.free("count") if is_last else []
        for phrase in counts:
            phrase.used = True
        self.add(replace(query, limit=5) if counts or not is_last else query, f"Number that match: {result.total}.")
        if all(op in ("<", "<=") for op, _ in threshold.bounds) and threshold.op in ("count", "sum"):
            self._add_those_without(key, quantity, restrictions)
        if is_last or not result.total:
            return False
        if result.total > MAX_LISTED:
            raise NotUnderstoodError(context.every("comparison", "number")[0].text)
        kept = one_of(key.field, [row[query.group_by[0]] for row in result.rows])
        self.restrictions = [Restriction(Phrase(0, 0, "", ""), key.type, (kept,))]
        if noun:
            noun.used = False
        return True

    def _add_those_without(self, key: Column, quantity: Quantity, restrictions: Sequence[Restriction]) -> None:
        """List the entities that have no rows at all, and so are in no group."""
        context = self.context
        if key.field == "id" and (route := context.route(key.type, quantity.type)).fans_out:
            own = [one for one in restrictions if not context.route(key.type, one.type).fans_out]
            query = listing(context, key.type, own)
            inner = where(context, quantity.type, [one for one in restrictions if one not in own])
            query.where = [*query.where, Condition(".".join(route.steps), "none", where=inner)]
            if context.run(query).total:
                self.add(
                    replace(query, limit=_MAX_TIES),
                    f"These have no such {quantity.type} at all, so they are in no group.",
                )

    def _rank(self, ranking: Ranking) -> bool:
        """Give whether more is asked about the winners."""
        context, subject, (quantity, op) = self.context, ranking.subject, ranking.measured[0]
        keys = self._keys()
        for phrase in context.free("when", "period") if context.kind_of(Term("field", *quantity[:2])) in TIMES else ():  # type: ignore[arg-type]
            phrase.used = True
        for noun in context.free("type"):
            is_implied = noun.term.type in (subject.type, quantity.type) or noun.is_verb or noun.qualifies
            is_described = any(one.type == noun.term.type for one in self.restrictions) and noun is not self._head()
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
            for one in self.restrictions
            if context.phrases.count(one.phrase)
            and context.beside(one.phrase, 1) in later
            and one.type == context.beside(one.phrase, 1).term.type
        ]
        own = [one for one in self.restrictions if one not in kept]
        own = with_windows(context, own, quantity.type)
        query = ranking_query(context, ranking, own, asked)
        if keys:
            self._rank_in_parts(ranking, query, column_of(context, keys[0], quantity.type))
            return False
        rows = context.run(replace(query, limit=ranking.wanted + _MAX_TIES)).rows
        ordered = query.order_by[0].lstrip("-")
        last = rows[: ranking.wanted][-1][ordered] if rows else None
        winners = rows[: ranking.wanted] + [row for row in rows[ranking.wanted :] if row[ordered] == last]
        lead = f'"{ranking.phrase.text}": there is a tie at {last}.' if len(winners) > ranking.wanted else ""
        lead += f" Row {ranking.nth} is the one asked for." if ranking.nth else ""
        shown = max(len(winners), _RUNNERS_UP if ranking.wanted == 1 and op and not later else 1)
        if op in ("count", "sum") and not ranking.descending:
            self._add_those_without(subject, quantity, own)
        self.add(replace(query, limit=shown), lead.strip())
        winners = winners[ranking.nth - 1 :] if ranking.nth else winners
        values = [value for row in winners if (value := row[query.group_by[0] if op else "id"]) is not None]
        if subject.field == "id":
            self.found.subjects, self.found.wants_details = (
                values,
                not (later or asked or op or context.schema.labels(subject.type)),
            )
        if not later or not values:
            for phrase in later:
                phrase.used = True
            return False
        self.found.wants_details = False
        self.restrictions = [*kept, Restriction(Phrase(0, 0, "", ""), subject.type, (one_of(subject.field, values),))]
        return True

    def _rank_in_parts(self, ranking: Ranking, query: Query, key: Column) -> None:
        """Answer "the cheapest product in each category", with a query for each of a few groups."""
        context = self.context
        paths, ordered = paths_of(context, query.type, key), query.order_by[0].lstrip("-")
        op = "max" if ranking.descending else "min"
        extremes = Query(query.type, query.where, [], paths, [Measure(op, op, None if query.measures else ordered)])
        parts = context.run(replace(extremes, measures=[]))
        if parts.total > _MAX_PARTS:
            if query.measures:
                raise NotUnderstoodError(ranking.phrase.text)
            self.add(extremes)
        for row in parts.rows if parts.total <= _MAX_PARTS else ():
            if row[paths[-1]] is not None:
                self.add(
                    replace(
                        query, where=[*query.where, Condition(paths[-1], "=", row[paths[-1]])], limit=ranking.wanted
                    )
                )

    def _measured(self, cue: Phrase | None) -> list[tuple[Quantity, str]]:
        """Find what one "how many", "total" or "average" is of."""
        context, role = self.context, cue.role if cue else "sum"
        numbers = [one for one in context.free("field", "money", "span") if context.is_number(one)]
        head = self._head()
        if cue:
            cue.used = True
            following = context.beside(cue, 1, ["value", "distinct", "late", "new", "not", "sum"])
            following = context.beside(following, 1) if following.qualifies else following
            if not following.used and following.kind in ("type", "field") and not following.is_verb:
                head = following
            numbers.sort(key=lambda one: (one is not following, one.start < cue.start))
        is_counting = role in ("count", "share") or (cue and cue.text == "多少" and head is context.beside(cue, 1))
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
            if role in ("sum", "avg") and not context.every("count", "each") and not self.thresholds:
                measured += self._own_amount(head.term.type, role)
            units = (
                numbers_named(context, head.term.type, "quantity") if not context.schema.labels(head.term.type) else []
            )
            return measured + [(Quantity(head.term.type, one), "sum") for one in units[:1] if role != "avg"]
        if not is_counting:
            quantity = amount(context, cue if context.every("verb") else None, head.term.type if head else "")
            return [(quantity, "avg" if role == "avg" else "sum"), (Quantity(quantity.type), "count")]
        name = head.term.type if head else linking_type(context, self.restrictions)
        if name is None:
            raise NotUnderstoodError(cue.text if cue else "")
        if not head and any(one.pins and one.type == name for one in self.restrictions):
            name = event_type(context, name) or name
        units = named_quantity(context, "quantity", self.restrictions[-1].type) if self.restrictions else None
        for one in self.restrictions:  # "how many teapots were ordered" counts units
            units = units or named_quantity(context, "quantity", one.type)
        is_times = cue is not None and any(word in cue.text.lower() for word in ("times", "often", "次"))
        is_thing = (
            cue is not None
            and (context.beside(cue, 1).kind == "value" or context.is_chinese)
            and any(one.pins for one in self.restrictions)
        )
        if units and is_thing and not is_times:
            return [(units, "sum"), (Quantity(units.type), "count")]
        return [(Quantity(name), "count")]

    def _own_amount(self, name: str, op: str) -> list[tuple[Quantity, str]]:
        """Add the worth of the rows, since "total orders" may ask for either."""
        try:
            quantity = amount(self.context, None, name)
        except NotUnderstoodError:
            return []
        return [(quantity, op)] if quantity.type == name and not self.context.schema.labels(name) else []

    def _aggregate(self, nouns: list[Phrase]) -> None:
        context = self.context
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
        for measured in [self._measured(cue) for cue in leading or [None]]:  # type: ignore[list-item]
            quantity, op = measured[0]
            for other in [
                one for one in context.free("field") if context.is_number(one) and one.term.type == quantity.type
            ]:
                measured.append((quantity_of(context, other), op if op == "avg" else "sum"))
            for other in context.free("money"):
                other.used = quantity.field is not None
            self._measure(measured, nouns, is_share=is_share, is_average=is_average and len(leading) == 1)

    def _measure(
        self, measured: list[tuple[Quantity, str]], nouns: list[Phrase], *, is_share: bool, is_average: bool
    ) -> None:
        context, (quantity, op) = self.context, measured[0]
        keys = [column_of(context, noun, quantity.type) for noun in nouns]
        per = None
        if is_average and op != "count_distinct":
            parents = [one for one in context.free("type") if one.term.type != quantity.type and not one.is_verb]
            is_total = op == "count" or bool(context.every("money"))
            if (
                is_total
                and keys
                and (
                    op == "count" or context.beside(nouns[0], -1).text.lower() in ("per", "每个", "每", "每位", "每笔")
                )
                and not any(one.qualifies for one in context.every("type"))
            ):
                per = keys[0]
            elif is_total and parents and (parents[0].qualifies or not context.schema.labels(parents[0].term.type)):
                per = column_of(context, parents[0])
            elif op == "count" and len(measured) == 1:
                raise NotUnderstoodError(context.every("avg")[0].text)
        self.restrictions = self._with_links(quantity.type)
        windows = with_windows(context, [], quantity.type)
        apart = len({(one.type, one.tests[0].field.partition(".")[0]) for one in windows}) < len(windows) and not any(
            one.negated for one in windows
        )
        if not apart:
            self.restrictions += windows
        for phrase in context.free("or", "most", "least") if apart else ():
            phrase.used = True
        for one in self.restrictions:
            if (
                len(one.values) > 1
                and (one.phrase.is_compared or one.phrase.is_ambiguous)
                and not one.negated
                and not keys
            ):
                self.add(
                    grouping(context, measured, [Column(one.type, one.tests[0].field, one.phrase)], self.restrictions)
                )
                if one.phrase.is_ambiguous:
                    return
        for extra in ([one] for one in windows) if apart else [[]]:
            restrictions = self.restrictions + extra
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
                self.add(replace(query, order_by=[f"-{query.measures[0].name}"] if query.group_by else []))
                if quantity.field is None or per not in keys or per.field == "id":
                    continue
            shown = [Column(*quantity[:2])] if op == "count_distinct" and not keys else []  # type: ignore[arg-type]
            self.add(query := grouping(context, measured, keys, restrictions))
            if shown and context.run(query).rows[0][query.measures[0].name] <= _MAX_PARTS:
                self.add(grouping(context, [(Quantity(quantity.type), "count")], shown, restrictions))
        if is_share:
            self._add_whole(measured, keys)

    def _add_whole(self, measured: list[tuple[Quantity, str]], keys: list[Column]) -> None:
        """Add the whole that a share is of: the same measure without the last condition that is no time."""
        context = self.context
        parts = sorted(
            (one for one in self.restrictions if one.phrase.kind != "window"),
            key=lambda one: (not one.pins, one.phrase.start),
        )
        if not parts and not keys:
            raise NotUnderstoodError(context.every("share")[0].text)
        rest = [one for one in self.restrictions if not parts or one is not parts[-1]]
        query = grouping(context, measured, keys if parts else [], rest)
        lead = "The whole that the share is of."
        if not keys:
            queries = self.found.computations[-1].query, query
            part, whole = (context.run(one).rows[0][query.measures[0].name] for one in queries)
            lead = f"The share is {100 * (part or 0) / whole:.2f}%, of this whole." if whole else lead
        self.add(query, lead)

    def _list(self) -> None:
        context, head = self.context, self._head()
        pins = [one for one in self.restrictions if one.pins]
        if money := context.free("money"):
            if head and head.kind == "type" and not head.is_verb and context.beside(money[0], -1).role == "by":
                head.used = True
                self._measure([(quantity_of(context, money[0]), "sum")], [head], is_share=False, is_average=False)
            else:
                self._aggregate([])
            return
        is_plain = len({one.type for one in self.restrictions}) == 1 and not context.free("window")
        root = head.term.type if head else linking_type(context, self.restrictions)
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
            if not context.free("when", "verb") and len(self.restrictions) == 1:
                return  # nothing but a name: its own pack answers
            root = (
                root
                if (context.free("when") and not context.free("verb")) or len(self.restrictions) > 1
                else event_type(context, root) or root
            )
        if root is None:
            return
        if not head and context.free("window") and pins and context.schema.labels(root):
            root = event_type(context, root) or root
        self.found.is_lookup = not context.every("window", "comparison", "not", "late") and not self.found.computations
        sorting = next((one for one in context.free("field") if context.beside(one, -1).role == "by"), None)
        asked = [column_of(context, one) for one in context.free("field")]
        for noun in context.free("type"):
            is_parent = not context.route(root, noun.term.type, noun).fans_out
            is_joined = (
                context.text[: noun.start].lower().endswith(("and their ", "with their ", "and its ", "and the "))
            )
            is_described = any(one.type == noun.term.type for one in self.restrictions)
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
        restrictions = with_windows(context, self._with_links(root), "")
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
            and result.total > _MAX_PARTS
            and len(asked) == 1
        ):
            grouped = grouping(context, [(Quantity(root), "count")], asked, restrictions)
            if context.run(grouped).total < result.total * 0.8:
                self.add(grouped)
                return
        self.add(query)
        if result.total == 1 or context.every("where"):
            self.found.subjects = [row["id"] for row in result.rows[:1]]
            self.found.wants_details = not asked and not (head and context.schema.labels(root))
