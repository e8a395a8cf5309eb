"""Parses the parts of a spreadsheet's number format that change a value's meaning: leading zeros, and a currency or
unit.
"""

import re
import unicodedata
from typing import NamedTuple

_TOKEN = re.compile(r'\[\$([^\]-]*)[^\]]*\]|"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|(.)', re.DOTALL)


class NumberFormat(NamedTuple):
    """What a number format adds to a value: a fixed digit pattern, or a currency or unit."""

    code: tuple[str | None, ...] = ()
    """For a format such as `00000-0000`: its fixed text, with None for each digit."""
    unit: str = ""

    def format_digits(self, number: int) -> str:
        """Format a number with the digit pattern: 2134 in `00000` is 02134."""
        places = self.code.count(None)
        digits = str(number).zfill(places)
        first = len(digits) - places + 1
        parts = iter([digits[:first], *digits[first:]])
        return "".join(next(parts) if part is None else part for part in self.code)


def is_currency(text: str) -> bool:
    """Return whether a text contains a currency sign."""
    return any(unicodedata.category(character) == "Sc" for character in text)


def parse(format_code: str) -> NumberFormat | None:
    """Parse a format code. Returns None if the format only rounds, groups, scales or colours the number."""
    parts: list[str | None] = []
    pattern = ""
    for currency, quoted, escaped, bare in _TOKEN.findall(format_code):
        if bare == ";":  # the later sections are for negative numbers, zero and text
            break
        if bare and bare.isascii() and bare not in "$-+() ":
            pattern += bare
            parts.append(None)
        else:
            parts.append(currency + quoted + escaped + bare)
    text = "".join(filter(None, parts))
    if re.fullmatch("00+", pattern) and not is_currency(text) and parts[-1] is None:
        return NumberFormat(code=tuple(parts))
    if pattern.endswith(","):  # thousands or millions, whose K or M is no unit of the stored value
        text = "".join(filter(is_currency, text))
    is_number = re.fullmatch(r"[0#?.,]+|general", pattern, re.IGNORECASE)
    return NumberFormat(unit=unit) if is_number and (unit := text.strip("-+() \u00a0")) else None
