"""Tracks in the pointer which of each source's columns are accepted, and which are waiting for approval."""

from collections.abc import Mapping

from msgspec.structs import replace

from packhouse.config.schema import Config
from packhouse.pipeline.land import LandedSource, new_columns
from packhouse.release.manifest import LoadedSource, PendingChange, Pointer


def with_columns(
    config: Config, arrivals: Mapping[str, LoadedSource], landed: Mapping[str, LandedSource]
) -> dict[str, LoadedSource]:
    """Return the loaded sources with their current and accepted columns filled in."""
    return dict(arrivals) | {
        name: replace(arrivals[name], columns=source.columns, accepted=new_columns.accepted_from_now(config, source))
        for name, source in landed.items()
    }


def pending_columns(
    config: Config, base: Pointer | None, landed: Mapping[str, LandedSource], clock: int
) -> dict[str, PendingChange]:
    """Return a pending change for each new column that has not been approved."""
    found = {}
    for source, column, _ in new_columns.columns_to_approve(config, landed):
        name, content = new_columns.pending_change_name(source.name, column), new_columns.fingerprint(source, column)
        earlier = base.waiting.get(name) if base else None
        found[name] = (
            earlier if earlier and earlier.digest == content else PendingChange(content, clock, {"column added": 1})
        )
    return found


def any_approved(base: Pointer) -> bool:
    """Return whether a new column has been approved but not yet published."""
    return any(one.approved_at for name, one in base.waiting.items() if name.startswith(new_columns.COLUMN))
