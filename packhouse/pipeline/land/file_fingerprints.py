"""Finds a source's files, and detects whether they have changed, mostly without reading them."""

import glob
import os
from pathlib import Path
from pkgutil import resolve_name
from time import time_ns

import msgspec

from packhouse.core.files import file_digest, file_signature
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.land import lake_tables
from packhouse.pipeline.land.job import LandJob

_COARSEST_CLOCK_NS = 2_000_000_000


class Fingerprint(msgspec.Struct, frozen=True):
    """A file's metadata and content hash."""

    status: tuple[int, int, int, int]
    digest: str
    settled: bool
    """Whether the file was old enough when it was hashed that any later edit must change its metadata."""


def source_files(job: LandJob) -> list[str]:
    """Return the files that determine a source's content. For a lake table, that is a record of its version."""
    if job.source.delta or job.source.iceberg:
        return list(resolve_name(f"{__package__}.readers.{job.source.origin}:version_files")(job))
    if job.source.is_remote:
        from packhouse.pipeline.land.remote_files import copy_source_files

        return copy_source_files(job)
    return find_files(job.root, job.name, job.source.path) if job.source.path else []


def glob_data_files(root: Path, pattern: str) -> list[str]:
    """Return the files that a glob matches, in order. A wildcard skips files that hold no data."""
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern
    parts = Path(pattern).parts
    fixed = next((index for index, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    return sorted(
        file for file in matches if (root / file).is_file() and lake_tables.holds_data(Path(*Path(file).parts[fixed:]))
    )


def find_files(root: Path, name: str, pattern: str) -> list[str]:
    """Return the files of a source's `path`, in order. They are relative to the workspace if `path` is."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 - a glob is not a path
    if files := [pattern] if (root / pattern).is_file() else glob_data_files(root, pattern):
        lake_tables.refuse_table_files(root, name, map(Path, files))
        return files
    path = root / pattern
    if path.is_dir():
        lake_tables.refuse_table_files(root, name, [path / "any.parquet"])
        raise ConfigError(f"sources.{name}.path: {pattern} is a folder. Name its files, as in {Path(pattern)}/*.csv.")
    near = suggest(path.name, (file.name for file in path.parent.glob("*")))
    hint = near if near.endswith("?") else "A relative path starts at the workspace, and a variable is ${NAME}."
    hint = "Write / between folders." if "\\" in pattern else hint
    raise ConfigError(f"sources.{name}.path: no file matches {pattern}. {hint}")


def take_fingerprints(root: Path, files: list[str], known: dict[str, Fingerprint]) -> dict[str, Fingerprint]:
    """Fingerprint the files and their write-ahead logs, hashing only those that may have changed since `known`."""
    stamps = {}
    for name in (file + suffix for file in files for suffix in ("", "-wal", ".wal")):
        try:
            size, _, changed, _ = now = file_signature(root / name)
            if (old := known.get(name)) and old.settled and old.status == now:
                stamps[name] = old
            elif size or not name.endswith("wal"):
                settled = time_ns() - changed > _COARSEST_CLOCK_NS
                stamps[name] = Fingerprint(now, file_digest(root / name), settled)
        except FileNotFoundError:
            continue
    return stamps


def same_content(one: dict[str, Fingerprint], other: dict[str, Fingerprint]) -> bool:
    """Return whether two sets of fingerprints have the same files with the same content."""
    return one.keys() == other.keys() and all(one[name].digest == other[name].digest for name in one)


def is_untouched(before: dict[str, Fingerprint], after: dict[str, Fingerprint]) -> bool:
    """Return whether the files were not written at all in between.

    A rewrite with equal content is briefly incomplete.
    """
    return same_content(before, after) and all(before[name].status == after[name].status for name in before)
