"""Identify who sent an event, and check that the writer may make a change that affects access."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

from packhouse.core import access_rules, ids
from packhouse.core.decimal_json import Record
from packhouse.errors import RequestError
from packhouse.reader.live.entity_state import EntityState
from packhouse.reader.live.history_types import LiveChange
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.release.audiences import NOBODY
from packhouse.release.plan import Plan

WRITE_SCOPE = "events:write"
ACCESS_SCOPE = "events:access"
NEEDS_ACCESS_SCOPE = (
    "This event could change who may see an entity. That needs a token which can already read all of that entity, "
    f"or one with the scope {ACCESS_SCOPE}."
)
_LONGEST_NAME = 200


class Writer(NamedTuple):
    name: str
    """What is recorded with each of its events."""
    labels: frozenset[str] | None
    """None for whoever runs the workspace, to whom no rule applies."""

    @classmethod
    def of(cls, claims: Mapping[str, Any], plan: Plan) -> "Writer":
        labels = access_rules.labels_of(claims, plan.clearances)
        if f"scope:{WRITE_SCOPE}" not in labels:
            raise RequestError(403, f"Events need the scope {WRITE_SCOPE}.")
        name = next((f"{claim}:{claims[claim]}" for claim in ("sub", "client_id", "azp") if claims.get(claim)), "token")
        return cls(name[:_LONGEST_NAME].encode(errors="replace").decode(), labels)


OPERATOR = Writer("operator", None)


class AccessCheck:
    """Checks the events of a token without `ACCESS_SCOPE`, against the graph as it was before the call.

    A refusal depends on which columns an event names, never on their values, so it cannot be used to guess one.
    `access.always` is not its job: the caller has already kept the event inside the writer's tenant.
    """

    def __init__(self, graph: LiveGraph, labels: frozenset[str]) -> None:
        self._graph, self._plan, self._labels = graph, graph.plan, labels
        self._tenant_columns = set(access_rules.columns_of(self._plan.always))
        self._rule_columns = {
            name: self._plan.rule_columns[name].difference(plan.key) for name, plan in self._plan.types.items()
        }

    def allows(self, change: LiveChange, columns: Collection[str], state_of: Callable[[str], EntityState]) -> bool:
        """Return whether the writer may make the change. `columns` are all that the event names, valid or not."""
        if change.is_plain(self._plan) and self._is_plain(change, columns):
            return True
        state = state_of(change.entity)
        affected = [end for edge in change.edges for end in edge[1:] if self._like(end) == edge.relation]
        if self._changes_own_rules(change, columns, state):
            affected.append(change.entity)
        if change.set:
            affected += self._new_borrowers(change, state)
        return all(map(self.reads_whole_row, affected)) and self._reads_copies(change, columns, state)

    def _reads_copies(self, change: LiveChange, columns: Collection[str], state: EntityState) -> bool:
        """Return whether the writer passes the rules that the row's copies fill from the columns that it changes.

        Otherwise a previous owner could reopen a document by undoing the event that closed it.
        """
        for shared in self._plan.shared_rule_columns:
            is_changed = change.delete or any(column in columns for column in (shared.column, *shared.join))
            if shared.original == state.plan.name and is_changed and shared.column not in state.plan.access_columns:
                last, name = self._graph.replay(change.entity).last, shared.copy.removeprefix("doc:")
                copy = None if shared.is_document else self._plan.types[name]
                rules = (*copy.guard, *chain(*copy.secrets)) if copy else self._plan.collections[name]
                if not self._passes(rules, {shared.copy_column: last and last.record.get(shared.column)}):
                    return False
        return True

    def reads_whole_row(self, entity: str) -> bool:
        """Return whether the writer may read the entity with all its restricted fields.

        A deleted entity is judged by its last row. One that never had a row must be readable whatever its row holds.
        """
        replay = self._graph.replay(entity)
        row = last.record if (last := replay.last) else replay.state.key
        return self.sees(entity) and all(self._passes(guard, row) for guard in replay.plan.secrets)

    def sees(self, entity: str) -> bool:
        """Return whether the writer may read the entity, even if its restricted fields are hidden."""
        replay = self._graph.replay(entity)
        if replay.last:
            return access_rules.admits(self._graph.audience_of(entity), self._labels)
        return self._sees_any(replay.plan.name, replay.state.key)

    def _is_plain(self, change: LiveChange, columns: Collection[str]) -> bool:
        """Check the usual case without a replay: the entity exists, and no rule reads the columns."""
        if not self._rule_columns[ids.type_of(change.entity)].isdisjoint(columns):
            return False
        return (node := self._graph.find(change.entity)) is not None and self._graph.present_rules[node] != NOBODY

    def _changes_own_rules(self, change: LiveChange, columns: Collection[str], state: EntityState) -> bool:
        plan, deciding = state.plan, self._rule_columns[state.plan.name]
        by_row = deciding - self._tenant_columns
        if change.delete:  # it drops the live values before it, which can uncover an older owner in the source
            return bool(by_row or plan.like)
        if change.set is None:
            return False
        if not by_row.isdisjoint(columns):
            return True
        now, replay = state.version(), self._graph.replay(change.entity)
        if last := now or replay.last:
            if any(last.record.get(c) != change.set.get(c) for c in deciding.intersection(columns)):
                return True  # a move between two tenants that the writer belongs to
            if not now and (plan.access_columns or plan.like) and self._lends(plan.name):
                return True  # bringing the row back gives its borrowers their readers again
        if change.requires:
            # The receipt would show a restricted state. And a state can block or unblock another event's revocation.
            others = (other for other in replay.past.changes if other.requires and other.at >= change.at)
            is_restricted = not change.requires.keys().isdisjoint(plan.hidden)
            return is_restricted or any(not by_row.isdisjoint(other.set or ()) for other in others)
        return False

    def _new_borrowers(self, change: LiveChange, state: EntityState) -> set[str]:
        """Return the entities that would inherit this one's rule, through the columns that the change sets."""
        fields = change.set or {}
        ends = [
            end
            for relation in self._plan.own_relations[state.plan.name]
            for end in (relation.start, relation.end)
            if self._plan.types[end.type].like == relation.type and not fields.keys().isdisjoint(end.key)
        ]
        if not ends:
            return set()
        after = state.copy()
        after.change(change)  # part of a key may be outranked
        rows = [(version.record if (version := state.version()) else state.key) | fields]
        rows += [version.record] if (version := after.version()) else []
        return {entity for end in ends for row in rows if (entity := ids.entity_id(end.type, end.key, row))}

    def _sees_any(self, type_name: str, key: Record) -> bool:
        plan = self._plan.types[type_name]
        return self._passes(plan.guard, key) and all(self._sees_any(one, {}) for one in self._lenders(type_name))

    def _passes(self, guard: access_rules.RuleTemplates, row: Record) -> bool:
        own = tuple(rule for rule in guard if rule not in self._plan.always)
        return access_rules.admits(access_rules.audience_for_row(own, row), self._labels)

    def _like(self, entity: str) -> str | None:
        return self._plan.types[ids.type_of(entity)].like

    def _lenders(self, type_name: str) -> Iterable[str]:
        like = self._plan.types[type_name].like
        pairs = ({r.start.type, r.end.type} for r in self._plan.relations if r.type == like)
        return {other for pair in pairs if type_name in pair for other in pair - {type_name}}

    def _lends(self, type_name: str) -> bool:
        return any(type_name in self._lenders(borrower) for borrower in self._plan.types)
