"""One level below a fragment: what it was derived from, or what it refers to."""

from msgspec.structs import replace

from packhouse import ids
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.facts import Standing
from packhouse.decisions.rulebook import CALLER
from packhouse.decisions.rulings import dated
from packhouse.errors import RequestError
from packhouse.packs import glue, process
from packhouse.packs.pack import Assembly
from packhouse.packs.view import View
from packhouse.packs.walk import Findings, Found, walk
from packhouse.questions.references import add_references
from packhouse.questions.shelf import Shelf, levels
from packhouse.reader import Caller, Release
from packhouse.release.fragments import Fragment
from packhouse.traces.tickets import LARGEST_BUDGET

_LONGEST_ID = 2000


def expand(
    release: Release,
    caller: Caller,
    identifier: str,
    *,
    budget: int | None = None,
    as_of: str | None = None,
    audience: str | None = None,
) -> Assembly:
    if not 0 < len(identifier) <= _LONGEST_ID:
        raise RequestError(400, f"Give the id of a fragment, in at most {_LONGEST_ID} characters.")
    with release.lock:
        view = release.view(caller, as_of)
        if identifier.startswith(ids.PROSE):
            findings = _below_prose(release, view, identifier)
        elif identifier.startswith("timeline:"):
            findings = _whole_timeline(view, identifier, budget)
        elif identifier.startswith("policy:"):
            findings = _policy(Standing(rulebook_of(release), view, caller.claims), identifier)
        elif (node := view.find(identifier)) is not None:
            findings = walk(view, [node])
            add_references(release, view, findings, findings.anchors[0], view.searchable())
        else:
            findings = _subject_of(release, caller, view, identifier)
        if findings is None:
            raise RequestError(404, "There is no such fragment.")
        return release.assemble(caller, view, findings, budget, audience=audience)


def _below_prose(release: Release, view: View, identifier: str) -> Findings | None:
    shelf, graph, visible = release.part(Shelf), view.graph, view.searchable(archive=True)
    documents = identifier, *ids.documents_of(identifier)
    document, places = next(((one, own) for one in documents if (own := shelf.passages(one, visible))), ("", []))
    whole = identifier == document and identifier.startswith("doc:")
    below: dict[str, Found] = {}
    for place in places:
        node = graph.first_passage + place
        forms = levels(view, node)
        names = [form.id for form in forms]
        if whole or identifier in names:
            fragment = forms[-1] if whole else forms[max(0, names.index(identifier) - 1)]
            below.setdefault(fragment.id, _fixed(view, fragment, len(below), node))
    if len(below) != 1:
        return Findings([], list(below.values())) if below else None
    findings = Findings(list(below.values()))
    if identifier in below:
        add_references(release, view, findings, below[identifier], view.searchable())
    return findings


def _fixed(view: View, fragment: Fragment, place: int, node: int) -> Found:
    """It cannot step down, which would only lead back to what is being expanded."""
    return Found(view.graph.plan.slot_of(fragment.origin), replace(fragment, shorter=-1), (place, 0), [], node)


def _whole_timeline(view: View, identifier: str, budget: int | None) -> Findings | None:
    """As many of its latest steps as fit, where a pack shows `packs.steps` of them."""
    plan = view.graph.plan
    log, _, entity = identifier.removeprefix("timeline:").partition("/")
    if log not in plan.logs or (node := view.find(entity)) is None:
        return None
    way, measures = plan.way("process", log), view.graph.manifest.glue
    rows = dict(view.graph.groups(node)).get(way)
    room = budget or plan.whole_budget()
    items, earlier = ([], 0) if rows is None else view.steps(rows, room)
    if not items:
        return None
    steps = [view.graph.step(item) for item in items]
    frame = glue.HEADINGS["process"], glue.flags(True, False), glue.earlier_steps(glue.MOST_FRAGMENTS + 1)
    room -= measures.mark + sum(glue.tokens(measures, text) for text in frame)
    room -= glue.tokens(measures, glue.timeline_source(plan.logs[log].source))
    fitting = [step for step in steps if (room := room - step.tokens) >= 0] or steps[:1]
    timeline = process.Timeline(log, fitting[::-1], earlier + len(steps) - len(fitting))
    return Findings([Found("process", process.timeline_fragment(view, entity, timeline), (0, 0), [])])


def _policy(standing: Standing, identifier: str) -> Findings | None:
    """Nothing lies below a policy, so it gives itself. One that is scoped to other callers is theirs alone."""
    for policy in standing.book.policies.values():
        for version in (version for version in policy.versions if version.stated.id == identifier):
            scope = {key: values for key, values in version.stated.scope.items() if key.startswith(CALLER)}
            theirs = replace(version, stated=replace(version.stated, scope=scope))
            if standing.version(replace(policy, versions=(theirs,)), None):
                return Findings([Found("evidence", dated(standing, version.fragment), (0, 0), [])])
    return None


def _subject_of(release: Release, caller: Caller, view: View, identifier: str) -> Findings | None:
    """A rate, decision or inference ends in its entity's id, and was worked out from that entity's pack."""
    for entity in ids.endings(identifier):
        if (node := view.find(entity)) is not None:
            pack = release.assemble(caller, view, walk(view, [node]), LARGEST_BUDGET)
            if any(found.fragment.id == identifier for found in pack.kept):
                return walk(view, [node])
    return None
