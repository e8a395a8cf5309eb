"""Writing the search index of a release."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from packhouse.config import Workspace
from packhouse.pipeline.embed.model import EmbeddingModel
from packhouse.pipeline.embed.onnx_export import ensure_export, export_name
from packhouse.pipeline.embed.vectors import embed, heading_path, searchable_text
from packhouse.reader.search import analyser
from packhouse.reader.search.index_settings import IndexSettings, PinnedModel
from packhouse.reader.search.similarity_scale import SimilarityScale, truncate_vectors
from packhouse.reader.search.vectors import quantise, sign_bits
from packhouse.release import mapped_arrays

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexBuilt:
    """What writing a search index did."""

    embedded: int
    """How many texts had to be embedded, because they were not cached."""
    encoder: str | None
    """The query encoder's folder under `.packhouse/encoders`. None if there is no model or no passage."""


def write_index(workspace: Workspace, passages: "pa.Table", folder: Path) -> IndexBuilt:
    """Index the `title`, `headings` and `text` of each row. A hit names its passage by the row's number.

    Elasticsearch also needs the `collection`, `rule`, `intents`, `valid_from` and `valid_to`.
    """
    from packhouse.pipeline.embed.postings import write_postings

    titles = [title or "" for title in passages["title"].to_pylist()]
    headings = [path or [] for path in passages["headings"].to_pylist()]
    texts = [text or "" for text in passages["text"].to_pylist()]
    searchable = list(map(searchable_text, titles, headings, texts))
    if reranker := EmbeddingModel.reranker_of(workspace):
        shutil.rmtree(folder / "reranker", ignore_errors=True)
        ensure_export(reranker, folder / "reranker")
        mapped_arrays.save_strings(folder / "reranker", "texts", searchable)
    embedded = embed(workspace, searchable)
    model = _pin(workspace, embedded.vectors.shape[1]) if texts else None
    log.info("Indexing %d passages", len(texts))
    write_postings(folder, titles, list(map(heading_path, titles, headings)), texts)
    write_vectors(folder, embedded.vectors, model.scale.centre if model else 0)
    settings = workspace.config.search
    chosen = settings.fusion, settings.min_evidence, settings.synonyms, settings.reranker
    IndexSettings(analyser.VERSION, len(texts), model, *chosen).write(folder)
    if cluster := workspace.config.elasticsearch:
        from packhouse.integrations.elasticsearch import index_plan, indexing

        index_plan.plan_indices(cluster, workspace.state, passages, searchable, folder)
        indexing.index_candidate(cluster, workspace.state, folder)
    return IndexBuilt(embedded.fresh, model.encoder if model else None)


def write_vectors(folder: Path, vectors: NDArray[np.float32], centre: ArrayLike = 0) -> None:
    """Write the vectors at three precisions.

    Sign bits are taken relative to `centre`, roughly the model's mean vector.
    """
    dimensions = vectors.shape[1]
    # A rotation spreads the few large numbers of a vector over all its signs, which fill whole 64-bit words.
    square = np.random.default_rng(0).standard_normal((-(-dimensions // 64) * 64,) * 2, np.float32)
    rotation = np.linalg.qr(square).Q[:dimensions]
    offsets = vectors - np.asarray(centre, np.float32)
    mapped_arrays.save(folder, "vectors.rotation", rotation, np.float32)
    mapped_arrays.save(folder, "vectors.signs", sign_bits(offsets @ rotation).T, np.uint64)
    mapped_arrays.save(folder, "vectors.radii", np.linalg.norm(offsets, axis=1), np.float32)
    codes, steps = quantise(vectors)
    mapped_arrays.save(folder, "vectors", vectors, np.float32)
    mapped_arrays.save(folder, "vectors.codes", codes, np.int8)
    mapped_arrays.save(folder, "vectors.steps", steps, np.float32)


def _pin(workspace: Workspace, dimensions: int) -> PinnedModel | None:
    if (model := EmbeddingModel.of(workspace)) is None:
        return None
    encoder = workspace.state.encoders / export_name(model)
    ensure_export(model, encoder)
    probes = (
        truncate_vectors(mapped_arrays.open_array(encoder, f"probes.{side}"), dimensions)
        for side in ("questions", "answers")
    )
    return PinnedModel(model.name, model.revision, dimensions, encoder.name, SimilarityScale.measure(*probes))
