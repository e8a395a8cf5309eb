"""Answering a request by id. A route and a replay both come here, so they cannot differ."""

from packhouse.packs.assemble import entity_pack
from packhouse.packs.pack import AssembledPack
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.trace_tokens import PackRequest


def answer_by_id(
    release: OpenRelease, caller: Caller, request: PackRequest, as_of: str | None
) -> tuple[AssembledPack, str]:
    """The pack and its trace."""
    with release.lock:
        assembly = assemble_by_id(release, caller, request, as_of)
        return assembly, trace_of_pack(release, caller, assembly, request, release.graph.position)


def assemble_by_id(release: OpenRelease, caller: Caller, request: PackRequest, as_of: str | None) -> AssembledPack:
    entity, budget, audience, identity = request.subject, request.budget, request.audience, request.identity
    if request.kind == "pack":
        return entity_pack(release, caller, entity, budget=budget, as_of=as_of, audience=audience, identity=identity)
    from packhouse.packs.impact.blast_radius import ImpactLimits
    from packhouse.packs.impact.pack import impact_pack
    from packhouse.questions.expand import expand

    if request.kind == "expand":
        return expand(release, caller, entity, budget=budget, as_of=as_of, audience=audience)
    bounds = ImpactLimits(max_hops=request.max_hops, threshold=request.threshold)
    with release.view(caller, as_of) as view:
        anchors = [view.require(entity)]
        return impact_pack(release, caller, view, anchors, budget, bounds=bounds, audience=audience, identity=identity)


def trace_of_pack(
    release: OpenRelease, caller: Caller, pack: AssembledPack, request: PackRequest, position: int
) -> str:
    """`position` is the journal's when the pack was assembled."""
    return release.trace(caller, pack.view, request, position, pack.fitted.tokens, pack.late_sources())
