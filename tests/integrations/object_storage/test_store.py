"""Sending releases and mirroring them, when that is cut short or finds the wrong thing."""

import json
import re

import pytest

from packhouse.core.files import file_digest
from packhouse.errors import ConfigError, PackhouseError
from packhouse.integrations.object_storage import mirror as mirroring
from packhouse.integrations.object_storage.bucket import Bucket
from packhouse.integrations.object_storage.mirror import Mirror
from packhouse.pipeline import publish
from packhouse.reader.journal.database import read_hosting_settings
from packhouse.release import manifest as stored
from tests.deployment.fleet import host, move_journal, stored_holds
from tests.deployment.relay import Relay
from tests.deployment.servers import store_line
from tests.support import write

pytestmark = pytest.mark.services


def mirrored(site):
    """The release that it serves after one look at the store."""
    Mirror(site.root).step(Bucket(read_hosting_settings(state := site.state).store))
    name = stored.require_pointer(state).release
    stored.verify_files(state.releases / name, stored.read_manifest(state, name), content=True)
    return name


def send(site):
    with publish.publishing_lock(site.state):
        pass


@pytest.fixture
def line(store, shared, schema, s3):
    """To the S3 server, which has the first release."""
    with Relay(s3.url) as relay:
        move_journal(store, shared() + store_line(relay.url, schema))
        yield relay


def test_an_upload_that_is_cut_short_shows_nowhere_and_the_next_command_finishes_it(store, line, s3, schema, tmp_path):
    site = host(tmp_path / "host", store)
    with s3.mortal() as kill, line.cutting(b"Cooper", then=kill):
        store.edit("orders.csv", "4,bo,new", "4,bo,paid")
        with pytest.raises(PackhouseError, match="is live on this host"):
            store.build()
    assert mirrored(site) == "r000001"
    with line.cutting(b"PUT /releases/%b/current.json" % schema.encode()), pytest.raises(PackhouseError):
        send(store)
    assert mirrored(site) == "r000001"
    line.heard.clear()
    send(store)
    assert line.heard.count(b"PUT /") == 1
    assert mirrored(site) == "r000002" and site.data("Order:4", roles="support")["status"] == "paid"

    with line.cutting(b"DELETE /"):
        stopped = store.cli("erase", "Customer:cy", "--yes")
    assert (stopped.exit_code, "copies remain" in stopped.output) == (1, True)
    assert mirrored(site) == "r000003" and stored_holds(s3, schema, "Cy Cooper")
    send(store)
    assert not stored_holds(s3, schema, "Cy Cooper")


def test_a_download_that_is_cut_short_is_not_served_and_goes_on(store, line, s3, monkeypatch, tmp_path):
    site = host(tmp_path / "host", store)
    monkeypatch.setattr(mirroring, "_BLOCK", 2**20)
    second_block = b"bytes=%d-" % 2**20  # of the tokenizer, which comes after the release's own files
    with s3.mortal() as kill, line.cutting(second_block, answered=2**19, then=kill):
        with pytest.raises(PackhouseError, match="cannot be used"):
            mirrored(site)
        assert site.get("Order:1", roles="support").status_code == 503
    line.heard.clear()
    assert mirrored(site) == "r000001" and len(set(re.findall(rb"/files/\w+", line.heard))) == 1
    assert site.text("Order:1", roles="support") == store.text("Order:1", roles="support")


@pytest.fixture
def folder_store(store, shared, tmp_path):
    move_journal(store, shared() + f"store: {{url: 'file://{tmp_path}/bucket'}}\n")
    return tmp_path / "bucket"


def test_a_damaged_release_is_not_switched_to_and_the_next_command_mends_it(store, folder_store, tmp_path):
    site = host(tmp_path / "host", store)
    victim = folder_store / "files" / file_digest(store.state.releases / "r000001" / stored.FILE)
    victim.write_bytes(victim.read_bytes()[::-1])
    with pytest.raises(PackhouseError, match="not as it was published"):
        mirrored(site)
    assert not site.state.pointer.exists()
    victim.unlink()
    write(folder_store, {"files/notes.txt": "Not ours."})
    with publish.try_publishing_lock(store.state):  # as `packhouse check` ends
        pass
    mirrored(site)
    assert site.text("Order:1", roles="support") == store.text("Order:1", roles="support")
    assert (folder_store / "files/notes.txt").exists()


def test_a_file_that_has_not_changed_is_neither_sent_nor_fetched_again(store, line, tmp_path):
    site = host(tmp_path / "host", store)
    mirror, bucket = Mirror(site.root), Bucket(read_hosting_settings(site.state).store)
    mirror.step(bucket)
    line.heard.clear()
    store.edit("orders.csv", "4,bo,new", "4,bo,paid")
    store.build()
    mirror.step(bucket)
    releases = sorted(site.state.releases.iterdir())
    old, new = ({file_digest(path) for path in folder.rglob("*") if path.is_file()} for folder in releases)
    for method in (b"PUT", b"GET"):
        assert {name.decode() for name in re.findall(method + rb" \S+/files/(\w+)", line.heard)} == new - old
    assert old & new and site.text("Order:4", roles="support") == store.text("Order:4", roles="support")


def test_a_store_and_a_mirror_serve_one_workspace(store, folder_store, tmp_path):
    site = host(tmp_path / "host", store)
    with pytest.raises(ConfigError, match="without --mirror"):
        Mirror(store.root)
    mirrored(site)
    site.edit("packhouse.yml", "schema: test_", "schema: other_")
    assert site.get("Order:1", roles="support").status_code == 503
    index = json.loads((folder_store / "current.json").read_text()) | {"journal": "another's"}
    (folder_store / "current.json").write_text(json.dumps(index))
    assert "another workspace" in store.cli("rollback", "r000001").output
    assert json.loads((folder_store / "current.json").read_text()) == index
