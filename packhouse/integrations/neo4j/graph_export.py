"""What Neo4j should hold: the graph that readers serve now, live events and erasures included."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from packhouse.core import ids, times
from packhouse.core.access_rules import RuleTemplates
from packhouse.core.decimal_json import decode, decode_record
from packhouse.core.files import code_digest, digest, file_digest
from packhouse.integrations.neo4j import config_export
from packhouse.integrations.neo4j.elements import Node, Relationship, property_name, to_datetime, to_property_value
from packhouse.questions.document_catalog import DocumentCatalog, passage_of
from packhouse.reader.open_release import OpenRelease
from packhouse.release import canary_groups
from packhouse.release.audiences import EVERYBODY, NOBODY
from packhouse.release.fragments import CauseRate, Fragment, Step
from packhouse.release.graph import GUARD, ITEM, VALID_FROM, VALID_TO, Rows
from packhouse.release.manifest import FILE as MANIFEST
from packhouse.release.plan import LinkType


class GraphExport:
    """It has the `release` to itself. Without `restricted`, whatever is made from a restricted column is left out."""

    def __init__(self, release: OpenRelease, *, restricted: bool) -> None:
        self._release, self._restricted, self._catalog = release, restricted, release.part(DocumentCatalog)
        graph = self._graph = release.graph
        graph.catch_up()
        self._plan, now = graph.plan, max(times.now(), release.manifest.at)
        self._passages = range(graph.first_passage, graph.first_passage + len(graph.passages))
        # Of a canary's two versions, the copy holds the one that was there before.
        self._present = ~np.isin(
            graph.present_rules, [NOBODY, *canary_groups.audiences_of(graph, canary_groups.CANARY)]
        )
        self._in_force = self._present[self._passages.start : self._passages.stop]
        self._in_force &= (graph.passages[:, VALID_FROM] <= now) & (now < graph.passages[:, VALID_TO])
        self._names: dict[int, str | None] = {}

    def basis(self) -> str:
        """While this stays the same, the picture changes only at the entities that live events reach."""
        present = hashlib.sha256(self._present[: self._passages.stop].tobytes()).hexdigest()
        return digest(file_digest(self._release.folder / MANIFEST), str(self._restricted), code_digest(), present)

    def _name(self, node: int) -> str | None:
        """None for a node that stays out."""
        if not self._present[node]:
            return None
        if node not in self._passages:
            entity = self._graph.id_of(node)
            return entity if self._is_open(self._plan.types[ids.type_of(entity)].guard) else None
        if node not in self._names:
            guard = self._plan.collections.get(passage_of(fragment := self._fragment(node)).collection, ())
            self._names[node] = fragment.id if self._is_open(guard) else None
        return self._names[node]

    def _shown(self, nodes: Iterable[int]) -> Iterator[tuple[int, str]]:
        return ((node, name) for node in nodes if (name := self._name(node)))

    def _is_open(self, guard: RuleTemplates) -> bool:
        """A guard is its own rule, then `always`, then the rules of the restricted columns that it is made from."""
        return self._restricted or len(guard) <= 1 + len(self._plan.always)

    def _fragment(self, node: int) -> Fragment:
        fragment = self._graph.fragment(node, times.LATEST)
        assert fragment is not None
        return fragment

    def nodes(self) -> Iterator[Node]:
        yield from config_export.nodes(self._release)
        rated = ((rate.log, name) for rate in self._rates() for name in (rate.cause, rate.effect))
        yield from self.nodes_of(self._graph.entities(), rated)
        documents = set()
        for node, name in self._shown(self._passages):
            passage = passage_of(fragment := self._fragment(node))
            place = node - self._graph.first_passage
            own: dict[str, object] = {name: getattr(passage, name) for name in ("collection", "document", "title")}
            own["archived"] = bool(self._graph.passages[place, GUARD] == NOBODY)
            if name.startswith("term:"):
                yield Node("Term", name, own | self._provenance(fragment))
            else:
                yield Node("Passage", name, own | self._provenance(fragment) | {"headings": passage.headings})
            if (document := self._document(place)) != name and document not in documents:
                documents.add(document)
                yield Node("Document", document, own | {"_source": fragment.origin})

    def nodes_of(self, entities: Iterable[int], more_activities: Iterable[tuple[str, str]] = ()) -> Iterator[Node]:
        """The entities, and the activities of their steps."""
        activities = set(more_activities)
        for node, _ in self._shown(entities):
            yield self._entity(node)
            activities.update((log, step.activity) for log, step in self._steps(node))
        for log, name in activities:
            yield Node("Activity", _activity(log, name), {"log": log, "name": name})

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

    def _document(self, place: int) -> str:
        return self._catalog.documents[int(self._catalog.owners[place])]

    def _current(self, rows: Rows) -> list[int]:
        return [
            item
            for item, guard, _, died in rows.tolist()
            if died == times.FOREVER and (self._restricted or guard == EVERYBODY)
        ]

    def _steps(self, node: int) -> Iterator[tuple[str, Step]]:
        for number, rows in self._graph.groups(node):
            if (way := self._plan.ways[number]).slot == "process":
                yield from ((way.name, self._graph.step(item)) for item in self._current(rows))

    def _rates(self) -> Iterator[CauseRate]:
        splits_are_open = all(map(self._is_open, self._plan.rates))
        for rate in chain.from_iterable(self._graph.rates.values()):
            steps = (step for step in self._plan.steps if step.log == rate.log and step.guard)
            guarded = any(step.named_by_column or step.activity in (rate.cause, rate.effect) for step in steps)
            if self._restricted or (not guarded and (splits_are_open or not rate.by)):
                yield rate

    def links(self) -> Iterator[Relationship]:
        yield from config_export.links(self._release)
        for rate in self._rates():
            learned = {name: to_property_value(value) for name, value in decode_record(rate.fragment.data).items()}
            own = {name: learned[name] for name in ("within", "weight", "low", "high")}
            own |= {"by": rate.by or None, "value": rate.value or None, "learned_at": to_datetime(rate.learned_at)}
            yield Relationship("CAUSES", _activity(rate.log, rate.cause), _activity(rate.log, rate.effect), own)
        yield from self.links_of(self._graph.entities())
        for node, name in self._shown(self._passages):
            place = node - self._graph.first_passage
            if (document := self._document(place)) != name:
                yield Relationship("PART_OF", name, document)
            for title in self._catalog.titles_in_passage(place, self._in_force):
                for cited in {self._document(other) for other in self._catalog.bearers(title, self._in_force).tolist()}:
                    yield Relationship("REFERENCES", name, cited)

    def links_of(self, entities: Iterable[int]) -> Iterator[Relationship]:
        """Those that start at the entities, and those that come to them from passages."""
        for node, entity in self._shown(entities):
            for log, step in self._steps(node):
                yield Relationship("HAD_STEP", entity, _activity(log, step.activity), {"at": to_datetime(step.at)})
            for number, rows in self._graph.groups(node):
                yield from self._along(entity, self._plan.ways[number], rows)

    def _along(self, entity: str, way: LinkType, rows: Rows) -> Iterator[Relationship]:
        if way.slot == "facts" and way.outward:
            yield from (Relationship(way.name, entity, name) for _, name in self._shown(self._current(rows)))
        elif way.slot == "evidence":
            passages = self._shown(rows[:, ITEM].tolist())
            if not way.outward:
                yield from (Relationship(way.name, name, entity) for _, name in passages)
            elif way.searched:
                for rank, (_, name) in enumerate(islice(passages, self._plan.passages), 1):
                    yield Relationship(way.name, entity, name, {"rank": rank})
            else:  # the mapping names whole documents
                for document in {self._document(node - self._graph.first_passage) for node, _ in passages}:
                    yield Relationship(way.name, entity, document)


def _activity(log: str, name: str) -> str:
    return f"@activity:{log}/{name}"
