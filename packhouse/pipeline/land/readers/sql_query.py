"""Runs a sql source over the sources that have landed."""

import glob
import re

import duckdb

from packhouse.core.sql_quoting import identifier, literal, parquet
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.raw_table import MACHINE_ERRORS, RawTable
from packhouse.pipeline.land.sql_analysis import keeps_order

_MISSING_COLUMN = re.compile(r'(?:Referenced column|does not have a column named) "([^"]+)"')
_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException, duckdb.PermissionException)


def read(raw: RawTable, inputs: list[LandedSource]) -> list[str]:
    """Run the source's query, append its rows to `raw`, and return the names of its columns."""
    job, db, sql = raw.job, raw.db, raw.job.source.sql or ""
    raw.begin("")
    # In a catalog of their own, the inputs are all that a query can see, whatever they are called.
    db.execute("attach ':memory:' as sources; use sources; reset memory_limit")
    for source in inputs:
        columns = ", ".join(map(identifier, source.columns))
        db.execute(f"create view {identifier(source.name)} as select {columns} from {parquet(source.file)}")
    paths = ", ".join(literal(path) for source in inputs for path in (source.file, glob.escape(source.file)))
    db.execute(f"set allowed_paths = [{paths}]; set allowed_directories = [{literal(raw.scratch)}]")
    db.execute("set enable_external_access = false")
    try:
        kinds = [statement.type.name for statement in db.extract_statements(sql)]
        if kinds not in (["SELECT"], ["MULTI"]):  # a pivot is a MULTI
            raise ConfigError(f"{job.setting('sql')}: this must be one SELECT over other sources.")
        db.execute(f"create table memory.main.result as {sql}")
    except MACHINE_ERRORS:
        raise
    except duckdb.Error as error:
        raise _explain(raw, inputs, error) from None
    db.execute("use memory")
    names = raw.add_query("from result" + ("" if keeps_order(sql) else " order by all"))
    db.execute("drop table result")
    return names


def _explain(raw: RawTable, inputs: list[LandedSource], error: duckdb.Error) -> ConfigError | DataError:
    job = raw.job
    said = " ".join(str(error).partition("\n\nLINE ")[0].split())
    if isinstance(error, duckdb.PermissionException):
        said = "a query can read only other sources. Give the file a source of its own"
    elif not isinstance(error, _MISTAKES) and job.may_hold_restricted:
        said = f"{said.partition(':')[0]} (the value is not shown, as it may be restricted or erased)"
    elif (missing := _MISSING_COLUMN.search(said)) and any(source.unused for source in inputs):
        # DuckDB's own suggestions know only the columns that were landed.
        columns = (name for source in inputs for name in (*source.columns, *source.unused))
        said = f"{said.partition(' Candidate bindings')[0]} {suggest(missing[1], columns)}"
    empty = [repr(source.name) for source in inputs if not source.rows]
    if empty and not isinstance(error, duckdb.ParserException):
        return DataError(
            f"{job.at()}: the query fails, and it reads {', '.join(empty)}, which has no rows. Export that again, or "
            f"give its columns under `types`. {said}"
        )
    if isinstance(error, _MISTAKES):
        return ConfigError(f"{job.setting('sql')}: {said}")
    return DataError(f"{job.at()}: the query fails on the data: {said}. Mend the data or `{job.setting('sql')}`.")
