"""Making the store say what the state folder says: files first, then the pointer, then the removals."""

import logging
import re
from pathlib import Path

import msgspec

from packhouse.errors import PackhouseError, Refused
from packhouse.files import digest, file_digest, write
from packhouse.live.database import hosting
from packhouse.release import manifest as stored
from packhouse.state import State
from packhouse.store import lineage
from packhouse.store.bucket import DIGEST, FILES, INDEX, Bucket, File, Index, Part, for_each

log = logging.getLogger(__name__)


def send(state: State) -> None:
    """Call it during a turn. It goes by what the store holds, so it also finishes whatever was cut short before."""
    if not state.pointer.exists() or not (keys := hosting(state)) or not keys.store:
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
                f"{error} Release {stored.required(state).release} is live on this host, and other hosts may "
                "still have an earlier one. Run this command again, or `packhouse build`, to finish the upload."
            ) from None
        log.warning("%s There was nothing new to send.", error)
    else:
        write(state.sent, _receipt(state, bucket.url))


def is_unsent(state: State) -> bool:
    """Whether there is a store, and it has not been given the present pointer and releases."""
    if not (keys := hosting(state)) or not keys.store:
        return False
    return not state.sent.exists() or state.sent.read_text() != _receipt(state, keys.store.url.rstrip("/"))


def _receipt(state: State, url: str) -> str:
    return digest(url, state.pointer.read_text(), *sorted(path.name for path in state.releases.iterdir()))


def _send(state: State, bucket: Bucket) -> None:
    pointer, journal = stored.required(state), state.journal_identity.read_text()
    before = bucket.decode(content) if (content := bucket.read()) else None
    if before:
        lineage.require_descent(state, bucket, before)
    manifest = stored.manifest_of(state, pointer.release)
    live = [f"releases/{manifest.id}", *(f"encoders/{name}" for name in (manifest.tokenizer, manifest.encoder) if name)]
    parts = {name: part for name, part in (before.parts if before else {}).items() if (state.folder / name).exists()}
    release = state.folder / live[0]
    # A workspace that was restored from a backup gives a release's number out again.
    if parts.get(live[0], {}).get(stored.FILE) != _file(release / stored.FILE):
        stored.verify(release, manifest, content=True)
        parts[live[0]] = _describe(release)
    parts |= {name: _describe(state.folder / name) for name in live if name not in parts}

    held = {path: found["size"] for path, found in bucket.system.find(bucket.path(FILES), detail=True).items()}
    missing = {
        target: str(state.folder / name / within)
        for name in live
        for within, file in parts[name].items()
        if held.get(target := bucket.path(FILES, file.digest)) != file.size
    }
    for_each(lambda target: bucket.system.put_file(missing[target], target), missing)
    index = Index(journal=journal, pointer=state.pointer.read_text(), live=live, parts=parts)
    if index != before:
        if bucket.read() != content:
            raise Refused(
                f"Another copy of this workspace published to {bucket.url} during the upload, so its release stands. "
                "Build a workspace on one host only."
            )
        lineage.remember_indexes(state, *filter(None, (before, index)))
        bucket.system.pipe_file(bucket.path(INDEX), msgspec.json.encode(index))
        log.info("Release %s is in %s", manifest.id, bucket.url)
    needed = {bucket.path(FILES, file.digest) for part in parts.values() for file in part.values()}
    ours = [path for path in held.keys() - needed if re.match(DIGEST, path.removeprefix(bucket.path(FILES, "")))]
    for_each(bucket.system.rm_file, ours)  # a bulk delete passes over the objects that it was refused


def _describe(path: Path) -> Part:
    if not path.is_dir():
        return {"": _file(path)}
    return {file.relative_to(path).as_posix(): _file(file) for file in sorted(path.rglob("[!.]*")) if file.is_file()}


def _file(path: Path) -> File:
    return File(path.stat().st_size, file_digest(path))
