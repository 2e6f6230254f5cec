"""Assignment with a bound for each center, shared by a group of similar rows.

Elkan (2003), "Using the triangle inequality to accelerate k-means", keeps such bounds for each row.
Sharing them keeps the work vectorized. Costs are estimated nanoseconds per row: they affect only
the running time, never the labels.
"""

import math

import numpy as np

from ..._core.threads import ThreadLocal, split_range
from ..._data.dense import DenseDataset
from ..._kernels.centroids import elkan
from ..._kernels.data import sorting
from ..._kernels.jit import Array
from ..._kernels.neighbors import distance_bounds, tile_search
from ..._kernels.neighbors.distance_bounds import TILE
from ...neighbors.tile_quantizer import (
    TileIndex,
    allocate_tile_indices,
    encode_tiles,
    estimate_pair_cost,
)
from .base import Assigner

_MIN_BOUNDS_BUDGET = 64 * 2**20  # bytes; for larger input, the budget is the input's size


def _count_tiles_per_group(shape: tuple[int, ...], n_clusters: int) -> int:
    n_rows, n_features = shape
    # Reading a bound must cost much less than the distances that it saves.
    rows = min(32 / estimate_pair_cost(n_features), n_rows / n_clusters / 2)
    budget = max(_MIN_BOUNDS_BUDGET, 4 * n_rows * n_features)
    min_rows = n_rows * 4 * (n_clusters + TILE) / budget
    return max(1, round(rows / TILE), math.ceil(min_rows / TILE))


class ElkanAssigner(Assigner[DenseDataset]):
    """Sorts a compact copy of the rows by cluster, and skips centers that the bounds exclude."""

    def __init__(self, data: DenseDataset, n_clusters: int) -> None:
        super().__init__(data)
        self.workspaces = ThreadLocal(lambda: tile_search.allocate_tile_workspace(n_clusters))
        self.drift = np.zeros(-(-n_clusters // TILE) * TILE, np.float32)
        self.groups: elkan.RowGroups | None = None
        self._n_tiles = _count_tiles_per_group(data.X.shape, n_clusters)
        self._full_cost = n_clusters * estimate_pair_cost(data.n_features)
        self._evaluation_cost = 2 * estimate_pair_cost(data.n_features) / -(-data.n // TILE)
        self._last_cost = 0.0
        self._cost_since_sort = self._cost_limit = 0.0  # at the limit, the rows are sorted again

    @staticmethod
    def estimate_row_bytes(shape: tuple[int, ...], n_clusters: int) -> float:
        """Return the memory per row of the compact copy, the bounds and the sorted labels."""
        tiles = distance_bounds.allocate_tiles(TILE, shape[1], 0)
        tile_bytes = sum(array.nbytes for array in tiles)
        bound_bytes = 4 * (n_clusters + TILE) / _count_tiles_per_group(shape, n_clusters)
        return (tile_bytes + bound_bytes) / TILE + 12

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        data, n_centers = self.data, len(centers)
        index = TileIndex(centers, data.quantizer, data.workers)
        if sq_shifts is None:
            index.fill_labels(data.for_kernels, self.labels, data.workers)
            return
        should_regroup = self._cost_since_sort >= self._cost_limit
        if should_regroup or self.groups is None:
            self.groups = self._regroup(index)
            self.drift[:n_centers], self._last_cost = elkan.MIN_DRIFT, self._full_cost
        else:
            elkan.fill_drift(sq_shifts, data.quantizer.scale, self.drift)
        groups = self.groups
        arguments = data.for_kernels, data.quantizer, index.centers, self.drift, groups

        def relabel(start: int, stop: int) -> int:
            return elkan.relabel_groups(start, stop, *arguments, self.labels, self.workspaces.value)

        cost = self.estimate_group_cost()
        count = sum(data.workers.parallel_for(relabel, len(groups.margins), cost))
        self.record_evaluations(count, 0 if should_regroup else count)

    def estimate_group_cost(self) -> float:
        """Return the expected nanoseconds to relabel one group in the next step."""
        return self._n_tiles * TILE * (self._last_cost + 2) + len(self.drift) / 4

    def record_evaluations(self, last_count: int, total_count: int) -> None:
        """Record the tile-center pairs evaluated in the last step, and in all unrecorded steps."""
        self._last_cost = last_count * self._evaluation_cost
        self._cost_since_sort += total_count * self._evaluation_cost

    def count_remaining_evaluations(self) -> float:
        """Return the number of tile-center pairs after which the rows are regrouped."""
        return (self._cost_limit - self._cost_since_sort) / self._evaluation_cost

    def _regroup(self, index: TileIndex) -> elkan.RowGroups:
        """Group similar rows. Groups mix as centers move, so this repeats at growing intervals."""
        data, centers = self.data, index.centers.exact
        keys, n_keys, tiles = self.labels, len(centers), self.groups and self.groups.tiles
        if tiles and data.n > 8 * len(centers) * self._n_tiles * TILE:  # clusters can be subdivided
            keys, n_keys = np.empty_like(keys), n_keys * tile_search.KEYS_PER_LABEL
            index.fill_labels(data.for_kernels, self.labels, data.workers, keys)
        first_limit = 0.6 * (4 * data.row_cost + self._full_cost) + 3e5 / data.n
        self._cost_since_sort, self._cost_limit = 0.0, 8 * self._cost_limit or first_limit
        self.groups = None  # free its memory before the next allocation

        members, sorted_labels = self._sort(keys, n_keys)
        tiles = encode_tiles(data.for_kernels, members, data.quantizer, data.workers, out=tiles)
        margins = distance_bounds.allocate_aligned(
            (-(-len(members) // self._n_tiles), len(self.drift)), np.float32
        )
        groups = elkan.RowGroups(tiles, members, sorted_labels, margins, self._n_tiles)
        self._initialize_bounds(groups, centers)
        return groups

    def _sort(self, keys: Array, n_keys: int) -> tuple[Array, Array]:
        """Return the row indices sorted by `keys`, and their labels, both in tiles."""
        workers, cost = self.data.workers, 4.0 * len(keys)
        n_ranges = min(workers.count_tasks(cost, max_per_thread=1), -(-len(keys) // n_keys))
        ranges = split_range(len(keys), n_ranges)
        counts = np.zeros((n_ranges, n_keys + 16), np.int64)  # padded against false sharing
        workers.map(lambda p: sorting.count_keys(*ranges[p], keys, counts[p]), n_ranges, cost)
        cursors = np.ascontiguousarray(counts.T.cumsum().reshape(-1, n_ranges).T - counts)
        members = allocate_tile_indices(len(keys))
        labels = np.empty(members.shape, np.int32)
        labels[-1] = -1  # in the padding lanes
        outputs = members.reshape(-1), labels.reshape(-1)

        def scatter(p: int) -> None:
            sorting.scatter_by_key(*ranges[p], keys, self.labels, cursors[p], *outputs)

        workers.map(scatter, n_ranges, cost)
        return members, labels

    def _initialize_bounds(self, groups: elkan.RowGroups, centers: Array) -> None:
        data, margins, n_centers = self.data, groups.margins, len(centers)
        triangle_cost = data.row_cost * (2 + n_centers**2 / data.n)
        # In many dimensions, where groups are one tile, the triangle inequality excludes little.
        # It does not hold with missing values, which can hide the features where centers differ.
        use_triangles = (
            self._n_tiles > 1 and triangle_cost < self._full_cost and not data.has_missing
        )

        def initialize(start: int, stop: int) -> None:
            if use_triangles:
                center_distances = np.full(margins.shape[1], np.inf, np.float32)
                arguments = data.for_kernels, centers, data.quantizer.scale, groups
                elkan.initialize_margins(start, stop, *arguments, center_distances)
            else:
                margins[start:stop, :n_centers], margins[start:stop, n_centers:] = 0, np.inf

        cost = n_centers + use_triangles * self._n_tiles * TILE * triangle_cost
        data.workers.parallel_for(initialize, len(margins), cost)
