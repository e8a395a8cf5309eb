"""Writing files so that a crash leaves the old content or the new, and naming content by its hash."""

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
    """Yield a path to write to; when the block ends well, it durably takes the place of `path`."""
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
    with atomic_replace(path) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def fsync(path: Path) -> None:
    """Force a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Waits for any other process that is in such a block."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def lock_if_free(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_all_but(folder: Path, kept: Collection[str | None]) -> None:
    for path in folder.iterdir():
        if path.name not in kept:
            remove(path)


def save_cached(path: Path, record: object) -> None:
    write_atomically(path, msgspec.json.encode(record))


def load_cached(path: Path, kind: type[Stored]) -> Stored | None:
    """For a record that only saves work, so that one which is missing or of another format counts as none."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def file_signature(path: Path) -> tuple[int, int, int, int]:
    """Changes whenever the file does. The change time catches a copy that kept size and modification time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


@cache
def code_digest() -> str:
    """After an upgrade, the same inputs may compile to something else."""
    files = [
        *Path(__file__).parents[1].rglob("*.py"),
        *bundled("dbt").rglob("*.sql"),
        *bundled("expectations").iterdir(),
    ]
    return digest(*(file_digest(path) for path in sorted(files) if path.is_file()))
