import random
from collections import Counter

import duckdb
import pytest

from packhouse.errors import ConfigError
from tests.store import CONFIG, FILES
from tests.support import SUPPORT, Site

pytestmark = pytest.mark.slow  # most of these build several times


def test_a_rebuild_shows_exactly_what_changed_and_embeds_only_that(tmp_path):
    site = Site(tmp_path, CONFIG.replace("embedding: none", ""), FILES)
    assert site.build("2024-02-01").counts["embedded"] == 5
    before = site.fragments("Customer:bo", **SUPPORT)
    assert site.search("修改收货地址")[0]["document"] == "配送.md"

    site.edit("orders.csv", "2,ann,paid", "2,ann,cancelled")
    site.edit("items.csv", "1,2,pot\n", "")
    site.edit("handbook/refunds.md", "never expire", "expire after a year")
    (tmp_path / "handbook/配送.md").unlink()
    outcome = site.build("2024-03-01")

    assert outcome.changes == {
        "entity changed": 1,
        "entity removed": 1,
        "edge removed": 1,
        "document changed": 1,
        "document removed": 1,
    }
    assert (outcome.counts["embedded"], outcome.counts["rendered"]) == (1, 1)
    assert site.fragments("Customer:ann", **SUPPORT)["Order:2"]["data"]["status"] == "cancelled"
    assert site.fragments("Item:1|2", **SUPPORT) is None
    assert "Item:1|2" not in site.fragments("Order:1", **SUPPORT)
    assert site.fragments("Customer:bo", **SUPPORT) == before
    found = {hit["text"] for query in ("vouchers", "修改收货地址") for hit in site.search(query)}
    assert "Vouchers expire after a year." in found
    assert found <= {"Vouchers expire after a year.", "A refund takes five days."}

    then = {"as_of": "2024-02-15"}
    assert site.data("Order:2", then, **SUPPORT)["status"] == "paid"
    assert "Item:1|2" in site.fragments("Order:1", then, **SUPPORT)
    assert site.search("vouchers", then)[0]["text"] == "Vouchers never expire."
    assert site.fragments("Order:2", {"as_of": "2024-01-31"}, **SUPPORT) is None
    assert {(row["kind"], row["id"], row["change"]) for row in site.json("diff")} == {
        ("entity", "Order:2", "changed"),
        ("entity", "Item:1|2", "removed"),
        ("edge", "Item:1|2", "removed"),
        ("document", "doc:handbook/refunds.md", "changed"),
        ("document", "doc:handbook/配送.md", "removed"),
    }


def test_a_build_with_no_change_publishes_nothing(store):
    assert not store.build().published
    header, *rows = (store.root / "items.csv").read_text().splitlines()
    store.write({"items.csv": "\n".join([header, *reversed(rows), rows[0]]) + "\n"})
    assert not store.build().published
    assert [release["id"] for release in store.json("releases")] == ["r000001"]


def test_history_keeps_every_version_with_its_source_batch_time_and_trust(store):
    store.edit("orders.csv", "5,cy,new,50,,\n", "")
    store.build("2024-03-01")
    store.write({"orders.csv": FILES["orders.csv"]})
    store.build("2024-04-01")
    with duckdb.connect(next((store.root / ".packhouse/history").iterdir()), read_only=True) as history:
        rows = history.sql(
            "select source, batch, trust, valid_from::date::text, valid_to::date::text "
            "from entity_versions where id = 'Order:5' order by 4"
        ).fetchall()
    assert rows == [
        ("orders", "orders@1", "reviewed", "2024-02-01", "2024-03-01"),
        ("orders", "orders@3", "reviewed", "2024-04-01", None),
    ]
    seen = [bool(store.fragments("Order:5", {"as_of": f"2024-0{month}-15"}, **SUPPORT)) for month in (2, 3, 4)]
    assert seen == [True, False, True]


def test_a_dangling_edge_is_reported_and_connects_when_its_target_arrives(store):
    store.edit("orders.csv", "5,cy", "5,di")
    [warning] = store.build().warnings
    assert "1 Order entities are missing a PLACED_BY link" in warning and "Order:5 → Customer:di" in warning
    assert "Customer:di" not in store.fragments("Order:5", **SUPPORT)
    store.edit("customers.csv", "cy,", "di,Di Dunn,\ncy,")
    assert store.build().warnings == []
    assert "Customer:di" in store.fragments("Order:5", **SUPPORT)


def test_the_clock_must_advance(store):
    store.edit("orders.csv", "new,50", "new,51")
    for at in ("2024-01-31", "2024-02-01"):
        with pytest.raises(ConfigError, match="must advance"):
            store.build(at)


def test_a_change_of_access_alone_takes_effect_and_governs_history(store):
    store.edit("packhouse.yml", '"roles:support", "customer:{customer}"', '"roles:support"')
    store.edit(
        "packhouse.yml",
        "fields: [status, total]",
        "fields: [status, total]\n    restricted: {total: {any: roles:finance}}",
    )
    assert store.build().published
    for when in ({}, {"as_of": "2024-02-15"}):
        assert store.fragments("Order:1", when, customer="ann") is None
        assert store.fragments("Item:1|1", when, customer="ann") is None
        assert store.data("Order:1", when, **SUPPORT) == {"status": "shipped", "total": "***"}


SHIFTING = """
embedding: none
access: {default: everyone}
sources:
  parts: {path: parts.csv, max_loss: 1, trust: TRUST}
  uses: {path: uses.csv, max_loss: 1}
  also: {path: also.csv, max_loss: 1}
entities: {Part: {source: parts, key: id}, Job: {}}
relations:
  - {type: USES, source: uses, from: {Job: job}, to: {Part: part}, max_dangling: 1}
  - {type: USES, source: also, from: {Job: job}, to: {Part: part}, max_dangling: 1}
events:
  log: {source: uses, entity: {Job: job}, columns: {used: day}}
"""
VERSIONS = """
    select id, record ->> 'size', source, trust, batch from entity_versions where valid_to is null
    union all select start_id, end_id, source, trust, batch from edge_versions where valid_to is null
    union all select entity_id, make_timestamp(happened_at)::date::text, source, trust, batch from event_versions
    where valid_to is null
"""


def test_history_follows_random_changes_and_renews_only_the_rows_that_they_touch(tmp_path):
    dice, site, batches = random.Random(4), Site(tmp_path), {}
    parts, uses, also = {"p0": "s"}, set(), set()
    for number, trust in enumerate(["reviewed", "reviewed", "entered", "entered"], 1):
        parts = {key: size for key, size in parts.items() if dice.random() < 0.8}
        parts |= {f"p{dice.randrange(8)}": dice.choice("sml") for _ in range(4)}
        pairs = [(f"j{dice.randrange(5)}", f"p{dice.randrange(2)}") for _ in range(8)]
        uses ^= {(*pair, f"2024-01-0{dice.randint(1, 2)}") for pair in pairs[:5]}
        also ^= set(pairs[4:])
        tables = {"parts": [("id", "size"), *parts.items()], "also": [("job", "part"), *also]}
        tables["uses"] = [("job", "part", "day"), *uses, *uses]
        site.write({f"{name}.csv": "\n".join(map(",".join, rows)) for name, rows in tables.items()})
        site.write({"packhouse.yml": SHIFTING.replace("TRUST", trust)})
        site.build(f"2024-02-0{number}")

        edges = {(job, part): "uses" for job, part, _ in uses} | dict.fromkeys(also, "also")
        jobs = {job: min(source for (own, _), source in edges.items() if own == job) for job, _ in edges}
        expected = {(f"Part:{key}", size, "parts", trust) for key, size in parts.items()}
        expected |= {(f"Job:{job}", None, source, "entered") for job, source in jobs.items()}
        expected |= {(f"Job:{job}", f"Part:{part}", source, "entered") for (job, part), source in edges.items()}
        expected |= {(f"Job:{job}", day, "uses", "entered") for job, _, day in uses}
        batches = {row: batches.get(row, f"{row[2]}@{number}") for row in expected}
        with duckdb.connect(next((tmp_path / ".packhouse/history").iterdir()), read_only=True) as history:
            assert Counter(history.sql(VERSIONS).fetchall()) == Counter((*row, batch) for row, batch in batches.items())
