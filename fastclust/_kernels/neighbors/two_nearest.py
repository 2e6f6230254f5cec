"""A brute-force search with one row per lane, for points too few to amortize an index."""

from typing import Any

import numpy as np

from ..jit import Array, kernel
from ..rows import get_row, get_value, has_missing
from ..simd import fma, load, maximum, minimum, splat, store, where

LANES = 16


@kernel
def scan_rows(
    start: int, stop: int, X: Any, points: Array, tile: Array, labels: Array, sq_distances: Array
) -> None:
    """Fill in each row's nearest point, and its squared distances to the two nearest.

    `tile` is a scratch buffer of shape (n_features + 2, LANES).
    """
    n_features = points.shape[1]
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            x = get_row(X, min(first + lane, stop - 1))
            for j in range(n_features):
                tile[j, lane] = get_value(x, j)
        nearest = splat(0.0, LANES)
        best = second = splat(np.inf, LANES)
        for point in range(len(points)):
            total = splat(0.0, LANES)
            for j in range(n_features):
                part = load(tile, (j, 0), LANES) - points[point, j]
                part = where(part == part, part, 0) if has_missing(x) else part
                total = fma(part, part, total)
            nearest = where(total < best, float(point), nearest)
            best, second = minimum(total, best), minimum(maximum(total, best), second)
        store(tile, (0, 0), nearest)
        store(tile, (1, 0), best)
        store(tile, (2, 0), second)
        for i in range(first, min(first + LANES, stop)):
            labels[i] = tile[0, i - first]
            sq_distances[i, 0], sq_distances[i, 1] = tile[1, i - first], tile[2, i - first]
