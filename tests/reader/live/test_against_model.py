"""Random builds of late exports, events, retractions, erasures and rollbacks, against a model that replays a list."""

import os
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support import Site, holds

CONFIG = """
embedding: none
access: {default: {any: ["roles:staff"]}}
sources:
  orders: {path: orders.csv, max_loss: 1}
  tags: {path: tags.csv, max_loss: 1}
  notes: {path: notes.csv}
entities:
  Order: {source: orders, key: id, fields: [owner, status], access: {any: ["roles:staff", "sub:{owner}"]}}
  Note: {source: notes, key: id, access: {like: ABOUT}}
  Tag: {source: notes, key: id, access: everyone}
relations:
  - {type: TAGGED, source: tags, from: {Order: order}, to: {Tag: tag}}
  - {type: ABOUT, source: notes, from: {Note: id}, to: {Order: id}}
"""
KEYS = list("123456")
keys, owners, tags = st.sampled_from(KEYS), st.sampled_from(["ann", "bo"]), st.sampled_from("12")
statuses = st.sampled_from(["new", "paid", "lost"])
rows = st.fixed_dictionaries({"owner": owners, "status": statuses})
# A time of update in 2072 stays as it is, or rises with each change of its row. Neither may outrank a later event.
UNDATED, FIXED, RISING = "undated", "fixed", "rising"
actions = st.one_of(
    st.tuples(st.just("set"), st.fixed_dictionaries({"status": statuses}, optional={"owner": owners})),
    st.tuples(st.sampled_from(["link", "unlink"]), tags),
    st.tuples(st.just("delete"), st.none()),
)


def replayed(log, dating):
    """An order's fields and tags from what happened to it: (action, value), oldest first."""
    row, live, deleted, tagged = None, {}, False, set()
    for action, value in log:
        if action == "row":
            whole, changed = value
            new = row | changed if row and changed else whole
            live = {name: held for name, held in live.items() if row and dating != RISING and row[name] == new[name]}
            row, deleted = new, False
        elif action == "gone":
            row, live = None, {}
        elif action == "delete":
            live, deleted = {}, True
        elif action == "set":
            live |= value
        else:
            tagged = tagged | {value} if action == "link" else tagged - {value}
    fields = ({} if deleted else row or {}) | live
    return (fields.get("owner"), fields["status"], tagged) if fields else None


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        notes = "id,text\n" + "".join(f"{key},note\n" for key in KEYS)
        self.site = Site(Path(self.folder.name), CONFIG, {"notes.csv": notes})
        self.clock = datetime(2024, 1, 1, tzinfo=UTC)
        self.rows, self.tags = {}, set()
        self.log = []  # (batch or event id, key, action, value)
        self.retracted, self.erased, self.rolled_back = set(), set(), set()
        self.last_build, self.held = None, set()
        self.past = {}
        self.dating, self.revisions = UNDATED, Counter()
        self.pauses = []  # since the last build: (the length of the log, a time at which an export could be made)

    def teardown(self):
        self.folder.cleanup()

    def tick(self):
        self.pauses.append((len(self.log), self.clock + timedelta(minutes=90)))  # when no export is still running
        self.clock += timedelta(hours=2)
        return self.clock.isoformat()

    def expected(self, key):
        void = self.retracted | self.rolled_back
        own = [entry for entry in self.log if entry[1] == key]
        if key in self.held:
            void = {label for label in void if label in self.retracted or not label.startswith("orders@")}
        return (
            None if key in self.erased else replayed([entry[2:] for entry in own if entry[0] not in void], self.dating)
        )

    def rows_whose_access_changed(self):
        """A rollback leaves these as they are: the batch gave them another owner, or overruled a live one."""
        held = set()
        for key in {key for label, key, action, _ in self.log if label in self.rolled_back and action == "row"}:
            own = [entry[2:] for entry in self.log if entry[1] == key]
            delivered = [value[0]["owner"] for action, value in own if action == "row"]
            if len(set(delivered[-2:])) > 1 or any(action == "set" and "owner" in value for action, value in own):
                held.add(key)
        return held

    def seen(self, key, query=None):
        found = self.site.fragments(f"Order:{key}", query, roles="staff")
        if found:
            data = found[f"Order:{key}"]["data"]
            assert data["status"].startswith(f"secret{key}-")
            return data["owner"], data["status"][8:], {name[4:] for name in found if name.startswith("Tag:")}
        return None

    @initialize(
        first=st.dictionaries(keys, rows, min_size=3),
        tagged=st.sets(st.tuples(keys, tags), min_size=2),
        dating=st.sampled_from([UNDATED, FIXED, RISING]),
    )
    def first_build(self, first, tagged, dating):
        self.dating = dating
        if dating != UNDATED:
            self.site.edit("packhouse.yml", "fields: [owner, status]", "fields: [owner, status], updated_at: changed")
        self.build(first, tagged, 0)
        self.last_build = None

    @rule(
        edits=st.dictionaries(keys, st.none() | rows, min_size=2),
        toggled=st.sets(st.tuples(keys, tags), max_size=3),
        lag=st.integers(0, 8),
    )
    def build(self, edits, toggled, lag):
        """The export was made before the last `lag` events, and takes its place in the log there."""
        at = self.tick()
        (place, exported), self.pauses = self.pauses[-1 - lag :][0], []
        before, self.rows = self.rows, {key: row for key, row in (self.rows | edits).items() if row}
        self.tags ^= toggled
        self.revisions.update(key for key in edits if self.dating == RISING and before.get(key) != self.rows.get(key))
        lines = [
            f"{key},{row['owner']},secret{key}-{row['status']},{2072 + self.revisions[key]}-01-01T00:00:00Z\n"
            for key, row in self.rows.items()
        ]
        self.site.write(
            {
                "orders.csv": "id,owner,status,changed\n" + "".join(lines),
                "tags.csv": "order,tag\n" + "".join(f"{key},{tag}\n" for key, tag in sorted(self.tags)),
                "notes.csv": "id,text\n" + "".join(f"{key},{self.clock}\n" for key in KEYS),
            }
        )
        for name in ("orders.csv", "tags.csv"):
            os.utime(self.site.root / name, (exported.timestamp(),) * 2)
        number, later = int(self.site.build(at).release[1:]), self.log[place:]
        del self.log[place:]
        for key in KEYS:
            old, new = before.get(key), self.rows.get(key)
            changed = old and new and {name: value for name, value in new.items() if old[name] != value}
            if old != new:
                self.log.append((f"orders@{number}", key, "row" if new else "gone", (new, changed)))
        self.log += [
            (f"tags@{number}", key, "link" if (key, tag) in self.tags else "unlink", tag) for key, tag in toggled
        ]
        self.log += later
        # After a rollback, the release before this one may have older data than the last build's.
        self.last_build = None if self.rolled_back else number
        self.rolled_back, self.held = set(), set()

    @rule(happenings=st.lists(st.tuples(keys, actions), min_size=2, max_size=8), dice=st.randoms())
    def send_in_any_order(self, happenings, dice):
        events = []
        for key, (action, value) in happenings:
            name, at = f"e{len(self.log)}", self.tick()
            self.log.append((name, key, action, value))
            sent = {"delete": True} if action == "delete" else {action: {"type": "TAGGED", "to": f"Tag:{value}"}}
            if action == "set":
                sent = {"set": value | {"status": f"secret{key}-{value['status']}"}}
            events.append({"id": name, "entity": f"Order:{key}", "at": at, **sent})
        events.append(dice.choice(events))
        dice.shuffle(events)
        cut = dice.randrange(len(events))
        self.site.send(*events[:cut])
        self.site.send(*events[cut:])

    @precondition(lambda self: not self.rolled_back and self.retractable())
    @rule(data=st.data())
    def retract(self, data):
        label = data.draw(st.sampled_from(self.retractable()))
        self.site.json("retract", label, "--at", self.tick())
        self.retracted.add(label)
        self.last_build = None

    def retractable(self):
        return sorted({label for label, key, _, _ in self.log if key not in self.erased} - self.retracted)

    @precondition(lambda self: len(self.erased) < 1 and len(self.past) > 4)
    @rule(key=keys)
    def erase(self, key):
        self.site.json("erase", f"Order:{key}", "--yes")
        self.erased.add(key)
        self.last_build, self.held = None, self.rows_whose_access_changed()

    @precondition(lambda self: self.last_build)
    @rule()
    def rollback(self):
        self.site.json("rollback")
        self.rolled_back, self.last_build = {f"orders@{self.last_build}", f"tags@{self.last_build}"}, None
        self.held = self.rows_whose_access_changed()

    @invariant()
    def the_present_is_the_models(self):
        for key in KEYS:
            expected = self.expected(key)
            assert self.seen(key) == expected
            for owner in ("ann", "bo"):
                owns = bool(expected) and expected[0] == owner
                for name in ("Order", "Note"):
                    assert bool(self.site.fragments(f"{name}:{key}", sub=owner)) == owns

    @invariant()
    def the_past_does_not_change(self):
        if not self.rolled_back:
            self.past[self.clock.isoformat()] = {key: self.expected(key) for key in KEYS}
            for moment, state in self.past.items():
                then = {key: self.seen(key, {"as_of": moment}) for key in KEYS}
                assert then == state | dict.fromkeys(self.erased)

    @invariant()
    def nothing_erased_is_stored(self):
        for key in self.erased:
            assert not holds(self.site.state.folder, f"secret{key}")


LONG_RUN = int(os.environ.get("PACKHOUSE_LIVES", "7"))


@pytest.mark.slow
def test_what_is_served_is_what_the_model_says():
    budget = settings(max_examples=LONG_RUN, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(Life, settings=budget)
