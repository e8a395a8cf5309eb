"""Computes counts, exact sums and averages, minimums and maximums, for all groups at once."""

from collections.abc import Callable
from decimal import Context, Decimal, Inexact, localcontext
from typing import Any, NamedTuple

import numpy as np

from packhouse.reader.query.arrays import combine, factorize, representatives
from packhouse.reader.query.snapshot import Column
from packhouse.reader.query.values import EXACT, Array, Integers, Kind, plain_number, unscaled
from packhouse.release.query_tables import MISSING

_LARGEST_SUM = 2**60
"""The largest sum to compute in int64. It leaves room for the difference of two sums, which is used as a rank."""
_AVERAGE_DIGITS, _AVERAGE_DECIMALS = 16, 6


class Output(NamedTuple):
    """One column of a result. Values are decoded only for the rows that are shown."""

    kind: Kind
    value: Callable[[int], Any]
    """Returns the value at a row index, in the form that is used for comparing."""
    ranks: Callable[[], Array]
    """Integers that sort as the values do. A missing value has a negative one."""


def output_of(column: Column) -> Output:
    """Wrap a dictionary-coded column as a result column."""
    codes, dictionary = column
    return Output(dictionary.kind, lambda place: dictionary.value(codes.item(place)), lambda: dictionary.ranks(codes))


def counted(counts: Array) -> Output:
    """Wrap an array of counts as a result column."""
    return Output("number", counts.item, lambda: counts)


def measure(op: str, column: Column, groups: Array, sizes: Array) -> Output:
    """Aggregate a column by group.

    `groups` gives each value's group, and `sizes` the number of values in each group.
    """
    (codes, dictionary), count = column, len(sizes)
    if codes.min(initial=0) == MISSING:
        present = codes != MISSING
        codes, groups = codes[present], groups[present]
        sizes = np.bincount(groups, minlength=count)
    if op == "count":
        return counted(sizes)
    if op == "count_distinct":
        pairs = representatives(*combine([(groups, count), (codes, len(dictionary))]))
        return counted(np.bincount(groups[pairs], minlength=count))
    if op in ("min", "max"):
        return output_of(extreme(Column(codes, dictionary), groups, count, largest=op == "max"))
    with localcontext(EXACT):
        amounts, scale = _amounts(Column(codes, dictionary))
        sums = np.zeros(count, amounts.dtype)
        np.add.at(sums, groups, amounts)

    def value(place: int) -> Any:
        if not (size := sizes.item(place)):
            return None
        total = unscaled(sums.item(place), scale)
        return total if op == "sum" else _average(total, size)

    def ranks() -> Array:
        if op == "sum" and sums.dtype != object:
            return np.where(sizes, sums - sums.min(initial=0), MISSING)
        present = sizes.nonzero()[0]
        values = sums[present] if op == "sum" else np.fromiter(map(value, present.tolist()), object)
        result = np.full(count, MISSING)
        result[present] = np.unique(values, return_inverse=True)[1]
        return result

    return Output("number", value, ranks)


def divided(amounts: Output, counts: Output, count: int) -> Output:
    """Each group's amount over its count. It is missing where the count is 0."""
    pairs = ((amounts.value(place), counts.value(place)) for place in range(count))
    values = [_average(amount, size) if size and amount is not None else None for amount, size in pairs]
    ranks = {value: rank for rank, value in enumerate(sorted({one for one in values if one is not None}))}
    return Output(
        "number",
        values.__getitem__,
        lambda: np.array([MISSING if one is None else ranks[one] for one in values], np.int64),
    )


def narrowed(output: Output, places: Array) -> Output:
    return Output(output.kind, lambda place: output.value(places.item(place)), lambda: output.ranks()[places])


def extreme(column: Column, groups: Array, count: int, *, largest: bool) -> Column:
    """Return each group's largest or smallest value."""
    present = column.codes != MISSING
    codes, groups = column.codes[present], groups[present]
    ranks = column.dictionary.ranks(codes) * (1 if largest else -1)
    best, found = np.full(count, np.iinfo(np.int64).min), np.full(count, MISSING)
    np.maximum.at(best, groups, ranks)
    winners = ranks == best[groups]
    found[groups[winners]] = codes[winners]
    return Column(found, column.dictionary)


def _amounts(column: Column) -> tuple[Array, int]:
    """Return the numbers times 10 ** scale, and the scale.

    They are Python numbers if their sum could overflow int64.
    """
    codes, dictionary = column
    if isinstance(stored := dictionary.stored, Integers) and len(stored):
        added = dictionary.added_among(codes)
        values = [Decimal(dictionary.value(code)) for code in added[1]] if added else []
        scale = max([stored.scale, *(-int(value.as_tuple().exponent) for value in values)])
        scaled, factor = [int(value.scaleb(scale)) for value in values], 10 ** (scale - stored.scale)
        largest = max(1, -stored.array.item(0), stored.array.item(-1)) * factor
        if max([largest, *map(abs, scaled)]) * max(1, len(codes)) <= _LARGEST_SUM:
            amounts = stored.array.take(codes, mode="clip")
            if added:
                amounts *= factor
                amounts[added[0]] = np.array(scaled, np.int64)[added[2]]
            return amounts, scale
        if not added:
            return stored.array[codes].astype(object), scale
    used, which = factorize(codes, len(dictionary))
    return np.fromiter(map(dictionary.value, used.tolist()), object)[which], 0


def _average(total: Decimal | int, size: int) -> Decimal | int:
    """Divide exactly if the result has finite decimals. Otherwise give 16 digits, with at least 6 after the point."""
    number = Decimal(total)
    wide = Context(prec=len(number.as_tuple().digits) + 64)
    quotient = wide.divide(number, size)
    if wide.flags[Inexact]:
        quotient = Context(prec=max(_AVERAGE_DIGITS, quotient.adjusted() + 1 + _AVERAGE_DECIMALS)).plus(quotient)
    return plain_number(quotient)
