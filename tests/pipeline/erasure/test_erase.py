"""What `erase` removes with a row, what it lists, and what later builds may say or leave behind."""

import os
import shutil
import signal

import pytest

from packhouse.errors import DataError, PackhouseError
from packhouse.pipeline.runner import model_step
from packhouse.pipeline.upkeep import releases
from packhouse.reader.journal.journal import Journal
from tests.pipeline.runner.crashes import exit_codes
from tests.serving.callers import agent, mark_erased, refused
from tests.support import SUPPORT, Site, event, holds, until

CONFIG = """
embedding: none
access: {default: {any: ["roles:support"]}}
boards: {desk: {clerk: {access: {any: ["roles:support"]}, reads: all, writes: all}}}
sources:
  people: {path: people.csv, types: {age: integer}}
  tickets: {path: tickets.csv}
  lists: {path: lists.csv}
  mottos: {sql: "with p as (select * from people) select id as person, motto from p"}
  replies: {sql: "select t.id, t.body from tickets t join people p on p.id = t.person"}
entities:
  Person: {source: people, key: id, label: "{name}", fields: [name, email, phone, office_phone, age, team]}
  Author: {source: people, key: id, fields: [pen_name]}
  Ticket: {source: tickets, key: id}
  Subscriber: {source: lists, key: address}
relations:
  - {type: RAISED_BY, source: tickets, from: {Ticket: id}, to: {Person: person}}
documents:
  bios: {source: people, key: id, text: bio}
  pages: {source: people, key: slug, text: page}
  teams: {source: people, key: team, text: charter}
  mottos: {source: mottos, key: person, text: motto}
  replies: {source: replies, key: id, text: body}
  notes: {path: notes}
"""
PEOPLE = [
    "id,name,email,phone,office_phone,age,pen_name,bio,slug,page,team,charter,motto",
    "1,Ann Archer,ann@example.org,+44 20 7946 0958,020 7946 0100,41,Quillfeather,ocelots,s-a,sackbut,red,sell,Festina",
    "2,Bo Brown,joann@example.org,+44 20 7946 0959,020 7946 0100,52,Inkpot,bees,s-b,drums,red,sell,Carpe",
    "3,Cy Cole,cy@example.org,+44 20 7946 0960,,63,Blotter,hens,s-c,horn,blue,buy,Labora",
]
FILES = {
    "people.csv": "\n".join(PEOPLE) + "\n",
    "tickets.csv": """
        id,person,body
        1,2,The printer is broken
        2,3,Please copy ANN@example.org on this
        3,1,The door is stuck
        4,3,Nothing to add
        """,
    "lists.csv": "address,topic\nann@example.org,news\ncy@example.org,news\n",
    "notes/call.md": "# Call\nRing (020) 7946-0958 before noon.\n",
    "notes/praise.md": "# Praise\nAnn Archer did well.\n",
    "notes/other.md": "# Other\nRing 020 7946 0959, or write to joann@example.org.\n",
}
OF_HER_ROW = "Quillfeather", "ocelots", "sackbut", "Festina"
ERASE = "erase", "Person:1", "--yes"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("people"), CONFIG, FILES, "2025-01-01")


@pytest.fixture(scope="module")
def erased(built, tmp_path_factory):
    """With what `erase` said, after agents and a live event have used her email address and phone number."""
    site = built.copy(tmp_path_factory.mktemp("erased"))
    assert all(holds(site.state.folder, text) for text in OF_HER_ROW)
    site.send(event("e1", "Ticket:4", set={"body": "Text 02079460958"}))
    site.send(event("e2", "Person:1", set={"email": "archer@example.net"}))
    bot = agent(site)
    bot.update_session("goal", goal="Write to Ann@Example.org, zebra")
    bot.update_session("ann@example.org", goal="Say hello, zebra")
    bot.update_session("chat", goal="Tidy up")
    bot.add_turn("chat", "user", "You must hurry, zebra. My number is\n020 7946 0958")
    bot.add_turn("chat", "user", "Write to joann@example.org, or ring the office on 020 7946 0100")
    bot.add_tool_call("chat", "crm", {"zebra": 1}, ["x"] * 50 + [{"to": "hi\narcher@example.net"}])
    bot.remember("The zebra is on +442079460958", 9)
    bot.remember("Prefers trains", 9)
    bot.post_milestone("desk", "mail ann@example.org", "all", "Done.", bot.pack("Ticket:1").trace)
    agent(site, roles="visitor").remember("Is called ann archer, and has a zebra", 9)  # who cannot see her row
    site.send(event("zebra-1", "Person:1", set={"age": 42}))
    site.journal().append("retraction", [("zebra-1", "")])
    site.said = site.json(*ERASE)
    return site


def test_all_that_is_made_from_the_row_goes_with_it(erased):
    assert erased.said["same_row"] == ["Author:1", "doc:bios/1", "doc:mottos/1", "doc:pages/s-a"]
    assert [text for text in OF_HER_ROW if holds(erased.state.folder, text)] == []


def test_what_is_made_from_other_rows_stays_even_under_the_same_key(erased):
    assert erased.data("Ticket:1", **SUPPORT)["body"] == "The printer is broken"
    for word, document in (("printer", "replies/1"), ("bees", "bios/2"), ("sell", "teams/red")):
        assert erased.search(word, **SUPPORT)[0]["id"].startswith(f"doc:{document}")


def test_other_records_are_listed_without_the_values(erased):
    said = erased.said
    assert said["dependents"] == ["Ticket:3", "doc:teams/red"]
    assert said["mentions"] == ["doc:notes/praise.md"]
    assert said["contacts"] == [
        *("Person:2", "Subscriber:***", "Ticket:2", "Ticket:4"),  # Person:2 shares the office's phone
        *("doc:notes/call.md", "doc:replies/2"),
    ]
    assert said["unmatched"] == ["replies"]


def test_what_agents_wrote_with_her_email_or_phone_goes_and_the_rest_stays(erased):
    bot = agent(erased)
    assert not holds(erased.state.folder, "zebra") and not holds(erased.state.folder, "archer@example.net")
    assert [one.fact for one in bot.memories()] == ["Prefers trains"]
    assert "ring the office" in bot.ask("hello", session="chat").state
    assert bot.milestones("desk", "mail ann@example.org") == []
    with refused(404):
        bot.session("goal")


def test_erasing_a_document_lists_the_entities_of_its_row(site):
    said = site.json("erase", "doc:bios/3", "--yes")
    assert (said["same_row"], said["dependents"]) == ([], ["Author:3", "Person:3", "doc:mottos/3"])
    assert site.data("Person:3", **SUPPORT)["name"] == "Cy Cole"


def test_a_second_try_lists_what_the_first_had_found(site, erased, monkeypatch):
    def fail(journal):
        raise PackhouseError("The database is busy.")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "compact", fail)
        assert site.cli(*ERASE).exit_code == 1
    assert releases.fold_journal(site.workspace()) and not releases.fold_journal(site.workspace())
    said = site.json(*ERASE)
    assert said["found"] and said["contacts"] == [name for name in erased.said["contacts"] if name != "Ticket:4"]
    assert site.journal().query("select * from settings where name like 'erasing%'") == []


def test_an_error_about_the_erased_row_does_not_quote_it(erased, tmp_path):
    site = erased.copy(tmp_path)
    site.edit("people.csv", ",41,", ",forty-one,")
    with pytest.raises(DataError, match="age") as caught:
        site.build()
    assert "forty-one" not in str(caught.value) and not holds(site.state.folder, "forty-one")


def test_a_build_that_waits_between_tasks_holds_nothing_of_the_row(erased, tmp_path):
    site = erased.copy(tmp_path)
    site.edit("people.csv", ",52,", ",53,")
    assert site.build(through="model", run="airflow").unfinished and site.state.candidate.exists()
    assert [text for text in OF_HER_ROW if holds(site.state.folder, text)] == []


def build_until_killed(root):
    def kill(*_):
        assert holds(root / ".packhouse/landed", "Quillfeather")
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    model_step.model_from_sources = kill
    Site(root).build()


@pytest.mark.slow
def test_a_killed_build_leaves_no_copy_of_the_row(erased, tmp_path):
    site = erased.copy(tmp_path)
    site.edit("people.csv", ",52,", ",53,")
    assert exit_codes((build_until_killed, site.root)) == [-signal.SIGKILL]
    until(lambda: not site.state.candidate.exists())
    assert [text for text in OF_HER_ROW if holds(site.state.folder, text)] == []


def test_an_id_that_was_erased_in_its_decomposed_spelling_stays_erased(site):
    mark_erased(site, "Subscriber:zoe\u0308")
    site.write({"lists.csv": FILES["lists.csv"] + "zo\u00eb,quokkas\n"})
    assert site.build().published
    assert not holds(site.state.folder, "quokkas")


def test_an_erased_document_is_not_read_again(site):
    mark_erased(site, "doc:notes/praise.md")
    site.write({"notes/praise.md": b"\xff\xfe\x00\xd8 no text"})
    outcome = site.build()
    assert outcome.published and "praise" not in str(outcome.warnings)
    assert not holds(site.state.folder, "praise.md")


def test_the_command_prints_what_remains_and_no_value(site):
    printed = site.cli(*ERASE).output
    assert "erased with it:\n  Author:1\n" in printed and "number remain:\n  Person:2\n  Subscriber:***\n" in printed
    assert "example.org" not in printed and "7946" not in printed


def test_a_row_is_erased_while_its_source_cannot_be_read(site):
    shutil.rmtree(site.state.landed)
    (site.root / "people.csv").unlink()
    said = site.json(*ERASE)
    assert said["same_row"] == ["Author:1", "doc:bios/1", "doc:mottos/1"]
    assert said["unmatched"] == ["pages", "replies"]
