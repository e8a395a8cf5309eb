"""Finding spans of time in a question: "last month", "in March", "since 2021", "2021年3月"."""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from packhouse.questions.data.numbers import COUNTING, number_of

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_YEAR = r"((?:19|20)\d\d)(?!\d)"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
_HAN_MONTH = r"(\d\d?|十[一二]?|[一二三四五六七八九])月份?"
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "月": "month", "季度": "quarter", "年": "year"}
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}
_BEFORE = re.compile(
    r"\b(since|after|before|until|till|up to|prior to|earlier than|later than|older than|from|between"
    r"|in|during|on|for|of)"
    r"(?: the)?(?: year| month of)? $"
)
_AFTER = re.compile(r" ?(以来|至今|起|以后|之后|后|以前|之前|前|onwards?|or later|or earlier)")
_RANGE = re.compile(r" ?(?:to|through|thru|until|till|-|–|到|至|~) ?")
_NEEDS_PREPOSITION = re.compile(r"may|mar|march|jan|june|april|august")


class Window(NamedTuple):
    """The days from `start` up to, but not including, `end`. Either may be open."""

    start: date | None
    end: date | None
    has_year: bool = True
    """False for "in March", whose dates are those of the last March that has begun."""

    def years_earlier(self, years: int) -> "Window":
        start, end = (day and _add_months(day, -12 * years) for day in (self.start, self.end))
        return Window(start, end, self.has_year)


class FoundWindow(NamedTuple):
    start: int
    end: int
    window: Window


def find_windows(text: str, today: date) -> list[FoundWindow]:
    """Finds the windows in lower-case text, in order."""
    periods: list[FoundWindow] = []
    for found in _periods(text, today):
        if all(found.end <= other.start or other.end <= found.start for other in periods):
            periods.append(found)
    periods.sort(key=lambda found: found.start)
    windows = []
    while periods:
        start, end, window = periods.pop(0)
        before = _BEFORE.search(text[:start])
        word = before[1] if before else ""
        between = text[end : periods[0].start] if periods else "."
        if _RANGE.fullmatch(between) or (word == "between" and between == " and "):
            _, end, last = periods.pop(0)
            window = _range(window, last)
        elif not before and _NEEDS_PREPOSITION.fullmatch(text[start:end]):
            continue
        else:
            if after := _AFTER.match(text, end):
                word, end = after[1], after.end()
            window = _opened(window, word)
        windows.append(FoundWindow(before.start() if before else start, end + 2 * text.startswith("之间", end), window))
    return windows


def _range(first: Window, last: Window) -> Window:
    """Joins two periods. One that has no year takes it from the other."""
    start, end = first.start, last.start
    assert start and end
    if not first.has_year:
        first = first.years_earlier(start.year - end.year + (start.month > end.month))
        return Window(first.start, last.end, last.has_year)
    if not last.has_year:
        last = last.years_earlier(end.year - start.year - (start.month > end.month))
    return Window(first.start, last.end)


def _opened(window: Window, word: str) -> Window:
    if word in ("since", "以来", "至今", "起", "onward", "onwards", "or later"):
        return window._replace(end=None)
    if word in ("after", "later than", "以后", "之后", "后"):
        return window._replace(start=window.end, end=None)
    if word in ("before", "prior to", "earlier than", "older than", "以前", "之前", "前"):
        return window._replace(start=None, end=window.start)
    return window._replace(start=None) if word in ("until", "till", "up to", "or earlier") else window


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _shift(day: date, unit: str, count: int) -> date:
    if unit in _MONTHS_IN:
        return _add_months(day, count * _MONTHS_IN[unit])
    return day + timedelta(count * (7 if unit == "week" else 1))


def _period(day: date, unit: str, offset: int = 0) -> Window:
    """Gives the calendar day, week, month, quarter, half or year that holds the day, or one some periods away."""
    if unit in _MONTHS_IN:
        day = date(day.year, day.month - (day.month - 1) % _MONTHS_IN[unit], 1)
    elif unit == "week":
        day -= timedelta(day.weekday())
    return Window(_shift(day, unit, offset), _shift(day, unit, offset + 1))


def _periods(text: str, today: date) -> Iterator[FoundWindow]:
    """Yields every reading, those of longer wordings first."""
    relative_years = {"this year": 0, "last year": -1, "今年": 0, "去年": -1, "前年": -2}

    def named(year: str | None, month: str | int, unit: str, day: str | None = None) -> Window:
        number = MONTHS.index(month[:3]) + 1 if str(month)[:3] in MONTHS and isinstance(month, str) else month
        known = today.year + relative_years[year] if year in relative_years else int((year or "0").rstrip("年"))
        first = date(known or today.year, int(number_of(str(number))), int(day or 1))
        window = _period(first, "day" if day else unit)
        return window if known else window.years_earlier(first > today)._replace(has_year=False)

    def quarter(year: str | None, which: str) -> Window:
        return named(year, 3 * int(_ORDINALS.get(which) or number_of(which)) - 2, "quarter")

    def past(count: str | None, unit: str) -> Window:
        return Window(_shift(today, _UNITS.get(unit, unit), -int(number_of(count or "1"))), today + timedelta(1))

    def coming(count: str | None, unit: str) -> Window:
        return Window(today, _shift(today, _UNITS.get(unit, unit), int(number_of(count or "1"))) + timedelta(1))

    year = r"((?:19|20)\d\d(?!\d)|this year|last year)"
    han_year = r"((?:19|20)\d\d年|今年|去年|前年)"
    units = "(day|week|month|quarter|year)"
    readings: list[tuple[str, Callable[..., Window]]] = [
        (rf"{_YEAR}[-/](\d\d?)(?:[-/](\d\d?))?(?!\d)", lambda y, m, d: named(y, m, "month", d)),
        (rf"{han_year}?{_HAN_MONTH}(?:(\d\d?)[日号])?", lambda y, m, d: named(y, m, "month", d)),
        (rf"{han_year}?第?([1-4一二三四])季度", quarter),
        (rf"{han_year}?([上下])半年", lambda y, half: named(y, 1 if half == "上" else 7, "half")),
        (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? {year})?", lambda d, m, y: named(y, m, "day", d)),
        (rf"\b{_MONTH} {_DAY}(?:,? {year})?", lambda m, d, y: named(y, m, "day", d)),
        (rf"\b{_MONTH},? (?:of )?{year}", lambda m, y: named(y, m, "month")),
        (rf"\b{_YEAR} ?q([1-4])\b", quarter),
        (rf"\bq([1-4])\b(?: (?:of )?{year})?", lambda q, y: quarter(y, q)),
        (rf"\b({'|'.join(_ORDINALS)}) quarter (?:of )?{year}", lambda q, y: quarter(y, q)),
        (rf"\b(first|second) half (?:of )?{year}", lambda h, y: named(y, 1 if h == "first" else 7, "half")),
        (rf"\b(?:last|past|previous) ({COUNTING}) {units}s?\b", past),
        (rf"\b(?:next|coming) ({COUNTING}) {units}s?\b", coming),
        (rf"\b(?:coming|(?<=in the )next) (){units}\b", coming),
        (rf"(?:未来|接下来|今后)的?({COUNTING})个?(天|日|周|星期|月|季度|年)内?", coming),
        (r"\b(?:upcoming|in the future)\b|即将", lambda: Window(today, None)),
        (rf"\b(?:past|(?<=in the )last) (){units}\b", past),
        (rf"(?:最近|过去|近)的?({COUNTING})个?(天|日|周|星期|月|季度|年)内?", past),
        (rf"\b(this|current|last|previous|next) {units}(?:'s)?\b", lambda w, u: _period(today, u, _OFFSETS[w])),
        (r"(这|本|上|下)个?(周|星期|月|季度)", lambda w, u: _period(today, _UNITS[u], _OFFSETS[w])),
        (r"\b(?:ytd|year to date)\b", lambda: _period(today, "year")),
        (r"(\btoday\b|\byesterday\b|\btomorrow\b|今天|昨天|明天)", lambda w: _period(today, "day", _OFFSETS[w])),
        (r"明年", lambda: _period(today, "year", 1)),
        (han_year, lambda y: named(y, 1, "year")),
        (rf"\b(?:last )?{_MONTH}", lambda m: named(None, m, "month")),
        (rf"(?<![a-z\d#$€£¥.:_]){_YEAR}(?![a-z]|[.,]\d)", lambda y: named(y, 1, "year")),
    ]
    for pattern, read in readings:
        for match in re.finditer(pattern, text):
            with suppress(ValueError, OverflowError):  # no such date, so its words are reported as not understood
                yield FoundWindow(match.start(), match.end(), read(*match.groups()))


_OFFSETS = {
    **dict.fromkeys(["this", "current", "today", "这", "本", "今天"], 0),
    **dict.fromkeys(["last", "previous", "yesterday", "上", "昨天"], -1),
    **dict.fromkeys(["next", "tomorrow", "下", "明天"], 1),
}
