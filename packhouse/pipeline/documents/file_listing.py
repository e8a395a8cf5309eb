"""Finds the files of a collection, and reads the id and date from a file's name."""

import os
import re
import unicodedata
from datetime import date
from fnmatch import fnmatchcase
from glob import has_magic, iglob
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packhouse.config import Workspace
from packhouse.core.files import file_signature
from packhouse.errors import DataError

TEXT_SUFFIXES = {".md", ".markdown", ".mdx", ".txt", ".html", ".htm"}
"""The files that a collection's `encoding` applies to."""
SUFFIXES = TEXT_SUFFIXES | {".pdf", ".docx", ".pptx", ".eml"}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "node_modules", "__pycache__"}
_DATE = re.compile(
    r"[ _(（\[-]{0,3}(?<![0-9])((?:19|20)[0-9]{2})(?:[-_.年]([0-9]{1,2})[-_.月]([0-9]{1,2})日?|([0-9]{2})([0-9]{2}))"
    r"(?![0-9])[)）\]]?"
)


class DocumentFile(NamedTuple):
    """One file of a collection."""

    name: str
    """The path below the collection's folder."""
    path: str
    stamp: tuple[int, ...]


def list_files(workspace: Workspace, collection: str) -> tuple[list[DocumentFile], list[str]]:
    """Return the files to read, and warnings about those that are skipped."""
    settings, where = workspace.config.documents[collection], f"documents.{collection}"
    root, chosen = _root(workspace.root, Path(settings.path or "").expanduser())
    if not root.is_dir() or chosen == set():
        raise DataError(f"{where}: no folder or file matches {workspace.root / str(settings.path)}. Correct `path`.")
    if ".packhouse" in root.parts:
        raise DataError(f"{where}: {root} holds Packhouse's own state. Point `path` at your documents.")

    files, unread, links, unused = [], [], [], set(settings.exclude)
    folders = [(root, "", frozenset([root]))]
    while folders:
        folder, prefix, above = folders.pop()
        try:
            for path in folder.iterdir():
                name = prefix + _spelled(path.name)
                globs = {glob for glob in settings.exclude if _matches(name, glob)}
                unused -= globs
                if globs or is_system_file(path.name) or (chosen and Path(name) not in chosen):
                    continue
                target = Path(os.path.realpath(path)) if path.is_symlink() else path
                if target is not path and not _is_inside(target, root, above):
                    links.append(name)
                elif target.is_dir():
                    folders.append((target, name + "/", above | {target}))
                elif path.suffix.lower() in SUFFIXES and target.is_file():
                    files.append(DocumentFile(name, str(target), file_signature(target)))
                else:
                    unread.append(name)
        except OSError as error:
            raise DataError(f"{where}: cannot read {error.filename}: {error.strerror}. Fix or `exclude` it.") from None

    notes = {
        "not read, as only Markdown, text, HTML, PDF, DOCX, PPTX and EML are. Convert or `exclude`": unread,
        "not followed, as these links lead to nothing new inside the folder. Copy the files in, or `exclude`": links,
        "no file matches `exclude`. Correct or remove": list(unused),
    }
    return sorted(files), [f"{where}: {note}: {abbreviate_names(names)}" for note, names in notes.items() if names]


def _root(workspace: Path, path: Path) -> tuple[Path, set[Path] | None]:
    """Return the folder that ids are relative to.

    For a file or a glob, also return its matches and their parent folders.
    """
    whole = workspace / path
    if whole.is_dir():
        return whole.resolve(), None
    if whole.is_file():
        return whole.parent.resolve(), {Path(_spelled(whole.name))}
    fixed = len(list(takewhile(lambda part: not has_magic(part), path.parts[:-1])))
    root = workspace.joinpath(*path.parts[:fixed]).resolve()
    found = (Path(_spelled(name)) for name in iglob(str(Path(*path.parts[fixed:])), root_dir=root, recursive=True))  # noqa: PTH207 - as Land does
    return root, {step for name in found for step in (name, *name.parents)}


def _spelled(name: str) -> str:
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def is_system_file(name: str) -> bool:
    """Return whether a file is hidden, an Office lock file, or clutter from the operating system."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def abbreviate_names(names: list[str], between: str = ", ", most: int = 50) -> str:
    """Join the first few names for a message, and say how many more there are."""
    return between.join(sorted(names)[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def id_and_date(name: str) -> tuple[str, str]:
    """Split `laws/公司法(2023-12-29).md` into `laws/公司法` and `2023-12-29`. A name with no date gives ''."""
    path = PurePosixPath(name)
    dates = list(_DATE.finditer(path.stem))
    if not dates:
        return str(path.with_suffix("")), ""
    try:
        day = date(*(int(part) for part in dates[-1].groups() if part))
    except ValueError:
        raise DataError("the date in its name does not exist. Write year, month and day, as in 2025-01-31.") from None
    stem = (path.stem[: dates[-1].start()] + path.stem[dates[-1].end() :]).strip(" _-")
    return str(path.parent / stem), day.isoformat()


def _is_inside(target: Path, root: Path, above: frozenset[Path]) -> bool:
    return target.is_relative_to(root) and target.exists() and target not in above and ".packhouse" not in target.parts


def _matches(name: str, glob: str) -> bool:
    """Match a path against a glob, ignoring case. As in .gitignore, a glob with no slash matches at any depth."""
    glob, name = unicodedata.normalize("NFC", glob).replace("\\", "/").rstrip("/").lower(), name.lower()
    names = [name] if "/" in glob else [name, name.rpartition("/")[2]]
    glob = glob.removeprefix("./").lstrip("/")
    return any(one == glob or fnmatchcase(one, glob) or fnmatchcase(one, glob.replace("**/", "")) for one in names)
