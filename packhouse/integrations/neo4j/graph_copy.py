"""Compare nodes and relationships with those in Neo4j, by their digests, and writes the difference in batches."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self

from packhouse.core.files import digest
from packhouse.errors import ConfigError
from packhouse.integrations.neo4j.cypher import MARKER, Statements
from packhouse.integrations.neo4j.elements import Node, Relationship
from packhouse.integrations.neo4j.graph_export import ACTIVITY_PREFIX

if TYPE_CHECKING:
    from neo4j import ManagedTransaction, Session

log = logging.getLogger(__name__)
BATCH_ROWS = 2000
LONGEST_ID = 8000  # bytes. An index key has 8,167, and a longer one fails its whole transaction


class GraphCopy:
    """The workspace's nodes in Neo4j. One batch is written in the background while the next is prepared."""

    def __init__(self, opened: "Session", statements: Statements) -> None:
        self._session, self._cypher = opened, statements
        self._batches: dict[str, list[object]] = defaultdict(list)
        self._writer = ThreadPoolExecutor(1, "neo4j")
        self._writing: Future[None] | None = None
        self.changes = Counter[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()

    def claim(self, workspace: str) -> dict[str, Any]:
        """Check that the label is this workspace's, and returns what the last sync noted on the marker node."""
        label, found = self._cypher.label, self._run(self._cypher.read_marker(), id=MARKER)
        # Looking for other people's nodes reads every node, and there can be none if the counts are unchanged.
        if not (found and self.is_as_marked(found[0][0])) and self._run(self._cypher.count_strangers())[0][0]:
            raise ConfigError(f"neo4j.label: the database has :{label} nodes that Packhouse did not make. Use another.")
        self._run(self._cypher.constrain())
        marker: dict[str, Any] = self._run(self._cypher.claim(), id=MARKER, workspace=workspace)[0][0]
        if marker["workspace"] != workspace:
            raise ConfigError(f"neo4j.label: the :{label} nodes belong to another workspace. Use another label.")
        return marker

    def is_as_marked(self, marker: dict[str, Any]) -> bool:
        """Check that the last sync finished, and that the numbers of nodes and relationships are as it left them."""
        return bool(marker.get("complete")) and marker.get("_counts") == self._counts()

    def mark_complete(self, **properties: object) -> None:
        self._run(self._cypher.mark(), id=MARKER, properties=properties | {"complete": True, "_counts": self._counts()})

    def _counts(self) -> list[int]:
        return [self._run(statement)[0][0] for statement in (self._cypher.count_nodes(), self._cypher.count_links())]

    def digests(self, ids: Collection[str] | None) -> dict[str, str]:
        """Read the digest of each of these nodes that Neo4j has, or of all."""
        return dict(self._read(self._cypher.read_nodes(ids is not None), ids))

    def compare(self, nodes: Iterable[Node], links: Iterable[Relationship], among: set[str] | None) -> None:
        """Make Neo4j hold these. With `among`, it deletes only those nodes and the relationships that start there."""
        extra_nodes = self.digests(None if among is None else among | {node.id for node in nodes})
        held_links = self._read(self._cypher.read_links(among is not None), among)
        extra_links = {own: (start, end) for own, start, end in held_links}
        too_long = self._write_nodes(nodes, extra_nodes)
        if too_long:
            log.warning("Neo4j cannot index an id of over %d bytes, so %d nodes stay out.", LONGEST_ID, len(too_long))
        self._write_links((one for one in links if one.start not in too_long and one.end not in too_long), extra_links)
        # Before their nodes, so that the deletion of a hub is no larger than a batch.
        for own, (start, end) in extra_links.items():
            self._add("relationships deleted", self._cypher.delete_links(), [start, end, own])
        self._flush()
        gone = set(extra_nodes)
        if among is not None:  # an activity stays for as long as any entity has such a step
            ends = gone | {end for _, end in extra_links.values()}
            activities = {name for name in ends if name.startswith(ACTIVITY_PREFIX)}
            gone = gone - activities | {name for (name,) in self._read(self._cypher.unused_activities(), activities)}
        for name in gone:
            self._add("nodes deleted", self._cypher.delete_nodes(), {"id": name})
        self._flush()

    def _write_nodes(self, nodes: Iterable[Node], held: dict[str, str]) -> set[str]:
        """Write the new and changed nodes, and takes all of them out of `held`. Returns the ids that are too long."""
        too_long, seen = set(), set()
        for node in nodes:
            if len(node.id.encode()) > LONGEST_ID:
                too_long.add(node.id)
            elif node.id not in seen and (before := held.pop(node.id, None)) != (own := digest(repr(node))):
                statement = self._cypher.update_nodes() if before else self._cypher.create_nodes(node.label)
                self._add("nodes written", statement, {**node.properties, "id": node.id, "_digest": own})
            seen.add(node.id)
        self._flush()
        return too_long

    def _write_links(self, links: Iterable[Relationship], held: dict[str, tuple[str, str]]) -> None:
        """Write the new relationships, and takes the others out of `held`."""
        seen, statements = set(), dict[str, str]()
        for link in links:
            if (own := digest(repr(link))) not in seen and held.pop(own, None) is None:
                if link.type not in statements:
                    statements[link.type] = self._cypher.write_links(link.type)
                self._add("relationships written", statements[link.type], [link.start, link.end, own, link.properties])
            seen.add(own)

    def _run(self, statement: str, **parameters: object) -> list[Any]:
        """Run a statement, which the driver retries. Reads go to the leader too, since a follower may lag behind."""
        return self._session.execute_write(lambda work: work.run(statement, parameters).values())

    def _read(self, statement: str, ids: Collection[str] | None) -> list[Any]:
        if ids is None:
            return self._run(statement)
        names = sorted(name for name in ids if len(name.encode()) <= LONGEST_ID)
        parts = (names[start : start + BATCH_ROWS] for start in range(0, len(names), BATCH_ROWS))
        return [row for part in parts for row in self._run(statement, ids=part)]

    def _add(self, change: str, statement: str, row: object) -> None:
        self.changes[change] += 1
        self._batches[statement].append(row)
        if len(self._batches[statement]) >= BATCH_ROWS:
            self._send(statement)

    def _flush(self) -> None:
        for statement in list(self._batches):
            self._send(statement)
        self._wait()

    def _send(self, statement: str) -> None:
        self._wait()
        self._writing = self._writer.submit(
            self._session.execute_write, self._write, statement, self._batches.pop(statement)
        )

    def _write(self, work: "ManagedTransaction", statement: str, rows: list[object]) -> None:
        work.run(self._cypher.mark(), id=MARKER, properties={"complete": False}).consume()
        work.run(statement, rows=rows).consume()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
