"""One level below a fragment: what it was derived from, or what it refers to."""

from msgspec.structs import replace

from packhouse.config.policies import CALLER
from packhouse.core import ids
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.errors import RequestError
from packhouse.packs import markup, timelines
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.graph_walk import PackItem, PackItems, walk
from packhouse.packs.pack import AssembledPack
from packhouse.packs.rule_results import with_effective_date
from packhouse.questions.document_catalog import DocumentCatalog, summary_levels
from packhouse.questions.references import add_references
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.trace_tokens import MAX_BUDGET
from packhouse.release.fragments import Fragment

_LONGEST_ID = 2000


def expand(
    release: OpenRelease,
    caller: Caller,
    identifier: str,
    *,
    budget: int | None = None,
    as_of: str | None = None,
    audience: str | None = None,
) -> AssembledPack:
    if not 0 < len(identifier) <= _LONGEST_ID:
        raise RequestError(400, f"Give the id of a fragment, in at most {_LONGEST_ID} characters.")
    with release.view(caller, as_of) as view:
        if identifier.startswith(ids.TEXT_ID_TYPES):
            findings = _below_prose(release, view, identifier)
        elif identifier.startswith("timeline:"):
            findings = _whole_timeline(view, identifier, budget)
        elif identifier.startswith("policy:"):
            findings = _policy(RuleContext(rulebook_of(release), view, caller.claims), identifier)
        elif (node := view.find(identifier)) is not None:
            findings = walk(view, [node])
            add_references(release, view, findings, findings.anchors[0], view.searchable())
        else:
            findings = _subject_of(release, caller, view, identifier)
        if findings is None:
            raise RequestError(404, "There is no such fragment.")
        return assemble_pack(release, caller, view, findings, budget, audience=audience)


def _below_prose(release: OpenRelease, view: GraphView, identifier: str) -> PackItems | None:
    catalog, graph, visible = release.part(DocumentCatalog), view.graph, view.searchable(archive=True)
    documents = identifier, *ids.possible_document_ids(identifier)
    document, places = next(((one, own) for one in documents if (own := catalog.passages(one, visible))), ("", []))
    whole = identifier == document and identifier.startswith("doc:")
    below: dict[str, PackItem] = {}
    for place in places:
        node = graph.first_passage + place
        forms = summary_levels(view, node)
        names = [form.id for form in forms]
        if whole or identifier in names:
            fragment = forms[-1] if whole else forms[max(0, names.index(identifier) - 1)]
            below.setdefault(fragment.id, _fixed(view, fragment, len(below), node))
    if len(below) != 1:
        return PackItems([], list(below.values())) if below else None
    findings = PackItems(list(below.values()))
    if identifier in below:
        add_references(release, view, findings, below[identifier], view.searchable())
    return findings


def _fixed(view: GraphView, fragment: Fragment, place: int, node: int) -> PackItem:
    """It cannot step down, which would only lead back to what is being expanded."""
    return PackItem(view.graph.plan.slot_of(fragment.origin), replace(fragment, shorter=-1), (place, 0), [], node)


def _whole_timeline(view: GraphView, identifier: str, budget: int | None) -> PackItems | None:
    """As many of its latest steps as fit, where a pack shows `packs.steps` of them."""
    plan = view.graph.plan
    log, _, entity = identifier.removeprefix("timeline:").partition("/")
    if log not in plan.logs or (node := view.find(entity)) is None:
        return None
    link_type, measures = plan.link_type_id("process", log), view.graph.manifest.glue
    rows = dict(view.graph.groups(node)).get(link_type)
    room = budget or plan.whole_budget()
    items, earlier = ([], 0) if rows is None else view.steps(rows, room)
    if not items:
        return None
    steps = [view.graph.step(item) for item in items]
    frame = markup.HEADINGS["process"], markup.flags(True, False), markup.earlier_steps_note(markup.MAX_FRAGMENTS + 1)
    room -= measures.mark + sum(markup.tokens(measures, text) for text in frame)
    room -= markup.tokens(measures, markup.timeline_source(plan.logs[log].source))
    fitting = [step for step in steps if (room := room - step.tokens) >= 0] or steps[:1]
    timeline = timelines.Timeline(log, fitting[::-1], earlier + len(steps) - len(fitting))
    return PackItems([PackItem("process", timelines.timeline_fragment(view, entity, timeline), (0, 0), [])])


def _policy(rule_context: RuleContext, identifier: str) -> PackItems | None:
    """Nothing lies below a policy, so it gives itself. One that is scoped to other callers is theirs alone."""
    for policy in rule_context.book.policies.values():
        for version in (version for version in policy.versions if version.stated.id == identifier):
            scope = {key: values for key, values in version.stated.scope.items() if key.startswith(CALLER)}
            theirs = replace(version, stated=replace(version.stated, scope=scope))
            if rule_context.version(replace(policy, versions=(theirs,)), None):
                return PackItems(
                    [PackItem("evidence", with_effective_date(rule_context, version.fragment), (0, 0), [])]
                )
    return None


def _subject_of(release: OpenRelease, caller: Caller, view: GraphView, identifier: str) -> PackItems | None:
    """A rate, decision or inference ends in its entity's id, and was worked out from that entity's pack."""
    for entity in ids.id_suffixes(identifier):
        if (node := view.find(entity)) is not None:
            pack = assemble_pack(release, caller, view, walk(view, [node]), MAX_BUDGET)
            if any(found.fragment.id == identifier for found in pack.kept):
                return walk(view, [node])
    return None
