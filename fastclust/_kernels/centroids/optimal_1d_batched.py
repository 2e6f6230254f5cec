"""Optimal clustering of a batch of small one-dimensional problems."""

from typing import Any

import numpy as np

from ..jit import Array, kernel
from .interval_costs import SortedValues
from .optimal_1d import PathWorkspace, find_optimal_centers, label_values


@kernel
def solve_batch(
    values: Array, weights: Array, centers: Array, data: SortedValues, paths: PathWorkspace
) -> None:
    """Solve one problem for each row of `values`, which must be sorted."""
    for p in range(len(values)):
        find_optimal_centers(values[p], weights[p], centers[p], data, paths)


@kernel
def label_batch(
    values: Array, centers: Array, labels: Array, sizes: Array, sq_distances: Array
) -> None:
    """Fill each value's label and squared distance, and add the cluster sizes to `sizes`."""
    zero: Any = np.int64(0)  # a literal would compile a second specialization of the callee
    for p in range(len(values)):
        label_values(zero, values.shape[1], values[p], centers[p], labels[p])
        for i, label in enumerate(labels[p]):
            difference = values[p, i] - centers[p, label]
            sq_distances[p, i] = difference * difference
            sizes[p, label] += 1
