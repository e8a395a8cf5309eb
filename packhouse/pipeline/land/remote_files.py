"""Keeps a local copy of the files at an fsspec address, and fetches only those that have changed."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path, PurePosixPath
from time import time
from typing import Any

from packhouse.core.files import digest, file_digest, load_cached, save_cached
from packhouse.errors import ConfigError, DataError, PackhouseError
from packhouse.integrations.object_storage.file_system import open_file_system, without_secrets
from packhouse.pipeline.land import lake_tables
from packhouse.pipeline.land.job import LandJob

log = logging.getLogger(__name__)
_AT_ONCE = 8
_CONTENT_TAGS = ("ETag", "etag", "md5Hash", "generation", "Content-MD5", "CRC")
_TIMES = ("LastModified", "last_modified", "Last-Modified", "mtime", "updated")
_COARSEST_CLOCK_SECONDS = 2
_PARTITION = re.compile(r".*=.*|[\d-]+")
Listing = dict[str, dict[str, Any]]
"""By each object's address, what the file system says about it."""


class RemoteFiles:
    """The files at an address. `where` is the setting that gave the address, with which messages start."""

    def __init__(self, address: str, options: dict[str, Any], where: str) -> None:
        self._address, self._options, self._where = address, options, where
        with self.explained():
            try:
                self.system, self.path = open_file_system(address, options, f"{where.rpartition('.')[0]}.options")
            except (ImportError, ValueError) as error:
                advice = " Install Packhouse with its `s3` extra." if address.startswith("s3") else ""
                raise ConfigError(f"{where}: {without_secrets(str(error), options).rstrip('.')}.{advice}") from None
        self._fixed = self.path.split("/")[: _first_wildcard(self.path)]
        own = address.partition("::")[0].rstrip("/")
        self._prefix = own.split("/")[: _first_wildcard(own)]

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a driver's error into one that names the setting and no credential. Each driver has its own kinds."""
        try:
            yield
        except PackhouseError:
            raise
        except Exception as error:
            said = without_secrets(f"{type(error).__name__}: {error}", self._options).partition("\n")[0].rstrip(".")
            raise PackhouseError(
                f"{self._where}: {self._address} cannot be read: {said}. Check the address and its options."
            ) from None

    def matches(self) -> Listing:
        """List the data files that the address names, as one file or as a glob."""
        with self.explained():
            if glob.has_magic(self.path):
                return self._listing(self.system.glob(self.path, detail=True))
            if (found := self.system.info(self.path))["type"] == "file":
                return {self._address.partition("::")[0]: found | {"name": self.path}}
        self.refuse_table_files([f"{self.path.rstrip('/')}/any.parquet"])
        raise ConfigError(f"{self._where}: {self._address} is a folder. Name its files, as in FOLDER/*.csv.")

    def all_below(self) -> Listing:
        """List every file below the address."""
        with self.explained():
            return self._listing(self.system.find(self.path, detail=True))

    def _listing(self, found: Listing) -> Listing:
        listing = {}
        for path, details in sorted(found.items()):
            matched = path.split("/")[len(self._fixed) :]
            if details["type"] == "file" and not path.endswith("/") and lake_tables.holds_data(Path(*matched)):
                listing["/".join([*self._prefix, *matched])] = details | {"name": path}
        return listing

    def refuse_table_files(self, paths: Iterable[str]) -> None:
        """Refuse data files that belong to a lake table, whichever of its folders the glob starts in."""
        if self._address.startswith("http") or "::" in self._address:  # a web server may answer for any folder
            return
        data = {PurePosixPath(path).parent for path in paths if lake_tables.may_be_in_table(Path(path))}
        folders = {above for own in data for above in (own, *own.parents) if above.name}
        scheme_and_host = "/".join(self._prefix).removesuffix("/".join(self._fixed))
        with self.explained():
            for folder in sorted(one for one in folders if not _PARTITION.fullmatch(one.name)):
                for kind, mark in lake_tables.MARKS.items():
                    with suppress(PermissionError):  # a login may be limited to the folders below
                        if self.system.glob(f"{glob.escape(str(folder))}/{mark}"):
                            raise lake_tables.refusal(self._where, kind, f"{scheme_and_host}{folder}")

    def fetch(self, wanted: dict[Path, dict[str, Any]]) -> None:
        """Download each listed object to its local path."""
        with self.explained(), ThreadPoolExecutor(_AT_ONCE if self.system.async_impl else 1) as pool:
            list(pool.map(self._fetch_one, wanted, wanted.values()))

    def _fetch_one(self, copy: Path, details: dict[str, Any]) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft = copy.with_name(f".{digest(copy.name)}.draft")
        try:
            self.system.get_file(details["name"], str(draft))
            if not (copy.is_file() and file_digest(copy) == file_digest(draft)):
                draft.replace(copy)
        finally:
            draft.unlink(missing_ok=True)
        if (modified := modified_at(details)) and abs(copy.stat().st_mtime - modified) > 0.001:
            os.utime(copy, (modified, modified))  # freshness goes by it


def copy_source_files(job: LandJob) -> list[str]:
    """Update the copy of a source's files, and return their addresses. Each is also the copy's path in `job.root`."""
    assert job.source.path
    remote = RemoteFiles(job.source.path, job.source.options, job.setting("path"))
    if not (listing := remote.matches()):
        raise ConfigError(f"{job.setting('path')}: no file matches {job.source.path}. Check the address.")
    remote.refuse_table_files(details["name"] for details in listing.values())
    copies = {address: local_path(job.root, address) for address in listing}
    index = job.root / "versions.json"
    known = load_cached(index, dict[str, str]) or {}
    versions = {address: _version(details) for address, details in listing.items()}
    stale = [one for one in listing if not (versions[one] and versions[one] == known.get(one) and copies[one].exists())]
    for address in known.keys() - listing.keys():
        local_path(job.root, address).unlink(missing_ok=True)
    if stale:
        log.info("Fetching %s of the %s files of %s", f"{len(stale):,}", f"{len(listing):,}", job.name)
        save_cached(index, versions | dict.fromkeys(stale, ""))  # in case the download is interrupted
        remote.fetch({copies[address]: listing[address] for address in stale})
    if stale or versions != known:
        save_cached(index, versions)
    return list(listing)


def local_path(folder: Path, name: str) -> Path:
    """Return where in `folder` an object's copy goes. Its name must not lead anywhere else."""
    if not {"", ".", ".."}.isdisjoint(name.split("://", 1)[-1].removeprefix("/" * ("://" in name)).split("/")):
        raise DataError(f"The object {name!r} has a name with `..`, `.` or `//`, which no file can have. Rename it.")
    return folder / name


def _first_wildcard(path: str) -> int:
    parts = path.split("/")
    return next((index for index, part in enumerate(parts) if glob.has_magic(part)), len(parts))


def _version(details: dict[str, Any]) -> str:
    """Return a text that changes whenever the object does, or an empty one if the file system gives no such sign."""
    tags, modified = [str(details[key]) for key in _CONTENT_TAGS if details.get(key)], modified_at(details)
    is_settled = modified and time() - modified > _COARSEST_CLOCK_SECONDS
    return repr([details.get("size"), modified, tags]) if tags or is_settled else ""


def modified_at(details: dict[str, Any]) -> float | None:
    """Return when a listed object last changed, in seconds since 1970, if its file system says."""
    given = next((details[key] for key in _TIMES if details.get(key)), None)
    if isinstance(given, str):
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError):
                return parse(given).timestamp()
    return given.timestamp() if isinstance(given, datetime) else given if isinstance(given, int | float) else None
