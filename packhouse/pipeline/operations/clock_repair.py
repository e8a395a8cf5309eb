"""Moving the builds that were stamped in the future back to when they ran. No version or event is dropped."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.decimal_json import encode
from packhouse.core.files import load_cached, remove
from packhouse.core.state_paths import StatePaths
from packhouse.integrations import sync
from packhouse.pipeline import publish
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.operations.undo import candidate_from_history, republish
from packhouse.pipeline.report.run_log import RunLog
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.history_types import decode_change
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer, release_id

Moves = Mapping[int, int]
"""Maps each future time to its corrected time."""

_SNAPSHOTS = ("entity_versions", "edge_versions", "event_versions", "document_versions")
_CLOCK_COLUMNS = (
    ("batches", "clock"),
    ("batches", "retracted_at"),
    ("empty_rates", "clock"),
    ("extracts", "clock"),
    ("live_events", "retracted_at"),
    ("relearnings", "clock"),
    ("type_extracts", "clock"),
    ("weights", "learned_at"),
)


def repair_clock(workspace: Workspace) -> Pointer | None:
    """Correct future-dated builds and publish the same data as a new release. Returns None if there are none."""
    state = workspace.state
    with sync.sync_afterwards(state), publish.publishing_lock(state):
        pointer, now = stored.require_pointer(state), times.now()
        if pointer.at > now:
            folder = state.cache / "clock-repair"
            remove(folder)
            folder.mkdir(parents=True)
            try:
                repaired = _restamp(state, pointer, folder, now)
                with candidate_from_history(workspace, repaired, repaired.restore_to) as candidate:
                    pointer = republish(candidate)
            finally:
                remove(folder)
        elif all(manifest.at <= now for manifest in publish.published_releases(state, pointer)):
            return None
        # A rollback to one of these would bring its clock back. History holds their data.
        for manifest in publish.published_releases(state, pointer):
            if manifest.at > now and manifest.id != pointer.release:
                remove((state.releases / manifest.id).rename(state.releases / f"pruned-{manifest.id}"))
        return pointer


def _restamp(state: StatePaths, pointer: Pointer, folder: Path, now: int) -> Pointer:
    """Correct the times in the journal and in a copy of history in `folder`, and return a pointer to that copy."""
    house.open_history(state.history / pointer.history).close()
    shutil.copyfile(state.history / pointer.history, house.history_file(folder))
    journal = Journal(state)
    with house.open_warehouse(folder) as warehouse:
        moves = _real_times(state, pointer, warehouse, now)
        _move_versions(warehouse, moves)
        folded = dict(warehouse.execute("select position, change from history.live_events").fetchall())
        with journal.writing():
            entries = dict(journal.query("select position, body from entries where kind = 'change'"))
            corrected = _corrected_changes(folded | entries, moves, now)
            for position in corrected.keys() & entries.keys():
                journal.query("update entries set body = ? where position = ?", corrected[position], position)
        rows = [*(folded | entries | corrected).items()]
        house.create_table(warehouse, "corrected", "position bigint, change varchar", rows)
        warehouse.execute(
            "update history.live_events as events set change = corrected.change "
            "from corrected where corrected.position = events.position"
        )

    def moved(instant: int) -> int:
        return moves.get(instant, min(instant, now))

    return replace(
        pointer,
        history=str(house.history_file(folder)),  # an absolute path stands for itself
        at=moved(pointer.at),
        restore_to=pointer.restore_to and moved(pointer.restore_to),
        arrivals={name: replace(one, newest=moved(one.newest)) for name, one in pointer.arrivals.items()},
        waiting={name: replace(one, since=moved(one.since)) for name, one in pointer.waiting.items()},
        canary=pointer.canary and replace(pointer.canary, since=moved(pointer.canary.since)),
    )


def _real_times(state: StatePaths, pointer: Pointer, warehouse: house.Connection, now: int) -> Moves:
    """Map each future build time to when that build really ran, or if that is unknown, to just after the previous one.

    A later time would let the build's rows override live events that have arrived since.
    """
    batches = warehouse.execute("select distinct clock, regexp_extract(batch, '\\d+$')::int from history.batches")
    releases = {release_id(number): clock for clock, number in batches.fetchall()}
    log = load_cached(state.reports / "runs.json", RunLog) or RunLog()
    ran = [(releases.get(one.release or ""), one.at) for one in log.builds if one.status == "published"]
    for manifest in publish.published_releases(state, pointer):
        ran.append((manifest.at, (state.releases / manifest.id / stored.FILE).stat().st_mtime_ns // 1000))
    retractions = warehouse.execute(
        "select retracted_at from history.batches union select retracted_at from history.live_events"
    )
    clocks = sorted({pointer.at, *releases.values(), *(at for (at,) in retractions.fetchall() if at is not None)})
    latest = now - len(clocks)
    previous, moves = None, {}
    for clock in clocks:
        if clock > now:
            known = min((at for built, at in ran if built == clock and at < latest), default=None)
            if previous is None:
                moves[clock] = latest if known is None else known
            else:
                moves[clock] = max(known or 0, previous + 1)
        previous = moves.get(clock, clock)
    return moves


def _move_versions(warehouse: house.Connection, moves: Moves) -> None:
    house.create_table(warehouse, "moves", "stated bigint, actual bigint", list(moves.items()))
    listed = warehouse.execute("select table_name from duckdb_tables() where database_name = 'history'")
    tables = {name for (name,) in listed.fetchall()}
    for table, column in _CLOCK_COLUMNS:
        if table in tables:
            warehouse.execute(f"update history.{table} set {column} = actual from moves where {column} = stated")
    for table in _SNAPSHOTS:
        for column in ("valid_from", "valid_to", "dbt_updated_at"):
            warehouse.execute(
                f"update history.{table} set {column} = make_timestamp(actual) "
                f"from moves where {column} = make_timestamp(stated)"
            )


def _corrected_changes(bodies: Mapping[int, str], moves: Moves, now: int) -> dict[int, str]:
    """Return the live events whose times need correcting, by journal position.

    Readers took the future build time as the present. So they delayed events until then, and accepted events dated up
    to then. Those events keep their order, and the last of them moves to `now`.
    """
    changes = {position: decode_change(body) for position, body in bodies.items()}
    future = sorted({change.at for change in changes.values() if change.at > now}, reverse=True)
    dated = {at: now - rank for rank, at in enumerate(future)}
    corrected = {}
    for position, change in changes.items():
        at, since = dated.get(change.at, change.at), change.since
        if since is not None and (built_at := moves.get(since - 1)) is not None:
            since = built_at + 1 if at <= built_at else None
        if (at, since) != (change.at, change.since):
            corrected[position] = encode(replace(change, at=at, since=since)).decode()
    return corrected
