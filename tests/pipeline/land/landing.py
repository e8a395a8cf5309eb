"""Landing a source or two, and reading back what landed."""

import json

import duckdb
import openpyxl
import pyarrow as pa
import pytest

from packhouse.pipeline.land import land
from tests.support import make_workspace

TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
KEYED = {"entities": {"Thing": {"source": "s", "key": "id"}}}
TIMED = {"entities": {"Thing": {"source": "s", "key": "id", "updated_at": "at"}}}
HIDDEN = {"any": ["roles:privacy"]}


def workspace(root, files, sources, **config):
    files = {name: content.encode() if isinstance(content, str) else content for name, content in files.items()}
    text = json.dumps({"access": {"default": "everyone"}, "sources": sources, **config}, ensure_ascii=False)
    return make_workspace(root, text, files)


def land_file(root, content, config=None, path="s.csv", **settings):
    files = {} if content is None else {path: content}
    return land(workspace(root, files, {"s": {"path": path, **settings}}, **(config or {})))["s"]


def save_workbook(path, *merged, **sheets):
    book = openpyxl.Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)


def rows(landed):
    """Every value as text, with times in UTC."""
    with duckdb.connect() as db:
        db.execute("set timezone = 'UTC'")
        return db.execute(
            "select columns(*)::varchar from read_parquet(?, hive_partitioning = false)", [landed.file]
        ).fetchall()


def column(landed, name):
    return [row[list(landed.columns).index(name)] for row in rows(landed)]


def iceberg_stock(folder, **properties):
    """Create the Iceberg table shop.stock in a SQL catalog, and return it with that catalog's settings."""
    settings = {"type": "sql", "uri": f"sqlite:///{folder}/.catalog.db", "warehouse": f"file://{folder}"} | properties
    catalog = pytest.importorskip("pyiceberg.catalog").load_catalog("default", **settings)
    catalog.create_namespace("shop")
    stock = pa.table({"id": [1, 2, 3], "units": [10, 20, 30]})
    table = catalog.create_table("shop.stock", stock.schema)
    table.append(stock)
    return table, settings
