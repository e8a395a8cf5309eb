import io
import json
import logging
from datetime import UTC

from msgspec.structs import replace

from packhouse.airflow import alerts, settings
from packhouse.airflow.tasks import run_task
from packhouse.core import times
from packhouse.pipeline import publish
from packhouse.pipeline.check import freshness
from packhouse.release import manifest as stored
from packhouse.release.manifest import PendingChange
from tests.airflow.airflows import run, webhook


def at(text):
    return times.parse(text, UTC)


def test_the_warm_and_cold_deadlines_follow_the_schedule_and_the_approval(store):
    store.edit("packhouse.yml", "items.csv}", "items.csv, refresh: cold}")
    store.edit("packhouse.yml", "name: store", "timezone: Asia/Shanghai\nschedules: {snapshots: '0 6,18 * * *'}")
    config, pointer = store.workspace().config, stored.require_pointer(store.state)
    approved = {"items": PendingChange("x", 0, {}, at("2024-03-01T10:00Z"))}
    pointer = replace(pointer, snapshot_at=at("2024-03-01T06:00:20+08:00"), waiting=approved)
    deadlines = freshness.with_deadlines(config, pointer).stale_after
    assert (deadlines["orders"], deadlines["items"]) == (at("2024-03-01T18:05+08:00"), at("2024-03-01T11:00Z"))

    def late(time):
        return {one.sla for one in freshness.sla_statuses(config, pointer, at(time)) if one.breached}

    assert [late(f"2024-03-01T{time}Z") for time in ("10:05", "10:06", "11:01")] == [set(), {"warm"}, {"warm", "cold"}]


def test_old_data_is_published_and_marked_and_alerts_once(store):
    assert stored.require_pointer(store.state).stale_after == {}
    store.edit("packhouse.yml", "trust: reviewed", "trust: reviewed, max_age: 30m")
    store.edit("packhouse.yml", "name: store", "schedules: {owner: us}\nsla: {warm: 1d}")
    outcome = store.build()
    assert outcome.published and any("orders: its newest data is" in text for text in outcome.warnings)
    assert any("orders cannot meet its max_age of 30m: it is read up to 1h apart" in t for t in outcome.warnings)
    first = stored.require_pointer(store.state)
    assert first.stale_after["orders"] == at("2024-01-04T09:30Z") and first.stale_after["items"] > times.now()
    assert not store.build().published
    assert stored.require_pointer(store.state).snapshot_at > first.snapshot_at
    result = store.cli("check")
    assert result.exit_code == 1 and "Failed: orders: its newest data is" in result.stdout
    assert run(store, "health", "health") == ["final", "known"]


def test_a_damaged_release_fails_the_check_and_alerts_until_an_alert_arrives(store, monkeypatch):
    monkeypatch.setattr(alerts._post.retry, "sleep", lambda seconds: None)
    monkeypatch.setattr(alerts.log, "handlers", [logging.StreamHandler(logged := io.StringIO())])
    monkeypatch.setenv("no_proxy", "*")
    path = store.root / ".packhouse/releases/r000001/graph/fragments.npy"
    path.write_bytes(path.read_bytes().replace(b"total=50", b"total=99"))
    result = store.cli("check", "--json")
    assert result.exit_code == 1 and "is damaged" in json.loads(result.stdout)["checks"][0]["problems"][0]
    with webhook(outages=5) as (address, posted):
        store.edit("packhouse.yml", "name: store", f"alerts: {{webhook: '{address}'}}")
        for tries in (4, 6):
            ending = run_task(store.root, "health")
            alerts.send(settings.read(store.root), "dag", "health", "run", ending.message + " <!channel>")
            assert (ending.status, len(posted)) == ("final", tries)
    assert run(store, "health") == ["known"]
    assert "is damaged" in posted[-1]["problem"] and posted[-1]["text"].endswith("&lt;!channel&gt;")
    assert logged.getvalue() == "The alert did not reach alerts.webhook: HTTPError\n"


def test_a_slow_journal_breaches_the_hot_sla_and_the_check_does_not_wait_for_a_build(store):
    store.edit("packhouse.yml", "trust: reviewed", "trust: reviewed, refresh: hot")
    store.send({"id": "e", "entity": "Order:4", "at": "2024-03-01", "set": {"status": "paid"}})
    with publish.publishing_lock(store.state):
        (reading,) = [one for one in json.loads(store.cli("check", "--json").stdout)["slas"] if one["sla"] == "hot"]
    assert reading["seconds"] > 0 and reading["limit_seconds"] == 3
    store.edit("packhouse.yml", "name: store", "sla: {hot: 0.000001s}")
    assert "orders: a reader needs" in run_task(store.root, "health").message
    assert stored.require_pointer(store.state).stale_after.keys() == {"orders"}


def test_upkeep_folds_the_journal_in_and_check_measures_that_release(store):
    link = {"type": "PLACED_BY", "to": "Customer:nobody"}
    assert store.send({"id": "e", "entity": "Order:4", "at": "2024-03-01", "link": link}) == ["applied"]
    (store.root / "orders.csv").unlink()
    assert run(store, "fold", "fold") == ["done", "done"]
    assert stored.require_pointer(store.state).journal_position == 1
    result = store.cli("check")
    assert result.exit_code == 0 and "Customer:nobody" in result.stdout and "Release r000002" in result.stdout
