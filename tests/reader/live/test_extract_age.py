"""An extract outranks only the live events that came before it."""

import os
from datetime import UTC

import pytest

from packhouse.core import times
from tests.support import Site, event

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
embedding: none
access: {default: {any: ["roles:staff"]}}
sources:
  orders: {path: orders.csv, max_loss: 1}
  copied: {sql: "select id, status from orders", max_loss: 1}
  shares: {path: shares.csv, max_loss: 1}
  files: {path: files.csv}
entities:
  Order: {source: orders, key: id, fields: [status], access: {any: ["roles:staff", "sub:{owner}"]}}
  Copy: {source: copied, key: id, access: {any: ["roles:staff"]}}
  File: {source: files, key: id, access: {like: SHARED_WITH}}
relations:
  - {type: SHARED_WITH, source: shares, from: {File: file}, to: {Order: order}}
"""
FILES = {
    "orders.csv": "id,owner,status\n1,ann,paid\n2,ann,paid\n3,ann,paid\n4,dan,paid\n",
    "shares.csv": "file,order\nkept,4\n",
    "files.csv": "id,name\nkept,a\nplan,b\n",
}
EXPORT = {
    "orders.csv": "id,owner,status\n1,bob,paid\n2,ann,shipped\n3,ann,shipped\n4,dan,paid\n5,ann,new\n",
    "shares.csv": "file,order\nplan,4\n",
}
SHARE = {"type": "SHARED_WITH", "to": "Order:4"}
FIRST = [
    ("Order:1", {"set": {"owner": "bob"}}),
    ("Order:2", {"set": {"status": "shipped"}}),
    ("Copy:2", {"set": {"status": "shipped"}}),
    ("Order:3", {"set": {"status": "shipped"}}),
    ("Order:5", {"set": {"owner": "ann", "status": "new"}}),
    ("File:plan", {"link": SHARE}),
    ("File:kept", {"unlink": SHARE}),
]
SECOND = [
    ("Order:1", {"set": {"owner": "cy"}}),
    ("Order:2", {"set": {"status": "delivered"}}),
    ("Copy:2", {"set": {"status": "delivered"}}),
    ("Order:3", {"delete": True}),
    ("Order:5", {"delete": True}),
    ("File:plan", {"unlink": SHARE}),
    ("File:kept", {"link": SHARE}),
]
AS_EXPORTED = ["bob"], ["shipped", "shipped"], ["Order:3", "Order:5"], ["File:plan"]
AS_LAST_SENT = ["cy"], ["delivered", "delivered"], [], ["File:kept"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("extracts"), CONFIG, FILES, "2024-02-01")


def send(site, changes, at):
    return site.send(*(event(f"{at} {entity}", entity, at, **acts) for entity, acts in changes))


def export(site, files, at):
    site.write(files)
    for name in files:
        os.utime(site.root / name, ns=(times.parse(at, UTC) * 1000,) * 2)


def served(site):
    return (
        [name for name in ("ann", "bob", "cy") if site.data("Order:1", sub=name)],
        [site.data(entity, roles="staff")["status"] for entity in ("Order:2", "Copy:2")],
        [entity for entity in ("Order:3", "Order:5") if site.data(entity, roles="staff")],
        [entity for entity in ("File:kept", "File:plan") if site.data(entity, sub="dan")],
    )


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2024-02-03T00:00", AS_LAST_SENT),
        ("2024-02-04T00:20", AS_LAST_SENT),  # the export was still running, and repeats the first events
        ("2024-02-05T00:00", AS_EXPORTED),
        ("1980-01-01T00:00", AS_EXPORTED),  # an archive's date says nothing
    ],
)
def test_an_export_outranks_only_the_events_before_it(site, written, expected):
    send(site, FIRST, "2024-02-02")
    send(site, SECOND, "2024-02-04")
    export(site, EXPORT, written)
    site.build("2024-02-06")
    assert served(site) == expected


def test_events_that_arrive_after_the_build_are_compared_with_its_export(site):
    export(site, EXPORT, "2024-02-03")
    site.build("2024-02-06")
    assert set(send(site, [("Order:1", {"set": {"owner": "ann"}}), SECOND[-1]], "2024-02-02")) == {"stale"}
    assert served(site) == AS_EXPORTED
    assert set(send(site, SECOND, "2024-02-04")) == {"applied"}
    assert served(site) == AS_LAST_SENT
    site.build("2024-02-07")
    assert served(site) == AS_LAST_SENT


def test_a_late_event_shows_that_a_running_export_had_read_the_row_before_its_deletion(site):
    send(site, [SECOND[3]], "2024-02-04T00:00")
    export(site, EXPORT, "2024-02-04T00:20")
    site.build("2024-02-06")
    assert site.data("Order:3", roles="staff")
    send(site, [FIRST[3]], "2024-02-03T23:50")
    assert not site.data("Order:3", roles="staff")


def test_no_source_is_newer_than_the_moment_at_which_it_was_read(site):
    export(site, EXPORT, "2072-01-01")
    site.build(through="land")
    send(site, SECOND, times.rfc3339(times.now()))
    site.build(reuse=True)
    assert served(site) == AS_LAST_SENT


def test_a_time_of_update_in_the_future_outranks_no_later_event(tmp_path):
    config = """
        embedding: none
        access: {default: {any: ["sub:{owner}"]}}
        sources: {orders: {path: orders.csv}}
        entities: {Order: {source: orders, key: id, fields: [owner], updated_at: changed}}
    """
    local = times.rfc3339(times.now() + 8 * times.HOUR)[:19]
    site = Site(
        tmp_path, config, {"orders.csv": f"id,owner,total,changed\n1,bob,1,{local}\n2,bob,2,2072-01-01T00:00:00\n"}
    )
    assert "entities.Order.updated_at is in the future in 2 row(s)" in site.cli("build").stderr
    now = times.rfc3339(times.now())
    changes = event("a", "Order:1", now, set={"owner": "cy"}), event("b", "Order:2", now, delete=True)
    assert site.send(*changes) == ["applied"] * 2
    assert site.send(event("c", "Order:1", "2024-01-01", set={"owner": "ann"})) == ["stale"]
    for rebuild in (False, True):
        if rebuild:  # the same rows are exported again, and become new versions since a column is mapped
            os.utime(site.root / "orders.csv")
            site.edit("packhouse.yml", "fields: [owner]", "fields: [owner, total]")
            assert site.build().published
        assert site.data("Order:1", sub="cy") and not site.data("Order:1", sub="bob")
        assert not site.data("Order:2", sub="bob")
