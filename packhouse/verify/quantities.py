"""Reading the dates, times, numbers and codes out of English and Chinese text."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from packhouse.questions.data.numbers import number_of
from packhouse.questions.data.time_windows import MONTHS
from packhouse.questions.data.words import stems_of_name

_MONTH = (
    r"(?<![A-Za-z])(?P<name>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)(?![a-z])"
)
_DAY, _YEAR = r"(?<!\d)(?P<d>\d\d?)(?:st|nd|rd|th)?(?![\d:])", r"(?:,? (?P<y>(?:19|20)\d\d)(?!\d))?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<!\d)(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?!\d)T?",
        r"(?<!\d)(?:(?P<y>\d{4}) ?年 ?)?(?P<m>\d\d?) ?月 ?(?P<d>\d\d?) ?[日号]",
        r"(?<![\d.])(?P<d>\d\d?)(?P<either>[/.])(?P<m>\d\d?)(?P=either)(?P<y>\d{4})(?!\d)",
        rf"{_DAY} (?:of )?{_MONTH}{_YEAR}",
        rf"{_MONTH}\.? {_DAY}{_YEAR}",
        rf"{_MONTH} (?P<y>(?:19|20)\d\d)(?!\d)",
        r"(?<!\d)(?P<y>\d{4}) ?年 ?(?P<m>\d\d?) ?月",
    )
]
_TIME = re.compile(
    r"(?i)(?:(?P<late>下午|晚上) ?)?(?<![\d.])(?P<h>\d\d?)(?::(?P<m>\d\d)(?::\d\d(?:\.\d+)?)?Z?|点(?:(?P<zh>\d\d?)分?)?"
    r"|(?= ?[ap]m\b))(?: ?(?P<half>[ap])\.?m\b)?"
)
CODE = re.compile(
    r"(?<![A-Za-z\d_-])(?=[A-Za-z_-]{0,40}\d)(?!(?:USD|EUR|GBP|CNY|RMB|x)\d)[A-Za-z](?:[_-]?[A-Za-z\d])++"
)
"""Such as SH-5072, C02 and AuthService-v1."""

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS, 2)}
DAY = 86_400
_SPANS = {
    r"seconds?|secs?|秒钟?": ("seconds", 1),
    r"minutes?|mins?|分钟": ("seconds", 60),
    r"hours?|hrs?|h|个?小时": ("seconds", 3600),
    r"(?:(?:working|business|calendar)[ -])?days?|d|个?(?:工作|自然)?日|天": ("seconds", DAY),
    r"weeks?|周(?![年岁])|个?星期": ("seconds", 604_800),
    r"months?|个月": ("months", 1),
    r"years?|周?年": ("months", 12),
    r"%|per ?cent|pct": ("percent", 1),
    r"成(?![功本员交为立绩品人年])": ("percent", 10),
    r"[美欧]?元|英镑|块|dollars?|euros?|pounds?|yuan|usd|eur|gbp|cny|rmb": ("", 1),
}
_UNITS = [(re.compile(f"(?i){pattern}").fullmatch, *unit) for pattern, unit in _SPANS.items()]
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_NUMBER = re.compile(
    r"(?i)(?:(?<![A-Za-z\d])(?P<field>[A-Za-z_]{1,64})(?:=|: ))?"
    r"(?:(?<![\d.])(?P<digits>\d{1,3}(?:,\d{3}){1,9}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:\.\d{1,30})?)"
    rf"|(?<![a-z])(?P<words>(?:{_WORD})(?:[ -](?:{_WORD}))?)(?![a-z])"
    r"|(?P<single>(?<![a-z])(?:(?<=within )|(?<=after )|(?<=for )|(?<=to )|(?<=have )|(?<=has ))an?(?= [hdwmy])"
    r"|(?<![a-z])half an?(?= [hdy])|半(?=年|个月|个?小时))"
    r"|(?<![第这每同那哪周期上下唯])(?<!(?<!百分)之)(?P<han>[零一二三四五六七八九两十][零一二三四五六七八九两十百千万]{0,15}))"
    r"(?: ?(?P<scale>k|m(?<=\dm)|hundred|thousand|million|billion|万|亿)(?![a-z]))?"
    rf"(?:[ -]?(?P<unit>{'|'.join(_SPANS)})(?![a-z]))?"
)
_CURRENCY = re.compile(r"(?:[$€£¥]|USD|EUR|GBP|CNY|RMB) ?$")
_RANGE = re.compile(r" ?(?:-|–|~|to|至|到) ?")


class Day(NamedTuple):
    text: str
    readings: tuple[tuple[int | None, int, int | None], ...]
    """Year, month and day, as far as they are given. `01/02/2024` has two."""
    start: int


class Time(NamedTuple):
    text: str
    hour: int
    minute: int
    start: int


class Number(NamedTuple):
    text: str
    value: Decimal
    unit: str
    """`seconds`, `months`, `percent`, or nothing."""
    step: Decimal
    """What one in its last digit is worth."""
    start: int
    written: Decimal
    """Its value in the unit that it is written in: 2 for "2 days"."""
    is_money: bool = False
    is_spelled: bool = False
    """Whether it is a bare number word, which counts something only before a noun."""

    def in_unit(self, unit: str) -> list[Decimal]:
        """List what it may amount to in a unit. A month is 30 days, and a year 365."""
        if unit == self.unit:
            return [self.value]
        if (self.unit, unit) == ("months", "seconds"):
            return [self.value * 30 * DAY, self.value * 365 * DAY / 12]
        if (self.unit, unit) == ("seconds", "months"):
            return [self.value / (30 * DAY), self.value * 12 / (365 * DAY)]
        return []


class Quantities(NamedTuple):
    days: list[Day]
    times: list[Time]
    numbers: list[Number]


def read_quantities(text: str) -> Quantities:
    """`text` is in NFKC form. What one pattern takes is blanked for the next, so places stay as they are."""
    days, times = [], []

    def day(match: re.Match[str]) -> str:
        parts = match.groupdict()
        month = MONTHS.index(parts["name"][:3].lower()) + 1 if parts.get("name") else int(parts["m"])
        year, own = (int(given) if (given := parts.get(key)) else None for key in "yd")
        swapped = [(year, own, month)] if parts.get("either") and own else []
        days.append(Day(match[0].removesuffix("T"), ((year, month, own), *swapped), match.start()))
        return blank_out(match)

    def time(match: re.Match[str]) -> str:
        hour, half = int(match["h"]), "p" if match["late"] else (match["half"] or "").lower()
        hour = hour % 12 + 12 * (half == "p") if half else hour
        times.append(Time(match[0], hour, int(match["m"] or match["zh"] or 0), match.start()))
        return blank_out(match)

    for pattern in _DATES:
        text = pattern.sub(day, text)
    return Quantities(days, times, list(_numbers(CODE.sub(blank_out, _TIME.sub(time, text)))))


def blank_out(match: re.Match[str]) -> str:
    return "\0" * len(match[0])


def unit_named(name: str) -> tuple[str, int]:
    """The unit that a word states, or a name such as `payment_days`, and its worth."""
    words = [word for word in stems_of_name(name.partition("_per_")[0], stemmed=False) if len(word) > 1]
    return next(((unit, worth) for word in (name, *words) for fits, unit, worth in _UNITS if fits(word)), ("", 1))


def _scale(word: str) -> Decimal:
    return Decimal(10**9) if word.lower() == "billion" else number_of(f"1 {word.casefold()}")


def _numbers(text: str) -> Iterator[Number]:
    matches = list(_NUMBER.finditer(text))
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        stated = match["unit"]
        if not stated and following and _RANGE.fullmatch(text, match.end(), following.start()):
            stated = following["unit"]  # 3 to 5 days
        if digits := match["digits"]:
            value = Decimal(digits.replace(",", ""))
        elif match["single"]:
            if not stated:
                continue
            value = Decimal(1 if len(match["single"]) < 3 and match["single"].isascii() else "0.5")
        elif match["words"]:
            value = Decimal(sum(_WORDS.get(word, 0) for word in re.split("[ -]", match["words"].lower())))
        else:
            value = number_of(match["han"])
        unit, worth = unit_named(stated or match["field"] or "")
        if text.endswith("百分之", 0, match.start()):
            unit, stated = "percent", "%"
        start = next(match.start(part) for part in ("digits", "words", "single", "han") if match[part])
        end, scale = match.end(), _scale(match["scale"] or "")
        if stated == "年" and value > 1900:
            unit, worth, stated = "", 1, None
        is_money = bool(stated and not unit) or bool(_CURRENCY.search(text[max(0, start - 4) : start]))
        step = Decimal(1).scaleb(int(value.as_tuple().exponent)) * scale * worth
        is_spelled = not (digits or stated or match["scale"])
        yield Number(text[start:end], value * scale * worth, unit, step, start, value * scale, is_money, is_spelled)
