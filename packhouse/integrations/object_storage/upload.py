"""Making the store say what the state folder says: files first, then the pointer, then the removals."""

import logging
import re
from pathlib import Path

import msgspec

from packhouse.core.files import digest, file_digest, write_atomically
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError, Refused
from packhouse.integrations.object_storage import ownership
from packhouse.integrations.object_storage.bucket import (
    DIGEST,
    FILES,
    INDEX,
    Bucket,
    Part,
    StoredFile,
    StoreIndex,
    run_in_threads,
)
from packhouse.reader.journal.database import read_hosting_settings
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)


def upload_releases(state: StatePaths) -> None:
    """Upload what the store lacks, which also finishes an interrupted upload. The caller must hold the build lock."""
    if not state.pointer.exists() or not (keys := read_hosting_settings(state)) or not keys.store:
        return
    bucket = Bucket(keys.store)
    try:
        with bucket.reaching():
            _send(state, bucket)
    except Refused:
        raise
    except PackhouseError as error:
        if is_unsent(state):
            raise PackhouseError(
                f"{error} Release {stored.require_pointer(state).release} is live on this host, and other hosts may "
                "still have an earlier one. Run this command again, or `packhouse build`, to finish the upload."
            ) from None
        log.warning("%s There was nothing new to send.", error)
    else:
        write_atomically(state.sent, _receipt(state, bucket.url))


def is_unsent(state: StatePaths) -> bool:
    """Whether there is a store, and it has not been given the present pointer and releases."""
    if not (keys := read_hosting_settings(state)) or not keys.store:
        return False
    return not state.sent.exists() or state.sent.read_text() != _receipt(state, keys.store.url.rstrip("/"))


def _receipt(state: StatePaths, url: str) -> str:
    return digest(url, state.pointer.read_text(), *sorted(path.name for path in state.releases.iterdir()))


def _send(state: StatePaths, bucket: Bucket) -> None:
    pointer, journal = stored.require_pointer(state), state.journal_identity.read_text()
    before = bucket.decode(content) if (content := bucket.read()) else None
    if before:
        ownership.require_descent(state, bucket, before)
    manifest = stored.read_manifest(state, pointer.release)
    live = [f"releases/{manifest.id}", *(f"encoders/{name}" for name in (manifest.tokenizer, manifest.encoder) if name)]
    parts = {name: part for name, part in (before.parts if before else {}).items() if (state.folder / name).exists()}
    release = state.folder / live[0]
    # A workspace that was restored from a backup gives a release's number out again.
    if parts.get(live[0], {}).get(stored.FILE) != _file(release / stored.FILE):
        stored.verify_files(release, manifest, content=True)
        parts[live[0]] = _describe(release)
    parts |= {name: _describe(state.folder / name) for name in live if name not in parts}

    held = {path: found["size"] for path, found in bucket.system.find(bucket.path(FILES), detail=True).items()}
    missing = {
        target: str(state.folder / name / within)
        for name in live
        for within, file in parts[name].items()
        if held.get(target := bucket.path(FILES, file.digest)) != file.size
    }
    run_in_threads(lambda target: bucket.system.put_file(missing[target], target), missing)
    index = StoreIndex(journal=journal, pointer=state.pointer.read_text(), live=live, parts=parts)
    if index != before:
        if bucket.read() != content:
            raise Refused(
                f"Another copy of this workspace published to {bucket.url} during the upload, so its release stands. "
                "Build a workspace on one host only."
            )
        ownership.remember_indexes(state, *filter(None, (before, index)))
        bucket.system.pipe_file(bucket.path(INDEX), msgspec.json.encode(index))
        log.info("Release %s is in %s", manifest.id, bucket.url)
    needed = {bucket.path(FILES, file.digest) for part in parts.values() for file in part.values()}
    ours = [path for path in held.keys() - needed if re.match(DIGEST, path.removeprefix(bucket.path(FILES, "")))]
    run_in_threads(bucket.system.rm_file, ours)  # a bulk delete passes over the objects that it was refused


def _describe(path: Path) -> Part:
    if not path.is_dir():
        return {"": _file(path)}
    return {file.relative_to(path).as_posix(): _file(file) for file in sorted(path.rglob("[!.]*")) if file.is_file()}


def _file(path: Path) -> StoredFile:
    return StoredFile(path.stat().st_size, file_digest(path))
