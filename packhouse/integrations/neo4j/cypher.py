"""Every statement that a sync sends. Values are parameters. Labels and types cannot be, so they are quoted."""

from typing import NamedTuple

MARKER = "@release"


def quoted(name: str) -> str:
    if "\\" in name:  # Cypher reads \u0060 as a backtick, even between backticks
        raise ValueError(f"{name!r} cannot be a label or a relationship type")
    return "`" + name.replace("`", "``") + "`"


class Statements(NamedTuple):
    """Each is confined to the nodes with the workspace's `label`, and to relationships with a `_digest`."""

    label: str

    def _node(self, variable: str, identifier: str = "") -> str:
        return f"({variable}:{quoted(self.label)}" + (f" {{id: {identifier}}})" if identifier else ")")

    def count_strangers(self) -> str:
        return f"MATCH {self._node('n')} WHERE n._digest IS NULL RETURN count(n) AS strangers"

    def constrain(self) -> str:
        name = quoted(f"{self.label}_id")
        return f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR {self._node('n')} REQUIRE n.id IS UNIQUE"

    def read_marker(self) -> str:
        return f"MATCH {self._node('n', '$id')} RETURN properties(n) AS marker"

    def claim(self) -> str:
        """Take the marker's write lock, and so waits for a batch that an interrupted sync is still committing."""
        return (
            f"MERGE {self._node('n', '$id')} ON CREATE SET n._digest = '', n.workspace = $workspace, "
            "n.complete = false SET n._lock = true REMOVE n._lock RETURN properties(n) AS marker"
        )

    def mark(self) -> str:
        return f"MATCH {self._node('n', '$id')} SET n += $properties"

    def count_nodes(self) -> str:
        return f"MATCH {self._node('n')} RETURN count(n) AS nodes"

    def count_links(self) -> str:
        """With one end open, Neo4j takes it from its count store."""
        return f"MATCH {self._node('')}-[r]->() RETURN count(r) AS links"

    def _match(self, variable: str, listed: bool) -> str:
        return f"UNWIND $ids AS id MATCH {self._node(variable, 'id')}" if listed else f"MATCH {self._node(variable)}"

    def read_nodes(self, listed: bool) -> str:
        return f"{self._match('n', listed)} WHERE n._digest <> '' RETURN n.id AS id, n._digest AS digest"

    def read_links(self, listed: bool) -> str:
        return (
            f"{self._match('a', listed)}-[r]->{self._node('b')} WHERE r._digest IS NOT NULL "
            "RETURN r._digest AS digest, a.id AS start, b.id AS end"
        )

    def unused_activities(self) -> str:
        return (
            f"{self._match('n', True)} WHERE NOT EXISTS {{ (n)<-[:HAD_STEP]-() }} "
            "AND NOT EXISTS { (n)-[:CAUSES]-() } RETURN n.id AS id"
        )

    def create_nodes(self, label: str) -> str:
        return f"UNWIND $rows AS row CREATE (n:{quoted(self.label)}:{quoted(label)}) SET n = row"

    def update_nodes(self) -> str:
        return f"UNWIND $rows AS row MATCH {self._node('n', 'row.id')} SET n = row"

    def _ends(self) -> str:
        """Find both ends of each [start, end, digest, ...], so that Neo4j never goes through a hub's relationships."""
        return f"UNWIND $rows AS row MATCH {self._node('a', 'row[0]')} MATCH {self._node('b', 'row[1]')}"

    def write_links(self, kind: str) -> str:
        """CREATE is safe, since the driver repeats a transaction only if it is sure that nothing was committed."""
        return f"{self._ends()} CREATE (a)-[r:{quoted(kind)} {{_digest: row[2]}}]->(b) SET r += row[3]"

    def delete_links(self) -> str:
        return f"{self._ends()} WITH a, b, row MATCH (a)-[r]->(b) WHERE r._digest = row[2] DELETE r"

    def delete_nodes(self) -> str:
        return f"UNWIND $rows AS row MATCH {self._node('n', 'row.id')} WHERE n._digest IS NOT NULL DETACH DELETE n"
