"""Finding the lists of which a pack shows only a part."""

from collections import Counter

import msgspec

from packhouse.packs.graph_walk import PackItem
from packhouse.release.plan import Plan


class CutList(msgspec.Struct):
    of: str
    """The id of the entity that the list belongs to."""
    relation: str
    shown: int
    total: int


def cut_lists(plan: Plan, kept: list[PackItem]) -> list[CutList]:
    shown: Counter[tuple[PackItem, int]] = Counter()
    for item in kept:
        for other, way in item.links:
            if plan.ways[way].slot == "facts":
                shown.update([(other, way), (item, way ^ 1)])
    return [
        CutList(item.fragment.id, plan.ways[way].name, shown[item, way], total)
        for item in kept
        for way, total in (item.list_sizes or {}).items()
        if shown[item, way] < total
    ]
