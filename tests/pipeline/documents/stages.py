"""Running `collect` and `split` as a build does, with a plain list in the place of dbt's snapshot."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.core.times import FOREVER
from packhouse.pipeline.documents import collect, split
from tests.support import count_tokens, make_workspace

TEXTS = ("id", "collection", "document", "edition", "title", "text", "record")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in TEXTS]
    + [(name, pa.int64()) for name in ("effective_from", "valid_from", "valid_to")]
    + [("rule", pa.int32())]
)


def count(texts):
    return [count_tokens(text) for text in texts]


def folder(root, files, settings="", more="", path="docs"):
    config = f"access: {{default: everyone}}\ndocuments:\n  c: {{path: '{path}', {settings}}}\n{more}"
    return make_workspace(root, config, {f"docs/{name}": content for name, content in files.items()})


def collected(workspace, tables=None):
    table = pq.read_table(collect(workspace, tables or {}).file)
    at = table.schema.get_field_index("effective_from")
    return table.set_column(at, "effective_from", table["effective_from"].cast(pa.int64())).to_pylist()


def split_rows(workspace, rows):
    blank = {"id": "doc:c/d", "collection": "c", "document": "d", "edition": "", "title": "T", "record": "{}"}
    rows = [blank | {"valid_from": 1, "valid_to": FOREVER, "rule": 7} | row for row in rows]
    return split(workspace, pa.Table.from_pylist(rows, SCHEMA), count).to_pylist()


def passages(workspace, tables=None):
    return split_rows(workspace, collected(workspace, tables))


def read(root, name, content, more=""):
    found = passages(folder(root, {name: content}, more=more))
    return found[0]["title"], [(row["headings"], row["text"]) for row in found]


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()
