"""Each check, with its fault planted. The data's checks share two builds, and the rest work on a kept candidate."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from packhouse.errors import Refused
from packhouse.packs import budget
from packhouse.packs.tables import Arrangement
from packhouse.pipeline.check import gates, suites, warehouse_frames
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.validation import validate
from packhouse.pipeline.model import dbt
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.relearn import SCHEMA
from packhouse.pipeline.report.run_log import RunLog
from packhouse.release import manifest as stored
from tests.support import Site

CONFIG = """
embedding: none
access: {default: everyone}
quality: {max_degree: 30}
packs: {budget: {facts: 60, process: 10, evidence: 30}}
sources: {orders: {path: orders.csv}, shops: {path: shops.csv}, log: {path: log.csv}, nothing: {path: nothing.csv}}
entities: {Order: {source: orders, key: id}, Shop: {source: shops, key: id}, Depot: {}}
relations:
  - {type: AT, source: orders, from: {Order: id}, to: {Shop: shop}, max_dangling: 0.5}
  - {type: FROM, source: orders, from: {Order: id}, to: {Depot: depot}}
  - {type: VIA, source: orders, from: {Order: id}, to: {Depot: via}}
  - {type: SUPERSEDES, source: orders, from: {Order: id}, to: {Order: replaces}}
events: {steps: {source: log, entity: {Order: id}, activity: what, time: at}}
documents: {notes: {path: notes}}
policies:
  - {name: lapsed, value: 1, expires_at: 2020-01-01, constrains: Shop}
  - {name: gapped, value: 1, expires_at: 2090-01-01}
  - {name: gapped, value: 2, effective_from: 2091-01-01}
decisions: {ship: {entity: Order, rules: [{when: "entity.note == 'fine'", outcome: allowed}], otherwise: blocked}}
gates:
  decisions: [{decision: ship, entity: "Order:1", outcome: allowed}]
"""
HEADER = "id,shop,depot,via,replaces,note\n"
FILES = {
    "orders.csv": HEADER + "".join(f"{n},s{n},d{n % 4},d{n % 4},{n + 1 if n < 5 else ''},fine\n" for n in range(40)),
    "shops.csv": "id,name\n" + "".join(f"s{n},{'word ' * (200 if n == 39 else 1)}\n" for n in range(40)),
    "log.csv": "id,what,at\n1,paid,2024-01-01\n",
    "nothing.csv": "a\n" + "1\n" * 9,
    "notes/refunds.md": "# Refunds\nA refund takes five days.\n",
    "notes/long.md": "# Long\n" + "lorem " * 60,
    "questions.yml": '- {query: refund days?, expected: ["doc:notes/refunds.md"]}\n- {query: refund, expected: [x]}\n',
}
BROKEN = {
    "orders.csv": HEADER
    + "".join(f"{n},S{n},d0,,{(n + 1) % 3 if n < 5 else ''},\n" for n in range(40))
    + "7,,,,,x\n,,,,,y\n",
    "log.csv": "id,what,at\n1,paid,\n99,paid,2024-01-01\n",
    "nothing.csv": "a\n",
}
PLANTED = {
    "No key is repeated with different values.": "Order:7",
    "Every row has a key.": "1 row(s) with nothing in id",
    "No source has suddenly lost its rows.": "nothing has 0 row(s), and had 9",
    "Every source has rows.": "nothing is empty",
    "No relation has more dangling edges than its max_dangling allows.": "40 of 40 AT edges",
    "Every edge has both its ends.": "Shop:S0",
    "No relation has suddenly lost its edges.": "VIA has 0 edge(s), and had 40",
    "No relation has suddenly stopped connecting.": "0 AT edge(s) have both their ends, and 40 had",
    "Every event has an entity, an activity and a time.": "1 of 2 events of steps (source log) lack",
    "Every event belongs to an entity that exists.": "1 of 2 events of steps name an entity that does not exist",
    "The share of orphans has not jumped.": "40 of 40 Shop entities have no edge",
    "No field has suddenly gone empty.": "note is empty in",
    "No entity has more edges of one relation than max_degree.": "Depot:d0 has 40 FROM edges",
    "No version supersedes itself, however indirectly.": "5 entities",
}
WARNED = {
    "Every anchor fits the default budget.": "sampled Shop entities are larger than the whole budget",
    "Every passage that is too long for the evidence budget has a summary.": "1 of 2 passages of notes",
    "Every CONSTRAINS edge leads to a policy with a version in force.": "lapsed constrains Shop",
    "No gap lies ahead between the versions of a policy.": "from 2090-01-01T00:00:00Z to 2091-01-01T00:00:00Z",
}


def failed(results):
    return {result.description: " ".join(result.problems) for result in results if result.problems}


def last_results(site):
    return (
        msgspec.json.decode((site.root / ".packhouse/reports/runs.json").read_bytes(), type=RunLog).builds[-1].results
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("sound"), CONFIG, FILES)


@pytest.fixture(scope="module")
def refused(built, tmp_path_factory):
    site = built.copy(tmp_path_factory.mktemp("refused"))
    site.write(BROKEN)
    with pytest.raises(Refused):
        site.build()
    return failed(last_results(site))


@pytest.mark.parametrize(("check", "said"), PLANTED.items())
def test_a_fault_in_the_data_fails_its_check(refused, check, said):
    assert said in refused[check]


def test_only_the_planted_warnings_are_raised_by_sound_data(built):
    found = failed(last_results(built))
    assert found.keys() == WARNED.keys()
    assert all(said in found[check] for check, said in WARNED.items())


def test_damaged_history_and_weights_fail_their_checks(site):
    site.edit("shops.csv", "s1,word", "s1,other")
    site.build(through="model", run="kept")
    workspace = site.workspace()
    state, plan = workspace.state, stored.read_manifest(workspace.state, "r000001").plan
    with house.open_warehouse(state.candidate) as warehouse:
        warehouse.execute("""
            update history.entity_versions set batch = null where id = 'Order:3';
            update history.entity_versions set valid_to = null where id = 'Shop:s1';
            insert into history.relearnings values (1, 2);
        """)
        warehouse.register("none", SCHEMA.empty_table())
        warehouse.execute("""
            create table history.weights as from none;
            insert into history.weights (events, cause, effect, "within", "by", "value", weight, low, high, drift,
                earlier_weight, learned_at)
            values ('steps', 'a', 'b', '1h', '', '', 1.2, 0, 1, false, null, 1),
                ('steps', 'a', 'c', '1h', '', '', 0.2, 0.1, 0.3, true, 0.9, 1);
        """)
    dbt.build(state, state.candidate, ["type_health", "version_health"])
    with house.open_warehouse(state.candidate) as warehouse:
        results = validate(
            suites.load(workspace), lambda s: warehouse_frames.model_frame(warehouse, plan, s.table), Redactor(plan)
        )
    assert {result.description: result.keys for result in results if result.problems} == {
        "Every entity has its source, batch and trust grade.": ["Order:3"],
        "The versions of an entity never overlap.": ["Shop:s1"],
        "Every weight lies within its interval, between 0 and 1.": [],
        "No weight has drifted.": [],
    }
    assert "steps: a → c within 1h has moved from 0.9 to 0.2" in failed(results)["No weight has drifted."]


def test_a_badly_compiled_release_fails_its_checks(site, monkeypatch):
    workspace = site.workspace()
    folder, manifest = workspace.state.releases / "r000001", stored.read_manifest(workspace.state, "r000001")
    np.save(folder / "search/vectors.npy", np.array([[1, 0], [0, 0]], np.float32))
    stored.write(folder / stored.FILE, msgspec.structs.replace(manifest, encoder="some", files={}))

    def careless(view, findings, *_):
        findings.others[:1] = findings.others[:1] * 30
        return budget.FittedFragments(findings.others, 0, {}, "", Arrangement(view.graph.manifest, findings.others, 0))

    monkeypatch.setattr("packhouse.packs.pack.fit_to_budget", careless)
    found = failed(gates.check_release(site.workspace(), folder, None, {}).results)
    assert "1 of 2 passages of notes" in found["Every passage has its vector."]
    assert "sampled Order packs are over" in found["No pack is over its budget, counted again as one text."]
    assert "sampled Order packs lack" in found["Every pack holds its anchor."]


def test_a_changed_decision_stops_the_release(site):
    site.edit("orders.csv", "1,s1,d1,d1,2,fine", "1,s1,d1,d1,2,damaged")
    with pytest.raises(Refused, match=r"ship gives blocked \(None of the rules holds\), and allowed is expected"):
        site.build()
    assert stored.require_pointer(site.state).release == "r000001"


def test_a_lost_answer_stops_the_release_and_a_question_that_was_never_answered_warns(site):
    site.edit("packhouse.yml", "gates:", "gates:\n  questions: questions.yml")
    assert "Question 2 of gates.questions lacks x." in site.build().warnings
    assert 'Questions answered as expected</td><td class="number">0.500' in Path(site.build().report).read_text()
    site.write({"notes/refunds.md": "# Parcels\nParcels are sent on Mondays.\n"})
    result = site.cli("build")
    assert result.exit_code == 1 and "r000002 is still live" in result.stderr
    assert "Question 1 of gates.questions lacks doc:notes/refunds.md, and the live release answers it" in result.stderr
    assert "Question 2" not in result.stderr


def test_allow_loss_covers_the_edges_at_either_end_of_the_rows(site):
    site.edit("packhouse.yml", ", max_dangling: 0.5", "")
    site.write({"shops.csv": "id,name\nnew,word\n"})
    assert site.build(allow_loss=["shops"]).published
    site.write({"orders.csv": HEADER + "1,new,d1,,,fine\n"})
    assert site.build(allow_loss=["orders"]).published
