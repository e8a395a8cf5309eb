"""Stores what the changes that wait for approval would do, so that the report needs no source to show it."""

from pathlib import Path

import msgspec

from packhouse.core import files
from packhouse.core.state_paths import StatePaths
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer
from packhouse.release.plan import Plan


class PreviewedChange(msgspec.Struct):
    """One row, document, policy or column that would change, with its old and new values."""

    title: str
    lines: list[str]


class PreviewedProposal(msgspec.Struct):
    """The first of one source's, collection's, policy's or column's changes."""

    changes: list[PreviewedChange]
    total: int


class PendingPreview(msgspec.Struct):
    """What `packhouse approve --dry-run` would have shown at the time `at`."""

    key: str
    at: int
    proposals: dict[str, PreviewedProposal]
    flips: list[str] | None = None
    """None if no decision can be affected."""
    not_asked: list[str] = []
    error: str = ""
    """Why the decisions could not be worked out."""


def path(state: StatePaths) -> Path:
    """Return the path of the stored preview."""
    return state.reports / "pending.json"


def key_of(pointer: Pointer, plan: Plan) -> str:
    """Return a hash of the pending changes, and of the access rules that decide which values may be shown."""
    return files.digest(repr(plan.access), *sorted(f"{name}={one.digest}" for name, one in pointer.waiting.items()))


def current_key(state: StatePaths) -> str:
    """Return `key_of` the current pointer and its live release."""
    pointer = stored.require_pointer(state)
    return key_of(pointer, stored.read_manifest(state, pointer.release).plan)


def is_due(state: StatePaths) -> bool:
    """Return whether the stored preview is missing, or is of other changes."""
    found = files.load_cached(path(state), PendingPreview)
    return not found or found.key != current_key(state)


def read_or_delete(state: StatePaths, pointer: Pointer, plan: Plan) -> PendingPreview | None:
    """Return the preview if it is of the changes that wait now. Any other is deleted, since it holds values."""
    found = files.load_cached(path(state), PendingPreview)
    if found and found.key == key_of(pointer, plan):
        return found
    path(state).unlink(missing_ok=True)
    return None
