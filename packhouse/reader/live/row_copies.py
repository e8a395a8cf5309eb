"""Close the documents and entities that are made from a row when a live event changes its owner or deletes it.

A copy keeps its own value until its source changes. Meanwhile a caller has to pass the copy's rule with both values, so
the previous owner loses it at once, and an event about one entity never grants access to another. A
deleted row counts as one whose rule columns are empty.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from packhouse.core import access_rules
from packhouse.core.access_rules import Audience, RuleTemplates
from packhouse.core.decimal_json import Record
from packhouse.reader.live.entity_replay import EntityReplay
from packhouse.reader.live.entity_state import LONG_AGO, is_same
from packhouse.release.plan import Plan, SharedRuleColumn
from packhouse.release.row_copies import CopyIndex, row_key, value_key

NewValues = dict[str, list[object]]
"""By column of a copy, the other values that live events have given to the rows that it is made from."""


class _LiveValue(NamedTuple):
    """The value that live events have given to one rule column of one entity."""

    value: object
    at: int
    delivered: object
    """What its source said last."""
    is_dropped: bool
    """Whether its source no longer has the row."""


class RowCopies:
    """Tracks the live values of `Plan.shared_rule_columns`, and the copies that they apply to."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._index = plan, CopyIndex(folder)
        self.overridden = self._index.overridden
        self._by_original: dict[str, list[tuple[int, SharedRuleColumn]]] = defaultdict(list)
        self._by_copy: dict[str, list[tuple[int, SharedRuleColumn]]] = defaultdict(list)
        for place, shared in enumerate(plan.shared_rule_columns):
            self._by_original[shared.original].append((place, shared))
            self._by_copy[shared.copy].append((place, shared))
        self._live_values: dict[str, dict[str, _LiveValue]] = {}
        """By index key, and by the id of the entity that has the value."""
        self._by_entity: dict[str, dict[str, tuple[SharedRuleColumn, _LiveValue]]] = {}
        """The same, by entity and by index key."""
        self._live_copies: dict[str, set[int]] = defaultdict(set)
        """By index key, the entities whose row has changed since the index was written."""
        self._passages: dict[int, tuple[str, Record, dict[str, SharedRuleColumn]]] = {}
        """Each passage that an event has reached: its collection, its record and the index keys that it is under."""

    def is_original(self, type_name: str) -> bool:
        return type_name in self._by_original

    def update(self, replay: EntityReplay) -> set[int]:
        """Record an entity's current row. Return the nodes of the copies whose audience may have changed."""
        before, after = self._by_entity.pop(replay.entity, {}), dict(self._current_values(replay))
        if after:
            self._by_entity[replay.entity] = after
        affected: set[int] = set()
        for key, (shared, _) in (before | after).items():
            if before.get(key) == after.get(key):
                continue
            if key in after:
                self._live_values.setdefault(key, {})[replay.entity] = after[key][1]
            else:
                del self._live_values[key][replay.entity]
            copies = self._index.find(key)
            affected.update(copies, self._live_copies.get(key, ()))
            for node, record in copies.items() if shared.is_document else ():
                self._passages.setdefault(node, (shared.copy, record, {}))[2][key] = shared
        return affected

    def new_values(self, node: int, replay: EntityReplay, record: Record) -> NewValues:
        """Return the live values of an entity's originals. A later event about the entity itself outranks them."""
        found: NewValues = {}
        for place, shared in self._by_copy.get(replay.plan.name, ()):
            key = row_key(place, shared.copy_join, record) or value_key(place, shared, record.get(shared.copy_column))
            self._live_copies[key].add(node)
            self._add_values(found, key, shared, record, replay.state.set_at(shared.copy_column) or LONG_AGO)
        return found

    def passage_audience(self, node: int, compiled: Audience) -> Audience:
        """Narrow the compiled audience of a passage that `update` has returned."""
        collection, record, keys = self._passages[node]
        found: NewValues = {}
        for key, shared in keys.items():
            self._add_values(found, key, shared, record, LONG_AGO)
        return narrowed(compiled, self._plan.collections[collection.removeprefix("doc:")], record, found)

    def _add_values(self, found: NewValues, key: str, shared: SharedRuleColumn, record: Record, since: int) -> None:
        own = record.get(shared.copy_column)
        for live in self._live_values.get(key, {}).values():
            # No extract will update a row that its source dropped, so it stops counting once the copy has changed.
            applies = live.at >= since and (not live.is_dropped or is_same(own, live.delivered))
            if applies and not is_same(own, live.value) and live.value not in found.get(shared.copy_column, ()):
                found.setdefault(shared.copy_column, []).append(live.value)

    def _current_values(self, replay: EntityReplay) -> Iterator[tuple[str, tuple[SharedRuleColumn, _LiveValue]]]:
        deleted_at = replay.state.deleted_at()
        if not (last := replay.last) or not (last.live or deleted_at):
            return
        deliveries = sorted(replay.past.deliveries, key=lambda delivery: -delivery.at)
        delivered = next((one.record for one in deliveries if one.record is not None), {})
        is_in_source = bool(deliveries and deliveries[0].record)
        is_dropped = not deleted_at and replay.state.version() is None
        for place, shared in self._by_original[replay.plan.name]:
            value, before = last.record.get(shared.column), delivered.get(shared.column)
            set_at = replay.state.set_at(shared.column)
            if deleted_at and not shared.outlives_original:
                value, set_at = None, deleted_at
            differs = bool(delivered) and not is_same(value, before)
            if differs or set_at is not None:
                keys = [row_key(place, shared.join, row) for row in (delivered, last.record)]
                keys += [value_key(place, shared, before)] if differs and is_in_source else []
                live = _LiveValue(value, set_at or last.updated_at, before, is_dropped)
                yield from ((key, (shared, live)) for key in keys if key)


def narrowed(audience: Audience, rules: RuleTemplates, record: Record, new_values: NewValues) -> Audience:
    """Keep the callers in `audience` who also pass the rules when these are filled with the new values."""
    for values in product(*new_values.values()) if new_values else ():
        other = access_rules.audience_for_row(rules, record | dict(zip(new_values, values, strict=True)))
        both = access_rules.intersect(audience, other)
        audience = frozenset(grant for grant in both if not any(fewer < grant for fewer in both))
    return audience
