"""A model's vectors on a scale that means the same for every model, query and corpus."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from packhouse.reader.search.fusion import Scores

Matrix = NDArray[np.float32]

# Short and vague passages lie near every question. Taking away most of what questions share removes their advantage.
_COMMON_SHARE = 0.7


class SimilarityScale(NamedTuple):
    common: tuple[float, ...]
    """What is taken from each query's vector."""
    unrelated: float
    """The usual product of the rest with a passage on another subject."""
    related: float
    """The usual product with the passage that answers it."""
    centre: tuple[float, ...]
    """The usual passage's vector."""

    @classmethod
    def measure(cls, questions: Matrix, answers: Matrix) -> "SimilarityScale":
        """From questions on different subjects, row by row with their answers."""
        common = _COMMON_SHARE * questions.mean(axis=0)
        products = (questions - common) @ answers.T
        others = products[~np.eye(len(products), dtype=bool)]
        centre = tuple(answers.mean(axis=0).tolist())
        return cls(tuple(common.tolist()), float(others.mean()), float(products.diagonal().mean()), centre)

    def aim(self, queries: Matrix) -> Matrix:
        """What to multiply the passages' vectors by."""
        return truncate_vectors(queries, len(self.common)) - np.array(self.common, np.float32)

    def closeness(self, products: Scores) -> Scores:
        return (products - self.unrelated) / (self.related - self.unrelated)


def truncate_vectors(vectors: Matrix, dimensions: int) -> Matrix:
    """Truncation needs no fitting, so that, unlike with PCA, no passage has a bearing on another's vector."""
    if dimensions == vectors.shape[-1]:
        return vectors
    kept = vectors[..., :dimensions]
    return np.asarray(kept / np.linalg.norm(kept, axis=-1, keepdims=True), np.float32)
