"""Whether the numbers and dates of an answer are in what the model was given, or follow from it in one step."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import combinations, pairwise

from packhouse.core.api_schemas import Flag
from packhouse.verify import quantities
from packhouse.verify.quantities import Number

_STAMP = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d)?")
_HEDGE = re.compile(
    r"(?i)(?:about|around|roughly|nearly|almost|approximately|just (?:over|under)|~|约|近|大概)\W{0,3}$"
)
_ELAPSED = re.compile(
    r"(?i)\b(?:ago|later|took|earlier|so far|left|remain\w*)\b|[天时钟]前|用了|历时|耗时|已过|还剩|还有"
)
_NEARBY = 40
_MAX_TERMS = 40
_ROUGHLY = Decimal("0.1")


class KnownNumbers:
    def __init__(self, texts: Sequence[str], counts: Counter[str], now: datetime, zone: tzinfo) -> None:
        """`texts` are the fragments and whatever else the model saw. `counts` are of things that it may count."""
        self._zone = zone
        self._values: dict[str, list[Decimal]] = defaultdict(list)
        self._values[""] += map(Decimal, counts.values())
        self._days: set[tuple[int | None, int, int | None]] = set()
        self._times: set[tuple[int, int]] = set()
        self._moments = {now}
        for text in texts:
            self._take(text)
        for values in self._values.values():
            values.sort()
        for moment in self._moments:
            self._know(moment)

    def _take(self, text: str) -> None:
        found = quantities.read_quantities(text)
        for day in found.days:
            for reading in day.readings:
                self._know_day(*reading)
        self._times.update(time[1:] for time in found.times)
        for number in found.numbers:
            self._values[number.unit].append(number.value)
            if not number.unit and 0 < number.value < 1:
                self._values["percent"].append(number.value * 100)
        plain = [number.value for number in found.numbers if not number.unit and text[: number.start].endswith("=")]
        self._values[""] += [one * other for one, other in pairwise(plain)]  # a quantity and its price
        self._values[""] += map(Decimal, re.findall(r"\d{3,30}", " ".join(quantities.CODE.findall(text))))
        for stamp in _STAMP.findall(text):
            with suppress(ValueError):
                self._moments.add(datetime.fromisoformat(stamp).replace(tzinfo=UTC if "T" in stamp else self._zone))

    def _know_day(self, year: int | None, month: int, day: int | None) -> None:
        """An answer may leave out the year or the day."""
        self._days |= {(year, month, day), (None, month, day), (year, month, None)}

    def _know(self, moment: datetime) -> None:
        for zone in (UTC, self._zone):
            with suppress(OverflowError):
                local = moment.astimezone(zone)
                self._know_day(local.year, local.month, local.day)
                self._times.add((local.hour, local.minute))

    def flags(self, answer: str) -> Iterator[Flag]:
        said = quantities.read_quantities(answer)
        sound = dict.fromkeys(number for number in said.numbers if self._holds(answer, number))
        terms = list(dict.fromkeys((number.value, number.unit) for number in sound))[:_MAX_TERMS]
        worked_out = sorted(_worked_out(terms))
        for number in said.numbers:
            if number not in sound and not _near(worked_out, number.value, number.step / 2):
                yield Flag("number", number.text, "The pack does not support this number.")
        # A deadline: a time in the pack, plus a period that the answer states.
        for period in [float(value) for value, unit in terms if unit == "seconds"]:
            for moment in self._moments:
                with suppress(OverflowError):
                    self._know(moment + timedelta(seconds=period))
        for day in said.days:
            if self._days.isdisjoint(day.readings):
                yield Flag("date", day.text, "The pack does not support this date.")
        for time in said.times:
            if time[1:] not in self._times:
                yield Flag("date", time.text, "The pack does not support this time.")

    def _holds(self, answer: str, number: Number) -> bool:
        before = answer[max(0, number.start - _NEARBY) : number.start]
        # A period is a term of a rule, and is right only as it stands. An amount may be rounded.
        margin = Decimal(0) if number.unit in ("seconds", "months") else number.step / 2
        if _HEDGE.search(before):
            margin = max(number.step / 2, number.value * _ROUGHLY)
        if _near(self._values[number.unit], number.value, margin):
            return True
        if number.unit == "seconds" and _ELAPSED.search(before + answer[number.start : number.start + _NEARBY]):
            instants = sorted(Decimal(int(moment.timestamp())) for moment in self._moments)
            return any(_near(instants, instant + number.value, number.step) for instant in instants)
        return not number.unit and any(number.value == year for year, _, _ in self._days)


def _worked_out(terms: list[tuple[Decimal, str]]) -> Iterator[Decimal]:
    """Arithmetic whose terms the answer shows."""
    for (one, unit), (other, other_unit) in combinations(terms, 2):
        if unit == other_unit:
            yield from (one + other, abs(one - other))
        if {unit, other_unit} <= {"", "percent"}:
            yield one * other / (100 if unit or other_unit else 1)
    plain = [value for value, unit in terms if not unit]
    yield from (sum(three, Decimal(0)) for three in combinations(plain, 3))


def _near(values: Sequence[Decimal], value: Decimal, margin: Decimal) -> bool:
    place = bisect_left(values, value - margin)
    return place < len(values) and values[place] <= value + margin
