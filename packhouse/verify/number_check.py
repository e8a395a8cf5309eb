"""Checking a number against the field, passage or query that its clause is about."""

import operator
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations

from packhouse.core.api_schemas import Flag
from packhouse.questions.data.numbers import find_comparisons
from packhouse.questions.data.vocabulary import FIELD_NAMES, MONEY_WORDS
from packhouse.questions.data.words import key_of, stems_of_name
from packhouse.verify import date_check
from packhouse.verify.arithmetic import MAX_TERMS, difference, worked_out
from packhouse.verify.meanings import spellings
from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.pack_facts import LINE_TOTAL, Field, is_number
from packhouse.verify.passage_check import (
    NumberMatch,
    Passages,
    is_bound_reversed,
    is_same_amount,
    is_threshold_reversed,
)
from packhouse.verify.quantities import Day, Number, read_quantities, unit_named
from packhouse.verify.query_check import Figure, Population, counted_type, figures, list_sizes, population, summed_types
from packhouse.verify.subjects import UNCHECKED, Candidate, Finding, Reading, named_fields

_HEDGE = re.compile(
    r"(?i)(?:about|around|roughly|nearly|almost|approximately|approx\.?|just (?:over|under)|~|约|近|大概)\W{0,3}$"
)
_WHOLE = re.compile(
    r"(?i)\b(?:in total|altogether|combined|across|overall|in all|spent|add up|sum|lifetime)\b|[总一]共|累计|合计"
)
_ONE_ROW = re.compile(r"(?i)\b(?:one|an?|another|each|including|such as)\b|一[笔张个单条]|其中|分别|包括")
_IS_WORTH = re.compile(r"(?i)\b(?:is|was) (?:for |worth )?\W?$")
_MEASURE_WORD = re.compile(r" ?[个笔条位家名张项门篇份]")
_EITHER = re.compile(r"(?i)\b(?:or|not|been|were|ever)\b|或|过")
_DENIED = re.compile(r"(?i)(?:\bnot|n't|rather than|instead of|不是|而非|并非)\W{0,3}$")
_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "=": operator.eq}
_NOT_MONEY = FIELD_NAMES["duration"] | {"quantiti", "stock", "count", "line", "level", "year"}
_ROUGHLY = Decimal("0.1")


class NumberChecker:
    """Checks the numbers of one answer in order, so that a later one may be worked out from earlier ones."""

    def __init__(self, passages: Passages, given: str, question: str, counts: Sequence[int]) -> None:
        """`given` is what the pack says besides its records and passages, and `counts` what it plainly counts."""
        self.passages, self.counts = passages, counts
        self.given, self.asked = read_quantities(given).numbers, read_quantities(question).numbers
        self.confirmed: list[Number] = []

    def check(self, reading: Reading, clause: Clause, at: Mention) -> Finding | None:
        """Give None for a number word that counts nothing, as in "one moment"."""
        assert at.number
        finding = _NumberClaim(self, reading, clause, at, at.number).check()
        if finding and not finding.flag:
            self.confirmed.append(at.number)
        return finding


class _NumberClaim:
    def __init__(self, checker: NumberChecker, reading: Reading, clause: Clause, at: Mention, said: Number) -> None:
        self.checker, self.reading, self.clause, self.at, self.said = checker, reading, clause, at, said
        # A period is a term of a rule, and is right only as it stands. An amount may be rounded.
        self.margin = Decimal(0) if said.unit in ("seconds", "months") else said.step / 2
        self.bounds: Sequence[tuple[str, Decimal]] = ()
        if _HEDGE.search(clause.before(at)):
            self.margin = max(said.step / 2, said.value * _ROUGHLY)
        else:
            place = at.start - clause.start
            found = (one.bounds for start, end, one in find_comparisons(clause.text.lower()) if start <= place < end)
            self.bounds = next(found, ())

    def check(self) -> Finding | None:
        said, clause, at = self.said, self.clause, self.at
        is_countable = not said.unit and not said.is_money and said.value == int(said.value)
        counted = counted_type(self.reading, clause, at) if is_countable else None
        is_article = said.value == 1 and not re.search(r"(?i)(?:only|just|exactly) $|[只仅共]有?$", clause.before(at))
        if said.is_spelled and is_article:
            return None
        if _DENIED.search(clause.before(at)):
            return UNCHECKED
        candidates = [one for one in self.reading.candidates(clause, at) if self._can_hold(one.field)]
        names = {one.field.name for one in candidates}
        named = named_fields(clause, at, names, nouns=bool(counted))
        if "total" in map(str.lower, named) or any("amount" in name.lower() for name in named):
            named |= {LINE_TOTAL}
        is_total = self._is_total()
        usable = [one for one in candidates if one.is_definite or not is_total]
        is_worth = named or _IS_WORTH.search(clause.before(at))
        if is_worth and sum(bool(one.number) for one in clause.mentions) == 1:  # an order is not worth one of its lines
            nouns = {name for one in clause.mentions for name in one.types}
            usable = [
                one for one in usable if one.is_definite or one.field.name != LINE_TOTAL or one.record.type in nouns
            ]
        cued = [one for one in usable if one.field.name in named]
        if self._is_about_one_type(cued):
            topic = self.reading.topic(clause, at)
            cued = [one for one in cued if one.record.type == topic]
        if found := next((one for one in cued if self._states(one.field)), None):
            return Finding(found.source)
        for one in usable:  # "ordered 12 units" fits a product's `units_on_order`, and a line's `quantity` too
            is_other = one.is_definite and all(one.record.type != own.record.type for own in cued)
            if is_other and self._states(one.field) and named_fields(clause, at, {one.field.name}):
                return Finding(one.source)
        prose = self.checker.passages.match_number(self.reading.sentence, clause, said)
        stated = [one for one in cued if one.is_definite and one.field.name != LINE_TOTAL]
        if prose.same_at and not prose.is_swapped and prose.same >= (1.5 if stated or counted else 0.3):
            bound = self.reading.sentence, clause, at, prose.same_at
            if is_bound_reversed(*bound) or is_threshold_reversed(*bound):
                return self._refuted(prose.same_at.source, f"{prose.same_at.source} says: {prose.same_at.sentence}")
            return Finding(prose.same_at.source)
        if counted and prose.other < 2:
            return self._check_count(counted, candidates)
        if is_countable and _MEASURE_WORD.match(clause.after(at)) and prose.other < 1.5:
            return self._check_unknown_count(usable)
        if said.is_spelled and not stated and prose.other < 1.5:
            things = [one for one in clause.words if one.is_plural and 0 < one.start - at.end < 12]
            if things and not clause.denies(at) and (rule := self.checker.passages.allows_one(things[0])):
                return self._refuted(rule.source, f"{rule.source} says: {rule.sentence}")
            held = (Finding(one.source) for one in usable if self._states(one.field))
            return next(held, UNCHECKED if things else None)
        return self._check_amount(usable, stated, named, prose, is_total=is_total)

    def _check_amount(
        self, usable: list[Candidate], stated: list[Candidate], named: set[str], prose: NumberMatch, *, is_total: bool
    ) -> Finding:
        said, checker = self.said, self.checker
        if prose.other_at and prose.is_swapped and prose.same_at and prose.other >= 0.9 and not stated:
            return self._refuted(prose.other_at.source, f"{prose.other_at.source} says: {prose.other_at.sentence}")
        uncued = [one for one in usable if not (stated or (named and not is_total)) or one.field.is_computed]
        uncued += [one for one in usable if not stated and one.field.name == LINE_TOTAL]
        topic = self.reading.topic(self.clause, self.at)
        own = [one for one in uncued if one.record.type == topic and one.is_definite]
        if own and _IS_WORTH.search(self.clause.before(self.at)) and self.clause.words[-1:] and self._ends_clause():
            uncued = own + [one for one in uncued if one.field.name == LINE_TOTAL or one.field.is_computed]
            usable = uncued
        found = next((one for one in uncued if self._states(one.field) and self._fits_query(one)), None)
        if found and not (prose.is_swapped and prose.other >= 2 and (said.unit or not found.is_definite)):
            return Finding(found.source)
        computed = list(self._aggregates(named)) if is_total or not stated or self.clause.has_role("avg") else []
        if figure := next((one for one in computed if self._equals(one.value)), None):
            return Finding(figure.source)
        if self.bounds and prose.other < 1.5:
            values = [(one.source, one.field.value) for one in stated] or [
                (one.source, one.value) for one in computed[:1]
            ]
            if source := next((source for source, value in values if self._is_within(value)), None):
                return Finding(source)
        if said.unit == "percent" and (source := self._share()):
            return Finding(source)
        if source := self._derived(stated) or date_check.period_between(self.reading, self.clause, self.at):
            return Finding(source)
        is_asked = any(is_same_amount(said, one) for one in checker.asked)
        if is_asked and (not stated or self.clause.supposes(self.at) or self.clause.denies(self.at)):
            return UNCHECKED
        if stated and not (computed and any(one.types and one.is_plural for one in self.clause.mentions)):
            return self._refuted(stated[0].source, stated[0].describe())
        if (is_total or stated) and computed:
            return self._refuted_by(computed[0])
        if said.unit == "percent" and any(one.value * 100 == said.value for one in checker.given):
            return UNCHECKED
        if prose.same_at or any(is_same_amount(said, one) for one in checker.given) or self._is_in_text():
            return UNCHECKED
        if (not named and said.value in checker.counts) or (self.bounds and prose.other < 0.9 and not said.unit):
            return UNCHECKED
        if prose.other_at and prose.other >= 0.9:
            return self._refuted(prose.other_at.source, f"{prose.other_at.source} says: {prose.other_at.sentence}")
        if any(self._states(one.field) and one.is_definite for one in usable) and not self._names_closely(named):
            return UNCHECKED
        is_key = self.at.text.isdigit() and any(
            one.types and not one.is_plural and 0 <= self.at.start - one.end <= 2 for one in self.clause.mentions
        )
        if is_key:
            return Finding("", Flag("entity", self.at.text, "The pack does not hold this."))
        return self._refuted("", "The pack does not support this number here.")

    def _check_count(self, name: str, candidates: Sequence[Candidate]) -> Finding | None:
        facts, said = self.reading.facts, self.said
        rows = population(self.reading, self.clause, self.at, name)
        counts = list(figures(facts, rows, ["count"]))
        found = next((one.source for one in counts if self._is_count(one.value)), None)
        measures = (one for one in candidates if one.field.is_computed and self._fits_query(one))
        found = found or next((one.source for one in measures if self._is_count(one.field.value)), None)
        listed = (one for one in facts.queries if one.query.type == name and not one.query.measures)
        found = found or next((one.id for one in listed if self._is_count(facts.run(one.query).total)), None)
        found = found or next((one.source for one in self._units(rows) if self._is_count(one.value)), None)
        for one in rows.filters:
            one.is_filter = True
        if found:
            return Finding(found)
        names = sum(
            len(one.records)
            for other in self.reading.sentence.clauses
            for one in self.reading.named(other)
            if one.type == name
        )
        if said.value in self.checker.counts or not counts:
            return UNCHECKED
        could_be_some = said.value <= len(facts.by_type.get(name, ())) or said.value == names
        is_cut = said.value == len(facts.by_type.get(name, ())) < counts[0].value and not self.clause.has_role("latest")
        is_shown = re.search(
            r"(?i)\b(?:shown?|list\w*|here|below|see|last|first|top)\b|显示|列出|以下|前", self.clause.text
        )
        is_too_many = (
            rows.filters and said.value > max(one.value for one in counts) and not _EITHER.search(self.clause.text)
        )
        if not rows.is_understood and not is_too_many and could_be_some and (is_shown or not is_cut):
            return UNCHECKED
        return self._refuted_by(counts[0])

    def _check_unknown_count(self, usable: Sequence[Candidate]) -> Finding:
        """Check a number with a Chinese measure word, which is a count whatever noun follows."""
        if found := next((one for one in usable if self._states(one.field)), None):
            return Finding(found.source)
        sizes = list_sizes(self.reading, self.clause, self.at)
        is_given = any(is_same_amount(self.said, one) for one in (*self.checker.given, *self.checker.asked))
        if is_given or any(self._is_count(one.value) for one in sizes):
            return UNCHECKED
        is_whole = re.search("(?:共有?|名下有|总计)$", self.clause.before(self.at)) and not self.clause.supposes(
            self.at
        )
        is_too_many = all(self.said.value > one.value for one in sizes) and not self.said.is_spelled
        return (
            self._refuted("", "No list of the pack has this length.")
            if is_too_many or (is_whole and sizes)
            else UNCHECKED
        )

    def _units(self, rows: Population) -> Iterator[Figure]:
        """Yield the sums of quantities, since "7 items" may be the units on two lines."""
        facts = self.reading.facts
        for name in facts.schema.fields if FIELD_NAMES["product"] & set(stems_of_name(rows.type)) else ():
            if quantity := facts.line_fields(name)[0]:
                lines = population(self.reading, self.clause, self.at, name)
                yield from (one for one in figures(facts, lines, ["sum"]) if one.field == quantity)

    def _aggregates(self, named: set[str]) -> Iterator[Figure]:
        reading, clause = self.reading, self.clause
        ops = ["avg"] if clause.has_role("avg") else ["sum"]
        ops = ["max"] if clause.has_role("highest") else ["min"] if clause.has_role("lowest") else ops
        if ops == ["sum"] and not (self._is_total() or clause.has_role("sum") or named or self.said.is_money):
            return
        if self.said.unit and ops == ["sum"] and not clause.has_role("sum"):
            return
        for name in summed_types(reading, clause, self.at):
            rows = population(reading, clause, self.at, name)
            own = [one for one in figures(reading.facts, rows, ops) if self._can_hold(Field(one.field, one.value))]
            fields = named_fields(clause, self.at, {one.field for one in own} - {"total"})
            own = [one for one in own if one.field in fields or not fields]
            for one in rows.filters if any(self._equals(figure.value) for figure in own) else ():
                one.is_filter = True
            yield from own

    def _share(self) -> str:
        """Name two numbers of the sentence, or two counts, that a percentage is the ratio of."""
        numbers = [one.number.value for one in self.reading.sentence.mentions if one.number and not one.number.unit]
        numbers += [one.value for one in self.checker.confirmed[-2:] if not one.unit]
        if any(self._equals(100 * min(pair) / max(pair)) for pair in combinations(numbers[:MAX_TERMS], 2) if max(pair)):
            return "arithmetic on the answer's numbers"
        for name in [name for one in self.clause.mentions for name in one.types][:1]:
            rows = population(self.reading, self.clause, self.at, name)
            owned = [[one for one in own if one.field.endswith("id")] for own in rows.readings]
            parts, wholes = (
                figures(self.reading.facts, own, ["count"]) for own in (rows, rows._replace(readings=owned))
            )
            for part, whole in zip(parts, wholes, strict=True):
                if whole.value and self._equals(100 * part.value / whole.value):
                    for one in rows.filters:
                        one.is_filter = True
                    return part.source
        return ""

    def _derived(self, stated: Sequence[Candidate]) -> str:
        subject = next(iter(self.reading.subjects(self.clause, self.at)), None)
        if subject and len(subject.records) > 1:
            for name in self.reading.facts.numbers(subject.type):
                if self._equals(sum(one.value(name) or 0 for one in subject.records)):
                    return f"the sum of {name} over {', '.join(one.id for one in subject.records)}"
        shares = [one.value / 100 for one in self.checker.confirmed[-3:] if one.unit == "percent"]
        for one in self.reading.candidates(self.clause, self.at) if shares and not self.said.unit else ():
            factors = (factor for share in shares for factor in (share, 1 - share, 1 + share))
            if (
                one.is_definite
                and is_number(one.field.value)
                and any(self._equals(one.field.value * f) for f in factors)
            ):
                return f"{one.source} and a percentage in the answer"
        if source := difference(self.reading, self.clause, self.at, self.checker.confirmed, self.margin):
            return source
        if self.said.value > 12 or not stated:
            is_worked_out = worked_out(self.checker.confirmed, self.said, self.margin)
            return "arithmetic on the answer's numbers" if is_worked_out else ""
        return ""

    def _is_total(self) -> bool:
        """Tell whether the clause is about all of a list, so that one row's value does not support it."""
        clause, before = self.clause, self.reading.sentence.text[: self.clause.end]
        is_summed = bool(clause.has_role("sum") or "总" in clause.text) and not any(
            one.types and one.text.isascii() and not one.is_plural
            for one in clause.mentions
            if one.types != [self._anchor_type()]
        )
        has_day = any(isinstance(one.moment, Day) and one.moment.readings[0][2] for one in clause.mentions)
        is_whole = _WHOLE.search(clause.text) or clause.has_role("avg")
        return bool(is_whole or (is_summed and not has_day and not _ONE_ROW.search(before.replace("a total", ""))))

    def _ends_clause(self) -> bool:
        return all(one.kind == "mark" for one in self.clause.mentions if one.start > self.at.start)

    def _anchor_type(self) -> str:
        return next((one.type for one in self.reading.facts.anchors), "")

    def _is_about_one_type(self, cued: Sequence[Candidate]) -> bool:
        """Tell whether the noun or name just before the number has the field itself, so that no other type is meant."""
        topic = self.reading.topic(self.clause, self.at)
        is_named = any(one.type == topic for one in self.reading.named(self.clause))
        own = [one for one in cued if one.record.type == topic and one.is_definite]
        return is_named and bool(own) and not any(one.is_definite for one in cued if one not in own)

    def _names_closely(self, named: set[str]) -> bool:
        own = {stem for word in self.clause.words for stem in key_of(word.text)}
        return any(own.issuperset(stems_of_name(name)) for name in named)

    def _fits_query(self, candidate: Candidate) -> bool:
        """Tell whether the query that computed a field has the values and years that the clause speaks of."""
        if not candidate.field.is_computed:
            return True
        stated = key_of(" ".join(one.text for one in self.reading.facts.queries))
        values = [one for one in self.clause.mentions if one.places and not one.records and not one.text.islower()]
        years = re.findall(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,]\d)", self.clause.text.replace(self.at.text, ""))
        has_values = all(any(set(key) <= set(stated) for key in spellings(one.text)) for one in values)
        return has_values and all(year in stated for year in years)

    def _is_in_text(self) -> bool:
        """Tell whether the number is part of a text or a date of the subject, as a house number or a year is."""
        digits = re.compile(rf"(?<![\d.]){re.escape(format(self.said.written, 'f'))}(?!\d)")
        for one in self.reading.candidates(self.clause, self.at):
            text = one.field.value if isinstance(one.field.value, str) else ""
            if date_check.moment_of(text):
                text = text[:4]
            elif (text.isdigit() and one.field.name.lower().endswith("id")) or self.said.is_money:
                text = ""
            if self.at.text in text if self.said.unit else digits.search(text):
                return True
        return self.said.value == self.reading.facts.now.year

    def _can_hold(self, field: Field) -> bool:
        if not is_number(field.value):
            return False
        unit, stems = unit_named(field.name)[0], set(stems_of_name(field.name))
        if self.said.unit == "percent":
            return unit == "percent" or abs(field.value) <= 1 or bool(stems & (FIELD_NAMES["average"] | {"discount"}))
        if self.said.unit:
            is_period = stems & (FIELD_NAMES["duration"] | {"age", "term", "period", "time", "tenur", "期", "时", "天"})
            return bool(self.said.in_unit(unit) or (not unit and (is_period or field.is_computed)))
        if self.said.is_money or any(key_of(one.text) in MONEY_WORDS - {("pay",)} for one in self.clause.words):
            return field.name == LINE_TOTAL or not self.said.is_money or not (unit or stems <= _NOT_MONEY)
        return field.name != "line"

    def _states(self, field: Field) -> bool:
        unit, worth = unit_named(field.name)
        value = abs(Decimal(field.value))
        if self.said.unit == "percent":
            return self._equals(value) or self._equals(value * 100)
        if self.said.unit and unit:
            margin = max(self.margin, self.said.step / 2 if value % 1 else 0) if unit == self.said.unit else 0
            return any(abs(one - value * worth) <= margin for one in self.said.in_unit(unit))
        if self.said.unit:
            return abs(value - self.said.written) <= self.said.step / 2 * self.said.written / (self.said.value or 1)
        return self._equals(value) or ("cent" in stems_of_name(field.name) and self._equals(value / 100))

    def _equals(self, value: Decimal | int) -> bool:
        if self.said.unit in ("seconds", "months"):
            return abs(value - self.said.written) <= Decimal("0.05")
        return abs(abs(Decimal(value)) - self.said.value) <= self.margin

    def _is_within(self, value: Decimal | int) -> bool:
        return all(_OPERATORS[op](value, bound) for op, bound in self.bounds)

    def _is_count(self, value: Decimal | int) -> bool:
        return self._is_within(value) if self.bounds else self._equals(value)

    def _refuted_by(self, figure: Figure) -> Finding:
        return self._refuted(
            figure.source, f"The {figure.source.removeprefix('query: ')} is {round(figure.value, 4).normalize():f}."
        )

    def _refuted(self, source: str, detail: str) -> Finding:
        return Finding(source, Flag("number", self.at.text, detail))
