"""What becomes of the counts: weights, carrying, drift, and which links are shown."""

import random
import shutil
from collections import deque

import pytest
from scipy.stats import binomtest

from packhouse.config.causes import CauseRule
from packhouse.core.rate_statistics import Rate
from packhouse.core.times import HOUR
from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.relearn import SCHEMA, relearn, weights
from packhouse.pipeline.relearn.counts import CountResult
from tests.pipeline.relearn.logs import DAY, learn, orders, workspace, write_events
from tests.support import imported

PAIR = {"cause": "paid", "effect": "shipped", "within": "48h"}


def only(table, *names):
    [row] = table.to_pylist()
    return tuple(row[name] for name in names)


@pytest.mark.parametrize(("hits", "trials"), [(0, 30), (30, 30), (1, 1), (1506, 2991), (3, 10**7)])
def test_the_interval_is_wilsons(hits, trials):
    assert Rate(hits, trials).interval == pytest.approx(binomtest(hits, trials).proportion_ci(method="wilson"))


def test_a_weight_with_its_delay_and_lift(tmp_path):
    table = learn(tmp_path, orders(75, 100) * 2, PAIR, at=7)
    assert only(table, "trials", "hits", "weight", "delay_us") == (100, 75, 0.75, HOUR)
    assert only(table, "within", "learned_at") == ("48h", 7)
    # Of the 175 events whose window has ended, 75 are followed by a shipment.
    assert only(table, "lift") == pytest.approx((0.75 / (75 / 175),))
    assert only(table, "informative", "carried", "drift", "earlier_weight") == (True, False, False, None)


def test_too_few_trials_keep_the_earlier_weight(tmp_path):
    young = learn(tmp_path, orders(29, 29), PAIR)
    assert only(young, "trials", "weight", "low", "carried", "informative") == (29, None, None, True, False)
    table = first = learn(tmp_path, orders(27, 30), PAIR, earlier=young)
    assert only(first, "weight", "carried", "drift") == (0.9, False, False)
    kept = ("weight", "low", "high", "delay_us", "lift", "informative")
    for events, trials in ((orders(0, 5), 5), ([], 0)):
        table = learn(tmp_path, events, PAIR, earlier=table)
        assert only(table, "trials", "hits", "carried", "drift") == (trials, 0, True, False)
        assert only(table, *kept) == only(first, *kept)
    assert only(learn(tmp_path, orders(9, 30), PAIR, earlier=table), "earlier_weight", "drift") == (0.9, True)


def test_a_run_with_no_change_repeats_the_result_without_the_job(tmp_path, caplog):
    caplog.set_level("INFO")
    first = learn(tmp_path, orders(950, 1000), PAIR, at=1)
    second = learn(tmp_path, orders(890, 1000, DAY), PAIR, earlier=first, at=2)
    assert only(second, "weight", "earlier_weight", "drift", "learned_at") == (0.89, 0.95, True, 2)
    assert learn(tmp_path, orders(890, 1000, DAY), PAIR, earlier=second, at=3) == second
    assert caplog.text.count("Relearning") == 2
    assert len(list((tmp_path / ".packhouse/cache/relearn").iterdir())) == 1
    shutil.rmtree(tmp_path / ".packhouse")
    assert learn(tmp_path, orders(890, 1000, DAY)[::-1], PAIR, earlier=second, at=4) == second
    assert only(learn(tmp_path, orders(890, 1000, DAY), {**PAIR, "within": "30m"}, earlier=second), "hits") == (0,)


def nights(rates):
    """Whether each night's (hits, trials) is flagged."""
    rule, rows, flags = CauseRule(events="steps", **PAIR), {}, []
    for night, (hits, trials) in enumerate(rates):
        answer = CountResult(night, (("paid", "", trials),), (("paid", "shipped", "", hits, HOUR),))
        rows = weights.compute_weights(0, rule, "", answer, {"paid", "shipped"}, rows)
        flags += [row.drift for row in rows.values()]
    return flags


@pytest.mark.parametrize(
    ("rates", "flags"),
    [
        ([(380, 400), (356, 400), (357, 400)], [False, True, False]),
        ([(890, 1000), (950, 1000)], [False, True]),
        ([(95, 100), (89, 100)], [False, False]),
        ([(950_000, 10**6), (945_000, 10**6)], [False, False]),
        ([(30, 30), (40, 40)], [False, False]),
        ([(920, 1000), (945, 1000), (895, 1000)], [False, False, True]),
        ([(28, 30), (950, 1000), (935, 1000), (920, 1000), (905, 1000)], [False, False, False, False, True]),
    ],
    ids=["fall", "rise", "few trials", "too small to matter", "always", "step across the baseline", "slow slide"],
)
def test_drift(rates, flags):
    assert nights(rates) == flags


def sliding(seed, chances):
    """Each night's counts over the last 90 days, at 20 trials a day."""
    pick, window = random.Random(seed), deque(maxlen=90)
    for chance in chances:
        window.append(sum(pick.random() < chance for _ in range(20)))
        yield sum(window), 20 * len(window)


def test_overlapping_windows_raise_few_false_alarms_and_catch_a_slide():
    steady = [any(nights(sliding(seed, [0.95] * 365))) for seed in range(40)]
    slide = [0.95] * 90 + [0.95 - 0.06 * day / 180 for day in range(180)] + [0.89] * 95
    assert sum(steady) <= 2
    assert all(any(nights(sliding(seed, slide))) for seed in range(40))


def test_a_found_pair_that_stops_is_flagged_and_then_dropped(tmp_path):
    rule = {"within": "48h"}
    stopped = learn(tmp_path, orders(0, 100), rule, earlier=learn(tmp_path, orders(95, 100), rule))
    assert only(stopped, "effect", "weight", "drift", "informative") == ("shipped", 0.0, True, False)
    assert learn(tmp_path, orders(0, 100), rule, earlier=stopped, at=2) == stopped
    assert learn(tmp_path, orders(0, 101), rule, earlier=stopped).num_rows == 0


def test_only_the_next_few_usual_steps_are_informative(tmp_path):
    steps = {"paid": 0, "logged": 1000, **{f"step {n}": n * HOUR for n in range(1, 5)}}
    events = [(f"o{n}", name, at) for n in range(40) for name, at in steps.items()]
    events += [(f"o{n}", "heartbeat", (2 * beat + 1) * HOUR // 4) for n in range(40) for beat in range(40)]
    events += [*((f"o{n}", "rare", HOUR // 2) for n in range(10)), ("last", "closed", 9 * DAY)]
    rows = learn(tmp_path, events, {"cause": "paid", "within": "48h"}).to_pylist()
    assert {row["effect"] for row in rows if row["informative"]} == {"step 1", "step 2", "step 3"}
    assert {row["effect"] for row in rows if not row["informative"]} == {"logged", "heartbeat", "rare", "step 4"}


def test_a_split_has_the_overall_row_and_forgets_a_value_that_left_the_log(tmp_path):
    events = [(*event, {"carrier": "UPS" if event[0].endswith("9") else "DHL"}) for event in orders(50, 100)]
    rule = {**PAIR, "by": "carrier"}
    table = learn(tmp_path, events, rule)
    assert [(row["by"], row["value"], row["trials"], row["weight"]) for row in table.to_pylist()] == [
        ("", "", 100, 0.5),
        ("carrier", "DHL", 90, 0.5),
        ("carrier", "UPS", 10, None),
    ]
    table = learn(tmp_path, [event for event in events if event[3]["carrier"] != "UPS"], rule, earlier=table)
    assert table["value"].to_pylist() == ["", "DHL"]
    assert not any(b"UPS" in file.read_bytes() for file in (tmp_path / ".packhouse").rglob("*.json"))


def test_a_named_pair_owns_its_row_and_keeps_its_past_when_rules_move(tmp_path, caplog):
    first = learn(tmp_path, orders(95, 100), PAIR)
    second = learn(tmp_path, orders(50, 100), {"within": "2d"}, PAIR, earlier=first)
    assert only(second, "rule", "earlier_weight") == (1, 0.95)
    assert "causes[0] has no effect: causes[1]" in caplog.text


def test_logs_do_not_mix(tmp_path):
    events = write_events(tmp_path, {"steps": orders(30, 40), "later": orders(10, 40, 900 * DAY)})
    table = relearn(workspace(tmp_path, PAIR, {**PAIR, "events": "later"}), events, None, 1)
    assert [(row["events"], row["hits"]) for row in table.to_pylist()] == [("later", 10), ("steps", 30)]


def test_a_misspelt_activity_gets_a_row_and_a_warning_on_every_run(tmp_path, caplog):
    for _ in range(2):
        table = learn(tmp_path, orders(30, 40), {**PAIR, "cause": "payd"})
    assert only(table, "cause", "trials", "weight") == ("payd", 0, None)
    assert caplog.text.count("causes[0].cause: 'payd' never occurs in steps. Did you mean 'paid'?") == 2


@pytest.mark.parametrize(
    ("events", "effect", "expected"),
    [(orders(30, 40), "shiped", (40, 0.0, None, 10 * DAY, True)), ([], "shipped", (0, None, None, None, False))],
    ids=["an effect that never occurs", "an empty log"],
)
def test_a_named_pair_with_no_hit_keeps_its_row(tmp_path, events, effect, expected):
    table = learn(tmp_path, events, {**PAIR, "effect": effect}, {"within": "1m"})
    assert table.schema == SCHEMA and only(table, "trials", "weight", "lift", "watermark", "informative") == expected


def test_without_causes_spark_is_not_imported(tmp_path):
    workspace(tmp_path)
    script = """
        import pathlib
        from packhouse.pipeline.relearn import SCHEMA, relearn
        from packhouse.config import Workspace
        assert relearn(Workspace.open(sys.argv[1]), pathlib.Path("absent"), None, 1) == SCHEMA.empty_table()"""
    assert not {"pyspark", "pysail"} & imported(script, tmp_path)


def test_free_text_as_the_activity_is_refused(tmp_path):
    with pytest.raises(DataError, match="1,001 different activities"):
        learn(tmp_path, [("case", f"note {n}", n) for n in range(1001)], {"within": "1h"})


def test_a_split_into_too_many_weights_is_refused(tmp_path):
    events = [("case", f"step {n}", n) for n in range(101)]
    events += [(f"c{n}", "step 0", DAY, {"id": str(n)}) for n in range(2001)]
    with pytest.raises(DataError, match=r"causes\[0\].by: a split by id gives 200,100 weights"):
        learn(tmp_path, events, {"within": "1h", "by": "id"})


@pytest.mark.parametrize(
    ("rule", "spark", "message"),
    [
        ({}, None, r"causes\[0\].within: this key is required"),
        ({"within": "90d"}, None, "Set a longer `lookback`"),
        ({"within": "1h", "lookback": "forever"}, None, r"causes\[0\].lookback: 'forever' is no duration"),
        ({"within": "99999999w", "lookback": "all"}, None, "at most 36500d"),
        ({"within": "1h", "min_trials": 0}, None, "min_trials"),
        (PAIR, {"master": "sc://127.0.0.1:1"}, "is a `remote`"),
        (PAIR, {"remote": "127.0.0.1:1"}, "starts with sc://"),
        (PAIR, {"remote": "sc://127.0.0.1:1", "master": "local"}, "remove `master`"),
    ],
)
def test_wrong_settings_are_named(tmp_path, rule, spark, message):
    with pytest.raises(ConfigError, match=message):
        workspace(tmp_path, rule, spark=spark)
