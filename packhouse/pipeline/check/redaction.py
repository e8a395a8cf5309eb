"""Keeps restricted values out of messages, reports and alerts, including keys that are restricted."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from packhouse.core import ids
from packhouse.core.access_rules import HIDDEN, RuleTemplates
from packhouse.release.plan import Plan

_OF_OWN_ROWS = ("source_health", "key_health", "field_health", "version_health", "pack_health")
"""The quality tables whose keys say nothing of an entity's edges or events."""


class Redactor:
    """Replaces the keys of restricted entities and documents with `***`."""

    def __init__(self, plan: Plan) -> None:
        def is_restricted(guard: RuleTemplates) -> bool:
            """A guard is its own rule, then `always`, then the rules of the restricted columns that it is made from."""
            return len(guard) > 1 + len(plan.always)

        self.types = {end.type for link in plan.relations if link.guard for end in (link.start, link.end)}
        """Those with keys that a restricted column supplies, or may."""
        self.types |= {step.entity.type for step in plan.steps if step.guard}
        self._own = {name for name, shape in plan.types.items() if is_restricted(shape.guard)}
        self._own |= {name for name in self.types if not plan.types[name].source}
        self._own |= {f"doc:{name}" for name, guard in plan.collections.items() if is_restricted(guard)}
        self.types |= self._own
        self._open_relations = {one.type for one in plan.relations} - {one.type for one in plan.relations if one.guard}
        self._open_logs = {one.log for one in plan.steps} - {one.log for one in plan.steps if one.guard}
        self.splits = [number for number, guard in enumerate(plan.rates) if is_restricted(guard)]
        """The entries of `causes` that are split by a restricted column."""

    def for_own_rows(self) -> "Redactor":
        """Return a redactor for keys that no restricted relation or log supplied or chose."""
        narrower = copy.copy(self)
        narrower.types = self._own
        return narrower

    def for_row(self, table: str, row: Mapping[Any, Any]) -> "Redactor":
        """Return the redactor for a row of a quality table. A restricted relation or log hides only its own keys."""
        is_open = table and (row.get("relation") in self._open_relations or row.get("log") in self._open_logs)
        return self.for_own_rows() if is_open or table in _OF_OWN_ROWS else self

    def key(self, identifier: str) -> str:
        """Return the id, or `Type:***` if the keys of its type are restricted."""
        kind = identifier.partition("/")[0] if identifier.startswith("doc:") else ids.type_of(identifier)
        return f"{kind}:{HIDDEN}" if kind in self.types else identifier

    def examples(self, text: str) -> str:
        """Redact a list of example keys. Keys may contain any separator, so one restricted key hides the whole list."""
        return HIDDEN if any(re.search(rf"(^| ){re.escape(name)}:", text) for name in self.types) else text
