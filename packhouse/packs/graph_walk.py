"""Following links from the anchors to everything that might go in their pack."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from packhouse.core import times
from packhouse.packs import markup, timelines
from packhouse.packs.shared_things import barred_ways
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.trace_tokens import ShownMemories
from packhouse.release.fragments import Fragment
from packhouse.release.graph import Rows
from packhouse.release.plan import SLOTS, Slot
from packhouse.release.type_layouts import ListRule, TypeLayout

_MAX_PASSAGES = 50
_MUST_HAVE = 0.5
"""The distance that `always` ranks a neighbour at: after the anchors, and before all other neighbours."""
Paths = tuple[tuple[int, ...], ...]


class PackItem(msgspec.Struct, eq=False):
    slot: Slot
    fragment: Fragment
    rank: tuple[float, float]
    """The lower, the sooner it is given room."""
    links: list[tuple["PackItem", int]]
    """What it is linked from, and by which link type. With none, it stands by itself."""
    node: int = -1
    overdue: bool = False
    stale: bool = False
    freshness: float = 1.0
    overhead: int = 0
    """The tokens of its mark and flags."""
    mark: int = 0
    """Not 0 once it is in the pack."""
    list_sizes: dict[int, int] | None = None
    """By link type, how many neighbours or passages the caller can see. A pack that shows fewer reports a cut list."""

    def set_list_size(self, link_type: int, total: int) -> None:
        if self.list_sizes is None:
            self.list_sizes = {}
        self.list_sizes[link_type] = total


@dataclass(slots=True)
class PackItems:
    anchors: list[PackItem]
    others: list[PackItem] = field(default_factory=list)
    omitted: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SLOTS, 0))
    """What the caller could see beyond the caps."""
    unresolved: list[str] = field(default_factory=list)
    """The parts of a question that named something and found nothing."""
    notes: list[str] = field(default_factory=list)
    """Sentences that the text form states before the fragments. They count against the budget and are never cut."""
    max_passages: int | None = None
    """How many passages a question's search may add, where that is fewer than usual."""
    summed: list[int] = field(default_factory=list)
    """The entities that totals were taken over, shown or not."""
    memories: ShownMemories | None = None
    """The memories among `others`, for the pack's trace."""
    passages_are: str = markup.RELATED_PASSAGES
    """What the text calls the passages that hang from no entity, if it shows only some of them."""


Chooser = Callable[[PackItem, int, list[int]], Sequence[int] | None]
"""Takes an entity, a link type and all the visible neighbours along it, newest first. Returns the neighbours to take,
in order and with no further cap, or None to leave the choice to the walk. An empty list skips the relation."""


def computed_item(view: GraphView, identifier: str, text: str, source: str, data: bytes) -> PackItem:
    """Makes a fact from one line of text that was worked out for this request. It gets room before any neighbour.

    `text` must be escaped already and end in its citation. `source` is a key of the plan's `origins`.
    """
    fragment = Fragment(identifier, text, source, source, view.clock, times.rfc3339(view.clock), data)
    assert isinstance(view.graph, LiveGraph)
    fragment.tokens = view.graph.count([f" {text}\n"])[0]
    return PackItem("facts", fragment, (-1, 0), [])


class _Visit(msgspec.Struct, gc=False):
    """An entity whose links are still to be followed."""

    item: PackItem
    type: str
    anchor_type: str
    barred: Collection[int] = ()
    """The link types that are not followed unless they are asked for."""
    then: Paths | None = None
    """Where a type's `pack` states them, the only paths to follow."""


def walk(view: GraphView, anchors: Sequence[int], choose: Chooser | None = None, hops: int | None = None) -> PackItems:
    """Collects what links lead to from the anchors, breadth first. An entity is expanded where it is first reached."""
    return _Walk(view, anchors, choose, hops).run()


class _Walk:
    def __init__(self, view: GraphView, anchors: Sequence[int], choose: Chooser | None, hops: int | None) -> None:
        self._view, self._choose, self._manifest = view, choose, view.graph.manifest
        self._hops, self._anchors_only = view.graph.plan.hops if hops is None else hops, hops == 0
        self._seen = {node: PackItem("facts", view.fragment(node), (0, 0), [], node) for node in anchors}
        self._findings = PackItems(list(self._seen.values()))
        self._next = [_Visit(one, name := one.fragment.id.partition(":")[0], name) for one in self._findings.anchors]

    def run(self) -> PackItems:
        view, plan, layouts, hop = self._view, self._manifest.plan, self._manifest.layouts, 0
        link_types, groups = plan.link_types, view.graph.groups
        while frontier := self._next:
            self._next = []
            for visit in frontier:
                layout = layouts.get(visit.type)
                is_special = self._choose or visit.then is not None or (layout and (layout.rules or layout.linked_ends))
                for link_type, rows in groups(visit.item.node):
                    if (slot := link_types[link_type].slot) != "facts":
                        if hop <= 1 and plan.budget[slot]:
                            _attach(view, self._findings, self._seen, visit.item, link_type, rows, hop)
                    elif is_special:
                        self._follow(visit, layout, link_type, rows, hop)
                    elif hop < self._hops and link_type not in visit.barred:
                        nodes, more = view.entities(rows, plan.fan_out)
                        self._take(visit, link_type, nodes, more, hop, None)
            hop += 1
        return self._findings

    def _follow(self, visit: _Visit, layout: TypeLayout | None, link_type: int, rows: Rows, hop: int) -> None:
        """Takes the neighbours that the chooser picks, else those that the type's `pack` does, else the newest."""
        view, then = self._view, visit.then
        if then is not None:
            then = tuple([path[1:] for path in then if path and path[0] == link_type])
        is_end = hop > 0 and layout is not None and link_type in layout.linked_ends
        rule = layout.rules.get(link_type) if layout and hop == 0 else None
        if self._choose and hop < self._hops and (visible := view.entities(rows, len(rows))[0]):
            chosen = self._choose(visit.item, link_type, visible)
            if chosen or (chosen is not None and not is_end):
                self._take(visit, link_type, chosen, len(visible) - len(chosen) if chosen else 0, hop, None)
                return
        if rule and layout and not self._anchors_only:
            self._apply_rule(visit, link_type, rule, layout.targets[link_type].types[0], rows)
        elif (
            then
            or (then is None and hop < self._hops and link_type not in visit.barred)
            or (is_end and link_type ^ 1 != visit.item.links[0][1])
        ):
            self._take(visit, link_type, *view.entities(rows, self._manifest.plan.fan_out), hop, then)

    def _apply_rule(self, visit: _Visit, link_type: int, rule: ListRule, neighbour_type: str, rows: Rows) -> None:
        if not (rule.order_by or rule.always or rule.totals):
            self._take(visit, link_type, *self._view.entities(rows, rule.limit), 0, rule.then)
        elif visible := self._view.entities(rows, len(rows))[0]:
            from packhouse.packs.list_rules import NeighbourList  # most workspaces never need the query tables here

            neighbours = NeighbourList(self._view, neighbour_type, visible)
            nodes, must_haves = neighbours.choose(rule)
            self._take(visit, link_type, nodes, len(visible) - len(nodes), 0, rule.then)
            for item in map(self._seen.__getitem__, must_haves):
                item.rank = min(item.rank, (_MUST_HAVE, item.rank[1]))
            if rule.totals:
                totals = neighbours.totals(rule, visit.item.fragment.id, link_type)
                self._findings.others.append(computed_item(self._view, *totals))
                self._findings.summed += visible

    def _take(
        self, visit: _Visit, link_type: int, nodes: Sequence[int], more: int, hop: int, then: Paths | None
    ) -> None:
        if not (nodes or more):
            return
        parent, seen, others, manifest = visit.item, self._seen, self._findings.others, self._manifest
        size, fragment_of, link, hop = len(nodes) + more, self._view.fragment, (parent, link_type), hop + 1
        goes_on = hop == 1 or hop < self._hops or (then and any(then))
        for place, node in enumerate(nodes):
            if (item := seen.get(node)) is None:
                item = seen[node] = PackItem("facts", fragment_of(node), (hop, place), [link], node)
                others.append(item)
                if goes_on or (manifest.link_row_prefixes and item.fragment.id.startswith(manifest.link_row_prefixes)):
                    path = visit.anchor_type, visit.type, link_type, item.fragment.id.partition(":")[0]
                    if (barred := manifest.barred_ways.get(path)) is None:
                        barred = manifest.barred_ways[path] = barred_ways(manifest.plan, manifest.layouts, *path)
                    self._next.append(_Visit(item, path[3], path[0], barred, then))
            else:
                size -= item is parent  # a link to itself is never shown
                _cross_link(parent, link_type, item)
        parent.set_list_size(link_type, size)
        if more:
            self._findings.omitted["facts"] += more


def reachable_items(roots: Iterable[PackItem], others: Collection[PackItem]) -> set[PackItem]:
    """The roots, and those of the others that links from them lead to. Their links from anything else are cut."""
    reached = set(roots)
    while more := [one for one in others if one not in reached and any(end in reached for end, _ in one.links)]:
        reached.update(more)
    for found in reached:
        found.links = [link for link in found.links if link[0] in reached]
    return reached


def _cross_link(parent: PackItem, link_type: int, found: PackItem) -> None:
    """An edge between two entities that were reached separately is shown on the one found further out."""
    if found.rank < parent.rank:
        parent, link_type, found = (
            found,
            link_type ^ 1,
            parent,
        )  # a relation's two link types are numbered 2n and 2n + 1
    if found is not parent and (parent, link_type) not in found.links and (found, link_type ^ 1) not in parent.links:
        found.links.append((parent, link_type))


def _attach(
    view: GraphView, findings: PackItems, seen: dict[int, PackItem], parent: PackItem, number: int, rows: Rows, hop: int
) -> None:
    plan = view.graph.plan
    link_type = plan.link_types[number]
    if link_type.slot == "process":
        steps, earlier = view.steps(rows, plan.timeline_steps)
        if steps:
            timeline = timelines.Timeline(link_type.name, [view.graph.step(item) for item in reversed(steps)], earlier)
            fragment = timelines.timeline_fragment(view, parent.fragment.id, timeline)
            findings.others.append(PackItem("process", fragment, (hop, 0), [(parent, number)]))
            for place, (rate, overdue) in enumerate(timelines.expected_steps(view, parent.fragment.id, timeline), 1):
                link = (parent, plan.link_type_id("process", "CAUSES", searched=True))
                findings.others.append(PackItem("process", rate, (hop, place), [link], overdue=overdue))
    elif (
        hop == 0 or link_type.name != "EVIDENCED_BY"
    ):  # what applies to a neighbour's type does not apply to the anchor
        nodes, more = view.passages(rows, plan.passages if link_type.searched or hop else _MAX_PASSAGES)
        more = 0 if link_type.searched else more  # a search's list is its best few hits
        findings.omitted["evidence"] += more
        # A passage that hangs from another entity is counted there.
        new = [(place, node) for place, node in enumerate(nodes) if node not in seen]
        for place, node in new:
            seen[node] = PackItem("evidence", view.fragment(node), (hop, place), [(parent, number)], node)
            findings.others.append(seen[node])
        if new or more:
            parent.set_list_size(number, len(new) + more)
