"""Checking a date or a time against the field or timeline step that its clause is about."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import combinations

from packhouse.core.api_schemas import Flag
from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.quantities import DAY, Day, Number, Time, read_quantities
from packhouse.verify.subjects import UNCHECKED, Candidate, Finding, Reading, named_fields

_STAMP = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d)?")
_ELAPSED = re.compile(
    r"(?i)\b(?:ago|later?|took|earl(?:y|ier)|so far|left|remain\w*|after|before|overdue|past|old|for|since)\b"
    r"|[天时钟年月][前后]|用了|历时|耗时|已过|还剩|还有|逾期|晚了|提前|岁"
)
_BOUND = re.compile(r"(?i)\b(?:before|after|since|until|by|as of|between|from)\W+(?:the )?$|截至|自从?$")


def moment_of(value: object) -> datetime | None:
    if isinstance(value, str) and (stamp := _STAMP.match(value)):
        with suppress(ValueError):
            return datetime.fromisoformat(stamp[0]).replace(tzinfo=UTC if "T" in stamp[0] else None)
    return None


def _is_at(said: Day | Time, moment: datetime, zone: tzinfo) -> bool:
    """Tell whether a moment has this date or time, in UTC or in the workspace's zone."""
    with suppress(OverflowError):
        for local in (moment, moment.astimezone(zone)) if moment.tzinfo else (moment,):
            if isinstance(said, Time):
                if (local.hour, local.minute) == (said.hour, said.minute):
                    return True
            elif any(
                y in (None, local.year) and m == local.month and d in (None, local.day) for y, m, d in said.readings
            ):
                return True
    return False


def _dated(reading: Reading, clause: Clause, at: Mention) -> list[tuple[Candidate, datetime]]:
    return [(one, moment) for one in reading.candidates(clause, at) if (moment := moment_of(one.field.value))]


class DateChecker:
    def __init__(self, given: str, question: str) -> None:
        """`given` is what the pack says besides its records."""
        self._given = read_quantities(f"{given}\n{question}")

    def check(self, reading: Reading, clause: Clause, at: Mention, periods: Sequence[Number]) -> Finding:
        """`periods` are the numbers that the answer has rightly stated, which may lead to a deadline."""
        said, zone = at.moment, reading.facts.plan.zone
        assert said
        dated = _dated(reading, clause, at)
        empty = [one for one in reading.candidates(clause, at) if one.field.value is None and _is_time(reading, one)]
        named = named_fields(clause, at, {one.field.name for one in (*(one for one, _ in dated), *empty)})
        cued = [(one, moment) for one, moment in dated if one.field.name in named]
        topic = reading.topic(clause, at)
        if any(one.record.type == topic and one.is_definite for one, _ in cued or dated):
            cued, dated = ([pair for pair in own if pair[0].is_definite] for own in (cued, dated))
        dated.sort(key=lambda pair: pair[0].record.type != topic)
        lacking = [one for one in empty if one.field.name in named and one.is_definite and not cued]
        is_promise = clause.supposes(at) or _BOUND.search(clause.before(at))
        for one, moment in dated if is_promise or not (cued or lacking) else cued:
            if _is_at(said, moment, zone):
                return Finding(one.source)
        starts = [moment for _, moment in dated] + [reading.facts.now]
        if any(_is_at(said, deadline, zone) for deadline in _deadlines(starts, periods)) and (is_promise or not cued):
            return Finding("a date in the pack and a period in the answer")
        if not is_promise and (stated := [one for one, _ in cued if one.is_definite] or lacking):
            return Finding(stated[0].source, Flag("date", at.text, stated[0].describe()))
        if self._is_given(said) or _is_at(said, reading.facts.now, zone):
            return UNCHECKED
        return Finding("", Flag("date", at.text, "The pack does not support this date or time here."))

    def _is_given(self, said: Day | Time) -> bool:
        if isinstance(said, Time):
            return any((one.hour, one.minute) == (said.hour, said.minute) for one in self._given.times)
        return any(
            all(None in pair or pair[0] == pair[1] for pair in zip(mine, other, strict=True))
            for day in self._given.days
            for other in day.readings
            for mine in said.readings
        )


def _is_time(reading: Reading, candidate: Candidate) -> bool:
    return reading.facts.schema.fields.get(candidate.record.type, {}).get(candidate.field.name) in ("date", "timestamp")


def _deadlines(starts: Sequence[datetime], periods: Sequence[Number]) -> Iterable[datetime]:
    for period in periods[-8:]:
        for start in starts:
            with suppress(OverflowError, ValueError):
                if period.unit == "months":
                    year, month = divmod(start.year * 12 + start.month - 1 + int(period.value), 12)
                    yield start.replace(year, month + 1)
                yield from (start + timedelta(seconds=float(value)) for value in period.in_unit("seconds"))


def period_between(reading: Reading, clause: Clause, at: Mention) -> str:
    """Name the two times that a period such as "3 days later" lies between, if there are any."""
    assert at.number
    if not (lengths := at.number.in_unit("seconds")) or not _ELAPSED.search(clause.text):
        return ""
    moments = {moment.replace(tzinfo=UTC): one.source for one, moment in _dated(reading, clause, at) if one.is_definite}
    moments[reading.facts.now] = "the time of the pack"
    step = float(at.number.step) * (31 * DAY if at.number.unit == "months" else 1)
    for first, second in combinations(sorted(moments)[-40:], 2):
        if any(abs((second - first).total_seconds() - float(length)) < step for length in lengths):
            return f"the time from {moments[first]} to {moments[second]}"
    return ""
