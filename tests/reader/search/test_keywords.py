import json
import math

import numpy as np
import pytest

from packhouse.errors import PackhouseError
from packhouse.reader.search import SearchIndex
from tests.reader.search.corpus import KEYWORDS_ONLY, SHOP, everything, found, indexed
from tests.support import imported


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("shop"), SHOP, KEYWORDS_ONLY)


def test_the_score_mixes_bm25_with_the_terms_in_the_passage_and_in_its_best_sentence(tmp_path):
    index = indexed(tmp_path, ["Red red. Fox", "red hen", "owl"], KEYWORDS_ONLY)
    red, fox = math.log(1 + 1.5 / 2.5), math.log(1 + 2.5 / 1.5)
    damping = 1.2 * (0.4 + 0.6 * 3 / 2)
    bm25 = red * 2 * 2.2 / (2 + damping) + fox * 2.2 / (1 + damping)
    hits = index.search("red fox", everything(index), 10)
    assert [hit.passage for hit in hits] == [0, 1]
    assert [hit.score for hit in hits] == pytest.approx(
        [0.3 + (0.3 * bm25 + 0.4 * fox) / (red + fox), red / (red + fox)]
    )


@pytest.mark.parametrize("query", ["refund policy", "What is the refund policy?", "ＲＥＦＵＮＤ policies"])
def test_the_document_of_that_title_comes_before_one_that_mentions_it(shop, query):
    assert found(shop, query) == [0, 1]


@pytest.mark.parametrize("query", ["SH-1043", "sh1043", "where is ＳＨ－１０４３?", "1043"])
def test_a_code_comes_before_its_neighbour(shop, query):
    assert found(shop, query)[0] == 3


def test_function_words_count_only_as_names_or_alone(tmp_path):
    index = indexed(tmp_path, ["HR policy", "IT policy", "to be or not", "Schedule B", "Schedule A"], KEYWORDS_ONLY)
    assert found(index, "IT policy")[0] == 1
    assert found(index, "schedule A")[0] == 4
    assert found(index, "to be") == [2]
    assert found(index, "to be policy") == [0, 1]


def test_ties_go_to_the_earlier_passage_however_many_there_are(tmp_path):
    index = indexed(tmp_path, ["same words"] * 500, KEYWORDS_ONLY)
    assert found(index, "words", 3) == [0, 1, 2]
    assert found(index, "words", 300) == list(range(300))


def test_synonyms_match_both_ways_and_only_as_whole_phrases(tmp_path):
    texts = ["A refund takes a week", "Get your money back", "Back up files. Save money", "可以申请退款", "退货说明"]
    index = indexed(tmp_path, texts, f"{KEYWORDS_ONLY}\nsearch: {{synonyms: [[refund, money back, 退款]]}}")
    for query in ("refunds", "money back", "退款"):
        hits = [hit for hit in index.search(query, everything(index), 5) if hit.passage in (0, 1, 3)]
        assert {hit.passage for hit in hits} == {0, 1, 3}
        assert all(index.sufficient(query, [hit]) for hit in hits)
    assert set(found(index, "back up money")) == {1, 2}
    assert 2 not in found(index, "refund")


def test_synonyms_that_no_passage_has_find_nothing(tmp_path):
    index = indexed(tmp_path, SHOP, f"{KEYWORDS_ONLY}\nsearch: {{synonyms: [[kiwi, big bird, '*']]}}")
    assert found(index, "kiwi") == []


def test_terms_in_one_sentence_come_first_in_a_passage_of_any_length(tmp_path):
    filler = "Nothing here. " * 50
    index = indexed(tmp_path, [f"Red hen. {filler}Old fox.", f"Old hen. {filler}Red fox."], KEYWORDS_ONLY)
    assert found(index, "red fox") == [1, 0]


def test_a_few_shared_words_are_not_sufficient(shop):
    for query, expected in [("when are invoices settled", True), ("best week to climb mount everest", False)]:
        hits = shop.search(query, everything(shop), 10)
        assert hits
        assert shop.sufficient(query, hits) is expected


@pytest.mark.parametrize("settings", [KEYWORDS_ONLY, ""])
def test_an_empty_index_finds_nothing(tmp_path, settings):
    index = indexed(tmp_path, [], settings)
    assert found(index, "refund") == []
    assert not index.sufficient("refund", [])
    assert [len(scores) for scores in index.relevance(["refund"], np.zeros((1, 384), np.float32))] == [0]


def test_passages_may_lack_any_part(tmp_path):
    index = indexed(tmp_path, [(None, None, "refund"), ("", [], ""), ("The", [], None)], KEYWORDS_ONLY)
    assert found(index, "refund") == [0]
    assert found(index, "the") == [2]


def test_a_mask_of_another_index_is_refused(shop):
    with pytest.raises(ValueError, match="9 passages"):
        shop.search("refund", np.ones(3, bool), 10)


def test_an_index_of_another_analyser_is_refused(tmp_path):
    indexed(tmp_path, SHOP, KEYWORDS_ONLY)
    pins = tmp_path / "index" / "index.json"
    pins.write_text(json.dumps({**json.loads(pins.read_text()), "analyser": 0}))
    with pytest.raises(PackhouseError, match="packhouse build"):
        SearchIndex(tmp_path / "index", tmp_path)


def test_keywords_alone_need_no_model_library(tmp_path):
    script = """
        import pathlib
        from tests.reader.search.corpus import *
        assert found(indexed(pathlib.Path(sys.argv[1]), SHOP, KEYWORDS_ONLY), "customs") == [2]"""
    assert not {"torch", "onnxruntime"} & imported(script, tmp_path)
