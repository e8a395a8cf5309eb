from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.core.times import FOREVER
from tests.pipeline.documents.stages import folder, split_rows


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return folder(tmp_path_factory.mktemp("versions"), {})


def snapshot(builds):
    """Builds map a time to {edition: (text, effective_from)}."""
    rows, current = [], {}
    for at, editions in sorted(builds.items()):
        for edition, row in list(current.items()):
            if editions.get(edition) != (row["text"], row["effective_from"]):
                current.pop(edition)["valid_to"] = at
        for edition, (text, effective) in editions.items():
            if edition not in current:
                current[edition] = {"edition": edition, "text": text, "effective_from": effective, "valid_from": at}
                rows.append(current[edition])
    return rows


def one(text, effective=None):
    return {"": (text, effective)}


OLD, NEW, NEXT = {"1": ("A", 1)}, {"5": ("B", 5)}, {"50": ("B", 50)}
CASES = {
    "undated": ({10: one("A"), 20: one("B")}, [("A", 10, 20), ("B", 20, FOREVER)]),
    "dated in the past": ({10: one("A", 1), 20: one("B", 15)}, [("A", 1, 15), ("B", 15, FOREVER)]),
    "dated in the future": ({10: one("A"), 20: one("B", 50)}, [("A", 10, 50), ("B", 50, FOREVER)]),
    "edited under the same date": ({10: one("A", 1), 20: one("B", 1)}, [("A", 1, 20), ("B", 20, FOREVER)]),
    "future text edited": ({10: one("A"), 20: one("B", 50), 30: one("C", 50)}, [("A", 10, 50), ("C", 50, FOREVER)]),
    "postponed": ({10: one("A"), 20: one("B", 50), 30: one("B", 70)}, [("A", 10, 70), ("B", 70, FOREVER)]),
    "withdrawn": ({10: one("A", 1), 20: one("B", 50), 30: one("A", 1)}, [("A", 1, FOREVER)]),
    "deleted": ({10: one("A"), 20: {}}, [("A", 10, 20)]),
    "deleted before its date": ({10: one("A"), 20: one("B", 50), 30: {}}, [("A", 10, 30)]),
    "restored": ({10: one("A", 1), 20: {}, 30: one("A", 1)}, [("A", 1, 20), ("A", 30, FOREVER)]),
    "editions": ({10: OLD | NEW}, [("A", 1, 5), ("B", 5, FOREVER)]),
    "older edition added": ({10: NEW, 20: OLD | NEW}, [("A", 1, 5), ("B", 5, FOREVER)]),
    "older edition deleted": ({10: OLD | NEW, 20: NEW}, [("A", 1, 5), ("B", 5, FOREVER)]),
    "newest deleted": ({10: OLD | NEW, 20: OLD}, [("A", 1, 5), ("B", 5, 20), ("A", 20, FOREVER)]),
    "future edition deleted": ({10: OLD | NEXT, 20: OLD}, [("A", 1, FOREVER)]),
    "current edition deleted": ({10: OLD | NEXT, 20: NEXT}, [("A", 1, 20), ("B", 50, FOREVER)]),
    "replaced by a future edition": ({10: OLD, 20: NEXT}, [("A", 1, 50), ("B", 50, FOREVER)]),
}


@pytest.mark.parametrize(("builds", "expected"), CASES.values(), ids=CASES)
def test_what_is_in_force(workspace, builds, expected):
    assert [
        (row["text"], row["valid_from"], row["valid_to"]) for row in split_rows(workspace, snapshot(builds))
    ] == expected


def test_an_edit_leaves_the_other_passages_as_they_were(workspace):
    builds = {10: one("## A\nOne.\n## B\nTwo.\n## C\nSix."), 20: one("## New\nTen.\n## A\nOne.\n## B\nTwo!")}
    found = split_rows(workspace, snapshot(builds))
    assert [
        (row["id"], row["position"], row["valid_from"], row["valid_to"], row["updated_at"], row["rule"])
        for row in found
    ] == [
        ("doc:c/d#new", 0, 20, FOREVER, 20, 7),
        ("doc:c/d#a", 1, 10, FOREVER, 10, 7),
        ("doc:c/d#b", 2, 10, 20, 10, 7),
        ("doc:c/d#b", 2, 20, FOREVER, 20, 7),
        ("doc:c/d#c", 3, 10, 20, 10, 7),
    ]


def test_a_new_title_starts_a_row_and_keeps_the_time_of_the_wording(workspace):
    found = split_rows(workspace, [{"text": "One.", "valid_to": 5}, {"text": "One.", "title": "U", "valid_from": 5}])
    assert [(row["title"], row["valid_from"], row["updated_at"]) for row in found] == [("T", 1, 1), ("U", 5, 1)]


def test_history_is_masked_with_todays_patterns(tmp_path):
    workspace = folder(tmp_path, {}, more="mask: [email]")
    [row] = split_rows(workspace, [{"title": "a@example.com", "text": "Ask a@example.com within 3 days."}])
    assert (row["title"], row["text"]) == ("***", "Ask *** within 3 days.")
    assert row["tags"] == '[{"kind":"duration","start":15,"end":21}]'


texts = st.lists(st.tuples(st.sampled_from("ABC"), st.sampled_from("xy")), min_size=1, max_size=4).map(
    lambda parts: "\n".join(f"## {heading}\n{body}" for heading, body in parts)
)
dates = st.integers(0, 60)
histories = st.dictionaries(
    st.integers(1, 50),
    st.dictionaries(st.just(""), st.tuples(texts, st.none() | dates))
    | st.dictionaries(st.sampled_from("123"), st.tuples(texts, dates)),
    max_size=6,
)


@settings(max_examples=200)
@given(builds=histories)
def test_at_any_instant_one_whole_version_is_in_force_or_none(workspace, builds):
    found = split_rows(workspace, snapshot(builds))
    wordings = {text for editions in builds.values() for text, _ in editions.values()}
    assert all(row["updated_at"] <= row["valid_from"] < row["valid_to"] for row in found)
    assert all((a["position"], a["valid_from"]) < (b["position"], b["valid_from"]) for a, b in pairwise(found))
    for at in range(62):
        live = [row for row in found if row["valid_from"] <= at < row["valid_to"]]
        text = "\n".join(f"## {row['headings'][0]}\n{row['text']}" for row in live)
        assert text in wordings | {""}
        assert len({row["id"] for row in live}) == len(live)
        if builds and at >= max(builds):
            latest = builds[max(builds)]
            begun = [(date or 0, edition, text) for edition, (text, date) in latest.items() if (date or 0) <= at]
            if begun or not latest:
                assert text == (max(begun)[2] if begun else "")
