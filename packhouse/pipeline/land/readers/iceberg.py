"""Reads the current snapshot of an Iceberg table, through the pyiceberg library."""

import glob
import re
from functools import partial
from typing import Any, NoReturn

from packhouse.errors import ConfigError
from packhouse.pipeline.land import lake_reading
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import RawTable
from packhouse.pipeline.land.remote_files import RemoteFiles, modified_at

try:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.exceptions import NoSuchTableError
    from pyiceberg.expressions import AlwaysTrue
    from pyiceberg.io import FileIO, InputFile
    from pyiceberg.io.fsspec import FsspecInputFile
    from pyiceberg.io.pyarrow import ArrowScan
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable, Table
except ImportError:
    raise ConfigError(
        "An Iceberg table needs the package pyiceberg. Install Packhouse with its `iceberg` extra."
    ) from None

_METADATA_FILE = re.compile(r".*/v?(\d+)(-[^/]*|\.gz)?\.metadata\.json")


class _Storage(FileIO):  # type: ignore[misc]
    """Opens a table's files with the source's own options. `moved` has the table's folder as written, and as found."""

    def __init__(self, system: Any, moved: tuple[str, str] = ("", "")) -> None:
        super().__init__()
        self._system, self._moved = system, moved

    def new_input(self, location: str) -> InputFile:
        written, found = self._moved
        is_inside = written and location.startswith(f"{written}/")
        return FsspecInputFile(found + location.removeprefix(written) if is_inside else location, self._system)

    def new_output(self, location: Any) -> NoReturn:
        raise PermissionError("a source is only read")

    delete = new_output


def version_files(job: LandJob) -> list[str]:
    """Look up the table's current version, and return the file that records it."""
    with lake_reading.explained(job, "Iceberg"):
        table = _open(job)
        metadata, snapshot = table.metadata, table.current_snapshot()
        version = f"{metadata.table_uuid} {metadata.current_snapshot_id} {metadata.last_updated_ms}"
        return lake_reading.record_version(job, version, snapshot.timestamp_ms if snapshot else None)


def read(raw: RawTable) -> None:
    """Append the rows of the source's Iceberg table to `raw`."""
    job = raw.job
    raw.begin(job.source.iceberg or "")
    with lake_reading.explained(job, "Iceberg"):
        table = _open(job)
        names = [field.name for field in table.schema().fields]
        scan = table.scan(selected_fields=tuple(raw.select(names)) or (names[0],))
        tasks, schema = list(scan.plan_files()), scan.projection()
    reader = ArrowScan(table.metadata, table.io, schema, AlwaysTrue())
    files: lake_reading.DataFiles = {}
    for task in tasks:
        deletes = sorted(one.file_path for one in task.delete_files)
        files[repr([task.file.file_path, deletes])] = partial(reader.to_table, [task])
    with lake_reading.explained(job, "Iceberg", reads_rows=True):
        # A column that is dropped and added again keeps its name, but gets a new field id.
        identity = f"{table.metadata.table_uuid} {schema.as_struct().model_dump_json()}"
        lake_reading.add_data_files(raw, identity, schema.as_arrow(), files)


def _open(job: LandJob) -> Table:
    return _from_files(job) if job.source.catalog is None else _from_catalog(job, job.source.catalog)


def _from_catalog(job: LandJob, settings: dict[str, Any]) -> Table:
    given: dict[str, Any] = {
        name: str(value).lower() if isinstance(value, int | float) else value for name, value in settings.items()
    }
    defaults = {"init_catalog_tables": "false"}  # a SQL catalog would otherwise write to its database
    if "s3.endpoint" in given:  # without a region, pyarrow asks Amazon about the bucket
        defaults["s3.region"] = given.get("client.region", "us-east-1")
    catalog = load_catalog(given.pop("name", "default"), **defaults | given)
    try:
        table = catalog.load_table(job.source.iceberg or "")
    except NoSuchTableError:
        raise ConfigError(
            f"{job.setting('iceberg')}: the catalog {catalog.name!r} has no table {job.source.iceberg}. Write it as "
            "namespace.table, and give the catalog's `name` if it has another."
        ) from None
    finally:
        catalog.close()
    return table


def _from_files(job: LandJob) -> Table:
    remote = RemoteFiles(job.table_location, job.source.options, job.setting("iceberg"))
    system, path = remote.system, remote.path.rstrip("/")
    file = path if path.endswith(".metadata.json") else _current_metadata_file(job, system, path)
    metadata = FromInputFile.table_metadata(_Storage(system).new_input(file))
    # The metadata has absolute paths, so a copy of a table would otherwise be read from the original's files.
    folder, _, within = file.rpartition("/metadata/")
    moved = (metadata.location.rstrip("/"), folder) if folder and "/" not in within else ("", "")
    return StaticTable(("source", job.name), metadata, file, _Storage(system, moved), NoopCatalog("none"))


def _current_metadata_file(job: LandJob, system: Any, folder: str) -> str:
    """Return the metadata file with the highest version number, unless another could be the current one."""
    where = f"{job.setting('iceberg')}: {job.source.iceberg}"
    found = system.glob(f"{glob.escape(folder)}/metadata/*.metadata.json", detail=True)
    if not (numbers := {file: int(match[1]) for file in found if (match := _METADATA_FILE.fullmatch(file))}):
        raise ConfigError(
            f"{where} is no Iceberg table. Name the folder that holds metadata/, or a *.metadata.json file. For a "
            "table's name in a catalog, add `catalog`."
        )
    highest = max(numbers.values())
    current, *rivals = (file for file, number in numbers.items() if number == highest)
    newest = max(numbers, key=lambda file: (modified_at(found[file]) or 0, numbers[file]))

    def table_id(file: str) -> object:
        return FromInputFile.table_metadata(_Storage(system).new_input(file)).table_uuid

    if rivals or (newest != current and table_id(newest) != table_id(current)):
        raise ConfigError(
            f"{where} has several metadata files that could be the current one, as after a failed commit or a "
            "dropped table. Read the table through its `catalog`, or name the metadata file."
        )
    return str(current)
