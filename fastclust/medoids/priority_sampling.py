"""Weighted samples of rows."""

import numpy as np

from .._kernels.jit import Array


def draw_priority_sample(
    weights: Array, scores: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw up to `size` distinct rows by `scores`, and return them with unbiased weights.

    This is priority sampling (Duffield, Lund and Thorup, 2007).
    """
    rows = np.flatnonzero(scores)
    if len(rows) <= size:
        return rows, weights[rows]
    priorities = scores[rows] / (1 - rng.random(len(rows)))
    order = np.argpartition(-priorities, size)
    rows = np.sort(rows[order[:size]])
    return rows, weights[rows] / np.minimum(1, scores[rows] / priorities[order[size]])
