"""Work out receipts for a writer that cannot read the entity which its event changes.

They must not reveal whether a hidden row exists, when it changed or what state it is in. So `stale` compares an event
only with the same writer's other events, and a change of state gets one answer whether or not it is blocked.
"""

from collections.abc import Iterable, Sequence

from packhouse.core import ids
from packhouse.reader.live.entity_state import EntityState
from packhouse.reader.live.history_types import LiveChange, stamp
from packhouse.reader.live.live_graph import LiveGraph

STATE_NOT_SHOWN = (
    "This token cannot read the entity, so it is not told whether the current state leads to this one. "
    "If it does not, the event waits for review."
)


def is_stale(graph: LiveGraph, change: LiveChange, batch: Sequence[LiveChange], on_edge: Sequence[LiveChange]) -> bool:
    """Return whether a later event of the same writer outranks the change.

    `batch` has this call's earlier changes to the entity, and `on_edge` all changes to the edge, if it names one.
    """
    if change.activity or (change.edges and max(_own(on_edge, change.writer), key=stamp) is change):
        return False
    if change.set is None and not change.delete:
        return True
    made = stamp(change)
    state = EntityState(graph.plan.types[ids.type_of(change.entity)], change.entity, graph.first_build)
    for later in _own(
        (one for one in (*graph.past(change.entity).changes, *batch) if stamp(one) > made), change.writer
    ):
        state.change(later)
    return state.is_outranked(change)


def _own(changes: Iterable[LiveChange], writer: str | None) -> list[LiveChange]:
    return [one for one in changes if one.writer == writer and not one.retracted_at and one.pending is None]
