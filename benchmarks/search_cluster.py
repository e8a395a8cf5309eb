"""Measure search through Elasticsearch, on synthetic passages and vectors, at one size and at a tenth of it.

Run tests/integrations/jvm/fetch.sh first, or set PACKHOUSE_TEST_ELASTICSEARCH.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from elasticsearch import Elasticsearch, helpers

from benchmarks import table
from benchmarks.search import DIMENSIONS, _synthetic
from benchmarks.stopwatch import Seconds, timed
from benchmarks.table import Row
from packhouse.config.search import Search
from packhouse.core.times import FOREVER
from packhouse.integrations.elasticsearch import index_plan, indexing
from packhouse.pipeline.embed.postings import write_postings
from packhouse.pipeline.embed.search_index import write_vectors
from packhouse.reader.passage_masks import Mask, read_only
from packhouse.reader.search import SearchIndex, analyser
from packhouse.reader.search.elasticsearch.layout import index_definition, read_index_parts
from packhouse.reader.search.fusion import Candidates, fuse
from packhouse.reader.search.index_settings import IndexSettings, PinnedModel
from packhouse.reader.search.keyword_query import Synonyms, keyword_clauses
from packhouse.reader.search.keywords import KeywordScorer
from packhouse.reader.search.similarity_scale import SimilarityScale
from tests.integrations.servers import elasticsearch
from tests.support import make_workspace

PERCENT_VISIBLE = (50, 1, 0.01)
QUERIES, WARM_UP, EDITS = 50, 100, 100
SCALE = SimilarityScale((0.0,) * DIMENSIONS, 0, 0.8, (0.0,) * DIMENSIONS)


class Corpus:
    def __init__(self, root: Path, url: str, size: int) -> None:
        config = f"access: {{default: everyone}}\nelasticsearch: {{url: '{url}', timeout: 600s}}\n"
        self.workspace, self.size = make_workspace(root, config), size
        self.workspace.state.create()
        self.texts, self.vectors, asked, aims = _synthetic(size + EDITS, QUERIES + WARM_UP)
        self.queries = list(zip(asked, aims, strict=True))
        limits = [max(1, round(size * percent / 100)) for percent in reversed(PERCENT_VISIBLE)]
        self.rules = np.searchsorted(limits, np.random.default_rng(1).permutation(size + EDITS), "right")
        self.folder = self.write("first", np.full(size, FOREVER))

    def write(self, name: str, valid_to: np.ndarray) -> Path:
        """Write a release's search index of as many passages as `valid_to` has, and plans the cluster's indices."""
        folder, size = self.workspace.root / name, len(valid_to)
        write_postings(folder, [""] * size, [""] * size, self.texts[:size])
        write_vectors(folder, self.vectors[:size])
        model = PinnedModel("synthetic", None, DIMENSIONS, "", SCALE)
        IndexSettings(analyser.VERSION, size, model, "blend", Search().min_evidence, ()).write(folder)
        columns = {"collection": ["all"] * size, "title": [""] * size, "intents": [[]] * size, "valid_from": [0] * size}
        passages = pa.table(columns | {"rule": self.rules[:size], "valid_to": valid_to})
        index_plan.plan_indices(
            self.workspace.config.elasticsearch, self.workspace.state, passages, self.texts[:size], folder
        )
        return folder

    def send(self, folder: Path) -> None:
        indexing.index_candidate(self.workspace.config.elasticsearch, self.workspace.state, folder)

    def visible(self, percent: float) -> Mask:
        return read_only(self.rules[: self.size] <= PERCENT_VISIBLE[::-1].index(percent))

    def exact(self, query: str, aim: np.ndarray, visible: Mask) -> set[int]:
        """Score every visible passage in both channels, and returns the best ten."""
        matches = KeywordScorer(self.folder).match(keyword_clauses(query, Synonyms(())), visible)
        rows = np.flatnonzero(visible)
        scored = [matches.scores(part) for part in np.array_split(rows, 1 + len(rows) // 20_000)]
        closeness = SCALE.rescale(self.vectors @ aim)[rows]
        everything = Candidates(rows, *map(np.concatenate, zip(*scored, strict=True)), closeness)
        return {hit.passage for hit in fuse(everything, 10, "blend", "fused", None)}


def ask(corpus: Corpus, index: SearchIndex, visible: Mask) -> tuple[Seconds, list[set[int]]]:
    """Return the mean time of a question after the warm-up, and each top ten."""

    def top_ten(query: str, aim: np.ndarray) -> set[int]:
        hits = index.search(query, visible, 10, vector=aim)
        if hits.degraded:
            raise SystemExit("The cluster did not answer.")
        return {hit.passage for hit in hits}

    found = [top_ten(*query) for query in corpus.queries[QUERIES:]]
    total = timed(lambda: found.extend(top_ten(*query) for query in corpus.queries[:QUERIES]))
    return Seconds(*(seconds / QUERIES for seconds in total)), found[WARM_UP:]


def questions(corpus: Corpus, smaller: dict[float, float]) -> Iterator[Row]:
    """`smaller` has the reader's time at a tenth of the size, and is updated."""
    remote, embedded = (SearchIndex(corpus.folder, corpus.workspace.state.encoders) for _ in range(2))
    embedded._remote = None
    for percent in PERCENT_VISIBLE:
        visible = corpus.visible(percent)
        (ours, found), (alone, _) = ask(corpus, remote, visible), ask(corpus, embedded, visible)
        exact = [corpus.exact(*query, visible) for query in corpus.queries[:QUERIES]]
        recall = statistics.mean(len(one & best) / len(best) for one, best in zip(found, exact, strict=True))
        work = f"{corpus.size:,} passages, {percent}% visible"
        yield Row(f"{work}: recall of the top 10", "exact search", recall, 1, "")
        yield Row(f"{work}: time to answer", "the embedded index", 1000 * ours.wall, 1000 * alone.wall, "ms")
        reader = f"{work}: reader's processor time"
        yield Row(
            f"{reader} (server: {1000 * ours.server:.0f} ms)",
            "the embedded index",
            1000 * ours.own,
            1000 * alone.own,
            "ms",
        )
        if percent in smaller:
            yield Row(reader, "a tenth of the passages", 1000 * ours.own, 1000 * smaller[percent], "ms")
        smaller[percent] = ours.own


def indexing_rate(corpus: Corpus, client: Elasticsearch) -> Iterator[Row]:
    """The bulk helper gets the same documents ready-made. A first run, which is not timed, warms the server up."""
    (part,) = read_index_parts(corpus.folder)
    documents = list(indexing._Documents(corpus.folder).of(part.places))

    def bulk(some: list[dict[str, Any]]) -> None:
        client.indices.create(index=(name := f"{part.alias}-baseline"), **index_definition(DIMENSIONS))
        helpers.bulk(client, ({"_index": name, "_id": one["place"], "_source": one} for one in some))
        client.indices.refresh(index=name)
        client.indices.delete(index=name)

    bulk(documents[:10_000])
    theirs, ours = timed(partial(bulk, documents)), timed(partial(corpus.send, corpus.folder))
    for kind in ("wall", "processor"):
        rates = (corpus.size / getattr(one, kind) for one in (ours, theirs))
        yield Row(f"Indexing {corpus.size:,} passages, by {kind} time", "`helpers.bulk`", *rates, "a second")


def edit(corpus: Corpus, client: Elasticsearch) -> Row:
    def indexed() -> int:
        stem = index_plan.index_prefix(corpus.workspace.config.elasticsearch, corpus.workspace.state)
        return int(client.indices.stats(index=f"{stem}*")["_all"]["primaries"]["indexing"]["index_total"])

    valid_to, before = np.full(corpus.size + EDITS, FOREVER), indexed()
    valid_to[:EDITS] = 1
    with patch.object(index_plan, "_earlier_parts", return_value=read_index_parts(corpus.folder)):
        corpus.send(corpus.write("edited", valid_to))
    return Row(f"Sent after an edit, of {corpus.size:,}", "edited", indexed() - before, EDITS, "passages")


def rows(folder: Path, url: str, passages: int) -> Iterator[Row]:
    client, reader_times = Elasticsearch(url, request_timeout=3600), dict[float, float]()
    for size in (passages // 10, passages):
        corpus = Corpus(folder / str(size), url, size)
        if size < passages:
            yield from indexing_rate(corpus, client)
        corpus.send(corpus.folder)
        yield from questions(corpus, reader_times)
        yield edit(corpus, client)
        client.indices.delete(index=[f"{part.alias}-data" for part in read_index_parts(folder / str(size) / "edited")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        size = parser.parse_args().passages
        with elasticsearch(Path(scratch), "-Xmx2g -XX:+UseSerialGC") as server:
            print(table.HEAD, end="")
            for row in rows(Path(scratch), server.url, size):
                print(row.line(), end="", flush=True)
