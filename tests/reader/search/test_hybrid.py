"""With the default model."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packhouse.pipeline.embed import embed, searchable_text
from packhouse.pipeline.embed.search_index import write_vectors
from packhouse.reader.search.encoder import shared_encoder
from packhouse.reader.search.vectors import VectorIndex
from tests.reader.search.corpus import SHOP, configured, everything, found, indexed
from tests.support import DATA, imported, needs_data

QUERIES = ["refund policy", "能改地址吗", "SH-1043", "when do we pay suppliers?", "parcel held", "七天无理由退货"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("shop")


@pytest.fixture(scope="module")
def shop(root):
    return indexed(root, SHOP)


@pytest.mark.parametrize(
    "query", ["Who won the World Cup?", "红烧肉怎么做", "best week to climb Everest", '"', "\ud83d"]
)
def test_off_topic_questions_are_insufficient(shop, query):
    assert not shop.sufficient(query, shop.search(query, everything(shop), 10))


def test_full_width_letters_score_as_plain_ones(shop):
    assert shop.search("ｒｅｆｕｎｄ　１０", everything(shop), 9) == shop.search("refund 10", everything(shop), 9)


def test_the_weight_runs_from_one_channel_to_the_other(shop):
    query = "week of the passphrase"
    by_keywords, by_vectors = (found(shop, query, channel=channel) for channel in ("keywords", "vectors"))
    assert (len(by_keywords), len(by_vectors)) == (2, len(SHOP))
    assert found(shop, query, 2, keyword_weight=1) == by_keywords
    assert found(shop, query, keyword_weight=0) == by_vectors


def test_rrf_sums_reciprocal_ranks(root):
    index = indexed(root, SHOP, "search: {fusion: rrf}", "rrf")
    query = "refund policy for a parcel at customs"
    lists = [found(index, query, channel=channel) for channel in ("keywords", "vectors")]
    for hit in index.search(query, everything(index), 10):
        expected = sum(1 / (61 + some.index(hit.passage)) for some in lists if hit.passage in some)
        assert hit.score == pytest.approx(expected * 61 / 2)


@settings(max_examples=20)
@given(st.sets(st.integers(0, len(SHOP) - 1), min_size=1), st.sampled_from(QUERIES))
def test_hidden_passages_are_as_if_they_did_not_exist(root, shop, shown, query):
    rows = sorted(shown)
    alone = indexed(root, [SHOP[row] for row in rows], name=f"only-{rows}")
    expected = [replace(hit, passage=rows[hit.passage]) for hit in alone.search(query, everything(alone), 5)]
    assert shop.search(query, np.isin(np.arange(len(SHOP)), rows), 5) == expected
    vectors = embed(configured(root), [query], queries=True).vectors
    (among_all,), (among_few,) = shop.relevance([query], vectors), alone.relevance([query], vectors)
    assert among_all[rows] == pytest.approx(among_few, abs=1e-4)


def test_relevance_is_zero_for_unrelated_passages(root, shop):
    queries = ["supplier payment terms", "the moons of Jupiter", ""]
    payment, moons, empty = shop.relevance(queries, embed(configured(root), queries, queries=True).vectors)
    assert payment.dtype == np.float32
    assert payment.argmax() == 4
    assert payment[8] == 0
    assert not moons.any()
    assert not empty.any()


@pytest.mark.parametrize("share", [1, 0.5, 0.1, 0.005])
def test_the_scan_finds_the_exact_neighbours_under_any_filter(tmp_path, share):
    random = np.random.default_rng(0)
    vectors = random.standard_normal((400, 200), np.float32).repeat(100, axis=0) + 2
    vectors += random.standard_normal(vectors.shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    centre = vectors[::999].mean(axis=0)
    write_vectors(tmp_path, vectors, centre)
    rows = np.flatnonzero(random.random(len(vectors)) < share)
    for query in vectors[::4000] - 0.7 * centre:
        assert set(VectorIndex(tmp_path).nearest(query, rows, 10)) == set(rows[np.argsort(-vectors[rows] @ query)[:10]])


def test_fewer_dimensions_are_pinned_and_need_no_new_embedding(root, shop):
    index = indexed(root, SHOP, "embedding: {dimensions: 128}", "short")
    assert (index.pins.model.dimensions, index.pins.model.encoder) == (128, shop.pins.model.encoder)
    assert found(index, "能改地址吗", channel="vectors")[0] == 5


def test_the_reader_embeds_a_query_as_sentence_transformers_does(root, shop):
    queries = [*QUERIES, "a long question " * 100]
    encoder = shared_encoder(configured(root).state.encoders / shop.pins.model.encoder)
    expected = embed(configured(root), queries, queries=True).vectors
    assert (np.array([encoder.run(query) for query in queries]) * expected).sum(1).min() > 0.999


def test_threads_get_the_same_answers(shop):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda query: found(shop, query), QUERIES * 4))
    assert answers == [found(shop, query) for query in QUERIES] * 4


def test_the_reader_imports_no_batch_library_and_loads_the_encoder_late(root, shop):
    script = """
        import pathlib, numpy
        from packhouse.reader.search.index import SearchIndex
        index = SearchIndex(*map(pathlib.Path, sys.argv[1:]))
        assert "onnxruntime" not in sys.modules
        assert index.search("能改地址吗", numpy.ones(9, bool), 1)[0].passage == 5
    """
    modules = imported(script, root / "index", configured(root).state.encoders)
    assert not {"torch", "pyarrow", "scipy", "pandas", "transformers"} & modules


def test_a_build_with_nothing_new_imports_no_torch(root, shop):
    call = "indexed(pathlib.Path(sys.argv[1]), SHOP, name='again')"
    script = f"import pathlib; from tests.reader.search.corpus import *; {call}"
    assert "torch" not in imported(script, root)


def test_a_cross_encoder_reorders_the_visible_hits(root, shop):
    from sentence_transformers import CrossEncoder

    name, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "how soon is a refund paid?"
    visible = np.arange(len(SHOP)) != 2
    index = indexed(root, SHOP, f"search: {{reranker: {name}}}", "reranked")
    verdicts = CrossEncoder(name).predict([(query, searchable_text(*passage)) for passage in SHOP])
    hits, plain = index.search(query, visible, 9), shop.search(query, visible, 9)
    assert [hit.passage for hit in hits] == [row for row in np.argsort(-verdicts) if row != 2]
    assert [hit.passage for hit in hits] != [hit.passage for hit in plain]
    assert [hit.score for hit in hits] == [hit.score for hit in plain]
    assert index.search(query, visible, 2) == hits[:2]


@needs_data("china-laws")
def test_the_everyday_name_of_a_right_finds_its_article(root):
    law = next((DATA / "china-laws").glob("消费者权益保护法*.md")).read_text("utf-8")
    articles = re.split(r"(?m)^(?=第\S+条 )", law)[1:]
    index = indexed(root, [("消费者权益保护法", [], article) for article in articles], name="law")
    assert articles[found(index, "七天无理由退货")[0]].startswith("第二十五条")
