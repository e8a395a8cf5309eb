"""Finding numbers in a question, and comparisons with them: "over $1,200", "5 or more", "500以上"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_ENGLISH = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_WORDS = {word: number for number, word in enumerate(_ENGLISH)} | {"fifteen": 15, "twenty": 20, "fifty": 50}
_WORDS |= {"once": 1, "twice": 2}
_HAN_DIGITS = {digit: number for number, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8, "k": 1000, "thousand": 1000, "grand": 1000}
_SCALES |= {"hundred": 100, "m": 10**6, "million": 10**6}
COUNTING = rf"\d{{1,4}}|(?:{'|'.join(_WORDS)})\b|[一二两三四五六七八九十]{{1,3}}"
"""A pattern for a small whole number."""
_AMOUNT = (
    r"(?:r?[$€£¥] ?)?(-?\d{1,15}(?:,\d{3})*(?:\.\d{1,12})?(?: ?(?:k|m|thousand|million|grand)\b|[百千万亿])?(?!\d)"
    rf"|(?:{'|'.join(_WORDS)})\b(?: (?:hundred|thousand|million))?"
    r"|[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{{0,8}})"
    r"(?: ?(?:dollars?|bucks|usd|euros?|eur|pounds|quid|gbp|yuan|rmb|reais|brl"
    r"|[美欧日港澳加]元|英镑|美金|港币|人民币|元|块钱?|[$€£]))?"
)
_CURRENCY = re.compile(r"[$€£¥元块镑币]|美金|dollar|buck|usd|eur|pound|quid|gbp|yuan|rmb|reais|brl")
_BEFORE = {
    ">=": r"at least|no less than|not less than|no fewer than|minimum of|>=|≥|至少|不少于|不低于|大于等于",
    "<=": r"at most|no more than|not more than|up to|<=|≤|至多|不超过|不高于|小于等于",
    ">": r"over|above|(?:more|greater|higher|bigger|larger) th[ae]n|exceed(?:s|ing|ed)?|>|超过了?|大于|高于|多于",
    "<": r"under|below|(?:less|fewer|lower|smaller) th[ae]n|<|低于|小于|少于|不到|不足",
    "=": r"exactly|equals?(?: to)?|=|等于",
    ">:age": "older than",
    "<:age": "younger than",
    ">:price": "more expensive than|pricier than",
    "<:price": "cheaper than",
    ">:duration": "longer than",
    "<:duration": "shorter than",
    ">:weight": "heavier than",
    "<:weight": "lighter than",
}
_AFTER = {
    ">=": r"\+| or (?:more|above|higher|over|better)| and (?:up|above|over)|[分星岁个笔次件单]?[及或]?以上",
    "<=": r" or (?:less|fewer|below|lower|under|worse)| and (?:under|below)|[分星岁个笔次件单]?[及或]?以下|以内",
}


class Comparison(NamedTuple):
    bounds: tuple[tuple[str, Decimal], ...]
    """Each is an operator and a number."""
    about: str = ""
    """What the wording says is compared, as "cheaper than" says the price."""
    is_money: bool = False


def number_of(text: str) -> Decimal:
    """Reads digits, a number word or Chinese numerals, with a scale such as `k` or 万."""
    if text[0] in _HAN_DIGITS or text[0] == "十":
        total = digit = 0
        for character in text:
            if character in _HAN_DIGITS:
                digit = _HAN_DIGITS[character]
            else:
                scale = _SCALES[character]
                total, digit = (total + digit) * scale if scale > 1000 else total + (digit or 1) * scale, 0
        return Decimal(total + digit)
    first, *scales = re.findall(r"-?[\d.]+|[a-z]+|\S", text.replace(",", ""))
    return Decimal(_WORDS.get(first, first)) * (_SCALES[scales[0]] if scales else 1)


def with_bounds_joined(text: str) -> str:
    """Move "or more" next to its number: "7 nights or more" becomes "7 or more nights"."""
    kept = (
        rf"(?!{_CURRENCY.pattern}|(?:k|m|thousand|million|grand)\b|[\d百千万亿美分星岁个笔次件单年月日号及或][及或]?以)"
    )
    text = re.sub(rf"(?i)(\d) {kept}([a-z]+)( or (?:more|less|fewer|higher|lower|above|below))\b", r"\1\3 \2", text)
    return re.sub(rf"(\d){kept}(分钟|小时|公斤|千克|[天晚人张本克])([及或]?以[上下内])", r"\1\3\2", text)


def find_comparisons(text: str) -> Iterator[tuple[int, int, Comparison]]:
    """Yields each comparison in lower-case text with its start and end. Of two that overlap, the first is right."""
    for pattern in (
        rf"between {_AMOUNT} (?:and|to|-) {_AMOUNT}",
        rf"(?:在|介于)?{_AMOUNT}[到至和-]{_AMOUNT}之间",
        rf"from {_AMOUNT} to {_AMOUNT}",
    ):
        for match in re.finditer(pattern, text):
            low, high = sorted(map(number_of, match.groups()))
            yield *match.span(), Comparison(((">=", low), ("<=", high)))
    for match in re.finditer(r"(above|over|(?:more|higher) than|高于|超过)|below|under|(?:less|lower) than|低于", text):
        if average := re.compile(r"[ -]?(?:the )?(?:average|avg|平均(?:值|水平)?)").match(text, match.end()):
            yield match.start(), average.end(), Comparison(((">" if match[1] else "<", Decimal(0)),), "average")
    for match in re.finditer(r"\b(overdrawn)\b|(透支)|\bnegative\b|为负数?|负数", text):
        yield *match.span(), Comparison((("<", Decimal(0)),), "holding" if match.lastindex else "")
    patterns = [(role, rf"(?<![a-z])(?:{words}) ?{_AMOUNT}") for role, words in _BEFORE.items()]
    patterns += [(role, rf"(?<![a-z\d]){_AMOUNT}(?:{words})") for role, words in _AFTER.items()]
    for role, pattern in patterns:
        op, _, about = role.partition(":")
        for match in re.finditer(pattern, text):
            times = re.compile(r" times\b|次").match(text, match.end())
            is_times = times or match[1] in ("once", "twice") or "次" in match[0]
            own = about or ("times" if is_times else "age" if "岁" in match[0] else "")
            comparison = Comparison(((op, number_of(match[1])),), own, bool(_CURRENCY.search(match[0])))
            yield match.start(), times.end() if times else match.end(), comparison
