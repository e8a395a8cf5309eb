"""What a draft leaves out, names and suggests."""

import json

import pytest

from tests.pipeline.init.rental_shop import write_rental_shop
from tests.pipeline.init.test_init import edges, follow, init, init_files
from tests.support import Site


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root = tmp_path_factory.mktemp("rental")
    write_rental_shop(root / "shop.db")
    return root, *init(root)


def test_vectors_blobs_secrets_and_load_stamps_are_left_out(shop):
    entities = shop[2].entities.values()
    shown = {field for entity in entities for field in (*entity.fields, entity.updated_at, entity.time)}
    assert not shown & {"fulltext", "picture", "password", "last_update", "create_date"}
    assert shown > {"description", "rental_rate", "return_date"}


def test_link_tables_are_relations_and_relations_read_as_sentences(shop):
    said = {(*one.start, one.type, *one.end) for one in shop[2].relations}
    assert said > {
        ("Film", "HAS_ACTOR", "Actor"),
        ("Film", "IN_LANGUAGE", "Language"),
        ("Rental", "RENTED_BY", "Customer"),
        ("Rental", "RENTAL_HANDLED_BY", "Staff"),
        ("Payment", "FOR_RENTAL", "Rental"),
        ("Inventory", "INVENTORY_OF", "Film"),
    }
    assert "FilmActor" not in shop[2].entities


def test_times_and_callers_are_suggested(shop):
    times = {name: entity.time for name, entity in shop[2].entities.items() if entity.time}
    assert times == {"Rental": "rental_date", "Payment": "payment_date", "Ticket": "opened_at"}
    assert shop[2].caller == {"Customer": "customer_id", "Staff": "staff_id"}


def test_public_names_stay_restricted_and_are_marked(shop):
    _, drafted, config = shop
    assert config.entities["Actor"].restricted.keys() == {"first_name", "last_name"}
    assert [doubt.partition(":")[0] for doubt in drafted["unsure"] if "look public" in doubt] == ["Actor"]


def test_a_tickets_body_is_found_and_linked_to_its_row_and_its_customer(shop):
    root, drafted, _ = shop
    follow(root, drafted)
    site = Site(root)
    assert "cobalt oil" in site.text("Ticket:3", roles="staff")
    assert "cobalt oil" in site.text("Customer:3", roles="staff")
    assert "cobalt oil" not in site.text("Customer:4", roles="staff")
    assert "Ticket:3" in site.cli("ask", "which disc smells of cobalt oil", "--claim", "roles=staff").stdout


def test_a_list_of_objects_that_only_name_others_gives_edges_and_a_mirrored_list_gives_none(tmp_path):
    tags = [{"id": n, "name": f"Tag {n}"} for n in range(3)]
    teams = [{"id": n, "name": f"Team {n}", "post_ids": [n, n + 2]} for n in range(2)]
    posts = [{"id": n, "team_id": n % 2, "tags": tags[: n + 1], "addresses": [{"line": "1 Mill"}]} for n in range(4)]
    files = {f"{name}.json": json.dumps(rows) for name, rows in (("tags", tags), ("teams", teams), ("posts", posts))}
    _, config = init_files(tmp_path, files)
    assert edges(config) == {("Post", "team_id", "Team"), ("Post", "id", "Tag"), ("PostAddress", "posts_id", "Post")}
    assert config.entities["PostAddress"].restricted.keys() == {"line"}


def test_own_codes_and_a_chinese_name_become_aliases_and_dates_need_no_time_zone(tmp_path):
    rows = "1,EM-101,LS1 4AB,伟,张,2020-01-05\n2,EM-102,YO1 7HH,Ana,Ruiz,2021-03-09\n"
    files = {"employees.csv": "employee_id,emp_no,area_code,first_name,last_name,hired_on\n" + rows}
    _, config = init_files(tmp_path, files)
    assert list(config.entities["Employee"].aliases) == ["{emp_no}", "{last_name} {first_name}"]
    assert "set `timezone`" not in (tmp_path / "packhouse.yml").read_text(encoding="utf-8")


def test_labels_callers_and_ids_that_are_named_after_no_table(tmp_path):
    files = {
        "sponsors.csv": "sponsor_id,legal_name\n1,Larkfield Ltd\n2,Quill plc\n3,Ashby AG\n",
        "rooms.csv": "room_id,door_name,backer_id\n11,North,1\n12,South,3\n",
        "teachers.csv": "teacher_id,first_name,last_name\n21,晓梅,林\n22,建国,陈\n",
    }
    drafted, config = init_files(tmp_path, files)
    labels = {name: entity.label for name, entity in config.entities.items()}
    assert labels == {"Sponsor": "{legal_name}", "Room": "{door_name}", "Teacher": "{last_name}{first_name}"}
    assert any("'backer_id'" in doubt and "keys of sponsors" in doubt for doubt in drafted["unsure"])
    assert config.caller == {"Teacher": "teacher_id"} and not config.relations
    assert '"teacher_id:{teacher_id}"' in (tmp_path / "packhouse.yml").read_text(encoding="utf-8")
