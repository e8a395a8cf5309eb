"""Keeps restricted values out of messages, reports and alerts, including keys that are restricted."""

import re

from packhouse.core import ids
from packhouse.core.access_rules import HIDDEN, RuleTemplates
from packhouse.release.plan import Plan


class Redactor:
    """Replaces the keys of restricted entities and documents with `***`."""

    def __init__(self, plan: Plan) -> None:
        def is_restricted(guard: RuleTemplates) -> bool:
            """A guard is its own rule, then `always`, then the rules of the restricted columns that it is made from."""
            return len(guard) > 1 + len(plan.always)

        self.types = {end.type for link in plan.relations if link.guard for end in (link.start, link.end)}
        """Those with keys that a restricted column supplies, or may."""
        self.types |= {step.entity.type for step in plan.steps if step.guard}
        self.types |= {name for name, shape in plan.types.items() if is_restricted(shape.guard)}
        self.types |= {f"doc:{name}" for name, guard in plan.collections.items() if is_restricted(guard)}
        self.splits = [number for number, guard in enumerate(plan.rates) if is_restricted(guard)]
        """The entries of `causes` that are split by a restricted column."""

    def key(self, identifier: str) -> str:
        """Return the id, or `Type:***` if the keys of its type are restricted."""
        kind = identifier.partition("/")[0] if identifier.startswith("doc:") else ids.type_of(identifier)
        return f"{kind}:{HIDDEN}" if kind in self.types else identifier

    def examples(self, text: str) -> str:
        """Redact a list of example keys. Keys may contain any separator, so one restricted key hides the whole list."""
        return HIDDEN if any(re.search(rf"(^| ){re.escape(name)}:", text) for name in self.types) else text
