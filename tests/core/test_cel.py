"""What an expression means, against exact fractions, and in the form that 0.2.0 stored."""

import operator
import random
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import msgspec
import pytest

from packhouse.core.cel.evaluation import Failure, evaluate
from packhouse.core.cel.expressions import Expression, parse
from packhouse.core.cel.values import to_rule_value

NOW = datetime(2024, 5, 22, 23, 30, tzinfo=UTC)
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ARITHMETIC["%"] = lambda a, b: (abs(a) % abs(b)) * (1 if a >= 0 else -1)
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">=": operator.ge}
NUMBERS = ["0", "1", "2", "3", "7", "10", "0.1", "0.2", "0.3", "1.1", "3.5", "2.0", "1e-10", "9007199254740993"]
ALWAYS_TRUE = ["size(entity.name) > 0", "7 % 2 == 1", "now.getFullYear() == 2024", "int(2.5) == 2", "[1, 2][1] == 2"]


def result(expression, fields):
    """None where there is none."""
    expression = parse(expression, ["entity"]) if isinstance(expression, str) else expression

    def look_up(reference):
        value = fields.get(reference.path[0])
        return value is not None if reference.form == "presence" else to_rule_value(value)

    value = evaluate(expression, look_up, NOW)
    return None if isinstance(value, Failure) else value


def number(rng, fields, depth):
    """Random text, and its value, which is None after a division by zero or a missing field."""
    if depth == 0 or rng.random() < 0.2:
        name, literal = rng.choice(["a", "b", "c", "a", "b", "c", "missing"]), rng.choice(NUMBERS)
        field = f"entity.{name}", Fraction(str(fields[name])) if name in fields else None
        return rng.choice([field, field, (literal, Fraction(literal)), ("size(entity.name)", Fraction(3))])
    (left, a), (right, b) = number(rng, fields, depth - 1), number(rng, fields, depth - 1)
    symbol = rng.choice(list(ARITHMETIC))
    is_undefined = a is None or b is None or (b == 0 and symbol in "/%")
    return f"({left} {symbol} {right})", None if is_undefined else ARITHMETIC[symbol](a, b)


def condition(rng, fields, depth):
    if depth == 0:
        (left, a), (right, b) = number(rng, fields, 2), number(rng, fields, 1)
        if rng.random() < 0.3:  # the same value by another route, which floating point would often miss
            right, b = f"{left} / 3 * 0.1 * 30", a
        symbol = rng.choice(list(COMPARISONS))
        return f"{left} {symbol} {right}", None if a is None or b is None else COMPARISONS[symbol](a, b)
    (left, a), (right, b) = condition(rng, fields, depth - 1), condition(rng, fields, depth - 1)
    return rng.choice(
        [
            (f"({left} && {right})", False if False in (a, b) else None if None in (a, b) else True),
            (f"({left} || {right})", True if True in (a, b) else None if None in (a, b) else False),
            (f"!({left})", None if a is None else not a),
            (f"({left} ? {right} : false)", b if a else a),
        ]
    )


def test_a_condition_means_what_exact_fractions_say_whatever_stands_beside_it():
    rng, seen = random.Random(6), set()
    for _ in range(600):
        fields = {
            "name": "税率表",
            "a": rng.randint(-3, 9),
            "b": Decimal(rng.choice(NUMBERS)),
            "c": rng.randint(1, 40) / 10,
        }
        text, expected = condition(rng, fields, rng.randint(0, 2))
        other = rng.choice(ALWAYS_TRUE)
        for whole in (text, f"{text} && {other}", f"!({other}) || {text}", f"[0].all(n, {text})"):
            assert result(whole, fields) is expected, (whole, fields)
        seen.add(expected)
    assert seen == {True, False, None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("entity.qty >= 7 / 2", False),
        ("entity.qty >= 7 / 2 && size(entity.name) > 0", False),
        ("entity.qty >= int(7 / 2)", True),
        ("entity.qty / 2.0 == 1.5 && size(entity.name) / 2 == 1.5", True),
        ("entity.qty * 1e-10 > 0", True),
        ("entity.qty / 0 > 1", None),
        ("entity.code < '75' || entity.code == '1000'", True),
        ("entity.税率 == 0.1 && entity['税率'] == 0.1 && entity.in == '税率 in' // entity.税", True),
        (r"r'\d' + '''it's 率''' == '\\dit\'s \u7387'", True),
        ("duration(string(entity.qty * 1000000) + 's') == duration('3000000s')", True),
        ("string(entity.qty / 2) == '1.5' && string(entity.税率 / 1e5) == '0.000001'", True),
        ("now.getHours('Asia/Tokyo') == 8 && now.getDayOfWeek() == 3", True),
        ("timestamp('2024-05-23T07:30:00+08:00') == now && now - duration('1h') < now", True),
        ("timestamp(entity.qty) < now", None),
        ("double(entity.code) / 3 * 3 == int(entity.code)", True),
        ("double('nan') < 1", None),
        ("entity.name.matches('^a.c$') && entity.name.endsWith('c') && entity.name.size() == 3", True),
        (r"(entity.name + '\x00d').matches('^abc$')", None),
        ("[1, 2, 3].filter(n, n > 1).map(n, n / 2) == [1, 1.5] && [1, 2].map(n, n > 1, -n) == [-2]", True),
        ("[1, 2].exists_one(entity, entity > 1) && {3: 'x'}[entity.qty] == 'x'", True),
        ("[{'a': ''}, {'b': 1}].exists(line, has(line.a))", False),
        ("[1, 2][-1] == 2", None),
        ("[1, 2][0.5] == 1", None),
        ("true + true == 2", None),
    ],
)
def test_operators_and_functions(text, expected):
    assert result(text, {"qty": 3, "name": "abc", "code": "1000", "税率": 0.1, "in": "税率 in"}) is expected


def stored(source, **references):
    named = {name: {"root": "entity", "path": [field], "form": form} for name, (field, form) in references.items()}
    return msgspec.convert({"source": source, "references": named, "equated": [], "ordered": ["_v0"]}, Expression)


def test_an_expression_that_version_0_2_0_stored_has_todays_meaning():
    fields, qty = {"qty": 3, "name": "abc"}, ("qty", "value")
    assert result(stored("_v0 >= 7.0 / 2.0", _v0=qty), fields) is False
    assert result(stored("_v0 >= 7 / 2 && size ( _v1 ) > 0", _v0=qty, _v1=("name", "value")), fields) is False
    assert result(stored("! _v1 && _v0 in [ 3 , - 4 ]", _v0=qty, _v1=("coupon", "presence")), fields) is True
    assert result(stored(" + ".join(["_v0"] * 40) + " > 0", _v0=qty), fields) is None


@pytest.mark.parametrize("value", ["1e-999999999", "1e999999999", "NaN"])
def test_a_number_out_of_range_is_missing(value):
    assert result("entity.x > 0", {"x": Decimal(value)}) is None
