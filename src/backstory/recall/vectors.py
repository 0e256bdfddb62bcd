"""Vectors as they are compared, and as they are stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

# Roughly the transformer's nearness for a cosine of coarse vectors, where there is no transformer.
COARSE_TO_NEARNESS = np.float32(1.8)


def unit(vectors: Matrix) -> Matrix:
    scaled: Matrix = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-9))
    return scaled


def packed(vectors: Matrix) -> list[bytes]:
    """A byte for each dimension keeps a vector's direction to a cosine of 0.9999."""
    peak = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return [row.tobytes() for row in np.rint(vectors / peak * 127).astype(np.int8)]


def unpacked(rows: Sequence[bytes]) -> Matrix:
    return unit(np.frombuffer(b"".join(rows), np.int8).reshape(len(rows), -1).astype(np.float32))


def best(scores: NDArray[np.floating[Any]], count: int) -> NDArray[np.intp]:
    """Return the places of the highest scores, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, count)[:count]


def of_best(scores: Matrix, at_least: float = 1e-9) -> Matrix:
    """As shares of the highest, which reads alike in a store of any size."""
    shares: Matrix = scores / scores.max(initial=at_least)
    return shares


def best_of_group(scores: Matrix, groups: NDArray[np.integer[Any]]) -> Matrix:
    """Give each member the highest score of its group, or 0."""
    distinct, places = np.unique(groups, return_inverse=True)
    highest = np.zeros(len(distinct), np.float32)
    np.maximum.at(highest, places, scores)
    return highest[places]
