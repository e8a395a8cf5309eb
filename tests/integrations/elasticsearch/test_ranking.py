"""The cluster ranks as the release's own index does, while the reader goes through no whole list."""

import numpy as np
import pytest

from packhouse.pipeline.embed import search_index
from packhouse.pipeline.embed.vectors import Embedded
from packhouse.reader.passage_masks import read_only
from packhouse.reader.search import SearchIndex
from packhouse.reader.search.elasticsearch import candidates, request_bodies
from packhouse.reader.search.index_settings import PinnedModel
from packhouse.reader.search.keywords import PostingList
from packhouse.reader.search.similarity_scale import SimilarityScale
from tests.reader.search.corpus import KEYWORDS_ONLY, configured, shelved

pytestmark = pytest.mark.services
PASSAGES, DIMENSIONS = 4000, 32
WORDS = [first + second + "x" for first in "bcdfghklmn" for second in "aeiouprstv"]
RANDOM = np.random.default_rng(0)
RULES = RANDOM.choice(4, PASSAGES, p=[0.003, 0.047, 0.45, 0.5])
VECTORS = RANDOM.standard_normal((PASSAGES + 10, DIMENSIONS), np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


def words(count):
    odds = 1 / np.arange(2, len(WORDS) + 2)
    return " ".join(RANDOM.choice(WORDS, count, p=odds / odds.sum()))


TEXTS = [(words(2), [], f"{words(RANDOM.integers(3, 20))}. {words(8)}") for _ in range(PASSAGES)]
QUERIES = [(words(1 + number % 5), VECTORS[PASSAGES + number]) for number in range(10)]


@pytest.fixture(scope="module")
def indices(cluster, tmp_path_factory):
    """Returns one corpus with random vectors, as searched through the cluster and by itself."""
    settings = f"elasticsearch: {{url: '{cluster}', timeout: 120s}}\nsearch: {{synonyms: [[bix, box bux]]}}"
    workspace = configured(root := tmp_path_factory.mktemp("ranking"), f"{KEYWORDS_ONLY}\n{settings}")
    model = PinnedModel("random", None, DIMENSIONS, "", SimilarityScale((0.0,) * DIMENSIONS, 0, 1, (0.0,) * DIMENSIONS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search_index, "embed", lambda *_: Embedded(VECTORS[:PASSAGES], 0))
        patch.setattr(search_index, "_pin", lambda *_: model)
        remote = shelved(workspace, TEXTS, rule=RULES, collection=["one", "one", "one", "two"] * (PASSAGES // 4))
    alone = SearchIndex(root / "index", workspace.state.encoders)
    alone._remote = None
    return remote, alone


@pytest.fixture(autouse=True)
def common_terms(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_LOCAL_POSTINGS", 0)


@pytest.mark.parametrize("rule", range(4))
def test_keyword_hits_and_scores_are_those_of_the_embedded_index(indices, rule):
    visible = read_only(np.less_equal(RULES, rule))
    for query in ["bix cax", *(query for query, _ in QUERIES)]:
        ours, expected = (index.search(query, visible, 10, channel="keywords") for index in indices)
        assert ours == expected and not ours.degraded


@pytest.mark.parametrize("rule", range(4))
def test_quantised_neighbours_are_found_under_narrow_and_wide_filters(indices, rule):
    visible, found = np.less_equal(RULES, rule), 0
    for query, vector in QUERIES:
        hits = indices[0].search(query, visible, 10, channel="vectors", vector=vector)
        exact = np.argsort(-np.where(visible, VECTORS[:PASSAGES] @ vector, -2))[:10]
        found += len({hit.passage for hit in hits} & set(exact.tolist()))
        assert not hits.degraded
    assert found >= 0.97 * len(QUERIES) * min(10, visible.sum())


def test_after_a_callers_first_question_the_reader_goes_through_no_whole_list(indices, monkeypatch):
    (remote, alone), visible = indices, read_only(np.equal(RULES, 2))
    expected = alone.search("cax dax fex", visible, 10, channel="keywords")
    assert remote.search("hax", visible, 10, channel="keywords")
    monkeypatch.delattr(PostingList, "among")
    monkeypatch.delattr(request_bodies, "access_filter")
    assert remote.search("cax dax fex", visible, 10, channel="keywords") == expected
