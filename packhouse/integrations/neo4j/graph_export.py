"""List what Neo4j should hold: the graph that readers serve now, live events and erasures included.

`fingerprints.py` must cover whatever this module reads from a release's nodes and links.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

import msgspec
import numpy as np
from numpy.typing import NDArray

from packhouse.core import ids, times
from packhouse.core.access_rules import RuleTemplates
from packhouse.core.decimal_json import decode, decode_record
from packhouse.core.files import code_digest, digest
from packhouse.integrations.neo4j import config_export
from packhouse.integrations.neo4j.elements import Node, Relationship, property_name, to_datetime, to_property_value
from packhouse.questions.document_catalog import DocumentCatalog, passage_of
from packhouse.reader.open_release import OpenRelease
from packhouse.release import canary_groups
from packhouse.release.audiences import EVERYBODY, NOBODY
from packhouse.release.fragments import CauseRate, Fragment, Step
from packhouse.release.graph import GUARD, ITEM, VALID_FROM, VALID_TO, Rows
from packhouse.release.plan import LinkType

ACTIVITY_PREFIX = "@activity:"


class GraphExport:
    """Export a release that nothing else uses. Without `restricted`, all that comes from such columns stays out."""

    def __init__(self, release: OpenRelease, *, restricted: bool) -> None:
        self._release, self._restricted, self._catalog = release, restricted, release.part(DocumentCatalog)
        graph = self.graph = release.graph
        self._plan, self.clock = graph.plan, max(times.now(), release.manifest.at)
        self.passages = range(graph.first_passage, graph.first_passage + len(graph.passages))
        # Of a canary's two versions, the copy holds the one that was there before.
        self._absent = {NOBODY, *canary_groups.audiences_of(graph, canary_groups.CANARY).tolist()}
        self._in_force = self._in_force_at(self.clock)
        self._names: dict[int, str | None] = {}

    def _in_force_at(self, clock: int) -> NDArray[np.bool_]:
        rows, rules = self.graph.passages, self.graph.present_rules[self.passages.start : self.passages.stop]
        in_time = (rows[:, VALID_FROM] <= clock) & (clock < rows[:, VALID_TO])
        return np.asarray(in_time & ~np.isin(rules, list(self._absent)))

    def basis(self) -> str:
        """Hash all that can change any node without changing its fingerprint."""
        shared = self._plan, self._release.manifest.canary, self._restricted, self.graph.erased
        return digest(msgspec.json.encode(shared, order="deterministic").decode(), code_digest())

    def came_or_went_since(self, clock: int) -> list[int]:
        """List the passages that have come into force since then, or have expired."""
        nodes: list[int] = (self.passages.start + np.flatnonzero(self._in_force_at(clock) != self._in_force)).tolist()
        return nodes

    def citing(self, passages: Iterable[int]) -> list[int]:
        """List the passages that name the title of one of these."""
        titles = {title for node in passages for title in self._catalog.titles_of(node - self.passages.start)}
        anywhere = np.ones(len(self.passages), bool)
        return [self.passages[place] for title in titles for place in self._catalog.citers(title, anywhere)]

    def linking_to(self, entity: str) -> Iterator[int]:
        """Yield the entities and passages that have a link to this entity."""
        for node in self._entities([entity]):
            for number, rows in self.graph.groups(node):
                if not (link_type := self._plan.link_types[number]).outward:
                    yield from self._current(rows) if link_type.slot == "facts" else rows[:, ITEM].tolist()

    def shows(self, entity: str) -> bool:
        return any(map(self._name, self._entities([entity])))

    def passage_ids(self, document: str) -> list[str]:
        return [self._fragment(node).id for node in self._passages_of([document])]

    def _entities(self, names: Collection[str] | None) -> Iterable[int]:
        if names is None:
            return self.graph.entities()
        return sorted(node for node in map(self.graph.find, names) if node is not None)

    def _passages_of(self, documents: Collection[str] | None) -> Iterable[int]:
        if documents is None:
            return self.passages
        anywhere = np.broadcast_to(True, len(self.passages))
        return [self.passages[place] for name in documents for place in self._catalog.passages(name, anywhere)]

    def _name(self, node: int) -> str | None:
        """None for a node that stays out."""
        if self.graph.present_rules[node] in self._absent:
            return None
        if node not in self.passages:
            entity = self.graph.id_of(node)
            return entity if self._is_open(self._plan.types[ids.type_of(entity)].guard) else None
        if node not in self._names:
            guard = self._plan.collections.get(passage_of(fragment := self._fragment(node)).collection, ())
            has_ended = self.graph.passages[node - self.passages.start, VALID_TO] <= self.graph.manifest.at
            self._names[node] = fragment.id if self._is_open(guard) and not has_ended else None
        return self._names[node]

    def _shown(self, nodes: Iterable[int]) -> Iterator[tuple[int, str]]:
        return ((node, name) for node in nodes if (name := self._name(node)))

    def _is_open(self, guard: RuleTemplates) -> bool:
        """A guard is its own rule, then `always`, then the rules of the restricted columns that it is made from."""
        return self._restricted or len(guard) <= 1 + len(self._plan.always)

    def _fragment(self, node: int) -> Fragment:
        fragment = self.graph.fragment(node, times.LATEST)
        assert fragment is not None
        return fragment

    def overview_nodes(self) -> Iterator[Node]:
        """Yield the few nodes that belong to no entity or document: the configuration's, and the rated activities."""
        yield from config_export.nodes(self._release)
        rated = {(rate.log, name) for rate in self._rates() for name in (rate.cause, rate.effect)}
        yield from (_activity_node(*activity) for activity in rated)

    def nodes(self, entities: Collection[str] | None, documents: Collection[str] | None) -> Iterator[Node]:
        """Yield the overview, these entities with their activities, and these documents. None stands for all."""
        yield from (overview := list(self.overview_nodes()))
        activities: set[tuple[str, str]] = set()
        for node, _ in self._shown(self._entities(entities)):
            yield self._entity(node)
            activities.update((log, step.activity) for log, step in self._steps(node))
        yield from (new for activity in activities if (new := _activity_node(*activity)) not in overview)
        yield from self._document_nodes(self._passages_of(documents))

    def _document_nodes(self, passages: Iterable[int]) -> Iterator[Node]:
        # A passage's future version may have the same id. The version in force wins.
        by_name, documents = dict[str, int](), set()
        for node, name in self._shown(passages):
            if name not in by_name or self._in_force[node - self.passages.start]:
                by_name[name] = node
        for name, node in by_name.items():
            passage = passage_of(fragment := self._fragment(node))
            place = node - self.graph.first_passage
            own: dict[str, object] = {name: getattr(passage, name) for name in ("collection", "document", "title")}
            own["archived"] = bool(self.graph.passages[place, GUARD] == NOBODY)
            if name.startswith("term:"):
                yield Node("Term", name, own | self._provenance(fragment))
            else:
                yield Node("Passage", name, own | self._provenance(fragment) | {"headings": passage.headings})
            if (document := self.document_of(node)) != name and document not in documents:
                documents.add(document)
                yield Node("Document", document, own | {"_source": fragment.origin})

    def _entity(self, node: int) -> Node:
        fragment = self._fragment(node)
        plan, data = self._plan.types[ids.type_of(fragment.id)], decode_record(fragment.data)
        for secret in fragment.secrets:
            data.pop(secret.field, None)
            if secret.field and self._restricted:
                data |= {secret.field: decode(secret.value)}
        fields = {property_name(name): to_property_value(value, plan.columns.get(name)) for name, value in data.items()}
        return Node(plan.name, fragment.id, fields | self._provenance(fragment) | {"_type": plan.name})

    def _provenance(self, fragment: Fragment) -> dict[str, object]:
        trust = self._plan.origins[fragment.origin].trust
        return {"_source": fragment.origin, "_trust": trust, "_updated_at": to_datetime(fragment.at)}

    def document_of(self, passage: int) -> str:
        return self._catalog.documents[int(self._catalog.owners[passage - self.passages.start])]

    def _current(self, rows: Rows) -> list[int]:
        return [
            item
            for item, guard, _, valid_to in rows.tolist()
            if valid_to == times.FOREVER and (self._restricted or guard == EVERYBODY)
        ]

    def _steps(self, node: int) -> Iterator[tuple[str, Step]]:
        for number, rows in self.graph.groups(node):
            if (link_type := self._plan.link_types[number]).slot == "process":
                yield from ((link_type.name, self.graph.step(item)) for item in self._current(rows))

    def _rates(self) -> Iterator[CauseRate]:
        splits_are_open = all(map(self._is_open, self._plan.rates))
        for rate in chain.from_iterable(self.graph.rates.values()):
            steps = (step for step in self._plan.steps if step.log == rate.log and step.guard)
            guarded = any(step.named_by_column or step.activity in (rate.cause, rate.effect) for step in steps)
            if self._restricted or (not guarded and (splits_are_open or not rate.by)):
                yield rate

    def links(self, entities: Collection[str] | None, documents: Collection[str] | None) -> Iterator[Relationship]:
        """Yield the relationships that start at the same nodes as `nodes` yields."""
        yield from config_export.links(self._release)
        for rate in self._rates():
            learned = {name: to_property_value(value) for name, value in decode_record(rate.fragment.data).items()}
            own = {name: learned[name] for name in ("within", "weight", "low", "high")}
            own |= {"by": rate.by or None, "value": rate.value or None, "learned_at": to_datetime(rate.learned_at)}
            yield Relationship("CAUSES", _activity(rate.log, rate.cause), _activity(rate.log, rate.effect), own)
        for node, entity in self._shown(self._entities(entities)):
            for number, rows in self.graph.groups(node):
                if (link_type := self._plan.link_types[number]).outward:
                    yield from self._along(entity, link_type, rows)
        for node, name in self._shown(self._passages_of(documents)):
            yield from self._passage_links(node, name)

    def _passage_links(self, node: int, name: str) -> Iterator[Relationship]:
        if (document := self.document_of(node)) != name:
            yield Relationship("PART_OF", name, document)
        for title in self._catalog.titles_in_passage(node - self.passages.start, self._in_force):
            bearers = self._catalog.bearers(title, self._in_force).tolist()
            for cited in {self.document_of(self.passages[place]) for place in bearers}:
                yield Relationship("REFERENCES", name, cited)
        for _, rows in self.graph.groups(node):
            yield from (Relationship("REFERENCES", name, entity) for _, entity in self._shown(rows[:, ITEM].tolist()))

    def _along(self, entity: str, link_type: LinkType, rows: Rows) -> Iterator[Relationship]:
        if link_type.slot == "facts":
            yield from (Relationship(link_type.name, entity, name) for _, name in self._shown(self._current(rows)))
        elif link_type.slot == "process":
            for step in map(self.graph.step, self._current(rows)):
                yield Relationship(
                    "HAD_STEP", entity, _activity(link_type.name, step.activity), {"at": to_datetime(step.at)}
                )
        elif link_type.slot == "evidence":
            passages = self._shown(rows[:, ITEM].tolist())
            if link_type.searched:
                for rank, (_, name) in enumerate(islice(passages, self._plan.passages), 1):
                    yield Relationship(link_type.name, entity, name, {"rank": rank})
            else:  # the mapping names whole documents
                for document in {self.document_of(node) for node, _ in passages}:
                    yield Relationship(link_type.name, entity, document)


def _activity_node(log: str, name: str) -> Node:
    return Node("Activity", _activity(log, name), {"log": log, "name": name})


def _activity(log: str, name: str) -> str:
    return f"{ACTIVITY_PREFIX}{log}/{name}"
