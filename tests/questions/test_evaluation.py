from math import log2

import pytest

from tests.questions.office import CLAIMS
from tests.support import write


def scores(result):
    return {score["channel"]: score for score in result["scores"]}


def test_a_beir_folder_is_scored_by_document_with_graded_gain(office, tmp_path):
    queries = '{"_id": "1", "text": "taxi button"}\n{"_id": "2", "text": "of another split"}\n'
    write(tmp_path, {"queries.jsonl": queries, "qrels/test.tsv": "q\td\tscore\n1\ttravel.md\t1\n1\tparking.md\t2\n"})
    found, ideal = scores(office.json("eval", str(tmp_path), *CLAIMS)), 2 + 1 / log2(3)
    assert found["keywords"]["ndcg_at_10"] == pytest.approx(1 / ideal, abs=1e-4)
    assert found["fused"]["ndcg_at_10"] == pytest.approx((1 + 2 / log2(3)) / ideal, abs=1e-4)
    assert [found[channel]["recall_at_5"] for channel in ("keywords", "graph", "fused")] == [0.5, 0.5, 1]
    assert found["fused"]["tokens"] > found["keywords"]["tokens"] > 0


def test_a_file_of_questions_names_what_its_packs_miss(office, tmp_path):
    questions = """
        - {query: ticket 7, expected: ["Ticket:7", "timeline:log/Ticket:7"]}
        - {query: gym closes, expected: ["doc:terms_of_use/gym#text"], as_of: 2023-01-01}
        - {query: merger, expected: [doc:board/merger.md]}
        - {query: merger, expected: [doc:board/merger.md], claims: {roles: board}}
        - {query: pizza dough, expected: []}
    """
    write(tmp_path, {"q.yml": questions})
    result = office.json("eval", str(tmp_path / "q.yml"), *CLAIMS)
    assert result["misses"] == [{"query": "merger", "status": "insufficient", "missing": ["doc:board/merger.md"]}]
    assert (scores(result)["pack"]["recall"], scores(result)["fused"]["questions"]) == (0.75, 3)
    assert "1 of 4 answerable questions, and 1 of 1" in office.cli("eval", str(tmp_path / "q.yml"), *CLAIMS).stdout


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("q.jsonl", '{"query": "a", "expected": []}\n{"query": "b"}', "line 2"),
        ("q.yml", "- {query: a, expect: []}", "expect"),
        ("q.yml", "- {query: '', expected: []}", "Question 1"),
        ("q.json", "[]", "no question"),
    ],
)
def test_a_bad_question_set_is_refused_with_its_place(office, tmp_path, name, content, says):
    write(tmp_path, {name: content})
    result = office.cli("eval", str(tmp_path / name))
    assert (result.exit_code, says in result.stderr) == (1, True)
