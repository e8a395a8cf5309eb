"""Splitting questions, names and values into words that can be compared."""

import re
import unicodedata
from functools import lru_cache

from packhouse.reader.search.analyser import terms_of

Key = tuple[str, ...]
"""The stems of a phrase. A Chinese character counts as a word."""
HAN = "\u3400-\u9fff"
WORD = re.compile(rf"[{HAN}]|\d+(?:[.,]\d+)*(?![^\W_{HAN}])|[^\W_{HAN}]+(?:'[a-z]+)?")
has_han = re.compile(f"[{HAN}]").search
_CAMEL_CASE = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IRREGULAR_FORMS = """paid:pay rated:rating ratings:rating sold:sell bought:buy spent:spend sent:send made:make
    wrote:write written:write
    took:take taken:take gave:give given:give got:get held:hold led:lead ran:run taught:teach flew:fly flown:fly
    won:win lent:lend built:build drove:drive driven:drive people:person children:child delivery:deliver
    deliveries:deliver cancellation:cancel cancellations:cancel qty:quantity amt:amount num:number dept:department
    saw:see seen:see came:come went:go brought:bring left:leave shipping:ship prescribed:prescript prescribe:prescript
    prescribes:prescript prescribing:prescript subscribed:subscript enrolled:enrol enrollment:enrol enrollments:enrol
    enroll:enrol admitted:admiss mgr:manager dest:destination acct:account emp:employee cust:customer addr:address
    txn:transaction txns:transaction bal:balance lvl:level prop:property expiry:expire expiration:expire
    frozen:freeze withdrawn:withdraw withdrew:withdraw stolen:steal broken:break
    takings:revenue renewal:renew approval:approve"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())
_STEMS = {"prescript", "subscript", "enrol", "admiss", "rating"}


def fold(text: str) -> str:
    """Removes accents and differences of width. The letter case stays."""
    plain = unicodedata.normalize("NFKD", text.replace("’", "'"))
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    word = word.lower().removesuffix("'s").replace("'", "")
    word = _IRREGULAR.get(word, word)
    return word if word in _STEMS else terms_of(word)[0] if word.isascii() and word.isalpha() else word


def key_of(text: str) -> Key:
    return tuple(map(stem, WORD.findall(fold(text))))


def words_of_name(name: str) -> list[str]:
    """Splits `unitPrice`, `unit_price` and `UNIT_PRICE` alike."""
    return WORD.findall(_CAMEL_CASE.sub(" ", fold(name)).lower())


@lru_cache(maxsize=10_000)
def stems_of_name(name: str, *, stemmed: bool = True) -> Key:
    words = words_of_name(name)
    return tuple(map(stem, words) if stemmed else words)


def phrases_in(listing: str) -> list[str]:
    """Reads a word list, in which spaces separate the entries and `_` joins the words of one entry."""
    return [entry.replace("_", " ") for entry in listing.split()]
