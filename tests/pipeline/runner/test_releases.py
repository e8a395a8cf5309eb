import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from packhouse.core.stages import STAGES
from packhouse.pipeline.model import dbt
from packhouse.pipeline.upkeep.releases import fold_journal
from packhouse.reader import Reader
from tests.serving.callers import mark_erased
from tests.support import SUPPORT, event, serving

pytestmark = pytest.mark.slow  # most of these build several times


def change(site, total):
    site.edit("orders.csv", f"new,{total - 1},", f"new,{total},")
    return site.build()


def kept(site):
    return [(release["id"], release["live"]) for release in site.json("releases")]


def test_a_rollback_holds_until_an_input_changes(store):
    change(store, 51)
    assert store.json("rollback")["release"] == "r000001"
    assert kept(store) == [("r000002", False), ("r000001", True)]
    assert store.data("Order:5", **SUPPORT)["total"] == 50
    assert "No release older" in store.cli("rollback").stderr
    assert store.send({"id": "e", "entity": "Order:4", "at": "2024-03-01", "set": {"status": "paid"}}) == ["applied"]
    assert not store.build().published
    assert store.data("Order:5", **SUPPORT)["total"] == 50
    change(store, 52)
    assert store.data("Order:5", **SUPPORT)["total"] == 52
    assert store.data("Order:4", **SUPPORT)["status"] == "paid"
    store.json("rollback", "r000002")
    assert store.data("Order:5", **SUPPORT)["total"] == 51
    assert store.data("Order:4", **SUPPORT)["status"] == "paid"


def test_a_rollback_never_gives_access_back(store):
    store.edit("orders.csv", "1,ann,", "1,bo,")
    store.edit("packhouse.yml", "restricted: {phone:", 'restricted: {name: {any: ["roles:privacy"]}, phone:')
    store.edit("packhouse.yml", "path: handbook, access: everyone", "path: handbook")
    change(store, 51)
    kept = {"counts": {"entity": 1}, "ids": ["Order:1"]}
    assert store.json("rollback") == {"release": "r000003", "data_of": "r000001", "kept": kept}
    assert store.data("Order:5", **SUPPORT)["total"] == 50
    assert store.fragments("Order:1", customer="ann") is None
    assert store.fragments("Item:1|1", customer="ann") is None
    assert "Archer" not in store.get("Customer:ann", **SUPPORT).text
    assert store.search("refund") == []
    assert not store.build().published


def test_diff_lists_the_live_events_that_a_release_folded_in_whatever_their_dates(store):
    events = [
        event("a", "Order:4", "2024-09-01", set={"status": "paid"}),
        event("b", "Order:4", "2024-09-01", activity="paid"),
        event("c", "Item:3|1", "2024-02-02", unlink={"type": "ITEM_OF", "to": "Order:3"}),
        event("d", "Customer:cy", "2024-02-02", set={"phone": "555-0199"}),
    ]
    assert store.send(*events) == ["applied"] * 4
    assert fold_journal(store.workspace())
    rows = store.json("diff")
    assert {(row["kind"], row["id"]): (row["change"], row.get("fields") or row.get("part")) for row in rows} == {
        ("entity", "Order:4"): ("changed", {"status": ["new", "paid"]}),
        ("event", "Order:4"): ("added", "paid 2024-09-01T00:00:00Z steps"),
        ("edge", "Item:3|1"): ("removed", "-ITEM_OF-> Order:3"),
        ("entity", "Item:3|1"): ("changed", None),
        ("entity", "Customer:cy"): ("changed", {"phone": ["***", "***"]}),
    }
    assert {"status": ["paid", "new"]} in [row.get("fields") for row in store.json("diff", "2", "1")]
    for name in ("Order:3", "Order:4"):
        mark_erased(store, name)
    assert "Order:" not in store.cli("diff").stdout


def test_pruning_keeps_the_newest_and_whatever_a_reader_has_open(store):
    store.edit("packhouse.yml", "name: store", "releases: {keep: 1}")
    store.write({".packhouse/releases/.DS_Store": "", ".packhouse/releases/r000001 copy/manifest.json": ""})
    in_use = Reader(store.root).release()
    change(store, 51)
    assert kept(store) == [("r000002", True), ("r000001", False)]
    del in_use
    change(store, 52)
    assert kept(store) == [("r000003", True)]
    assert len(list((store.root / ".packhouse/history").iterdir())) == 1


def test_a_running_reader_picks_up_a_release_without_dropping_a_request(store):
    store.edit("packhouse.yml", "name: store", "releases: {keep: 1}")
    headers, answers = store.headers(**SUPPORT), []
    with serving(store, workers=2) as client, ThreadPoolExecutor(3) as pool:

        def fetch():
            while not building.done():
                answers.append(client.get("/v1/packs/Order/5", headers=headers))
                time.sleep(0.005)
            answers.append(client.get("/v1/packs/Order/5", headers=headers))

        answers.append(client.get("/v1/packs/Order/5", headers=headers))
        building = pool.submit(change, store, 51)
        for fetching in [pool.submit(fetch), pool.submit(fetch), building]:
            fetching.result()
    assert {answer.status_code for answer in answers} == {200}
    seen = {(answer.json()["release"], answer.json()["fragments"][0]["data"]["total"]) for answer in answers}
    assert seen == {("r000001", 50), ("r000002", 51)}


def test_a_damaged_release_is_refused_and_the_next_build_replaces_it(store):
    assert store.client.get("/readyz").json == {"status": "ready", "release": "r000001"}
    change(store, 51)
    damaged = store.root / ".packhouse/releases/r000002/graph/fragments.npy"
    damaged.write_bytes(damaged.read_bytes().replace(b"total=51", b"total=99"))
    assert store.data("Order:5", **SUPPORT)["total"] == 50
    assert store.client.get("/readyz").json == {"status": "degraded", "release": "r000001"}
    assert store.build().published
    assert store.data("Order:5", **SUPPORT)["total"] == 51


def test_stages_run_one_at_a_time_and_survive_a_manual_build_between_them(store):
    store.edit("orders.csv", "new,50,", "new,51,")
    assert not store.build(through="model", run="hourly").published
    assert store.build().release == "r000002"
    store.edit("orders.csv", "new,51,", "new,52,")
    assert [store.build(through=stage, run="hourly").published for stage in STAGES[3:]] == [False, False, False, True]
    assert store.data("Order:5", **SUPPORT)["total"] == 52


def test_the_dbt_projects_unit_tests_pass(store):
    store.edit("orders.csv", "new,50,", "new,51,")
    store.build(through="model", run="kept")
    state = store.state
    assert len(dbt.run(state, state.candidate, "test", "--select", "test_type:unit")) >= 4
