"""What `init` works out from values and neighbours, where the headers do not say."""

import json

import pytest

from tests.pipeline.init.test_init import edges, init_files

PEOPLE = ["Ada Berg", "SMITH, John", "Joost van der Meer", "Nguyễn Văn An"]
PARTS = ["Yaw Motor", "Pitch Bearing", "Oil filter", "Brake Pad"]
MAIL = [f"a{n}@example.com" for n in range(4)]


def rows(**columns):
    return json.dumps([{"id": n, **{name: own[n] for name, own in columns.items()}} for n in range(4)])


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    files = {
        "riggers.json": rows(name=PEOPLE),
        "shifts.json": rows(signed_off=PEOPLE, task=PARTS, crew=[[name] for name in PEOPLE]),
        "pickers.json": rows(name=["张伟杰", "王芳", "欧阳娜", "刘思远"]),
        "divers.json": rows(name=["Sunny", "Ace", "k9", "Red"], reach=MAIL),
        "lockers.json": rows(name=PARTS[::-1], kin=[[{"name": f"Kin{n}", "phone": f"555 010{n}"}] for n in range(4)]),
        "spares.json": rows(name=PARTS, city=["San Diego", "Los Angeles", "Santa Clara", "Hong Kong"]),
        "suppliers.json": rows(name=["Exotic Liquids", "Fresh Fish", "Acme Ltd", "Green Valley Farms"], email=MAIL),
    }
    return init_files(tmp_path_factory.mktemp("names"), files)


def test_names_are_restricted_by_their_values_or_their_neighbours(named):
    assert {name: set(entity.restricted) for name, entity in named[1].entities.items() if entity.restricted} == {
        "Rigger": {"name"},
        "Shift": {"signed_off", "crew"},
        "Picker": {"name"},
        "Diver": {"name", "reach"},
        "LockerKin": {"name", "phone"},
        "Supplier": {"email"},
    }


def test_a_map_refers_to_the_table_whose_keys_it_has(tmp_path):
    files = {
        "parts.json": json.dumps([{"part_id": f"P{n}", "cost": n} for n in range(9)]),
        "jobs.json": rows(
            parts_used=[{f"P{n}": {"qty": 3}} for n in range(4)],
            returned=[{f"P{n}": 2} for n in range(4)],
            parts_lost=[{f"X{n}": {"qty": 1}} for n in range(4)],
        ),
    }
    drafted, config = init_files(tmp_path, files)
    assert {edge for edge in edges(config) if edge[-1] == "Part"} == {
        ("PartUsed", "key", "Part"),
        ("Returned", "key", "Part"),
    }
    assert "PART_USED_FOR_PART" in {relation.type for relation in config.relations}
    assert config.entities["PartUsed"].key == ("jobs_id", "key")
    assert [doubt.partition(":")[0] for doubt in drafted["unsure"] if "keys of" in doubt] == ["parts_lost", "returned"]


def test_each_name_that_is_restricted_in_doubt_gets_a_check_line(named):
    reasons = {doubt.partition(" is restricted")[0]: doubt for doubt in named[0]["unsure"] if "is restricted" in doubt}
    assert len(reasons) == 6
    assert "look like people's names" in reasons["riggers: 'name'"] and "beside 'reach'" in reasons["divers: 'name'"]


@pytest.mark.parametrize(
    ("first", "link", "relation"),
    [
        ("animal", "bridge_animal_vaccines", "HAS_VACCINE"),
        ("animal", "vaccine_animal_xref", "HAS_ANIMAL"),
        ("bridge", "bridge_vaccines", "HAS_VACCINE"),
    ],
)
def test_a_link_tables_affix_is_no_part_of_its_relations_name(tmp_path, first, link, relation):
    files = {f"{first}s.json": rows(size="abcd"), "vaccines.json": rows(dose="abcd")}
    _, config = init_files(tmp_path, files | {f"{link}.csv": f"{first}_id,vaccine_id\n1,1\n1,2\n2,1\n"})
    assert [one.type for one in config.relations] == [relation]
