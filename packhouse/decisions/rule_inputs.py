"""Looks up the fields, neighbours, policies, claims and inputs that rules read. A hidden value is None."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from packhouse.core import access_rules, ids, times
from packhouse.core.cel.evaluation import evaluate
from packhouse.core.cel.expressions import Expression, Reference
from packhouse.core.cel.values import to_rule_value
from packhouse.core.policy_scopes import CALLER, as_scope_value
from packhouse.decisions import neighbour_access
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.history_types import EntityVersion
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.release.canary_groups import CANARY
from packhouse.release.graph import ITEM, VALID_FROM, VALID_TO
from packhouse.release.rendering import EntityRenderer
from packhouse.release.rulebook import Policy, PolicyDetails, PolicyVersion, RelationHop, Rulebook, RuleVariables


class Fact(msgspec.Struct, frozen=True):
    """A value that a decision read."""

    id: str
    field: str
    value: Any
    source: str
    updated_at: str
    trust: str
    live: bool
    """Whether a live event has changed the entity since its source last did."""
    stale: bool
    """Whether it is past its source's `ttl`, or its source is late."""


def nested_value(value: Any, path: Iterable[str]) -> Any:
    """Follow a list of keys into nested dicts, returning None if one is missing."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@lru_cache(maxsize=4096)
def _audience(guard: access_rules.RuleTemplates) -> access_rules.Audience:
    return access_rules.audience_for_row(guard, {})


class EntityRow:
    """An entity that the caller can see. Its record is loaded when a field is first read."""

    def __init__(self, view: GraphView, node: int, entity: str) -> None:
        assert isinstance(view.graph, LiveGraph)
        self._graph, self._view, self.node, self.id = view.graph, view, node, entity
        self.plan = view.graph.plan.types[ids.type_of(entity)]

    @cached_property
    def version(self) -> EntityVersion:
        """The entity's version at the requested time, with the update time that this caller may see."""
        version = self._graph.version(self.node, self._view.at)
        assert version
        if version.open and not self._sees(self.plan.all_hidden):
            return version._replace(updated_at=version.open[0], live=version.open[1])
        return version

    @property
    def _source(self) -> str:
        return self._graph.plan.source_of(self.plan.name)

    def shows(self, column: str) -> bool:
        """Return whether the caller may see a column."""
        return self._sees(self.plan.secret_of.get(column))

    def _sees(self, secret: int | None) -> bool:
        return secret is None or bool(self._view.visibility_mask[self._graph.secret_rules(self.node)[secret]])

    def get(self, column: str) -> Any:
        """Return a column's value, or None if it is empty or hidden."""
        value = self.version.record.get(column) if self.shows(column) else None
        return None if value == "" else value

    def typed(self, column: str) -> Any:
        """Return a column's value as the type that CEL rules use."""
        value = self.get(column)
        if value is None or self.plan.columns[column] not in ("date", "timestamp"):
            return to_rule_value(value)
        try:
            return times.to_datetime(times.parse(value, self._graph.plan.zone))
        except (ValueError, AttributeError, OverflowError):  # history from when the column was of another kind
            return None

    @cached_property
    def expired(self) -> bool:
        """Whether the entity is past its source's `ttl`, so that no rule may rely on it."""
        return self._graph.plan.origins[self._source].has_expired(self._view.clock - self.version.updated_at)

    @property
    def trust(self) -> str:
        """The trust grade of the entity's source."""
        return self._graph.plan.origins[self._source].trust

    def fact(self, column: str) -> Fact:
        """Return a column's value as evidence, with its source and update time."""
        plan, version = self._graph.plan, self.version
        value = EntityRenderer(plan, self.plan).masked({column: self.get(column)})[column]
        source, updated_at = self._source, times.rfc3339(version.updated_at)
        stale = self.expired or self._view.is_late(source, self.id)
        return Fact(self.id, column, value, source, updated_at, self.trust, version.live, stale)

    def neighbour(self, hop: RelationHop) -> "EntityRow | None":
        """Follow one relation. Returns None unless there is exactly one neighbour and the caller may see it."""
        view, graph = self._view, self._graph
        groups = [rows for link_type, rows in graph.groups(self.node) if link_type in hop.link_types]
        visible = {node for rows in groups for node in view.entities(rows, len(rows))[0]}
        if len(visible) != 1:
            return None
        node = visible.pop()
        # A live `link` can add an edge that the mapping rules out. It must stop the rule even where it is hidden.
        for edge in (edge for rows in groups if len(rows) > 1 or len(groups) > 1 for edge in rows.tolist()):
            other = edge[ITEM]
            is_linked = other != node and edge[VALID_FROM] <= view.at < edge[VALID_TO]
            if is_linked and graph.exists(other, view.at) and not graph.is_erased(graph.id_of(other)):
                return None
        return EntityRow(view, node, graph.id_of(node))


class RuleContext:
    """Evaluates access and policies for one caller at one time."""

    def __init__(self, book: Rulebook, view: GraphView, claims: Mapping[str, Any]) -> None:
        self.book = book.canary if book.canary and CANARY in view.labels else book
        self.view, self.claims = view, claims

    @cached_property
    def labels(self) -> frozenset[str]:
        """The caller's access labels."""
        return access_rules.labels_of(self.claims, self.view.graph.plan.clearances) | self.view.labels

    def passes(self, guard: access_rules.RuleTemplates) -> bool:
        """Return whether the caller passes access rules that need no row."""
        return not guard or access_rules.admits(_audience(guard), self.labels)

    def sees_all_neighbours(self, start: EntityRow, hop: RelationHop) -> bool:
        """Return whether the access rules guarantee that the caller sees all neighbours, whichever ones exist."""
        key = start.plan.name, hop, self.view.at != times.LATEST
        if key not in (known := self.book.neighbour_requirements):
            known[key] = neighbour_access.requirements(self.view.graph.plan, key[0], hop, in_the_past=key[2])
        return (needed := known[key]) is not None and all(
            self.passes(one.guard) or access_rules.admits(one.audience(start.id), self.labels) for one in needed
        )

    def version(self, policy: Policy, row: EntityRow | None) -> PolicyVersion | None:
        """Return the version in force. None if there is none, it is hidden, or hidden data decides which it is."""
        chosen = None
        for version in policy.versions:
            if chosen and (len(version.stated.scope), version.start) != (len(chosen.stated.scope), chosen.start):
                break
            if version.start <= self.view.clock < version.end:
                holds = [self._holds(key, values, row) for key, values in version.stated.scope.items()]
                if False in holds:
                    continue
                # Two versions can still tie here, for a caller who holds the role of each.
                if None in holds or (chosen and chosen.stated.value != version.stated.value):
                    return None
                chosen = chosen or version
        return chosen if chosen and self.passes(chosen.guard) else None

    def _holds(self, key: str, values: tuple[str, ...], row: EntityRow | None) -> bool | None:
        if key.startswith(CALLER):
            return any(f"{key[len(CALLER) :]}:{value}" in self.labels for value in values)
        value = row.get(key) if row and not row.expired else None
        return None if value is None else as_scope_value(value) in values


class RuleInputs:
    """Looks up the values that one set of rules reads, and records them as evidence."""

    def __init__(
        self,
        rule_context: RuleContext,
        subjects: RuleVariables,
        row: EntityRow | None,
        inputs: Mapping[str, Any] | None,
    ) -> None:
        """`inputs` is None in a pack, where it is not yet known which inputs the caller will give."""
        self._rule_context, self._subjects, self._inputs = rule_context, subjects, inputs
        self._rows = {"entity": row}
        self.policies: dict[str, PolicyDetails] = {}
        self.read: dict[tuple[str, str], EntityRow] = {}
        """By entity and column."""

    def evaluate(self, expression: Expression) -> Any:
        """Evaluate an expression, and record the values that it reads."""
        return evaluate(expression, self._look_up, times.to_datetime(self._rule_context.view.clock))

    def _look_up(self, reference: Reference) -> Any:
        name, *below = reference.path
        if reference.root == "inputs":
            if self._inputs is None:
                return None
            value = self._inputs.get(name)
        elif reference.root == "caller":
            value = _claim(self._rule_context.claims, reference)
            below = []
        elif reference.root == "policy":
            if (value := self._policy(name)) is None:
                return None
        elif (row := self._row(reference.root)) and row.shows(name):
            value = row.typed(name)
            self.read[row.id, name] = row
            if row.expired or (value is None and row.get(name) is not None):
                return None
        else:
            return None  # even for has(), which must not take a hidden value for an empty one
        for key in below:
            if not isinstance(value, dict | None):  # of the wrong kind, which has() must not take for empty
                return None
            value = value.get(key) if value else None
        value = None if value == "" and reference.root != "policy" else value
        if reference.form == "presence":  # before `to_rule_value`, as too large a number is not an absent one
            return value is not None
        return to_rule_value(value) if reference.root == "inputs" else value

    def _row(self, name: str) -> EntityRow | None:
        if name not in self._rows:
            row = self._rows["entity"]
            for hop in self._subjects.neighbours[name]:
                row = row.neighbour(hop) if row and self._rule_context.sees_all_neighbours(row, hop) else None
            self._rows[name] = row
        return self._rows[name]

    def _policy(self, name: str) -> Any:
        subject = self._subjects.scoped_by.get(name)
        row = self._row(subject) if subject else None
        version = self._rule_context.version(self._rule_context.book.policies[name], row)
        if version is None:
            return None
        self.policies[name] = version.stated
        if row:
            self.read |= {(row.id, key): row for key in version.stated.scope if not key.startswith(CALLER)}
        return to_rule_value(version.stated.value)


def _claim(claims: Mapping[str, Any], reference: Reference) -> Any:
    """Return a claim as a list or a single value, as the rule uses it.

    Issuers send one role as text and two as a list.
    """
    value = to_rule_value(nested_value(dict(claims), reference.path))
    if reference.path == ("scope",) and isinstance(value, str):
        value = value.split()
    if reference.form == "list":
        return value if value is None or isinstance(value, list | dict) else [value]
    if reference.form == "size":
        return value
    return value[0] if isinstance(value, list) and len(value) == 1 else value
