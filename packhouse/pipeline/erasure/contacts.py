"""Finds a row's email addresses, phone numbers and identity numbers in other texts, however they are formatted."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from packhouse.config.documents import Mask
from packhouse.config.masking import finder
from packhouse.pipeline.init.naming import Phrases, stems

_PHONE_COLUMNS = Phrases(
    "phone telephone tel mobile cell cellphone fax whatsapp msisdn 电话 電話 手机 手機 传真 联系方式"
)
_IDENTITY_COLUMNS = Phrases("ssn social_security national_id cpf id_card 身份证 身份證")
_SUFFIXES = {"number", "no", "num", "nr", "home", "work", "office", "e164", "号", "码", "碼", "號"}
_find = finder(Mask(kinds=("phone", "email", "national_id")))
_find_emails = finder(Mask(kinds=("email",)))
_GAP = r"[ .()/\u2010-\u2015\u2212-]{0,3}"
_NUMBER = re.compile(rf"\+?\d(?:{_GAP}\d){{6,17}}")
_ESCAPE = re.compile(r"\\+(?:[nrtbf]|u[0-9a-f]{4})")
_SHORTEST = 7


class Contact(NamedTuple):
    """One email address, phone number or identity number, with the column that held it."""

    column: str
    value: str
    """An email address in lower case, or the digits of a number, after a `+` if they start with a country code."""


def contacts_in(column: str, value: object) -> Iterator[Contact]:
    """Yield the contact details in a value, by format or column name: `5550101` is a phone number only in a phone
    column.
    """
    if isinstance(value, dict):
        for key, item in value.items():
            yield from contacts_in(f"{column}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from contacts_in(column, item)
    elif value is not None:
        text, words = unicodedata.normalize("NFKC", str(value)), stems(column)
        emails = [text[start:end].lower() for start, end in _find_emails(text)]
        # A bare run of digits in any other column is more likely an id or an amount.
        numbers = [] if text.isdecimal() else [text[start:end] for start, end in _find(text)]
        if _ends_in(_PHONE_COLUMNS, words) or _ends_in(_IDENTITY_COLUMNS, words):
            numbers += [number for part in re.split(r" / |/(?=\+?\d{7})", text) for number in _NUMBER.findall(part)]
        yield from (Contact(column, email) for email in emails)
        for written in (number for number in numbers if "@" not in number):
            number = re.sub(r"^00|^(?=1[ .-]\(?[2-9]\d\d\W)", "+", written.replace("(0)", ""))  # 0044…, 1-415-…
            digits = re.sub(r"[^\d+]", "", number)
            if len(digits.lstrip("+")) >= _SHORTEST and len(set(digits)) > 2:  # not a filler such as 000-0000
                yield Contact(column, digits)


def _ends_in(terms: Phrases, words: tuple[str, ...]) -> bool:
    """Return whether a column's name ends in one of the words. `phone_number_2` does, but `phone_id` does not."""
    while words and not terms.end(words) and (words[-1].isdecimal() or words[-1] in _SUFFIXES):
        words = words[:-1]
    return bool(words and terms.end(words))


class ContactSearch:
    """Searches texts, which may be JSON or Markdown, for a set of contact details."""

    def __init__(self, values: Collection[str]) -> None:
        patterns = [_email_pattern(value) if "@" in value else _number_pattern(value) for value in sorted(values)]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def found_in(self, text: str) -> bool:
        """Return whether the text contains any of the contact details."""
        if self._pattern is None:
            return False
        plain = unicodedata.normalize("NFKC", text).lower().replace("%40", "@").replace("\\u0040", "@")
        return bool(self._pattern.search(_ESCAPE.sub(" ", plain).replace("\\", "")))


def _email_pattern(address: str) -> str:
    return rf"(?<![a-z\d])(?<![a-z\d][._+-]){re.escape(address)}(?![a-z\d]|[.-][a-z\d])"


def _number_pattern(number: str) -> str:
    """Return a regular expression for a number with any spacing, with or without its country code and leading 0."""
    digits = number.lstrip("+0")
    if number.startswith("+"):
        # A country code has one to three digits. Only 1 and 7 stand alone, and no code is the start of another.
        lengths = (1,) if digits[0] in "17" else (2, 3)
        forms = [(f"(?:(?:00)?{digits[:n]}{_GAP})?", digits[n:]) for n in lengths if len(digits) - n >= _SHORTEST]
        forms = forms or [("(?:00)?", digits)]
    else:
        forms = [(rf"(?:(?:\+|00)\d{{1,3}}{_GAP}|{'1|86' if len(digits) >= 10 else ''})?", digits)]
    written = "|".join(f"{code}(?:0{_GAP})?{_GAP.join(rest)}" for code, rest in forms)
    return rf"(?<!\d)(?:{written})(?!\d)"
