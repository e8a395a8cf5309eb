"""A replay that is kept up to date, against one of the whole past."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.live.records import Change, Delivery, Past
from packhouse.live.replay import Replay
from packhouse.reader import Reader
from packhouse.times import LATEST

FOLLOWS = {"new": ["new"], "paid": ["paid", "new"], "shipped": ["shipped", "paid"]}
instants, states = st.integers(1, 12), st.sampled_from(list(FOLLOWS))
actions = st.one_of(
    st.builds(lambda total: {"set": {"total": total}}, st.integers(0, 2)),
    st.builds(lambda state: {"set": {"status": state}, "requires": {"status": FOLLOWS[state]}}, states),
    st.sampled_from([{"delete": True}, {"activity": "packed", "log": "steps"}]),
)
rows = st.fixed_dictionaries({"status": states, "total": st.integers(0, 2)})
deliveries = st.builds(Delivery, instants, st.none() | rows, st.none() | instants, st.sampled_from([None, None, 13]))


@pytest.fixture(scope="module")
def order(built_store):
    return Reader(built_store.root).release().manifest.plan.types["Order"]


@settings(max_examples=200)
@given(st.lists(deliveries, max_size=3, unique_by=lambda one: one.at), st.lists(st.tuples(st.integers(1, 16), actions)))
def test_adding_changes_one_by_one_ends_as_a_replay_of_them_all(order, delivered, happenings):
    changes = [Change(f"e{number}", "Order:1", at, **action) for number, (at, action) in enumerate(happenings)]
    kept = Replay(order, "Order:1", Past(delivered), 1)
    for count, change in enumerate(changes, 1):
        whole = Replay(order, "Order:1", Past(delivered, changes[:count]), 1)
        assert kept.blocked_with([change]) == whole.blocked
        kept.add([change])
        assert (kept.version(LATEST), kept.blocked) == (whole.version(LATEST), whole.blocked)
