"""Upkeep of releases and the journal. It reads no source."""

import logging

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.integrations import sync
from packhouse.pipeline import publish
from packhouse.pipeline.erasure.purge_copies import is_unfinished
from packhouse.pipeline.operations.undo import candidate_from_history, republish
from packhouse.reader.journal.journal import Journal
from packhouse.reader.journal.retention import delete_folded_events
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)


def fold_journal(workspace: Workspace) -> bool:
    """Write the live events into history, and finish an interrupted `erase`.

    Returns whether there was anything to do.
    """
    state = workspace.state
    with sync.sync_afterwards(state), publish.publishing_lock(state):
        if (pointer := stored.read_pointer(state)) is None:
            return False
        journal = Journal(state)
        erased = is_unfinished(journal)
        # Live events must not end a rollback. The reader applies them all the same.
        if not erased and (journal.position() <= pointer.journal_position or pointer.restore_to is not None):
            return False
        log.info("Finishing an erasure" if erased else "Folding the journal in")
        with candidate_from_history(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.erased |= erased
            republish(candidate)
        return True


def prune_releases(workspace: Workspace) -> None:
    """Delete old releases that a reader had open during the last build, and then the events that no release needs."""
    with sync.sync_afterwards(workspace.state), publish.publishing_lock(workspace.state):
        if pointer := stored.read_pointer(workspace.state):
            publish.prune_releases(workspace.state, pointer, workspace.config.releases.keep)
            folded = (manifest.journal_position for manifest in publish.published_releases(workspace.state, pointer))
            delete_folded_events(Journal(workspace.state), min(folded, default=0), times.now())
