"""Comparisons that fail on values of different kinds, and do not trip over a double's last digit.

In CEL `'5' == 5` is false, so a mistyped input would slip past a rule that blocks on it. Each `==`, `!=` and `in` is
therefore run as `!f(a, b)`, where `f` gives null for different kinds, and `!null` is an error like any other.
Where a side does arithmetic, both are rounded first, or 3 at 1.10 would be over a limit of 3.30.
"""

import re
from collections.abc import Iterator
from typing import Any

_NEGATED = {"==": "_differs", "!=": "_same", "in": "_absent"}
_ORDERINGS = {"<", "<=", ">", ">="}
_RELATIONS = _ORDERINGS | _NEGATED.keys()
_SEPARATORS = {"&&", "||", "?", ":", ","}
_CLOSERS = {")", "]", "}", ""}
_asks_for_a_kind = re.compile(r"null$|type \(").match
_does_arithmetic = re.compile(r"[\w)\]] [-+*/] ").search
_DECIMALS, _DIGITS = 9, 15


def strict(tokens: Iterator[str]) -> str:
    """The tokens up to and with the bracket that closes this level."""
    done: list[str] = []
    operand = left = relation = ""
    while True:
        token = next(tokens, "")
        if token in ("(", "[", "{"):
            token += " " + strict(tokens)
        elif relation and token in _RELATIONS | _SEPARATORS | _CLOSERS:
            operand, relation = _compared(left, relation, operand), ""
        if token in _RELATIONS:
            left, relation, operand = operand, token, ""
        elif token in _SEPARATORS | _CLOSERS:
            done, operand = [*done, operand, token], ""
            if token in _CLOSERS:
                return " ".join(done)
        else:
            operand = f"{operand} {token}".lstrip()


def _compared(left: str, relation: str, right: str) -> str:
    if _asks_for_a_kind(left) or _asks_for_a_kind(right):
        return f"{left} {relation} {right}"
    if _does_arithmetic(left) or _does_arithmetic(right):
        left, right = f"_rounded({left})", f"_rounded({right})"
    return f"{left} {relation} {right}" if relation in _ORDERINGS else f"!{_NEGATED[relation]}({left}, {right})"


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{round(value, _DECIMALS):.{_DIGITS}g}") if isinstance(value, float) else value


def _same(one: Any, other: Any) -> bool | None:
    if type(one) is not type(other) and not {type(one), type(other)} <= {int, float}:
        return None
    if isinstance(one, dict) and one.keys() == other.keys():
        one, other = list(one.values()), [other[key] for key in one]
    if isinstance(one, list) and len(one) == len(other):
        found = set(map(_same, one, other))
        return False if False in found else None if None in found else True
    return bool(one == other)


def _differs(one: Any, other: Any) -> bool | None:
    return None if (same := _same(one, other)) is None else not same


def _absent(item: Any, items: Any) -> bool | None:
    found = {_same(item, other) for other in items} if isinstance(items, list | dict) else {None}
    return False if True in found else None if None in found else True


FUNCTIONS = {"_same": _same, "_differs": _differs, "_absent": _absent, "_rounded": _rounded}
