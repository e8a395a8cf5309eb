"""The collections of documents in a folder: one for each folder at its top, and one for the files beside them."""

import glob
import logging
import os
import re
from collections import defaultdict
from datetime import UTC
from itertools import chain
from pathlib import Path, PurePosixPath

from packhouse.errors import DataError
from packhouse.pipeline.documents.file_listing import SUFFIXES, TEXT_SUFFIXES, abbreviate_names, id_and_date
from packhouse.pipeline.documents.read_file import MAX_FILE_BYTES, check_size, read
from packhouse.pipeline.init.draft_types import Draft, DraftEntry, remarks
from packhouse.pipeline.init.naming import UniqueNames, is_usable_in_config, unusable_name_message

log = logging.getLogger(__name__)
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying|notice|changelog|requirements)\.\w+", re.IGNORECASE)


def add_collections(draft: Draft, folder: Path, files: list[str], tables: set[str], encoding: str | None) -> None:
    names, groups = UniqueNames(*(entry.name for entry in draft.documents)), defaultdict(list)
    for file in files:
        top, _, rest = file.partition("/")
        groups[top if rest else "."].append(rest or top)
    for top, inside in groups.items():
        found = [file for file in inside if _is_wanted(PurePosixPath(top, file).as_posix(), tables)]
        if not found:
            continue
        if not is_usable_in_config(top):
            draft.documents += remarks(unusable_name_message(top))
            continue
        name, settings = names.take("documents" if top == "." else top, "documents"), dict[str, object](path=top)
        if encoding and _needs_encoding([folder / top / file for file in found]):
            settings["encoding"] = encoding
        if _has_editions(found):
            settings["dated"] = True
        log.info("Reading %s: %d files", name, len(found))
        titles, unread = _try(folder / top, found, str(settings.get("encoding", "utf-8")))
        draft.topic = draft.topic or next(filter(str.isprintable, filter(None, titles)), "")
        skipped = {_glob(file) for file in chain({*inside} - {*found}, *unread.values())}
        if top == ".":
            folders = (path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
            skipped |= {f"/{_escaped(name)}" for name in folders}
        if skipped:
            settings["exclude"] = sorted(skipped)
        doubts = [f"{name} excludes {abbreviate_names(files)}: {cause}" for cause, files in unread.items()]
        draft.documents.append(DraftEntry(name, settings, doubts, active=bool(titles)))


def _is_wanted(file: str, tables: set[str]) -> bool:
    return Path(file).suffix.lower() in SUFFIXES and file not in tables and not _ABOUT_THE_FOLDER.fullmatch(file)


def _try(folder: Path, files: list[str], encoding: str) -> tuple[list[str], dict[str, list[str]]]:
    """The titles of the files that a build can read, and the others by what is wrong with them."""
    titles, unread = [], defaultdict(list)
    for file in files:
        try:
            check_size((path := folder / file).stat().st_size)
            titles.append(read(path, path.suffix.lower(), encoding, (), UTC, str).title)
        except (DataError, OSError) as error:
            unread[str(error)].append(file)
    return titles, unread


def _needs_encoding(paths: list[Path]) -> bool:
    """One encoding holds for the whole collection, and would garble a file that is UTF-8."""
    texts = (path for path in paths if path.suffix.lower() in TEXT_SUFFIXES and os.access(path, os.R_OK))
    contents = (path.read_text("utf-8", "replace") for path in texts if path.stat().st_size <= MAX_FILE_BYTES)
    return {"\ufffd" in content for content in contents if not content.isascii()} == {True}


def _has_editions(files: list[str]) -> bool:
    """Whether some files differ only by the dates in their names, and are too few to be minutes or reports."""
    try:
        editions = [id_and_date(file) for file in files]
    except DataError:
        return False
    return len(files) / 2 < len({name for name, _ in editions}) < len(set(editions)) == len(files)


def _glob(file: str) -> str:
    suffix = Path(file).suffix.lower()
    return f"*{_escaped(suffix)}" if suffix and suffix not in SUFFIXES else f"/{_escaped(file)}"


def _escaped(name: str) -> str:
    return re.sub(r"[\ud800-\udfff]+", "*", glob.escape(name).replace("$", "[$]"))
