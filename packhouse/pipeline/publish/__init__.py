"""The publish stage: commits a candidate's history and release by replacing the pointer, and holds the build lock."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packhouse.core.files import fsync, lock_if_free, remove_all_but, write_atomically
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError, Refused
from packhouse.integrations.object_storage.ownership import require_latest
from packhouse.integrations.object_storage.upload import upload_releases
from packhouse.pipeline import report
from packhouse.pipeline.publish.failures import explain
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer, release_id

log = logging.getLogger(__name__)


@contextmanager
def build_lock(state: StatePaths) -> Iterator[None]:
    """Hold the workspace's build lock. The kernel releases it if the process dies, so it is never left behind.

    Whatever moves the pointer holds this lock, so on exit the report is brought up to date with it.
    """
    if state.mirrored.exists():
        raise ConfigError(f"{state.folder} only mirrors the store. Run this where the releases are built.")
    state.create()
    with state.lock.open("a") as lock:
        if not lock_if_free(lock):
            log.info("Waiting for another build of this workspace")
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        except Exception as error:
            if explained := explain(error, state.folder):
                raise explained from error
            raise
        finally:
            report.follow_pointer(state)


@contextmanager
def publishing_lock(state: StatePaths, *, take_over: bool = False) -> Iterator[None]:
    """Hold the build lock, after checking that this copy of the workspace is not behind its object store.

    The pointer changes only under this lock, so on exit the pointer is backed up and the store is updated.
    """
    with build_lock(state):
        if (pointer := stored.read_pointer(state)) and pointer_mismatches_history(state, pointer):
            raise Refused(
                f"{state.pointer} names the history file {pointer.history}, and {state.history} holds another, so "
                "nothing was changed. Restore both from one backup, or run `packhouse recover`."
            )
        require_latest(state, remember=True, take_over=take_over)
        try:
            yield
        except Exception:
            _try_to_send(state)  # it may have failed after its commit
            raise
        back_up_pointer(state)
        upload_releases(state)


def pointer_mismatches_history(state: StatePaths, pointer: Pointer) -> bool:
    """Return whether the pointer names a missing history file while another exists, as after a partial restore.

    Pruning would then delete the only history there is.
    """
    return not (state.history / pointer.history).exists() and any(state.history.glob("*.duckdb"))


def pointer_backup(state: StatePaths) -> Path:
    """Return the path of the pointer's backup copy."""
    return state.folder / "pointer.backup"


def back_up_pointer(state: StatePaths) -> None:
    """Copy the pointer for `packhouse recover`, since only the pointer records rollbacks and approvals."""
    backup, pointer = pointer_backup(state), stored.read_pointer(state)
    if not pointer or pointer_mismatches_history(state, pointer):
        return
    if not backup.exists() or backup.read_bytes() != state.pointer.read_bytes():
        write_atomically(backup, state.pointer.read_bytes())


@contextmanager
def try_publishing_lock(state: StatePaths) -> Iterator[bool]:
    """Take the publishing lock if it is free, without waiting. Yields whether it was taken."""
    with state.lock.open("a") as lock:
        taken = lock_if_free(lock) and not state.mirrored.exists()
        yield taken
        if taken:
            _try_to_send(state)


def _try_to_send(state: StatePaths) -> None:
    try:
        back_up_pointer(state)
        upload_releases(state)
    except (PackhouseError, OSError) as error:
        log.warning("%s", error)


def commit(state: StatePaths, pointer: Pointer, release: Path, history: Path | None) -> None:
    """Sync a release and its history to disk, move them into place, and replace the pointer."""
    for path in (*release.rglob("*"), release, *([history] if history else [])):
        fsync(path)
    is_first = stored.read_pointer(state) is None
    if is_first:  # tells the files of a first build that is killed here from those whose pointer was lost
        stored.write(stored.first_pointer(state), pointer)
    for source, target in ((release, state.releases / pointer.release), (history, state.history / pointer.history)):
        if source:
            target.parent.mkdir(exist_ok=True)
            shutil.rmtree(target, ignore_errors=True)  # left by a build that was killed just before its swap
            source.replace(target)
            fsync(target.parent)
    if is_first:
        stored.first_pointer(state).replace(state.pointer)
        fsync(state.folder)
    else:
        stored.write(state.pointer, pointer)
    back_up_pointer(state)


def published_releases(state: StatePaths, pointer: Pointer) -> list[Manifest]:
    """Return the releases on disk, newest first, ignoring folders that were never committed."""
    manifests = []
    numbers = [int(folder.name[1:]) for folder in state.releases.glob("r*") if folder.name[1:].isdecimal()]
    for number in sorted((number for number in numbers if number <= pointer.number), reverse=True):
        try:
            manifests.append(stored.read_manifest(state, release_id(number)))
        except PackhouseError as error:
            log.warning("%s", error)
    return manifests


def find_release(state: StatePaths, pointer: Pointer, name: str) -> Manifest:
    """Return the manifest of a release, given its id or its number."""
    manifests = {manifest.id: manifest for manifest in published_releases(state, pointer)}
    name = release_id(int(name)) if name.isdecimal() else name
    if name not in manifests:
        raise ConfigError(f"There is no release {name!r}. Choose from: {', '.join(manifests)}.")
    return manifests[name]


def prune_releases(state: StatePaths, pointer: Pointer, keep: int, *, even_in_use: bool = False) -> None:
    """Delete all but the newest `keep` releases and the live one.

    One that a reader has open stays, unless `even_in_use`.
    """
    wanted = {pointer.release, pointer.newest, *(manifest.id for manifest in published_releases(state, pointer)[:keep])}
    for folder in [folder for folder in state.releases.iterdir() if folder.is_dir() and folder.name not in wanted]:
        with (folder / stored.FILE).open("a") as manifest:  # a reader holds a shared lock on each one that it has open
            if lock_if_free(manifest) or even_in_use:
                shutil.rmtree(folder.rename(folder.with_name(f"pruned-{folder.name[-20:]}")))
    remove_all_but(state.history, {pointer.history})
    left = published_releases(state, pointer)
    remove_all_but(state.encoders, {name for manifest in left for name in (manifest.tokenizer, manifest.encoder)})
