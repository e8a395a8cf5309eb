"""Tells a workspace's first build apart from a build in a copy that has lost its history."""

from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, Refused
from packhouse.integrations.object_storage.ownership import NO_HISTORY_ADVICE, published_pointer
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored

LAST_RELEASE = "last_release"
"""The journal's setting with the highest release number that any copy of the workspace has published."""


def record_release_number(journal: Journal, number: int) -> None:
    """Record in the journal that this release number has been published."""
    with journal.writing():
        journal.note(LAST_RELEASE, max(number, journal.noted(LAST_RELEASE)))


def require_first_build(state: StatePaths) -> None:
    """Raise `Refused` if the workspace has no pointer, but its journal or releases show that it once had one."""
    if stored.first_pointer(state).exists() or state.mirrored.exists():
        return
    state.create()
    journal = Journal(state)
    if journal.noted(LAST_RELEASE) or journal.position() or _local_numbers(state):
        raise Refused(
            f"This workspace has published before, but {state.folder} holds no history, so nothing was changed. "
            f"{NO_HISTORY_ADVICE}"
        )


def allow_new_history(state: StatePaths) -> None:
    """Let a build start a new history. Release numbers continue, since batches and retractions are named by them."""
    if stored.read_pointer(state):
        raise ConfigError(f"--new-history is for a workspace that has lost its history, and {state.history} is there.")
    in_store = published_pointer(state)
    record_release_number(Journal(state), max([in_store.number if in_store else 0, *_local_numbers(state)]))


def _local_numbers(state: StatePaths) -> list[int]:
    return [int(folder.name[1:]) for folder in state.releases.glob("r*") if folder.name[1:].isdecimal()]
