"""Finds the tables at an fsspec address. Plain files are copied to a scratch folder, and then read like local ones."""

import glob
from pathlib import Path
from typing import Any

from packhouse.config.sources import has_credentials
from packhouse.errors import ConfigError
from packhouse.pipeline.documents.file_listing import abbreviate_names, is_system_file
from packhouse.pipeline.init.draft_types import Draft, FoundTable
from packhouse.pipeline.init.find_tables import MAX_FILES
from packhouse.pipeline.land import lake_tables
from packhouse.pipeline.land.file_formats import has_table_suffix
from packhouse.pipeline.land.remote_files import RemoteFiles, local_path

_MAX_BYTES = 5 * 10**9


def is_address(place: str) -> bool:
    """Tell an address of files from a database URL."""
    from fsspec import available_protocols

    return "://" in place and place.partition("://")[0] in available_protocols()


def fetch_tables(
    address: str, options: dict[str, Any], folder: Path, problems: list[str]
) -> tuple[str, list[FoundTable]]:
    """Copy the address's plain table files into `folder`. Return the address of their folder, and its lake tables."""
    if has_credentials(address):
        raise ConfigError("An address is written to the file, so give its password or its query with --option.")
    if glob.has_magic(address) or "::" in address:
        raise ConfigError(f"{address}: name one folder or file, with no wildcard or `::`.")
    remote, base = RemoteFiles(address, options, "init"), address.rstrip("/")
    listing = remote.matches() if has_table_suffix(Path(base)) and base.count("/") > 2 else remote.all_below()
    base = base.rpartition("/")[0] if base in listing else base
    files = {name.removeprefix(f"{base}/"): details for name, details in listing.items()}
    if not files:
        raise ConfigError(f"There are no files at {address}. Check the address and the options.")
    tables, lakes = [], lake_tables.tables_among(files)
    for within, kind in sorted(lakes.items()):
        location = f"{base}/{within}".rstrip("/")
        if key := lake_tables.SOURCE_KEYS.get(kind):
            tables.append(FoundTable(location.rpartition("/")[2], {key: location, "options": options}))
        else:
            problems.append(lake_tables.left_out_message(kind, location))
    plain = [name for name in files if not name.startswith(tuple(lakes)) and not _is_hidden(name)]
    if others := [name for name in plain if not has_table_suffix(Path(name))]:
        problems.append(f"Only tables are read from an address, so not: {abbreviate_names(others, most=10)}.")
    wanted = {local_path(folder, name): files[name] for name in plain if has_table_suffix(Path(name))}
    if len(wanted) > MAX_FILES or sum(details.get("size") or 0 for details in wanted.values()) > _MAX_BYTES:
        raise ConfigError(f"{address} holds over {MAX_FILES:,} files or 5 GB to download. Name a folder below it.")
    remote.refuse_table_files(details["name"] for details in wanted.values())
    remote.fetch(wanted)
    return base, tables


def point_at_address(found: Draft, base: str, options: dict[str, Any]) -> None:
    """Make the drafted sources read the address in place of the copies, with the options as they are to be written."""
    for settings in (entry.settings for entry in found.sources if entry.settings):
        if "path" in settings:
            settings["path"] = f"{base}/{settings['path']}"
        settings.pop("options", None)
        if options and settings.keys() & {"path", "delta", "iceberg"}:
            settings["options"] = options


def _is_hidden(name: str) -> bool:
    return any(map(is_system_file, name.split("/")))
