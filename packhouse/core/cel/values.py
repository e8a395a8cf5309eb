"""The values that rules work with, and their operators and functions.

They are CEL's, with two differences. There is one type of number, and it is exact, so `7 / 2` is 3.5 and `0.1 + 0.2` is
0.3. And comparing values of different kinds is an error: in CEL `'5' == 5` is false, so a mistyped input would slip
past a rule that blocks on it.
"""

import math
import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

_LARGEST_EXPONENT = 308
_round_to_100_digits = Context(prec=100).create_decimal
_is_numeral = re.compile(r"\s*[-+]?[\d.,]+\s*").fullmatch


class EvaluationError(Exception):
    """A value is missing, or does not fit its operator or function."""


class TypeName(NamedTuple):
    """The result of CEL's `type()`."""

    name: str


_KINDS: dict[type, tuple[str, str]] = {
    **dict.fromkeys((int, float, Fraction), ("number", "double")),
    str: ("text", "string"),
    bool: ("boolean", "bool"),
    bytes: ("bytes", "bytes"),
    datetime: ("time", "timestamp"),
    timedelta: ("duration", "duration"),
    list: ("list", "list"),
    dict: ("map", "map"),
    type(None): ("null", "null_type"),
    TypeName: ("type", "type"),
}
"""For each Python type, the word that messages use and CEL's name."""
KIND_OF_CEL_TYPE = {cel_type: kind for kind, cel_type in _KINDS.values()}


def kind_of(value: object) -> str:
    """Return the word that error messages use for a value's type."""
    return _KINDS.get(type(value), _KINDS[dict])[0]


def cel_type_of(value: object) -> str:
    """Return CEL's name for a value's type."""
    return _KINDS.get(type(value), _KINDS[dict])[1]


def to_rule_value(value: Any) -> Any:
    """Converts decoded JSON. A number becomes an int or a Fraction, or None where it is outside a double's range."""
    if isinstance(value, list):
        return [to_rule_value(item) for item in value]
    if isinstance(value, dict):
        return {key: to_rule_value(item) for key, item in value.items() if item is not None}
    if type(value) not in (int, float, Decimal) or (type(value) is int and abs(value) < 2**64):
        return value
    number = Decimal(repr(value) if isinstance(value, float) else value)
    if not number.is_finite() or (number and abs(number.adjusted()) > _LARGEST_EXPONENT):
        return None
    numerator, denominator = _round_to_100_digits(number).as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def apply(function: str, arguments: list[Any], is_method: bool = False) -> Any:
    """Runs an operator or function on values that are all present."""
    try:
        if own := _ANY_KINDS.get(function) or _BY_KINDS.get((function, *map(kind_of, arguments))):
            return own(*arguments)
        return _standard_function(function, arguments, is_method)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise EvaluationError(str(error)) from None


def _equal(one: Any, other: Any) -> bool | None:
    """Compare two values. Returns None if the result depends on comparing values of different kinds."""
    if kind_of(one) != kind_of(other):
        return None
    if isinstance(one, dict) and one.keys() == other.keys():
        one, other = list(one.values()), [other[key] for key in one]
    if isinstance(one, list) and len(one) == len(other):
        results = set(map(_equal, one, other))
        return False if False in results else None if None in results else True
    return None if one is None else bool(one == other)


def _contains(item: Any, items: Any) -> bool | None:
    results = {_equal(item, other) for other in items} if isinstance(items, list | dict) else {None}
    return True if True in results else None if None in results else False


def _known(result: bool | None) -> bool:
    if result is None:
        raise EvaluationError("the values are of different kinds")
    return result


def _order_texts(compare: Callable[[str, str], bool], one: str, other: str) -> bool:
    if _is_numeral(one) and _is_numeral(other):  # as texts, '1000' < '75'
        raise EvaluationError("two numbers are given as text")
    return compare(one, other)


def _list_item(items: list[Any], index: Fraction) -> Any:
    if index < 0 or index.denominator != 1:
        raise EvaluationError("an index is a whole number from 0")
    return items[int(index)]


def _number_as_text(number: Fraction) -> str:
    """Format a number with no exponent, so that `duration(string(hours) + 'h')` can read it."""
    return f"{Decimal(number.numerator) / number.denominator:f}" if number.denominator != 1 else str(number)


_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
_ANY_KINDS: dict[str, Callable[..., Any]] = {
    "_==_": lambda one, other: _known(_equal(one, other)),
    "_!=_": lambda one, other: not _known(_equal(one, other)),
    "@in": lambda item, items: _known(_contains(item, items)),
    "type": lambda value: TypeName(cel_type_of(value)),
    "dyn": lambda value: value,
}
_BY_KINDS: dict[tuple[str, ...], Callable[..., Any]] = {
    **{
        (name, kind, kind): compare
        for name, compare in _ORDERINGS.items()
        for kind in ("number", "boolean", "bytes", "time", "duration")
    },
    **{(name, "text", "text"): partial(_order_texts, compare) for name, compare in _ORDERINGS.items()},
    **{("_+_", kind, kind): operator.add for kind in ("number", "text", "bytes", "list", "duration")},
    **{("_-_", kind, kind): operator.sub for kind in ("number", "time", "duration")},
    **{("size", kind): len for kind in ("text", "bytes", "list", "map")},
    **{("_[_]", "map", kind): operator.getitem for kind in ("text", "number", "boolean")},
    ("_[_]", "list", "number"): _list_item,
    ("_+_", "time", "duration"): operator.add,
    ("_+_", "duration", "time"): operator.add,
    ("_-_", "time", "duration"): operator.sub,
    ("_*_", "number", "number"): operator.mul,
    ("_/_", "number", "number"): Fraction,
    ("_%_", "number", "number"): lambda one, other: one - other * math.trunc(Fraction(one, other)),
    ("-_", "number"): operator.neg,
    ("!_", "boolean"): operator.not_,
    ("int", "number"): math.trunc,
    ("double", "number"): operator.pos,
    ("string", "number"): _number_as_text,
    ("string", "text"): str,
    ("contains", "text", "text"): operator.contains,
    ("startsWith", "text", "text"): str.startswith,
    ("endsWith", "text", "text"): str.endswith,
}


def _standard_function(function: str, arguments: list[Any], is_method: bool) -> Any:
    """Run a function through the CEL library: conversions, regular expressions and the parts of a time."""
    from cel_expr_python import cel

    if not function.isidentifier() or any(isinstance(one, str) and "\0" in one for one in arguments):
        raise EvaluationError(f"{function} does not take these values")  # the library would cut a text at its NUL
    data = {f"a{place}": float(one) if kind_of(one) == "number" else one for place, one in enumerate(arguments)}
    try:
        result = _program(function, tuple(map(cel_type_of, arguments)), is_method).eval(data=data)
    except RuntimeError as error:
        raise EvaluationError(str(error)) from None
    if result.type() == cel.Type.ERROR or (value := to_rule_value(result.plain_value())) is None:
        raise EvaluationError(f"{function} cannot read its argument")
    return bytes(value) if isinstance(value, bytearray) else value


@cache
def _program(function: str, types: tuple[str, ...], is_method: bool) -> Any:
    from cel_expr_python import cel

    variables = {f"a{place}": getattr(cel.Type, name.upper(), cel.Type.DYN) for place, name in enumerate(types)}
    first, *others = names = list(variables)
    text = f"{first}.{function}({', '.join(others)})" if is_method else f"{function}({', '.join(names)})"
    return cel.NewEnv(variables=variables).compile(text)
