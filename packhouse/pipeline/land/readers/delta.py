"""Reads the latest version of a Delta table, through the deltalake library."""

from functools import partial
from typing import Any

import pyarrow as pa

from packhouse.errors import ConfigError
from packhouse.pipeline.land import lake_reading
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import RawTable

try:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaProtocolError, TableNotFoundError
except ImportError:
    raise ConfigError("A Delta table needs the package deltalake. Install Packhouse with its `delta` extra.") from None

_S3_OPTIONS = {
    "key": "aws_access_key_id",
    "secret": "aws_secret_access_key",
    "token": "aws_session_token",
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
    "anon": "aws_skip_signature",
}
"""The options of s3fs, each with the name that deltalake has for it."""
_RETRIES = {"max_retries": "3", "retry_timeout": "60s"}


def version_files(job: LandJob) -> list[str]:
    """Look up the table's latest version, and return the file that records it."""
    with lake_reading.explained(job, "Delta"):
        table = _open(job)
        commit: dict[str, Any] = next(iter(table.history(1)), {})
        return lake_reading.record_version(job, f"{table.metadata().id} {table.version()}", commit.get("timestamp"))


def read(raw: RawTable) -> None:
    """Append the rows of the source's Delta table to `raw`."""
    job = raw.job
    raw.begin(job.source.delta or "")
    with lake_reading.explained(job, "Delta", reads_rows=True):
        table = _open(job)
        whole = pa.schema(table.schema().to_arrow())
        columns = list(raw.select(whole.names)) or whole.names[:1]
        files: lake_reading.DataFiles
        try:
            files = {
                file.path: partial(file.to_table, schema=whole, columns=columns, use_threads=False)
                for file in table.to_pyarrow_dataset().get_fragments()
            }
        except DeltaProtocolError:  # with deletion vectors or column mapping, the library reads only the whole table
            files = {f"version {table.version()}": lambda: pa.RecordBatchReader.from_stream(table.scan(columns))}
        lake_reading.add_data_files(raw, str(table.metadata().id), pa.schema(map(whole.field, columns)), files)


def _open(job: LandJob) -> DeltaTable:
    location = job.table_location
    missing = ConfigError(
        f"{job.setting('delta')}: {job.source.delta} is no Delta table. Name the folder that holds _delta_log."
    )
    if not job.source.is_remote and not (job.root / location / "_delta_log").is_dir():
        raise missing
    try:
        return DeltaTable(location, storage_options=_storage_options(job))
    except TableNotFoundError:
        raise missing from None


def _storage_options(job: LandJob) -> dict[str, str] | None:
    """Spell the source's options as deltalake does, so that the same ones serve `path`, `delta` and `iceberg`."""
    if not job.source.is_remote:
        return None
    given = job.source.options | (job.source.options.get("client_kwargs") or {})
    names = _S3_OPTIONS if job.table_location.startswith("s3") else {}
    options = {
        names.get(name, str(name)): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in given.items()
        if value is not None and not isinstance(value, dict)
    }
    unencrypted = {"allow_http": "true"} if options.get("aws_endpoint_url", "").startswith("http:") else {}
    return _RETRIES | unencrypted | options
