"""Comparing Neo4j with the live release, and writing the difference. Only Neo4j says what it holds."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from packhouse.config.services import Neo4j
from packhouse.core.files import digest, file_lock
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError
from packhouse.integrations.neo4j.connection import session
from packhouse.integrations.neo4j.cypher import MARKER, Statements
from packhouse.integrations.neo4j.elements import Node, Relationship
from packhouse.integrations.neo4j.graph_export import GraphExport
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored

if TYPE_CHECKING:
    from neo4j import Session

log = logging.getLogger(__name__)
BATCH_ROWS = 2000
_LONGEST_ID = 8000  # bytes. An index key has 8,167, and a longer one fails its whole transaction


def sync_graph(settings: Neo4j, state: StatePaths) -> Counter[str]:
    """Gives how many nodes and relationships were written and deleted."""
    # The release is opened under the lock, so that a slow sync cannot write back what a later one has erased.
    with file_lock(state.folder / "neo4j.lock"), session(settings, "neo4j", "WRITE") as opened:
        release = OpenRelease(state, stored.require_pointer(state).release, thorough=False)
        copy, graph = _Copy(opened, Statements(settings.label)), release.graph
        marker = copy.claim(release.journal.keyed_hash("neo4j")[:10])
        # In two steps, so that `touched` has all that the last sync saw changed, even where that was since undone.
        graph.catch_up(until=(position := marker.get("journal_position", 0)))
        picture = GraphExport(release, restricted=settings.restricted)
        if marker["complete"] and position <= graph.position and marker["_basis"] == copy.keyed_hash(picture):
            names = set(map(graph.id_of, touched := graph.touched()))
            links = (link for link in picture.links_of(touched) if link.start in names)
            copy.match(list(picture.nodes_of(touched)), links, names)
        else:
            copy.match(picture.nodes(), picture.links(), None)
        basis = copy.keyed_hash(picture)
        copy.mark(complete=True, release=release.manifest.id, journal_position=graph.position, _basis=basis)
    if copy.changes:
        log.info("Neo4j: %s", ", ".join(f"{count:,} {what}" for what, count in copy.changes.items()))
    return copy.changes


class _Copy:
    def __init__(self, opened: "Session", statements: Statements) -> None:
        self._session, self._say = opened, statements
        self._batches: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.changes = Counter[str]()

    def _run(self, statement: str, **parameters: object) -> list[Any]:
        """The driver retries it. Reads go this way too, since a follower in a cluster may lag behind."""
        return self._session.execute_write(lambda work: work.run(statement, parameters).values())

    def claim(self, workspace: str) -> dict[str, Any]:
        """Gives what the last sync noted."""
        label = self._say.label
        if self._run(self._say.count_strangers())[0][0]:
            raise ConfigError(f"neo4j.label: the database has :{label} nodes that Packhouse did not make. Use another.")
        self._run(self._say.constrain())
        marker: dict[str, Any] = self._run(self._say.claim(), id=MARKER, workspace=workspace)[0][0]
        if marker["workspace"] != workspace:
            raise ConfigError(f"neo4j.label: the :{label} nodes belong to another workspace. Use another label.")
        return marker

    def keyed_hash(self, picture: GraphExport) -> str:
        """It takes in the counts, so that whatever someone deletes leads to a whole comparison."""
        return digest(picture.basis(), repr([self._run(self._say.count_nodes()), self._run(self._say.count_links())]))

    def mark(self, **properties: object) -> None:
        self._run(self._say.mark(), id=MARKER, properties=properties)

    def match(self, wanted_nodes: Iterable[Node], wanted_links: Iterable[Relationship], among: set[str] | None) -> None:
        """With `among`, nothing is deleted but those nodes and the relationships that start at them."""
        say, listed = self._say, None if among is None else among | {node.id for node in wanted_nodes}
        nodes = dict(self._read(say.read_nodes, listed))
        links = {own: (start, end) for own, start, end in self._read(say.read_links, among)}
        too_long = set()
        for node in wanted_nodes:
            if len(node.id.encode()) > _LONGEST_ID:
                too_long.add(node.id)
            elif nodes.pop(node.id, None) != (own := digest(repr(node))):
                self._add(
                    "nodes written", say.write_nodes(node.label), {**node.properties, "id": node.id, "_digest": own}
                )
        self._flush()
        if too_long:
            log.warning("Neo4j cannot index an id of over %d bytes, so %d nodes stay out.", _LONGEST_ID, len(too_long))
        wanted = set()
        for link in wanted_links:
            if link.start in too_long or link.end in too_long:
                continue
            if (own := digest(repr(link))) not in wanted and links.pop(own, None) is None:
                row = {"start": link.start, "end": link.end, "digest": own, "properties": link.properties}
                self._add("relationships written", say.write_links(link.type), row)
            wanted.add(own)
        # Before their nodes, so that the deletion of a hub is no larger than a batch.
        for own, (start, end) in links.items():
            self._add("relationships deleted", say.delete_links(), {"start": start, "end": end, "digest": own})
        self._flush()
        for name in nodes:
            self._add("nodes deleted", say.delete_nodes(), {"id": name})
        self._flush()

    def _read(self, statement: Callable[[bool], str], among: set[str] | None) -> list[Any]:
        if among is None:
            return self._run(statement(False))
        names = sorted(among)
        parts = (names[start : start + BATCH_ROWS] for start in range(0, len(names), BATCH_ROWS))
        return [row for part in parts for row in self._run(statement(True), ids=part)]

    def _add(self, change: str, statement: str, row: dict[str, Any]) -> None:
        if not self.changes:
            self.mark(complete=False)
        self.changes[change] += 1
        self._batches[statement].append(row)
        if len(self._batches[statement]) >= BATCH_ROWS:
            self._run(statement, rows=self._batches.pop(statement))

    def _flush(self) -> None:
        for statement, rows in self._batches.items():
            self._run(statement, rows=rows)
        self._batches.clear()
