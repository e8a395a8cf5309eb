"""The few whole-array steps that joining and grouping are made of."""

import numpy as np

from packhouse.reader.query.values import Array

NONE = np.zeros(0, np.int64)


def spread(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every integer of every range, after the index of the range that each belongs to."""
    if len(starts) == 1:
        return np.zeros(stops[0] - starts[0], np.int64), np.arange(starts[0], stops[0])
    lengths = stops - starts
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def matches(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Each pair of a place in `wanted` and a place in the sorted array `ordered` that hold the same integer."""
    return spread(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"))


def look_up(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """As `matches`, where no integer is in `ordered` twice."""
    if not len(ordered):
        return NONE, NONE
    places = ordered.searchsorted(wanted)
    found = (ordered.take(places, mode="clip") == wanted).nonzero()[0]
    return found, places[found]


def factorize(keys: Array, size: int) -> tuple[Array, Array]:
    """The distinct keys in order, and each key's place among them. Keys are from -1 to below `size`."""
    if size > 8 * len(keys) + 256:
        return np.unique(keys, return_inverse=True)
    keys = keys.astype(np.int64, copy=False)
    used = np.zeros(size + 1, np.bool_)
    used[keys] = True  # -1 is the last
    missing, distinct = int(used[-1]), used[:-1].nonzero()[0]
    if len(distinct) == size and not missing:
        return distinct, keys
    places = used.cumsum() + (missing - 1)
    places[-1] = 0
    return np.append(-1, distinct) if missing else distinct, places.take(keys)


def combine(columns: list[tuple[Array, int]]) -> tuple[int, Array]:
    """How many distinct combinations the columns hold, and which each row has. A column is as `factorize` takes it."""
    distinct, numbers = factorize(*columns[0])
    for keys, size in columns[1:]:
        distinct, numbers = factorize(numbers * (size + 1) + keys + 1, len(distinct) * (size + 1))
    return len(distinct), numbers


def representatives(count: int, numbers: Array) -> Array:
    """For each number below `count`, a place that holds it."""
    places = np.empty(count, np.int64)
    places[numbers] = np.arange(len(numbers))
    return places
