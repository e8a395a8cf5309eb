"""Questions that have a plausible wrong reading, on a small school whose figures can be checked by eye."""

import pytest

from tests.questions.office import Office, ids
from tests.questions.test_computed_answers import STAFF, computed, rows

CONFIG = """
    embedding: none
    access: {default: {any: ["roles:staff"]}}
    caller: {Student: student_id}
    sources:
      repairs: {path: repairs.csv}
      leases: {path: leases.csv}
      campuses: {path: campuses.csv}
      teachers: {path: teachers.csv}
      courses: {path: courses.csv}
      skills: {path: skills.csv}
      groups: {path: groups.csv}
      students: {path: students.csv}
      seats: {path: seats.csv}
      invoices: {path: invoices.csv}
      claims: {path: claims.csv}
      trips: {path: trips.csv}
    entities:
      Campus: {source: campuses, key: campus_id, label: "{name}"}
      Teacher: {source: teachers, key: teacher_id, label: "{name}"}
      Course: {source: courses, key: course_id, label: "{title}"}
      ClassGroup: {source: groups, key: class_id}
      Student: {source: students, key: student_id, label: "{name}"}
      Enrolment: {source: seats, key: seat_id}
      Invoice: {source: invoices, key: invoice_id, aliases: ["{invoice_no}"], time: issued_on}
      Claim: {source: claims, key: claim_id}
      Trip: {source: trips, key: trip_id, time: booked_on}
      RepairJob: {source: repairs, key: job_id, time: due_on}
      Lease: {source: leases, key: lease_id}
    relations:
      - {type: REPAIR_JOB_FOR_CAMPUS, source: repairs, from: {RepairJob: job_id}, to: {Campus: campus_id}}
      - {type: HAS_LODGER, source: leases, from: {Lease: lease_id}, to: {Student: student_id}}
      - {type: REPORTS_TO, source: teachers, from: {Teacher: teacher_id}, to: {Teacher: head_id}}
      - {type: HAS_COURSE, source: skills, from: {Teacher: teacher_id}, to: {Course: course_id}}
      - {type: FOR_COURSE, source: groups, from: {ClassGroup: class_id}, to: {Course: course_id}}
      - {type: FOR_TEACHER, source: groups, from: {ClassGroup: class_id}, to: {Teacher: teacher_id}}
      - {type: HELD_AT, source: groups, from: {ClassGroup: class_id}, to: {Campus: campus_id}}
      - {type: IN_GROUP, source: seats, from: {Enrolment: seat_id}, to: {ClassGroup: class_id}}
      - {type: ENROLMENT_OF, source: seats, from: {Enrolment: seat_id}, to: {Student: student_id}}
      - {type: BILLED_TO, source: invoices, from: {Invoice: invoice_id}, to: {Student: student_id}}
      - {type: MADE_BY, source: claims, from: {Claim: claim_id}, to: {Student: student_id}}
      - {type: HAS_ORIGIN_CAMPUS, source: trips, from: {Trip: trip_id}, to: {Campus: origin}}
      - {type: HAS_DEST_CAMPUS, source: trips, from: {Trip: trip_id}, to: {Campus: dest}}
    documents:
      rules: {path: rules}
"""
FILES = {
    "campuses.csv": "campus_id,name\nK1,Larkfield\nK2,静安校区\n",
    "teachers.csv": "teacher_id,name,hourly_rate,head_id\nT1,Ada Quill,40,\nT2,Sam Okoro,50,T1\n",
    "repairs.csv": "job_id,campus_id,due_on,cost_gbp\nJ1,K1,2025-05-04,70\nJ2,K1,2025-05-20,20\nJ3,K2,2024-02-01,200\n",
    "leases.csv": "lease_id,student_id,rent_pcm\nH1,S2,640\nH2,S3,700\n",
    "courses.csv": "course_id,title,language,list_price\nC1,Deutsch Eins,German,950\nC2,Primer Paso,Spanish,400\n",
    "skills.csv": "teacher_id,course_id\nT1,C1\nT2,C1\nT2,C2\n",
    "groups.csv": "class_id,course_id,teacher_id,campus_id\nG1,C1,T1,K1\nG2,C2,T2,K1\nG3,C2,T2,K2\n",
    "students.csv": """
        student_id,name,country
        S1,林晓梅,China
        S2,Nora Ashby,Ireland
        S3,Oscar Dunmore,Germany
        S4,Oscar Dunmore,Spain
    """,
    "seats.csv": "seat_id,student_id,class_id\nE1,S1,G1\nE2,S2,G2\nE3,S3,G2\nE4,S4,G3\n",
    "invoices.csv": """
        invoice_id,invoice_no,student_id,issued_on,total_amt,status
        1,INV-20001,S2,2025-01-10,300,paid
        2,INV-20002,S2,2025-02-10,400,overdue
        3,INV-20003,S3,2025-03-10,500,paid
        4,INV-20004,S4,2025-03-11,100,paid
        20003,INV-20005,S1,2025-04-10,50,paid
    """,
    "claims.csv": "claim_id,student_id,amount\nL1,S2,9000\n",
    "trips.csv": """
        trip_id,origin,dest,booked_on,eta
        R1,K1,K2,2025-05-01,2025-07-03
        R2,K1,K2,2025-05-02,2025-09-01
        R3,K2,K1,2025-05-03,2025-06-01
    """,
    "rules/fees.md": "# Late payment\n\nThere is a fee of 25 euros for paying late.",
}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    site = Office.built(tmp_path_factory.mktemp("school"), CONFIG, FILES, "2025-06-30T00:00:00Z")
    return lambda question, **claims: site.ask(question, STAFF | claims, as_of="2025-06-30T12:00:00Z")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("价格超过900的课程有哪些", ["Course:C1"]),  # its own price, and not its teacher's rate
        ("which classes have more than 1 student", ["ClassGroup:G2"]),
        ("哪个校区的班最多", ["Campus:K1", "Campus:K2"]),
        ("林晓梅上过哪些老师的课", ["Teacher:T1"]),  # not everyone who could teach her course
        ("show me the irish students", ["Student:S2"]),
        ("list the german students", ["Student:S3"]),  # although German is a course's language
        ("how many trips to Larkfield", [1]),
        ("how many trips from Larkfield", [2]),
        ("how much do we pay Ada Quill per hour", ["Teacher:T1"]),  # a lookup, with nothing added up
        ("total revenue", [1350]),  # a claim is no revenue
        ("trips in the next 7 days", ["Trip:R1"]),
        ("status of INV-20003", ["Invoice:3"]),  # although another invoice has the key 20003
        ("how many repairs last month", [2]),  # one word of the name RepairJob
        ("2025年维修一共花了多少钱", [90]),
        ("top 2 campuses by repair spend", ["Campus:K2", "Campus:K1"]),
        ("the latest repair job at Larkfield", ["RepairJob:J2"]),  # its only date is a deadline
    ],
)
def test_the_likeliest_reading_comes_first(ask, question, expected):
    pack = ask(question)
    assert pack["status"] == "ok" and [next(iter(row.values())) for row in rows(pack)] == expected


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        ("how much has Nora Ashby paid", 300, 700),
        ("which student has the highest invoice total", "Student:S2", "Student:S3"),
        ("how many teachers does Deutsch Eins have", 2, 1),
    ],
)
def test_a_second_plausible_reading_is_computed_too(ask, question, first, second):
    facts = computed(ask(question))
    assert [next(iter(fact["data"]["rows"][0].values())) for fact in facts] == [first, second]
    assert "Another way to read the question" in facts[1]["text"]


def test_a_listed_row_shows_its_business_number(ask):
    assert [row["invoice_no"] for row in rows(ask("list overdue invoices"))] == ["INV-20002"]


@pytest.mark.parametrize("code", ["INV-99871", "CRN-20001"])
def test_a_code_that_finds_nothing_is_unresolved(ask, code):
    pack = ask(f"status of {code}")
    assert (pack["status"], pack["unresolved"], ids(pack)) == ("insufficient", [code], [])


def test_the_candidates_for_a_name_are_named_and_never_added_up(ask):
    pack = ask("Oscar Dunmore's invoice total by month")
    assert any("ambiguous: Student:S3, Student:S4" in note for note in pack["notes"])
    assert sorted(row["sum_total_amt"] for row in rows(pack)) == [100, 500]


def test_a_question_that_a_passage_answers_gets_it_and_no_sums(ask):
    pack = ask("is there a fee for paying late")
    assert any(name.startswith("doc:rules/fees.md") for name in ids(pack)) and not computed(pack)


def test_a_word_after_my_is_a_field_and_no_verb(ask):
    assert [(row["id"], row["rent_pcm"]) for row in rows(ask("whats my rent", student_id="S2"))] == [("Lease:H1", 640)]


def test_parts_of_two_peoples_names_name_nobody(ask):
    pack = ask("nora dunmore country")
    assert (pack["status"], pack["unresolved"], ids(pack)) == ("insufficient", ["nora dunmore"], [])


def test_the_person_that_a_step_starts_from_is_in_the_pack(ask):
    assert ids(ask("who does Sam Okoro report to"))[:2] == ["Teacher:T1", "Teacher:T2"]


def test_a_note_quotes_a_whole_chinese_word(ask):
    assert any('Not understood: "项目"' in note for note in ask("林晓梅有几个项目")["notes"])


def test_a_word_of_a_relation_that_the_query_never_nears_is_not_dropped(ask):
    pack = ask("total lodger revenue")
    assert pack["status"] == "insufficient" and not computed(pack)
