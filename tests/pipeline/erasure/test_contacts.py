import json

import pytest

from packhouse.pipeline.erasure.contacts import ContactSearch, contacts_in


@pytest.mark.parametrize(
    ("column", "value", "same", "other"),
    [
        (
            "email",
            "Ann_A@Example.org",
            ["ann_a@example.org.", r"ann\_a@example.org", "?to=ann_a%40example.org"],
            ["joann_a@example.org", "b.ann_a@example.org", "ann_a@example.org.uk"],
        ),
        (
            "note",
            "write to ann@example.org",
            ["邮箱ann@example.org谢谢", "<ａｎｎ@example.org>", "to\nann@example.org"],
            ["ann@example.organ"],
        ),
        (
            "phone",
            "+44 (0)20 7946 0958",
            ["020 7946 0958", "00442079460958", "+44-20-7946-0958"],
            ["020 7946 0959", "020 7946 09581"],
        ),
        ("phone", "020 7946 0958", ["+44 20 7946 0958", "(020) 79460958"], ["021 7946 0958"]),
        (
            "mobile_no",
            13800138000,
            ["电话138-0013-8000。", "+86 138 0013 8000", "8613800138000"],
            ["15800138000", "913800138000"],
        ),
        ("contact", "(415) 555-2671", ["415.555.2671", "+1 415 555 2671", "14155552671"], ["416-555-2671"]),
        ("Phone 2", "1-415-555-2671", ["415-555-2671", "+14155552671"], ["555-2671"]),
        ("tel", "555-0101 / 555-0102", ["call 555 0101", "5550102"], ["15550101"]),
        ("profile", {"phones": ["555-0101"]}, ["555-0101"], ["555-0102"]),
        ("ssn", "078-05-1120", ["078051120"], ["078-05-1121"]),
        ("order_id", "13800138000", [], ["13800138000"]),
        ("phone_verified_at", "2024-01-02", [], ["2024-01-02"]),
        ("phone", "000-0000", [], ["0000000"]),
    ],
)
def test_a_contact_is_found_however_it_is_written_and_a_near_one_is_not(column, value, same, other):
    search = ContactSearch({contact.value for contact in contacts_in(column, value)})
    for form in (str, lambda text: json.dumps({"text": text}, ensure_ascii=False)):
        assert [text for text in same + other if search.found_in(form(text))] == same
