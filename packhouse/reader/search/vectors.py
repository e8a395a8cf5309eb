"""Finds the nearest visible vectors in three scans of ever fewer rows: 1-bit copies, 8-bit copies, and exact values.

Unlike a nearest-neighbour graph, a scan keeps its recall under any filter, and needs no training.
"""

from pathlib import Path

import numkong
import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.fusion import Rows, Scores, top_rows
from packhouse.release import mapped_arrays

# Signs are so rough that they may only cut a long list, and must keep a good part of it.
_LONG_LIST, _SIGNS_KEEP_ONE_IN, _SIGNS_KEEP_TIMES = 16_000, 20, 25
_CODES_KEEP_TIMES = 3


def sign_bits(turned: NDArray[np.float32]) -> NDArray[np.uint64]:
    """Pack the sign of each number of the rotated vectors into one bit."""
    return np.packbits(turned > 0, axis=-1).view(np.uint64)


def quantise(vectors: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Quantise each vector to 8-bit integers, and return those with each vector's step size."""
    steps = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True, initial=0), 1e-12) / 127
    return np.rint(vectors / steps).astype(np.int8), steps[..., 0]


class VectorIndex:
    """A release's passage vectors, memory-mapped at three precisions."""

    def __init__(self, folder: Path) -> None:
        self._exact = mapped_arrays.open_array(folder, "vectors")
        self._codes = mapped_arrays.open_array(folder, "vectors.codes")
        self._steps = mapped_arrays.open_array(folder, "vectors.steps")
        self._rotation = mapped_arrays.open_array(folder, "vectors.rotation")
        self._signs = mapped_arrays.open_array(folder, "vectors.signs")
        self._radii = mapped_arrays.open_array(folder, "vectors.radii")

    def nearest(self, query: NDArray[np.float32], rows: Rows, count: int) -> Rows:
        """Return the `count` of `rows` whose vectors are nearest to the query."""
        if len(rows) > _LONG_LIST:
            keep = max(len(rows) // _SIGNS_KEEP_ONE_IN, count * _SIGNS_KEEP_TIMES)
            rows = rows[top_rows(self._by_signs(query, rows), keep)]
        if len(rows) > count * _CODES_KEEP_TIMES:
            rows = rows[top_rows(self._by_codes(query, rows), count * _CODES_KEEP_TIMES)]
        return rows[top_rows(self.products(query, rows), count)]

    def _by_signs(self, query: NDArray[np.float32], rows: Rows) -> Scores:
        differing = np.zeros(len(self._exact), np.uint16)
        for word, column in zip(sign_bits(query @ self._rotation), self._signs, strict=True):
            differing += np.bitwise_count(column ^ word)
        agreement = np.float32(self._rotation.shape[1] / 2) - differing.take(rows)
        return np.asarray(agreement * self._radii.take(rows))

    def _by_codes(self, query: NDArray[np.float32], rows: Rows) -> Scores:
        products = numkong.dot(quantise(query)[0], self._codes.take(rows, axis=0))
        return np.asarray(np.asarray(products, np.float32) * self._steps.take(rows))

    def products(self, query: NDArray[np.float32], rows: Rows) -> Scores:
        """Return the exact dot product of the query with each of `rows`."""
        # Row by row, since a matrix product rounds a row differently according to its place among the others.
        return np.asarray(np.vecdot(self._exact.take(rows, axis=0), query))

    def all_products(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the exact dot product of each query with every passage."""
        return np.asarray(queries @ self._exact.T)
