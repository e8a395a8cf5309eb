"""The order of an entity's neighbours: newest first.

A neighbour is as new as its type's `time`, and comes last where that is empty. For a type with no `time` it is as new
as its `updated_at`, else its last step, else the build that first saw it.

Ties go by key, with runs of digits compared as numbers. A single key that holds a number is taken to count up, so
order 10 comes before order 9. Other keys are in ascending order, so line 1 comes before line 2.

The build sorts in SQL. This module gives the same order to the few neighbours that live events move.
"""

import re
from datetime import UTC
from functools import cmp_to_key
from typing import Any

from packhouse.core import times

KEY_DIGITS = 20
_DIGITS = re.compile("[0-9]+")
_descending = cmp_to_key(lambda one, other: (one < other) - (one > other))  # type: ignore[operator]


def sort_key(entity: str, key_width: int, time: object) -> tuple[Any, ...]:
    """Gives the entity's place in a list, from the value of its type's `time`."""
    try:
        at = times.parse(time, UTC) if isinstance(time, str) else -times.FOREVER
    except (ValueError, OverflowError):  # history from when the column was of another kind
        at = -times.FOREVER
    padded = _DIGITS.sub(lambda digits: digits[0].lstrip("0").zfill(KEY_DIGITS), entity)
    counts_up = key_width < 2 and _DIGITS.search(entity.partition(":")[2])
    return -at, _descending(padded if counts_up else ""), padded, entity
