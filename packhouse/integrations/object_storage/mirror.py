"""Keeping a state folder in step with the store, so that a reader serves from it as from any other."""

import logging
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from packhouse.core.files import digest, file_digest, file_lock, fsync, remove, remove_all_but, write_atomically
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError
from packhouse.integrations.object_storage.bucket import FILES, Bucket, Part, StoredFile, StoreIndex, run_in_threads
from packhouse.reader.journal.database import read_hosting_settings
from packhouse.reader.journal.polling import LATE_SECONDS
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)
POLL_SECONDS = 0.25
_BLOCK = 8 * 2**20
_LINGER_SECONDS = 1.0  # for the requests that began on a release just before it was dropped


class Mirror:
    def __init__(self, workspace: Path) -> None:
        self._state = state = StatePaths.of(workspace)
        if not (keys := read_hosting_settings(state)) or not keys.store or not keys.journal:
            raise ConfigError("A mirror needs `store.url` and `journal.url` in packhouse.yml.")
        if state.history.exists():
            raise ConfigError(f"{state.folder} is where releases are built. Serve it without --mirror.")
        self._store, self._grace = keys.store, keys.journal.grace.total_seconds()
        self._beat, self._drafts = state.mirrored, state.folder / "arriving"
        self._taken: tuple[bytes, StoreIndex] | None = None
        self._verified: dict[str, Part] = {}
        self._problem: str | None = None
        Bucket(keys.store)  # so that a wrong setting is said at once

    def run(self) -> None:
        """Until it is stopped. A second mirror of the same folder stands by."""
        self._state.create()
        bucket, pause = Bucket(self._store), POLL_SECONDS
        with file_lock(self._state.lock):
            while True:
                try:
                    self.step(bucket)
                    if self._problem:
                        log.info("The store is back.")
                    self._problem, pause = None, POLL_SECONDS
                except PackhouseError as error:
                    if self._problem != str(error):
                        log.error("%s", error)
                    self._problem, pause = str(error), min(2 * pause, LATE_SECONDS / 2)
                time.sleep(pause)

    def step(self, bucket: Bucket) -> None:
        self._state.create()
        with bucket.reaching():
            if (content := bucket.read()) is None:
                raise PackhouseError(f"Nothing is published in {bucket.url}. Run `packhouse build` where it is built.")
            if not self._taken or self._taken[0] != content or not self._state.pointer.exists():
                self._take(bucket, index := bucket.decode(content))
                self._taken = content, index
            self._beat.touch()
            if time.time() - self._state.pointer.stat().st_mtime > _LINGER_SECONDS:
                self._drop_all_but(self._taken[1])

    def _take(self, bucket: Bucket, index: StoreIndex) -> None:
        state, known = self._state, self._verified.items()
        local = {file: state.folder / name / within for name, part in known for within, file in part.items()}
        for name in index.live:
            part, target = index.parts[name], state.folder / name
            if not (self._verified.get(name) == part and target.exists()) and not _is_whole(target, part):
                draft = self._drafts / digest(repr(part))
                run_in_threads(
                    partial(self._fetch, bucket, local), [(draft / within, file) for within, file in part.items()]
                )
                target.parent.mkdir(exist_ok=True)
                remove(target)
                draft.replace(target)
                fsync(target.parent)
        self._verified = {name: index.parts[name] for name in index.live}
        pointer = msgspec.json.decode(index.pointer, type=stored.Pointer)
        self._beat.touch()
        write_atomically(state.journal_identity, index.journal)
        write_atomically(state.pointer, index.pointer)
        remove(self._drafts)
        log.info("Release %s is mirrored.", pointer.release)

    def _fetch(self, bucket: Bucket, local: dict[StoredFile, Path], wanted: tuple[Path, StoredFile]) -> None:
        target, file = wanted
        target.parent.mkdir(parents=True, exist_ok=True)
        if file in local:
            with suppress(OSError):
                target.hardlink_to(local[file])
        if _matches(target, file):  # an earlier release has it, or an earlier try got this far
            return
        source = bucket.path(FILES, file.digest)
        target.unlink(missing_ok=True)
        with target.open("wb") as stream:
            for start in range(0, file.size, _BLOCK):
                stream.write(bucket.system.cat_file(source, start=start, end=min(start + _BLOCK, file.size)))
                self._vouch_while_fetching()
        if not _matches(target, file):
            raise PackhouseError(f"{source} in the store is not as it was published. Delete it, and build again.")
        fsync(target)

    def _vouch_while_fetching(self) -> None:
        """A large release takes longer than the grace. A copy that was behind already, or a retry, gets no credit."""
        if not self._problem and self._beat.exists() and time.time() - self._beat.stat().st_mtime < self._grace:
            self._beat.touch()

    def _drop_all_but(self, index: StoreIndex) -> None:
        """Even what an idle reader has open, since it may hold something erased."""
        for folder in (self._state.releases, self._state.encoders):
            remove_all_but(folder, {name.removeprefix(f"{folder.name}/") for name in index.parts})


def _matches(path: Path, file: StoredFile) -> bool:
    return path.is_file() and path.stat().st_size == file.size and file_digest(path) == file.digest


def _is_whole(path: Path, part: Part) -> bool:
    return all(_matches(path / within, file) for within, file in part.items())
