"""The loop shared by the algorithms that search an index of cluster centers."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.progress import Progress
from ..._kernels.hierarchy.linkage import search
from ..._kernels.hierarchy.linkage.centroid_heap import MERGED, SearchState, find_initial_neighbors
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies
from . import center_index


class CenterSearch:
    """Merges in batches, and rebuilds the index as the clusters become fewer.

    A subclass calls `_find_neighbors`, and implements `_sync_with_index` and `_merge`. `extend` may
    wrap each new index, given a row of each of its clusters.
    """

    def __init__(
        self,
        job: LinkageJob,
        points: Array,
        weights: Array,
        rows: Array,
        use_tree: bool | None,
        extend: Callable[[Any, Array], search.Index] = lambda index, rows: index,
        tolerance: center_index.TieTolerance = center_index.NO_TOLERANCE,
    ) -> None:
        self._job, self._use_tree, self._extend, self._tolerance = job, use_tree, extend, tolerance
        self._scratch = center_index.allocate_workspace(points.shape, tolerance)
        self._merges, self._n_merged = np.empty((len(points) - 1, 3)), 0
        self._build_index(points, weights, rows)

    def _find_neighbors(self, max_near_ties: int = 0) -> None:
        """Search from every cluster. Raise `TooManyTies` above `max_near_ties` in total."""
        tie_counts, tie_costs = [], []

        def search_range(start: int, stop: int) -> None:
            state = self._state._replace(scratch=self._scratch.value)
            tie_counts.append(find_initial_neighbors(start, stop, state, max_near_ties))
            tie_costs.append(state.scratch.min_tie_cost[0])
            if sum(tie_counts) > max_near_ties:
                raise TooManyTies

        self._job.workers.parallel_for(search_range, len(self._state.rows), self._search_cost)
        self._state.scratch.min_tie_cost[0] = min(tie_costs)

    def _sync_with_index(self) -> None:
        """Update the state that depends on the clusters' positions in the index."""
        raise NotImplementedError

    def _merge(self, stop: int, max_searches: int) -> int:
        """Resume merging, up to `stop` merges, and return the new count."""
        raise NotImplementedError

    def _build_index(self, centers: Array, weights: Array, rows: Array) -> Array:
        """Replace the state, and return the index in `centers` of each of its clusters."""
        self._is_tree = center_index.should_use_tree(centers.shape, self._use_tree)
        method, workers = self._job.method, self._job.workers
        clusters, index, order, self._search_cost = center_index.build_index(
            centers, weights, method.name == "ward", self._tolerance, self._is_tree, workers
        )
        rows, (created_at, searched_at) = rows[order], np.zeros((2, len(order)), np.int32)
        fields = self._extend(index, rows), clusters, self._scratch.value, rows
        self._state = SearchState(
            *fields, created_at, searched_at, self._merges, method.equal_weights
        )
        self._next_rebuild = self._n_merged + max(256, len(centers) // (2 if self._is_tree else 6))
        return order

    def _rebuild_index(self) -> None:
        old, _, rows, created_at, searched_at = self._state[1:6]
        del self._state  # to free the old index first
        active = np.flatnonzero(created_at != MERGED)
        centers = old.centers.take(active, axis=0)
        active = active[self._build_index(centers, old.weights[active], rows[active])]
        state, neighbors = self._state, old.neighbors[active]
        positions = np.zeros(len(rows), np.int32)
        positions[active] = np.arange(len(active))
        state.clusters.nearest_costs[:] = old.nearest_costs[active]
        state.clusters.neighbors[:], state.created_at[:] = positions[neighbors], created_at[active]
        state.searched_at[:] = np.where(created_at[neighbors] == MERGED, -1, searched_at[active])
        self._sync_with_index()

    def merge_until(self, n_merges: int, is_done: Callable[[Array], bool] | None = None) -> Array:
        """Return `n_merges` merges, or fewer if `is_done` is true of a batch of them."""
        n_searches = 64
        with Progress(self._job.title, n_merges, "merges") as progress:
            while self._n_merged < n_merges:
                if self._n_merged >= self._next_rebuild:
                    self._rebuild_index()
                first, start_time = self._n_merged, time.monotonic()
                self._n_merged = self._merge(min(n_merges, self._next_rebuild), n_searches)
                # Calls are sized by elapsed time so that Ctrl-C is prompt. This changes no result.
                is_fast = time.monotonic() - start_time < 0.03
                n_searches = min(2 * n_searches, 2**14) if is_fast else 1 + n_searches // 4
                progress.advance(self._n_merged - first)
                if is_done and is_done(self._merges[first : self._n_merged]):
                    break
        return self._merges[: self._n_merged]
