"""The pack for "what breaks if this goes?": the blast radius, with owners, contracts, clauses and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packhouse.core.api_schemas import Affected
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.budget import FittedFragments, budget_too_small, set_costs
from packhouse.packs.cut_lists import Cut, CutList, describe_cuts
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.packs.impact import yaml_text
from packhouse.packs.impact.blast_radius import CONFIGURED, MAX_COUNTED, DependantSearch, ImpactLimits, impact_settings
from packhouse.packs.markup import MAX_FRAGMENTS
from packhouse.packs.pack import AssembledPack, Pack
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.open_release import OpenRelease
from packhouse.release.rulebook import ImpactSettings

_BATCH = 10
"""So many affected entities are listed before any is enriched, so that a small budget buys some of both."""


@dataclass(slots=True)
class _Dependants(PackItems):
    affected: dict[PackItem, Affected] = field(default_factory=dict)
    total: int = 0
    """How many are affected, with those beyond `max_hops`."""
    beyond: int = 0
    settings: ImpactSettings | None = None
    enriched: list[tuple[PackItem, int, list[PackItem], int]] = field(default_factory=list)
    """Each list that enriches an entity: the entity, the link type, the neighbours taken and how many there are."""


def impact_pack(
    release: OpenRelease,
    caller: Caller,
    view: GraphView,
    anchors: Sequence[int],
    budget: int | None,
    *,
    bounds: ImpactLimits = CONFIGURED,
    audience: str | None = None,
    identity: bool = False,
) -> AssembledPack:
    findings = _find(release, view, impact_settings(release, bounds), anchors)
    return assemble_pack(release, caller, view, findings, budget, audience=audience, identity=identity, form=_AsYaml)


def _find(release: OpenRelease, view: GraphView, settings: ImpactSettings, anchors: Sequence[int]) -> _Dependants:
    seen = {node: PackItem("facts", view.fragment(node), (0, 0), [], node) for node in anchors}
    findings, reach = _Dependants(list(seen.values())), DependantSearch(release, view, settings, anchors)
    reached = reach.best(MAX_FRAGMENTS)
    findings.omitted["facts"] += reach.count - len(reached)
    findings.total, findings.beyond, findings.settings = reach.count + reach.beyond, reach.beyond, settings
    for place, one in enumerate(reached):
        found = seen[one.node] = PackItem("facts", view.fragment(one.node), (1 + place // _BATCH, 0), [], one.node)
        findings.affected[found] = one.affected
        findings.others.append(found)
    for one in reached:
        if one.parent in seen:
            seen[one.node].links.append((seen[one.parent], one.link_type))
    link_types = view.graph.plan.link_types
    enriching = {
        n for n, link_type in enumerate(link_types) if link_type.slot == "facts" and link_type.name in settings.enrich
    }
    evidence = {
        n
        for n, link_type in enumerate(link_types)
        if link_type.name == "EVIDENCED_BY" and view.graph.plan.budget["evidence"]
    }
    mentions = {view.graph.plan.link_type_id("evidence", "REFERENCES", outward=False)} if evidence else set()
    for owner in [*findings.anchors, *findings.affected]:
        for found in _add(view, findings, seen, owner, enriching):
            _add(view, findings, seen, found, evidence)
        _add(view, findings, seen, owner, evidence | mentions if owner in findings.anchors else evidence)
    return findings


def _add(
    view: GraphView, findings: _Dependants, seen: dict[int, PackItem], owner: PackItem, link_types: set[int]
) -> list[PackItem]:
    """Links what these link types lead to, and gives what is new."""
    plan, new = view.graph.plan, []
    for number, rows in view.graph.groups(owner.node):
        if number not in link_types:
            continue
        link_type = plan.link_types[number]
        is_entity = link_type.slot == "facts"
        nodes, more = view.entities(rows, plan.fan_out) if is_entity else view.passages(rows, plan.passages)
        findings.omitted[link_type.slot] += 0 if link_type.searched else more
        for node in nodes:
            if node not in seen:
                rank = max(1, owner.rank[0]), 2 if is_entity else 4
                new.append(seen.setdefault(node, PackItem(link_type.slot, view.fragment(node), rank, [], node)))
            if seen[node].rank[1]:  # an anchor or an affected entity keeps to its own path
                seen[node].links.append((owner, number))
        if is_entity and nodes:
            findings.enriched.append((owner, number, [seen[node] for node in nodes], len(nodes) + more))
    findings.others += new
    return new


def _enriching_cuts(findings: _Dependants) -> list[Cut]:
    return [
        Cut(owner, link_type, shown, total)
        for owner, link_type, taken, total in findings.enriched
        if owner.mark and (shown := sum(bool(found.mark) for found in taken)) < total
    ]


class _AsYaml(AssembledPack):
    def _fit(self, budget: int | None) -> FittedFragments:
        """The longest run of the best that fits. Each trial counts the whole text, as the marks are part of it."""
        findings, plan = self.findings, self.view.graph.plan
        budget = budget or plan.whole_budget()
        ranked = findings.anchors + sorted(findings.others, key=lambda found: found.rank)
        set_costs(self.view, ranked)
        fits, too_many = len(findings.anchors), min(len(ranked), MAX_FRAGMENTS, budget) + 1
        while too_many - fits > 1:
            middle = (fits + too_many) // 2
            fits, too_many = (middle, too_many) if self._try(ranked, middle).tokens <= budget else (fits, middle)
        # With all of them in, the line on what was left out goes, so all may fit where one fewer does not.
        if len(ranked) > MAX_FRAGMENTS or (fitted := self._try(ranked, len(ranked))).tokens > budget:
            fitted = self._try(ranked, fits)
        if fitted.tokens > budget:
            fitted = self._try(ranked, fits, with_cuts=False)
        if fitted.tokens > budget:
            raise budget_too_small(fitted.tokens - self.opening.tokens, self.opening.tokens, budget)
        for found in fitted.kept:
            found.links = [link for link in found.links if link[0].mark]
        return fitted

    def _try(self, ranked: list[PackItem], length: int, *, with_cuts: bool = True) -> FittedFragments:
        assert isinstance(self.findings, _Dependants)
        assert isinstance(self.view.graph, LiveGraph)
        sections = yaml_text.sections(ranked[:length], self.findings.anchors, self.findings.affected)
        omitted = dict(self.findings.omitted)
        for found in ranked[length:]:
            found.mark = 0
            omitted[found.slot] += 1
        kept = [found for section in sections.values() for found in section]
        for mark, found in enumerate(kept, 1):
            found.mark = mark
        self._text = yaml_text.document(self.view.graph.plan, sections, self.findings.affected, omitted)
        if with_cuts and self.view.graph.manifest.layouts:
            self._text += "".join(f"# {line}\n" for line in self._cut_lines(self.findings))
        return FittedFragments(kept, self.opening.tokens + self.view.graph.count([self._text])[0], omitted, "")

    def _cut_lines(self, findings: _Dependants) -> list[str]:
        lines, shown = [], sum(bool(found.mark) for found in findings.affected)
        if shown < findings.total:
            least = "at least " if findings.beyond == MAX_COUNTED else ""
            lines.append(f"Only {shown} of {least}{findings.total} affected entities are shown")
            if findings.beyond and findings.settings:
                lines[0] += f": {least}{findings.beyond} beyond max_hops={findings.settings.max_hops}"
        return lines + describe_cuts(self.view.graph.manifest, _enriching_cuts(findings)).splitlines()

    @property
    def lists(self) -> list[CutList]:
        findings, link_types = self.findings, self.view.graph.plan.link_types
        assert isinstance(findings, _Dependants)
        assert findings.settings
        shown, relations = sum(bool(found.mark) for found in findings.affected), ", ".join(findings.settings.relations)
        affected = [CutList(findings.anchors[0].fragment.id, relations, shown, findings.total)]
        others = [
            CutList(c.owner.fragment.id, link_types[c.link_type].name, c.shown, c.total)
            for c in _enriching_cuts(findings)
        ]
        return (affected if shown < findings.total else []) + others

    def body(self) -> str:
        return self._text

    def pack(self) -> Pack:
        assert isinstance(self.findings, _Dependants)
        pack = super().pack()
        for found, cited in zip(self.kept, pack.fragments, strict=True):
            if affected := self.findings.affected.get(found):
                cited.impact = {"hops": affected.hops, "score": affected.score, "path": affected.path}
        return pack
