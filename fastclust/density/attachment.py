"""The attachment of new rows to the hierarchy of HDBSCAN."""

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .._kernels.neighbors.lists import allocate_lists
from ..neighbors.base import Search
from ..neighbors.points import Points
from .core_distances import CoreDistances

_CANDIDATE_COUNT = 16
_BATCH_SIZE = 2**18


def attach_queries(
    search: Search,
    queries: Points,
    cores: Array,
    weights: Array,
    min_weight: float,
    workers: ThreadExecutor,
) -> tuple[Array, Array]:
    """Return the near point with the lowest mutual reachability distance, and that distance.

    A tie goes to the nearest. A query's core distance counts only the points, so a query that
    equals a point has that point's core distance, and attaches to it.
    """
    targets, heights = np.empty(queries.n, np.int32), np.empty(queries.n)
    for first in range(0, queries.n, _BATCH_SIZE):
        rows = np.arange(first, min(first + _BATCH_SIZE, queries.n))
        batch = queries if len(rows) == queries.n else queries.take(rows)
        lists = allocate_lists(len(rows), _CANDIDATE_COUNT)
        own_cores = CoreDistances(search, weights, min_weight, workers).compute(batch, lists)
        indices, distances = (array[:, : len(weights)] for array in lists)
        costs = search.points.to_distances(np.maximum(distances, own_cores[:, None]))
        costs = np.maximum(costs, cores[indices])
        best = np.arange(len(rows)), costs.argmin(axis=1)
        targets[rows], heights[rows] = indices[best], costs[best]
    return targets, heights
