"""Nearest-point search by distance estimates, from tiles of encoded rows to every point."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.dense import DenseDataset
from .._kernels.jit import Array
from .._kernels.neighbors import distance_bounds, tile_search
from .._kernels.neighbors.distance_bounds import (
    TILE,
    EncodedRows,
    TileQuantizer,
    Tiles,
    allocate_rows,
    allocate_tiles,
)
from .._kernels.neighbors.tile_search import TileWorkspace, bound_second_nearest

_NO_KEYS = np.empty(0, np.int32)


def estimate_pair_cost(n_features: int) -> float:
    """Return the approximate nanoseconds to estimate one distance."""
    return 0.2 + 0.012 * n_features


def allocate_tile_indices(n_rows: int) -> Array:
    """Allocate a row index for each lane of each tile."""
    return np.empty((-(-n_rows // TILE), TILE), np.uint32 if n_rows < 2**31 else np.int64)


def make_sequential_tile_indices(n_rows: int) -> Array:
    members = allocate_tile_indices(n_rows)
    members.reshape(-1)[:] = np.arange(members.size, dtype=members.dtype)
    return members


def encode_tiles(
    X: Any,
    members: Array,
    quantizer: TileQuantizer,
    workers: ThreadExecutor,
    out: Tiles | None = None,
) -> Tiles:
    """Encode the rows in the order of `members`, whose padding lanes are set to the last row."""
    (n_rows, n_features), lanes = X.shape, members.reshape(-1)
    lanes[n_rows:] = lanes[n_rows - 1]
    tiles = out or allocate_tiles(
        n_rows, n_features, len(quantizer.large_features), quantizer.has_missing
    )

    def fill_range(start: int, stop: int) -> None:
        staging = allocate_rows(TILE, n_features, quantizer.has_missing)
        distance_bounds.fill_tiles(start, stop, X, members, quantizer, tiles, staging)

    workers.parallel_for(fill_range, len(members), TILE * (3 + 0.4 * n_features))
    return tiles


class TileIndex:
    """Float64 points, encoded once for the rows that `quantizer` was fitted to."""

    def __init__(self, points: Array, quantizer: TileQuantizer, workers: ThreadExecutor) -> None:
        encoded = allocate_rows(len(points), points.shape[1], quantizer.has_missing)
        row_cost = 3 + 0.4 * points.shape[1]
        workers.parallel_for(
            distance_bounds.encode_rows, len(points), row_cost, points, quantizer, encoded
        )
        self.quantizer, self._shape = quantizer, points.shape
        self.centers = tile_search.QuantizedCenters(points, encoded, quantizer.scale)
        self._query_cost = row_cost + len(points) * estimate_pair_cost(points.shape[1])

    def allocate_workspace(self) -> tuple[TileWorkspace, Tiles, Array, EncodedRows]:
        (n_points, n_features), has_missing = self._shape, self.quantizer.has_missing
        tile = allocate_tiles(TILE, n_features, len(self.quantizer.large_features), has_missing)
        members, staging = np.empty(TILE, np.uint64), allocate_rows(TILE, n_features, has_missing)
        return tile_search.allocate_tile_workspace(n_points), tile, members, staging

    def fill_labels(
        self, X: Any, labels: Array, workers: ThreadExecutor, keys: Array = _NO_KEYS
    ) -> bool:
        """Fill in each row's nearest point, and optionally `keys` that sort similar rows together.

        Return False if a distance is not finite, which only unvalidated rows can cause.
        """
        arguments = X, self.quantizer, self.centers, labels, keys

        def label_range(start: int, stop: int) -> bool:
            return tile_search.label_rows(start, stop, *arguments, *self.allocate_workspace())

        return all(workers.parallel_for(label_range, X.shape[0], self._query_cost))

    def bound_second_nearest(
        self, X: Any, labels: Array, factors: Array, workers: ThreadExecutor
    ) -> Array:
        """Return a lower bound on each row's squared distances × `factors` to the other points."""
        bounds = np.empty(X.shape[0])
        arguments = X, self.quantizer, self.centers, labels, factors, bounds

        def fill_range(start: int, stop: int) -> None:
            bound_second_nearest(start, stop, *arguments, *self.allocate_workspace())

        workers.parallel_for(fill_range, X.shape[0], self._query_cost)
        return bounds


def label_by_tiles(data: DenseDataset, points: Array, labels: Array) -> None:
    """Fill in each row's nearest point, computing exact distances only where estimates tie."""
    index = TileIndex(points, data.quantizer, data.workers)
    index.fill_labels(data.for_kernels, labels, data.workers)
