"""k-medians: assignment by Manhattan distance, and gathering of rows by cluster."""

import numpy as np

from ..argmin import find_argmin
from ..distances.pairwise import (
    WIDTH,
    ManhattanDistance,
    compute_four_rows_to_tile,
    compute_row_to_tile,
)
from ..jit import Array, kernel
from ..rows import get_row, get_value, has_missing, prefetch_row
from ..simd import store


@kernel
def label_rows(
    start: int, stop: int, X: Array, packed: Array, labels: Array, distances: Array
) -> None:
    """Fill `labels[start:stop]`. `distances` is a (4, centers) buffer, padded for `find_argmin`."""
    for first in range(start, stop - 3, 4):
        for t in range(len(packed)):
            vectors = compute_four_rows_to_tile(ManhattanDistance(False), X, first, packed, t)
            for step, vector in enumerate(vectors):
                store(distances, (step, t * WIDTH), vector)
        for step in range(4):
            labels[first + step] = find_argmin(distances[step])
    for i in range(stop - (stop - start) % 4, stop):
        for t in range(len(packed)):
            vector = compute_row_to_tile(ManhattanDistance(False), X[i], packed, t)
            store(distances, (0, t * WIDTH), vector)
        labels[i] = find_argmin(distances[0])


@kernel
def fill_assigned_distances(
    start: int, stop: int, X: Array, centers: Array, labels: Array, out: Array
) -> None:
    for i in range(start, stop):
        x, center, total = get_row(X, i), centers[labels[i]], 0.0
        for j in range(len(center)):
            difference = abs(np.float64(get_value(x, j)) - center[j])
            total += difference if difference > 0 or not has_missing(x) else 0.0
        out[i] = total


@kernel
def apply_moves(labels: Array, applied_labels: Array, sizes: Array, is_stale: Array) -> int:
    """Update `applied_labels` and `sizes`, and mark the changed clusters. Return the move count."""
    n_moves = 0
    for i, target in enumerate(labels):
        source = applied_labels[i]
        if source != target:
            sizes[source] -= 1
            sizes[target] += 1
            is_stale[source] = is_stale[target] = True
            applied_labels[i], n_moves = target, n_moves + 1
    return n_moves


@kernel
def gather_features(X: Array, rows: Array, features: Array) -> None:
    """Set `features[:] = X[rows].T`, in row blocks that fill whole cache lines."""
    for first in range(0, len(rows), 16):
        block = rows[first : first + 16]
        for i in rows[first + 16 : first + 32]:
            prefetch_row(X, i)
        for j in range(X.shape[1]):
            feature = features[j, first:]
            for index, i in enumerate(block):
                feature[index] = X[i, j]
