"""The stored index from an entity's row to the documents and other entities that are made from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from packhouse.core.decimal_json import Record, decode_record
from packhouse.release import mapped_arrays
from packhouse.release.plan import SharedRuleColumn

KEYS, COPIES, OVERRIDDEN = "copy_keys", "copies", "overridden"
SEPARATOR = "\x1f"
BY_ROW, BY_VALUE = "row", "value"


def row_key(place: int, columns: Sequence[str], row: Mapping[str, object]) -> str | None:
    """Return the index key of one row's copies, or None if a column is empty.

    `place` is in `Plan.shared_rule_columns`.
    """
    values = [row.get(column) for column in columns]
    return SEPARATOR.join(map(str, [place, BY_ROW, *values])) if values and None not in values else None


def value_key(place: int, shared: SharedRuleColumn, value: object) -> str:
    """Return the index key of the copies whose row is not known, and that have this value in the rule's column."""
    return SEPARATOR.join(map(str, [place, BY_VALUE, value if shared.comparable and value is not None else ""]))


class CopyIndex:
    """Reads what `pipeline/compile/row_copies.py` wrote."""

    def __init__(self, folder: Path) -> None:
        self._keys = mapped_arrays.MappedHashIndex(folder, KEYS)
        self._copies = mapped_arrays.MappedStrings(folder, COPIES)
        self.overridden: list[int] = mapped_arrays.open_array(folder, OVERRIDDEN).tolist()
        """The entities in which an event from before the build still overrides what their copies hold."""

    def find(self, key: str) -> dict[int, Record]:
        """Return the copies under a key, by node. A passage comes with the columns that its rule is filled from."""
        if (place := self._keys.find(key)) is None:
            return {}
        found = msgspec.json.decode(self._copies.raw(place), type=list[tuple[int, str]])
        return {node: decode_record(record) for node, record in found}
