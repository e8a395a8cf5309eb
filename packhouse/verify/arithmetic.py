"""Telling whether a number follows in one step from numbers that are already confirmed."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations

from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.pack_facts import is_number
from packhouse.verify.quantities import Number
from packhouse.verify.subjects import Reading

MAX_TERMS = 12
_DIFFERENCE = re.compile(
    r"(?i)\b(?:left|leav\w+|remain\w*|difference|more|less|short|unspent|balance)\b|剩|余|差|[多少]出?了?"
)


def worked_out(confirmed: Sequence[Number], said: Number, margin: Decimal) -> bool:
    """Tell whether the number follows in one step from numbers that the answer has shown."""
    terms = list(dict.fromkeys((one.value, one.unit) for one in confirmed[-MAX_TERMS:]))
    alike = [value for value, unit in terms if unit == said.unit]
    plain = [value for value, unit in terms if not unit]
    results = [sum(some, Decimal(0)) for size in (2, 3, 4) for some in combinations(alike, size)]
    results += [abs(one - other) for one, other in combinations(alike, 2)]
    if said.unit == "percent":
        results += [100 * min(pair) / max(pair) for pair in combinations(plain, 2) if max(pair)]
    elif not said.unit:
        factors = [one.written for one in confirmed[-MAX_TERMS:] if one.unit != "percent"]
        results += [one * other for one, other in combinations(factors, 2) if 1 not in (one, other)]
        shares = [value / 100 for value, unit in terms if unit == "percent"]
        results += [one * factor for one in plain for share in shares for factor in (share, 1 - share, 1 + share)]
    return any(abs(result - said.value) <= margin for result in results)


def difference(reading: Reading, clause: Clause, at: Mention, confirmed: Sequence[Number], margin: Decimal) -> str:
    """Name the two values, of the subject or of the answer, whose difference a clause says is left."""
    if not at.number or at.number.unit or not _DIFFERENCE.search(clause.text):
        return ""
    own = [one for one in reading.candidates(clause, at) if one.is_definite and is_number(one.field.value)]
    terms = {one.field.value: one.source for one in own if one.field.value}
    terms |= {one.value: "a number in the answer" for one in confirmed[-3:] if not one.unit}
    for first, second in combinations(terms, 2):
        if abs(abs(first - second) - at.number.value) <= margin:
            return f"the difference of {terms[first]} and {terms[second]}"
    return ""
