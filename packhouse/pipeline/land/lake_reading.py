"""Reads a version of a Delta or Iceberg table, keeping a copy of each data file so that the next version reuses it."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from glob import escape
from typing import Any

from packhouse.core.files import atomic_replace, digest, remove_all_but, write_atomically
from packhouse.core.sql_quoting import literal
from packhouse.errors import DataError, PackhouseError
from packhouse.integrations.object_storage.file_system import without_secrets
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import MACHINE_ERRORS, RawTable

log = logging.getLogger(__name__)
_AT_ONCE = 4
_VERSION = "version"
DataFiles = dict[str, Callable[[], Any]]
"""By a text that changes whenever its rows do: the function that reads a data file, as an Arrow table or reader."""


def record_version(job: LandJob, version: str, committed_ms: int | None) -> list[str]:
    """Write the table's version to a file that is dated at its commit, and return that as the source's files."""
    file = job.copies / _VERSION
    if not (file.is_file() and file.read_text() == version):
        write_atomically(file, version)
        if committed_ms:
            os.utime(file, (committed_ms / 1000, committed_ms / 1000))
    return [os.path.relpath(file.resolve(), job.root.resolve())]


def add_data_files(raw: RawTable, table_id: str, schema: Any, files: DataFiles) -> None:
    """Append the rows of a table's data files to `raw`. `schema` is the Arrow schema of the columns that are read."""
    job, files = raw.job, files or {"": schema.empty_table}
    copies = {job.copies / f"{digest(table_id, str(schema), name)}.parquet": read for name, read in files.items()}
    new = [copy for copy in copies if not copy.is_file()]
    log.info("Reading %s of the %s data files of %s", f"{len(new):,}", f"{len(copies):,}", job.name)

    def copy_one(index: int) -> None:
        with raw.db.cursor() as db, atomic_replace(new[index]) as draft:
            db.from_arrow(copies[new[index]]()).write_parquet(str(draft))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(copy_one, range(len(new))))
    remove_all_but(job.copies, {_VERSION, *(copy.name for copy in copies)})
    every = literal(f"{escape(str(job.copies))}/*.parquet")
    # A table has no order, and the same rows must not look changed after its files are compacted.
    raw.add_query(f"from read_parquet({every}, hive_partitioning = false, union_by_name = true) order by all")


@contextmanager
def explained(job: LandJob, kind: str, *, reads_rows: bool = False) -> Iterator[None]:
    """Turn the errors of the table's library and of its storage driver into one that shows no credential."""
    try:
        yield
    except (PackhouseError, *MACHINE_ERRORS):
        raise
    except Exception as error:
        said = type(error).__name__
        if isinstance(error, OSError) or not (reads_rows and job.may_hold_restricted):
            said += f": {' '.join(str(error).split())}"
        said = without_secrets(said, {"options": job.source.options, "catalog": job.source.catalog or {}})
        raise DataError(
            f"{job.at(job.source.location or '')}: the {kind} table cannot be read: {said[:500].rstrip('.')}. "
            "Check its address and options, and that all its files are there."
        ) from None
