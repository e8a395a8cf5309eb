import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from packhouse.airflow import settings
from packhouse.airflow.local_server import environment
from packhouse.airflow.tasks import run_task
from packhouse.pipeline import embed, relearn
from tests.airflow.airflows import run
from tests.pipeline.embed.test_embed import save_model
from tests.serving.callers import agent, days_later, mark_erased
from tests.support import REPOSITORY, event, holds

RELEASE = ("land", "model", "check", "compile", "verify", "publish")
PARSE = """
import json, runpy, sys
import airflow.sdk
own = ["dbt", "duckdb", "flask", "great_expectations", "pandas", "pyarrow", "pyspark", "ruamel", "torch"]
sys.modules.update(dict.fromkeys([*own, "packhouse.config"]))
found = [dag for dag in runpy.run_path(sys.argv[1]).values() if isinstance(dag, airflow.sdk.DAG)]
print(json.dumps({
    dag.dag_id: {
        "cron": getattr(dag.timetable, "expression", None),
        "tasks": [task.task_id for task in dag.tasks],
        "kept": all(t.owner == "us" and t.retries and t.execution_timeout and t.on_failure_callback for t in dag.tasks),
    }
    for dag in found
}))
"""


def page(site):
    return (site.root / ".packhouse/reports/index.html").read_text()


def test_the_six_dags_parse_without_packhouses_dependencies(store, tmp_path):
    store.edit("packhouse.yml", "name: store", "name: store\nschedules: {owner: us, snapshots: '7 * * * *'}")
    env = environment(tmp_path, 0) | {"PACKHOUSE_WORKSPACE": str(store.root)}
    command = [sys.executable, "-c", PARSE, REPOSITORY / "dags/packhouse_workspace.py"]
    dags = json.loads(subprocess.check_output(command, env=env).splitlines()[-1])
    assert all(dag["kept"] for dag in dags.values())
    assert {name.removeprefix("packhouse_store_"): (dag["cron"], *dag["tasks"]) for name, dag in dags.items()} == {
        "snapshots": ("7 * * * *", "land", "model"),
        "documents": ("30 * * * *", "embed"),
        "relearn": ("15 2 * * *", "relearn"),
        "release": (None, "check", "compile", "verify", "publish"),
        "health": ("*/5 * * * *", "health"),
        "upkeep": ("45 3 * * *", "fold", "prune"),
    }


@pytest.mark.parametrize("slip", ["name: [store", "schedules: {health: often}", "timezone: Mars", "alerts: none"])
def test_a_slip_in_the_file_does_not_take_the_dags_and_their_alerts_away(store, slip):
    store.edit("packhouse.yml", "name: store", "alerts: {webhook: '${HOOK}'}")
    settings.save_last_good(good := settings.read(store.root))
    store.edit("packhouse.yml", "alerts: {webhook: '${HOOK}'}", slip)
    assert settings.read(store.root) == good
    assert run(store, "health") == ["final"]


def test_weights_are_relearned_by_the_nightly_task_alone_and_tables_go_on_meanwhile(store, monkeypatch):
    rule = "causes: [{events: steps, cause: paid, effect: shipped, within: 48h, min_trials: 1}]"
    store.edit("packhouse.yml", "name: store", rule)
    store.build()
    before = store.json("causes")
    store.edit("orders.csv", "4,bo,new,40,,", "4,bo,shipped,40,2024-01-10 09:00,2024-01-20 09:00")
    assert run(store, *RELEASE) == ["done"] * 6
    assert store.json("causes") == before
    assert run(store, "land", "model") == ["done", "idle"]
    real = relearn.relearn

    def slow(*arguments):
        store.edit("orders.csv", "new,50", "new,51")
        with ThreadPoolExecutor() as pool:
            assert pool.submit(run, store, "land", "publish").result(300) == ["done", "done"]
        assert store.data("Order:5", roles="support")["total"] == 51
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(relearn, "relearn", slow)
        assert run(store, "relearn", "publish") == ["done", "done"]
    assert [row["trials"] for row in store.json("causes")] == [4]
    assert not store.build().published
    assert run(store, "relearn") == ["idle"]


def test_tables_and_deletions_go_live_while_documents_are_being_embedded(store, monkeypatch):
    # What is held back depends on the model's name alone, so the slow part is all that is replaced here.
    monkeypatch.setattr("packhouse.pipeline.runner.document_backlog.needs_model", lambda config: True)
    store.edit("orders.csv", "new,50", "new,51")
    store.edit("handbook/refunds.md", "five days", "six days")
    store.write({"handbook/new.md": "# Giraffes\nGiraffes ship free.\n"})
    (store.root / "handbook/配送.md").unlink()
    store.edit("packhouse.yml", "name: store", "sla: {warm: 0.001s}")
    real, seen = embed.embed, []

    def slow(workspace, texts):
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(run, store, "land", "publish").result(300))
        assert store.data("Order:5", roles="support")["total"] == 51
        assert "five days" in store.search("refund")[0]["text"]
        assert store.search("giraffes") == store.search("收货地址") == []
        assert "waits for the documents DAG" in page(store) and "cannot meet sla.warm" in page(store)
        return real(workspace, texts)

    monkeypatch.setattr(embed, "embed", slow)
    assert run(store, "embed", "publish", "embed") == ["done", "done", "idle"]
    assert seen == [["done", "done"]]
    assert "documents DAG" not in page(store) and "cannot meet sla.warm" not in page(store)
    assert "six days" in store.search("refund")[0]["text"] and store.search("giraffes")
    assert not store.build().published


@pytest.mark.slow
def test_a_new_model_holds_up_no_table_must_pass_the_questions_and_is_undone_by_rollback(store):
    """From the default model to a tiny one of random weights, which finds nothing by meaning."""
    question = "may a customer change the delivery address?"  # only the Chinese text says
    store.write({"questions.yml": f"- {{query: '{question}', expected: ['doc:handbook/配送.md']}}"})
    store.edit("packhouse.yml", "embedding: none", "gates: {questions: questions.yml}")
    assert store.build().warnings == []
    save_model(store.root / "tiny", 0)
    store.edit("packhouse.yml", "name: store", "name: store\nembedding: {model: tiny}")
    store.edit("orders.csv", "new,50", "new,51")
    assert run(store, "land", "publish") == ["done", "done"]
    assert store.data("Order:5", roles="support")["total"] == 51
    before = store.search(question)
    assert before[0]["document"] == "配送.md"

    run(store, "embed")
    ending = run_task(store.root, "publish")
    assert ending.status == "final" and "Question 1 of gates.questions lacks doc:handbook/配送.md" in ending.message
    store.edit("packhouse.yml", "gates: {questions: questions.yml}", "")
    store.edit("orders.csv", "5,cy", "5,bo")  # a change of access, so that the rollback has to compile again
    assert store.build().counts["embedded"] == 0
    assert store.search(question) != before
    assert store.json("rollback").items() >= {"release": "r000005", "data_of": "r000003"}.items()
    assert store.search(question) == before


def test_a_failure_that_would_recur_is_final(store):
    (store.root / "orders.csv").write_text("id,total\n1,2\n")
    assert run(store, "land") == ["final"]


def test_upkeep_finishes_an_erasure_that_was_stopped(store):
    mark_erased(store, "Customer:cy")
    assert run(store, "fold", "prune", "fold") == ["done"] * 3
    assert [release["id"] for release in store.json("releases")] == ["r000002"]
    assert not holds(store.state.folder, "Cy Cooper")


def test_upkeep_deletes_what_has_expired_and_the_nightly_task_learns(store, monkeypatch):
    agent(store).update_session("s")
    journal = store.journal()
    days_later(monkeypatch, 2)
    assert journal.query("select 1 from records")
    assert run(store, "prune") == ["done"]
    assert not journal.query("select 1 from records")
    assert run(store, "relearn") == ["idle"]
    assert journal.query("select value from settings where name = 'fusion_weights'") == [("{}",)]


def test_an_event_that_upkeep_has_trimmed_can_still_be_retracted(store):
    lost, paid = event("e", "Order:4", set={"status": "lost"}), event("f", "Order:5", set={"status": "paid"})
    assert store.send(lost, paid) == ["applied"] * 2
    assert run(store, "fold") == ["done"]
    store.journal().query("delete from entries where id = 'e'")
    store.json("retract", "e")
    assert store.data("Order:4", roles="support")["status"] == "new"
