"""Two copies of a workspace that share a journal and a store: only the one that is up to date may publish."""

import pytest

from packhouse.airflow.tasks import run_task
from packhouse.errors import PackhouseError, Refused
from tests.deployment.fleet import move_journal
from tests.support import SUPPORT, Site

pytestmark = pytest.mark.services


@pytest.fixture
def index(store, shared, tmp_path):
    """The store's pointer."""
    move_journal(store, shared() + f"store: {{url: 'file://{tmp_path}/bucket'}}\n")
    return tmp_path / "bucket" / "current.json"


def fresh_copy(site, root):
    (copy := site.copy(root)).state.folder.rename(root.with_name("left-behind"))
    return copy


def refuses(site, index, words, *commands):
    before = index.read_bytes()
    for command in commands:
        result = site.cli(*command.split())
        assert (result.exit_code, words in result.stderr) == (1, True), (command, result.output)
    ending = run_task(site.root, "health")
    assert (ending.status, words in ending.message, index.read_bytes()) == ("final", True, before)


def test_a_fresh_copy_replaces_the_stores_release_only_on_request(store, index, tmp_path):
    pod = fresh_copy(store, tmp_path / "pod")
    pod.write({"items.csv": "order,line,sku\n1,1,mug\n"})
    refuses(pod, index, "holds no history", "build", "check")
    assert not pod.state.pointer.exists()
    assert pod.json("build", "--new-history")["release"] == "r000002" and b"r000002" in index.read_bytes()
    refuses(store, index, "Another copy", "build")


def test_a_fresh_copy_does_not_build_while_the_store_cannot_be_read(store, index, tmp_path):
    pod = fresh_copy(store, tmp_path / "pod")
    index.write_text("{")
    with pytest.raises(PackhouseError, match="nothing was done"):
        pod.build()


def test_a_fresh_copy_with_only_a_shared_journal_does_not_build(store, shared, tmp_path):
    move_journal(store, shared())
    with pytest.raises(Refused, match="has published before"):
        fresh_copy(store, tmp_path / "pod").build()


def test_a_copy_that_missed_a_build_or_a_rollback_changes_nothing(store, index, tmp_path):
    missed_build = store.copy(tmp_path / "first")
    store.edit("orders.csv", "new,50,", "new,51,")
    store.build()
    missed_rollback = store.copy(tmp_path / "second")
    store.json("rollback")
    for copy in (missed_build, missed_rollback):
        pointer = copy.state.pointer.read_bytes()
        copy.edit("orders.csv", "4,bo,new", "4,bo,paid")
        refuses(copy, index, "Another copy", "build", "rollback latest", "retract orders@1", "check")
        assert copy.state.pointer.read_bytes() == pointer
    index.unlink()
    assert missed_build.build().release == "r000002" and index.exists()


def test_a_lost_pointer_is_restored_from_the_store(store, index):
    pointer = store.state.pointer.read_bytes()
    for name in ("current.json", "pointer.backup"):
        (store.state.folder / name).unlink()
    assert store.cli("recover").exit_code == 0 and store.state.pointer.read_bytes() == pointer
    assert Site(store.root).data("Order:5", **SUPPORT)["total"] == 50


def test_check_fails_until_the_store_has_the_live_release(store, index):
    whole = index.read_bytes()
    index.write_text("{")
    store.edit("orders.csv", "new,50,", "new,51,")
    assert "is live on this host" in store.cli("build").stderr
    result = store.cli("check")
    assert (result.exit_code, "Failed: The upload" in result.stdout) == (1, True)
    index.write_bytes(whole)
    assert store.cli("check").exit_code == 0 and b"r000002" in index.read_bytes()
