"""Rollback and retraction. They work from history, so they need no source to be readable."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from packhouse.config import Workspace
from packhouse.core import ids, times
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError, suggest
from packhouse.integrations import sync
from packhouse.pipeline import publish
from packhouse.pipeline.report import live_changes
from packhouse.pipeline.runner.build import require_later_clock
from packhouse.pipeline.runner.document_backlog import with_embedding
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live import review_queue, tenant_ids
from packhouse.reader.live.history_types import decode_change
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer

if TYPE_CHECKING:
    from packhouse.pipeline.runner.candidate import Candidate


@contextmanager
def candidate_from_history(
    workspace: Workspace,
    pointer: Pointer,
    restore_to: int | None,
    *,
    clock: int | None = None,
    served: str | None = None,
    between: tuple[int, int] | None = None,
) -> Iterator["Candidate"]:
    """Build a candidate from history and the journal alone, with the last build's mapping, time and embedding model.

    During a rollback it uses the model and policies of the release `served`, by default the live one.
    """
    from packhouse.pipeline.runner.candidate import Candidate
    from packhouse.pipeline.runner.model_step import model_from_history

    state, served = workspace.state, served or pointer.release
    embedding = pointer.embedding if restore_to is None else stored.read_manifest(state, served).embedding
    with Candidate(with_embedding(workspace, embedding), pointer, pointer.at if clock is None else clock) as candidate:
        candidate.progress.rules_of = served
        model_from_history(candidate, stored.read_manifest(state, pointer.newest).plan, restore_to, between)
        yield candidate


def republish(candidate: "Candidate") -> Pointer:
    """Publish a candidate that `candidate_from_history` made. No check can stop it."""
    assert candidate.base
    return candidate.publish(candidate.base.sources, candidate.base.settings)


def rollback(root: Path, name: str | None) -> tuple[str, Pointer]:
    """Serve an earlier release's data until an input changes. Returns that release's id and the new pointer.

    If access has changed since, serving the old release would undo that too. So its data is then compiled again, under
    today's access.
    """
    state = StatePaths.of(root)
    with sync.sync_afterwards(state), publish.publishing_lock(state):
        pointer = stored.require_pointer(state)
        newest = stored.read_manifest(state, pointer.newest)
        if name == "latest" and newest.restore_to is not None:
            with candidate_from_history(Workspace.open(root), pointer, None) as candidate:
                pointer = republish(candidate)
            return pointer.release, pointer
        if name == "latest":
            target = newest
        else:
            target = publish.find_release(state, pointer, name) if name else _with_older_data(state, pointer)
        restore_to = None if target.data_at >= pointer.at else target.data_at
        if target.number < newest.access_changed_in or _has_pending_access_change(state, newest):
            with candidate_from_history(Workspace.open(root), pointer, restore_to, served=target.id) as candidate:
                return target.id, republish(candidate)
        stored.verify_files(state.releases / target.id, target, content=True)
        withdrawn, pointer = pointer.release, msgspec.structs.replace(pointer, release=target.id, restore_to=restore_to)
        stored.write(state.pointer, pointer)
        live_changes.record(state, withdrawn, target.id)
        return target.id, pointer


def _with_older_data(state: StatePaths, pointer: Pointer) -> Manifest:
    manifests = publish.published_releases(state, pointer)
    live = next((manifest for manifest in manifests if manifest.id == pointer.release), None)  # unless it is damaged
    for manifest in manifests:
        if live is None or manifest.data_at < live.data_at:
            return manifest
    raise PackhouseError(f"No release older than {pointer.release} is kept.")


def _has_pending_access_change(state: StatePaths, newest: Manifest) -> bool:
    """Return whether a live event changes access. Today's row may override it while the rolled-back row does not."""
    entries = Journal(state).after(newest.journal_position)
    changes = [decode_change(entry.body) for entry in entries if entry.kind == "change"]
    deciding = {name: set(newest.plan.deciding_columns(name)) for name in newest.plan.types}
    return any(deciding.get(ids.type_of(change.entity), set()).intersection(change.set or ()) for change in changes)


def retract(workspace: Workspace, name: str, at: int | None) -> Pointer:
    """Undo a live event or a batch. Batches that the same build derived from that source are undone too."""
    state = workspace.state
    with sync.sync_afterwards(state), publish.publishing_lock(state):
        pointer, journal, clock = stored.require_pointer(state), Journal(state), times.now() if at is None else at
        require_later_clock(clock, pointer)
        plan = stored.read_manifest(state, pointer.newest).plan
        if event := tenant_ids.resolve_event_id(plan, name, _events_ending(state, pointer, journal, name)):
            targets = [event, review_queue.reviewed_id(event)]
        else:
            source, _, number = name.rpartition("@")
            if name not in (known := [batch.batch for batch in batches(state)]):
                hint = suggest(name, known[-20:])
                raise ConfigError(
                    f"There is no live event or batch {name!r}. `packhouse batches` lists batches. {hint}"
                )
            targets = [f"{made}@{number}" for made in plan.made_from(source)]
        with journal.writing():
            journal.append("retraction", [(target, "") for target in targets])
        with candidate_from_history(workspace, pointer, pointer.restore_to, clock=clock) as candidate:
            return republish(candidate)


def _events_ending(state: StatePaths, pointer: Pointer, journal: Journal, end: str) -> set[str]:
    """Return the ids of live events that end in `end`, from both the journal and history, as neither has them all."""
    from packhouse.pipeline.model import warehouse as house

    with house.open_history(state.history / pointer.history) as history:
        folded = history.execute("select id from live_events where suffix(id, ?)", [end]).fetchall()
    later = (entry.id for entry in journal.after(pointer.journal_position) if entry.kind == "change")
    return {name for (name,) in folded} | {name for name in later if name.endswith(end)}


class Batch(msgspec.Struct):
    """What one source changed in one build, such as `orders@12`."""

    batch: str
    at: str
    rows: int
    retracted: bool


def batches(state: StatePaths) -> list[Batch]:
    """Return the batches in which a source's content differed from the previous build."""
    from packhouse.pipeline.model import warehouse as house

    query = """
        select batch, clock, row_count, retracted_at is not null from batches
        qualify digest is distinct from lag(digest) over (partition by source order by clock) order by clock, source
    """
    with house.open_history(state.history / stored.require_pointer(state).history) as history:
        return [Batch(batch, times.rfc3339(clock), *rest) for batch, clock, *rest in history.execute(query).fetchall()]
