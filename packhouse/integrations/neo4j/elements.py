"""Nodes and relationships, with values that Neo4j can store."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date
from decimal import Decimal
from typing import Any, NamedTuple

from packhouse.core import times
from packhouse.core.decimal_json import encode
from packhouse.release.plan import Kind


class Node(NamedTuple):
    label: str
    id: str
    properties: Mapping[str, Any]


class Relationship(NamedTuple):
    type: str
    start: str
    end: str
    properties: Mapping[str, Any] = {}


def to_property_value(value: object, kind: Kind | None = None) -> object:
    """Neo4j has no decimals, no maps, no lists of mixed kinds and no integers beyond 64 bits."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):  # an earlier version of the mapping may have held other text
            if kind == "date":
                return date.fromisoformat(value)
            if kind == "timestamp":
                return times.to_datetime(times.parse(value, UTC))
        return value
    if isinstance(value, Decimal) or (kind == "decimal" and isinstance(value, int)):
        return float(value)
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    return value if value is None or isinstance(value, float) else encode(value).decode()


def property_name(field: str) -> str:
    """`id` and a leading underscore are taken. Whatever looks renamed is renamed too, so that no two fields meet."""
    return f"field_{field}" if field == "id" or field.startswith(("_", "field_")) else field


def to_datetime(at: int) -> object:
    return times.to_datetime(at) if abs(at) < times.LATEST else None
