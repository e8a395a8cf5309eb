import duckdb
import pyarrow as pa
import pytest

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land import land
from packhouse.pipeline.model.restricted_columns import same_table
from tests.pipeline.land.landing import KEYED, column, iceberg_stock, land_file, rows, workspace

deltalake = pytest.importorskip("deltalake")


def stock(folder):
    """A Delta table whose files still hold the deleted row 2, and the old count of row 3."""
    table = pa.table({"id": [1, 2, 3], "site": ["north", "north", "south"], "units": [10, 20, 30]})
    deltalake.write_deltalake(folder, table, partition_by=["site"])
    deltalake.DeltaTable(folder).delete("id = 2")
    deltalake.DeltaTable(folder).update({"units": "31"}, predicate="id = 3")


def write_parquet(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(f"select {number} as id").write_parquet(str(path))


def test_a_delta_source_has_the_rows_of_the_latest_version(tmp_path, monkeypatch):
    stock(tmp_path / "lake/stock")
    opened = workspace(tmp_path, {}, {"s": {"delta": "lake/stock"}}, **KEYED)
    assert rows(land(opened)["s"]) == [("1", "north", "10"), ("3", "south", "31")]
    with monkeypatch.context() as patch:
        patch.delattr(deltalake.DeltaTable, "scan")  # the same version is not read again
        assert land(opened)["s"].rows == 2
    deltalake.DeltaTable(tmp_path / "lake/stock").delete("id = 1")
    assert column(land(opened)["s"], "id") == ["3"]


def test_a_delta_table_that_lacks_a_file_or_a_log_is_refused(tmp_path):
    stock(tmp_path / "stock")
    for file in tmp_path.glob("stock/site=south/*.parquet"):
        file.unlink()
    with pytest.raises(DataError, match="Delta table cannot be read"):
        land(workspace(tmp_path, {}, {"s": {"delta": "stock"}}, **KEYED))
    with pytest.raises(ConfigError, match="is no Delta table"):
        land(workspace(tmp_path, {}, {"s": {"delta": "stock/site=north"}}, **KEYED))


@pytest.mark.parametrize(
    "path", ["lake/stock/**/*.parquet", "lake/stock/site=north/*", "lake/**/*.parquet", "lake/stock"]
)
def test_a_glob_over_a_delta_table_is_refused(tmp_path, path):
    stock(tmp_path / "lake/stock")
    with pytest.raises(ConfigError, match=r"\{delta: lake/stock\}"):
        land_file(tmp_path, None, path=path)


@pytest.mark.parametrize("mark, kind", [("metadata/00001-ab.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")])
def test_a_glob_over_another_lake_table_is_refused(tmp_path, mark, kind):
    write_parquet(tmp_path / "t/data/day=1/a.parquet", 1)
    with pytest.raises(ConfigError, match=f"t is a table in the {kind} format"):
        land(workspace(tmp_path, {f"t/{mark}": "{}"}, {"s": {"path": "t/data/*/*.parquet"}}))


def test_what_spark_writes_for_itself_is_skipped(tmp_path):
    write_parquet(tmp_path / "out/part-0.parquet", 1)
    write_parquet(tmp_path / "out/_temporary/0/attempt_1/part-1.parquet", 2)
    (tmp_path / "out/_SUCCESS").write_text('{"committer": "magic"}')
    assert rows(land_file(tmp_path, None, path="out/**/*")) == [("1",)]


def test_two_sources_of_one_lake_table_share_their_columns_rules(tmp_path):
    stock(tmp_path / "stock")
    opened = workspace(tmp_path, {}, {"s": {"delta": "stock"}, "again": {"delta": "./stock/"}})
    assert same_table(land(opened), "s")["again"]["units"] == "units"


def test_only_new_delta_files_are_read(tmp_path):
    stock(tmp_path / "stock")
    opened = workspace(tmp_path, {}, {"s": {"delta": "stock"}}, **KEYED)
    land(opened)
    old = list(tmp_path.glob("stock/*/*.parquet"))
    added = pa.table({"id": [4], "site": ["east/1 %"], "units": [40]})
    deltalake.write_deltalake(tmp_path / "stock", added, mode="append")
    for file in old:
        file.write_bytes(b"")
    assert rows(land(opened)["s"]) == [("1", "north", "10"), ("3", "south", "31"), ("4", "east/1 %", "40")]
    deltalake.DeltaTable(tmp_path / "stock").delete()
    assert land(opened)["s"].rows == 0


def test_a_delta_file_keeps_values_that_its_statistics_round(tmp_path):
    at = pa.array([1_700_000_000_123_456], pa.timestamp("us", "UTC"))
    table = pa.table({"id": [1], "at": at, "note": ["long " * 40], "none": pa.array([None], pa.int64())})
    deltalake.write_deltalake(tmp_path / "t", table)
    landed = land(workspace(tmp_path, {}, {"s": {"delta": "t"}}))["s"]
    assert rows(landed) == [("1", "2023-11-14 22:13:20.123456+00", "long " * 40, None)]


def test_a_delta_table_with_deletion_vectors_is_read_whole(tmp_path):
    settings = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path / "t", pa.table({"id": [2, 1, 3]}), configuration=settings)
    opened = workspace(tmp_path, {}, {"s": {"delta": "t"}}, **KEYED)
    assert column(land(opened)["s"], "id") == ["1", "2", "3"]
    deltalake.DeltaTable(tmp_path / "t").delete("id = 2")
    assert column(land(opened)["s"], "id") == ["1", "3"]


def test_an_iceberg_table_is_read_from_its_folder_its_metadata_file_or_its_catalog(tmp_path):
    table, catalog = iceberg_stock(tmp_path)
    first = table.metadata_location.removeprefix("file://")
    table.delete("id = 2")
    sources = {
        "folder": {"iceberg": "shop/stock"},
        "file": {"iceberg": first},
        "named": {"iceberg": "shop.stock", "catalog": catalog},
    }
    landed = land(workspace(tmp_path, {}, sources))
    assert rows(landed["folder"]) == rows(landed["named"]) == [("1", "10"), ("3", "30")]
    assert column(landed["file"], "id") == ["1", "2", "3"]
    with pytest.raises(ConfigError, match=r"has no table shop\.stok"):
        land(workspace(tmp_path, {}, {"s": {"iceberg": "shop.stok", "catalog": catalog}}))
    with pytest.raises(ConfigError, match="is no Iceberg table"):
        land(workspace(tmp_path, {}, {"s": {"iceberg": "shop"}}))


def test_only_new_iceberg_files_are_read_until_the_schema_changes(tmp_path):
    table, _ = iceberg_stock(tmp_path)
    opened = workspace(tmp_path, {}, {"s": {"iceberg": "shop/stock"}})
    before = land(opened)["s"]
    (file,) = tmp_path.glob("shop/stock/data/*.parquet")
    hidden = file.rename(tmp_path / "hidden")
    assert land(opened)["s"] == before
    table.append(pa.table({"id": [4], "units": [40]}))
    assert column(land(opened)["s"], "units") == ["10", "20", "30", "40"]
    hidden.rename(file)
    table.update_schema().delete_column("units").commit()
    table.update_schema().union_by_name(pa.schema({"units": pa.int64()})).commit()
    assert column(land(opened)["s"], "units") == [None] * 4


def test_a_moved_iceberg_table_is_read_in_place_unless_its_version_is_unclear(tmp_path):
    iceberg_stock(tmp_path)
    (tmp_path / "shop/stock").rename(tmp_path / "moved")
    opened = workspace(tmp_path, {}, {"s": {"iceberg": "moved"}})
    assert land(opened)["s"].rows == 3
    last = max(tmp_path.glob("moved/metadata/*.json"))
    last.with_name(f"{last.name[:5]}-failed.metadata.json").write_bytes(last.read_bytes())
    with pytest.raises(ConfigError, match="several metadata files"):
        land(opened)
