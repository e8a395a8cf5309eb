"""Choosing the fragments that fit. The count is of the final text: headings, marks, links and the closing note."""

from operator import attrgetter

import msgspec

from packhouse.errors import RequestError
from packhouse.packs import glue
from packhouse.packs.view import View
from packhouse.packs.walk import Findings, Found
from packhouse.release.plan import SLOTS, Slot


class Fitted(msgspec.Struct):
    kept: list[Found]
    tokens: int
    omitted: dict[str, int]
    note: str


def fit(view: View, findings: Findings, budget: int | None, taken: int = 0) -> Fitted:
    """`taken` is the tokens of what the text opens with. They are part of the budget and of the result."""
    measures, candidates = view.graph.manifest.glue, findings.anchors + findings.others
    demand = weigh(view, candidates)
    shares = view.graph.plan.budget
    if budget is None:
        budget = view.graph.plan.whole_budget(archive=bool(demand["archive"]))
    omitted = dict(findings.omitted)
    reserve = measures.note if any(omitted.values()) else 0
    kept, tokens = candidates, taken + sum(demand.values())
    if tokens > budget - reserve or len(kept) > glue.MOST_FRAGMENTS:
        choice = _Choice(view, findings.anchors, budget, taken)
        room = budget - taken - measures.note
        waiting = choice.fill(sorted(findings.others, key=attrgetter("rank")), _allot(room, shares, demand), room)
        for found in choice.fill(waiting, dict.fromkeys(SLOTS, room), room):
            omitted[found.slot] += 1
        kept, tokens = [found for found in candidates if found.mark], taken + sum(choice.used.values())
    if any(omitted.values()):
        note = glue.left_out(omitted)
        if (with_note := tokens + glue.tokens(measures, note)) <= budget:
            return Fitted(kept, with_note, omitted, note)
    return Fitted(kept, tokens, omitted, "")


def too_small(anchor: int, taken: int, budget: int) -> RequestError:
    opening = f", the identity block {taken}" if taken else ""
    return RequestError(422, f"The anchor alone takes {anchor} tokens{opening}, and the budget is {budget}.")


def weigh(view: View, candidates: list[Found]) -> dict[Slot, int]:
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
            found.overhead += glue.tokens(measures, glue.flags(found.stale, found.overdue))
        tokens = found.overhead + found.fragment.tokens
        for _, way in found.links:
            tokens += measures.links[way]
        demand[found.slot] += tokens
    return {slot: tokens and tokens + measures.words[glue.HEADINGS[slot]] for slot, tokens in demand.items()}


def _allot(room: int, shares: dict[Slot, int], demand: dict[Slot, int]) -> dict[Slot, int]:
    """In proportion to the shares. What one slot has no use for is shared among the others."""
    allotted, weight = {}, sum(shares.values())
    for slot in sorted(SLOTS, key=lambda slot: demand[slot] / (shares[slot] or 1)):
        allotted[slot] = min(demand[slot], room * shares[slot] // (weight or 1))
        room, weight = room - allotted[slot], weight - shares[slot]
    return allotted


class _Choice:
    def __init__(self, view: View, anchors: list[Found], budget: int, taken: int) -> None:
        self._graph, self._measures = view.graph, view.graph.manifest.glue
        self.used = dict.fromkeys(SLOTS, 0)
        self._ids: set[str] = set()
        for found in anchors:
            self._keep(found, self._overhead(found) + found.fragment.tokens)
        if (tokens := sum(self.used.values())) + taken > budget:
            raise too_small(tokens, taken, budget)

    def fill(self, candidates: list[Found], allotted: dict[Slot, int], room: int) -> list[Found]:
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
                and len(self._ids) < glue.MOST_FRAGMENTS
            ):
                found.fragment = fragment
                self._keep(found, overhead + fragment.tokens)
                room -= overhead + fragment.tokens
            else:
                rest.append(found)
        return rest

    def _overhead(self, found: Found) -> int:
        tokens = found.overhead + (0 if self.used[found.slot] else self._measures.words[glue.HEADINGS[found.slot]])
        for other, way in found.links:
            tokens += self._measures.links[way] if other.mark else 0
        return tokens

    def _keep(self, found: Found, tokens: int) -> None:
        found.links = [link for link in found.links if link[0].mark]
        found.mark = -1
        self.used[found.slot] += tokens
        self._ids.add(found.fragment.id)
