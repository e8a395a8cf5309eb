"""Restoring a pointer that was deleted or damaged."""

from contextlib import suppress

from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError, Refused
from packhouse.integrations.object_storage.ownership import NO_HISTORY_ADVICE, published_pointer
from packhouse.pipeline import publish
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import DamagedFile, LoadedSource, Pointer


def restore_pointer(state: StatePaths, *, from_release: bool) -> Pointer | None:
    """Restore the pointer and return it. Returns None if the existing pointer is fine."""
    with publish.build_lock(state):
        with suppress(DamagedFile):
            if not publish.pointer_mismatches_history(state, stored.read(state.pointer, Pointer)):
                return None
        histories = sorted(state.history.glob("r*.duckdb"))
        if not histories or stored.first_pointer(state).exists():
            raise Refused(f"{state.folder} holds no history to point to. {NO_HISTORY_ADVICE}")
        pointer = _copy_of_pointer(state) or (_from_release(state, histories[-1].stem) if from_release else None)
        if pointer is None:
            raise Refused(
                "No copy of the pointer belongs to this history. Restore current.json from the backup that holds "
                f"{histories[-1].name}, or see `packhouse recover --help` for --from-release."
            )
        stored.write(state.pointer, pointer)
    Journal(state)  # says so if the journal is not the one that this history was built on
    return pointer


def _copy_of_pointer(state: StatePaths) -> Pointer | None:
    with suppress(DamagedFile):
        if (state.history / (backup := stored.read(publish.pointer_backup(state), Pointer)).history).exists():
            return backup
    in_store = published_pointer(state)
    if in_store and (state.history / in_store.history).exists():
        with suppress(DamagedFile):
            return in_store if stored.read_manifest(state, in_store.newest).at == in_store.at else None
    return None


def _from_release(state: StatePaths, release: str) -> Pointer:
    """Make a pointer from a release. It has no input digests, so the next build reads every source."""
    try:
        manifest = stored.read_manifest(state, release)
    except DamagedFile as error:
        raise PackhouseError(f"{error}. Restore current.json from a backup.") from None
    return Pointer(
        release=release,
        newest=release,
        history=f"{release}.duckdb",
        number=manifest.number,
        at=manifest.at,
        sources="",
        settings="",
        restore_to=manifest.restore_to,
        journal_position=manifest.journal_position,
        relearned=False,
        arrivals={origin: LoadedSource("", manifest.at) for origin in manifest.plan.origins},
        embedding=manifest.embedding,
    )
