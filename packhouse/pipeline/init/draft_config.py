"""From the place that the user names to the file that is written."""

import glob
import os
import shlex
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from pydantic import ValidationError

from packhouse.config.loader import FILE
from packhouse.config.schema import Config
from packhouse.core.files import atomic_replace
from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.documents.file_listing import SUFFIXES, abbreviate_names
from packhouse.pipeline.init import database_catalog, document_collections, find_tables, yaml_writer
from packhouse.pipeline.init.draft_types import Draft, FormatHints, FoundTable, remarks
from packhouse.pipeline.init.mapping import Mapper
from packhouse.pipeline.init.naming import UniqueNames, is_usable_in_config, without_shared_words
from packhouse.pipeline.init.table_profiler import TableProfiler
from packhouse.pipeline.init.trial_landing import TrialLanding
from packhouse.pipeline.land.land_source import connect
from packhouse.release.plan import LIVE

URL_VARIABLE = "PACKHOUSE_DATABASE_URL"


class DraftResult(msgspec.Struct):
    file: str
    summary: str
    unsure: list[str]
    next: list[str]
    """Shell commands."""


def draft_config(place: str, root: Path | None, hints: FormatHints) -> DraftResult:
    """Write `packhouse.yml` in `root`, or else beside the data."""
    _check(hints)
    is_server = "://" in place
    path = Path() if is_server else Path(place).expanduser()
    if not path.exists():
        # What was meant as a connection string may hold a password.
        shown = "of that name" if "=" in place or "@" in place else place
        raise ConfigError(f"There is no folder or file {shown}. Name one, or a URL such as postgresql://host/shop.")
    folder = path if path.is_dir() else path.parent
    root = root or folder
    if os.path.lexists(root / FILE):
        raise ConfigError(f"{root / FILE} exists, and is never overwritten. Move it away, or pass -w with a new DIR.")
    commands = []
    if is_server:
        found = _survey(Path(), list(database_catalog.tables_on_server(place)), hints)[0]
        commands = _hide_url(found, place)
    else:
        files = find_tables.files_below(folder) if path.is_dir() else [path.name]
        found, read = _from_files(folder.resolve(), files, hints)
        if path.is_dir():
            files += [FILE] if root.resolve() == folder.resolve() else []
            document_collections.add_collections(found, folder, files, read, hints.encoding)
        _rebase(found, folder.resolve(), root.resolve())
    parts = {name: getattr(found, name) for name in yaml_writer.SECTIONS}
    unsure = [yaml_writer.printable(doubt) for entries in parts.values() for entry in entries for doubt in entry.doubts]
    counts = {name: sum(entry.is_used for entry in entries) for name, entries in parts.items()}
    if not counts["entities"] and not counts["documents"]:
        raise DataError("\n".join(["No table or document could be read, so nothing was written.", *unsure]))
    if (counts["events"] or found.has_times) and not hints.timezone:
        unsure.append(doubt := "Times with no offset are taken as UTC. If they are local times, set `timezone`.")
        found.sources[:0] = remarks(doubt)
    name = root.resolve().name
    _create(
        root / FILE,
        yaml_writer.render(found, name if name and is_usable_in_config(name) else "packhouse", hints.timezone),
    )
    summary = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
    return DraftResult(str(root / FILE), summary, unsure, commands + _commands(found, root))


def _check(hints: FormatHints) -> None:
    source = {"path": ".", "encoding": hints.encoding or "utf-8"}
    try:
        given = {"access": {"default": "everyone"}, "timezone": hints.timezone or "UTC", "sources": {"any": source}}
        Config.model_validate(given)
    except ValidationError as invalid:
        raise ConfigError("\n".join(f"--{one['loc'][-1]}: {one['msg']}" for one in invalid.errors())) from None


def _from_files(folder: Path, files: list[str], hints: FormatHints) -> tuple[Draft, set[str]]:
    problems: list[str] = []
    kinds = find_tables.file_formats(folder, files, problems)
    with database_catalog.removing_sqlite_side_files(
        [folder / file for file, kind in kinds.items() if kind == "sqlite"]
    ):
        found, read = _survey(folder, find_tables.tables_in(folder, kinds, problems), hints)
    unknown = [file for file in files if file not in kinds and Path(file).suffix.lower() not in SUFFIXES]
    if unknown := [file for file in unknown if not file.endswith(("-wal", "-shm", ".wal", FILE))]:
        problems.append(f"Neither tables nor documents that Packhouse reads: {abbreviate_names(unknown, most=10)}.")
    found.sources += remarks(*problems)
    return found, read


def _survey(folder: Path, tables: list[FoundTable], hints: FormatHints) -> tuple[Draft, set[str]]:
    """Also gives the files that were read as tables."""
    with TemporaryDirectory(prefix="packhouse-") as scratch, connect(Path(scratch), "UTC") as db:
        names, data = UniqueNames(LIVE), TableProfiler(db)
        trials = TrialLanding(data, folder, Path(scratch), hints, names)
        tables, unused = find_tables.split_usable_tables(tables)
        for table, title in zip(tables, without_shared_words([table.title for table in tables]), strict=True):
            trials.add(replace(table, title=title))
        found = Draft(trials.sources)
        Mapper(data, found, names, trials).run()
        found.sources += remarks(*unused)
    return found, {file for one in data.tables for file in one.found.parts or [one.found.settings.get("path", "")]}


def _hide_url(found: Draft, url: str) -> list[str]:
    """The whole URL stays in the environment, since its query may hold a password too."""
    variable = next((name for name, value in sorted(os.environ.items()) if value == url and name != "_"), None)
    for entry in found.sources:
        if entry.settings and "url" in entry.settings:
            entry.settings["url"] = f"${{{variable or URL_VARIABLE}}}"
    return [] if variable else [f"export {URL_VARIABLE}='...'  # the URL that you gave, with its password"]


def _rebase(found: Draft, folder: Path, root: Path) -> None:
    base = folder.relative_to(root) if folder.is_relative_to(root) else folder
    if not is_usable_in_config(str(base)):
        raise ConfigError(f"{FILE} cannot spell the name of {yaml_writer.printable(str(base))}. Rename it.")
    for entries, key in (*((found.sources, key) for key in ("path", "delta", "iceberg")), (found.documents, "path")):
        for settings in (entry.settings for entry in entries if entry.settings and key in entry.settings):
            is_glob = entries is found.sources and not (folder / settings[key]).exists()
            path = Path(glob.escape(str(base)) if is_glob else base, settings[key]).as_posix()
            settings[key] = f"./{path}" if path.startswith("~") else path


def _create(path: Path, text: str) -> None:
    try:
        with atomic_replace(path) as draft:
            draft.write_text(text, encoding="utf-8")
            path.touch(exist_ok=False)  # in case one was made while the data was read
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Pass -w with another DIR.") from None


def _commands(found: Draft, root: Path) -> list[str]:
    where = [] if root.resolve() == Path.cwd() else ["-w", str(root)]
    asking = ["pack", found.example] if found.example else ["search", found.topic or "your question"]
    calls = (["build", *where], [*asking, *where, "--claim", f"roles={yaml_writer.ROLE}"])
    return [shlex.join(["packhouse", *call]) for call in calls]
