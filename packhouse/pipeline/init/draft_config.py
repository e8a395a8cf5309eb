"""From the place that the user names to the file that is written."""

import glob
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from pydantic import ValidationError

from packhouse.config.loader import FILE
from packhouse.config.schema import Config
from packhouse.core.files import atomic_replace
from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.documents.file_listing import SUFFIXES, abbreviate_names
from packhouse.pipeline.init import (
    database_catalog,
    dbt_manifest,
    dbt_profile,
    document_collections,
    find_tables,
    remote_tables,
    secret_variables,
    yaml_writer,
)
from packhouse.pipeline.init.draft_types import Draft, FormatHints, FoundTable, Selection, remarks
from packhouse.pipeline.init.mapping import Mapper
from packhouse.pipeline.init.naming import UniqueNames, is_usable_in_config, without_shared_words
from packhouse.pipeline.init.table_profiler import TableProfiler
from packhouse.pipeline.init.trial_landing import TrialLanding
from packhouse.pipeline.land.land_source import connect
from packhouse.release.plan import LIVE

_EVERYTHING = Selection()


class DraftResult(msgspec.Struct):
    file: str
    summary: str
    unsure: list[str]
    next: list[str]
    """Shell commands."""


def draft_config(
    place: str | None, root: Path | None, hints: FormatHints, wanted: Selection = _EVERYTHING
) -> DraftResult:
    """Write `packhouse.yml` in `root`, or else beside the data. With no `place`, a dbt project's profile is used."""
    _check(hints)
    declared = dbt_manifest.declared_tables(wanted.dbt, wanted.selectors) if wanted.dbt else None
    place = place or (dbt_profile.database_of(wanted.dbt) if wanted.dbt else str(root or "."))
    is_address = remote_tables.is_address(place)
    is_server = "://" in place and not is_address
    path = Path() if "://" in place else Path(place).expanduser()
    if not path.exists():
        # What was meant as a connection string may hold a password.
        shown = "of that name" if "=" in place or "@" in place else place
        advice = "Run `dbt build` first" if declared else "Name one, or a URL such as postgresql://host/shop"
        raise ConfigError(f"There is no folder or file {shown}. {advice}.")
    folder = path if path.is_dir() else path.parent
    _check_selection(wanted, is_address=is_address, is_database=is_server or path.is_file())
    root = root or (Path() if declared else folder)
    if os.path.lexists(root / FILE):
        raise ConfigError(f"{root / FILE} exists, and is never overwritten. Move it away, or pass -w with a new DIR.")
    commands: list[str] = []
    if declared:
        found = _from_dbt(*declared, place if is_server else path.resolve(), hints)
        _rebase(found, folder.resolve(), root.resolve(), may_go_up=True)
    elif is_server:
        found = _survey(Path(), list(database_catalog.tables_on_server(place, wanted.schemas)), hints, wanted)[0]
    elif is_address:
        options = secret_variables.parse_options(wanted.options)
        found = _from_address(place, options, secret_variables.hide_options(options, commands), hints, wanted)
    else:
        files = find_tables.files_below(folder) if path.is_dir() else [path.name]
        found, read = _from_files(folder.resolve(), files, hints, wanted)
        if path.is_dir():
            files += [FILE] if root.resolve() == folder.resolve() else []
            document_collections.add_collections(found, folder, files, read, hints.encoding)
        _rebase(found, folder.resolve(), root.resolve())
    if is_server:
        commands = secret_variables.hide_url(found, place)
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


def _check_selection(wanted: Selection, *, is_address: bool, is_database: bool) -> None:
    mistakes = {
        "--select chooses among the models of a dbt project, so it needs --dbt.": wanted.selectors and not wanted.dbt,
        "--schema does not apply to --dbt. Choose the models with --select.": wanted.schemas and wanted.dbt,
        "--schema and --dbt need a database: its URL, or its file.": (wanted.schemas or wanted.dbt) and not is_database,
        "--option applies only to an address, such as s3://bucket/folder.": wanted.options and not is_address,
    }
    if mistake := next((message for message, is_made in mistakes.items() if is_made), None):
        raise ConfigError(mistake)


def _from_dbt(tables: list[FoundTable], left_out: list[str], database: str | Path, hints: FormatHints) -> Draft:
    """Draft a project's models, which are on the server at a URL or in a database file."""
    for table in tables:
        table.settings = ({"url": database} if isinstance(database, str) else {"path": database.name}) | table.settings
    if isinstance(database, str):
        database_catalog.require_connection(database)
    found = _survey(Path() if isinstance(database, str) else database.parent, tables, hints, _EVERYTHING)[0]
    found.sources += remarks(*left_out)
    return found


def _from_address(
    address: str, options: dict[str, Any], written: dict[str, Any], hints: FormatHints, wanted: Selection
) -> Draft:
    """Draft the tables at an address. `written` are the options as the file will have them."""
    problems: list[str] = []
    with TemporaryDirectory(prefix="packhouse-") as scratch:
        folder = Path(scratch).resolve() / (Path(address).name.strip(".") or "data")  # it may name a table
        folder.mkdir()
        base, lakes = remote_tables.fetch_tables(address, options, folder, problems)
        found = _from_files(folder, find_tables.files_below(folder), hints, wanted, lakes)[0]
    remote_tables.point_at_address(found, base, written)
    found.sources += remarks(*problems)
    return found


def _from_files(
    folder: Path, files: list[str], hints: FormatHints, wanted: Selection, others: Sequence[FoundTable] = ()
) -> tuple[Draft, set[str]]:
    problems: list[str] = []
    kinds = find_tables.file_formats(folder, files, problems)
    with database_catalog.removing_sqlite_side_files(
        [folder / file for file, kind in kinds.items() if kind == "sqlite"]
    ):
        tables = [*find_tables.tables_in(folder, kinds, problems), *others]
        if wanted.schemas:
            schemas = {table: table.settings.get("table", "").rpartition(".")[0] or "main" for table in tables}
            database_catalog.require_schemas(wanted.schemas, sorted(set(schemas.values())))
            tables = [table for table in tables if schemas[table] in wanted.schemas]
        found, read = _survey(folder, tables, hints, wanted)
    unknown = [file for file in files if file not in kinds and Path(file).suffix.lower() not in SUFFIXES]
    if unknown := [file for file in unknown if not file.endswith(("-wal", "-shm", ".wal", FILE))]:
        problems.append(f"Neither tables nor documents that Packhouse reads: {abbreviate_names(unknown, most=10)}.")
    found.sources += remarks(*problems)
    return found, read


def _survey(folder: Path, tables: list[FoundTable], hints: FormatHints, wanted: Selection) -> tuple[Draft, set[str]]:
    """Also gives the files that were read as tables."""
    with TemporaryDirectory(prefix="packhouse-") as scratch, connect(Path(scratch), "UTC") as db:
        names, data = UniqueNames(LIVE), TableProfiler(db)
        trials = TrialLanding(data, folder, Path(scratch), hints, names)
        tables, unused = find_tables.split_usable_tables(tables, with_views=wanted.views or bool(wanted.schemas))
        for table, title in zip(tables, without_shared_words([table.title for table in tables]), strict=True):
            trials.add(replace(table, title=title))
        found = Draft(trials.sources)
        Mapper(data, found, names, trials).run()
        found.sources += remarks(*unused)
    return found, {file for one in data.tables for file in one.found.parts or [one.found.settings.get("path", "")]}


def _rebase(found: Draft, folder: Path, root: Path, *, may_go_up: bool = False) -> None:
    """Make the draft's paths start at `root`. A dbt project is checked out in many places, so there `..` is used."""
    is_near = folder.is_relative_to(root) or (may_go_up and folder.parts[:2] == root.parts[:2])
    base = Path(os.path.relpath(folder, root)) if is_near else folder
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
