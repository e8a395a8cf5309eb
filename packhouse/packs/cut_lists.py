"""Finds the lists of which a pack shows only a part, and says so in words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from packhouse.core import ids
from packhouse.packs import markup
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.release.manifest import Manifest


class CutList(msgspec.Struct):
    of: str
    """The id of the entity that the list belongs to."""
    relation: str
    shown: int
    total: int


class Cut(NamedTuple):
    owner: PackItem
    link_type: int
    shown: int
    total: int


def find_cuts(manifest: Manifest, kept: Sequence[PackItem], omitted: Mapping[str, int]) -> list[Cut]:
    """Finds the entities' cut lists of neighbours and of passages, in the slots from which something was left out."""
    link_types = manifest.plan.link_types
    shown = {
        (item, link_type): 0
        for item in kept
        if item.list_sizes
        for link_type in item.list_sizes
        if omitted[link_types[link_type].slot]
    }
    for item in kept if shown else ():
        for link in item.links:
            if link in shown:
                shown[link] += 1
            if item.list_sizes and (back := (item, link[1] ^ 1)) in shown and link_types[link[1]].slot == "facts":
                shown[back] += 1
    return [
        Cut(item, link_type, count, item.list_sizes[link_type])
        for (item, link_type), count in shown.items()
        if item.list_sizes and count < item.list_sizes[link_type]
    ]


def can_describe(manifest: Manifest) -> bool:
    """Returns whether the release has counted the words of cut lists, which one from 0.2.0 has not."""
    return " passages" in manifest.glue.words


def loose_passages(findings: PackItems) -> list[PackItem]:
    """Finds the passages that are in no entity's list, such as those that a question's search found."""
    return [
        item
        for item in findings.others
        if item.slot != "facts"
        and item.fragment.id.startswith("doc:")
        and not item.fragment.id.endswith(ids.OVERVIEW)
        and not any(link_type in (owner.list_sizes or ()) for owner, link_type in item.links)
    ]


def describe_loose_passages(manifest: Manifest, noun: str, shown: int, total: int) -> tuple[str, int]:
    """Writes the line for passages that are in no entity's list, and counts its tokens."""
    numbers = manifest.glue.numbers[len(str(shown))] + manifest.glue.numbers[len(str(total))]
    words = markup.tokens(manifest.glue, f"Only of {noun} are shown\n")
    return f"Only {shown} of {total} {noun} are shown\n", numbers + words


def _by_kind(manifest: Manifest, cuts: Sequence[Cut]) -> dict[tuple[int, str], list[Cut]]:
    """Groups the lists by link type and by what they are lists of, such as `Order rows`."""
    groups: dict[tuple[int, str], list[Cut]] = {}
    for cut in cuts:
        noun = "passages"
        if manifest.plan.link_types[cut.link_type].slot == "facts":
            target = manifest.layouts[cut.owner.fragment.id.partition(":")[0]].targets.get(cut.link_type)
            noun = f"{target.types[0]} rows" if target and len(target.types) == 1 else "rows"
        groups.setdefault((cut.link_type, noun), []).append(cut)
    return groups


def describe_cuts(manifest: Manifest, cuts: Sequence[Cut]) -> str:
    """Writes a line for each kind of list: `Only 1 of 3 Line rows (LINE_OF [2]) and 0 of 2 for [3] are shown`."""
    lines = []
    for (link_type, noun), (first, *rest) in _by_kind(manifest, cuts).items():
        link = markup.link(manifest.plan.link_types[link_type], first.owner.mark)
        more = "".join([f" and {cut.shown} of {cut.total} for [{cut.owner.mark}]" for cut in rest])
        lines.append(f"Only {first.shown} of {first.total} {noun}{link}{more} are shown\n")
    return "".join(lines)


def count_cut_tokens(manifest: Manifest, cuts: Sequence[Cut]) -> int:
    """Counts what `describe_cuts` writes, without a tokenizer."""
    glue = manifest.glue
    tokens = sum([glue.numbers[len(str(cut.shown))] + glue.numbers[len(str(cut.total))] for cut in cuts])
    for (link_type, noun), own in _by_kind(manifest, cuts).items():
        tokens += markup.tokens(glue, f"Only of {noun} are shown\n") + glue.links[link_type]
        if len(own) > 1:
            tokens += (len(own) - 1) * (markup.tokens(glue, " and of for") + glue.reference)
    return tokens
