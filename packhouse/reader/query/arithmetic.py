"""Working out the value that a measure takes from several fields of one entity: a product, or a span of days."""

from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from packhouse.errors import RequestError
from packhouse.reader.query.arrays import combine, representatives
from packhouse.reader.query.snapshot import Column
from packhouse.reader.query.values import EXACT, Array, Dictionary, Integers
from packhouse.release.query_tables import MISSING

MICROS_IN_DAY = 86_400 * 10**6
_DAY_DECIMALS = 4
_MAX_DECIMALS = 9


def product(factors: list[Column], discount: Column | None) -> Column:
    """Multiplies the factors, and takes off the share `discount`. A missing discount is none."""
    columns = [*factors, discount] if discount else factors
    count, which = combine([(codes, len(dictionary)) for codes, dictionary in columns])
    examples = representatives(count, which)
    rows = zip(*(map(dictionary.value, codes[examples].tolist()) for codes, dictionary in columns), strict=True)

    def multiply(values: tuple[Any, ...]) -> Decimal | None:
        result = Decimal(1 - (values[-1] or 0) if discount else 1)
        for value in values[: len(factors)]:
            if value is None:
                return None
            result *= value
        return result

    with localcontext(EXACT):
        results = list(map(multiply, rows))
        scale = min(_MAX_DECIMALS, max([0, *(-int(one.as_tuple().exponent) for one in results if one)]))
        try:
            numbers = np.array([round((one or Decimal(0)).scaleb(scale)) for one in results], np.int64)
        except OverflowError:
            raise RequestError(422, "A product in this query has more than 18 digits, which is the limit.") from None
    return _column(numbers[which], np.array([one is not None for one in results], np.bool_)[which], scale)


def days_between(start: Column, end: Column) -> Column:
    (first, has_first), (last, has_last) = _micros(start), _micros(end)
    unit = MICROS_IN_DAY // 10**_DAY_DECIMALS
    return _column((last - first + unit // 2) // unit, has_first & has_last, _DAY_DECIMALS)


def _micros(column: Column) -> tuple[Array, Array]:
    """Each time since 1970, and whether it is present."""
    codes, dictionary = column
    assert isinstance(dictionary.stored, Integers)
    added = np.array([dictionary.value(code) for code in range(dictionary.size, len(dictionary))], np.int64)
    values = np.concatenate([dictionary.stored.array, added, [0]]).astype(np.int64)[codes]
    return values * (MICROS_IN_DAY if dictionary.kind == "date" else 1), codes != MISSING


def _column(numbers: Array, present: Array, scale: int) -> Column:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Column(np.where(present, codes, MISSING), Dictionary("number", Integers(distinct, scale)))
