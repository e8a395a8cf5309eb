"""Follows paths from the matching rows, as left joins. Paths with a common prefix share their joins."""

from typing import NamedTuple

import numpy as np

from packhouse.errors import RequestError
from packhouse.reader.query.arrays import expand_ranges, factorize
from packhouse.reader.query.catalog import Hop
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.reader.query.values import Array

MAX_JOINED = 20_000_000


class Joined(NamedTuple):
    """The result of left joins along some paths."""

    rows: dict[tuple[Hop, ...], Array]
    """For each sequence of hops, the row that it leads to, or -1. The empty sequence has the matching rows."""
    origins: Array | None = None
    """Each joined row's index among the matching rows. None until a hop to many has repeated some."""


def join(snapshot: QuerySnapshot, joined: Joined, hops: tuple[Hop, ...]) -> Joined:
    """Extend the joins along `hops`, reusing those already made."""
    for length in range(1, len(hops) + 1):
        if hops[:length] not in joined.rows:
            joined = _step(snapshot, joined, hops[:length])
    return joined


def _step(snapshot: QuerySnapshot, joined: Joined, hops: tuple[Hop, ...]) -> Joined:
    starts, which = joined.rows[hops[:-1]], None
    if len(hops) > 1 or joined.origins is not None:  # a hub's edges are then read once
        starts, which = factorize(starts, snapshot.size(hops[-1].start))
    skipped = int(len(starts) > 0 and starts[0] < 0)
    places, reached = snapshot.follow(hops[-1], starts[skipped:])
    places = places + 1 if skipped else places
    if not (places[1:] == places[:-1]).any():
        ends = reached
        if len(reached) < len(starts):
            ends = np.full(len(starts), -1)
            ends[places] = reached
        return Joined(joined.rows | {hops: ends if which is None else ends[which]}, joined.origins)
    counts = np.bincount(places, minlength=len(starts))
    # A row with no neighbour keeps one line, which points at the -1 that is appended below.
    firsts, lengths = np.where(counts, counts.cumsum() - counts, len(reached)), np.maximum(counts, 1)
    if which is not None:
        firsts, lengths = firsts[which], lengths[which]
    if lengths.sum() > MAX_JOINED:
        raise RequestError(
            422,
            f"The paths lead to more than {MAX_JOINED:,} rows, which is the limit. Narrow `where`, or shorten them.",
        )
    lines, own = expand_ranges(firsts, firsts + lengths)
    rows = {run: array[lines] for run, array in joined.rows.items()} | {hops: np.append(reached, -1)[own]}
    return Joined(rows, lines if joined.origins is None else joined.origins[lines])
