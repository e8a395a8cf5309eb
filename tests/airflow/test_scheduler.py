import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from packhouse.airflow.local_server import environment
from tests.airflow.airflows import airflow, webhook
from tests.support import PACKHOUSE, REPOSITORY, free_port, serving, until

SETTINGS = """
causes: [{events: steps, cause: paid, effect: shipped, within: 48h, min_trials: 1}]
sla: {warm: 1h}
alerts: {webhook: "${HOOK}"}
schedules:
  owner: data-team
  snapshots: "* * * * *"
  documents: "0 0 29 2 *"
  relearn: "0 0 29 2 *"
  health: "0 0 29 2 *"
  upkeep: "0 0 29 2 *"
"""
HANGING = """
from datetime import datetime, timedelta
from packhouse.airflow import build_dag  # an Airflow DAG

start = datetime(2024, 1, 1)
soon = {{"retries": 2, "retry_delay": timedelta(seconds=2), "execution_timeout": timedelta(seconds=2)}}
dag = build_dag({root!r}, "hanging", python={python!r}, schedule="@once", default_args=soon, start_date=start)
"""
TRIES = """
select julianday(start_date), julianday(end_date) from task_instance
where dag_id = 'hanging' and task_id = 'land' and end_date order by try_number
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.scheduler
def test_a_changed_file_reaches_the_reader_and_a_bad_extract_raises_an_alert(store, monkeypatch):
    home, port, headers = store.root / ".packhouse/airflow", free_port(), store.headers(roles="support")
    store.edit("packhouse.yml", "name: store", "name: store" + SETTINGS)

    def wait_for(condition):
        def checked():
            assert process.poll() is None, (home / "logs/airflow.log").read_text()[-5000:]
            return condition() or time.sleep(1)

        return until(checked, 900)

    def query(sql):
        address = f"file:{home}/airflow.db?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as db:
            return db.execute(sql).fetchall()
        return []

    def put(name, text):
        """At once, as a task may be reading it."""
        (store.root / "draft").write_text(text)
        (store.root / "draft").replace(store.root / name)

    def alerts_of(dag):
        return [alert for alert in alerts if alert["dag"] == dag]

    def ended(dag):
        return [state for (state,) in query(f"select state from dag_run where end_date and dag_id = '{dag}'")]

    def trigger(dag):
        airflow(environment(home, port), "dags", "trigger", dag)

    def pack():
        return reader.get("/v1/packs/Order/5", headers=headers).json()

    with webhook() as (address, alerts):
        monkeypatch.setenv("HOOK", address)
        store.build()
        hanging = HANGING.format(root=str(store.root), python=str(store.root / "hang"))
        store.write({".packhouse/airflow/dags/hanging.py": hanging, "hang.pids": ""})
        store.write({"hang": '#!/bin/sh\nsleep 999 &\necho $! >> "$0.pids"\nwait\n'})
        (store.root / "hang").chmod(0o755)
        process = subprocess.Popen([*PACKHOUSE, "airflow", "-w", store.root, f"--port={port}"])
        try:
            with serving(store) as reader:
                put("orders.csv", (store.root / "orders.csv").read_text().replace("new,50,", "new,51,"))
                wait_for(lambda: pack()["fragments"][0]["data"]["total"] == 51)
                parts = psutil.Process(process.pid).children(recursive=True)
                listening = set()
                for part in parts:
                    with suppress(psutil.NoSuchProcess):
                        listening |= {tuple(c.laddr) for c in part.net_connections() if c.status == "LISTEN"}
                assert listening == {("127.0.0.1", port)}

                # A task that hangs is killed with what it started, tried again ever later, and alerts once.
                (alert,) = wait_for(lambda: ended("hanging") and alerts_of("hanging"))
                assert (alert["task"], alert["problem"]) == ("land", "It ran past its time-out of 0:00:02.")
                tries = query(TRIES)
                waits = [(start - end) * 86_400 for (_, end), (start, _) in pairwise(tries)]
                assert len(waits) == 2 and waits[0] > 1.9 and waits[1] > 3.9
                sleepers = map(int, (store.root / "hang.pids").read_text().split())
                assert not [pid for pid in sleepers if is_running(pid)]

                others = [f"packhouse_store_{name}" for name in ("documents", "relearn", "health", "upkeep")]
                for name in others:
                    trigger(name)
                wait_for(lambda: all(map(ended, others)))
                assert len(alerts) == 1 and [ended(name) for name in others] == [["success"]] * 4

                put("orders.csv", "id,customer,status,total,paid_at,shipped_at\n")
                alert = wait_for(lambda: alerts_of("packhouse_store_release"))[0]
                # A run that is already past its check takes up the new snapshot too, so any of its tasks may refuse.
                assert alert["task"] in ("check", "compile", "verify", "publish") and alert["owner"] == "data-team"
                assert "orders has 0 row(s), and had 5" in alert["problem"]
                assert "orders has 0 row(s), and had 5" in Path(alert["report"]).read_text()
                assert f"Release {pack()['release']} is still live" in alert["problem"]
                assert pack()["fragments"][0]["data"]["total"] == 51
                failed = "select distinct try_number from task_instance where state = 'failed' and task_id != 'land'"
                assert wait_for(lambda: query(failed)) == [(1,)]

                stated = (store.root / "packhouse.yml").read_text()
                put("packhouse.yml", stated.replace("trust: reviewed", "trust: reviewed, max_age: 1d"))
                trigger(health := "packhouse_store_health")
                assert "orders: its newest data is" in wait_for(lambda: alerts_of(health))[0]["text"]
        finally:
            process.terminate()
            process.wait(60)
    assert not psutil.wait_procs(parts, timeout=20)[1]


@pytest.mark.scheduler
def test_airflow_dags_test_gives_the_same_packs_as_build(store, tmp_path):
    store.edit("orders.csv", "new,50,", "new,51,")
    store.edit("handbook/refunds.md", "five days", "six days")
    by_hand = store.copy(tmp_path / "by_hand")
    env = environment(tmp_path / "airflow", free_port())
    env |= {"PACKHOUSE_WORKSPACE": str(store.root), "AIRFLOW__CORE__DAGS_FOLDER": str(REPOSITORY / "dags")}
    airflow(env, "db", "migrate")
    airflow(env, "dags", "test", "packhouse_build", "--conf", '{"at": "2024-03-01T00:00:00Z"}')
    by_hand.build("2024-03-01T00:00:00Z")
    assert store.data("Order:5", roles="support")["total"] == 51
    for entity in ("Customer:ann", "Customer:bo", "Order:1", "Order:2", "Order:5", "Item:1|2"):
        assert store.fragments(entity, roles="support") == by_hand.fragments(entity, roles="support")
