"""The types that make up an entity's history. `LiveChange` is stored, so its format must stay readable."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from packhouse.core import ids
from packhouse.core.decimal_json import Record, decoder
from packhouse.release.plan import Plan

Stamp = tuple[int, str]
stamp: Callable[["LiveChange"], Stamp] = attrgetter("at", "id")
"""Of two changes, the one with the greater stamp wins."""


class Edge(NamedTuple):
    relation: str
    start: str
    end: str

    @property
    def kind(self) -> str:
        return edge_kind(self.relation, ids.type_of(self.start), ids.type_of(self.end))


def edge_kind(relation: str, start_type: str, end_type: str) -> str:
    return f"{start_type} {relation} {end_type}"


ExtractTimes = dict[str, dict[int, int]]
"""By kind of edge and by the clock of a build: when the extract that the build read was made."""
EXTRACT_TIMES_FILE = "extract_times.json"


class LiveChange(msgspec.Struct, omit_defaults=True, gc=False):
    """A live event that was admitted."""

    id: str
    entity: str
    at: int
    set: Record | None = None
    link: Edge | None = None
    unlink: Edge | None = None
    log: str | None = None
    activity: str | None = None
    delete: bool = False
    requires: dict[str, list[str]] | None = None
    """For a column with states: those that it may be in at `at`. In any other, the change has no effect."""
    followed_source: bool = False
    """Whether the source's row was in such a state when the change was admitted."""
    names: tuple[str, ...] = ()
    """The entities with no source whose keys `set` holds."""
    since: int | None = None
    """For a change dated before the last build: the moment after that build, since what was published stands."""
    cancels: str | None = None
    """The id of the change that this review replaces. That change then has no effect."""
    retracted_at: int | None = None
    writer: str | None = None
    """Who sent it. Packhouse 0.2.0 did not record that."""
    pending: Record | None = None
    """The values that an event which waits for review gives to rule columns. A column that differs reads as empty."""
    rejected: bool = False
    """Whether it does nothing but cancel. Its `unlink` then only names the edge that the cancelled change removed."""

    @property
    def shown_from(self) -> int:
        return self.since or self.at

    def is_plain(self, plan: Plan) -> bool:
        """Return whether it only sets columns that no edge, step, state, name or rule depends on."""
        if not self.set or self.names or self.link or self.unlink or self.activity or self.cancels:
            return False
        return (plain := plan.plain_columns.get(ids.type_of(self.entity))) is not None and plain.issuperset(self.set)

    def without(self, is_erased: Callable[[str], bool]) -> "LiveChange | None":
        """Return the change without its links to erased entities, or None if its own entity is erased."""
        if is_erased(self.entity):
            return None
        link, unlink = (
            edge if edge and not any(map(is_erased, edge[1:])) else None for edge in (self.link, self.unlink)
        )
        names = tuple(name for name in self.names if not is_erased(name))
        return msgspec.structs.replace(self, link=link, unlink=unlink, names=names)

    @property
    def edges(self) -> list[Edge]:
        return [edge for edge in (self.link, self.unlink) if edge]

    @property
    def entities(self) -> list[str]:
        """List the entities whose history stores this change."""
        if not (self.names or self.link or self.unlink):
            return [self.entity]
        return list(dict.fromkeys([self.entity, *self.names, *(end for edge in self.edges for end in edge[1:])]))


class SourceDelivery(msgspec.Struct, array_like=True):
    """An entity's row in one batch of its source. With no record, the batch no longer had it."""

    at: int
    record: Record | None
    updated_at: int | None
    retracted_at: int | None = None
    extracted_at: int | None = None
    """When the extract was made. History from Packhouse 0.2.0 does not say."""
    column_extracts: dict[str, int] | None = None
    """For a column that a query took from another table than the key's: when that extract was made."""
    column_times: dict[str, int] | None = None
    """When each changed column was read. `extract_times.backdated` sets it. It is not stored."""

    @property
    def known_by(self) -> int:
        """Return the latest time at which the source can have held this row."""
        return self.at if self.extracted_at is None else self.extracted_at


class EntityHistory(msgspec.Struct, array_like=True):
    """Everything that an entity's versions are replayed from."""

    deliveries: list[SourceDelivery] = []
    changes: list[LiveChange] = []


class EntityVersion(NamedTuple):
    valid_from: int
    valid_to: int
    record: Record
    updated_at: int
    live: bool
    open: tuple[int, bool] | None = None
    """`updated_at` and `live` as the unrestricted columns alone would give them. None if they are the same."""


class EdgeInterval(NamedTuple):
    """A period in which an edge existed."""

    valid_from: int
    valid_to: int
    origin: str
    record: Record


class TimelineEvent(NamedTuple):
    """A step of a timeline, and the period in which it was known."""

    activity: str
    happened_at: int
    valid_from: int
    valid_to: int
    origin: str
    record: Record


decode_change: Callable[[Any], LiveChange] = decoder(LiveChange)
decode_past: Callable[[Any], EntityHistory] = decoder(EntityHistory)
