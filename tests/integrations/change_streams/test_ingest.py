import base64
import json
import os
import re
import threading
from decimal import Decimal
from io import BytesIO
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.integrations.change_streams import json_lines
from packhouse.integrations.change_streams.debezium import ConnectSchema, ValueFormats
from packhouse.integrations.change_streams.debezium_values import ValueDecoder
from packhouse.integrations.change_streams.ingestion import Ingestion
from tests.support import Site, until

CONFIG = """
embedding: none
timezone: Asia/Shanghai
access: {default: everyone}
sources:
  orders: {path: orders.csv}
  people: {path: people.csv}
  watchers: {path: watchers.csv}
  scans: {path: scans.csv}
entities:
  Order: {source: orders, key: id, fields: [status, total, due, paid_at, gift]}
  Person: {source: people, key: id}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Person: person_id}}
  - {type: WATCHES, source: watchers, from: {Person: person_id}, to: {Order: order_id}}
events:
  steps: {source: orders, entity: {Order: id}, columns: {paid: paid_at}}
  tracking: {source: scans, entity: {Order: order_id}, activity: step, time: at}
"""
FILES = {
    "orders.csv": """
        id,person_id,status,total,due,paid_at,gift,internal
        1,ann,new,10.50,2024-01-05,,true,x
        2,ann,paid,20,2024-01-06,2024-01-03 09:00,false,y
        """,
    "people.csv": "id,name\nann,Ann\nbo,Bo\n",
    "watchers.csv": "person_id,order_id\nbo,2\n",
    "scans.csv": "order_id,step,at\n2,packed,2024-01-04 09:00\n",
}
MARCH = 1_709_251_200_000  # 2024-03-01T00:00:00Z
COLUMNS = [
    {"field": "due", "type": "int32", "name": "io.debezium.time.Date"},
    {"field": "paid_at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    {"field": "total", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
]
SCHEMA = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": COLUMNS}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("shop"), CONFIG, FILES, "2024-02-01T00:00:00Z")


def change(op, table="orders", before=None, after=None, ms=0, **source):
    source = {"connector": "postgresql", "db": "shop", "schema": "public", "lsn": 100 + ms} | source
    return {"op": op, "before": before, "after": after, "source": source | {"table": table, "ts_ms": MARCH + ms}}


def ingest(site, *values, options=()):
    site.write({"in.jsonl": b"".join((v if isinstance(v, bytes) else json.dumps(v).encode()) + b"\n" for v in values)})
    result = site.cli("ingest", str(site.root / "in.jsonl"), "--json", *options)
    counts = {status: count for status, count in json.loads(result.stdout).items() if count}
    assert result.exit_code == ("rejected" in counts)
    return counts, result.stderr


def test_bad_lines_are_named_and_the_good_ones_around_them_are_applied(site):
    event = {"id": "a", "entity": "Order:1", "at": "2024-03-01T00:00:00Z", "set": {"status": "held"}}
    first = b"\xef\xbb\xbf" + json.dumps(event).encode() + b"\r"
    others = [event | {"id": "b", "entity": "Ordr:1"}, event | {"id": "c", "set": {"colour": 1}}, {"events": [event]}]
    counts, said = ingest(site, first, b"", b'{"id": "cut', b'"\xff"', *others, b"[" * 100_000)
    assert counts == {"applied": 1, "duplicate": 1, "queued": 1, "rejected": 4}
    told = re.findall(r"(?m)^Line (\d+): (\w+)\.", said)
    assert told == [("3", "rejected"), ("4", "rejected"), ("5", "rejected"), ("6", "queued"), ("8", "rejected")]
    assert site.data("Order:1")["status"] == "held"


def test_a_row_with_its_schema_arrives_as_a_build_would_record_it(site):
    # The Debezium manual's own example: 2018-06-20 15:13:16.945104, with no zone.
    row = {"ID": 3, "person_id": "bo", "total": "+y4=", "due": 19783, "paid_at": 1529507596945104, "gift": 1}
    sent = {"schema": SCHEMA, "payload": change("c", after=row | {"status": "new", "internal": "z", "unknown": 1})}
    assert ingest(site, sent)[0] == {"applied": 1}
    expected = {"status": "new", "total": -12.34, "due": "2024-03-01", "paid_at": "2018-06-20T07:13:16.945104Z"}
    assert site.data("Order:3") == expected | {"gift": True}
    assert "Person:bo" in site.fragments("Order:3")
    sent["payload"]["ts_ms"] = MARCH + 999  # a restarted connector stamps it anew
    assert ingest(site, sent)[0] == {"duplicate": 1}


def test_without_a_schema_ambiguous_values_wait_for_an_option(site):
    timed = change("u", after={"id": 1, "paid_at": MARCH, "due": 19783})
    priced = change("u", after={"id": 2, "total": "1234"})
    counts, said = ingest(site, timed, priced)
    assert counts == {"rejected": 2}
    assert "--time-unit" in said and "--decimal-strings" in said and "1234" not in said
    assert ingest(site, timed, priced, options=["--time-unit", "Paid_At=ms", "--decimal-strings"])[0] == {"applied": 2}
    assert site.data("Order:1")["paid_at"] == "2024-02-29T16:00:00Z"
    assert site.data("Order:2")["total"] == 1234


def test_a_value_that_the_log_did_not_repeat_stays(site):
    ingest(site, change("u", after={"id": 1, "status": "__debezium_unavailable_value", "total": 3}))
    assert (site.data("Order:1")["status"], site.data("Order:1")["total"]) == ("new", 3)


@pytest.mark.parametrize(
    "places",
    [
        [{"lsn": 9}, {"lsn": 10}, {"lsn": 100}],
        [
            {"file": f"bin.{n}", "pos": pos, "row": row}
            for n, pos, row in ((999999, 50, 9), (999999, 50, 10), (10**6, 4, 0))
        ],
        [{"commit_lsn": f"00000027:00000ac0:{n:04x}", "change_lsn": "00000027:00000ac0:0002"} for n in (9, 10, 16)],
    ],
)
def test_the_log_orders_changes_inside_one_millisecond_however_they_arrive(site, places):
    sent = [change("u", after={"id": n, "status": f"s{at}"}, **p) for at, p in enumerate(places) for n in range(1, 9)]
    ingest(site, *reversed(sent))
    assert {site.data(f"Order:{n}")["status"] for n in range(1, 9)} == {"s2"}


def test_with_no_place_in_the_log_the_later_line_wins(site):
    sent = [change("u", after={"id": n, "status": status}, lsn=None) for status in "aba" for n in range(1, 9)]
    ingest(site, *sent)
    assert {site.data(f"Order:{n}")["status"] for n in range(1, 9)} == {"a"}
    assert ingest(site, *sent)[0] == {"duplicate": 24}


def test_a_changed_key_moves_the_entity_and_bookkeeping_is_skipped(site):
    counts, _ = ingest(
        site,
        *(change("d", before={"id": 1}), None, {"schema": None, "payload": None}, change("c", after={"id": 7})),
        *({"ts_ms": MARCH}, {"status": "END", "event_count": 2}, change("c", "audit", after={"id": 1})),
        change("u", before={"id": 2}, after={"id": 8}, ms=1),
    )
    assert counts == {"applied": 4, "skipped": 5}
    assert [n for n in (1, 2, 7, 8) if site.data(f"Order:{n}")] == [7, 8]


def test_link_rows_become_edges_and_log_rows_steps(site):
    old, new = {"person_id": "bo", "order_id": 2}, {"person_id": "bo", "order_id": 1}
    scan = change("c", "scans", after={"order_id": 1, "step": "loaded", "at": "2024-02-10T01:02:00Z"})
    assert ingest(site, change("u", "watchers", old, new), scan)[0] == {"applied": 3}
    assert "Person:bo" in site.fragments("Order:1")
    assert "Order:2" not in site.fragments("Person:bo")
    assert "loaded" in site.text("Order:1")
    keys_alone = [{"id": 5, "person_id": blank, "order_id": blank} for blank in (None, 0)]
    counts, said = ingest(site, *(change("d", "watchers", row, ms=1) for row in keys_alone))
    assert counts == {"rejected": 2} and "REPLICA IDENTITY FULL" in said


def test_a_truncate_removes_what_was_there_and_spares_what_came_later(site):
    earlier, later = change("c", after={"id": 3}), change("c", after={"id": 2}, ms=2)
    sent = [change("t", "watchers"), earlier, change("t", ms=1), later]
    ingest(site, *sent)
    assert [n for n in (1, 2, 3) if site.data(f"Order:{n}")] == [2]
    assert "Order:2" not in site.fragments("Person:bo")
    assert ingest(site, *sent)[0].keys() == {"duplicate"}


def test_a_table_is_matched_by_its_source_and_never_by_a_namesake(site):
    archived = change("d", before={"id": 1}, schema="archive")
    assert ingest(site, archived)[0] == {"rejected": 1}
    site.edit("packhouse.yml", "{path: orders.csv}", '{url: "${NOT_SET}", table: sales.order_rows}')
    sent = archived, change("d", "order_rows", before={"id": 2}, schema="sales")
    assert ingest(site, *sent)[0] == {"applied": 1, "skipped": 1}
    assert site.data("Order:1") and not site.data("Order:2")
    assert ingest(site, archived, options=["--table", "orders=archive.orders"])[0] == {"applied": 1}


@pytest.mark.parametrize("kind", ["epoch_seconds", "EPOCH_SECONDS", '"${KIND}"'])
def test_a_source_is_read_from_packhouse_yml_as_a_build_reads_it(site, monkeypatch, kind):
    monkeypatch.setenv("KIND", "epoch_seconds")  # without braces, $KIND is part of the table's name
    site.edit("packhouse.yml", "{path: orders.csv}", f"{{path: shop.db, table: at$KIND, types: {{paid_at: {kind}}}}}")
    sent = change("u", "at$KIND", after={"id": 1, "paid_at": MARCH // 1000})
    assert ingest(site, sent, options=["--time-unit", "ms"])[0] == {"applied": 1}
    assert site.data("Order:1")["paid_at"] == "2024-03-01T00:00:00Z"


def test_an_open_pipe_has_its_events_applied(site):
    source, sink = os.pipe()
    with open(source, "rb") as stream:  # noqa: PTH123
        thread = threading.Thread(target=Ingestion(site.root, ValueFormats(), {}).run, args=[stream])
        thread.start()
        try:
            os.write(sink, json.dumps(change("u", after={"id": 1, "status": "seen"})).encode() + b'\n{"half')
            until(lambda: site.data("Order:1")["status"] == "seen", 60)
        finally:
            os.close(sink)
            thread.join()


def test_an_endless_line_is_not_kept(monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_LINE_BYTES", 10)
    long, short = (line for batch in json_lines.line_batches(BytesIO(b"x" * 2**21 + b"\n{}")) for line in batch)
    assert len(long) < 2**19 and json_lines.parse(short) == {}
    with pytest.raises(json_lines.UnreadableLine, match="limit"):
        json_lines.parse(long)


DECODER = ValueDecoder(ZoneInfo("America/New_York"), ValueFormats(), {"unix": "epoch_seconds"})


@given(st.integers(-(10**38), 10**38), st.integers(0, 12))
def test_decimals_are_exact(unscaled, scale):
    encoded = base64.b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)).decode()
    number = DECODER.value("n", "decimal", {"scale": scale, "value": encoded}, None)
    assert number.as_tuple() == Decimal(unscaled).as_tuple()._replace(exponent=-scale)


@pytest.mark.parametrize(
    ("kind", "name", "sent", "expected"),
    [
        ("timestamp", "io.debezium.time.Timestamp", 1529476623000, "2018-06-20T10:37:03Z"),
        ("timestamp", "org.apache.kafka.connect.data.Timestamp", 1529476623000, "2018-06-20T10:37:03Z"),
        ("timestamp", "io.debezium.time.NanoTimestamp", 1529476623000001999, "2018-06-20T10:37:03.000001Z"),
        ("timestamp", "io.debezium.time.IsoTimestamp", "2018-06-20T06:37:03Z", "2018-06-20T10:37:03Z"),
        ("timestamp", "io.debezium.time.ZonedTimestamp", "2018-06-20T06:37:03Z", "2018-06-20T06:37:03Z"),
        ("timestamp", None, 86400, "1970-01-02T00:00:00Z"),
        ("date", "io.debezium.time.Date", -1, "1969-12-31"),
        ("text", "io.debezium.time.MicroTime", 3_723_000_000, "01:02:03"),
        ("nested", "io.debezium.data.Json", '{"a": [1]}', {"a": [1]}),
        ("decimal", None, "NAN", None),
    ],
)
def test_semantic_types(kind, name, sent, expected):
    assert DECODER.value("unix", kind, sent, ConnectSchema(name=name)) == expected
