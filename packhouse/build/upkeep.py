"""Housekeeping that needs no source."""

import logging

from packhouse import publish, services, times
from packhouse.build.scrubbing import is_unfinished
from packhouse.build.undo import remodelled, republish
from packhouse.live.journal import Journal
from packhouse.live.trimming import trim
from packhouse.release import manifest as stored
from packhouse.workspace import Workspace

log = logging.getLogger(__name__)


def fold_journal(workspace: Workspace) -> bool:
    """Publish the live events as history, and finish an `erase` that was stopped. Gives whether there were any."""
    state = workspace.state
    with services.following(state), publish.turn(state):
        if (pointer := stored.current(state)) is None:
            return False
        journal = Journal(state)
        erased = is_unfinished(journal)
        # Live events must not end a rollback. The reader applies them all the same.
        if not erased and (journal.position() <= pointer.journal_position or pointer.restore_to is not None):
            return False
        log.info("Finishing an erasure" if erased else "Folding the journal in")
        with remodelled(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.erased |= erased
            republish(candidate)
        return True


def prune_releases(workspace: Workspace) -> None:
    """Those that a reader still had open when the last build ended, and then the events that none of the rest needs."""
    with services.following(workspace.state), publish.turn(workspace.state):
        if pointer := stored.current(workspace.state):
            publish.prune(workspace.state, pointer, workspace.config.releases.keep)
            folded = (manifest.journal_position for manifest in publish.published(workspace.state, pointer))
            trim(Journal(workspace.state), min(folded, default=0), times.now())
