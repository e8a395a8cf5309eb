"""List an entity's live events, for the operator."""

import msgspec

from packhouse.core import ids, times
from packhouse.errors import RequestError, suggest
from packhouse.reader.live.history_types import LiveChange, stamp
from packhouse.reader.live.live_graph import LiveGraph


class RecordedEvent(msgspec.Struct):
    id: str
    at: str
    writer: str | None
    entity: str
    """The one that it was sent for. An edge's event is listed for both its ends."""
    change: str
    retracted: bool


def events_of(graph: LiveGraph, entity: str) -> list[RecordedEvent]:
    if (name := ids.type_of(entity)) not in graph.plan.types:
        hint = suggest(name, graph.plan.types)
        raise RequestError(400, f"An entity is written Type:key, and there is no type {name!r}. {hint}")
    changes = [] if graph.is_erased(entity) else sorted(graph.past(entity).changes, key=stamp)
    return [
        RecordedEvent(one.id, times.rfc3339(one.at), one.writer, one.entity, _summary(one), bool(one.retracted_at))
        for one in changes
    ]


def _summary(change: LiveChange) -> str:
    if change.rejected:
        return f"rejection of {change.cancels}"
    parts = [f"set {', '.join(change.set)}".strip()] if change.set is not None else []
    for verb, edge in (("link", change.link), ("unlink", change.unlink)):
        parts += [f"{verb} {edge.start} {edge.relation} {edge.end}"] if edge else []
    parts += [f"activity {change.activity}"] if change.activity else []
    parts += [f"pending {', '.join(change.pending)}"] if change.pending else []
    parts += ["delete"] if change.delete else []
    parts += [f"review of {change.cancels}"] if change.cancels else []
    return "; ".join(parts)
