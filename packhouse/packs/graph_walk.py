"""Following links from the anchors to everything that might go in their pack."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from packhouse.core import times
from packhouse.packs import timelines
from packhouse.reader.graph_view import GraphView
from packhouse.release.fragments import Fragment
from packhouse.release.graph import Rows
from packhouse.release.plan import SLOTS, Slot

_MAX_PASSAGES = 50


class PackItem(msgspec.Struct, eq=False):
    slot: Slot
    fragment: Fragment
    rank: tuple[float, float]
    """The lower, the sooner it is given room."""
    links: list[tuple["PackItem", int]]
    """What it is linked from, and by which way. With none, it stands by itself."""
    node: int = -1
    overdue: bool = False
    stale: bool = False
    freshness: float = 1.0
    overhead: int = 0
    """The tokens of its mark and flags."""
    mark: int = 0
    """Not 0 once it is in the pack."""
    list_sizes: dict[int, int] | None = None
    """By link type, how many neighbours the caller can see. A pack that shows fewer reports a cut list."""

    def set_list_size(self, way: int, total: int) -> None:
        if self.list_sizes is None:
            self.list_sizes = {}
        self.list_sizes[way] = total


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


Chooser = Callable[[PackItem, int, list[int]], Sequence[int] | None]
"""Takes an entity, a link type and all the visible neighbours along it, newest first. Returns the neighbours to take,
in order and with no further cap, or None to leave the choice to the walk. An empty list skips the relation."""


def computed_item(view: GraphView, identifier: str, text: str, source: str, data: bytes) -> PackItem:
    """Makes a fact from one line of text that was worked out for this request. It gets room before any neighbour.

    `text` must be escaped already and end in its citation. `source` is a key of the plan's `origins`.
    """
    fragment = Fragment(identifier, text, source, source, view.clock, times.rfc3339(view.clock), data)
    fragment.tokens = view.graph.count([f" {text}\n"])[0]
    return PackItem("facts", fragment, (-1, 0), [])


def walk(view: GraphView, anchors: Sequence[int], choose: Chooser | None = None, hops: int | None = None) -> PackItems:
    """Collects what links lead to from the anchors, breadth first. An entity is expanded where it is first reached."""
    plan = view.graph.plan
    ways, groups = plan.ways, view.graph.groups
    seen = {node: PackItem("facts", view.fragment(node), (0, 0), [], node) for node in anchors}
    findings = PackItems(list(seen.values()))
    frontier = [(found, -1) for found in findings.anchors]
    hops = plan.hops if hops is None else hops
    fan_out, others, omitted = plan.fan_out, findings.others, findings.omitted
    for hop in range(max(hops, min(hops, 1) + 1)):
        reached = []
        for parent, barred in frontier:
            for number, rows in groups(parent.node):
                way = ways[number]
                if way.slot != "facts":
                    if hop <= 1 and plan.budget[way.slot]:
                        _attach(view, findings, seen, parent, number, rows, hop)
                elif hop < hops:
                    visible = view.entities(rows, len(rows))[0] if choose else []
                    if choose and visible and (chosen := choose(parent, number, visible)) is not None:
                        nodes, more = list(chosen), len(visible) - len(chosen)
                    elif number == barred:
                        continue
                    else:
                        nodes, more = view.entities(rows, fan_out)
                    if nodes:
                        parent.set_list_size(number, len(nodes) + more)
                        omitted["facts"] += more
                    for place, node in enumerate(nodes):
                        if (found := seen.get(node)) is None:
                            found = PackItem("facts", view.fragment(node), (hop + 1, place), [(parent, number)], node)
                            seen[node] = found
                            others.append(found)
                            reached.append((found, way.back))
                        else:
                            _cross_link(parent, number, found)
        frontier = reached
    return findings


def reachable_items(roots: Iterable[PackItem], others: Collection[PackItem]) -> set[PackItem]:
    """The roots, and those of the others that links from them lead to. Their links from anything else are cut."""
    reached = set(roots)
    while more := [one for one in others if one not in reached and any(end in reached for end, _ in one.links)]:
        reached.update(more)
    for found in reached:
        found.links = [link for link in found.links if link[0] in reached]
    return reached


def _cross_link(parent: PackItem, way: int, found: PackItem) -> None:
    """An edge between two entities that were reached separately is shown on the one found further out."""
    if found.rank < parent.rank:
        parent, way, found = found, way ^ 1, parent  # a relation's two ways are numbered 2n and 2n + 1
    if found is not parent and (parent, way) not in found.links and (found, way ^ 1) not in parent.links:
        found.links.append((parent, way))


def _attach(
    view: GraphView, findings: PackItems, seen: dict[int, PackItem], parent: PackItem, number: int, rows: Rows, hop: int
) -> None:
    plan = view.graph.plan
    way = plan.ways[number]
    if way.slot == "process":
        steps, earlier = view.steps(rows, plan.timeline_steps)
        if steps:
            timeline = timelines.Timeline(way.name, [view.graph.step(item) for item in reversed(steps)], earlier)
            fragment = timelines.timeline_fragment(view, parent.fragment.id, timeline)
            findings.others.append(PackItem("process", fragment, (hop, 0), [(parent, number)]))
            for place, (rate, overdue) in enumerate(timelines.expected_steps(view, parent.fragment.id, timeline), 1):
                link = (parent, plan.way("process", "CAUSES", searched=True))
                findings.others.append(PackItem("process", rate, (hop, place), [link], overdue=overdue))
    elif hop == 0 or way.name != "EVIDENCED_BY":  # what applies to a neighbour's type does not apply to the anchor
        nodes, more = view.passages(rows, plan.passages if way.searched or hop else _MAX_PASSAGES)
        findings.omitted["evidence"] += 0 if way.searched else more
        for place, node in enumerate(nodes):
            if node not in seen:
                seen[node] = PackItem("evidence", view.fragment(node), (hop, place), [(parent, number)], node)
                findings.others.append(seen[node])
