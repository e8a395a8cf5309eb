"""What a question found, as ids and numbers. Assembling it again needs neither the question nor a search."""

from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from packhouse.core import ids
from packhouse.core.retrieval_log import RetrievalLog
from packhouse.packs.graph_walk import PackItem, PackItems, reachable_items, walk
from packhouse.packs.markup import TOTALS_PREFIX
from packhouse.packs.pack import Status
from packhouse.questions.data.computed_facts import PREFIX, Computation, computed_fact
from packhouse.questions.document_catalog import DocumentCatalog, Visible, summary_levels
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.engine import evaluate
from packhouse.release.graph import GUARD, ITEM
from packhouse.release.plan import Slot


class SnapshotLink(NamedTuple):
    """Its link type is given by name, since another release numbers them anew."""

    end: int
    """The place of the other end among the items."""
    slot: Slot
    name: str
    outward: bool
    searched: bool


class SnapshotItem(msgspec.Struct, array_like=True):
    id: str
    slot: Slot
    rank: tuple[float, float]
    links: list[SnapshotLink]
    list_sizes: list[SnapshotLink] = []
    """The `end` of each is the number of visible neighbours along that link type."""


class RetrievalSnapshot(msgspec.Struct):
    status: Status
    anchors: int
    """How many of the items, from the first, are anchors."""
    items: list[SnapshotItem]
    omitted: dict[str, int]
    as_impact: bool = False
    unresolved: list[str] = []
    notes: list[str] = []
    computations: dict[str, Computation] = {}
    """By the id of its fact. A replay runs each query again."""


class StoredQuestion(msgspec.Struct):
    """A row of the table `traces`."""

    sketch: RetrievalSnapshot
    record: RetrievalLog
    digest: str = ""
    """Of the pack's text."""


def take_snapshot(view: GraphView, findings: PackItems, status: Status) -> RetrievalSnapshot:
    """Take it before the findings are assembled, which changes them."""
    everything, link_types = findings.anchors + findings.others, view.graph.plan.link_types
    places = {found: place for place, found in enumerate(everything)}

    def link(end: int, number: int) -> SnapshotLink:
        link_type = link_types[number]
        return SnapshotLink(end, link_type.slot, link_type.name, link_type.outward, link_type.searched)

    def item(found: PackItem) -> SnapshotItem:
        links = [link(places.get(end, -1), number) for end, number in found.links]
        sizes = [link(size, number) for number, size in (found.list_sizes or {}).items()]
        return SnapshotItem(found.fragment.id, found.slot, found.rank, links, sizes)

    items, about = list(map(item, everything)), (list(findings.unresolved), list(findings.notes))
    return RetrievalSnapshot(status, len(findings.anchors), items, dict(findings.omitted), False, *about)


def without_counts(snapshot: RetrievalSnapshot) -> RetrievalSnapshot:
    """Removes what could tell of entities that the caller may no longer see: counts, queries and notes."""
    items = [replace(item, list_sizes=[]) for item in snapshot.items]
    return replace(snapshot, items=items, omitted=dict.fromkeys(snapshot.omitted, 0), notes=[], computations={})


class NodeFinder:
    """The node of an entity's or a passage's id, if the view shows it."""

    def __init__(self, release: OpenRelease, view: GraphView) -> None:
        self._catalog, self._view = release.part(DocumentCatalog), view
        self._passages: dict[str, dict[str, int]] = {}

    def node(self, identifier: str) -> int | None:
        if not identifier.startswith(ids.TEXT_ID_TYPES):
            return self._view.find(identifier)
        if ids.OVERVIEW in identifier:  # it has the node of the document's first passage
            return min(self._of(identifier.rpartition(ids.OVERVIEW)[0]).values(), default=None)
        return next(
            (own[identifier] for own in map(self._of, ids.possible_document_ids(identifier)) if identifier in own), None
        )

    @cached_property
    def _visible(self) -> Visible:
        return self._view.searchable(archive=True)

    def _of(self, document: str) -> dict[str, int]:
        """A summary has the node of the first passage that it stands for."""
        if document not in self._passages:
            nodes = [
                self._view.graph.first_passage + place for place in self._catalog.passages(document, self._visible)
            ]
            self._passages[document] = {
                one.id: node for node in reversed(nodes) for one in summary_levels(self._view, node)
            }
        return self._passages[document]


def is_linked(view: GraphView, start: int, link_type: int, end: int) -> bool:
    """Whether the caller may see such an edge, of whatever time."""
    rows = dict(view.graph.groups(start)).get(link_type)
    return rows is not None and any(view.visibility_mask[guard] for guard in rows[rows[:, ITEM] == end, GUARD].tolist())


def restore_items(release: OpenRelease, view: GraphView, snapshot: RetrievalSnapshot) -> PackItems:
    """Without what the view does not show, and what only that led to."""
    finder = NodeFinder(release, view)
    nodes = [
        None if item.slot == "process" or item.id.startswith(PREFIX) else finder.node(item.id)
        for item in snapshot.items
    ]
    subjects = {nodes[link.end] for item in snapshot.items if item.slot == "process" for link in item.links}
    walked = walk(view, [node for node in subjects if node is not None], hops=0)
    processes = {found.fragment.id: found for found in walked.others if found.slot == "process"}
    has_totals = any(item.id.startswith(TOTALS_PREFIX) for item in snapshot.items)
    listed = walk(view, [node for node in nodes[: snapshot.anchors] if has_totals and node is not None], hops=1)
    processes |= {found.fragment.id: found for found in listed.others if found.fragment.id.startswith(TOTALS_PREFIX)}
    made: dict[int, PackItem] = {}
    for place, (item, node) in enumerate(zip(snapshot.items, nodes, strict=True)):
        if node is not None:
            made[place] = PackItem(item.slot, view.fragment(node), item.rank, [], node)
        elif computation := snapshot.computations.get(item.id):
            made[place] = computed_fact(view, computation, evaluate(view, computation.query))
        elif same := processes.get(item.id):
            made[place] = PackItem(item.slot, same.fragment, item.rank, [], overdue=same.overdue)
    numbers = view.graph.plan.link_type_ids
    for place, found in made.items():
        for size, slot, name, outward, searched in snapshot.items[place].list_sizes:
            if (link_type := numbers.get((slot, name, outward, searched))) is not None:
                found.set_list_size(link_type, size)
        for end, slot, name, outward, searched in snapshot.items[place].links:
            if end in made and (link_type := numbers.get((slot, name, outward, searched))) is not None:
                is_edge = slot == "facts" and name in view.graph.plan.relation_types
                if not is_edge or is_linked(view, made[end].node, link_type, found.node):
                    found.links.append((made[end], link_type))
    roots = (found for place, found in made.items() if all(link.end < 0 for link in snapshot.items[place].links))
    reached = reachable_items(roots, made.values())
    anchors = [found for place, found in made.items() if place < snapshot.anchors]
    others = [found for place, found in made.items() if place >= snapshot.anchors and found in reached]
    about = dict(snapshot.omitted), list(snapshot.unresolved), list(snapshot.notes)
    return PackItems(anchors, others, *about, summed=listed.summed)
