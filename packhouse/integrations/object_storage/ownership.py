"""Making sure that only the copy of a workspace which published the store's release ever replaces it."""

from pathlib import Path

import msgspec

from packhouse.core.files import digest, write_atomically
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError, Refused
from packhouse.integrations.object_storage.bucket import INDEX, Bucket, StoreIndex
from packhouse.reader.journal.database import read_hosting_settings
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer

NO_HISTORY_ADVICE = (
    "Build where the history is, or restore .packhouse from a backup. If history is gone for good, run "
    "`packhouse build --new-history`."
)
_REMEMBERED = 8


def require_latest(state: StatePaths, *, remember: bool = False, take_over: bool = False) -> None:
    """Raises `Refused` where the store holds a release that this copy of the workspace does not descend from.

    Only the holder of the build lock may `remember`. With `take_over`, a copy with no history accepts the store's.
    """
    if state.mirrored.exists() or not (bucket := _bucket(state)):
        return
    has_history = stored.read_pointer(state) is not None
    try:
        index = _read(bucket)
    except PackhouseError as error:
        if has_history:  # it can publish on this host, and `send` checks again once the store is back
            return
        raise PackhouseError(f"{error} It may hold this workspace's releases, so nothing was done.") from None
    if index is None:
        return
    if has_history or not take_over:
        require_descent(state, bucket, index)
    if remember:
        remember_indexes(state, index)


def require_descent(state: StatePaths, bucket: Bucket, index: StoreIndex) -> None:
    ours, theirs = stored.read_pointer(state), msgspec.json.decode(index.pointer, type=Pointer)
    if ours and _key(index) in _remembered(state):
        return
    if state.journal_identity.exists() and state.journal_identity.read_text() != index.journal:
        raise Refused(
            f"The store {bucket.url} holds the releases of another workspace, so nothing "
            f"was sent. Change `store.url`, or delete its {INDEX} to replace them."
        )
    if ours is None:
        raise Refused(
            f"The store {bucket.url} holds release {theirs.release}, but {state.folder} holds no history, so nothing "
            f"was changed. To serve it here, run `packhouse serve --mirror`. {NO_HISTORY_ADVICE}"
        )
    if not (ours == theirs or _was_built_here(state, theirs, ours)):
        raise Refused(
            f"Another copy of this workspace has published {theirs.release} to the store {bucket.url}, and this copy, "
            f"at {ours.release}, does not have that change. The store was left as it is. Run this in the other copy. "
            f"If that is gone for good, delete the store's {INDEX}, and this copy replaces its releases."
        )


def remember_indexes(state: StatePaths, *indexes: StoreIndex) -> None:
    """Record what the store holds, or is about to, with this copy's knowledge."""
    known, new = _remembered(state), [_key(index) for index in indexes]
    if not set(new) <= set(known):
        write_atomically(_file(state), "\n".join([*(key for key in known if key not in new), *new][-_REMEMBERED:]))


def published_pointer(state: StatePaths) -> Pointer | None:
    """The store's, where there is a store and it has one."""
    index = _read(bucket) if (bucket := _bucket(state)) else None
    return msgspec.json.decode(index.pointer, type=Pointer) if index else None


def _was_built_here(state: StatePaths, theirs: Pointer, ours: Pointer) -> bool:
    """For a copy with no record of the store, such as a backup that was taken before an upload had finished."""
    if theirs.number >= ours.number or not (state.releases / theirs.newest / stored.FILE).exists():
        return False
    return stored.read_manifest(state, theirs.newest).at == theirs.at


def _bucket(state: StatePaths) -> Bucket | None:
    return Bucket(keys.store) if (keys := read_hosting_settings(state)) and keys.store else None


def _read(bucket: Bucket) -> StoreIndex | None:
    with bucket.reaching():
        return bucket.decode(content) if (content := bucket.read()) else None


def _key(index: StoreIndex) -> str:
    return digest(index.journal, index.pointer)


def _remembered(state: StatePaths) -> list[str]:
    return _file(state).read_text().split() if _file(state).exists() else []


def _file(state: StatePaths) -> Path:
    return state.folder / "store.seen"
