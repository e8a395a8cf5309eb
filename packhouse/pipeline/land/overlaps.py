"""Finds the sources that read the same rows, however they spell the place, so that they can share access rules."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packhouse.core.headers import normalise_header
from packhouse.pipeline.land import file_fingerprints
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource

Places = set[object]
"""What a source reads. Two sources that have one of these in common read the same file, lake table or database."""
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "az": "abfs", "abfss": "abfs", "https": "http", "local": "file"}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def places_of(job: LandJob, files: Iterable[str]) -> Places:
    """Identify what a source has read. `files` are those of `file_fingerprints.source_files`."""
    source = job.source
    if source.url:
        return _database(job)
    if source.python:
        return {source.python}
    if source.delta or source.iceberg:
        table_ids = {(job.root / file).read_text().partition(" ")[0] for file in files}  # a version starts with it
        return {*table_ids, *(_address(job.table_location) if source.catalog is None else ())}
    if source.is_remote:
        archive = "".join((source.path or "").partition("::")[1:])
        return {place for file in files for place in _address(file + archive)}
    return {place for file in files for place in _file(job.root / file)}


def with_rule_columns(jobs: Mapping[str, LandJob]) -> dict[str, LandJob]:
    """Have each source also land the columns that fill the rules of the sources that may read the same rows.

    Remote files are not listed yet, so their addresses are compared. If that misses an overlap, `overlapping` still
    finds it, and the build stops for want of the column.
    """
    places = {
        name: places_of(job, file_fingerprints.source_files(job) if job.source.path else ())
        for name, job in jobs.items()
        if not _needs_listing(job)
    }

    def may_overlap(one: LandJob, other: LandJob) -> bool:
        if one.name in places and other.name in places:
            return not places[one.name].isdisjoint(places[other.name])
        if not (one.source.location and other.source.location):
            return False
        first, second = _pattern(one), _pattern(other)
        return first == second or fnmatchcase(first, second) or fnmatchcase(second, first)

    in_rules = {
        name: {normalise_header(use.column) for use in job.uses if use.where.endswith(".access")}
        for name, job in jobs.items()
    }
    in_any_rule = set[str]().union(*in_rules.values())

    def completed(job: LandJob) -> LandJob:
        others = [one for one in jobs.values() if one is not job and _may_share_table(job, one)]
        others = [one for one in others if may_overlap(job, one)]
        needed = in_any_rule & {column for one in others for column in (*in_rules[one.name], *one.passed_keys)}
        return replace(
            job,
            columns=None if job.columns is None else job.columns | needed,
            passed_keys=sorted(needed.union(job.passed_keys)),  # so that they are typed as in the other source
            restricted=sorted({column for one in (job, *others) for column in one.restricted}),
        )

    return {name: completed(job) for name, job in jobs.items()}


def overlapping(
    name: str, jobs: Mapping[str, LandJob], places: Mapping[str, Places], landed: Mapping[str, LandedSource]
) -> list[str]:
    """List the other sources that have read some of this source's rows."""

    def headers(source: str) -> set[str]:
        return set(map(normalise_header, [*landed[source].columns, *landed[source].unused]))

    return [
        other
        for other in jobs
        if other != name and not places[name].isdisjoint(places[other]) and _may_share_table(jobs[name], jobs[other])
        if _table(jobs[name]) == _table(jobs[other]) or headers(name) == headers(other)
    ]


def _table(job: LandJob) -> list[str]:
    return [normalise_header(part) for part in job.source.table.split(".")] if job.source.table else []


def _may_share_table(one: LandJob, other: LandJob) -> bool:
    """Return whether two `table` settings may mean one table: `jobs` may be `public.jobs`, and none may be any."""
    return all(ours == theirs for ours, theirs in zip(_table(one)[::-1], _table(other)[::-1], strict=False))


def _needs_listing(job: LandJob) -> bool:
    return bool(job.source.is_remote or job.source.delta or job.source.iceberg)


def _pattern(job: LandJob) -> str:
    """Return the source's address or glob in one spelling, or its table's name in a catalog."""
    if job.source.catalog is not None:
        return job.source.iceberg or ""
    address = _normalised(job.table_location).replace("/**/", "/*")
    return address.partition("/metadata/")[0] if job.source.iceberg else address


def _normalised(address: str) -> str:
    scheme, _, rest = address.partition("://") if "://" in address else ("file", "", address)
    scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
    if scheme == "file":
        return f"file://{Path(rest).expanduser().resolve()}"
    host, _, path = (unquote(rest) if scheme == "http" else rest).lstrip("/").partition("/")
    host = host.partition("@")[0] if scheme == "abfs" else host.rpartition("@")[2]  # a container, or a host
    return f"{scheme}://{host.lower()}{posixpath.normpath('/' + path.lstrip('/'))}"


def _address(address: str) -> Places:
    address = _normalised(address)
    return _file(Path(address.removeprefix("file://"))) if address.startswith("file://") else {address}


def _file(path: Path) -> Places:
    """Identify a file by its real path, and by its inode, which hard links and other mounts of it share."""
    found: Places = {os.path.realpath(path)}
    with suppress(FileNotFoundError):  # it was removed after it was read
        if (status := path.stat()).st_ino:
            found.add((status.st_dev, status.st_ino))
    return found


def _database(job: LandJob) -> Places:
    from packhouse.pipeline.land.readers import database_server  # SQLAlchemy is slow to load

    key: Any = database_server.database_of(job)
    backend, host, port, database, *options = key
    if backend in ("sqlite", "duckdb") and database:
        return _file(Path(database))
    host = (host or "").lower()
    return {(backend, "" if host in _THIS_MACHINE else host, port, database, *options)}
