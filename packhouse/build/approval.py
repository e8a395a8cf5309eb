"""Publishing a change that was reviewed: to everyone, or first to a canary."""

from msgspec.structs import replace

from packhouse import publish, report, services
from packhouse.build import Outcome, build
from packhouse.build.review import Proposal, approving
from packhouse.build.undo import remodelled, republish
from packhouse.check.freshness import with_deadlines
from packhouse.errors import ConfigError, PackhouseError, Refused
from packhouse.land.new_columns import COLUMN
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer
from packhouse.workspace import Workspace


def approve(
    workspace: Workspace, shown: list[Proposal], percent: float | None = None, at: int | None = None
) -> Outcome:
    """Publish this very content, to `percent` of the callers or to all.

    A refusal takes the approval back, so that other data flows. After another failure the next build publishes it,
    unless it was for a canary, or for a column, which may itself be what a query fails on.
    """
    state = workspace.state
    with publish.turn(state):
        before = stored.required(state)
        stored.write(state.pointer, with_deadlines(workspace.config, approving(before, shown, percent)))
    try:
        return build(workspace, at=at)
    except PackhouseError as error:
        has_columns = any(one.origin.startswith(COLUMN) for one in shown)
        if percent is None and not isinstance(error, Refused) and not has_columns:
            raise
        with publish.turn(state):
            pointer = stored.required(state)
            if pointer.number == before.number:
                waiting = before.waiting | {one.origin: one.waiting for one in shown}
                stored.write(state.pointer, with_deadlines(workspace.config, replace(pointer, waiting=waiting)))
        report.write(workspace)
        raise type(error)(f"{error}\nThe approval is taken back, and the change still waits.") from None


def promote(workspace: Workspace) -> Outcome:
    """Serve the canary's changes to everyone. One that has changed again since was never tried, and waits."""
    waiting = _with_canary(stored.required(workspace.state)).waiting
    return approve(workspace, [Proposal(name, one, []) for name, one in waiting.items() if one.canary])


def withdraw(workspace: Workspace) -> Pointer:
    """End the canary. Its changes wait again. It needs no source, and no check can stop it."""
    state = workspace.state
    with services.following(state), publish.turn(state):
        pointer = _with_canary(stored.required(state))
        with remodelled(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.canary = None
            candidate.progress.waiting = {name: replace(one, canary=None) for name, one in pointer.waiting.items()}
            return republish(candidate)


def _with_canary(pointer: Pointer) -> Pointer:
    if not any(one.canary for one in pointer.waiting.values()):
        raise ConfigError("No canary is running. `packhouse approve --canary 1` starts one.")
    return pointer
