"""Answering a request by id. A route and a replay both come here, so they cannot differ."""

from packhouse.packs.pack import Assembly
from packhouse.reader import Caller, Release
from packhouse.traces.tickets import Request


def answer(release: Release, caller: Caller, request: Request, as_of: str | None) -> tuple[Assembly, str]:
    """The pack and its trace."""
    with release.lock:
        assembly = assemble(release, caller, request, as_of)
        return assembly, release.trace(caller, assembly, request, release.graph.position)


def assemble(release: Release, caller: Caller, request: Request, as_of: str | None) -> Assembly:
    """Call it with the lock held."""
    if request.kind == "pack":
        return release.pack(caller, request, as_of)
    from packhouse.impact.pack import impact_pack
    from packhouse.impact.radius import Bounds
    from packhouse.questions.expanding import expand

    budget, audience, identity = request.budget, request.audience, request.identity
    if request.kind == "expand":
        return expand(release, caller, request.subject, budget=budget, as_of=as_of, audience=audience)
    view, bounds = release.view(caller, as_of), Bounds(max_hops=request.max_hops, threshold=request.threshold)
    anchors = [view.require(request.subject)]
    return impact_pack(release, caller, view, anchors, budget, bounds=bounds, audience=audience, identity=identity)
