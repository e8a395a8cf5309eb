"""Rescales a model's cosines, so that a score means the same for every model, query and corpus."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.fusion import Scores

Matrix = NDArray[np.float32]

# Short and vague passages lie near every question. Taking away most of what questions share removes their advantage.
_COMMON_SHARE = 0.7


class SimilarityScale(NamedTuple):
    """One model's calibration: the similarity that unrelated and related texts usually get."""

    common: tuple[float, ...]
    """The component that is subtracted from every query's vector."""
    unrelated: float
    """The typical dot product of such a query with a passage on another subject."""
    related: float
    """The typical dot product with the passage that answers it."""
    centre: tuple[float, ...]
    """The mean vector of the calibration passages."""

    @classmethod
    def measure(cls, questions: Matrix, answers: Matrix) -> "SimilarityScale":
        """Calibrate from the vectors of questions on different subjects, and of their answers in the same order."""
        common = _COMMON_SHARE * questions.mean(axis=0)
        products = (questions - common) @ answers.T
        others = products[~np.eye(len(products), dtype=bool)]
        centre = tuple(answers.mean(axis=0).tolist())
        return cls(tuple(common.tolist()), float(others.mean()), float(products.diagonal().mean()), centre)

    @property
    def mean_question(self) -> Matrix:
        """Return the mean vector of the calibration questions."""
        return np.array(self.common, np.float32) / np.float32(_COMMON_SHARE)

    def adjust_queries(self, queries: Matrix) -> Matrix:
        """Adjust query vectors for the dot product with the passages' vectors."""
        return truncate_vectors(queries, len(self.common)) - np.array(self.common, np.float32)

    def rescale(self, products: Scores) -> Scores:
        """Rescale dot products, so that an unrelated passage gets about 0 and an answer about 1."""
        return (products - self.unrelated) / (self.related - self.unrelated)


def truncate_vectors(vectors: Matrix, dimensions: int) -> Matrix:
    """Truncate vectors to `dimensions`. Unlike PCA this needs no fitting, so no passage affects another's vector."""
    if dimensions == vectors.shape[-1]:
        return vectors
    kept = vectors[..., :dimensions]
    return np.asarray(kept / np.linalg.norm(kept, axis=-1, keepdims=True), np.float32)
