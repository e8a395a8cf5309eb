"""A finished pack, in its two forms."""

from typing import Literal, NamedTuple

import msgspec

from packhouse.core import times
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.packs import markup
from packhouse.packs.budget import FittedFragments, fit_to_budget
from packhouse.packs.cut_lists import CutList, describe_cuts, find_cuts
from packhouse.packs.graph_walk import PackItems
from packhouse.packs.trust_filter import trust_of
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.release.plan import Slot

Status = Literal["ok", "insufficient", "degraded"]
_NO_DATA = msgspec.Raw(b"null")


class Via(msgspec.Struct, gc=False):
    """A link that brought a fragment into the pack."""

    relation: str
    start: str = msgspec.field(name="from")
    end: str = msgspec.field(name="to")


class CitedFragment(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    mark: int
    """The number that the text form cites it by."""
    slot: Slot
    text: str
    source: str
    updated_at: str
    trust: str
    freshness: float
    via: list[Via]
    data: msgspec.Raw = _NO_DATA
    stale: bool = False
    overdue: bool = False
    impact: dict[str, object] | None = None
    """In an impact pack, for an affected entity: its hops, score and path."""


class Pack(msgspec.Struct):
    release: str
    trace: str | None
    as_of: str
    status: Status
    anchors: list[str]
    tokens: int
    omitted: dict[str, int]
    fragments: list[CitedFragment]
    lists: list[CutList]
    """Each list of which the pack shows only a part."""
    unresolved: list[str]
    """The parts of a question that named something and found nothing."""
    notes: list[str]
    """What the text form says about the pack as a whole, such as a wording that was not understood."""


class Preamble(NamedTuple):
    """What the text form starts with."""

    text: str
    tokens: int


NO_PREAMBLE = Preamble("", 0)


class AssembledPack:
    """The fragments that fit the budget, numbered in the order in which they are read."""

    def __init__(
        self, rule_context: RuleContext, findings: PackItems, budget: int | None, status: Status, opening: Preamble
    ) -> None:
        self.rule_context, self.view, self.opening = rule_context, rule_context.view, opening
        self.findings, self.status = findings, status
        self.fitted = self._fit(budget)
        self.kept = self.fitted.kept

    def _fit(self, budget: int | None) -> FittedFragments:
        notes = markup.notes(self.findings.unresolved, self.findings.notes)
        taken = self.opening.tokens
        if notes:
            assert isinstance(self.view.graph, LiveGraph)
            taken += self.view.graph.count([notes])[0]
        fitted = fit_to_budget(self.view, self.findings, budget, taken)
        for mark, found in enumerate(fitted.kept, 1):
            found.mark = mark
        return fitted

    def late_sources(self) -> list[str]:
        """Those whose lateness marks something that was found."""
        deadlines, clock = self.view.stale_after, self.view.clock
        if not deadlines or clock <= min(deadlines.values()):
            return []
        origins = {found.fragment.origin for found in self.findings.anchors + self.findings.others}
        return sorted(name for name in origins if clock > deadlines.get(name, clock))

    @property
    def lists(self) -> list[CutList]:
        link_types = self.view.graph.plan.link_types
        cuts = self.fitted.cuts or find_cuts(self.view.graph.manifest, self.kept, self.fitted.omitted)
        return [
            CutList(owner.fragment.id, link_types[link_type].name, shown, total)
            for owner, link_type, shown, total in cuts
        ]

    def text(self) -> str:
        return self.opening.text + self.body()

    def body(self) -> str:
        fitted, manifest = self.fitted, self.view.graph.manifest
        assert fitted.arrangement
        text = markup.notes(self.findings.unresolved, self.findings.notes) + fitted.arrangement.text(manifest)
        return text + markup.notes([], fitted.descriptions) + describe_cuts(manifest, fitted.cuts) + fitted.note

    def pack(self) -> Pack:
        plan, fragments = self.view.graph.plan, []
        link_types = plan.link_types
        for found in self.kept:
            fragment, via = found.fragment, []
            for other, number in found.links:
                if (link_type := link_types[number]).outward:
                    via.append(Via(markup.link_name(link_type), other.fragment.id, fragment.id))
                else:
                    via.append(Via(link_type.name, fragment.id, other.fragment.id))
            fragments.append(
                CitedFragment(
                    fragment.id,
                    found.mark,
                    found.slot,
                    fragment.text,
                    fragment.source,
                    fragment.updated_at,
                    trust_of(plan, fragment),
                    (found.freshness * 10_000 + 0.5) // 1 / 10_000,
                    via,
                    msgspec.Raw(fragment.data) if fragment.data else _NO_DATA,
                    found.stale,
                    found.overdue,
                )
            )
        anchors = [found.fragment.id for found in self.findings.anchors]
        release, as_of = self.view.graph.manifest.id, times.rfc3339(self.view.clock)
        tokens, omitted = self.fitted.tokens, self.fitted.omitted
        about = self.lists, self.findings.unresolved, [*self.findings.notes, *self.fitted.descriptions]
        return Pack(release, None, as_of, self.status, anchors, tokens, omitted, fragments, *about)
