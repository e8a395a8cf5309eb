"""Finding the files of a folder that may hold tables."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from packhouse.config.sources import Source
from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.documents.file_listing import SUFFIXES, abbreviate_names, is_system_file
from packhouse.pipeline.init import database_catalog
from packhouse.pipeline.init.draft_types import FoundTable
from packhouse.pipeline.init.naming import is_usable_in_config, unusable_name_message
from packhouse.pipeline.land import file_fingerprints, lake_tables
from packhouse.pipeline.land.file_formats import format_of
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.readers import json

MAX_FILES = 100_000
_NO_DATA = re.compile(
    r"django_\w+|alembic_version|(_prisma|schema|knex)_migrations\w*|migrations|flyway_schema_history|ar_internal_metadata"
    r"|__efmigrationshistory|databasechangelog\w*|read[ _]?me|instructions|cover|(填[写表]|使用)?说明|封面",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]+(?:[-_.][0-9]+)*")


def files_below(folder: Path) -> list[str]:
    """A lake table is listed as its folder, with a slash at the end, in place of its files."""
    files: list[str] = []
    for parent, folders, names in os.walk(folder):
        if lake_tables.format_of(Path(parent)):
            folders.clear()
            files.append(f"{Path(parent).relative_to(folder).as_posix()}/")
            continue
        folders[:] = [
            name for name in folders if not (is_system_file(name) or Path(parent, name, "pyvenv.cfg").exists())
        ]
        paths = (Path(parent, name) for name in names if not is_system_file(name))
        relative = (path.relative_to(folder) for path in paths if path.is_file())
        files += [path.as_posix() for path in relative if lake_tables.holds_data(path)]
        if len(files) > MAX_FILES:
            raise ConfigError(f"{folder} holds over {MAX_FILES:,} files. Name the folder that holds only the data.")
    return sorted(files)


def file_formats(folder: Path, files: list[str], problems: list[str]) -> dict[str, str]:
    """The files that Land can read, each with its format."""
    kinds = {}
    for file in files:
        suffix = Path(file).suffix.lower()
        try:
            if file.endswith("/"):
                kind = lake_tables.format_of(folder / file)
            else:
                kind = None if suffix in SUFFIXES - {".txt"} else format_of(folder / file)
            if kind == "delimited" and suffix in ("", ".txt") and not _has_even_lines(folder / file):
                continue
        except OSError as error:
            problems.append(f"{file} is left out: {error.strerror}.")
            continue
        if kind and not is_usable_in_config(file):
            problems.append(unusable_name_message(file))
        elif kind:
            kinds[file] = kind
    return kinds


def _has_even_lines(path: Path) -> bool:
    """Spares landing every text document to learn that it is no table."""
    with path.open("rb") as file:
        lines = [re.sub(rb'"[^"]*"', b"", line) for line in file.read(65_536).splitlines()[:3]]
    counts = ({line.count(mark) for line in lines} for mark in (b",", b";", b"\t", b"|"))
    return len(lines) > 1 and any(len(found) == 1 and found != {0} for found in counts)


def tables_in(folder: Path, kinds: dict[str, str], problems: list[str]) -> list[FoundTable]:
    tables: list[FoundTable] = []
    series = defaultdict(list)
    for file, kind in kinds.items():
        if key := lake_tables.SOURCE_KEYS.get(kind):
            tables.append(FoundTable((folder / file).resolve().name, {key: file.removesuffix("/")}))
        elif file.endswith("/"):
            problems.append(lake_tables.left_out_message(kind, file))
        elif kind in ("sqlite", "duckdb", "workbook"):
            try:
                tables += database_catalog.tables_in_file(folder, file, kind)
            except DataError as error:
                problems.append(str(error))
        else:
            series[_SERIAL.sub("*", re.sub(r"(?<==)[^/]+(?=/)", "*", glob.escape(file)))].append(file)
    for pattern, files in series.items():
        is_whole = len(files) > 1 and file_fingerprints.glob_data_files(folder, pattern) == files
        if (is_whole and "**" not in pattern) or (len(files) == 1 and "=*/" in pattern):
            parts = sorted(files, key=lambda file: (folder / file).stat().st_size)
            prose = _of_one_file(files[0]).may_be_prose
            whole = FoundTable(_title(pattern) or folder.name, {"path": pattern}, parts=parts, may_be_prose=prose)
            tables += _lists_in(folder, files[0], whole)
        else:
            tables += (table for file in files for table in _lists_in(folder, file, _of_one_file(file)))
    return tables


def _lists_in(folder: Path, file: str, found: FoundTable) -> list[FoundTable]:
    """A JSON file may keep its rows under a key, or several tables under several."""
    job = LandJob(found.title, Source(path=file), folder, "UTC")
    try:
        keys = json.table_keys(job, file) if ".json" in Path(file.lower()).suffixes else []
    except DataError:  # landing it will say so
        keys = []
    titles = {key: key if len(keys) > 1 else found.title for key in keys}
    return [replace(found, title=titles[key], settings=found.settings | {"table": key}) for key in keys] or [found]


def as_part_of_series(series: FoundTable, file: str) -> FoundTable:
    part = _of_one_file(file)
    part.settings |= {"table": series.settings["table"]} if "table" in series.settings else {}
    return part


def _of_one_file(file: str) -> FoundTable:
    path = Path(file)
    title = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return FoundTable(title, {"path": file}, may_be_prose=path.suffix.lower() in ("", ".txt"))


def split_usable_tables(tables: list[FoundTable], with_views: bool) -> tuple[list[FoundTable], list[str]]:
    """The tables that are worth mapping, and why the others are not."""
    views = [table for table in tables if table.is_view and not with_views]
    internal = [table for table in tables if "table" in table.settings and _NO_DATA.fullmatch(table.title)]
    reasons = {
        "views, which may repeat the tables (`init --views` reads them)": views,
        "a program's own records, or notes": internal,
    }
    kept = [table for table in tables if table not in views and table not in internal]
    said = [
        f"Left out, as {why}: {abbreviate_names([one.title for one in left])}." for why, left in reasons.items() if left
    ]
    return (kept, said) if kept else (tables, [])


def _title(pattern: str) -> str:
    """The last part of a glob that says what its files hold."""
    names = (part.partition(".")[0].replace("*", "").strip("-_ ") for part in reversed(pattern.split("/")))
    return next((name for name in names if name and not re.fullmatch(r".*=|(part|data|chunk)([-_]+c?)?", name)), "")
