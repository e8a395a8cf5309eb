"""Reading one source and writing its Parquet file."""

import glob
import shutil
from importlib import import_module
from pathlib import Path

import duckdb

from packhouse.errors import ConfigError, DataError, PackhouseError
from packhouse.files import digest, flush
from packhouse.land.columns import settle
from packhouse.land.dates import in_calendar
from packhouse.land.job import Job, fold
from packhouse.land.raw import TIMESTAMPTZ, Raw
from packhouse.land.receipt import Landed
from packhouse.sql import identifier, literal, parquet

_MEMORY = "1GB"
"""Past this, DuckDB moves the rows that were read to the scratch folder."""

_SIGNATURES = {b"SQLite format 3\0": (0, "sqlite"), b"DUCK": (8, "duckdb"), b"PAR1\x15": (0, "parquet")}
_SUFFIXES = {
    "delimited": (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ""),
    "jsonlines": (".jsonl", ".ndjson", ".json"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "duckdb": (".duckdb", ".ddb"),
}
_READERS = {"url": "server", "python": "function", "neo4j": "cypher"}
_HASHED_EXACTLY = ("VARCHAR", "BIGINT", "INTEGER", "BOOLEAN", "DATE", TIMESTAMPTZ)


def read(job: Job, files: list[str], inputs: list[Landed], previous: Landed | None, folder: Path) -> Landed:
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(scratch),
        "memory_limit": _MEMORY,
        "disabled_optimizers": "in_clause",  # it makes a join of a long `in` list, and a join loses the order of rows
    }
    try:
        with duckdb.connect(config=settings) as db:
            db.execute(f"set timezone = {literal(job.timezone)}; set calendar = 'gregorian'")
            db.execute("set enable_progress_bar = false")
            return _land(Raw(db, job, scratch), files, inputs, previous, folder)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        said = str(error).splitlines()[0]
        raise PackhouseError(f"{job.at()} could not be landed: {said}. Mend that and build again.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def is_transactional(job: Job, files: list[str]) -> bool:
    """SQLite gives a reader one consistent state, however busy the writers are."""
    return all((job.root / file).is_file() and kind_of(job, file) == "sqlite" for file in files)


def _land(raw: Raw, files: list[str], inputs: list[Landed], previous: Landed | None, folder: Path) -> Landed:
    job, outputs = raw.job, []
    if job.source.sql:
        from packhouse.land import derived

        outputs = derived.read(raw, inputs)
    elif not job.source.path:
        import_module(f"packhouse.land.{_READERS.get(job.source.origin, job.source.origin)}").read(raw)
    for file in files:
        _read_file(raw, file)
    values = settle(raw, previous.columns if previous else {})
    draft = raw.scratch / "landed.parquet"
    columns, rows, content = _write(raw, values, draft)
    target = folder / f"{job.name[:40]}.{digest(job.name, content)}.parquet"
    flush(draft)
    draft.replace(target)
    origins = {}
    if job.source.sql:
        from packhouse.land.lineage import lineage

        # Only a result with no rows gains columns, for the mapping's sake, and they come last.
        traced = lineage(job.source.sql, outputs, inputs)
        origins = dict(zip(columns, traced + [[]] * (len(columns) - len(traced)), strict=True))
    elif job.decisions:  # so that an outcome takes the rule of any restricted column that it was worked out from
        origins = {name: job.decisions.columns for name in columns if fold(name) in ("activity", "time")}
    names = [source.name for source in inputs]
    return Landed(job.name, str(target), rows, content, columns, origins, names, raw.warnings, sorted(raw.seconds))


def kind_of(job: Job, file: str) -> str | None:
    with (job.root / file).open("rb") as opened:
        start = opened.read(16)
    suffix = Path(file.lower().removesuffix(".gz")).suffix
    named = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)
    if suffix and named in ("delimited", "jsonlines"):
        return named
    return next((kind for mark, (at, kind) in _SIGNATURES.items() if start.startswith(mark, at)), named)


def _read_file(raw: Raw, file: str) -> None:
    job, kind = raw.job, kind_of(raw.job, file)
    if kind is None:
        known = ", ".join(suffixes[0] for suffixes in _SUFFIXES.values())
        raise ConfigError(f"{job.at(file)}: this kind of file is not known. Its name must end in one of {known}.")
    if job.source.table and kind not in ("workbook", "sqlite", "duckdb", "jsonlines"):
        raise ConfigError(f"{job.setting('table')}: {file} holds only one table. Remove this key.")
    if not (job.root / file).stat().st_size:
        raw.begin(file)
    elif kind == "parquet":
        _read_parquet(raw, file)
    elif kind in ("sqlite", "duckdb"):
        from packhouse.land import databases

        (databases.read_sqlite if kind == "sqlite" else databases.read_duckdb)(raw, file)
    else:
        import_module(f"packhouse.land.{kind}").read(raw, file)


def _read_parquet(raw: Raw, file: str) -> None:
    raw.begin(file)
    # Folders such as day=2024-01-02 hold a column, but only those that the glob matched are part of the source.
    pattern = Path(raw.job.source.path or "").parts
    fixed = next((index for index, part in enumerate(pattern) if glob.has_magic(part)), len(pattern))
    partitions = dict(part.split("=", 1) for part in Path(file).parts[fixed:-1] if "=" in part)
    rows = parquet(raw.job.root / file)
    try:
        stored = {name.lower() for name in raw.db.sql(f"from {rows}").columns}
        added = (
            f", nullif(url_decode({literal(value)}), '__HIVE_DEFAULT_PARTITION__') as {identifier(name)}"
            for name, value in partitions.items()
            if name and name.lower() not in stored
        )
        raw.add_query(f"select *{''.join(added)} from {rows}")
    except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except duckdb.Error:
        raise DataError(f"{raw.job.at(file)}: the Parquet file is cut off or damaged. Export it again.") from None


def _write(raw: Raw, values: dict[str, str], draft: Path) -> tuple[dict[str, str], int, str]:
    """Returns the types as a reader of the file sees them, the number of rows, and the digest of its content."""
    db = raw.db
    selected = ", ".join(f"{sql} as {identifier(name)}" for name, sql in values.items())
    # A value that is looked up in another table makes a join, which does not keep the order of the rows.
    order = "order by raw.rowid" if any("(select " in sql for sql in values.values()) else ""
    query, timed = f"select {selected} from raw {order}", {use.column for use in raw.job.uses if use.role == "time"}
    kinds = zip(values, map(str, db.sql(query).types), strict=True)
    bounded = ", ".join(
        f"{in_calendar(identifier(name), kind, name in timed)} as {identifier(name)}" for name, kind in kinds
    )
    db.execute(f"copy (select {bounded} from ({query} offset 0)) to {literal(draft)} (format parquet)")
    written = parquet(draft)
    columns = {name: kind for name, kind, *_ in db.execute(f"describe from {written}").fetchall()}
    cells = (
        f"#{index}" if kind in _HASHED_EXACTLY or kind.startswith("DECIMAL(18") else f"#{index}::varchar"
        for index, kind in enumerate(columns.values(), 1)
    )
    rows, total = raw.one(
        f"select count(*), sum(h) from (select hash(hash(row_number() over (), {', '.join(cells)})) h from {written})"
    )
    return columns, rows, digest(repr(columns), str(rows), str(total))
