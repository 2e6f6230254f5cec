"""The interface of the exact searches. All their distances are reduced ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .points import Points

type NeighborConsumer = Callable[[Array, Array, Array], None]  # (queries, neighbors, distances)
type PairConsumer = Callable[[Array, Array], None]  # ((2, m) queries and points, m distances)


class Search(ABC):
    """An index of `points`, which threads can share.

    Results go to a `consume` function in batches, from any thread and in any order, so that a
    caller can reduce them without storing them.
    """

    points: Points

    @abstractmethod
    def map_neighbors(
        self,
        queries: Points | None,
        n_neighbors: int,
        consume: NeighborConsumer,
        workers: ThreadExecutor,
    ) -> None:
        """Find each query's nearest points, sorted by (distance, index).

        If `queries` is None, find each point's nearest other points.
        """

    @abstractmethod
    def map_pairs(
        self, queries: Points, radius: float, consume: PairConsumer, workers: ThreadExecutor
    ) -> None:
        """Find all pairs of a query and a point at a distance of at most the finite `radius`."""

    def query(
        self, queries: Points | None, n_neighbors: int, workers: ThreadExecutor
    ) -> tuple[Array, Array]:
        """Return the neighbors of `map_neighbors`, and their distances under the metric."""
        shape = (queries or self.points).n, n_neighbors
        indices, distances = np.empty(shape, np.int32), np.empty(shape)

        def store(rows: Array, neighbors: Array, reduced: Array) -> None:
            check_found(rows, neighbors)
            indices[rows], distances[rows] = neighbors, self.points.to_distances(reduced)

        self.map_neighbors(queries, n_neighbors, store, workers)
        return indices, distances


def check_found(rows: Array, neighbors: Array) -> None:
    """Raise if a list is incomplete, which only an overflow can cause."""
    if (is_missing := neighbors[:, -1] < 0).any():
        raise ValueError(
            f"Row {rows[is_missing.argmax()]} of X is so far from the fitted rows that its "
            "distances overflow float64. Give rows on the same scale."
        )
