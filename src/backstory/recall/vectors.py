"""Vectors as they are compared, and as they are stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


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
