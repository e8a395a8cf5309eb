"""Trimming the pack of a question about a rule, which needs the named entity but few of its neighbours."""

from collections import Counter

from packhouse.packs.graph_walk import PackItem, PackItems, reachable_items

_PER_LIST = 2


def trim_for_a_rule(findings: PackItems) -> None:
    """Keep the anchors, what they belong to, the start of their own lists, and every entity that has a passage."""
    facts = [one for one in findings.others if one.slot == "facts"]
    wanted = set(findings.anchors)
    for item in findings.others:
        if item.slot not in ("facts", "process") and (not item.rank[0] or item.slot != "evidence"):
            while item.links and (item := item.links[0][0]) not in wanted:
                wanted.add(item)
    sizes = Counter(one.links[0] for one in facts if one.links)
    shown: Counter[tuple[PackItem, int]] = Counter()
    owners = set(findings.anchors)
    for one in (one for one in facts if one.links):
        parent, link_type = link = one.links[0]
        shown[link] += 1
        if parent in owners and sizes[link] == 1 and not link_type % 2:
            owners.add(one)
        elif any(end.slot != "facts" for end, _ in one.links) or (
            parent in findings.anchors and shown[link] <= _PER_LIST
        ):
            wanted.add(one)
    wanted |= owners
    others = [one for one in findings.others if one.slot != "facts" or one in wanted or not one.links]
    unlinked = [one for one in others if not one.links or (one.slot != "facts" and not one.rank[0])]
    kept = reachable_items([*findings.anchors, *unlinked], others)
    findings.omitted["facts"] += sum(one not in kept for one in facts)
    findings.others = [one for one in others if one in kept]
