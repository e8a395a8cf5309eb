"""Reordering the best hits with a cross-encoder, which reads the query and a passage together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from packhouse.reader.search.encoder import OnnxModel
from packhouse.reader.search.fusion import Hit, rows_by_score
from packhouse.release import mapped_arrays

DEPTH = 20


class Reranker:
    """Reorders hits with a cross-encoder model."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._texts = mapped_arrays.MappedStrings(folder, "texts")

    @cached_property
    def _network(self) -> OnnxModel:
        return OnnxModel(self._folder)

    def reorder(self, query: str, hits: Sequence[Hit]) -> list[Hit]:
        """Reorder the best hits. The original scores keep their positions, so they still descend on the same scale."""
        head = hits[:DEPTH]
        verdicts = np.array([self._network.run(query, self._texts[hit.passage])[0] for hit in head], np.float32)
        moved = [replace(head[at], score=old.score) for at, old in zip(rows_by_score(verdicts), head, strict=True)]
        return [*moved, *hits[DEPTH:]]
