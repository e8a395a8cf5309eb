"""Trials, hits and delays, on the default engine."""

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.core.times import HOUR
from packhouse.pipeline.relearn import SCHEMA, relearn
from tests.pipeline.relearn.logs import DAY, counted, discovered, learn, naive, tangled_log, workspace
from tests.support import DATA, needs_data

EVENT = st.tuples(
    st.sampled_from("xy"),
    st.sampled_from("abc"),
    st.integers(-30, 30).map(lambda hours: hours * HOUR),
    st.sampled_from([{}, {"carrier": "DHL"}, {"carrier": "UPS"}]),
)


@settings(max_examples=25)
@given(st.lists(EVENT, min_size=5, max_size=120), st.integers(1, 20), st.none() | st.integers(21, 70))
def test_counts_agree_with_a_naive_count(tmp_path_factory, events, within, lookback):
    rule = {"within": f"{within}h", "lookback": f"{lookback}h" if lookback else "all", "min_trials": 1, "by": "carrier"}
    table = learn(tmp_path_factory.mktemp("w"), events, rule)
    assert counted(table) == discovered(naive(events, within * HOUR, lookback and lookback * HOUR, "carrier"))


@pytest.mark.parametrize(("cause", "effect"), [("007", "it's :log {x}"), ("发货", "发货")])
def test_a_named_pair_agrees_with_a_naive_count(tmp_path, cause, effect):
    events = tangled_log(1)
    table = learn(tmp_path, events, {"cause": cause, "effect": effect, "within": "5h", "min_trials": 1})
    assert counted(table) == {(cause, effect, ""): naive(events, 5 * HOUR)[cause, effect, ""]}


def test_every_bound_is_inclusive_to_the_microsecond(tmp_path):
    events = [
        *[("too old", "a", -1), ("too old", "b", 0)],
        *[("at once", "a", 0), ("at once", "b", 0)],
        *[("just in time", "a", 5), ("just in time", "b", DAY + 5)],
        *[("late", "a", 5), ("late", "b", DAY + 6)],
        *[("before", "a", 5), ("before", "b", 4)],
        ("last to count", "a", 89 * DAY),
        *[("still open", "a", 89 * DAY + 1), ("still open", "b", 90 * DAY)],
    ]
    table = learn(tmp_path, events, {"cause": "a", "effect": "b", "within": "24h", "min_trials": 1})
    assert counted(table) == {("a", "b", ""): (5, 2, DAY // 2)}
    assert table.schema == SCHEMA
    assert table["watermark"].to_pylist() == [90 * DAY]


def test_a_case_with_100_000_events(tmp_path):
    events = [("hub", "ping" if n % 2 else "pong", n * 1_000_000) for n in range(100_000)]
    events += [("hub", "fault", 49_999_500_000), ("other", "end", 1000 * DAY)]
    found = counted(learn(tmp_path, events, {"within": "30d", "lookback": "all"}))
    assert found["ping", "pong", ""] == (50_000, 49_999, 1_000_000)
    assert found["pong", "fault", ""] == (50_000, 25_000, 25_000_500_000)


OLIST = """select order_id, activity, time from (
    unpivot (select order_id, columns('purchase|approved|delivered') from read_csv($file, all_varchar = true))
    on columns(* exclude order_id) into name activity value time)"""
LOG = "select case_id, activity, timestamp from read_csv($file, all_varchar = true)"
ORDERS, HELPDESK, FINES = "olist-sample/olist_orders_dataset", "log-helpdesk/events", "log-traffic-fines/events"


@needs_data("olist-sample", "log-helpdesk", "log-traffic-fines")
@pytest.mark.parametrize(
    ("query", "file", "cause", "effect", "within", "hits", "trials"),
    [
        (OLIST, ORDERS, "order_approved_at", "order_delivered_carrier_date", "48h", 1506, 2991),
        (LOG, HELPDESK, "Assign seriousness", "Take in charge ticket", "24h", 2629, 4929),
        (LOG, HELPDESK, "Resolve ticket", "Closed", "30d", 2208, 4843),
        (LOG, FINES, "Create Fine", "Payment", "60d", 3368, 10_000),
    ],
    ids=["olist", "helpdesk-24h", "helpdesk-30d", "fines"],
)
def test_real_logs_give_the_known_counts(tmp_path, query, file, cause, effect, within, hits, trials):
    events = tmp_path / "events.parquet"
    with duckdb.connect() as db:
        db.execute("set timezone = 'UTC'")
        db.sql(
            f"""select 'steps' as log, entity_id, activity, epoch_us(time::timestamptz) as "at"
            from ({query}) as rows(entity_id, activity, time)""",
            params={"file": str(DATA / f"{file}.csv")},
        ).write_parquet(str(events))
    for pair in ({}, {"cause": cause, "effect": effect}):
        table = relearn(workspace(tmp_path, {"within": within, "lookback": "all", **pair}), events, None, 1)
        assert counted(table)[cause, effect, ""][:2] == (trials, hits)
