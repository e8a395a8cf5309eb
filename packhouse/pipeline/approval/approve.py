"""Publishing a change that was reviewed: to everyone, or first to a canary."""

from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.errors import ConfigError, PackhouseError, Refused
from packhouse.integrations import sync
from packhouse.pipeline import publish
from packhouse.pipeline.approval.review import Proposal, with_approvals
from packhouse.pipeline.check.freshness import with_deadlines
from packhouse.pipeline.land.new_columns import COLUMN
from packhouse.pipeline.operations.undo import candidate_from_history, republish
from packhouse.pipeline.runner.build import BuildResult, build
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer


def approve(
    workspace: Workspace, shown: list[Proposal], percent: float | None = None, at: int | None = None
) -> BuildResult:
    """Publish exactly the changes that were `shown`, to `percent` of the callers or to everyone.

    If a check fails, the approval is cancelled, so that other data can still be published. After any other failure the
    next build publishes the changes, unless they were for a canary or are a new column, which may itself have broken a
    query.
    """
    state = workspace.state
    with publish.publishing_lock(state):
        before = stored.require_pointer(state)
        stored.write(state.pointer, with_deadlines(workspace.config, with_approvals(before, shown, percent)))
    try:
        return build(workspace, at=at)
    except PackhouseError as error:
        has_columns = any(one.origin.startswith(COLUMN) for one in shown)
        if percent is None and not isinstance(error, Refused) and not has_columns:
            raise
        with publish.publishing_lock(state):
            pointer = stored.require_pointer(state)
            if pointer.number == before.number:
                waiting = before.waiting | {one.origin: one.waiting for one in shown}
                stored.write(state.pointer, with_deadlines(workspace.config, replace(pointer, waiting=waiting)))
        raise type(error)(f"{error}\nThe approval is taken back, and the change still waits.") from None


def promote_canary(workspace: Workspace) -> BuildResult:
    """Serve the canary's changes to everyone. A change that was edited again since then stays pending."""
    waiting = _with_canary(stored.require_pointer(workspace.state)).waiting
    return approve(workspace, [Proposal(name, one, []) for name, one in waiting.items() if one.canary])


def withdraw_canary(workspace: Workspace) -> Pointer:
    """End the canary, making its changes pending again. This reads no source, and no check can stop it."""
    state = workspace.state
    with sync.sync_afterwards(state), publish.publishing_lock(state):
        pointer = _with_canary(stored.require_pointer(state))
        with candidate_from_history(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.canary = None
            candidate.progress.waiting = {name: replace(one, canary=None) for name, one in pointer.waiting.items()}
            return republish(candidate)


def _with_canary(pointer: Pointer) -> Pointer:
    if not any(one.canary for one in pointer.waiting.values()):
        raise ConfigError("No canary is running. `packhouse approve --canary 1` starts one.")
    return pointer
