import gc
import shutil

import pytest

from packhouse.core import times
from packhouse.pipeline.upkeep import releases
from packhouse.reader.journal.journal import Journal, JournalLost
from packhouse.reader.journal.retention import RETENTION
from tests.support import SUPPORT, Site, event


def test_events_leave_the_journal_a_week_after_every_kept_release_holds_them(store, monkeypatch, tmp_path_factory):
    def left_after_upkeep(later):
        with monkeypatch.context() as patch:
            patch.setattr(times, "now", lambda: start + later)
            releases.prune_releases(store.workspace())
        return [name for (name,) in Journal(state).query("select id from entries where kind = 'change' order by 1")]

    state, start = store.state, times.now()
    backup = store.copy(tmp_path_factory.mktemp("backup"))
    sent = [event(name, f"Order:{n}", "2024-02-09", set={"status": name}) for n, name in enumerate("abc", 1)]
    Site(store.root).send(*sent)
    gc.collect()  # a release is not pruned while a reader has it open
    store.json("retract", "c")
    assert left_after_upkeep(0) == left_after_upkeep(RETENTION) == ["a", "b", "c"]  # the first release lacks them

    store.configure("releases: {keep: 1}\n")
    assert left_after_upkeep(2 * RETENTION) == left_after_upkeep(3 * RETENTION - 1) == ["a", "b", "c"]
    assert left_after_upkeep(3 * RETENTION) == []

    assert store.send(*sent) == ["stale", "stale", "duplicate"]
    store.build()
    statuses = [store.data(f"Order:{n}", **SUPPORT)["status"] for n in (1, 2, 3)]
    assert statuses == ["a", "b", backup.data("Order:3", **SUPPORT)["status"]]

    old = backup.state
    for file in old.folder.glob("journal.sqlite*"):
        file.unlink()
    for file in state.folder.glob("journal.sqlite*"):
        shutil.copy(file, old.folder)
    with pytest.raises(JournalLost, match="trimmed up to entry"):
        Journal(old)
    assert backup.cli("journal", "--start-anew").exit_code == 0
    assert Journal(old).position() == Journal(state).position()
