"""A check that could not run never counts as passed."""

from packhouse.pipeline import publish
from packhouse.pipeline.report import release_profile
from tests.pipeline.report.pages import words
from tests.pipeline.report.test_report import parsed

TOO_FEW_TRIALS = "causes: [{events: steps, cause: paid, effect: shipped, within: 48h, lookback: all}]\n"
NEEDS_WEIGHTS = """
    table: weight_health
    expectations: [{type: expect_table_row_count_to_be_between, kwargs: {min_value: 1}}]
"""


def test_a_pair_with_too_few_trials_leaves_the_pack_checks_and_the_report_whole(store):
    store.configure(TOO_FEW_TRIALS)
    store.build()
    assert [one["weight"] for one in store.json("causes")] == [None]
    assert [one["rows"] for one in store.json("check")["checks"] if one["suite"] == "packs"] == [3, 3, 3]
    soup = parsed(store)
    assert "Customer" in words(soup, "graph") and "too few trials for a weight" in words(soup, "causes")


def test_a_release_that_cannot_be_read_is_not_reported_healthy(store):
    (store.state.releases / "r000001" / release_profile.FILE).write_text("{")
    soup = parsed(store)
    assert "1 failing" in words(soup, "health") and "cannot be read" in words(soup, "graph")
    assert store.cli("check").exit_code == 1


def test_a_graph_that_could_not_be_measured_is_said_to_be_unchecked(store):
    (store.state.releases / "r000001" / "findings.json").unlink()
    with publish.publishing_lock(store.state):
        assert "The graph was not checked" in store.cli("check").stdout
    assert "Healthy" not in words(parsed(store), "health")


def test_a_check_of_a_tables_size_runs_on_an_empty_table(store):
    store.write({"expectations/weights.yml": NEEDS_WEIGHTS})
    result = store.cli("build")
    assert (result.exit_code, "weight_health" in result.stderr) == (1, True)
