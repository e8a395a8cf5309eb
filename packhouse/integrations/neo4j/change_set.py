"""Find the entities and documents that may have changed since the release and journal position of the last sync."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from packhouse.integrations.neo4j.fingerprints import differing_nodes
from packhouse.integrations.neo4j.graph_export import GraphExport


@dataclass
class ChangeSet:
    entities: set[str] = field(default_factory=set)
    documents: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)
    """The ids of those documents' passages, and of the nodes that come from the configuration."""

    @property
    def ids(self) -> set[str]:
        return self.entities | self.documents | self.others

    def add(self, export: GraphExport, nodes: Iterable[int]) -> None:
        """Add each entity, and each passage's whole document."""
        documents = set()
        for node in nodes:
            if node in export.passages:
                documents.add(export.document_of(node))
            else:
                self.entities.add(export.graph.id_of(node))
        self.documents |= documents
        self.others.update(name for document in documents for name in export.passage_ids(document))


def changes_between(before: GraphExport, after: GraphExport, synced_at: int) -> ChangeSet:
    """Combine the difference between two releases with the live events of both. They may be the same release."""
    changes, compiled = ChangeSet(), (list[int](), list[int]())
    if before is not after:
        compiled = differing_nodes(before.graph, after.graph)
    for export, nodes in dict(zip((before, after), compiled, strict=True)).items():
        # A passage links to the documents whose titles it names, while those are in force.
        passages = [node for node in nodes if node in export.passages] + export.came_or_went_since(synced_at)
        changes.add(export, [*nodes, *export.graph.touched(), *export.citing(passages)])
        changes.others.update(node.id for node in export.overview_nodes())
    # A document may have changed in only one of the two, and its passages are compared as a whole.
    changes.others.update(name for document in changes.documents for name in after.passage_ids(document))
    return changes
