"""Finding a source's files, and telling whether they have changed, mostly without reading them."""

import glob
import os
from pathlib import Path
from time import time_ns

import msgspec

from packhouse.errors import ConfigError, suggest
from packhouse.files import file_digest, stamp

_COARSEST_CLOCK_NS = 2_000_000_000


class Stamp(msgspec.Struct, frozen=True):
    status: tuple[int, int, int, int]
    digest: str
    settled: bool
    """Whether the file was so old when it was hashed that any later edit must show in its status."""


def find(root: Path, name: str, pattern: str) -> list[str]:
    """The files that a source's `path` names, in order, each relative to the workspace if `path` is."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 - a glob is not a path
    if (root / pattern).is_file():
        return [pattern]
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern
    # Office keeps a lock file called ~$name beside an open workbook.
    if files := sorted(file for file in matches if (root / file).is_file() and not Path(file).name.startswith("~$")):
        return files
    path = root / pattern
    if path.is_dir():
        raise ConfigError(f"sources.{name}.path: {pattern} is a folder. Name its files, as in {Path(pattern)}/*.csv.")
    near = suggest(path.name, (file.name for file in path.parent.glob("*")))
    hint = near if near.endswith("?") else "A relative path starts at the workspace, and a variable is ${NAME}."
    hint = "Write / between folders." if "\\" in pattern else hint
    raise ConfigError(f"sources.{name}.path: no file matches {pattern}. {hint}")


def take(root: Path, files: list[str], known: dict[str, Stamp]) -> dict[str, Stamp]:
    """Stamp the files and the write-ahead logs beside them, hashing only those that `known` cannot vouch for."""
    stamps = {}
    for name in (file + suffix for file in files for suffix in ("", "-wal", ".wal")):
        try:
            size, _, changed, _ = now = stamp(root / name)
            if (old := known.get(name)) and old.settled and old.status == now:
                stamps[name] = old
            elif size or not name.endswith("wal"):
                settled = time_ns() - changed > _COARSEST_CLOCK_NS
                stamps[name] = Stamp(now, file_digest(root / name), settled)
        except FileNotFoundError:
            continue
    return stamps


def same_content(one: dict[str, Stamp], other: dict[str, Stamp]) -> bool:
    return one.keys() == other.keys() and all(one[name].digest == other[name].digest for name in one)


def untouched(before: dict[str, Stamp], after: dict[str, Stamp]) -> bool:
    """Equal content is not enough: an export that writes the same bytes again is half written in between."""
    return same_content(before, after) and all(before[name].status == after[name].status for name in before)
