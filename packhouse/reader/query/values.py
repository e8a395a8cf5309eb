"""A column's distinct values, and the conversions between JSON and the form in which values are compared.

That form is `int` or `Decimal` for a number, `str` for text and nested JSON, and `int` for the other kinds: 0 or 1,
or the microseconds, days, months or years since 1970.
"""

import re
import threading
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, tzinfo
from decimal import MAX_PREC, Context, Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from packhouse.core import times
from packhouse.core.decimal_json import decode, encode
from packhouse.release.query_tables import MISSING, FieldKind

Kind = FieldKind | Literal["month", "year"]
Array = NDArray[Any]
EXACT = Context(prec=MAX_PREC)
_EPOCH = date(1970, 1, 1)
_LARGEST_EXPONENT = 400
_DAY = 24 * times.HOUR
_UNITS = {"date": "datetime64[D]", "month": "datetime64[M]", "year": "datetime64[Y]"}


def plain_number(number: Decimal | int) -> Decimal | int:
    """Strip trailing zeros, so that a number's spelling does not depend on the column's other rows."""
    return int(number) if number == int(number) else EXACT.normalize(number)


def unscaled(amount: Decimal | int, scale: int) -> Decimal | int:
    """Convert a stored integer back to its number, by dividing by 10 ** `scale`."""
    return plain_number(EXACT.scaleb(Decimal(amount), -scale) if scale else amount)


def parse(value: Any, kind: Kind, zone: tzinfo) -> Any:
    """Convert a JSON value to the form that is compared. Raises ValueError if it is not of this kind."""
    if kind == "nested":
        return encode(value).decode()
    if kind == "boolean":
        return ["false", "true"].index(str(value).lower())
    if isinstance(value, dict | list) or value is None:
        raise ValueError(value)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    try:
        if kind == "number":
            number = Decimal(text)
            if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT or len(text) > 1000:
                raise ValueError(value)
            return plain_number(number)
        if kind == "timestamp":
            times.rfc3339(at := times.parse(text, zone))
            return at
    except ArithmeticError:
        raise ValueError(value) from None
    if kind == "date":
        return (date.fromisoformat(text) - _EPOCH).days
    if kind in _UNITS:
        if not re.fullmatch("[0-9]{4}" if kind == "year" else "[0-9]{4}-[0-9]{2}", text):
            raise ValueError(value)
        return int(np.datetime64(text).astype(np.int64))
    text.encode()  # half of a surrogate pair is no text
    return text


def present(value: Any, kind: Kind) -> Any:
    """Convert a value from the form that is compared back to JSON."""
    if value is None or kind in ("text", "number"):
        return value
    if kind == "timestamp":
        return times.rfc3339(value)
    if kind in _UNITS:
        return str(np.array(value).astype(_UNITS[kind]))
    return bool(value) if kind == "boolean" else decode(value)


def periods(moments: Array, kind: Kind, period: Kind, zone: tzinfo) -> Array:
    """Return the day, month or year of each date or timestamp, in the workspace's time zone."""
    days = moments
    if kind == "timestamp" and len(moments):
        # In any zone, an instant's day is its day in UTC or one next to that.
        days = moments // _DAY
        in_utc = np.unique(days[np.diff(days, prepend=days[0] - 1) != 0])  # they come almost all in order
        near = np.unique(np.concatenate([in_utc - 1, in_utc, in_utc + 1]))
        near = near[(near >= (date.min - _EPOCH).days) & (near <= (date.max - _EPOCH).days)]
        midnights = [times.parse(present(day, "date"), zone) for day in near.tolist()]
        days = near[np.maximum(np.searchsorted(midnights, moments, "right") - 1, 0)]
    return days.astype(_UNITS["date"]).astype(_UNITS[period]).astype(np.int64)


class Texts(Sequence[Any]):
    """Stored strings, decoded one at a time."""

    def __init__(self, content: memoryview, offsets: memoryview, *, numbers: bool = False) -> None:
        self._content, self._offsets, self._numbers = content, offsets, numbers

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, code: Any) -> Any:
        text = str(self._content[self._offsets[code] : self._offsets[code + 1]], "utf-8")
        return plain_number(Decimal(text)) if self._numbers else text


class Integers(Sequence[Any]):
    """Stored integers, each of which is its value times 10 ** `scale`."""

    def __init__(self, array: Array, scale: int = 0) -> None:
        self.array, self.scale = array, scale

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, code: Any) -> Any:
        return unscaled(self.array.item(code), self.scale) if self.scale else self.array.item(code)


class Dictionary:
    """Maps each distinct value of a column to a code.

    Stored values come first, sorted, and then those of live events.
    """

    def __init__(self, kind: Kind, stored: Texts | Integers) -> None:
        self.kind, self.stored, self.size = kind, stored, len(stored)
        self._added: list[tuple[Any, int]] = []
        """Each with the number of stored values that are smaller."""
        self._added_codes: dict[Any, int] = {}
        self._adding = threading.Lock()

    def __len__(self) -> int:
        return self.size + len(self._added)

    def value(self, code: int) -> Any:
        """Return the value for a code, or None for a missing value."""
        if code == MISSING:
            return None
        return self.stored[code] if code < self.size else self._added[code - self.size][0]

    def locate(self, value: Any) -> tuple[int, bool]:
        """Return how many stored values are smaller than this one, and whether it is stored itself."""
        place = bisect_left(self.stored, value)
        return place, place < self.size and self.stored[place] == value

    def add(self, value: Any) -> int:
        """Return a value's code, assigning a new one if the value is new."""
        place, is_stored = self.locate(value)
        if is_stored:
            return place
        with self._adding:
            if value not in self._added_codes:
                self._added_codes[value] = len(self)
                self._added.append((value, place))
            return self._added_codes[value]

    def added_among(self, codes: Array) -> tuple[Array, list[int], Array] | None:
        """Find the codes of live values.

        Returns their positions, the distinct codes, and each position's index into those.
        """
        if not self._added or not len(places := np.flatnonzero(codes >= self.size)):
            return None
        distinct, which = np.unique(codes[places], return_inverse=True)
        return places, distinct.tolist(), which

    def ranks(self, codes: Array) -> Array:
        """Return integers that sort in the same order as the codes' values. A missing value gets a negative one."""
        if (added := self.added_among(codes)) is None:
            return codes.astype(np.int64, copy=False)
        places, distinct, which = added
        entries, gap = [self._added[code - self.size] for code in distinct], len(distinct)
        own = np.empty(gap, np.int64)
        for rank, index in enumerate(sorted(range(gap), key=entries.__getitem__)):
            own[index] = entries[index][1] * (gap + 1) + rank
        ranks = codes.astype(np.int64) * (gap + 1) + gap
        ranks[places] = own[which]
        return ranks
