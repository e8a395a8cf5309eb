"""The NumPy operations that joins and grouping are built from."""

import numpy as np

from packhouse.reader.query.values import Array

NONE = np.zeros(0, np.int64)


def expand_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Expand ranges into their integers. Returns the index of each integer's range, and the integers."""
    if len(starts) == 1:
        return np.zeros(stops[0] - starts[0], np.int64), np.arange(starts[0], stops[0])
    lengths = stops - starts
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def join_sorted(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Join two arrays: return each pair of indexes, into `wanted` and the sorted `ordered`, that
    hold the same integer.
    """
    return expand_ranges(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"))


def join_sorted_unique(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Do the same as `join_sorted`, for an `ordered` array that has no duplicates."""
    if not len(ordered):
        return NONE, NONE
    places = ordered.searchsorted(wanted)
    found = (ordered.take(places, mode="clip") == wanted).nonzero()[0]
    return found, places[found]


def factorize(keys: Array, size: int) -> tuple[Array, Array]:
    """Return the sorted distinct keys, and each key's index among them. Keys range from -1 to `size` - 1."""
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
    """Number the distinct combinations of several columns. Returns how many there are, and each row's number."""
    distinct, numbers = factorize(*columns[0])
    for keys, size in columns[1:]:
        distinct, numbers = factorize(numbers * (size + 1) + keys + 1, len(distinct) * (size + 1))
    return len(distinct), numbers


def representatives(count: int, numbers: Array) -> Array:
    """Return, for each number below `count`, one index at which `numbers` holds it."""
    places = np.empty(count, np.int64)
    places[numbers] = np.arange(len(numbers))
    return places
