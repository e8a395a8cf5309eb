"""Crash-safe file writes, file locks and content hashes."""

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from packhouse import bundled

Stored = TypeVar("Stored")


@contextmanager
def atomic_replace(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. If the block succeeds, that file is synced to disk and replaces `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        yield draft
        fsync(draft)
        draft.replace(path)
        fsync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a crash leaves either the old content or the new."""
    with atomic_replace(path) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def fsync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path` during the block, waiting for any other process that holds it."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def lock_if_free(file: TextIO) -> bool:
    """Take an exclusive lock on an open file without waiting, and return whether that succeeded."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_all_but(folder: Path, kept: Collection[str | None]) -> None:
    """Delete everything in a folder except the entries whose names are in `kept`."""
    for path in folder.iterdir():
        if path.name not in kept:
            remove(path)


def save_cached(path: Path, record: object) -> None:
    """Save a record as JSON, for `load_cached` to read."""
    write_atomically(path, msgspec.json.encode(record))


def load_cached(path: Path, kind: type[Stored]) -> Stored | None:
    """Load a cached record. Returns None if the file is missing or has another format."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def file_signature(path: Path) -> tuple[int, int, int, int]:
    """Return file metadata that changes whenever the file does, even after a copy that keeps size and mtime."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path) -> str:
    """Return a hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*parts: str) -> str:
    """Return a hash of several strings."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


@cache
def code_digest() -> str:
    """Return a hash of Packhouse's own code, SQL and suites, so that an upgrade invalidates cached results."""
    files = [
        *Path(__file__).parents[1].rglob("*.py"),
        *bundled("dbt").rglob("*.sql"),
        *bundled("expectations").iterdir(),
    ]
    return digest(*(file_digest(path) for path in sorted(files) if path.is_file()))
