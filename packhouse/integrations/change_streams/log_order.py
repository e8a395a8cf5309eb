"""Date change events so that they win in the order of the database's log.

Live events win by their time, and then by their id. A database's times do not follow its log: a snapshot's row is dated
when it was read, MySQL may date a change by the start of its statement, and a clock can be set back. So an id sorts by
its place in the log, and a time that disagrees with the log is moved until it ties with its neighbour's.
"""

from bisect import bisect_left
from datetime import UTC

from packhouse.core import times
from packhouse.integrations.change_streams.debezium import RowChange
from packhouse.integrations.change_streams.row_events import Event
from packhouse.reader.live.graph_patch import changes_of
from packhouse.reader.live.history_types import Edge
from packhouse.reader.open_release import OpenRelease

PREFIX = "cdc:"
SNAPSHOT, REMOVAL, OTHER = "0", "1", "2"
"""The order of the events that one place in the log gives."""
_LONGEST_INVERSION = times.HOUR
"""A change that is earlier in the log, yet this much later by the clock, is from a log that has started again."""


class LogOrder:
    """Remembers the changes to each entity and edge. Make a new one for each release."""

    def __init__(self, release: OpenRelease) -> None:
        self._release = release
        self._seen: dict[str | Edge, list[tuple[str, int]]] = {}
        """The id and time of each change, in the order of the log."""

    def dated(self, change: RowChange, event_id: str, event: Event) -> str:
        """Return the time for an event that sets or deletes an entity, or adds or removes an edge."""
        seen, at = self._changes_of(event), times.parse(change.at, UTC)
        place = bisect_left(seen, (event_id,))
        if place < len(seen) and seen[place][0] == event_id:
            return times.rfc3339(seen[place][1])
        if place and change.op != "r" and _is_same_kind_of_log(seen[place - 1][0], event_id):
            at = max(at, seen[place - 1][1])
        if place < len(seen) and _yields(change, event_id, seen[place][0], at - seen[place][1]):
            at = seen[place][1]
        if at <= times.now():  # one from the future may be rejected, and must not take later changes with it
            seen.insert(place, (event_id, at))
        return times.rfc3339(at)

    def _changes_of(self, event: Event) -> list[tuple[str, int]]:
        entity, link = event["entity"], event.get("link") or event.get("unlink")
        subject = Edge(link["type"], entity, link["to"]) if link else entity
        if subject not in self._seen:
            with self._release.lock:
                graph = self._release.graph
                if isinstance(subject, Edge):
                    changes = changes_of(graph, subject)
                else:
                    changes = [c for c in graph.past(entity).changes if c.entity == entity and not (c.edges or c.log)]
            self._seen[subject] = sorted((one.id, one.at) for one in changes if one.id.startswith(PREFIX))
        return self._seen[subject]


def _position(event_id: str) -> list[str]:
    return event_id.removeprefix(PREFIX).rsplit("-", 2)[0].split(".")


def _is_same_kind_of_log(one: str, other: str) -> bool:
    return len(_position(one)) == len(_position(other))


def _yields(change: RowChange, event_id: str, later_id: str, lead: int) -> bool:
    """Return whether a change must lose to one that arrived first and is later in the log, but dated `lead` earlier."""
    if not 0 < lead < _LONGEST_INVERSION or not _is_same_kind_of_log(event_id, later_id):
        return False
    if change.op == "r":
        return True
    if later_id.rsplit("-", 2)[-2] == SNAPSHOT:
        return False  # a transaction that was open during the snapshot is earlier in the log, and is not in it
    # After a failover, MySQL's new primary has binlog files of its own, whose numbers may be lower.
    return change.source.file is None or _position(event_id)[0] == _position(later_id)[0]
