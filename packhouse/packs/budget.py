"""Choosing the fragments that fit. The count is of the final text: headings, marks, links and the closing note."""

from operator import attrgetter

import msgspec

from packhouse.errors import RequestError
from packhouse.packs import markup
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.reader.graph_view import GraphView
from packhouse.release.plan import SLOTS, Slot


class FittedFragments(msgspec.Struct):
    kept: list[PackItem]
    tokens: int
    omitted: dict[str, int]
    note: str


def fit_to_budget(view: GraphView, findings: PackItems, budget: int | None, taken: int = 0) -> FittedFragments:
    """`taken` is the tokens of what the text opens with. They are part of the budget and of the result."""
    measures, candidates = view.graph.manifest.glue, findings.anchors + findings.others
    demand = set_costs(view, candidates)
    shares = view.graph.plan.budget
    if budget is None:
        budget = view.graph.plan.whole_budget(archive=bool(demand["archive"]))
    omitted = dict(findings.omitted)
    reserve = measures.note if any(omitted.values()) else 0
    kept, tokens = candidates, taken + sum(demand.values())
    if tokens > budget - reserve or len(kept) > markup.MAX_FRAGMENTS:
        choice = _Choice(view, findings.anchors, budget, taken)
        room = budget - taken - measures.note
        waiting = choice.fill(sorted(findings.others, key=attrgetter("rank")), _allot(room, shares, demand), room)
        for found in choice.fill(waiting, dict.fromkeys(SLOTS, room), room):
            omitted[found.slot] += 1
        kept, tokens = [found for found in candidates if found.mark], taken + sum(choice.used.values())
    if any(omitted.values()):
        note = markup.left_out_note(omitted)
        if (with_note := tokens + markup.tokens(measures, note)) <= budget:
            return FittedFragments(kept, with_note, omitted, note)
    return FittedFragments(kept, tokens, omitted, "")


def budget_too_small(anchor: int, taken: int, budget: int) -> RequestError:
    opening = f", the identity block {taken}" if taken else ""
    return RequestError(422, f"The anchor alone takes {anchor} tokens{opening}, and the budget is {budget}.")


def set_costs(view: GraphView, candidates: list[PackItem]) -> dict[Slot, int]:
    """Sets each one's freshness and cost, and gives the tokens that each slot would take with everything in it."""
    origins, measures, clock = view.graph.plan.origins, view.graph.manifest.glue, view.clock
    demand, late = dict.fromkeys(SLOTS, 0), view.stale_after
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
        tokens = found.overhead + found.fragment.tokens
        for _, way in found.links:
            tokens += measures.links[way]
        demand[found.slot] += tokens
    return {slot: tokens and tokens + measures.words[markup.HEADINGS[slot]] for slot, tokens in demand.items()}


def _allot(room: int, shares: dict[Slot, int], demand: dict[Slot, int]) -> dict[Slot, int]:
    """In proportion to the shares. What one slot has no use for is shared among the others."""
    allotted, weight = {}, sum(shares.values())
    for slot in sorted(SLOTS, key=lambda slot: demand[slot] / (shares[slot] or 1)):
        allotted[slot] = min(demand[slot], room * shares[slot] // (weight or 1))
        room, weight = room - allotted[slot], weight - shares[slot]
    return allotted


class _Choice:
    def __init__(self, view: GraphView, anchors: list[PackItem], budget: int, taken: int) -> None:
        self._graph, self._measures = view.graph, view.graph.manifest.glue
        self.used = dict.fromkeys(SLOTS, 0)
        self._ids: set[str] = set()
        for found in anchors:
            self._keep(found, self._overhead(found) + found.fragment.tokens)
        if (tokens := sum(self.used.values())) + taken > budget:
            raise budget_too_small(tokens, taken, budget)

    def fill(self, candidates: list[PackItem], allotted: dict[Slot, int], room: int) -> list[PackItem]:
        """Keep what fits, in order, and return the rest. A passage that does not fit steps down to a summary."""
        rest = []
        room -= sum(self.used.values())
        for found in candidates:
            free = min(room, allotted[found.slot] - self.used[found.slot])
            overhead, fragment = self._overhead(found), found.fragment
            while overhead + fragment.tokens > free and (shorter := self._graph.summary(fragment)):
                fragment = shorter
            if (
                overhead + fragment.tokens <= free
                and (not found.links or any(other.mark for other, _ in found.links))
                and fragment.id not in self._ids  # the passages of a section share its summary
                and len(self._ids) < markup.MAX_FRAGMENTS
            ):
                found.fragment = fragment
                self._keep(found, overhead + fragment.tokens)
                room -= overhead + fragment.tokens
            else:
                rest.append(found)
        return rest

    def _overhead(self, found: PackItem) -> int:
        tokens = found.overhead + (0 if self.used[found.slot] else self._measures.words[markup.HEADINGS[found.slot]])
        for other, way in found.links:
            tokens += self._measures.links[way] if other.mark else 0
        return tokens

    def _keep(self, found: PackItem, tokens: int) -> None:
        found.links = [link for link in found.links if link[0].mark]
        found.mark = -1
        self.used[found.slot] += tokens
        self._ids.add(found.fragment.id)
