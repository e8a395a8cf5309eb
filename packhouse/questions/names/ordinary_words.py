"""Tells ordinary English and Chinese words from names.

How often a word is used comes from `wordfreq`, and whether it is written with a capital from the SCOWL word list beside
this file. Each is loaded when it is first needed. Neither depends on the workspace, so neither can reveal hidden data.
"""

import gzip
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from math import log10
from string import ascii_lowercase

from packhouse.core.name_folding import is_chinese

COMMON, FAMILIAR = 4.5, 4.0
"""On the Zipf scale, where 3 is once in a million words. "money" has 5.6, "laptop" 4.2 and "kettle" 3.5."""
LONGEST_WORD = 30
# ruff: noqa: SIM905
CALENDAR = frozenset(
    """january february march april may june july august september october november december jan feb mar apr jun jul
    aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thurs fri sat
    sun q1 q2 q3 q4 h1 h2 ytd mtd utc gmt christmas easter""".split()
)
# Rare in the language at large, and everyday in a question to a company.
_BUSINESS_WORDS = frozenset(
    """refund refunded invoice receipt parcel shipping shipped shipment delivered cancel cancelled canceled cancellation
    pending overdue unpaid discount warranty voucher coupon subscription password login checkout inventory revenue
    quantity cheapest priciest supplier vendor rental freight postcode zip faq pls plz thx ok okay hi hey hello id
    avg qty info usd eur gbp cny rmb vat sku eta asap im ive whats whos wheres dont didnt doesnt isnt hasnt cant
    don didn doesn isn hasn haven wasn aren weren couldn wouldn shouldn ll ve re
    退款 退货 换货 发票 订单 运费 发货 物流 快递 库存 折扣 包裹
    售后 保修 客服 工单 金额 单价 总额 销量 下单 签收""".split()
)


@cache
def _frequencies(language: str) -> dict[str, float]:
    from wordfreq import get_frequency_dict

    frequencies: dict[str, float] = get_frequency_dict(language, "small")
    return frequencies


@cache
def _dictionary() -> frozenset[str]:
    return frozenset(gzip.decompress((files(__package__) / "english_words.txt.gz").read_bytes()).decode().split())


def frequency(word: str) -> float:
    """Give the word's place on the Zipf scale, or 0 for one below 3."""
    if word in _BUSINESS_WORDS or word.removesuffix("s") in _BUSINESS_WORDS:
        return 6
    share = _frequencies("zh" if is_chinese(word) else "en").get(word)
    return log10(share) + 9 if share else 0


def is_known_name(word: str) -> bool:
    """Tell whether the dictionary has the word with a capital, as it has "James", "London" and "Smith"."""
    return word not in _BUSINESS_WORDS and word.isascii() and word.title() in _dictionary()


def is_ordinary(word: str) -> bool:
    """Tell whether the word has a meaning in lower case, as "money" and "smith" have, and "james" has not."""
    if not word.isascii():
        return frequency(word) > 0
    if word in _dictionary():
        return True
    return frequency(word) >= 3.5 and not is_known_name(word)  # British spellings and slang


def is_common(word: str) -> bool:
    return frequency(word) >= COMMON and is_ordinary(word)


def one_edit_away(word: str) -> set[str]:
    """List what a word becomes with one letter added, dropped or changed, or with two neighbours swapped."""
    # In Unicode, the letters of another alphabet lie next to the word's own.
    letters = (
        ascii_lowercase if word.isascii() else {chr(ord(own) // 16 * 16 + n) for own in word[:4] for n in range(16)}
    )
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    edits = {head + letter + rest for head, tail in cuts for rest in (tail, tail[1:]) for letter in letters}
    edits.update(head + tail[1:] for head, tail in cuts)
    edits.update(head + tail[1::-1] + tail[2:] for head, tail in cuts)
    return edits - {word}


def is_misspelt(word: str, also: Iterable[str]) -> bool:
    """Tell whether an unknown word is one slip away from a common word, or from one of `also`."""
    if len(word) > LONGEST_WORD or is_ordinary(word) or is_known_name(word):
        return False
    edits = one_edit_away(word)
    known = (_frequencies("en").keys() & edits) | (_BUSINESS_WORDS & edits)
    return not edits.isdisjoint(also) or any(map(is_common, known))


def is_used_as_word(name: str, text: str) -> bool:
    """Tell whether a normalised name is one common word, which the text never capitalises inside a sentence."""
    word = name.replace(" ", "") if is_chinese(name) else name.strip()
    if " " in word or not is_common(word):
        return False
    return not re.search(rf"[a-z,] [\"“']?(?:{re.escape(word.title())}|{re.escape(word.upper())})\b", text)
