"""Stored state that is missing, damaged or stamped in the future stops a build, and has a way back."""

from contextlib import contextmanager

import pytest

from packhouse.airflow.tasks import run_task
from packhouse.core import times
from packhouse.core.files import remove
from packhouse.pipeline import publish
from packhouse.release import manifest as stored
from tests.support import SUPPORT, Site, event

pytestmark = pytest.mark.slow  # most of these build several times


def total(site, **query):
    return Site(site.root).data("Order:5", query, **SUPPORT)["total"]


def stored_files(site):
    return sorted(path for folder in (site.state.history, site.state.releases) for path in folder.iterdir())


@pytest.fixture(scope="module")
def built(built_store, tmp_path_factory):
    site = built_store.copy(tmp_path_factory.mktemp("twice"))
    site.edit("orders.csv", "new,50,", "new,51,")
    site.build("2024-03-01")
    return site


@pytest.mark.parametrize("lose", [remove, lambda path: path.write_text('{"format": 1, "rel')], ids=["gone", "cut"])
def test_a_lost_pointer_stops_every_command_and_is_restored_as_it_was(site, lose):
    site.json("rollback")
    pointer, files = site.state.pointer.read_bytes(), stored_files(site)
    lose(site.state.pointer)
    for command in ("build", "build --new-history", "check", "releases", "report", "pack Order:1", "rollback"):
        result = site.cli(*command.split())
        assert (result.exit_code, "packhouse recover" in result.stderr) == (1, True), command
    assert {run_task(site.root, task).status for task in ("health", "fold", "prune", "land")} == {"final"}
    assert stored_files(site) == files
    assert site.cli("recover").exit_code == 0
    assert (site.state.pointer.read_bytes(), total(site)) == (pointer, 50)
    assert "sound" in site.cli("recover").output


def test_an_old_pointer_that_was_restored_alone_deletes_no_history(site, built_store):
    files = stored_files(site)
    site.state.pointer.write_bytes(built_store.state.pointer.read_bytes())
    assert run_task(site.root, "prune").status == "final" and site.cli("check").exit_code == 1
    assert "packhouse recover" in site.cli("build").stderr and stored_files(site) == files
    assert site.cli("recover").exit_code == 0 and total(site) == 51


def test_with_no_copy_of_the_pointer_it_is_made_from_the_release_on_request(site):
    remove(site.state.pointer)
    remove(publish.pointer_backup(site.state))
    assert "--from-release" in site.cli("recover").stderr and not site.state.pointer.exists()
    assert site.cli("recover", "--from-release").exit_code == 0
    site.edit("orders.csv", "new,51,", "new,52,")
    assert site.build().release == "r000003"
    assert [total(site, as_of="2024-02-02"), total(site, as_of="2024-03-02"), total(site)] == [50, 51, 52]


def test_a_first_build_that_was_stopped_just_before_its_swap_needs_no_clean_up(store):
    store.state.pointer.rename(stored.first_pointer(store.state))
    for path in store.state.folder.glob("journal.*"):
        path.unlink()
    assert store.build().release == "r000001" and not stored.first_pointer(store.state).exists()


def test_cut_history_is_named_by_each_command_and_a_new_one_starts_only_on_request(site):
    site.send(event("paid", "Order:4", "2024-03-02", set={"status": "paid"}))
    (file,) = site.state.history.iterdir()
    whole = file.read_bytes()
    for size in (0, 5000, len(whole) // 4, len(whole) // 2):
        file.write_bytes(whole[:size])
        for command in ("build", "batches", "causes", "retract orders@2", "erase Order:1 --yes"):
            result = site.cli(*command.split())
            assert (result.exit_code, "History, in" in result.stderr) == (1, True), (size, command)
    assert "Failed: History, in" in site.cli("check").stdout and total(site) == 51
    for path in (site.state.history, site.state.pointer):
        remove(path)
    assert "has published before" in site.cli("build").stderr
    assert run_task(site.root, "health").status == "final"
    assert site.json("build", "--new-history")["release"] == "r000003"
    assert Site(site.root).data("Order:4", **SUPPORT)["status"] == "paid"


@pytest.mark.parametrize("command", ["build", "retract orders@2", "approve"])
def test_a_clock_in_the_future_is_refused(site, command):
    pointer = site.state.pointer.read_bytes()
    site.edit("orders.csv", "new,51,", "new,52,")
    result = site.cli(*command.split(), "--at", "2272-01-01")
    assert (result.exit_code, "is in the future" in result.stderr) == (2, True)
    assert site.state.pointer.read_bytes() == pointer and not site.journal().position()


@contextmanager
def future_accepted():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("packhouse.pipeline.runner.build", "packhouse.pipeline.operations.undo"):
            patch.setattr(f"{module}.require_later_clock", lambda *_: None)
        yield


def test_builds_in_the_future_move_back_to_when_they_ran_and_nothing_is_lost(site):
    def now():
        return times.rfc3339(times.now())

    def status(key, **query):
        return Site(site.root).data(f"Order:{key}", query, **SUPPORT)["status"]

    with future_accepted():
        site.edit("orders.csv", "new,51,", "new,52,")
        site.build("2072-01-01")
        site.send(event("folded", "Order:4", now(), set={"status": "paid"}))
        between = now()
        site.edit("orders.csv", "new,52,", "new,53,")
        site.build("2073-01-01")
        site.send(event("pending", "Order:5", now(), set={"status": "sent"}))
    assert "recover --clock" in site.cli("build").stderr
    assert "r000005 is live" in site.cli("recover", "--clock").output
    assert [total(site, as_of=at) for at in ("2024-02-02", "2024-03-02", between, now())] == [50, 51, 52, 53]
    assert [status(4, as_of="2024-03-02"), status(4, as_of=between), status(5, as_of=now())] == ["new", "paid", "sent"]
    assert [release["id"] for release in site.json("releases")] == ["r000005", "r000002", "r000001"]
    assert "nothing was changed" in site.cli("recover", "--clock").output
    site.edit("orders.csv", "new,53,", "new,54,")
    assert site.build().changes == {"entity changed": 1} and total(site) == 54
    assert site.cli("retract", "orders@6").exit_code == 0 and total(site) == 53
