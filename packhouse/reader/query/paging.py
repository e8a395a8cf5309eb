"""Ordering a result and cutting a page from it.

A cursor holds the values that the last row was sorted by. So no row is skipped or repeated because others were added
or removed between two pages, and a cursor works on any worker and on a later release.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from packhouse.core.decimal_json import decoder, encode
from packhouse.core.files import digest
from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.reader.query.measures import Output
from packhouse.reader.query.values import Array

_LAST = 2**62


class Page(NamedTuple):
    """The result rows of one page, with the cursor for the next."""

    places: Array
    skipped: int
    """How many rows come before it."""
    cursor: str | None


def page(query: Query, keys: list[tuple[Output, bool]], total: int) -> Page:
    """Sort and cut one page.

    `keys` lists each sort column with whether it descends. Missing values always come last.
    """
    after = None if query.cursor is None else _read_cursor(query, len(keys))
    order = np.arange(total)
    if total > 1:
        ranks = [np.where((own := key.ranks()) < 0, _LAST, -own if down else own) for key, down in keys]
        if after is None and total > query.limit:  # only the rows that can be on the first page are sorted
            order = (ranks[0] <= np.partition(ranks[0], query.limit)[query.limit]).nonzero()[0]
            ranks = [own[order] for own in ranks]
        order = order[np.lexsort(ranks[::-1])]
    try:
        skipped = 0 if after is None else bisect_left(order, True, key=lambda place: _is_after(keys, place, after))
    except TypeError:
        raise _bad_cursor() from None
    places = order[skipped : skipped + query.limit]
    if skipped + len(places) == total:
        return Page(places, skipped, None)
    content = encode([_fingerprint(query), [key.value(places[-1]) for key, _ in keys]])
    return Page(places, skipped, urlsafe_b64encode(content).rstrip(b"=").decode())


def _is_after(keys: list[tuple[Output, bool]], place: int, last: list[Any]) -> bool:
    for (key, descending), other in zip(keys, last, strict=True):
        if (value := key.value(place)) != other:
            return value is None if value is None or other is None else bool(value < other) == descending
    return False


def _fingerprint(query: Query) -> str:
    return digest(encode(replace(query, cursor=None, limit=1, format="json")).decode())[:8]


def _read_cursor(query: Query, width: int) -> list[Any]:
    try:
        fingerprint, values = decoder(tuple[str, list[Any]])(urlsafe_b64decode(f"{query.cursor}=="))
    except (ValueError, ArithmeticError, RecursionError):
        raise _bad_cursor() from None
    if fingerprint != _fingerprint(query) or len(values) != width:
        raise _bad_cursor()
    return list(values)


def _bad_cursor() -> RequestError:
    return RequestError(400, "This cursor is not from this query. Repeat the query that gave it, or leave it out.")
