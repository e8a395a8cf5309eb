"""Assembles the packs that are requested by id. Requests and replays share this code, so they cannot differ."""

from typing import NamedTuple

from packhouse.packs.assemble import entity_pack
from packhouse.packs.impact.blast_radius import ImpactLimits
from packhouse.packs.impact.pack import impact_pack
from packhouse.packs.pack import AssembledPack, Pack
from packhouse.prompt.messages import Messages, messages
from packhouse.questions.expand import expand
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.trace_tokens import PackRequest


class TracedPack(NamedTuple):
    """A pack with its trace, in any of the three output formats."""

    assembly: AssembledPack
    trace: str

    def text(self) -> str:
        return self.assembly.text()

    def body(self) -> Pack:
        pack = self.assembly.pack()
        pack.trace = self.trace
        return pack

    def messages(self) -> Messages:
        prompt = messages(self.assembly)
        prompt.trace = self.trace
        return prompt


def answer_by_id(release: OpenRelease, caller: Caller, request: PackRequest, as_of: str | None) -> TracedPack:
    """Assemble a pack and sign its trace, both at the same journal position."""
    with release.lock:
        assembly = assemble_by_id(release, caller, request, as_of)
        return TracedPack(assembly, trace_of_pack(release, caller, assembly, request, release.graph.position))


def assemble_by_id(release: OpenRelease, caller: Caller, request: PackRequest, as_of: str | None) -> AssembledPack:
    entity, budget, audience, identity = request.subject, request.budget, request.audience, request.identity
    if request.kind == "pack":
        return entity_pack(release, caller, entity, budget=budget, as_of=as_of, audience=audience, identity=identity)
    if request.kind == "expand":
        return expand(release, caller, entity, budget=budget, as_of=as_of, audience=audience)
    bounds = ImpactLimits(max_hops=request.max_hops, threshold=request.threshold)
    with release.view(caller, as_of) as view:
        anchors = [view.require(entity)]
        return impact_pack(release, caller, view, anchors, budget, bounds=bounds, audience=audience, identity=identity)


def trace_of_pack(
    release: OpenRelease, caller: Caller, pack: AssembledPack, request: PackRequest, position: int
) -> str:
    """Sign a pack's trace. `position` is the journal position at which the pack was assembled."""
    late, memories = pack.late_sources(), pack.findings.memories
    return release.trace(caller, pack.view, request, position, pack.fitted.tokens, late, memories)
