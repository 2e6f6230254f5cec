"""Ward, centroid and median linkage from the clusters' centers, in O(nd) memory.

This is the generic algorithm with a nearest-neighbor index in place of the matrix: a heap holds
each cluster's cost of joining its nearest neighbor.

Müllner (2011), "Modern hierarchical, agglomerative clustering algorithms".
"""

from typing import Any

import numpy as np

from ..._kernels.graph import heap
from ..._kernels.hierarchy.linkage import centroid_heap
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies, find_unique_rows
from .center_index import remove_offsets
from .center_search import CenterSearch

_LOOK_AHEAD = 128  # heap entries from which a scan fills its batch


class CentroidHeap(CenterSearch):
    """With a tolerance, raises `TooManyTies` once merges reach a cost at which clusters tied."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._find_neighbors()
        self._sync_with_index()

    def _sync_with_index(self) -> None:
        keys = self._state.clusters.nearest_costs
        items = np.arange(len(keys), dtype=np.int32)
        self._heap = heap.Heap(keys.copy(), items, np.array([len(keys)]))
        heap.heapify(self._heap)

    def _merge(self, stop: int, max_searches: int) -> int:
        state = self._state, self._heap, 0 if self._is_tree else _LOOK_AHEAD
        n_merged = centroid_heap.merge_closest(self._n_merged, stop, max_searches, *state)
        heights = self._merges[self._n_merged : n_merged, 2]
        if (heights**2 >= self._scratch.value.min_tie_cost).any():
            raise TooManyTies
        return n_merged

    def get_active_clusters(self) -> tuple[Array, Array]:
        """Return a row index and the weight of each unmerged cluster."""
        active = np.flatnonzero(self._state.created_at != centroid_heap.MERGED)
        return self._state.rows[active], self._state.clusters.weights[active]


def link(job: LinkageJob, use_tree: bool | None) -> Array:
    """Return the merges in their final order, at least up to `job.stop`."""
    rows, weights, duplicate_merges = find_unique_rows(job.space.X, job.weights)
    if (n_merges := job.stop.n_merges - len(duplicate_merges)) <= 0:
        return duplicate_merges
    points = job.space.X.take(rows, axis=0)
    remove_offsets(points)
    runner = CentroidHeap(job, points, weights, rows, use_tree)
    del points, weights, rows  # the index has what it needs, and frees it as it shrinks
    return np.concatenate([duplicate_merges, runner.merge_until(n_merges, job.reaches_threshold)])
