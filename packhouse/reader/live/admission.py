"""Decide the status of each event that is sent, and write the admitted ones to the journal."""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from packhouse.core import access_rules, ids, times
from packhouse.core.decimal_json import Record, decode_record, encode
from packhouse.core.times import FOREVER
from packhouse.errors import RequestError
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live import blind_receipts, events, review_queue, tenant_ids
from packhouse.reader.live.entity_replay import apply_link_changes
from packhouse.reader.live.entity_state import EntityState
from packhouse.reader.live.graph_patch import changes_of
from packhouse.reader.live.history_types import Edge, LiveChange
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.live.writers import ACCESS_SCOPE, NEEDS_ACCESS_SCOPE, OPERATOR, AccessCheck, Writer

Status = Literal["applied", "duplicate", "stale", "queued", "rejected"]
_REFUSED = "This entity cannot be changed with this token."


class Receipt(msgspec.Struct, omit_defaults=True, gc=False):
    id: str | None
    status: Status
    reason: str | None = None


def admit_events(graph: LiveGraph, journal: Journal, writer: Writer, sent: Sequence[object]) -> list[Receipt]:
    """Validate and store the events, and return a receipt for each.

    `graph` must be caught up inside `journal.writing()`.
    """
    tenant = "" if writer.labels is None else tenant_ids.tenant_prefix(graph.plan, writer.labels)
    named = [name and tenant + name for name in map(events.id_of, sent)]
    batch = Admission(graph, journal, writer, journal.known([name for name in named if name]))
    receipts = []
    for name, raw in zip(named, sent, strict=True):
        try:
            receipts.append(batch.take(events.parse(raw, name)))
        except events.InvalidEvent as error:
            receipts.append(Receipt(name, "rejected", str(error)))
    blocked = batch.write()
    for receipt in receipts if blocked or tenant else ():
        if receipt.id in blocked and receipt.status != "duplicate":
            receipt.status, receipt.reason = "queued", review_queue.TRANSITION
        receipt.id = receipt.id and receipt.id.removeprefix(tenant)
    return receipts


def review_events(graph: LiveGraph, journal: Journal, event_ids: Sequence[str], *, accept: bool) -> list[Receipt]:
    """Accept or reject queued events.

    An accepted one is validated again, since the mapping may have gained its field.
    """
    batch, receipts = Admission(graph, journal, OPERATOR, set()), []
    sent = {waiting.id: waiting.event for waiting in review_queue.queued_events(journal)}
    for name in [tenant_ids.resolve_event_id(graph.plan, given, sent) or given for given in event_ids]:
        if (closed := review_queue.close(journal, name)) is None:
            raise RequestError(
                400, f"No event {name!r} is waiting, so nothing was done. `packhouse review` lists them."
            )
        change, cause = closed
        if accept:
            try:
                again = batch.read(events.parse(decode_record(sent[name]), name), [])
            except events.InvalidEvent as error:
                raise RequestError(400, f"Event {name!r} no longer fits, so nothing was done. {error}") from None
            verdict = replace(again if cause == "doubt" else change, requires=None, since=again.since)
            verdict.writer = change.writer
            if change.pending and verdict.set is not None:  # an unreadable owner must not leave the old one in place
                verdict.set = dict.fromkeys(change.pending) | verdict.set
        else:
            verdict = LiveChange(name, change.entity, change.at, writer=OPERATOR.name, rejected=True)
        if cause == "transition":  # it is in the journal already, so the verdict takes its place
            verdict.id, verdict.cancels = review_queue.reviewed_id(name), name
        elif change.pending is not None:
            verdict.cancels = review_queue.pending_id(name)
            verdict.unlink = verdict.unlink if accept else change.unlink
        if not accept and verdict.cancels and ids.type_of(verdict.entity) in graph.plan.types:
            batch.add(verdict)
        receipts.append(Receipt(name, batch.add(verdict) if accept else "rejected"))
    batch.write()
    return receipts


class Admission:
    """Admits the events of one call. Each is checked with the earlier ones taken into account."""

    def __init__(self, graph: LiveGraph, journal: Journal, writer: Writer, known: set[str]) -> None:
        self._graph, self._journal, self._writer, self._known = graph, journal, writer, known
        labels = self._labels = writer.labels
        self._access = None if labels is None or f"scope:{ACCESS_SCOPE}" in labels else AccessCheck(graph, labels)
        self._plan, self._built_at = graph.plan, graph.manifest.at
        self._clock = max(times.now(), self._built_at)
        self._sourceless = {name for name, plan in self._plan.types.items() if not plan.source}
        self._tenant_columns = set(access_rules.columns_of(self._plan.always))
        self._admitted: list[LiveChange] = []
        self._added: dict[str, list[LiveChange]] = {}
        """The same, by entity."""
        self._states: dict[str, EntityState] = {}
        self._edge_changes: dict[Edge, list[LiveChange]] = {}

    def read(self, event: events.Event, doubts: list[str]) -> LiveChange:
        change = events.validate_event(self._plan, event, self._clock, doubts)
        change.writer = self._writer.name
        if self._graph.erased and any(map(self._graph.is_erased, change.entities)):
            raise events.InvalidEvent(_REFUSED)
        if change.at <= self._built_at:
            change.since = self._built_at + 1
        if change.requires:
            change.followed_source = self._state(change.entity).source_allows(change)
        if self._sourceless:
            named = (end for end in self._named_by_fields(change) if ids.type_of(end) in self._sourceless)
            change.names = tuple(end for end in named if not self._graph.is_erased(end))
        return change

    def take(self, event: events.Event) -> Receipt:
        doubts: list[str] = []
        change = self.read(event, doubts)
        if event.id in self._known:
            return Receipt(event.id, "duplicate")
        if self._plan.always and self._labels is not None:
            self._require_always(change, self._labels)
        if self._access and not self._access.allows(change, event.set or (), self._state):
            raise events.InvalidEvent(NEEDS_ACCESS_SCOPE)
        self._known.add(event.id)
        if doubts:
            self._revoke_at_once(change, event.set or ())
            review_queue.add(self._journal, change, encode(event).decode(), "doubt", reason := " ".join(doubts))
            return Receipt(event.id, "queued", reason)
        status, access = self.add(change), self._access
        # Otherwise nothing newer exists, so the writer's own events give the same status, and no row has to be read.
        may_differ = status == "stale" or change.edges or self._plan.types[ids.type_of(change.entity)].states
        if access and may_differ and not all(map(access.reads_whole_row, change.entities)):
            on_edge = self._edge_changes[change.edges[0]] if change.edges else []
            is_stale = blind_receipts.is_stale(self._graph, change, self._added[change.entity][:-1], on_edge)
            status = "stale" if is_stale else "applied"
        is_blind = access and change.requires and not access.sees(change.entity)
        return Receipt(event.id, status, blind_receipts.STATE_NOT_SHOWN if is_blind else None)

    def _revoke_at_once(self, change: LiveChange, named: Iterable[str]) -> None:
        """Apply the part of a doubtful change that takes access away, and note it in `change.pending` for the review.

        That part empties the rule columns which the change would alter, and removes an edge that `like` follows.
        """
        plan = self._plan.types[ids.type_of(change.entity)]
        deciding = self._plan.rule_columns[plan.name].difference(plan.key)
        columns = deciding - self._tenant_columns if change.delete else deciding.intersection(named)
        edge = change.unlink
        is_followed = edge and any(self._plan.types[ids.type_of(end)].like == edge.relation for end in edge[1:])
        if columns or is_followed:
            change.pending = {column: (change.set or {}).get(column) for column in sorted(columns)}
            revocation = LiveChange(review_queue.pending_id(change.id), change.entity, change.at, since=change.since)
            revocation.pending, revocation.unlink = change.pending, edge if is_followed else None
            revocation.writer = change.writer
            self.add(revocation)

    def add(self, change: LiveChange) -> Status:
        """Add a change to the batch, and return its status. `write` checks state transitions, once for each entity."""
        entity, takes_effect = change.entity, bool(change.activity)
        if edge := change.link or change.unlink:
            if edge not in self._edge_changes:
                self._edge_changes[edge] = changes_of(self._graph, edge)
            self._edge_changes[edge].append(change)
            extracted = self._graph.extract_times.get(edge.kind, {})
            spans = apply_link_changes(
                edge, self._graph.spans(edge), self._edge_changes[edge], self._graph.first_build, extracted
            )
            takes_effect |= any(span.valid_to == FOREVER for span in spans) == bool(change.link)
        if change.set is not None or change.delete:
            is_latest = entity not in self._added and self._graph.is_latest(change)
            takes_effect |= is_latest or not self._state(entity).is_outranked(change)
        if entity in self._states:
            self._states[entity].change(change)
        self._added.setdefault(entity, []).append(change)
        self._admitted.append(change)
        return "applied" if takes_effect else "stale"

    def write(self) -> set[str]:
        """Append the changes to the journal. Return the ids to report as blocked by their entity's state."""
        self._journal.append("change", [(change.id, encode(change).decode()) for change in self._admitted])
        waiting: set[str] = set()
        with_states = tuple(f"{name}:" for name, plan in self._plan.types.items() if plan.states)
        for entity, added in self._added.items():
            if entity.startswith(with_states):
                blocked = self._graph.replay(entity).blocked_with(added)
                review_queue.set_blocked(self._journal, entity, blocked)
                if blocked and (not self._access or self._access.sees(entity)):
                    waiting.update(change.id for change in blocked)
        return waiting

    def _state(self, entity: str) -> EntityState:
        if entity not in self._states:
            state = self._states[entity] = self._graph.replay(entity).state.copy()
            for change in self._added.get(entity, ()):
                state.change(change)
        return self._states[entity]

    def _row(self, entity: str) -> Record | None:
        """Return the entity's current row, or its last one if it is deleted."""
        version = self._state(entity).version() or self._graph.replay(entity).last
        return version.record if version else None

    def _named_by_fields(self, change: LiveChange) -> list[str]:
        """List the far ends of the edges that the change makes by setting their columns, or by creating the row."""
        relations = self._plan.own_relations[ids.type_of(change.entity)]
        if change.set is None or not relations:
            return []
        state = self._state(change.entity)
        row, exists = (self._row(change.entity) or state.key) | change.set, state.version()
        ends = [end for relation in relations for end in (relation.start, relation.end)]
        moved = [end for end in ends if not exists or not change.set.keys().isdisjoint(end.key)]
        named = [ids.entity_id(end.type, end.key, row) for end in moved]
        return [end for end in dict.fromkeys(named) if end and end != change.entity]

    def _require_always(self, change: LiveChange, labels: frozenset[str]) -> None:
        """Check `access.always` before and after the change, so that a writer stays inside its tenant."""
        for entity in {*change.entities, *self._named_by_fields(change)}:
            state, row = self._state(entity), self._row(entity)
            if not state.plan.source and self._tenant_columns:
                allowed = row is None or any(self._passes(grant, labels) for grant in self._graph.audience_of(entity))
            else:
                rows = [row] if row else []
                if entity == change.entity:
                    rows.append((row or state.key) | (change.set or {}))
                elif self._tenant_columns.issubset(state.plan.key):
                    rows.append(state.key)  # so that the answer is the same whether or not another tenant has it
                allowed = all(
                    access_rules.admits(access_rules.audience_for_row(self._plan.always, one), labels) for one in rows
                )
            if not allowed:
                raise events.InvalidEvent(_REFUSED)

    def _passes(self, grant: frozenset[str], labels: frozenset[str]) -> bool:
        """Check only a grant's tenant labels.

        An entity with no row has its tenant only through the rule that it inherits.
        """
        claims = {access_rules.claim_of(label) for rule in self._plan.always for label in rule.all}
        return all(label in labels for label in grant if access_rules.claim_of(label) in claims)
