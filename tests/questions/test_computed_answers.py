"""Questions about data, and the query features that they need, against SQL on the same files."""

import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import yaml

from tests.questions import clinic
from tests.questions.office import Office, ids
from tests.support import REPOSITORY, SUPPORT, event

QUESTIONS = yaml.safe_load(Path(__file__).with_name("clinic_questions.yml").read_text(encoding="utf-8"))
STAFF, PAYROLL = {"roles": "staff"}, {"roles": ["staff", "payroll"]}
TODAY = "2025-06-30T12:00:00Z"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Office.built(tmp_path_factory.mktemp("clinic"), clinic.CONFIG, clinic.files(), "2025-06-30T00:00:00Z")


@pytest.fixture(scope="module")
def sql(site):
    database = duckdb.connect()
    for path in site.root.glob("*.csv"):
        database.read_csv(str(path)).create(path.stem)
    return lambda text: database.sql(text).fetchall()


def computed(pack):
    return [fragment for fragment in pack["fragments"] if fragment["id"].startswith("query:")]


def rows(pack):
    return computed(pack)[0]["data"]["rows"]


def comparable(values):
    return {round(float(value), 2) if isinstance(value, int | float | Decimal) else value for value in values}


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_computed_answer_is_what_sql_gives(site, sql, question):
    pack, expected = site.ask(question, PAYROLL, as_of=TODAY), sql(QUESTIONS[question])
    assert pack["status"] == "ok" and expected
    found = [comparable(row.values()) for row in rows(pack)]
    assert all(any(comparable(row) <= own for own in found) for row in expected), computed(pack)[0]["text"]
    assert len(found) <= max(len(expected), 3)  # a single winner comes with its runners-up
    assert pack["tokens"] < 750 and not any(name.startswith("doc:") for name in ids(pack))


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("how many patients in atlantis", "atlantis"),
        ("how many doctors left in 2023", "left"),
        ("how many vegetarian patients are there", "vegetarian"),
        ("total of my invoices", "my"),
        ("有多少患者喜欢游泳", "游泳"),
    ],
)
def test_a_word_that_no_query_accounts_for_is_named(site, question, word):
    pack = site.ask(question, STAFF)
    assert pack["status"] == "insufficient"
    assert any(word in note and "query tool" in note for note in pack["notes"])
    assert all(word in fact["text"].partition("may not be the answer")[0] for fact in computed(pack))


def test_a_question_about_a_rule_keeps_its_passage_with_or_without_a_name(site):
    for who in ("a patient", "Oscar Ashby"):
        pack = site.ask(f"can {who} cancel an appointment free of charge", STAFF)
        assert any(name.startswith("doc:policies/cancellation.md") for name in ids(pack)) and not computed(pack)


def test_a_question_about_a_rule_leaves_out_the_named_entitys_long_lists(site):
    pack = site.ask("can Hugo Fischer cancel an appointment free of charge", STAFF)
    assert "Doctor:DR07" in ids(pack) and any(name.startswith("doc:policies/cancellation.md") for name in ids(pack))
    assert sum(name.startswith("Appointment:") for name in ids(pack)) <= 2 and pack["tokens"] < 750


def test_a_follow_up_continues_the_previous_question(site, sql):
    assert site.client.patch("/v1/sessions/chat", json={}, headers=site.headers(**STAFF)).status_code < 300
    for question, condition in [
        ("how many appointments did Hugo Fischer have", "doctor_id = 'DR07'"),
        ("and just in 2024?", "doctor_id = 'DR07' and year(scheduled_at) = 2024"),
        ("what about 2023", "doctor_id = 'DR07' and year(scheduled_at) = 2023"),
        ("and Bruno Lindqvist?", "doctor_id = 'DR01' and year(scheduled_at) = 2023"),
        ("only the completed ones", "doctor_id = 'DR01' and year(scheduled_at) = 2023 and status = 'completed'"),
        ("how many appointments were cancelled", "status = 'cancelled'"),
    ]:
        [(count,)] = sql(f"select count(*) from appointments where {condition}")
        assert rows(site.ask(question, STAFF, session="chat")) == [{"count": count}], question
    site.ask("how many patients in Hull", STAFF, session="chat")
    listed = {(row["full_name"],) for row in rows(site.ask("which ones?", STAFF, session="chat"))}
    assert listed == set(sql("select full_name from patients where city = 'Hull'"))


def test_a_name_that_is_found_only_in_part_gets_no_figure(site):
    pack = site.ask("how many appointments does redwood ashby have", STAFF)
    assert pack["status"] == "insufficient" and pack["unresolved"] == ["redwood ashby"] and not computed(pack)


def test_a_looked_up_row_comes_with_what_it_points_to(site):
    assert "Doctor:DR03" in ids(site.ask("what grade is Hugo Fischer", STAFF))


@pytest.mark.parametrize("question", ["is the weather nice", "一共有多少个飞船"])
def test_the_text_says_so_when_nothing_was_found(site, question):
    assert "query tool" in site.post(question, STAFF, format="text").text


def test_a_caller_counts_only_what_they_may_see(site, sql):
    [(own,)] = sql("select count(*) from appointments where patient_id = 'PT006'")
    for question in ("how many appointments do I have", "how many appointments are there"):
        assert rows(site.ask(question, {"patient_id": "PT006"})) == [{"count": own}]


def test_a_hidden_value_or_field_answers_like_a_missing_one(site, sql):
    [(hidden,)] = sql(
        "select min(city) from patients where city != (select city from patients where patient_id = 'PT006')"
    )

    def told(template, word, claims):
        return site.post(template.format(word), claims, format="text").text.replace(word, "WORD").partition("(")[0]

    patient, where = {"patient_id": "PT006"}, "how many patients in {}"
    assert told(where, hidden.lower(), patient) == told(where, "atlantis", patient)
    assert told("average {} of doctors", "salary", STAFF) == told("average {} of doctors", "zyxwv", STAFF)


def test_a_replay_gives_the_old_answer_until_access_to_its_rows_is_lost(site, sql, tmp_path):
    own, question = site.copy(tmp_path / "clinic"), "how many patients in Hull"
    (first,), (second,), *_ = hull = sql("select patient_id from patients where city = 'Hull'")
    pack = own.ask(question, STAFF)

    def replayed():
        return own.call(f"traces/{pack['trace']}", STAFF).json

    assert own.send(event("move", f"Patient:{first}", set={"city": "Zanzibar"}), **STAFF) == ["applied"]
    assert rows(own.ask(question, STAFF)) == [{"count": len(hull) - 1}]
    assert rows(own.ask("how many patients in zanzibar", STAFF)) == [{"count": 1}]
    assert replayed()["exact"] and rows(replayed()["pack"]) == [{"count": len(hull)}]
    assert own.cli("erase", f"Patient:{second}", "--yes").exit_code == 0
    assert not computed(replayed().get("pack", {"fragments": []}))


def test_an_answer_that_does_not_fit_the_budget_is_not_ok(site):
    assert site.ask("how many patients in leeds", STAFF, budget=20)["status"] == "insufficient"


def query(site, **body):
    return site.client.post("/v1/query", json=body, headers=site.headers(**STAFF))


def test_derived_measures_and_having_agree_with_sql(site, sql):
    cost = {"name": "cost", "op": "sum", "field": "quantity", "times": "OF_DRUG.unit_price"}
    age = {
        "name": "age",
        "op": "max",
        "field": "WRITTEN_AT.scheduled_at",
        "since": "WRITTEN_AT.BOOKED_BY.date_of_birth",
    }
    each = {"name": "each", "op": "count", "per": "WRITTEN_AT.id"}
    having = [{"field": "cost", "op": ">", "value": 9000}]
    answer = query(site, type="Prescription", group_by=["OF_DRUG.name"], measures=[cost, age, each], having=having).json
    expected = sql("""
        select name, sum(quantity * unit_price) as cost, max(epoch(scheduled_at - date_of_birth) / 86400),
            count(*) / count(distinct appt_id)
        from prescriptions join drugs using (drug_id) join appointments using (appt_id) join patients using (patient_id)
        group by name having cost > 9000 order by name""")
    assert 0 < answer["total"] == len(expected) < 6
    assert [tuple(row.values()) for row in answer["rows"]] == [pytest.approx(row) for row in expected]


def test_none_and_a_comparison_of_two_fields_agree_with_sql(site, sql):
    short = {"field": "duration_minutes", "op": ">", "value": {"field": "rating"}}
    inner = [short, {"field": "status", "op": "=", "value": "cancelled"}]
    answer = query(site, type="Patient", where=[{"field": "BOOKED_BY", "op": "none", "where": inner}]).json
    assert [(answer["total"],)] == sql("""
        select count(*) from patients
        anti join (from appointments where duration_minutes > rating and status = 'cancelled') using (patient_id)""")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"having": [{"field": "n", "op": ">", "value": 1}]}, "has none"),
        ({"measures": [{"name": "n", "op": "sum", "field": "amount", "times": "status"}]}, "needs a number"),
        ({"measures": [{"name": "n", "op": "avg", "field": "amount", "since": "issued_on"}]}, "two dates"),
        ({"where": [{"field": "amount", "op": ">", "value": {"field": "issued_on"}}]}, "two fields"),
        ({"where": [{"field": "amount", "op": "present", "where": [{"field": "id", "op": "present"}]}]}, "only some"),
    ],
)
def test_a_wrong_use_of_them_is_refused_with_its_cause(site, body, cause):
    response = query(site, type="Invoice", **body)
    assert response.status_code == 400 and cause in response.text


def test_the_demo_answers_everyday_questions(tmp_path):
    shutil.copytree(REPOSITORY / "examples" / "shop", tmp_path / "shop", ignore=shutil.ignore_patterns(".packhouse"))
    shop = Office(tmp_path / "shop")
    shop.configure("\nembedding: none\n")
    shop.build()
    orders = duckdb.read_csv(str(shop.root / "data" / "orders.csv"))
    lines = duckdb.read_csv(str(shop.root / "data" / "order_lines.csv"))
    newest_first = [
        (f"Order:{key}", *rest)
        for key, *rest in orders.order("placed_at desc").project("order_id, customer_id, total").fetchall()
    ]

    def listed(question, claims=SUPPORT):
        pack = shop.ask(question, claims)
        assert pack["status"] == "ok" and not any(name.startswith("doc:") for name in ids(pack))
        return [row["id"] for row in rows(pack)]

    assert listed("where is my order?", {"customer_id": "C02"}) == [key for key, who, _ in newest_first if who == "C02"]
    assert listed("latest order") == [newest_first[0][0]]
    assert listed("orders over 500") == [key for key, _, total in newest_first if total > 500]
    [(teapots,)] = lines.filter("sku = 'POT-02'").aggregate("count(distinct order_id)").fetchall()
    assert rows(shop.ask("how many orders are there for the glazed teapot", SUPPORT)) == [{"count": teapots}]
    assert shop.ask("who is Fern Street Cafe", SUPPORT)["anchors"] == ["Customer:C01"]
