"""Chooses the fragments that fit. The count is of the final text: headings, marks, links and the closing notes."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec

from packhouse.core.access_rules import HIDDEN
from packhouse.errors import RequestError
from packhouse.packs import markup
from packhouse.packs.cut_lists import (
    Cut,
    can_describe,
    count_cut_tokens,
    describe_loose_passages,
    find_cuts,
    loose_passages,
)
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.packs.tables import Arrangement, Table
from packhouse.reader.graph_view import GraphView
from packhouse.release.fragments import Fragment
from packhouse.release.manifest import Manifest
from packhouse.release.plan import SLOTS, Slot
from packhouse.release.value_text import EMPTY


class FittedFragments(msgspec.Struct):
    kept: list[PackItem]
    tokens: int
    omitted: dict[str, int]
    note: str
    """The lines that count what was left out, apart from the entities' cut lists."""
    arrangement: Arrangement | None = None
    cuts: Sequence[Cut] = ()
    """The cut lists that the text states."""
    descriptions: Sequence[str] = ()
    """What the fields that are shown mean."""


def fit_to_budget(view: GraphView, findings: PackItems, budget: int | None, taken: int = 0) -> FittedFragments:
    """`taken` is the tokens of what the text opens with. They are part of the budget and of the result."""
    manifest, anchors = view.graph.manifest, findings.anchors
    set_costs(view, candidates := anchors + findings.others)
    whole = Arrangement(manifest, candidates, len(anchors))
    if budget is None:
        budget = manifest.plan.whole_budget(archive="archive" in whole.blocks)
    fitted = _with_notes(manifest, whole, dict(findings.omitted), taken)
    if fitted.tokens <= budget and len(candidates) <= markup.MAX_FRAGMENTS:
        return fitted
    # What a row costs, and what the notes take, depends on what else is kept. So choose by an estimate, count the
    # result exactly, and choose again with less room if it is over.
    choice, notes = _Choice(view, findings, whole), fitted.tokens - taken - sum(whole.tokens.values())
    room = budget - taken - max(manifest.glue.note, notes)
    loose = loose_passages(findings)
    while True:
        kept, omitted = choice.choose(room)
        arrangement = Arrangement(manifest, kept, len(anchors))
        fitted = _with_notes(manifest, arrangement, omitted, taken, loose, findings.passages_are)
        if fitted.tokens <= budget:
            return fitted
        if len(kept) == len(anchors):
            return _with_short_note(manifest, arrangement, omitted, taken, budget)
        room = min(room, sum(choice.used.values())) - (fitted.tokens - budget)


def _with_notes(
    manifest: Manifest,
    arrangement: Arrangement,
    omitted: dict[str, int],
    taken: int,
    loose: Sequence[PackItem] = (),
    noun: str = "",
) -> FittedFragments:
    """Adds the closing notes. `loose` are the passages that are in no entity's list, and `noun` says what they are."""
    fitted = FittedFragments(arrangement.items, taken + sum(arrangement.tokens.values()), omitted, "", arrangement)
    if manifest.has_descriptions:
        described = _descriptions(manifest, arrangement.items)
        fitted.descriptions = list(described)
        fitted.tokens += sum(described.values())
    if not any(omitted.values()):
        return fitted
    unsaid = dict(omitted)
    if can_describe(manifest):
        fitted.cuts = find_cuts(manifest, arrangement.items, omitted)
        fitted.tokens += count_cut_tokens(manifest, fitted.cuts)
        for cut in fitted.cuts:
            slot = manifest.plan.link_types[cut.link_type].slot
            unsaid[slot] = max(0, unsaid[slot] - (cut.total - cut.shown))
        if unsaid["facts"]:  # a row can be in several lists, so the difference is not a count of rows
            unsaid["facts"] = omitted["facts"]
        if dropped := [item for item in loose if not item.mark]:
            fitted.note, tokens = describe_loose_passages(manifest, noun, len(loose) - len(dropped), len(loose))
            fitted.tokens += tokens
            for item in dropped:
                unsaid[item.slot] = max(0, unsaid[item.slot] - 1)
    if any(unsaid.values()):
        fitted.note += (left_out := markup.left_out_note(unsaid))
        fitted.tokens += markup.tokens(manifest.glue, left_out)
    return fitted


def _with_short_note(
    manifest: Manifest, anchors: Arrangement, omitted: dict[str, int], taken: int, budget: int
) -> FittedFragments:
    """Ends a pack that has room for little but its anchors."""
    if (tokens := taken + sum(anchors.tokens.values())) > budget:
        raise budget_too_small(tokens - taken, taken, budget)
    note = markup.left_out_note(omitted) if any(omitted.values()) else ""
    if tokens + markup.tokens(manifest.glue, note) > budget:
        note = ""
    return FittedFragments(anchors.items, tokens + markup.tokens(manifest.glue, note), omitted, note, anchors)


def _descriptions(manifest: Manifest, items: list[PackItem]) -> dict[str, int]:
    """Finds the note on each described field that shows a value, with the note's tokens."""
    found = {}
    for item in items:
        if cells := item.fragment.cells:
            for place, note, tokens in manifest.layouts[item.fragment.id.partition(":")[0]].descriptions:
                if cells[place] not in (EMPTY, HIDDEN):
                    found[note] = tokens
    return found


def budget_too_small(anchor: int, taken: int, budget: int) -> RequestError:
    opening = f", the identity block {taken}" if taken else ""
    return RequestError(422, f"The anchor alone takes {anchor} tokens{opening}, and the budget is {budget}.")


def set_costs(view: GraphView, candidates: list[PackItem]) -> None:
    """Sets each one's freshness, and the tokens of its mark and flags."""
    origins, measures, clock = view.graph.plan.origins, view.graph.manifest.glue, view.clock
    late = view.stale_after
    for found in candidates:
        origin = origins[found.fragment.origin]
        found.freshness = origin.base_freshness
        if origin.decay_per_hour or origin.ttl:
            age = clock - found.fragment.at
            found.freshness, found.stale = origin.freshness(age), origin.has_expired(age)
        if late and view.is_late(found.fragment.origin, found.fragment.id):
            found.stale = True
        if found.freshness < 1:  # among equals in distance and place, the fresher comes first
            found.rank = found.rank[0], found.rank[1] + 1 - found.freshness
        found.overhead = measures.mark
        if found.stale or found.overdue:
            found.overhead += markup.tokens(measures, markup.flags(found.stale, found.overdue))


def _allot(room: int, shares: dict[Slot, int], demand: dict[Slot, int]) -> dict[Slot, int]:
    """Shares the room in proportion. What one slot has no use for is shared among the others."""
    allotted, weight = {}, sum(shares.values())
    for slot in sorted(SLOTS, key=lambda slot: demand[slot] / (shares[slot] or 1)):
        allotted[slot] = min(demand[slot], room * shares[slot] // (weight or 1))
        room, weight = room - allotted[slot], weight - shares[slot]
    return allotted


def linked_ends(manifest: Manifest, items: list[PackItem]) -> dict[PackItem, dict[PackItem, None]]:
    """Finds, for each link row such as an order line, the things that it links and never appears without."""
    ends: dict[PackItem, dict[PackItem, None]] = {}
    for item in items if manifest.link_row_prefixes else ():
        for other, link_type in item.links if item.slot == "facts" else ():
            for row, onward, end in ((other, link_type, item), (item, link_type ^ 1, other)):
                layout = manifest.layouts.get(row.fragment.id.partition(":")[0])
                if layout and onward in layout.linked_ends:
                    ends.setdefault(row, {})[end] = None
    return ends


class _Choice:
    """Chooses items by rank. A row is taken to cost what it does in the table of all the candidates."""

    def __init__(self, view: GraphView, findings: PackItems, whole: Arrangement) -> None:
        self._graph, self._measures = view.graph, view.graph.manifest.glue
        self._findings, self._demand = findings, whole.tokens
        self._ranked = sorted(findings.others, key=attrgetter("rank"))
        self._original = {item: (item.fragment, item.links) for item in findings.others}
        self._ends = linked_ends(view.graph.manifest, findings.others)
        tables = [block for block in whole.blocks.get("facts", ()) if isinstance(block, Table)]
        self._rows = {row: (one, n) for one in tables for row, n in zip(one.rows, one.row_tokens(), strict=True)}

    def choose(self, room: int) -> tuple[list[PackItem], dict[str, int]]:
        """Gives the items that fit, with their links to each other, and the counts of what is left out."""
        anchors, omitted = self._findings.anchors, dict(self._findings.omitted)
        self.used = dict.fromkeys(SLOTS, 0)
        self._ids: set[str] = set()
        self._unpaid: dict[Table, int] = {}
        """For each table that has a row: what its second row adds, by turning a line into a table."""
        for item, (fragment, links) in self._original.items():
            item.fragment, item.links, item.mark = fragment, links, 0
        for item in anchors:
            self._keep(item, item.fragment, self._cost(item, item.fragment))
        waiting = self._fill(self._ranked, _allot(room, self._graph.plan.budget, self._demand), room)
        for item in self._fill(waiting, dict.fromkeys(SLOTS, room), room):
            omitted[item.slot] += not item.mark
        kept = [item for item in self._findings.others if item.mark]
        for item in kept:
            item.links = [link for link in item.links if link[0].mark]
        return anchors + kept, omitted

    def _fill(self, candidates: list[PackItem], allotted: dict[Slot, int], room: int) -> list[PackItem]:
        """Keeps what fits, in order, and returns the rest. A passage that does not fit steps down to a summary."""
        rest = []
        room -= sum(self.used.values())
        for item in candidates:
            if item.mark:
                continue
            if item.links and not any(other.mark for other, _ in item.links):
                rest.append(item)
                continue
            free, fragment = min(room, allotted[item.slot] - self.used[item.slot]), item.fragment
            ends = self._missing_ends(item) if item in self._ends else []
            free -= sum([self._cost(end, end.fragment) for end in ends])
            while (tokens := self._cost(item, fragment)) > free and (shorter := self._graph.summary(fragment)):
                fragment = shorter
            # The passages of a section share its summary.
            if tokens <= free and fragment.id not in self._ids and len(self._ids) + len(ends) < markup.MAX_FRAGMENTS:
                room -= self._keep(item, fragment, tokens)
                for end in ends:
                    room -= self._keep(end, end.fragment, self._cost(end, end.fragment))
            else:
                rest.append(item)
        return rest

    def _missing_ends(self, item: PackItem) -> list[PackItem]:
        """Finds what must come with a link row and is not kept yet."""
        found = [item]
        for row in found:
            found += [end for end in self._ends.get(row, ()) if not end.mark and end not in found]
        return found[1:]

    def _cost(self, item: PackItem, fragment: Fragment) -> int:
        if (row := self._rows.get(item)) and row[0] in self._unpaid:
            return row[1] + self._unpaid[row[0]]
        tokens = item.overhead + fragment.tokens
        for other, link_type in item.links:
            tokens += self._measures.links[link_type] if other.mark else 0
        return tokens + (0 if self.used[item.slot] else self._measures.words[markup.HEADINGS[item.slot]])

    def _keep(self, item: PackItem, fragment: Fragment, tokens: int) -> int:
        if row := self._rows.get(item):
            table, own = row
            self._unpaid[table] = 0 if table in self._unpaid else table.header_tokens + own - tokens
        item.fragment, item.mark = fragment, -1
        self.used[item.slot] += tokens
        self._ids.add(fragment.id)
        return tokens
