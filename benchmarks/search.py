"""Search beside LanceDB, and a question beside sentence-transformers: `python -m benchmarks search`."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import serving
from benchmarks.table import Row, median_ms
from packhouse.client import Client
from packhouse.config import Workspace
from packhouse.config.search import Search
from packhouse.core.state_paths import StatePaths
from packhouse.pipeline.embed.model import EmbeddingModel
from packhouse.pipeline.embed.postings import write_postings
from packhouse.pipeline.embed.search_index import write_vectors
from packhouse.reader.search import SearchIndex, analyser
from packhouse.reader.search.index_settings import IndexSettings, PinnedModel
from packhouse.reader.search.similarity_scale import SimilarityScale
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online import create_app

DIMENSIONS = 384
ASKED = [
    "can I still change the address of order {}?",
    "how long does the refund for order {} take?",
    "订单 {} 能改地址吗",
    "订单 {} 的商品坏了，七天内可以退货吗",
]


def rows(folder: Path) -> Iterator[Row]:
    yield from filtered_search(folder, 100_000, 100)
    yield question(folder / "shop")


def _synthetic(passages: int, queries: int) -> tuple[list[str], np.ndarray, list[str], np.ndarray]:
    """Zipf-distributed words, a third of the texts Chinese, and vectors clustered by topic. Queries quote passages."""
    random = np.random.default_rng(0)
    letters, characters = np.array(list("abcdefghijklmnopqrstuvwxyz")), np.array([chr(0x4E00 + n) for n in range(3500)])
    english = np.array(["".join(random.choice(letters, 7)) + " " for _ in range(50_000)], object)
    chinese = np.array(["".join(random.choice(characters, 2)) for _ in range(50_000)], object)
    odds = 1 / np.arange(3, 50_003)
    drawn = random.choice(50_000, (passages, 120), p=odds / odds.sum())
    words = [(english if n % 3 else chinese)[row[: random.integers(30, 120)]] for n, row in enumerate(drawn)]

    def noise(count: int) -> np.ndarray:
        return random.standard_normal((count, DIMENSIONS), np.float32) / np.sqrt(
            np.arange(8, DIMENSIONS + 8, dtype="f")
        )

    vectors = noise(1000)[random.integers(0, 1000, passages)] + noise(passages)
    quoted = random.integers(0, passages, queries)
    asked = vectors[quoted] + noise(queries)
    vectors, asked = (some / np.linalg.norm(some, axis=1, keepdims=True) for some in (vectors, asked))
    return ["".join(some) for some in words], vectors, ["".join(words[n][:6]) for n in quoted], asked


def _lance_settings(table: Any) -> Iterator[list[tuple[str, Callable[[Any], Any]]]]:
    """For each kind of index, once it is built, ways to query it. Each list grows dearer and more exact."""
    from lancedb.index import HnswSq, IvfRq, IvfSq

    def probing(probes: int, refine: int, query: Any) -> Any:
        return query.nprobes(probes).refine_factor(refine)

    yield [("no vector index", lambda query: query)]
    parts = max(1, round(len(table) ** 0.5))
    for name, kind, refine in (("IVF_SQ", IvfSq, 2), ("IVF_RQ", IvfRq, 10)):
        table.create_index("vector", config=kind(distance_type="dot", num_partitions=parts), replace=True)
        steps = (8, 16, 32, 48, 64, 96, 128, 192, parts)
        yield [(f"{name}, {probes} probes", partial(probing, probes, refine)) for probes in steps]
    table.create_index("vector", config=HnswSq(distance_type="dot", num_partitions=1), replace=True)
    yield [
        (f"IVF_HNSW_SQ, ef {ef}", lambda query, ef=ef: query.ef(ef).refine_factor(2)) for ef in (20, 32, 64, 128, 256)
    ]


def filtered_search(scratch: Path, passages: int, queries: int) -> Iterator[Row]:
    """Hybrid top 10, given the query's vector. Recall is that of the vector channel, against an exact scan."""
    os.environ.setdefault("LANCEDB_LOG", "error")  # It warns of a future change on every query.
    import lancedb
    from lancedb.index import FTS, Bitmap

    texts, vectors, asked, aims = _synthetic(passages, queries)
    started = time.process_time()
    write_postings(scratch / "index", [""] * passages, [""] * passages, texts)
    write_vectors(scratch / "index", vectors)
    print(f"Indexed {passages:,} passages in {time.process_time() - started:.1f} s of CPU time")
    model = PinnedModel(
        "synthetic", None, DIMENSIONS, "", SimilarityScale((0.0,) * DIMENSIONS, 0, 0.8, (0.0,) * DIMENSIONS)
    )
    IndexSettings(analyser.VERSION, passages, model, "blend", Search().min_evidence, ()).write(scratch / "index")
    index = SearchIndex(scratch / "index", scratch)

    # LanceDB gets our terms, since its own analyser finds nothing in Chinese, and is not charged for making them.
    groups = np.random.default_rng(1).choice([1, 10, 50, 100], passages, p=[0.01, 0.09, 0.4, 0.5])
    columns = {"id": np.arange(passages), "team": groups, "text": [" ".join(analyser.analyse(text)) for text in texts]}
    columns["vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSIONS)
    table = lancedb.connect(scratch / "lance").create_table("passages", pa.table(columns))
    table.create_index("text", config=FTS(base_tokenizer="whitespace", stem=False, remove_stop_words=False))
    table.create_index("team", config=Bitmap())
    terms = [" ".join(analyser.analyse(text)) for text in asked]

    shares, numbers = (50, 10, 1), range(queries)
    masks = {share: groups <= share for share in shares}
    exact = {share: np.argsort(-np.where(masks[share], aims @ vectors.T, -2))[:, :10] for share in shares}

    def recall(share: int, nearest: Callable[[int], list[int]]) -> float:
        return statistics.mean(len({*nearest(n)} & {*exact[share][n]}) / 10 for n in numbers)

    def lance(share: int, tune: Callable[[Any], Any], hybrid: bool, n: int) -> list[int]:
        query = table.search(query_type="hybrid").vector(aims[n]).text(terms[n]) if hybrid else table.search(aims[n])
        query = tune(query.distance_type("dot").where(f"team <= {share}", prefilter=True))
        return query.select(["id"]).limit(10).to_arrow()["id"].to_pylist()

    def ours(share: int, channel: Any, n: int) -> list[int]:
        return [hit.passage for hit in index.search(asked[n], masks[share], 10, channel=channel, vector=aims[n])]

    tried: dict[int, list[tuple[float, str]]] = {share: [] for share in shares}
    for settings in _lance_settings(table):
        for share in shares:
            for name, tune in settings:
                if recall(share, partial(lance, share, tune, False)) >= 0.99:
                    tried[share].append((median_ms(partial(lance, share, tune, True), numbers), name))
                    break
    for share in shares:
        if (reached := recall(share, partial(ours, share, "vectors"))) < 0.99:
            raise AssertionError(f"Our recall with {share}% visible is only {reached:.3f}")
        theirs, name = min(tried[share])
        work = f"Hybrid top 10 of {passages:,} synthetic passages, {share}% visible (recall {reached:.3f})"
        yield Row.faster(work, f"LanceDB, {name}", median_ms(partial(ours, share, "fused"), numbers), theirs, "ms")


def question(root: Path) -> Row:
    """From a question's text to its pack, on the example shop."""
    subprocess.run(
        [sys.executable, "-m", "packhouse", "demo", "-w", root, "--no-serve"], check=True, capture_output=True
    )
    asked = [text.format(order) for order in range(1040, 1070) for text in ASKED]
    token = sign_development_token(StatePaths.of(root), {"sub": "ann", "roles": "support"}, 3600)
    with serving.served(partial(create_app, root)) as (address, _), Client(address, token) as client:
        client.ask("load the encoder")
        ours = median_ms(client.ask, asked)
    theirs = median_ms(
        partial(EmbeddingModel.of(Workspace.open(root)).load().encode_query, show_progress_bar=False), asked
    )
    return Row.faster("A question to its pack, over HTTP", "sentence-transformers, embedding alone", ours, theirs, "ms")
