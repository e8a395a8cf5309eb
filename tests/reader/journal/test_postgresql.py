"""One contract, on SQLite and on PostgreSQL."""

import sqlite3
import ssl
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.client import Client
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError, RequestError
from packhouse.integrations.object_storage.mirror import Mirror
from packhouse.reader.journal import polling, setup
from packhouse.reader.journal.database import read_hosting_settings
from packhouse.reader.journal.journal import Journal, JournalLost
from tests.deployment.fleet import move_journal, status_event
from tests.deployment.relay import Relay
from tests.deployment.servers import PASSWORD, drop_schema
from tests.serving.callers import mark_erased, token
from tests.support import free_port, imported, make_workspace, serving, until

NOTES = [
    "create table notes (number integer primary key autoincrement, text text, at integer, weight real, vector blob)",
    "alter table notes add column size integer not null default 0",
]


def state_with(root, line=""):
    (root / "packhouse.yml").write_text("access: {default: everyone}\n" + line)
    StatePaths.of(root).create()
    return StatePaths.of(root)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def line(request):
    return request.getfixturevalue("shared")() if request.param == "postgresql" else ""


@pytest.fixture
def state(tmp_path, line):
    return state_with(tmp_path, line)


@pytest.fixture
def site(store, line):
    """With one live event."""
    if line:
        move_journal(store, line)
    assert store.send(status_event("e1")) == ["applied"]
    return store


def test_entries_keep_their_order_and_their_first_body(state):
    journal = Journal(state)
    assert (journal.position(), journal.after(0)) == (0, [])
    journal.append("change", [("a", "1"), ("b", "2"), ("a", "3")])
    journal.append("erasure", [("a", "")])
    entries = journal.after(0)
    assert [entry[1:] for entry in entries] == [("change", "a", "1"), ("change", "b", "2"), ("erasure", "a", "")]
    assert journal.after(entries[1].position) == entries[2:]
    again = Journal(state)
    assert (again.position(), again.erasures(), again.salt) == (entries[-1].position, ["a"], journal.salt)
    assert again.known([*map(str, range(1200)), "b"]) == {"b"}


def test_a_failed_write_leaves_nothing_even_for_its_own_process(state):
    journal = Journal(state)
    journal.after(0)
    with pytest.raises(ZeroDivisionError), journal.writing():
        journal.append("change", [("a", "")])
        assert [entry.id for entry in journal.after(0)] == ["a"]
        raise ZeroDivisionError
    journal.append("change", [("b", "")])
    assert [entry.id for entry in journal.after(0)] == ["b"]


def test_a_writer_sees_all_that_was_written_before_it(state):
    one, other = Journal(state), Journal(state)
    for number in range(20):
        one.append("change", [(str(number), "")])
        with other.writing():
            assert len(other.after(0)) == number + 1


def test_a_reader_misses_no_entry_of_writers_that_race(state):
    start = threading.Barrier(4)

    def write(writer):
        start.wait()
        journal = Journal(state)
        for number in range(15):
            with journal.writing():
                journal.append("change", [(f"{writer}.{number}", "")])
                time.sleep(0.004 * writer)  # a later position would commit first, if it could
        return journal.salt

    with ThreadPoolExecutor(4) as pool:
        salts, seen = pool.map(write, range(4)), []
        reader = Journal(state)
        until(lambda: seen.extend(reader.after(seen[-1].position if seen else 0)) or len(seen) == 60)
    assert set(salts) == {reader.salt}
    assert seen == Journal(state).after(0)


def test_a_features_tables_give_back_what_was_put_in(state):
    journal = Journal(state)
    journal.ensure("notes", NOTES[:1])
    journal.ensure("notes", NOTES)
    with pytest.raises(PackhouseError, match="newer Packhouse"):
        journal.ensure("notes", NOTES[:1])
    text = st.text(st.sampled_from("aAb_%?'\\\0\1\2é李😀"), max_size=4)
    row = st.tuples(text, st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.binary(max_size=4))

    @given(st.lists(row, max_size=5))
    def check(rows):
        with journal.writing():
            journal.query("delete from notes where '?' != ?", "%")
            for values in rows:
                journal.query("insert into notes (text, at, weight, vector, size) values (?, ?, ?, ?, ?)", *values, 2)
        found = journal.query("select text, at, weight, vector from notes order by text, number")
        assert found == sorted(rows, key=lambda values: values[0])
        assert repr(journal.query("select coalesce(sum(size), 0) from notes")) == f"[({2 * len(rows)},)]"

    check()
    journal.compact()


def test_the_review_queue_works(site):
    assert site.send(status_event("e2", "new") | {"confidence": 0.1}) == ["queued"]
    assert site.send(status_event("e2"), status_event("e1")) == ["duplicate", "duplicate"]
    assert [one["id"] for one in site.json("review")] == ["e2"]
    assert site.cli("review", "accept", "e2").exit_code == 0
    until(lambda: site.data("Order:5", roles="support")["status"] == "new")


def test_a_journal_that_lost_its_content_is_noticed_until_it_is_started_anew(site):
    site.build("2024-04-01")
    state = site.state
    database, _ = setup.configured_database(state)
    database.query("delete from entries")
    with pytest.raises(JournalLost, match="ends at entry 0, and release r000002 was built on 1"):
        site.build("2024-04-02")
    database.query("update settings set value = 'another' where name = 'salt'")
    with pytest.raises(JournalLost, match="not the one"):
        Journal(state)
    if database.remote:
        drop_schema(read_hosting_settings(state).journal.url, read_hosting_settings(state).journal.namespace)
    else:
        for file in state.folder.glob("journal.sqlite*"):
            file.unlink()
    refused = site.cli("pack", "Order:5", "--claim", "roles=support")
    assert (refused.exit_code, "is missing" in refused.output) == (1, True)
    assert not state.journal.exists()

    assert site.cli("journal", "--start-anew").exit_code == 0
    del site.client
    assert site.send(status_event("e2", "new")) == ["applied"]
    assert site.data("Order:5", roles="support")["status"] == "new"
    assert "is sound" in site.cli("journal", "--start-anew").output


def test_a_running_reader_notices_an_older_copy_that_has_grown_again(state):
    reader, (database, _) = Journal(state), setup.configured_database(state)
    reader.append("change", [("a", "")])
    (entry,) = reader.after(0)
    database.query("update entries set id = 'b'")
    until(lambda: reader.after(entry.position) or reader.lost())
    with pytest.raises(JournalLost), reader.writing():
        reader.after(entry.position)
    database.query("update entries set id = 'a'")
    until(lambda: reader.after(entry.position) or not reader.lost())


def test_an_erasure_may_delete_the_last_entry(state):
    journal = Journal(state)
    journal.append("erasure", [("a", "")])
    journal.append("change", [("b", "")])
    last = journal.after(0)[-1].position
    journal.query("delete from entries where id = 'b'")
    with journal.writing():
        assert journal.after(last) == []
    journal.append("change", [("c", "")])
    assert [entry.id for entry in Journal(state).after(last)] == ["c"]


def test_no_write_is_acknowledged_into_a_deleted_file(store):
    assert store.send(status_event("e1")) == ["applied"]
    for file in store.state.folder.glob("journal.sqlite*"):
        file.unlink()
    headers = store.headers(scope="events:write")
    assert store.client.post("/v1/events", json={"events": [status_event("e2")]}, headers=headers).status_code == 503
    health = until(lambda: (body := store.client.get("/readyz").json)["status"] == "degraded" and body)
    assert (health["lost"], 0 < health["stops_in"] <= 60) == (["journal"], True)
    described = store.client.get("/openapi.json").json["components"]["schemas"]["Health"]
    assert health.keys() == described["properties"].keys()


def test_a_pack_reads_no_configuration_unless_it_names_a_journal(store):
    store.configure("# journal: {url: later}\n")
    script = "from packhouse.cli import main; main(sys.argv[1:], standalone_mode=False)"
    modules = imported(script, "pack", "Order:1", "-w", store.root, "--claim", "roles=support")
    assert not {"pydantic", "psycopg", "fsspec"} & modules


@pytest.mark.parametrize("text", ["journal:\n  url: U", '"journal" : {url: U}', "{name: '#1', journal: {url: U}}"])
@pytest.mark.parametrize("start", ["", "\ufeff", "---\r\n"])
def test_the_setting_is_found_however_it_is_written(tmp_path, start, text):
    (tmp_path / "packhouse.yml").write_text(start + text.replace("U", "postgresql://127.0.0.1/a"))
    assert read_hosting_settings(StatePaths.of(tmp_path)).journal.url == "postgresql://127.0.0.1/a"


def test_a_store_needs_a_shared_journal(tmp_path):
    with pytest.raises(ConfigError, match=r"line 2: store: .* set `journal.url` too"):
        make_workspace(tmp_path, "access: {default: everyone}\nstore: {url: s3://releases/shop}\n")
    with pytest.raises(ConfigError, match=r"set `journal.url` too"):
        Mirror(tmp_path)


@pytest.mark.parametrize("password", ["sesame", "open@sesame", "open/sesame", "sesame?", "sesame%zz", "sesame%ff"])
def test_no_error_holds_the_password(tmp_path, password):
    pytest.importorskip("psycopg")
    url = f"postgresql://ann:{password}@127.0.0.1:{free_port()}/shop"
    with pytest.raises(PackhouseError, match=r"journal\.url") as raised:
        Journal(state_with(tmp_path, f'journal: {{url: "{url}"}}'))
    assert "sesame" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.services
def test_moving_to_postgresql_carries_everything_and_leaves_nothing(store, shared):
    state = store.state
    store.send(status_event("e1"), status_event("e2", "new") | {"confidence": 0.1})
    before = mark_erased(store, "Customer:ann")
    before.ensure("notes", NOTES)
    before.query("insert into notes (text, vector) values (?, ?)", "a\0b", b"\0")
    entries = before.after(0)
    store.configure(shared())
    with pytest.raises(ConfigError, match="journal --move"):
        store.build()

    assert store.cli("journal", "--move").exit_code == 0
    after = Journal(state)
    after.ensure("notes", NOTES)
    after.query("insert into notes (text) values ('c')")
    assert (after.salt, after.after(0)) == (before.salt, entries)
    assert after.query("select number, text, vector from notes order by 1") == [(1, "a\0b", b"\0"), (2, "c", None)]
    with pytest.raises(JournalLost):
        before.append("change", [("late", "")])
    del store.client
    assert store.send(status_event("e2"), status_event("e3", "shipped")) == ["duplicate", "applied"]
    assert store.fragments("Customer:ann", roles="support") is None
    assert not list(state.folder.glob("journal.sqlite*"))
    config = store.workspace().config
    assert PASSWORD not in repr(config) + config.model_dump_json()


@pytest.mark.services
def test_a_move_overwrites_no_other_journal(store, shared, tmp_path):
    Journal(state_with(tmp_path, shared()))
    store.configure(shared())
    assert "already holds something else" in store.cli("journal", "--move").output
    assert sqlite3.connect(store.state.journal).execute("select 1 from settings").fetchall()


@pytest.mark.services
def test_a_server_that_hangs_holds_up_no_reader(postgresql, shared, tmp_path, monkeypatch):
    journal = Journal(state_with(tmp_path, shared()))
    journal.append("change", [("a", "")])
    entries = journal.after(0)
    with postgresql.frozen(), monkeypatch.context() as patch:
        patch.setattr(polling, "LATE_SECONDS", 0.5)
        until(lambda: journal.after(0) == entries and "journal" in journal.lost())
        patch.setattr(polling, "LATE_SECONDS", 0)  # an answer that was on its way must not count
        with pytest.raises(JournalLost, match="out of reach"):
            journal.append("change", [("b", "")])
    journal.append("change", [("b", "")])
    assert [entry.id for entry in journal.after(0)] == ["a", "b"]


@pytest.mark.services
@pytest.mark.parametrize(("answered", "again"), [(None, "applied"), (0, "duplicate")])
def test_a_crash_at_the_commit_acknowledges_nothing_and_keeps_all_or_none(store, shared, postgresql, answered, again):
    events = [status_event(f"cut{key}", "lost", f"Order:{key}") for key in "123"]
    with Relay(postgresql.url) as line:
        move_journal(store, shared(line.url))
        assert store.send(status_event("e1")) == ["applied"]
        with postgresql.mortal() as kill, line.cutting(b"cut3", b"COMMIT", answered=answered, then=kill):
            reply = store.client.post(
                "/v1/events", json={"events": events}, headers=store.headers(scope="events:write")
            )
            assert (reply.status_code, store.data("Order:1", roles="support")["status"]) == (503, "shipped")
        until(lambda: store.client.get("/readyz").json["status"] == "ready")
        assert store.send(status_event("e1"), *events) == ["duplicate", again, again, again]
        assert [store.data(f"Order:{key}", roles="support")["status"] for key in "1235"] == [*["lost"] * 3, "paid"]


@pytest.mark.services
@pytest.mark.parametrize(("words", "answered"), [([b"halfway"], None), ([b"halfway", b"COMMIT"], 0)])
def test_a_move_that_is_cut_short_is_finished_by_the_next(store, shared, postgresql, words, answered):
    assert store.send(status_event("halfway")) == ["applied"]
    with Relay(postgresql.url) as line:
        store.configure(shared(line.url))
        with line.cutting(*words, answered=answered):
            assert store.cli("journal", "--move").exit_code == 1
        assert store.cli("journal", "--move").exit_code == 0
        assert [entry.id for entry in store.journal().after(0)] == ["halfway"]


def test_a_full_disk_is_said_to_be_one_and_loses_nothing(tmp_path):
    journal = Journal(state_with(tmp_path))
    journal.append("change", [("a", "")])
    journal.query("pragma max_page_count = 1")  # SQLite then answers as it does to a full disk
    with pytest.raises(JournalLost, match=r"disk is full\. Free some space"):
        journal.append("change", [("b", "x" * 100_000)])
    journal.query("pragma max_page_count = 1000")
    journal.append("change", [("c", "x" * 100_000)])
    assert [entry.id for entry in journal.after(0)] == ["a", "c"]


@pytest.mark.services
def test_200_callers_on_two_workers_take_at_most_16_connections(store, shared, schema, postgresql):
    import psycopg

    move_journal(store, shared())
    others = "select count(*) from pg_stat_activity where backend_start > %s and application_name = %s"
    tls = ssl.create_default_context()

    def patiently(call, *arguments, **options):
        """A worker that the machine has stalled turns calls away for a moment, and stores nothing of them."""

        def attempt():
            with suppress(RequestError):
                return [call(*arguments, **options)]

        return until(attempt, 300)[0]

    def work(number):
        own = f"secret{number}x"
        with Client(str(http.base_url), token(store, sub=own), timeout=300, transport=httpx.HTTPTransport(tls)) as one:
            patiently(one.update_session, "same", goal=own)
            patiently(one.remember, f"The order code is {own}", 8)
            pack = patiently(one.ask, "where is order 1?", session="same")
            assert patiently(one.replay, pack.trace).exact
        return pack.state.count("secret"), pack.state.count(own)

    with psycopg.connect(postgresql.url, autocommit=True) as watcher:
        began = watcher.execute("select now()").fetchone()
        with serving(store, workers=2) as http, ThreadPoolExecutor(200) as pool:
            assert set(pool.map(work, range(200))) == {(2, 2)}
            assert 2 <= watcher.execute(others, [*began, schema]).fetchone()[0] <= 16  # a worker keeps what it opens
