"""Keeping what is not trusted enough out of a pack that is meant for an outside audience."""

from packhouse.errors import RequestError, suggest
from packhouse.packs.budget import linked_ends
from packhouse.packs.graph_walk import PackItems, reachable_items
from packhouse.release.fragments import Fragment
from packhouse.release.manifest import Manifest
from packhouse.release.plan import Plan
from packhouse.release.rulebook import GRADES, Rulebook, RuleFragment

_BUILT_IN = {"outside": "entered"}


def trust_of(plan: Plan, fragment: Fragment) -> str:
    return fragment.trust if type(fragment) is RuleFragment else plan.origins[fragment.origin].trust


def drop_untrusted(book: Rulebook, manifest: Manifest, findings: PackItems, audience: str) -> None:
    """Removes the fragments that are trusted too little for the audience, and what was reached only through them.

    A link row, such as an order line, goes when a thing that it links does.
    """
    plan, audiences = manifest.plan, _BUILT_IN | book.audiences
    if audience not in audiences:
        raise RequestError(400, f"There is no such audience. {suggest(audience[:100], audiences)}")
    allowed = GRADES[GRADES.index(audiences[audience]) :]
    for anchor in findings.anchors:
        if (trust := trust_of(plan, anchor.fragment)) not in allowed:
            raise RequestError(422, f"The anchor's trust is {trust}, and {audience} needs at least {allowed[0]}.")
    trusted = [found for found in findings.others if trust_of(plan, found.fragment) in allowed]
    ends = linked_ends(manifest, findings.others)
    roots = [*findings.anchors, *(found for found in trusted if not found.links)]
    while True:
        kept = reachable_items(roots, trusted)
        incomplete = {row for row in trusted if row in kept and not kept.issuperset(ends.get(row, ()))}
        if not incomplete:
            break
        trusted = [found for found in trusted if found not in incomplete]
        roots = [found for found in roots if found not in incomplete]
    for found in findings.others:
        findings.omitted[found.slot] += found not in kept
    findings.others = [found for found in findings.others if found in kept]
