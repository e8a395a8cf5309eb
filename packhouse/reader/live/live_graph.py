"""Serve a release's graph with the journal's later entries applied. Only one thread at a time may use it."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from packhouse.core import access_rules, ids
from packhouse.core.times import FOREVER, LATEST
from packhouse.reader.journal.journal import Journal, JournalEntry
from packhouse.reader.live.entity_replay import EntityReplay, edges_from_rows
from packhouse.reader.live.graph_patch import GraphPatch, compute_patch
from packhouse.reader.live.history_types import (
    EXTRACT_TIMES_FILE,
    Edge,
    EdgeInterval,
    EntityHistory,
    EntityVersion,
    ExtractTimes,
    LiveChange,
    TimelineEvent,
    decode_change,
    decode_past,
    stamp,
)
from packhouse.reader.live.links import LiveLinks
from packhouse.reader.live.row_copies import RowCopies, narrowed
from packhouse.release import mapped_arrays, recency, rendering
from packhouse.release.audiences import NOBODY
from packhouse.release.fragments import Fragment, Step
from packhouse.release.graph import ITEM, VALID_TO, StoredGraph
from packhouse.release.manifest import Manifest
from packhouse.release.plan import LIVE, RelationPlan, TypePlan
from packhouse.release.token_counter import load_token_counter


class LiveGraph(LiveLinks):
    def __init__(self, release: Path, manifest: Manifest, journal: Journal, tokenizer: Path) -> None:
        super().__init__(release, manifest)
        self.first_build = manifest.first_build
        self.position = manifest.journal_position
        self._journal, self._tokenizer = journal, tokenizer
        self._compiled_pasts = mapped_arrays.MappedStrings(self.folder, "pasts")
        self._renderers = {name: rendering.EntityRenderer(self.plan, plan) for name, plan in self.plan.types.items()}
        self._nodes: dict[str, int] = {}
        self._new_ids: list[str] = []
        self._changed: dict[int, list[LiveChange]] = {}
        """The entities that live changes have reached, each with those that wait until it is read, the latest last."""
        self._replays: dict[int, EntityReplay] = {}
        self._owned: dict[Edge, list[EdgeInterval]] = {}
        self._rendered: dict[int, dict[int, Fragment]] = {}
        """By node, and by the start of the version. Today's is under `LATEST`."""
        self._places: dict[int, tuple[Any, ...]] = {}
        """The sort keys that have been worked out, by node."""
        self._live_secret_rules: dict[int, list[int]] = {}
        self._erased_nodes: set[int] = set()
        self.erased: set[str] = set()
        """The keyed hashes of all erasures, folded in or not."""
        self.revised: list[int] = []
        """A node for each change to its row or its audience, in order. Queries follow this log."""
        self._compiled_rules = self.rules
        self._copies = RowCopies(self.plan, self.folder) if self.plan.shared_rule_columns else None
        self._erase(journal.erasures())
        if self._copies:
            self._update_audiences(set(self._copies.overridden))

    def catch_up(self, until: int | None = None) -> None:
        entries = self._journal.after(self.position)
        if entries := entries if until is None else [entry for entry in entries if entry.position <= until]:
            self._apply(entries)
            self.position = entries[-1].position

    def touched(self) -> set[int]:
        """Return the entities whose row, steps or links a live change has affected so far."""
        return {*self._changed, *self._links, *self._timelines}

    def entities(self) -> Iterable[int]:
        """Yield every node that is not a passage, whether or not its entity exists."""
        return chain(range(self.first_passage), range(self._compiled_nodes, self._compiled_nodes + len(self._new_ids)))

    def is_erased(self, entity: str) -> bool:
        return bool(self.erased) and self._journal.keyed_hash(entity) in self.erased

    # What the walk reads

    def find(self, entity: str) -> int | None:
        node = self._nodes.get(entity)
        return self.ids.find(entity) if node is None else node

    def id_of(self, node: int) -> str:
        return self.ids[node] if node < self._compiled_nodes else self._new_ids[node - self._compiled_nodes]

    def exists(self, node: int, at: int) -> bool:
        if node in self._changed:
            return at in self._rendered.get(node, ()) or self.version(node, at) is not None
        return node < self._compiled_nodes and StoredGraph.exists(self, node, at)

    def fragment(self, node: int, at: int) -> Fragment | None:
        if node not in self._changed:
            return StoredGraph.fragment(self, node, at)
        rendered = self._rendered.setdefault(node, {})
        if at != LATEST or at not in rendered:
            if (version := self.version(node, at)) is None:
                return None
            if (at := version.valid_from) not in rendered:
                rendered[at] = self._render(self.id_of(node), version)
        return replace(rendered[at])  # the view writes into it

    def _render(self, entity: str, version: EntityVersion) -> Fragment:
        renderer = self._renderers[ids.type_of(entity)]
        record = renderer.masked(version.record)
        fragment = renderer.fragment(entity, record, version.updated_at, version.live, version.open)
        rendering.count_fragment_tokens([fragment], self.count)
        return fragment

    def _place(self, node: int) -> tuple[Any, ...]:
        if node not in self._places:
            layout = self.manifest.layouts.get(ids.type_of(entity := self.id_of(node)))
            last = self.replay(entity).last if layout else None
            time = last.record.get(layout.time) if last and layout and layout.time else None
            self._places[node] = recency.sort_key(entity, layout.key_width if layout else 1, time)
        return self._places[node]

    def _time_of(self, entity: str) -> str | None:
        layout = self.manifest.layouts.get(ids.type_of(entity))
        return layout.time if layout else None

    def version(self, node: int, at: int) -> EntityVersion | None:
        """Return an entity's whole record at a time, without applying any access rule."""
        return self.replay(self.id_of(node)).version(at)

    def is_live_only(self, entity: str) -> bool:
        """Return whether live events created the entity, and no source has ever had it."""
        return self.find(entity) is not None and not self.past(entity).deliveries

    def count(self, texts: Sequence[str]) -> list[int]:
        """Count the tokens of texts that were not compiled. The first call in a process loads the tokenizer."""
        return load_token_counter(self._tokenizer)(texts)

    def audience_of(self, entity: str) -> access_rules.Audience:
        node = self.find(entity)
        return access_rules.NO_ONE if node is None else self.audiences[self.rules[node]]

    def secret_rules(self, node: int) -> list[int]:
        return (
            self._live_secret_rules[node] if node in self._live_secret_rules else StoredGraph.secret_rules(self, node)
        )

    def step(self, item: int) -> Step:
        if item >= 0:
            return StoredGraph.step(self, item)
        log, event = self._live_steps[item]
        zone = self.plan.zone if log in self.plan.dated_logs else None
        attributes = {name: value for name, value in event.record.items() if name}
        step = rendering.render_step(event.activity, event.happened_at, event.origin == LIVE, attributes, zone)
        rendering.count_step_tokens([step], self.count)
        return step

    # What admission and an amendment read

    @cached_property
    def extract_times(self) -> ExtractTimes:
        if f"{self.folder.name}/{EXTRACT_TIMES_FILE}" not in self.manifest.files:  # built by Packhouse 0.2.0
            return {}
        return msgspec.json.decode((self.folder / EXTRACT_TIMES_FILE).read_bytes(), type=ExtractTimes)

    def past(self, entity: str) -> EntityHistory:
        node = self.find(entity)
        return self.replay(entity).past if node in self._changed else self._compiled_past(node)

    def replay(self, entity: str) -> EntityReplay:
        """Return the entity's replayed history. It is cached only for an entity that has live changes."""
        node = self.find(entity)
        if node is None or (replay := self._replays.get(node)) is None:
            replay = EntityReplay(self.plan, entity, self._compiled_past(node), self.first_build)
        if node in self._changed:
            replay.add(self._changed[node])
            self._replays[node], self._changed[node] = replay, []
        return replay

    def _compiled_past(self, node: int | None) -> EntityHistory:
        return (
            EntityHistory()
            if node is None or node >= self._compiled_nodes
            else decode_past(self._compiled_pasts.raw(node))
        )

    def is_latest(self, change: LiveChange) -> bool:
        """Return whether the change is newer than all else about its entity, judged without a replay."""
        node = self.find(change.entity)
        if node is None or node >= self._compiled_nodes or node in self._replays:
            return False
        self._nodes[change.entity] = node
        compiled, waiting = StoredGraph.fragment(self, node, LATEST), self._changed.get(node)
        if compiled is None or change.at <= compiled.at or (waiting and stamp(change) < stamp(waiting[-1])):
            return False
        # A restricted column may have changed later than the fragment shows.
        return not compiled.secrets or all(secret.at is None or change.at > secret.at for secret in compiled.secrets)

    def earlier_edges(self, entity: str, relations: Sequence[RelationPlan]) -> Iterable[Edge]:
        return edges_from_rows(relations, self.replay(entity).versions)

    def spans(self, edge: Edge) -> Sequence[EdgeInterval]:
        if edge in self._owned:
            return self._owned[edge]
        return self._compiled_spans(self._node(edge.start), edge.relation, self._node(edge.end))

    def retracted(self, edge: Edge) -> Mapping[int, int]:
        return {}  # a release has them applied

    def steps(self, entity: str, log: str, instants: Set[int]) -> Sequence[TimelineEvent]:
        return self._steps_at(self._node(entity), log, instants)

    # Applying entries

    def _apply(self, entries: list[JournalEntry]) -> None:
        fresh: dict[str, list[LiveChange]] = defaultdict(list)
        for change in [decode_change(entry.body) for entry in entries if entry.kind == "change"]:
            if change.entity in fresh or not self._defer(change):
                for entity in change.entities:
                    fresh[entity].append(change)
        for entity in fresh:
            if ids.type_of(entity) in self.plan.types:
                self._changed.setdefault(self._node(entity), [])
        timed = {node: self._place(node) for node in [self._node(entity) for entity in fresh if self._time_of(entity)]}
        self._apply_patch(compute_patch(self.plan, self, fresh))
        for node in timed:
            self._places.pop(node)
        for node in [node for node, place in timed.items() if self._place(node) != place]:
            self._move(node)
        self._erase([entry.id for entry in entries if entry.kind == "erasure"])

    def _defer(self, change: LiveChange) -> bool:
        """Put off a change to plain fields until its entity is read, since it affects no other node."""
        if not change.is_plain(self.plan) or self._time_of(change.entity) in (change.set or ()):
            return False
        if (node := self.find(change.entity)) is None or self.present_rules[node] == NOBODY:
            return False
        if change.at <= self.manifest.at != self.first_build:  # it may show an extract to be older than a deletion
            return False
        if node in self._replays and self._replays[node].reaches_back(change):
            return False
        insort(self._changed.setdefault(node, []), change, key=stamp)
        self._rendered.pop(node, None)
        self.revised.append(node)
        return True

    def _apply_patch(self, patch: GraphPatch) -> None:
        affected = set(map(self._node, patch.entities))
        for node in affected:
            self._rendered.pop(node, None)
        self._owned |= patch.owned
        for edge, spans in patch.edges.items():
            start, end = self._node(edge.start), self._node(edge.end)
            self._replace_spans(start, edge.relation, end, spans)
            for node, entity in ((start, edge.start), (end, edge.end)):
                if (plan := self.plan.types.get(ids.type_of(entity))) and plan.like == edge.relation:
                    affected.add(node)
        for (entity, log), steps in patch.timelines.items():
            self._replace_steps(self._node(entity), log, steps, patch.instants.get((entity, log)))
        self._update_audiences(affected)

    def _update_audiences(self, nodes: set[int]) -> None:
        """Recompute the audiences of these entities, of their copies, and of whatever inherits from them."""
        by_type = defaultdict(set)
        for node in nodes | self._update_copies(nodes):
            by_type[ids.type_of(self.id_of(node))].add(node)
        for name, plan in self.plan.types.items():  # lenders come first
            borrowers = [(one.name, one.like) for one in self.plan.types.values() if one.like and one is not plan]
            for node in by_type[name]:
                if self._update_audience(node, plan):
                    for borrower, relation in borrowers:
                        related = self._related(node, relation, 0)
                        by_type[borrower].update(n for n in related if ids.type_of(self.id_of(n)) == borrower)

    def _update_copies(self, nodes: set[int]) -> set[int]:
        """Update the audiences of the passages made from these entities' rows. Return the entities made from them."""
        if not (copies := self._copies):
            return set()
        affected: set[int] = set()
        for node in nodes:
            if copies.is_original(ids.type_of(entity := self.id_of(node))):
                self._changed.setdefault(node, [])
                affected |= copies.update(self.replay(entity))
        passages = {node for node in affected if self.first_passage <= node < self._compiled_nodes}
        for node in passages - self._erased_nodes:
            audience = copies.passage_audience(node, self.audiences[self._compiled_rules[node]])
            self._set_rule(node, self.audiences.number(audience), present=True)
        return affected - passages

    def _update_audience(self, node: int, plan: TypePlan) -> bool:
        """Recompute one entity's audience. Return whether it changed."""
        before = self.rules[node], self.present_rules[node]
        self._changed.setdefault(node, [])
        replay = self.replay(self.id_of(node))
        last = None if node in self._erased_nodes else replay.last
        record, end = (last.record, last.valid_to) if last else ({}, 0)
        new_values = self._copies.new_values(node, replay, record) if self._copies and last else {}

        def allowed_by(rules: access_rules.RuleTemplates) -> access_rules.Audience:
            return narrowed(access_rules.audience_for_row(rules, record), rules, record, new_values)

        audience = allowed_by(plan.guard) if last else access_rules.NO_ONE
        if plan.like:
            inherited = {
                self.rules[other] for other in self._related(node, plan.like, end) if self._last_end(other) >= end
            }
            audience = access_rules.inherited_audience(audience, (self.audiences[number] for number in inherited))
        self._set_rule(node, self.audiences.number(audience), present=end == FOREVER)
        if plan.secrets:
            self._live_secret_rules[node] = [self.audiences.number(allowed_by(rules)) for rules in plan.secrets]
        return before != (self.rules[node], self.present_rules[node])

    def _related(self, node: int, relation: str, until: int) -> list[int]:
        link_type = self.plan.link_type_id("facts", relation)
        groups = self._rows_along(node, link_type), self._rows_along(node, link_type ^ 1)
        return [other for rows in groups for other in rows[rows[:, VALID_TO] >= until, ITEM].tolist()]

    def _last_end(self, node: int) -> int:
        if node in self._changed:
            return last.valid_to if (last := self.replay(self.id_of(node)).last) else 0
        compiled = node < self._compiled_nodes and self._first_versions[node] < self._first_versions[node + 1]
        return self._valid_to[self._first_versions[node]] if compiled else 0

    def _erase(self, keyed_hashes: list[str]) -> None:
        if not (new := set(keyed_hashes) - self.erased):
            return
        self.erased |= new
        heads = np.array([int(keyed_hash[:15], 16) for keyed_hash in new], np.int64)
        nodes = set(np.flatnonzero(np.isin(mapped_arrays.open_array(self.folder, "seals"), heads)).tolist())
        nodes |= {self._nodes[entity] for entity in self._new_ids if self._journal.keyed_hash(entity) in new}
        self._erased_nodes |= nodes
        passages = {node for node in nodes if self.first_passage <= node < self._compiled_nodes}
        for node in passages:
            self._set_rule(node, NOBODY, present=False)
        self._update_audiences(nodes - passages)

    def _node(self, entity: str) -> int:
        node = self.find(entity)
        if node is None:
            node = self._compiled_nodes + len(self._new_ids)
            self._new_ids.append(entity)
            self._set_rule(node, NOBODY, present=False)
            if self.is_erased(entity):
                self._erased_nodes.add(node)
        self._nodes[entity] = node
        return node

    def _set_rule(self, node: int, rule: int, *, present: bool) -> None:
        if self.rules.readonly or node >= len(self.rules):
            spare = np.full(max(1024, len(self._new_ids)), NOBODY, np.int32)
            self.rules = np.concatenate([self.rules, spare]).data
            self.present_rules = np.concatenate([self.present_rules, spare]).data
        self.rules[node], self.present_rules[node] = rule, rule if present else NOBODY
        self.revised.append(node)
