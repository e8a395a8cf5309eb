"""What a question found, as ids and numbers. Assembling it again needs neither the question nor a search."""

from functools import cached_property
from itertools import starmap
from typing import NamedTuple

import msgspec

from packhouse import ids
from packhouse.packs.pack import Status
from packhouse.packs.view import View
from packhouse.packs.walk import Findings, Found, connected, walk
from packhouse.questions.record import Record
from packhouse.questions.shelf import Shelf, Visible, levels
from packhouse.reader import Release
from packhouse.release.graph import GUARD, ITEM
from packhouse.release.plan import Slot


class Link(NamedTuple):
    """Its way is given by name, since another release numbers ways anew."""

    end: int
    """The place of the other end among the items."""
    slot: Slot
    name: str
    outward: bool
    searched: bool


class Item(msgspec.Struct, array_like=True):
    id: str
    slot: Slot
    rank: tuple[float, float]
    links: list[Link]


class Sketch(msgspec.Struct):
    status: Status
    anchors: int
    """How many of the items, from the first, are anchors."""
    items: list[Item]
    omitted: dict[str, int]
    as_impact: bool = False


class Asked(msgspec.Struct):
    """A row of the table `traces`."""

    sketch: Sketch
    record: Record
    digest: str = ""
    """Of the pack's text."""


def sketch(view: View, findings: Findings, status: Status) -> Sketch:
    """Take it before the findings are assembled, which changes them."""
    everything, ways = findings.anchors + findings.others, view.graph.plan.ways
    places = {found: place for place, found in enumerate(everything)}

    def link(end: Found, number: int) -> Link:
        way = ways[number]
        return Link(places.get(end, -1), way.slot, way.name, way.outward, way.searched)

    items = [Item(one.fragment.id, one.slot, one.rank, list(starmap(link, one.links))) for one in everything]
    return Sketch(status, len(findings.anchors), items, dict(findings.omitted))


class Finder:
    """The node of an entity's or a passage's id, if the view shows it."""

    def __init__(self, release: Release, view: View) -> None:
        self._shelf, self._view = release.part(Shelf), view
        self._passages: dict[str, dict[str, int]] = {}

    def node(self, identifier: str) -> int | None:
        if not identifier.startswith(ids.PROSE):
            return self._view.find(identifier)
        return next((own[identifier] for own in map(self._of, ids.documents_of(identifier)) if identifier in own), None)

    @cached_property
    def _visible(self) -> Visible:
        return self._view.searchable(archive=True)

    def _of(self, document: str) -> dict[str, int]:
        """A summary has the node of the first passage that it stands for."""
        if document not in self._passages:
            nodes = [self._view.graph.first_passage + place for place in self._shelf.passages(document, self._visible)]
            self._passages[document] = {one.id: node for node in reversed(nodes) for one in levels(self._view, node)}
        return self._passages[document]


def is_linked(view: View, start: int, way: int, end: int) -> bool:
    """Whether the caller may see such an edge, of whatever time."""
    rows = dict(view.graph.groups(start)).get(way)
    return rows is not None and any(view.sight[guard] for guard in rows[rows[:, ITEM] == end, GUARD].tolist())


def findings_of(release: Release, view: View, drawn: Sketch) -> Findings:
    """Without what the view does not show, and what only that led to."""
    finder = Finder(release, view)
    nodes = [None if item.slot == "process" else finder.node(item.id) for item in drawn.items]
    walked = walk(view, [node for node in nodes[: drawn.anchors] if node is not None])
    processes = {found.fragment.id: found for found in walked.others if found.slot == "process"}
    made: dict[int, Found] = {}
    for place, (item, node) in enumerate(zip(drawn.items, nodes, strict=True)):
        if node is not None:
            made[place] = Found(item.slot, view.fragment(node), item.rank, [], node)
        elif same := processes.get(item.id):
            made[place] = Found(item.slot, same.fragment, item.rank, [], overdue=same.overdue)
    numbers = view.graph.plan.way_numbers
    for place, found in made.items():
        for end, slot, name, outward, searched in drawn.items[place].links:
            if end in made and (way := numbers.get((slot, name, outward, searched))) is not None:
                is_edge = slot == "facts" and name in view.graph.plan.relation_types
                if not is_edge or is_linked(view, made[end].node, way, found.node):
                    found.links.append((made[end], way))
    roots = (found for place, found in made.items() if all(link.end < 0 for link in drawn.items[place].links))
    reached = connected(roots, made.values())
    anchors = [found for place, found in made.items() if place < drawn.anchors]
    others = [found for place, found in made.items() if place >= drawn.anchors and found in reached]
    return Findings(anchors, others, dict(drawn.omitted))
