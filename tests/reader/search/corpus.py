"""Small indexes for the search tests."""

import numpy as np
import pyarrow as pa

from packhouse.core.times import FOREVER
from packhouse.pipeline.embed import write_index
from packhouse.reader.search import SearchIndex
from tests.support import make_workspace

KEYWORDS_ONLY = "embedding: none"

SHOP = [
    ("Refund policy", [], "We pay the price back to the original card within five working days."),
    ("Support handbook", ["Escalation"], "Quote the refund policy. If the refund policy does not settle it, escalate."),
    ("Shipping", ["Delays"], "Parcel SH-1042 was held at customs for a week."),
    ("Shipping", ["Delays"], "Parcel SH-1043 was held at the depot for a day."),
    ("Supplier contract", ["Payment"], "Invoices are settled sixty days after the goods arrive."),
    ("配送规则", ["修改收货地址"], "订单发货前，顾客可以修改收货地址；发货后不再受理。"),
    ("发票规则", ["开具发票"], "发票抬头和开票地址以下单时填写的为准，开具后不能更改。"),
    ("售后规则", ["退货"], "顾客自收到商品之日起七日内可以退货，且无需说明理由。"),
    ("Security", ["Passwords"], "Staff choose a passphrase of at least sixteen characters."),
]


def configured(root, settings=""):
    return make_workspace(root, f"access: {{default: everyone}}\n{settings}\n")


def table(passages):
    rows = [("", [], passage) if isinstance(passage, str) else passage for passage in passages]
    schema = pa.schema({"title": pa.string(), "headings": pa.list_(pa.string()), "text": pa.string()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def indexed(root, passages, settings="", name="index"):
    workspace = configured(root, settings)
    write_index(workspace, table(passages), root / name)
    return SearchIndex(root / name, workspace.state.encoders)


def shelved(workspace, passages, name="index", **given):
    """With the columns that Elasticsearch filters by."""
    usual, rows = (
        {"collection": "help", "rule": 1, "intents": [], "valid_from": 0, "valid_to": FOREVER},
        table(passages),
    )
    for column, value in usual.items():
        rows = rows.append_column(column, pa.array(given.get(column, [value] * len(passages))))
    workspace.state.create()
    write_index(workspace, rows, workspace.root / name)
    return SearchIndex(workspace.root / name, workspace.state.encoders)


def everything(index):
    return np.ones(index.pins.passages, bool)


def found(index, query, k=10, **options):
    return [hit.passage for hit in index.search(query, everything(index), k, **options)]
