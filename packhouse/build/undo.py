"""Rollback and retraction. They work from history, so they need no source to be readable."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from packhouse import ids, publish, report, services, times
from packhouse.build import require_advance
from packhouse.build.backlog import with_embedding
from packhouse.errors import ConfigError, PackhouseError, suggest
from packhouse.live import queue, tenants
from packhouse.live.journal import Journal
from packhouse.live.records import decode_change
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer
from packhouse.state import State
from packhouse.workspace import Workspace

if TYPE_CHECKING:
    from packhouse.build.candidate import Candidate


@contextmanager
def remodelled(
    workspace: Workspace,
    pointer: Pointer,
    restore_to: int | None,
    *,
    clock: int | None = None,
    served: str | None = None,
    between: tuple[int, int] | None = None,
) -> Iterator["Candidate"]:
    """A candidate from history and the journal alone, with the last build's mapping, clock and embedding model.

    Under a rollback it has the model and policies of the release `served`, by default the live one.
    """
    from packhouse.build.candidate import Candidate
    from packhouse.build.modelling import remodel

    state, served = workspace.state, served or pointer.release
    embedding = pointer.embedding if restore_to is None else stored.manifest_of(state, served).embedding
    with Candidate(with_embedding(workspace, embedding), pointer, pointer.at if clock is None else clock) as candidate:
        candidate.progress.rules_of = served
        remodel(candidate, stored.manifest_of(state, pointer.newest).plan, restore_to, between)
        yield candidate


def republish(candidate: "Candidate") -> Pointer:
    """Publish one that was `remodelled`. No check can stop it."""
    assert candidate.base
    pointer = candidate.publish(candidate.base.sources, candidate.base.settings)
    report.write(candidate.workspace)
    return pointer


def rollback(root: Path, name: str | None) -> tuple[str, Pointer]:
    """Serve an earlier release's data until an input changes. Gives that release, and the new pointer.

    If access has changed since, the old release would undo that too. Its data is then compiled again, under today's.
    """
    state = State.of(root)
    with services.following(state), publish.turn(state):
        pointer = stored.required(state)
        newest = stored.manifest_of(state, pointer.newest)
        if name == "latest" and newest.restore_to is not None:
            with remodelled(Workspace.open(root), pointer, None) as candidate:
                pointer = republish(candidate)
            return pointer.release, pointer
        if name == "latest":
            target = newest
        else:
            target = publish.named(state, pointer, name) if name else _with_older_data(state, pointer)
        restore_to = None if target.data_at >= pointer.at else target.data_at
        if target.number < newest.access_changed_in or _has_pending_access_change(state, newest):
            with remodelled(Workspace.open(root), pointer, restore_to, served=target.id) as candidate:
                return target.id, republish(candidate)
        stored.verify(state.releases / target.id, target, content=True)
        pointer = msgspec.structs.replace(pointer, release=target.id, restore_to=restore_to)
        stored.write(state.pointer, pointer)
        return target.id, pointer


def _with_older_data(state: State, pointer: Pointer) -> Manifest:
    manifests = publish.published(state, pointer)
    live = next((manifest for manifest in manifests if manifest.id == pointer.release), None)  # unless it is damaged
    for manifest in manifests:
        if live is None or manifest.data_at < live.data_at:
            return manifest
    raise PackhouseError(f"No release older than {pointer.release} is kept.")


def _has_pending_access_change(state: State, newest: Manifest) -> bool:
    """Such an event may be outranked by today's row, and not by the row that a rollback brings back."""
    entries = Journal(state).after(newest.journal_position)
    changes = [decode_change(entry.body) for entry in entries if entry.kind == "change"]
    deciding = {name: set(newest.plan.deciding_columns(name)) for name in newest.plan.types}
    return any(deciding.get(ids.type_of(change.entity), set()).intersection(change.set or ()) for change in changes)


def retract(workspace: Workspace, name: str, at: int | None) -> Pointer:
    """Withdraw a live event, or a batch with the same build's batches of whatever is made from its source."""
    state = workspace.state
    with services.following(state), publish.turn(state):
        pointer, journal, clock = stored.required(state), Journal(state), times.now() if at is None else at
        require_advance(clock, pointer)
        plan = stored.manifest_of(state, pointer.newest).plan
        if event := tenants.meant(plan, name, _events_ending(state, pointer, journal, name)):
            targets = [event, queue.reviewed_id(event)]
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
        with remodelled(workspace, pointer, pointer.restore_to, clock=clock) as candidate:
            return republish(candidate)


def _events_ending(state: State, pointer: Pointer, journal: Journal, end: str) -> set[str]:
    """Their ids. The journal lacks those that were trimmed, and history those that are not yet folded in."""
    from packhouse.model import warehouse as house

    with house.history(state.history / pointer.history) as history:
        folded = history.execute("select id from live_events where suffix(id, ?)", [end]).fetchall()
    later = (entry.id for entry in journal.after(pointer.journal_position) if entry.kind == "change")
    return {name for (name,) in folded} | {name for name in later if name.endswith(end)}


class Batch(msgspec.Struct):
    batch: str
    at: str
    rows: int
    retracted: bool


def batches(state: State) -> list[Batch]:
    """The batches in which a source's content differed from the build before."""
    from packhouse.model import warehouse as house

    query = """
        select batch, clock, row_count, retracted_at is not null from batches
        qualify digest is distinct from lag(digest) over (partition by source order by clock) order by clock, source
    """
    with house.history(state.history / stored.required(state).history) as history:
        return [Batch(batch, times.rfc3339(clock), *rest) for batch, clock, *rest in history.execute(query).fetchall()]
