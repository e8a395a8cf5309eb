"""One level below a fragment: what it was derived from, or what it refers to."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from packhouse.core import ids
from packhouse.core.policy_scopes import CALLER
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.errors import RequestError
from packhouse.packs import markup, timelines
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.graph_walk import PackItem, PackItems, walk
from packhouse.packs.pack import AssembledPack
from packhouse.packs.rule_results import with_effective_date
from packhouse.questions.document_catalog import DocumentCatalog, summary_levels
from packhouse.questions.overview import overview, section_named
from packhouse.questions.references import add_references
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.trace_tokens import MAX_BUDGET
from packhouse.release.fragments import Fragment

_LONGEST_ID = 2000
_LATER_NAMES = re.compile(rf"{ids.OVERVIEW}@([1-9][0-9]{{0,8}})")
_SECTION = "#section:"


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
            pack = None
            for choice in _below_prose(release, view, identifier, budget):
                wanted = list(choice.others)
                pack = assemble_pack(release, caller, view, choice, budget, audience=audience)
                if all(item.mark for item in wanted):
                    break
            if pack:
                return pack
            findings = None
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


def _below_prose(release: OpenRelease, view: GraphView, identifier: str, budget: int | None) -> Iterator[PackItems]:
    """Yield what lies below a document, summary or passage, and then any shorter form to use if that does not fit."""
    catalog, visible = release.part(DocumentCatalog), view.searchable(archive=True)
    # A section's name may hold a `#`, as a document's id may.
    documents = identifier, *ids.possible_document_ids(identifier), identifier.rpartition(_SECTION)[0]
    document, places = next(((one, own) for one in documents if (own := catalog.passages(one, visible))), ("", []))
    nodes = [view.graph.first_passage + place for place in places]
    levels = {node: summary_levels(view, node) for node in nodes}
    passages, suffix = [forms[0] for forms in levels.values()], identifier.removeprefix(document)
    assert isinstance(view.graph, LiveGraph)
    if not nodes:
        return
    if document.startswith("doc:") and identifier.startswith(document) and suffix in ("", ids.OVERVIEW):
        parts = _items(view, [(node, forms[-1]) for node, forms in levels.items()])
        if len(nodes) == 1:
            yield PackItems(parts)
            return
        if not suffix and (names := overview(document, passages, view.graph.count, budget)):
            parts.insert(0, _fixed(view, names, -1, nodes[0]))
        yield PackItems([], parts, passages_are=markup.DOCUMENT_PARTS)
    elif later := _LATER_NAMES.fullmatch(suffix):
        if names := overview(document, passages, view.graph.count, budget, int(later[1])):
            yield PackItems([_fixed(view, names, 0, nodes[0])])
    else:
        members = [node for node, forms in levels.items() if any(form.id == identifier for form in forms)]
        if not members and suffix.startswith(_SECTION):
            members = [nodes[index] for index in section_named(passages, suffix.removeprefix(_SECTION))]
        originals = _items(view, [(node, levels[node][0]) for node in members])
        if len(originals) == 1:
            findings = PackItems(originals)
            if originals[0].fragment.id == identifier:
                add_references(release, view, findings, originals[0], view.searchable())
            yield findings
        elif originals:
            yield PackItems([], originals, passages_are=markup.SECTION_PARTS)
            shortened = _items(view, [(node, _own_summary(levels[node])) for node in members])
            yield PackItems([], shortened, passages_are=markup.SECTION_PARTS)


def _own_summary(forms: list[Fragment]) -> Fragment:
    """Return a passage's paragraph summary, or the passage if it has none."""
    return next((form for form in forms if form.id == f"{forms[0].id}!summary"), forms[0])


def _items(view: GraphView, fragments: Sequence[tuple[int, Fragment]]) -> list[PackItem]:
    """Make an item of each (node, fragment), in order. A summary that several passages share comes once."""
    items: dict[str, PackItem] = {}
    for node, fragment in fragments:
        items.setdefault(fragment.id, _fixed(view, fragment, len(items), node))
    return list(items.values())


def _fixed(view: GraphView, fragment: Fragment, place: int, node: int) -> PackItem:
    """Make an item that cannot step down to a summary, which would only lead back to what is being expanded."""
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
