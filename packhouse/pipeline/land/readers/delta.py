"""Reads the latest version of a Delta table, through the deltalake library."""

import duckdb
import pyarrow as pa

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land.raw_table import MACHINE_ERRORS, RawTable

try:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError
except ImportError:
    raise ConfigError("A Delta table needs the package deltalake. Install Packhouse with its `delta` extra.") from None


def read(raw: RawTable) -> None:
    """Append the rows of the source's Delta table to `raw`."""
    job = raw.job
    assert job.source.delta
    raw.begin(job.source.delta)
    try:
        table = DeltaTable(job.delta_folder)
        columns = raw.select([one.name for one in table.schema().fields])
        batches = pa.RecordBatchReader.from_stream(table.scan(columns=list(columns) or [table.schema().fields[0].name]))
        raw.db.register("batches", batches)
        raw.add_query("from batches order by all")  # a scan has no order, and the same rows must not look changed
    except MACHINE_ERRORS:
        raise
    except (DeltaError, duckdb.Error, pa.ArrowException, FileNotFoundError) as error:
        said = type(error).__name__ if job.may_hold_restricted else str(error).splitlines()[0]
        raise DataError(
            f"{raw.location}: the Delta table cannot be read: {said}. Check that its log and all its files are there."
        ) from None
