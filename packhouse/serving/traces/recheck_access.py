"""Checks whether a caller may still see everything that an earlier pack was made from."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from packhouse.core import access_rules
from packhouse.core.policy_scopes import CALLER
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import EntityRow
from packhouse.packs.graph_walk import PackItem
from packhouse.packs.pack import AssembledPack
from packhouse.questions.retrieval_snapshot import NodeFinder, is_linked
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.release.graph import GUARD, ITEM

_TIMELINE = "timeline:"


def access_is_unchanged(then: OpenRelease, was: Caller, live: OpenRelease, caller: Caller) -> bool:
    """Return whether the access rules are the same as then, and the caller has lost no label that they use."""
    plan, book = then.manifest.plan, rulebook_of(then)
    policies = (policy for own in (book, book.canary or book) for policy in own.policies.values())
    scopes = (key for policy in policies for version in policy.versions for key in version.stated.scope)
    asked = {*plan.claims, "scope", *(key.removeprefix(CALLER) for key in scopes if key.startswith(CALLER))}
    lost = access_rules.labels_of(was.claims, plan.clearances) - access_rules.labels_of(caller.claims, plan.clearances)
    if "scope" not in plan.claims:  # a token that may write is often kept apart from one that only reads
        lost -= {"scope:events:write", "scope:events:access"}
    if any(access_rules.claim_of(label) in asked for label in lost):
        return False
    before, now = then.part(_Rules), live.part(_Rules)
    kept = all(now.guards.get(name, guard) == guard for name, guard in before.guards.items())
    return kept and before.whole == now.whole and before.fields <= now.fields


class _Rules:
    """The parts of a release's plan that decide access, for comparing two releases."""

    def __init__(self, release: OpenRelease) -> None:
        plan, book = release.manifest.plan, rulebook_of(release)
        types = [(one.name, one.guard, one.like, one.secrets, one.secret_of) for one in plan.types.values()]
        self.whole = plan.clearances, plan.always, plan.mask, plan.link_types, plan.rates, types
        self.fields = {(one.name, field) for one in plan.types.values() for field in one.fields}
        self.guards: dict[object, object] = {("decision", one.name): one.guard for one in book.decisions.values()}
        self.guards |= {("inference", one.name): one.guard for one in book.inferences}
        for kind, own in (("policy", book), ("canary", book.canary or book)):
            self.guards |= {(kind, name): {v.guard for v in one.versions} for name, one in own.policies.items()}
        self.guards |= {("steps", step.log, step.activity): step.guard for step in plan.steps}


class Edge(NamedTuple):
    """An edge that a pack followed, named by ids instead of node numbers."""

    start: str
    relation: str
    outward: bool
    end: str


class PackInputs(msgspec.Struct):
    """The data that a pack was made from, by id and name, so that it can be checked on a later release or another
    caller.
    """

    columns: dict[str, list[str]]
    """By entity, the restricted columns that were shown. A timeline counts as its entity."""
    steps: dict[str, set[tuple[str, str]]]
    """By entity, the logs and activities of the restricted steps that were shown."""
    passages: list[str]
    edges: list[Edge]

    def within(self, fragments: Iterable[str]) -> "PackInputs":
        """Keep only the entities of these fragments, with their steps and the edges between them."""
        held = set(map(_subject, fragments))
        return PackInputs(
            {entity: columns for entity, columns in self.columns.items() if entity in held},
            {entity: steps for entity, steps in self.steps.items() if entity in held},
            [],
            [edge for edge in self.edges if edge.start in held and edge.end in held],
        )

    def are_visible(self, live: OpenRelease, view: GraphView) -> bool:
        """Return whether the caller of `view` may see all of these inputs today."""
        nodes = {entity: _entity_node(view, entity, columns) for entity, columns in self.columns.items()}
        found, finder = {entity: node for entity, node in nodes.items() if node is not None}, NodeFinder(live, view)

        def is_shown(edge: Edge) -> bool:
            link_type = view.graph.plan.link_type_ids.get(("facts", edge.relation, edge.outward, False), -1)
            return is_linked(view, found[edge.start], link_type, found[edge.end])

        return (
            len(found) == len(nodes)
            and all(own.isdisjoint(_steps(view, found[entity], shown=False)) for entity, own in self.steps.items())
            and all(map(is_shown, self.edges))
            and all(finder.node(passage) is not None for passage in self.passages)
        )


def inputs_of(assembly: AssembledPack) -> PackInputs:
    """Collect the entities, restricted columns, steps, passages and edges that an assembled pack used."""
    view, graph = assembly.view, assembly.view.graph
    view.visibility_mask = graph.audiences.visibility_mask(
        assembly.rule_context.labels
    )  # live changes may have added audiences
    everything = assembly.findings.anchors + assembly.findings.others
    nodes = {found.fragment.id: found.node for found in everything if _is_entity(found)}
    nodes |= {graph.id_of(node): node for node in assembly.findings.summed}
    for name in (found.fragment.id for found in everything if found.fragment.id.startswith(_TIMELINE)):
        if (node := graph.find(entity := _subject(name))) is not None:
            nodes[entity] = node
    return PackInputs(
        {entity: _restricted_columns(view, node) for entity, node in nodes.items()},
        {entity: steps for entity, node in nodes.items() if (steps := _steps(view, node, shown=True))},
        [found.fragment.id for found in everything if found.slot != "facts" and found.node >= 0],
        [
            Edge(end.fragment.id, link_type.name, link_type.outward, found.fragment.id)
            for found in filter(_is_entity, everything)
            for end, number in found.links
            if _is_entity(end) and (link_type := graph.plan.link_types[number]).name in graph.plan.relation_types
        ],
    )


def _subject(fragment: str) -> str:
    return fragment.partition("/")[2] if fragment.startswith(_TIMELINE) else fragment


def _entity_node(view: GraphView, entity: str, columns: list[str]) -> int | None:
    """Return the entity's node if the caller may see it and these columns, even if it has since been deleted."""
    node = view.graph.find(entity)
    if node is None or not view.visibility_mask[view.graph.rules[node]]:
        return None
    return node if all(map(EntityRow(view, node, entity).shows, columns)) else None


def _restricted_columns(view: GraphView, node: int) -> list[str]:
    row = EntityRow(view, node, view.graph.id_of(node))
    return [column for column in row.plan.secret_of if row.shows(column)]


def _is_entity(found: PackItem) -> bool:
    return found.slot == "facts" and found.node >= 0


def _steps(view: GraphView, node: int, *, shown: bool) -> set[tuple[str, str]]:
    """Return the log and activity of the steps that have an access rule of their own."""
    graph = view.graph
    return {
        (graph.plan.link_types[link_type].name, graph.step(item).activity)
        for link_type, rows in graph.groups(node)
        if graph.plan.link_types[link_type].slot == "process"
        for item, guard in rows[:, [ITEM, GUARD]].tolist()
        if bool(view.visibility_mask[guard]) == shown and graph.audiences[guard] != access_rules.ANYONE
    }
