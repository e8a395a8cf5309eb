"""Deciding what to do with a nested column: make columns of its members, make rows of its elements, or leave it."""

import json
from collections import Counter
from typing import Any, Literal

from packhouse.pipeline.init import naming

Shape = Literal["object", "list", "map"]
"""An `object` has much the same members in each row. A `list` holds objects, and a `map` holds values by their ids."""

_MAX_MEMBERS = 30


def shape_of(texts: list[str]) -> Shape | None:
    """Tell the shape from a sample of values as JSON. Lists of plain values and bags of options have none."""
    try:
        values = [value for text in texts if (value := _without_nulls(json.loads(text)))]
    except (ValueError, RecursionError):
        return None
    if values and all(isinstance(value, list) for value in values):
        return "list" if all(isinstance(element, dict) for value in values for element in value) else None
    if not values or not all(isinstance(value, dict) for value in values):
        return None
    keys = Counter(key for value in values for key in value)
    is_steady = len(keys) <= _MAX_MEMBERS and 3 * keys.total() >= len(keys) * len(values)
    are_ids = all(any(map(str.isdigit, key)) for key in keys)
    holds_objects = all(isinstance(member, dict) for value in values for member in value.values())
    if (are_ids or not is_steady) if holds_objects else (are_ids and not is_steady):
        return "map"
    return "object" if is_steady and all(map(naming.is_usable_in_config, keys)) else None


def _without_nulls(value: Any) -> Any:
    """A struct has every member that any row has, so a null one tells nothing."""
    if isinstance(value, dict):
        return {key: member for key, member in value.items() if member is not None}
    return [element for element in value if element is not None] if isinstance(value, list) else None
