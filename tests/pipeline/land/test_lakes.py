import duckdb
import pyarrow as pa
import pytest

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import KEYED, column, land_file, rows, workspace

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
