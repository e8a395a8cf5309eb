"""Whatever is built from a restricted column takes that column's rule."""

import pytest

from packhouse.errors import ConfigError
from tests.support import REPOSITORY, Site, event

CONFIG = """
embedding: none
mask: [email]
access: {default: everyone}
sources:
  staff: {path: staff.csv}
  copies: {sql: "select id, upper(salary) as pay, team from staff"}
  paid: {sql: "select id, team, hired_at, note from staff where salary > 's9'"}
  still_paid: {sql: "select id from paid"}
  also_paid: {sql: "from paid"}
  cleared: {sql: "select id from paid", reveals: {staff.salary: everyone}}
  opened: {sql: "select id from paid", access: everyone}
  bands: {path: bands.csv}
  banded: {sql: "select id, band from staff join bands on amount = salary"}
  counted: {sql: "select team, count(*) as earners from staff where salary > 's9' group by team"}
  grouped: {sql: "select id, count(*) as alike from staff group by id, salary"}
  shared: {sql: "select id, team from staff where salary > 's9'", reveals: {staff.salary: {any: "roles:finance"}}}
  twice: {sql: "select id from staff where salary > 's9' and clinic > ''", reveals: {staff.salary: everyone}}
  audited: {sql: "select id from staff", access: {any: ["roles:audit"]}}
  staff_again: {path: ./staff.csv}
  pay: {path: pay.csv}
  top: {sql: "select id, bonus from pay order by bonus desc limit 1"}
entities:
  Person:
    source: staff
    key: id
    label: "{id} ({salary})"
    restricted:
      salary: &hr {any: ["roles:hr", "sub:{id}"]}
      clinic: *hr
      warned_at: *hr
      remarks: *hr
  Twin: {source: staff, key: id}
  Again: {source: staff_again, key: id}
  Copy: {source: copies, key: id}
  Clinic: {}
  Earner: {source: paid, key: id}
  Derived: {source: still_paid, key: id}
  Stated: {source: also_paid, key: id, access: {any: ["roles:finance"]}}
  Opened: {source: opened, key: id}
  Banded: {source: banded, key: id, access: everyone}
  Counted: {source: counted, key: team, access: everyone}
  Grouped: {source: grouped, key: id, access: everyone}
  Shared: {source: shared, key: id}
  Twice: {source: twice, key: id}
  Pay: {source: pay, key: id}
  Band: {access: everyone}
  Cleared: {source: cleared, key: id}
  Audited: {source: audited, key: id}
  Top: {source: top, key: id, restricted: {bonus: *hr}}
  Team: {}
relations:
  - {type: VISITS, source: staff, from: {Person: id}, to: {Clinic: clinic}}
  - {type: LEADS, source: paid, from: {Twin: id}, to: {Team: team}}
  - {type: SHADOWS, source: paid, from: {Twin: id}, to: {Copy: id}}
  - {type: IS, source: shared, from: {Shared: id}, to: {Person: id}}
  - {type: IN_BAND, source: banded, from: {Banded: id}, to: {Band: band}}
events:
  career: {source: staff, entity: {Person: id}, columns: {hired: hired_at, warned: warned_at}}
  rises: {source: paid, entity: {Twin: id}, columns: {promoted: hired_at}}
documents:
  remarks: {source: staff, key: id, text: remarks}
  notes: {source: paid, key: id, text: note, access: everyone}
"""
STAFF = """
id,team,salary,clinic,hired_at,warned_at,remarks,note
kim,red,s91000,fertility,2020-01-01,2023-07-19,Often tardy,Write to kim@example.com
lee,red,,,9999-12-31,,,
"""
SECRETS = ["s91000", "S91000", "fertility", "2023-07-19", "tardy", "LEADS", "SHADOWS", "promoted", "doc:notes"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    files = {"staff.csv": STAFF, "pay.csv": "id,bonus\nkim,9\nlee,1\n", "bands.csv": "band,amount\nB9,s91000\n"}
    return Site.built(tmp_path_factory.mktemp("restricted"), CONFIG, files)


def everything(site, **claims):
    packs = [
        site.get(f"{name}:kim", {"format": form}, **claims)
        for name in ("Person", "Twin", "Copy", "Again")
        for form in ("json", "text")
    ]
    return "".join(pack.text for pack in packs) + str(site.search("tardy write", **claims))


@pytest.mark.parametrize("secret", SECRETS)
def test_a_restricted_value_is_in_no_byte_of_any_answer(site, secret):
    assert secret in everything(site, roles="hr")
    assert secret not in everything(site, roles="sales", sub="lee")


def test_an_entity_that_only_a_restricted_column_names_is_hidden(site):
    assert site.fragments("Clinic:fertility") is None
    assert "Person:kim" in site.fragments("Clinic:fertility", roles="hr")


@pytest.mark.parametrize(
    ("entity", "roles"),
    [
        *((entity, ["hr"]) for entity in ("Earner:kim", "Derived:kim", "Top:kim", "Team:red")),
        *(
            (entity, ["hr"])
            for entity in ("Banded:kim", "Band:B9", "Counted:red", "Grouped:kim", "Opened:kim", "Twice:kim")
        ),
        ("Stated:kim", []),
        ("Shared:kim", ["finance"]),
        ("Audited:kim", ["audit"]),
        ("Cleared:kim", ["hr", "finance", "audit"]),
    ],
)
def test_rows_that_a_restricted_column_chose_take_its_rule_unless_the_source_reveals_that_column(site, entity, roles):
    assert [role for role in ("hr", "finance", "audit") if site.fragments(entity, roles=role)] == roles


def test_a_stated_rule_holds_on_top_of_the_columns(site):
    assert site.fragments("Stated:kim", roles=["finance", "hr"])


def test_what_a_source_reveals_goes_for_its_edges_too(site):
    assert "Person:kim" in site.fragments("Shared:kim", roles="finance")


def test_restricting_a_querys_copy_of_a_column_restricts_the_original(site):
    assert [site.data("Pay:kim", roles=role)["bonus"] for role in ("sales", "hr")] == ["***", 9]


def test_reveals_must_name_a_column_that_chooses_the_rows(site, tmp_path):
    site = site.copy(tmp_path)
    site.edit("packhouse.yml", "{staff.salary: everyone}", "{staff.salry: everyone}")
    with pytest.raises(ConfigError, match=r"sources.\w+.reveals: .* Did you mean 'staff.salary'"):
        site.build()


def test_never_is_a_fields_value_and_no_step(site):
    found = site.fragments("Person:lee", roles="hr")
    assert found["Person:lee"]["data"]["hired_at"] == "9999-12-31"
    assert "timeline:career/Person:lee" not in found
    assert "timeline:career/Person:kim" in site.fragments("Person:kim")


def test_a_fields_rule_is_filled_from_the_row(site):
    assert site.data("Person:kim", sub="kim")["salary"] == "s91000"


def test_an_empty_value_looks_like_any_other(site):
    assert site.data("Person:lee")["salary"] == "***"
    assert site.data("Person:lee", roles="hr")["salary"] is None


def test_mask_applies_to_free_text_fields(site):
    assert site.data("Person:kim", roles="hr")["note"] == "Write to ***"


def test_a_rollback_brings_back_no_release_in_which_a_restricted_column_moved_the_time_for_all(tmp_path):
    site = Site.unpacked(REPOSITORY / "tests/project/stored/format-1.tar.xz", tmp_path)
    site.edit("items.csv", "tea", "teas")
    site.build()
    site.json("rollback")
    assert site.send({"id": "moved", "entity": "Customer:bo", "at": "2025-01-01", "set": {"phone": "1"}}) == ["applied"]
    assert ["+live" in site.text("Customer:bo", roles=["support", role]) for role in ("x", "privacy")] == [False, True]


def test_a_restricted_column_moves_the_time_of_update_only_for_those_who_see_it(tmp_path):
    config = """
    embedding: none
    access: {default: everyone}
    sources: {staff: {path: staff.csv}}
    entities: {Person: {source: staff, key: id, restricted: {pay: {any: ["roles:hr"]}}}}
    """
    site = Site(tmp_path, config, {"staff.csv": "id,team,pay\nann,red,10\nbo,red,20\n"})

    def cited(name, **query):
        both = [site.fragments(f"Person:{name}", query, roles=role)[f"Person:{name}"] for role in ("staff", "hr")]
        assert all(one["updated_at"][:16] in one["text"] for one in both)
        return [one["text"].rpartition(" (")[2].removesuffix("T00:00Z)") for one in both]

    site.build("2024-01-01")
    site.write({"staff.csv": "id,team,pay,note\nann,red,11,\nbo,blue,21,\n"})
    site.edit("packhouse.yml", "key: id,", "key: id, fields: [team, pay, note],")
    site.build("2024-02-01")
    assert cited("ann") == ["staff 2024-01-01", "staff 2024-02-01"]
    assert cited("bo") == ["staff 2024-02-01", "staff 2024-02-01"]

    for name, day, fields in [
        ("ann", 8, {"pay": 12}),
        ("ann", 10, {"team": "red", "pay": 13}),  # change capture repeats the whole row
        ("bo", 12, {"team": "green", "pay": 22}),
        ("bo", 10, {"team": "green"}),
        ("cy", 10, {"pay": 30}),
        ("cy", 12, {"pay": 31}),
    ]:
        site.send(event(f"{name}{day}", f"Person:{name}", f"2024-02-{day:02}T00:00:00Z", set=fields))
        assert cited(name)[1].startswith("staff+live")
    for _ in ("live", "folded in"):
        assert cited("ann") == ["staff 2024-01-01", "staff+live 2024-02-10"]
        assert cited("ann", as_of="2024-02-05") == ["staff 2024-01-01", "staff 2024-02-01"]
        assert cited("bo") == cited("cy") == ["staff+live 2024-02-10", "staff+live 2024-02-12"]
        site.build()
