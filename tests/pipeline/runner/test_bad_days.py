import gc
import json
import os
import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module

import duckdb
import httpx
import pytest

from packhouse.core.files import remove
from packhouse.core.stages import STAGES
from tests.pipeline.runner.crashes import (
    exit_codes,
    in_a_child,
    killed_after,
    killed_before,
    on_a_small_disk,
    processes,
    remains,
)
from tests.support import SUPPORT, Site, holds, serving, until

pytestmark = pytest.mark.slow  # most of these build several times


def total(site, **query):
    """As a reader that starts now serves it."""
    return Site(site.root).data("Order:5", query, **SUPPORT)["total"]


def test_a_build_that_is_killed_at_any_moment_leaves_the_old_state_or_the_new(store):
    def start(number):
        store.edit("orders.csv", f"new,{number - 1},", f"new,{number},")
        child = processes.Process(target=Site(store.root).build)
        child.start()
        return child, time.monotonic()

    child, began = start(51)
    child.join()
    took, served, dice = time.monotonic() - began, [50, 51], random.Random(5)
    for number in range(52, 58):
        child, _ = start(number)
        child.join(took * dice.uniform(number - 52, number - 51) / 6)
        child.kill()
        child.join()
        assert total(store) in (served[-1], number)
        served.append(total(store))
    store.build()
    assert total(store) == 57
    assert total(store, as_of="2024-02-02") == 50


def test_a_build_that_is_killed_at_each_stage_changes_nothing(store):
    """Each starts from what the last one left."""
    store.edit("orders.csv", "new,50,", "new,51,")
    for stage in STAGES[1:]:
        assert (exit_codes((killed_before, stage, store.root)), total(store)) == ([-signal.SIGKILL], 50), stage
    assert store.build().release == "r000002"
    assert (total(store), total(store, as_of="2024-02-02")) == (51, 50)


def interrupted(site, folder, *command):
    """What a kill would leave at each step of the command, and what real kills at random moments among those leave."""
    stepwise, dice = in_a_child(remains, site.copy(folder / "whole").root, folder / "steps", command), random.Random(5)
    steps, killed = list(stepwise)[1:-1], [site.copy(folder / f"killed-{number}") for number in range(3)]
    for one in killed:
        moment = dice.choice(steps) - 1, dice.uniform(0, 0.01)
        assert exit_codes((killed_after, *moment, one.root, command)) == [-signal.SIGKILL]
    return list(stepwise.values()), killed


def test_a_kill_at_any_step_of_publishing_needs_no_clean_up(store, tmp_path):
    store.edit("packhouse.yml", "name: store", "releases: {keep: 1}")
    store.edit("orders.csv", "new,50,", "new,51,")
    stepwise, killed = interrupted(store, tmp_path, "build")
    served = list(map(total, stepwise))
    assert served == sorted(served) and set(served) == {50, 51}
    for site in (*stepwise, *killed):
        assert (total(site), site.build().published) in [(50, True), (51, False)]
        assert (total(site), total(site, as_of="2024-02-02")) == (51, 50)
    # The one that was killed while it deleted a release.
    halfway = next(site for site in stepwise if list(site.root.glob(".packhouse/releases/pruned-*")))
    halfway.edit("orders.csv", "new,51,", "new,52,")
    gc.collect()  # the apps that `total` made still have their releases open, which keeps those from being pruned
    halfway.build()
    assert [path.name for path in halfway.root.glob(".packhouse/releases/*")] == ["r000003"]


def test_a_kill_at_any_step_of_a_rollback_gives_no_access_back(store, tmp_path):
    store.edit("orders.csv", "new,50,", "new,51,")
    store.edit("orders.csv", "1,ann,", "1,bo,")
    store.build()
    stepwise, killed = interrupted(store, tmp_path, "rollback")
    assert set(map(total, stepwise)) == {50, 51}
    assert not any(site.fragments("Order:1", customer="ann") for site in (*stepwise, *killed))
    for site in ([site for site in stepwise if total(site) == 51][-1], *killed):
        if total(site) == 51:
            site.json("rollback")
        assert (total(site), site.fragments("Order:1", customer="ann")) == (50, None)


def test_an_erasure_that_is_killed_at_any_step_holds_and_is_finished_by_running_it_again(store, tmp_path):
    store.send({"id": "a", "entity": "Customer:cy", "at": "2024-03-01", "set": {"name": "Cy Cooperson"}})
    command = "erase", "Customer:cy", "--yes"
    (before, *stepwise), killed = interrupted(store, tmp_path, *command)
    assert before.fragments("Customer:cy", **SUPPORT) and len(stepwise) > 5
    for site in (*stepwise, *killed):
        recorded = site in stepwise or bool(site.journal().erasures())  # a real kill may come before that
        assert (site.fragments("Customer:cy", **SUPPORT) is None, total(site)) == (recorded, 50)
        assert site.cli(*command).exit_code == 0
        assert not holds(site.state.folder, "Cy Cooper")


def test_two_builds_at_once_take_turns(store):
    store.edit("orders.csv", "new,50,", "new,51,")
    assert exit_codes((Site(store.root).build,), (Site(store.root).build,)) == [0, 0]
    assert [release["id"] for release in store.json("releases")] == ["r000002", "r000001"]


def build_with_ever_more_room(disk):
    disk.site.edit("orders.csv", "new,50,", "new,51,")
    for room in range(0, 2**26, 2**21):
        with disk.full(room):
            result = disk.site.cli("build")
        if result.exit_code == 0:
            break
        assert "Free some space" in result.stderr, result.stderr
        assert total(disk.site) in (50, 51)  # it may have run out as it wrote the report
    return room, total(disk.site), total(disk.site, as_of="2024-02-02")


def test_a_build_on_a_full_disk_says_so_and_succeeds_once_there_is_room(store, tmp_path):
    room, *totals = on_a_small_disk(build_with_ever_more_room, store, tmp_path / "disk")
    assert room > 2**21 and totals == [51, 50]


def write_until_full(disk):
    site, headers = disk.site, disk.site.headers(scope="events:write", **SUPPORT)

    def send(number):
        event = {"id": str(number), "entity": "Order:5", "at": "2024-03-01", "set": {"total": number}}
        return site.client.post("/v1/events", json={"events": [event]}, headers=headers)

    with disk.full(200_000):
        number, refusal = next((n, answer) for n in range(100, 999) if (answer := send(n)).status_code != 200)
        assert number > 100 and refusal.status_code == 503 and "Free some space" in refusal.text
        assert site.data("Order:5", **SUPPORT)["total"] == number - 1
        assert site.client.post("/v1/context", json={"query": "refund"}, headers=headers).status_code == 200
    assert total(site) == number - 1
    assert send(number).json["results"][0]["status"] == "applied" and total(site) == number


def test_a_reader_on_a_full_disk_refuses_events_keeps_serving_and_recovers(store, tmp_path):
    on_a_small_disk(write_until_full, store, tmp_path / "disk")


def test_a_document_that_is_saved_while_it_is_read_is_never_kept_in_part(store, monkeypatch):
    collect = import_module("packhouse.pipeline.documents.collect")  # the package exports a function of this name
    whole, read = "# Fees\n\nA fee applies. It is waived for members.\n", collect.read

    def read_during_a_save(path, *settings):
        monkeypatch.undo()
        path.write_text(whole[:22])
        half = read(path, *settings)
        path.write_text(whole)
        return half

    store.write({"handbook/fees.md": whole})
    monkeypatch.setattr(collect, "read", read_during_a_save)
    first = store.cli("build")
    assert first.exit_code == 0 or "changed while it was read" in first.stderr
    store.build()
    assert store.search("fee")[0]["text"] == "A fee applies. It is waived for members."


def test_a_reader_that_is_killed_while_it_writes_loses_no_acknowledged_event(store):
    headers, acknowledged = store.headers(scope="events:write"), []

    def write(client, writer):
        with suppress(httpx.TransportError):
            for number in range(10_000):
                key = f"{writer}-{number}"
                event = {"id": key, "entity": f"Order:{key}", "at": "2024-03-01", "set": {"status": "new"}}
                client.post("/v1/events", json={"events": [event]}, headers=headers).raise_for_status()
                acknowledged.append(key)

    with ThreadPoolExecutor(3) as pool, serving(store, workers=2) as client:
        writers = [pool.submit(write, client, name) for name in "abc"]
        until(lambda: len(acknowledged) >= 100 or any(writer.done() for writer in writers), 600)
        os.killpg(client.pid, signal.SIGKILL)
        for writer in writers:
            writer.result()
    assert len(acknowledged) >= 100
    assert all(store.data(f"Order:{key}", **SUPPORT)["status"] == "new" for key in acknowledged)


def test_the_pointer_history_and_journal_are_a_whole_backup(store, tmp_path):
    store.send({"id": "a", "entity": "Order:5", "at": "2024-03-01", "set": {"status": "paid"}})
    restored = store.copy(tmp_path / "restored")
    for path in (restored.state.folder).iterdir():
        if not path.name.startswith(("current.json", "history", "journal.")):
            remove(path)
    assert restored.build().published
    assert restored.data("Order:5", **SUPPORT)["status"] == "paid"
    assert restored.data("Order:5", {"as_of": "2024-02-15"}, **SUPPORT)["status"] == "new"


def raise_format(path):
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    elif path.suffix == ".duckdb":
        with duckdb.connect(path) as history:
            history.execute("update format set version = 99")
    else:
        with closing(sqlite3.connect(path, isolation_level=None)) as journal:
            journal.execute("update settings set value = '99' where name = 'format'")


@pytest.mark.parametrize(
    ("file", "commands"),
    [
        ("current.json", ["build", "pack Order:1", "rollback"]),
        ("releases/r000001/manifest.json", ["pack Order:1", "erase Order:1 --yes"]),
        ("history/r000001.duckdb", ["build", "batches", "erase Order:1 --yes"]),
        ("journal.sqlite", ["build", "pack Order:1", "review"]),
    ],
)
def test_a_newer_format_is_refused(store, file, commands):
    raise_format(store.state.folder / file)
    store.edit("orders.csv", "new,50,", "new,51,")
    for command in commands:
        result = store.cli(*command.split())
        assert result.exit_code == 1 and "has format 99" in result.stderr and "Upgrade" in result.stderr, command
