"""Following REFERENCES from a fragment to the entities and documents that it mentions."""

import msgspec

from packhouse.core import ids
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.questions.document_catalog import DocumentCatalog, Visible
from packhouse.questions.entity_names import EntityNames
from packhouse.questions.names.ordinary_words import is_used_as_word
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.release.plan import Slot

_MOST = 5


def entities_in_passage(view: GraphView, node: int) -> list[int]:
    groups = view.graph.groups(node)
    return list(dict.fromkeys(item for _, rows in groups for item in view.entities(rows, _MOST)[0]))


def add_references(
    release: OpenRelease, view: GraphView, findings: PackItems, found: PackItem, visible: Visible | None
) -> None:
    """Without `visible`, only entities are added. A document is stood for by its opening passage."""
    catalog, graph = release.part(DocumentCatalog), view.graph
    if found.slot == "facts":
        text = _free_text(view, found)
        named = release.part(EntityNames).in_text(view, text)
        nodes = [one.nodes[0] for one in named if len(one.nodes) == 1 and not is_used_as_word(one.name, text)]
        titles = [] if visible is None else catalog.titles_in_text(text, visible)
    else:
        nodes = entities_in_passage(view, found.node)
        titles = [] if visible is None else catalog.titles_in_passage(found.node - graph.first_passage, visible)
    targets = [(node, True) for node in nodes[:_MOST]]
    if visible is not None and graph.plan.budget["evidence"]:
        targets += [(graph.first_passage + int(catalog.bearers(title, visible)[0]), False) for title in titles[:_MOST]]
    present = {one.node: one for one in findings.anchors + findings.others}
    link_type = graph.plan.link_type_id("evidence", "REFERENCES")
    for place, (node, is_entity) in enumerate(targets):
        rank = found.rank[0] + 1, place
        if (known := present.get(node)) is None:
            slot: Slot = "facts" if is_entity else "evidence"
            present[node] = PackItem(slot, view.fragment(node), rank, [(found, link_type)], node)
            findings.others.append(present[node])
        elif is_entity and not found.links and known.links and known.links[0][0] not in findings.anchors:
            known.links.append((found, link_type))  # so that it stays if the long path to it is left out


def _free_text(view: GraphView, found: PackItem) -> str:
    """An entity's own words, as they are now. They hold no key, no name of its own and no restricted value."""
    plan = view.graph.plan.types[ids.type_of(found.fragment.id)]
    data = msgspec.json.decode(found.fragment.data)
    fields = [field for field in plan.free_text if not any(f"{{{field}}}" in name for name in plan.names)]
    return "\n".join(data[field] for field in fields if isinstance(data.get(field), str))
