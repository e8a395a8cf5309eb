"""Publish: one pointer swap commits a candidate's history and release. Until then, nothing has changed."""

import errno
import fcntl
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packhouse.errors import ConfigError, PackhouseError
from packhouse.files import flush, lock_if_free, remove_all_but
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer
from packhouse.state import State
from packhouse.store.sending import send

log = logging.getLogger(__name__)


@contextmanager
def turn(state: State) -> Iterator[None]:
    """Builds take turns. The kernel gives the lock up when its holder dies, so none is ever left behind.

    The pointer moves only during a turn, so the end of each is when the store is brought up to date.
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
            _try_to_send(state)  # it may have failed after its commit
            if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):  # dbt only quotes it
                raise PackhouseError(
                    f"The disk of {state.folder} is full. The live release and history are whole. Free some space, "
                    "and run this again."
                ) from error
            raise
        send(state)


@contextmanager
def free_turn(state: State) -> Iterator[bool]:
    """A turn if nobody has one. Gives whether it was taken."""
    with state.lock.open("a") as lock:
        taken = lock_if_free(lock) and not state.mirrored.exists()
        yield taken
        if taken:
            _try_to_send(state)


def _try_to_send(state: State) -> None:
    try:
        send(state)
    except PackhouseError as error:
        log.warning("%s", error)


def commit(state: State, pointer: Pointer, release: Path, history: Path | None) -> None:
    for path in (*release.rglob("*"), release, *([history] if history else [])):
        flush(path)
    for source, target in ((release, state.releases / pointer.release), (history, state.history / pointer.history)):
        if source:
            target.parent.mkdir(exist_ok=True)
            shutil.rmtree(target, ignore_errors=True)  # left by a build that was killed just before its swap
            source.replace(target)
            flush(target.parent)
    stored.write(state.pointer, pointer)


def published(state: State, pointer: Pointer) -> list[Manifest]:
    """Newest first. A folder with a number beyond the pointer's was never committed."""
    manifests = []
    numbers = [int(folder.name[1:]) for folder in state.releases.glob("r*") if folder.name[1:].isdecimal()]
    for number in sorted((number for number in numbers if number <= pointer.number), reverse=True):
        try:
            manifests.append(stored.manifest_of(state, release_id(number)))
        except PackhouseError as error:
            log.warning("%s", error)
    return manifests


def release_id(number: int) -> str:
    return f"r{number:06}"


def named(state: State, pointer: Pointer, name: str) -> Manifest:
    """`name` is a release's id or its number."""
    manifests = {manifest.id: manifest for manifest in published(state, pointer)}
    name = release_id(int(name)) if name.isdecimal() else name
    if name not in manifests:
        raise ConfigError(f"There is no release {name!r}. Choose from: {', '.join(manifests)}.")
    return manifests[name]


def prune(state: State, pointer: Pointer, keep: int, *, even_in_use: bool = False) -> None:
    wanted = {pointer.release, pointer.newest, *(manifest.id for manifest in published(state, pointer)[:keep])}
    for folder in [folder for folder in state.releases.iterdir() if folder.is_dir() and folder.name not in wanted]:
        with (folder / stored.FILE).open("a") as manifest:  # a reader holds a shared lock on each one that it has open
            if lock_if_free(manifest) or even_in_use:
                shutil.rmtree(folder.rename(folder.with_name(f"pruned-{folder.name[-20:]}")))
    remove_all_but(state.history, {pointer.history})
    left = published(state, pointer)
    remove_all_but(state.encoders, {name for manifest in left for name in (manifest.tokenizer, manifest.encoder)})
