"""What every search back end must do."""

import numpy as np
import pytest

from packhouse.reader.search import SearchIndex
from packhouse.reader.search.elasticsearch import candidates
from tests.reader.search.corpus import KEYWORDS_ONLY, SHOP, configured, everything, found, shelved


@pytest.fixture(scope="module", params=["embedded", pytest.param("elasticsearch", marks=pytest.mark.services)])
def back_end(request):
    if request.param == "embedded":
        return ""
    return f"elasticsearch: {{url: '{request.getfixturevalue('cluster')}', timeout: 60s}}"


@pytest.fixture(autouse=True)
def never_degraded(monkeypatch):
    """The release's own index would pass every test here on the cluster's behalf."""
    search = SearchIndex.search

    def checked(*arguments, **options):
        hits = search(*arguments, **options)
        assert not hits.degraded
        return hits

    monkeypatch.setattr(SearchIndex, "search", checked)
    monkeypatch.setattr(candidates, "MAX_LOCAL_POSTINGS", 1)  # so that the cluster counts terms too


@pytest.fixture
def make(back_end, tmp_path):
    return lambda passages, settings="", **facets: shelved(
        configured(tmp_path, f"{KEYWORDS_ONLY}\n{back_end}\n{settings}"), passages, **facets
    )


@pytest.fixture(scope="module")
def shop(back_end, tmp_path_factory):
    workspace = configured(tmp_path_factory.mktemp("shop"), back_end)
    return shelved(workspace, SHOP, collection=["help", "规则", "Help"] * 3, rule=[1, 1, 2] * 3)


def test_questions_find_their_passage(shop):
    by_words = {"refund policy": 0, "能改地址吗": 5, "SH-1043": 3, "sh1043": 3, "七天无理由退货": 7}
    by_meaning = {"how long must my login secret be?": 8, "can I change the delivery address?": 5}
    for query, expected in (by_words | by_meaning).items():
        hits = shop.search(query, everything(shop), 3)
        assert (hits[0].passage, shop.sufficient(query, hits)) == (expected, True), query


def test_each_channel_works_alone(shop):
    assert found(shop, "口令", channel="keywords") == []
    assert found(shop, "how long must my login secret be?", channel="vectors")[0] == 8
    assert set(found(shop, "parcel", channel="keywords")) == {2, 3}


def test_any_set_of_visible_passages_gives_those_and_no_others(shop):
    vector = shop.embed("refund")
    for visible in np.random.default_rng(0).random((20, len(SHOP))) < 0.5:
        hits = shop.search("refund", visible, 100, vector=vector)
        assert sorted(hit.passage for hit in hits) == np.flatnonzero(visible).tolist()


SHOWN = {"rule": 1, "valid_from": 1, "valid_to": 9, "intents": [], "collection": "help"}
HIDDEN = {"rule": 2, "valid_from": 9, "valid_to": 1, "intents": ["rule"], "collection": "archive"}


@pytest.mark.parametrize("facet", [*SHOWN, "erased"])
def test_better_hidden_passages_neither_crowd_out_a_visible_one_nor_change_its_score(make, facet):
    facets = {facet: [HIDDEN[facet]] * 600 + [SHOWN[facet]]} if facet in SHOWN else {}
    index = make(["zebra zebra"] * 600 + ["a zebra among many other animals"], **facets)
    (hit,) = index.search("zebra", np.arange(601) == 600, 10)
    assert (hit.passage, hit.score) == (600, pytest.approx(1))


def test_there_is_no_query_syntax(make):
    texts = ["C++ guide", "C guide", "Causes and solutions", "ratio a:b", 'say "done" 🎉', "x" * 400, "tb-7 table"]
    index = make(texts)
    asked = ["C++", "causes/solutions", '"', "a:b OR *", "🎉", "x" * 400, "tb-", " "]
    assert [found(index, query) for query in asked] == [[0], [2], [], [3], [4], [5], [6], []]


def test_synonyms_find_passages(make):
    synonyms = "search: {synonyms: [[refund, money back, 退款]]}"
    index = make(["You get your money back", "money. Far back", "退款", "tea"], synonyms)
    assert set(found(index, "refund")) == {0, 2}


def test_the_longest_query_is_answered(make):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))
    assert found(make(["other", text]), text) == [1]


def test_an_empty_corpus_finds_nothing(make):
    assert found(make([]), "refund") == []
