"""Works out what the report can say of each source's freshness, and until when that holds."""

from typing import Literal, NamedTuple

from packhouse.config.schema import Config
from packhouse.pipeline.check import freshness
from packhouse.pipeline.check.freshness import SlaStatus
from packhouse.pipeline.report.release_profile import Profile
from packhouse.release.manifest import Pointer
from packhouse.release.plan import Plan


class SourceRow(NamedTuple):
    """One source or collection of the live release."""

    name: str
    rows: int | None
    newest: int | None
    slas: list[SlaStatus]
    deadline: int | None
    """When its first SLA is or was breached, if nothing is built meanwhile."""
    state: Literal["stale", "fresh", "rolled back", "not timed"]


def source_rows(
    config: Config | None, pointer: Pointer, plan: Plan, profile: Profile, readings: list[SlaStatus], now: int
) -> list[SourceRow]:
    """Return a row for each source and collection, those that are stale first."""
    deadlines = freshness.with_deadlines(config, pointer).stale_after if config else pointer.stale_after
    found = []
    for name in (name for name in plan.origins if name in pointer.arrivals):
        figures, deadline = profile.sources.get(name), deadlines.get(name)
        slas = [one for one in readings if one.source == name]
        # The pointer's times are those of the newest build, whose data a rollback has withdrawn.
        rolled_back = pointer.restore_to is not None
        newest = figures.newest if figures else None if rolled_back else pointer.arrivals[name].newest
        row = SourceRow(name, int(figures.rows[-1].value) if figures else None, newest, slas, deadline, "not timed")
        if any(one.breached for one in slas) or (deadline is not None and deadline < now):
            row = row._replace(state="stale", deadline=deadline if deadline is not None and deadline < now else None)
        elif rolled_back:
            row = row._replace(state="rolled back")
        elif any(one.sla in ("warm", "max_age") and one.seconds is not None for one in slas) or (
            deadline and not config
        ):
            row = row._replace(state="fresh")
        found.append(row)
    return sorted(found, key=lambda row: row.state != "stale")
