"""Sources at an fsspec address."""

import logging
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from packhouse.config.loader import load
from packhouse.config.schema import Config
from packhouse.errors import ConfigError, DataError, PackhouseError
from packhouse.pipeline.land import land
from packhouse.pipeline.land.remote_files import local_path
from tests.deployment.servers import SECRET, s3_client
from tests.pipeline.land.landing import KEYED, column, iceberg_stock, land_file, rows, workspace
from tests.support import Site, free_port, write


def login(s3):
    return {"endpoint_url": s3.url, "key": "ann", "secret": SECRET}


def put_parquet(client, path, number):
    with client.open(f"releases/{path}", "wb") as file:
        pq.write_table(pa.table({"id": [number]}), file)


def put_tables(s3, folder, name):
    """Write a Delta and an Iceberg table, each without its deleted row 2. Return the Iceberg catalog's settings."""
    deltalake = pytest.importorskip("deltalake")
    keys = {"access_key_id": "ann", "secret_access_key": SECRET, "region": "us-east-1"}
    options = keys | {"endpoint_url": s3.url, "allow_http": "true"}
    counts = pa.table({"id": [1, 2, 3], "site": ["north", "north", "south"]})
    deltalake.write_deltalake(f"s3://releases/{name}/counts", counts, storage_options=options)
    deltalake.DeltaTable(f"s3://releases/{name}/counts", storage_options=options).delete("id = 2")
    properties = {f"s3.{key.replace('_', '-')}": value for key, value in keys.items()} | {"s3.endpoint": s3.url}
    table, catalog = iceberg_stock(folder, warehouse=f"s3://releases/{name}", **properties)
    table.delete("id = 2")
    return catalog


@pytest.mark.parametrize(
    "source, said",
    [
        ({"path": "sftp://ann:sesame@127.0.0.1/a.csv"}, "in `options`"),
        ({"path": "https://127.0.0.1/a.csv?signature=sesame"}, "in `options`"),
        ({"path": "a.csv", "options": {"key": "sesame"}}, "only to an address"),
        ({"delta": "a", "catalog": {"token": "sesame"}}, "only to `iceberg`"),
        ({"path": "nosuch://a/a.csv"}, "Protocol not known"),
    ],
)
def test_a_wrong_address_is_refused_without_its_secret(tmp_path, source, said):
    with pytest.raises(ConfigError, match=said) as refused:
        land(workspace(tmp_path, {}, {"s": source}))
    assert "sesame" not in str(refused.value)


@pytest.mark.parametrize("name", ["s3://b/../../a.csv", "../a.csv", "/a.csv", "s3://b//a.csv"])
def test_an_object_is_never_copied_outside_its_folder(tmp_path, name):
    with pytest.raises(DataError, match="Rename it"):
        local_path(tmp_path, name)


def test_an_address_in_an_unset_variable_can_be_validated(tmp_path):
    source = '{path: "${NO_LAKE}/a.csv", options: {secret: "${NO_SECRET}"}}'
    write(tmp_path, {"packhouse.yml": f"access: {{default: everyone}}\nsources: {{s: {source}}}"})
    assert load(tmp_path, Config, unset={}).sources["s"].is_remote


def test_files_in_an_archive_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("a.csv", "id\n1\n")
        archive.writestr("b.csv", "id\n2\n")
    assert rows(land_file(tmp_path, None, path=f"zip://*.csv::file://{tmp_path}/export.zip")) == [("1",), ("2",)]


def test_a_file_on_a_web_server_is_read_again_when_it_changes(tmp_path):
    pytest.importorskip("aiohttp")
    write(tmp_path, {"web/a.csv": "id\n1\n"})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "web")) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/a.csv"
        assert rows(land_file(tmp_path, None, path=address)) == [("1",)]
        write(tmp_path, {"web/a.csv": "id\n2\n"})
        assert rows(land_file(tmp_path, None, path=address)) == [("2",)]
        server.shutdown()


@pytest.mark.services
def test_only_changed_objects_are_fetched(s3, tmp_path, caplog):
    client = s3_client(s3.url)
    for path, number in {"day=1/a.parquet": 1, "day=2/a.parquet": 2, "_temporary/0/a.parquet": 9}.items():
        put_parquet(client, f"glob/{path}", number)
    client.pipe_file("releases/glob/_SUCCESS", b"{}")
    opened = workspace(tmp_path, {}, {"s": {"path": "s3://releases/glob/**/*", "options": login(s3)}})
    assert rows(land(opened)["s"]) == [("1", "1"), ("2", "2")]
    caplog.set_level(logging.INFO, "packhouse")
    caplog.clear()
    land(opened)
    assert caplog.messages == []
    put_parquet(client, "glob/day=2/a.parquet", 3)
    assert column(land(opened)["s"], "id") == ["1", "3"]
    assert [said for said in caplog.messages if "Fetching" in said] == ["Fetching 1 of the 2 files of s"]
    client.rm_file("releases/glob/day=1/a.parquet")
    assert column(land(opened)["s"], "id") == ["3"]
    assert len(list(opened.state.landed.rglob("a.parquet"))) == 1


@pytest.mark.services
def test_lake_tables_on_s3_are_built_and_their_secret_is_stored_nowhere(s3, tmp_path, monkeypatch, caplog):
    catalog = put_tables(s3, tmp_path, "lake")
    s3_client(s3.url).pipe_file("releases/lake/sites.csv", b"id,name\n1,North\n3,South\n")
    monkeypatch.setenv("LAKE_SECRET", SECRET)
    options = login(s3) | {"secret": "${LAKE_SECRET}"}
    sources = {
        "s": {"delta": "s3://releases/lake/counts", "options": options},
        "stock": {"iceberg": "s3://releases/lake/shop/stock", "options": options},
        "named": {"iceberg": "shop.stock", "catalog": catalog | {"s3.secret-access-key": "${LAKE_SECRET}"}},
        "sites": {"path": "s3://releases/lake/sites.csv", "options": options},
    }
    opened = workspace(tmp_path / "site", {}, sources, embedding="none", **KEYED)
    caplog.set_level(logging.INFO)
    Site(opened.root).build("2025-01-01T00:00:00Z")
    assert [column(one, "id") for one in land(opened).values()] == [["1", "3"]] * 4
    assert SECRET not in caplog.text + repr(opened.config) + opened.config.model_dump_json()
    assert not [file for file in opened.root.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]
    for path, advice in {"counts/*.parquet": "delta: s3://releases/lake/counts}", "shop/**/*": "iceberg: s3:"}.items():
        with pytest.raises(ConfigError, match=advice):
            land_file(tmp_path / "glob", None, path=f"s3://releases/lake/{path}", options=options)


@pytest.mark.services
@pytest.mark.parametrize("key, path", [("path", "a.csv"), ("path", "*.csv"), ("delta", "t"), ("iceberg", "t")])
def test_a_store_that_refuses_or_is_down_is_an_error_without_the_secret(s3, tmp_path, key, path):
    for fault in ({"secret": "a-wrong-secret"}, {"endpoint_url": f"http://127.0.0.1:{free_port()}"}):
        options = login(s3) | fault
        with pytest.raises(PackhouseError, match="cannot be read") as failed:
            land(workspace(tmp_path, {}, {"s": {key: f"s3://releases/{path}", "options": options}}))
        assert options["secret"] not in str(failed.value)
