"""The global optimum on one feature, which is also known as Jenks's natural breaks.

Fisher (1958), "On grouping for maximum homogeneity".
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from .._core.interrupts import run_interruptibly
from .._data.dataset import Dataset, LocalDataset
from .._kernels.centroids.optimal_1d import (
    allocate_path_workspace,
    find_optimal_centers,
    label_values,
)
from .._kernels.jit import Array
from .lloyd import Fit
from .objectives import Objective

_LABEL_COST = 8  # nanoseconds, approximately


def _sort_values(column: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return the values as float64, the sorted values, and their weights (empty if all are 1)."""
    values = np.require(column, np.float64, ["C", "W"])
    if weights is None:
        return values, np.sort(values), np.empty(0)
    order = values.argsort()
    return values, values[order], weights[order]


def _label_range(start: int, stop: int, values: Array, centers: Array, labels: Array) -> Array:
    """Label a range of `values`, and return the number of them in each cluster."""
    label_values(start, stop, values, centers, labels)
    return np.bincount(labels[start:stop], None, len(centers))


def can_solve_1d(data: Dataset, objective: Objective) -> bool:
    """Return True if `solve_1d_path` supports `data` and `objective`."""
    return data.n_features == 1 and data.storage == "dense" and not objective.normalizes


def solve_1d_path(data: Dataset, objective: Objective, ks: Iterable[int]) -> Iterator[Fit]:
    """Yield the optimal fit for each of `ks`, with its centers in ascending order."""
    assert isinstance(data, LocalDataset)
    intervals, paths = allocate_path_workspace(data.n, objective.degree)
    # Compile on this thread, before the search runs on a background one.
    find_optimal_centers(np.zeros(1), np.empty(0), np.empty(1), intervals, paths)
    sort = partial(_sort_values, data.X[:, 0], data.weights)
    values, sorted_values, weights = run_interruptibly(sort, data.n, intervals.is_canceled)
    for k in ks:
        centers, labels = np.empty(k), np.empty(data.n, np.int32)
        search = partial(find_optimal_centers, sorted_values, weights, centers, intervals, paths)
        run_interruptibly(search, data.n, intervals.is_canceled)
        centers = data.units.round_centers(centers)
        arguments = values, centers, labels
        sizes = data.workers.parallel_for(_label_range, data.n, _LABEL_COST, *arguments)
        inertia = objective.compute_inertia(data, centers[:, None], labels)
        yield Fit(labels, centers[:, None], inertia, 1, True, np.sum(sizes, axis=0))
