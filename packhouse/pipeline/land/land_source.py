"""Reads one source and writes its Parquet file."""

import shutil
from pathlib import Path

import duckdb
from msgspec.structs import replace

from packhouse.core.files import digest, fsync
from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import identifier, literal, parquet
from packhouse.errors import PackhouseError
from packhouse.pipeline.land import file_formats
from packhouse.pipeline.land.column_types import resolve_column_types
from packhouse.pipeline.land.database_snapshot import DatabaseSnapshot
from packhouse.pipeline.land.dates import in_calendar
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.raw_table import TIMESTAMPTZ, RawTable

_HASHED_EXACTLY = ("VARCHAR", "BIGINT", "INTEGER", "BOOLEAN", "DATE", TIMESTAMPTZ)


def connect(scratch: Path, timezone: str) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB connection for landing, with limited memory and no automatic extensions."""
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(scratch),
            "memory_limit": "1GB",  # past this, the rows that were read move to the scratch folder
            "disabled_optimizers": "in_clause",  # it makes a join of a long `in` list, which loses the order of rows
        }
    )
    return db.execute(f"set timezone = {literal(timezone)}; set calendar = gregorian; set enable_progress_bar = false")


def land_source(
    job: LandJob,
    files: list[str],
    inputs: list[LandedSource],
    previous: LandedSource | None,
    folder: Path,
    snapshot: DatabaseSnapshot,
) -> LandedSource:
    """Read one source, decide its column types, and write it to a Parquet file in `folder`."""
    scratch, known = folder / f"scratch-{digest(job.name)}", previous.columns if previous else {}
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with connect(scratch, job.timezone) as db:
            raw = RawTable(db, job, scratch, snapshot)
            if job.source.sql:
                from packhouse.pipeline.land import lineage  # the SQL parser is slow to load
                from packhouse.pipeline.land.readers import sql_query

                outputs = sql_query.read(raw, inputs)
                return lineage.with_lineage(_write(raw, resolve_column_types(raw, known), folder), job, outputs, inputs)
            if job.source.nested or job.source.flatten:
                from packhouse.pipeline.land import nested_values  # it loads pyarrow, which a CSV file does without
            if job.source.nested:
                nested_values.read_elements(raw, inputs[0])
            else:
                file_formats.read(raw, files)
            if job.source.flatten:
                nested_values.flatten(raw)
            landed = _write(raw, resolve_column_types(raw, known), folder)
            if job.source.nested:
                return nested_values.with_lineage(landed, job, inputs[0])
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        said = str(error).splitlines()[0]
        raise PackhouseError(f"{job.at()} could not be landed: {said}. Mend that and build again.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if job.decisions:  # so that an outcome takes the rule of any restricted column that it was worked out from
        outcomes = [name for name in landed.columns if normalise_header(name) in ("activity", "time")]
        return replace(landed, lineage=dict.fromkeys(outcomes, job.decisions.columns))
    return replace(landed, delivery=previous.delivery) if previous and _is_same_delivery(previous, landed) else landed


def _is_same_delivery(old: LandedSource, new: LandedSource) -> bool:
    """Return whether the source has the same columns as before, and the same values in those landed both times."""
    old_names, new_names = ({*one.column_digests, *map(normalise_header, one.unused)} for one in (old, new))
    both = old.column_digests.keys() & new.column_digests.keys()
    return old_names == new_names and bool(both) and all(old.column_digests[n] == new.column_digests[n] for n in both)


def _write(raw: RawTable, values: dict[str, str], folder: Path) -> LandedSource:
    job, db, draft = raw.job, raw.db, raw.scratch / "landed.parquet"
    selected = ", ".join(f"{sql} as {identifier(name)}" for name, sql in values.items())
    # A value that is looked up in another table makes a join, which does not keep the order of the rows.
    order = "order by raw.rowid" if any("(select " in sql for sql in values.values()) else ""
    query = f"select {selected} from raw {order}"
    kinds = zip(values, map(str, db.sql(query).types), strict=True)
    bounded = ", ".join(f"{in_calendar(identifier(name), kind)} as {identifier(name)}" for name, kind in kinds)
    db.execute(f"copy (select {bounded} from ({query} offset 0)) to {literal(draft)} (format parquet)")

    # The types and the digest are those that a reader of the file sees.
    columns = {name: kind for name, kind, *_ in db.execute(f"describe from {parquet(draft)}").fetchall()}
    cells = [
        f"#{index}" if kind in _HASHED_EXACTLY or kind.startswith("DECIMAL(18") else f"#{index}::varchar"
        for index, kind in enumerate(columns.values(), 1)
    ]
    hashes = ", ".join(
        f"hash(hash(row_number() over (), {hashed})) as h{index}"
        for index, hashed in enumerate([", ".join(cells), *cells])
    )
    rows, total, *totals = raw.fetch_one(
        f"select count(*), sum(columns(*)) from (select {hashes} from {parquet(draft)})"
    )
    content = digest(repr(columns), str(rows), str(total))
    fsync(draft)
    file = draft.replace(folder / f"{job.name[:40]}.{digest(job.name, content)}.parquet")
    return LandedSource(
        job.name,
        str(file),
        rows,
        content,
        columns,
        warnings=raw.warnings,
        seconds=sorted(raw.seconds),
        line_breaks=raw.line_breaks,
        column_digests={
            normalise_header(name): f"{columns[name]} {one}" for name, one in zip(columns, totals, strict=True)
        },
        delivery=content,
        is_sample=raw.is_sample,
        unused=[one.header for one in raw.columns.values() if not (one.unnamed or job.should_land(one.header))],
    )
