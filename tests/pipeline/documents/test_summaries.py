import json
import logging
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.pipeline.documents.llm_summaries import is_faithful
from packhouse.pipeline.documents.summaries import omits_exception, paragraph_summary, section_summary
from tests.mocking import mock_server
from tests.pipeline.documents.stages import folder, passages

KEY = "sk-not-a-real-key"
RULE, HAN_RULE = "Customers may return goods to Acme within 30 days.", "消费者可以在七日内向商家退货。"
FILLER = [f"Our {thing} team reads every message and enjoys hearing from people." for thing in "abcdefgh"]
HAN_FILLER = [f"我们的{thing}团队每天都会认真阅读每一条留言并及时整理。" for thing in "甲乙丙丁戊己庚辛"]
EXCEPTIONS = [
    *("However, opened software is yours to keep.", "Gift cards are excluded.", "Perishables do not qualify."),
    *("Earrings can't be returned.", "Sale items are final sale.", "We may refuse goods that show wear."),
    "Everything counts except:\n\n- food\n- plants\n\n",
    *("定制商品除外。", "生鲜商品不支持退货。", "商品已使用的，商家可以拒绝。"),
]
SOURCE = " ".join([RULE, *FILLER[:4], "Gift cards are excluded."])
TWO_PERIODS = "Shoes that were bought here go back in 14 days, and coats that were bought here go back in 30 days."
TWO_PERIODS += f" {FILLER[0]}"
HAN_SOURCE = "".join([HAN_RULE, *HAN_FILLER[:4], "但定制商品除外。"])
GOOD = "Goods may be returned within 30 days, except gift cards."


@given(st.sampled_from(EXCEPTIONS), st.integers(0, 8))
def test_a_rule_keeps_its_exception_wherever_that_stands(exception, place):
    rule, filler = (RULE, FILLER) if exception.isascii() else (HAN_RULE, HAN_FILLER)
    text = " ".join([rule, *filler[:place], exception, *filler[place:]])
    summary = paragraph_summary(text)
    assert summary.startswith(rule)
    assert " ".join(exception.split()) in " ".join(summary.split())
    assert not omits_exception(summary, [("", text)])


@given(st.lists(st.lists(st.sampled_from([*FILLER, *HAN_FILLER, *EXCEPTIONS]), max_size=9), min_size=1, max_size=4))
def test_a_summary_is_at_most_a_third_and_is_flagged_if_it_lacks_an_exception(drawn):
    clauses = [("Returns", " ".join([RULE, *sentences])) for sentences in drawn]
    for summary, count in ((paragraph_summary(clauses[0][1]), 1), (section_summary(clauses), len(clauses))):
        assert 3 * len(summary.encode()) <= sum(len(text.encode()) for _, text in clauses[:count])
        stated = {one for sentences in drawn[:count] for one in sentences if one in EXCEPTIONS}
        if summary and any(" ".join(one.split()) not in " ".join(summary.split()) for one in stated):
            assert omits_exception(summary, clauses[:count])


@pytest.mark.parametrize(
    "limit",
    [("Exclusions", "Food, plants and earrings."), ("Gifts", "Gift cards cannot be returned."), ("例外", "生鲜。")],
)
def test_a_section_keeps_an_exception_that_has_a_clause_of_its_own(limit):
    others = [(f"Team {number}", " ".join(FILLER)) for number in range(9)]
    summary = section_summary([("Window", RULE), *others, limit])
    assert "{}: {}".format(*limit) in summary


def test_passages_share_their_sections_summary_and_short_ones_have_none_of_their_own(tmp_path):
    text = f"## Returns\n### Window\n{SOURCE}\n### Cost\nFree.\n## Other\nShort."
    window, cost, other = passages(folder(tmp_path, {"a.md": text}))
    assert window["summary"] == f"{RULE} Gift cards are excluded."
    assert window["section_id"] == cost["section_id"] == "doc:c/a.md#section:returns"
    assert f"Window: {window['summary']}" in cost["section_summary"]
    assert cost["summary"] == other["section_id"] == other["section_summary"] == ""


@pytest.mark.parametrize(
    ("summary", "source", "faithful"),
    [
        (GOOD, SOURCE, True),
        (GOOD.replace("30", "60"), SOURCE, False),
        (GOOD.replace("30", "sixty"), SOURCE, False),
        (GOOD.replace("days", "hours"), SOURCE, False),
        (GOOD.replace("returned", "returned to Amazon"), SOURCE, False),
        ("Amazon takes goods within 30 days, except gift cards.", SOURCE, False),
        ("Customers may return goods within 30 days.", SOURCE, False),
        ("Customers may return goods and gift cards within 30 days.", SOURCE, False),
        ("Customers may return goods within 30 days, except food.", SOURCE, False),
        (SOURCE, SOURCE, False),
        ("Shoes go back in 14 days and coats in 30 days.", TWO_PERIODS, True),
        ("Shoes go back in 30 days and coats in 14 days.", TWO_PERIODS, False),
        ("消费者可在七日内退货，定制商品除外。", HAN_SOURCE, True),
        ("消费者可在十日内退货，定制商品除外。", HAN_SOURCE, False),
        ("消费者可在七日内向京东退货，定制商品除外。", HAN_SOURCE, False),
        ("消费者可在七日内退货。", HAN_SOURCE, False),
    ],
)
def test_a_written_summary_is_checked_against_its_source(summary, source, faithful):
    assert is_faithful(summary, source) == faithful


def completion(text, finish="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish}]})


@pytest.fixture
def server():
    """Gives its `replies` in turn, and the last one for ever."""
    mock = SimpleNamespace(calls=[])

    def answer(request, body):
        mock.calls.append((request.path, request.headers["Authorization"], json.loads(body)))
        return mock.replies.pop(0) if mock.replies[1:] else mock.replies[0]

    with mock_server(answer) as host:
        mock.config = f"summaries: {{url: 'http://{host}/v1/', model: m, api_key: {KEY}}}\n"
        yield mock


def test_the_endpoint_is_asked_once_and_sees_only_masked_text(tmp_path, server):
    server.replies = [(429, ""), completion(GOOD)]
    workspace = folder(tmp_path, {"a.md": SOURCE + " Ask li@example.com."}, more=server.config + "mask: [email]")
    assert [passages(workspace)[0]["summary"] for _ in range(2)] == [GOOD, GOOD]
    [_, (path, authorization, body)] = server.calls
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "m")
    assert body["messages"][-1] == {"role": "user", "content": SOURCE + " Ask ***."}
    assert KEY not in f"{workspace.config.model_dump()} {workspace.config.model_dump_json()} {workspace!r}"


@pytest.mark.parametrize(
    ("reply", "asked_again"),
    [
        (completion(GOOD.replace("30", "60")), False),
        (completion(GOOD, "length"), False),
        (completion(None), False),
        ((401, f"Incorrect key {KEY}"), True),
        ((200, "<html>"), True),
        ((200, '{"choices": []}'), True),
        ((0, ""), True),
    ],
)
def test_a_bad_reply_leaves_the_extractive_summary(tmp_path, server, caplog, reply, asked_again):
    caplog.set_level(logging.DEBUG)
    server.replies = [reply, completion(GOOD)]
    workspace = folder(tmp_path, {"a.md": SOURCE}, more=server.config)
    assert passages(workspace)[0]["summary"] == f"{RULE} Gift cards are excluded."
    assert ("the endpoint failed" in caplog.text) == asked_again
    assert KEY not in caplog.text
    assert (passages(workspace)[0]["summary"] == GOOD) == asked_again


def test_a_dead_endpoint_is_not_asked_for_every_passage(tmp_path, server):
    server.replies = [(500, "")]
    found = passages(folder(tmp_path, {f"{n}.md": f"{SOURCE} {n}" for n in range(30)}, more=server.config))
    assert all(row["summary"].startswith(RULE) for row in found)
    assert len(server.calls) == 8
