"""What rules may read: fields, neighbours, policies, claims and inputs. Whatever the caller may not see is None."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from packhouse import ids, times
from packhouse.access import rules
from packhouse.access.canary import CANARY
from packhouse.decisions import neighbours
from packhouse.decisions.evaluation import evaluate
from packhouse.decisions.expressions import Expression, Reference
from packhouse.decisions.rulebook import CALLER, Hop, Policy, PolicyVersion, Rulebook, Stated, Subjects, as_scope_value
from packhouse.decisions.values import to_rule_value
from packhouse.live.overlay import LiveGraph
from packhouse.live.records import Version
from packhouse.packs.lines import EntityWriter
from packhouse.packs.view import View
from packhouse.release.graph import BORN, DIED, ITEM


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
    """Whether a pack would mark it so: it is past its source's `ttl`, or the source is late."""


def descend(value: Any, path: Iterable[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@lru_cache(maxsize=4096)
def _audience(guard: rules.Guard) -> rules.Audience:
    return rules.audience(guard, {})


class Row:
    """An entity that the caller can see. Its record is loaded when a field is first read."""

    def __init__(self, view: View, node: int, entity: str) -> None:
        assert isinstance(view.graph, LiveGraph)
        self._graph, self._view, self.node, self.id = view.graph, view, node, entity
        self.plan = view.graph.plan.types[ids.type_of(entity)]

    @cached_property
    def version(self) -> Version:
        version = self._graph.version(self.node, self._view.at)
        assert version
        if version.open and not self._sees(self.plan.all_hidden):
            return version._replace(updated_at=version.open[0], live=version.open[1])
        return version

    @property
    def _source(self) -> str:
        return self._graph.plan.source_of(self.plan.name)

    def shows(self, column: str) -> bool:
        return self._sees(self.plan.secret_of.get(column))

    def _sees(self, secret: int | None) -> bool:
        return secret is None or bool(self._view.sight[self._graph.secret_rules(self.node)[secret]])

    def get(self, column: str) -> Any:
        value = self.version.record.get(column) if self.shows(column) else None
        return None if value == "" else value

    def typed(self, column: str) -> Any:
        value = self.get(column)
        if value is None or self.plan.columns[column] not in ("date", "timestamp"):
            return to_rule_value(value)
        try:
            return times.moment(times.parse(value, self._graph.plan.zone))
        except (ValueError, AttributeError, OverflowError):  # history from when the column was of another kind
            return None

    @cached_property
    def expired(self) -> bool:
        """Past its source's `ttl`, a fact is not current, and no rule may rely on it."""
        return self._graph.plan.origins[self._source].has_expired(self._view.clock - self.version.updated_at)

    @property
    def trust(self) -> str:
        return self._graph.plan.origins[self._source].trust

    def fact(self, column: str) -> Fact:
        plan, version = self._graph.plan, self.version
        value = EntityWriter(plan, self.plan).masked({column: self.get(column)})[column]
        source, updated_at = self._source, times.rfc3339(version.updated_at)
        stale = self.expired or self._view.is_late(source, self.id)
        return Fact(self.id, column, value, source, updated_at, self.trust, version.live, stale)

    def neighbour(self, hop: Hop) -> "Row | None":
        """The entity at the other end. None where there is none, or several, or it is hidden."""
        view, graph = self._view, self._graph
        groups = [rows for way, rows in graph.groups(self.node) if way in hop.ways]
        visible = {node for rows in groups for node in view.entities(rows, len(rows))[0]}
        if len(visible) != 1:
            return None
        node = visible.pop()
        # A live `link` can add an edge that the mapping rules out. It must stop the rule even where it is hidden.
        for edge in (edge for rows in groups if len(rows) > 1 or len(groups) > 1 for edge in rows.tolist()):
            other = edge[ITEM]
            is_linked = other != node and edge[BORN] <= view.at < edge[DIED]
            if is_linked and graph.exists(other, view.at) and not graph.is_erased(graph.id_of(other)):
                return None
        return Row(view, node, graph.id_of(node))


class Standing:
    """Evaluates access and policies for one caller at one time."""

    def __init__(self, book: Rulebook, view: View, claims: Mapping[str, Any]) -> None:
        self.book = book.canary if book.canary and CANARY in view.labels else book
        self.view, self.claims = view, claims

    @cached_property
    def labels(self) -> frozenset[str]:
        return rules.labels_of(self.claims, self.view.graph.plan.clearances) | self.view.labels

    def passes(self, guard: rules.Guard) -> bool:
        return not guard or rules.admits(_audience(guard), self.labels)

    def sees_all_neighbours(self, start: Row, hop: Hop) -> bool:
        """Whether the access rules make that certain. It does not depend on which neighbours there are."""
        key = start.plan.name, hop, self.view.at != times.LATEST
        if key not in (known := self.book.neighbour_requirements):
            known[key] = neighbours.requirements(self.view.graph.plan, key[0], hop, in_the_past=key[2])
        return (needed := known[key]) is not None and all(
            self.passes(one.guard) or rules.admits(one.audience(start.id), self.labels) for one in needed
        )

    def version(self, policy: Policy, row: Row | None) -> PolicyVersion | None:
        """The version in force. None also where it is hidden, or where the caller cannot tell which one it is."""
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

    def _holds(self, key: str, values: tuple[str, ...], row: Row | None) -> bool | None:
        if key.startswith(CALLER):
            return any(f"{key[len(CALLER) :]}:{value}" in self.labels for value in values)
        value = row.get(key) if row and not row.expired else None
        return None if value is None else as_scope_value(value) in values


class Facts:
    """Looks up the values that one set of rules reads, and records them as evidence."""

    def __init__(
        self, standing: Standing, subjects: Subjects, row: Row | None, inputs: Mapping[str, Any] | None
    ) -> None:
        """With `inputs` None, as in a pack, it is not even known which will be given."""
        self._standing, self._subjects, self._inputs = standing, subjects, inputs
        self._rows = {"entity": row}
        self.policies: dict[str, Stated] = {}
        self.read: dict[tuple[str, str], Row] = {}
        """By entity and column."""

    def evaluate(self, expression: Expression) -> Any:
        return evaluate(expression, self._look_up, times.moment(self._standing.view.clock))

    def _look_up(self, reference: Reference) -> Any:
        name, *below = reference.path
        if reference.root == "inputs":
            if self._inputs is None:
                return None
            value = self._inputs.get(name)
        elif reference.root == "caller":
            value = _claim(self._standing.claims, reference)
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

    def _row(self, name: str) -> Row | None:
        if name not in self._rows:
            row = self._rows["entity"]
            for hop in self._subjects.neighbours[name]:
                row = row.neighbour(hop) if row and self._standing.sees_all_neighbours(row, hop) else None
            self._rows[name] = row
        return self._rows[name]

    def _policy(self, name: str) -> Any:
        subject = self._subjects.scoped_by.get(name)
        row = self._row(subject) if subject else None
        version = self._standing.version(self._standing.book.policies[name], row)
        if version is None:
            return None
        self.policies[name] = version.stated
        if row:
            self.read |= {(row.id, key): row for key in version.stated.scope if not key.startswith(CALLER)}
        return to_rule_value(version.stated.value)


def _claim(claims: Mapping[str, Any], reference: Reference) -> Any:
    """Issuers give one role as a text and two as a list, so a claim takes the shape that the rule uses it in."""
    value = to_rule_value(descend(dict(claims), reference.path))
    if reference.path == ("scope",) and isinstance(value, str):
        value = value.split()
    if reference.form == "list":
        return value if value is None or isinstance(value, list | dict) else [value]
    if reference.form == "size":
        return value
    return value[0] if isinstance(value, list) and len(value) == 1 else value
