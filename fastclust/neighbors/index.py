"""Exact nearest neighbors among a fixed set of points, by the fastest applicable search."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.dataset import LocalDataset
from .._data.dense import DenseDataset
from .._data.matrix import Matrix
from .._data.rescaling import Units
from .._data.validation import as_dataset
from .._kernels.jit import Array
from .._kernels.neighbors import distance_bounds, two_nearest
from . import brute
from .kd_tree import KdTreeIndex, estimate_query_cost
from .scalar_quantizer import (
    QuantizedIndex,
    ScalarQuantizer,
    build_quantized_index,
    should_quantize,
)
from .tile_quantizer import TileIndex, estimate_pair_cost, label_by_tiles

type Labeler = Callable[[Any, Array, Array], None]  # (data, points, labels to fill in)

# Rows × points × features. Below the first, preparing any index costs more than brute force. Below
# the second, a kd-tree saves less than it takes to build it and to load its kernels.
_MIN_INDEXED_WORK, _MIN_TREE_WORK = 2**16, 2**24
_MAX_TREE_FEATURES = 8


def find_nearest_in_blocks(
    data: LocalDataset, compute_distances: Callable[[Any], Array], point_count: int, count: int
) -> tuple[Array, Array]:
    """Apply `find_nearest` to `compute_distances(block)`, for blocks of the rows of `data`."""
    return brute.find_nearest(
        lambda block: compute_distances(data.take(block)), data.n, point_count, count
    )


def choose_labeler(data: LocalDataset, point_count: int) -> Labeler:
    """Return the fastest search, other than by 8-bit codes, for points that are used once."""
    if data.storage == "sparse":
        return brute.label_sparse_rows
    n_features = data.n_features
    encoding_cost = 2.5 + 0.5 * n_features if n_features <= 16 else 45 + 0.25 * n_features
    is_brute_faster = brute.estimate_row_cost(data, point_count) < 30e3 / data.n + encoding_cost
    return brute.label_dense_rows if is_brute_faster else label_by_tiles


def should_quantize_dataset(data: LocalDataset, point_count: int) -> bool:
    """Return True if 8-bit codes are the fastest way to label `data`, setup included."""
    width = data.n_features * (2 if data.has_missing else 1)  # NaN doubles a tile's cost
    return (
        data.storage != "sparse"
        and should_quantize(point_count, width)
        and data.n * brute.estimate_row_cost(data, point_count) > 2e6
    )


def _label_dataset(data: Any, points: Array) -> Array:
    """Return each row's nearest point. `points` is in the units of `data`."""
    if should_quantize_dataset(data, len(points)):
        index = build_quantized_index(points, data.workers, data.sample_rows(128), data.has_missing)
        tight_index = index if index and index.has_tight_bounds() else None
        if tight_index and (result := tight_index.query(data.for_kernels, None, data.workers)):
            return result[0].reshape(-1)
    labels = np.empty(data.n, np.int32)
    choose_labeler(data, len(points))(data, points, labels)
    return labels


def _estimate_quantized_cost(point_count: int, n_neighbors: int) -> float:
    """Return the nanoseconds per query of a `QuantizedIndex` with few features."""
    return 150 + 90 * n_neighbors + (0.37 + 0.065 * n_neighbors) * point_count


def _should_use_tree(points: Array, row_count: int, n_neighbors: int, scan_cost: float) -> bool:
    """Return True if the kd-tree is faster than a scan of `scan_cost` nanoseconds per row."""
    point_count, n_features = points.shape
    if n_features > _MAX_TREE_FEATURES or row_count * points.size < _MIN_TREE_WORK:
        return False
    build_cost = 15 * point_count * point_count.bit_length()
    return estimate_query_cost(n_features, n_neighbors) + build_cost / row_count < scan_cost


def _query_dataset(
    data: LocalDataset, points: Array, n_neighbors: int, quantizer: ScalarQuantizer | None = None
) -> tuple[Array, Array]:
    """Return each row's nearest `points`, which are used once, and the squared distances."""
    index: KdTreeIndex | QuantizedIndex | None
    scan_cost = _estimate_quantized_cost(len(points), n_neighbors)
    is_complete = data.storage == "dense" and not data.has_missing
    if is_complete and _should_use_tree(points, data.n, n_neighbors, scan_cost):
        index = KdTreeIndex(np.asarray(points, np.float64), data.workers)
    else:
        index = QuantizedIndex.from_points(points, quantizer, data.workers)
    result = index.query(data.for_kernels, n_neighbors, data.workers) if index else None
    return result or brute.query_dataset(data, np.asarray(points, np.float64), n_neighbors)


def find_two_nearest(
    data: LocalDataset,
    points: Array,
    quantizer: ScalarQuantizer | None = None,
    row_indices: Array | None = None,
) -> tuple[Array, Array]:
    """Return each row's nearest point, and its squared distances to the two nearest.

    The rows are those at `row_indices`, by default all. A single point counts twice. The result
    depends on neither processor nor thread count.
    """
    if row_indices is not None:
        is_quantized = should_quantize(*points.shape)  # then the rows need no copy
        index = QuantizedIndex.from_points(
            points, quantizer if is_quantized else None, data.workers
        )
        if index and (found := index.query(data.for_kernels, 2, data.workers, row_indices)):
            return np.ascontiguousarray(found[0][:, 0]), found[1]
        data = data.take(row_indices)
    points = points.repeat(2, axis=0) if len(points) == 1 else points
    scan_cost = 10 + data.n_features + len(points) * (0.2 + 0.06 * data.n_features)
    is_scan_faster = not _should_use_tree(points, data.n, 2, scan_cost) and (
        quantizer is None or scan_cost < _estimate_quantized_cost(len(points), 2)
    )
    if data.storage == "sparse" or not is_scan_faster:
        neighbors, sq_distances = _query_dataset(data, points, 2, quantizer)
        return np.ascontiguousarray(neighbors[:, 0]), sq_distances
    result, points = (np.empty(data.n, np.int32), np.empty((data.n, 2))), points.astype(np.float64)

    def scan_range(start: int, stop: int) -> None:
        tile = np.empty((data.n_features + 2, two_nearest.LANES))
        two_nearest.scan_rows(start, stop, data.for_kernels, points, tile, *result)

    data.workers.parallel_for(scan_range, data.n, scan_cost)
    return result


class CentroidIndex:
    """Exact Euclidean neighbors among finite float32 or float64 `points`. Threads can share it.

    Neighbors are ordered by float64 distances of differences, with the lowest index on a tie. With
    `cosine`, the points have unit norm, queries are normalized, and distances are 1 - cosine.

    Queries are unvalidated rows in memory, dense or sparse. The kd-tree and the quantized indexes
    check values as they read them. If they reject one, the rows are validated, rescaled and
    searched with no prepared index. Each index is built on first use, and on one thread, so that it
    never exceeds a caller's `n_threads`.
    """

    def __init__(self, points: Array, *, cosine: bool = False) -> None:
        self._points, self._cosine = points, cosine
        self._units = Units.from_magnitude(points.dtype, 0.0, centers=points)
        self._tile_indexes: dict[Any, TileIndex | None] = {}

    def query(
        self, matrix: Matrix, n_neighbors: int, workers: ThreadExecutor
    ) -> tuple[Array, Array]:
        """Return the indices of each row's nearest points, and the float64 distances to them."""
        data = self._validate(matrix, workers) if self._cosine else None
        X = self._get_indexable_rows(matrix, data)
        result = None if X is None else self._search(X, n_neighbors, workers)
        units = self._units
        if result is None:
            data = data or self._validate(matrix, workers)
            units = data.units
            result = _query_dataset(data, units.to_scaled(self._points), n_neighbors)
        indices, squares = result
        distances = (
            units.to_original(squares / 2, 2)
            if self._cosine
            else units.to_original(np.sqrt(squares))
        )
        return indices, distances

    def label_rows(self, matrix: Matrix, workers: ThreadExecutor) -> tuple[LocalDataset, Array]:
        """Return the validated rows, and the index of each one's nearest point.

        This is faster than `query`, since most rows need no exact distance.
        """
        data = self._validate(matrix, workers) if self._cosine else None
        X = self._get_indexable_rows(matrix, data)
        if X is not None and (labels := self._search_labels(X, workers)) is not None:
            units = self._units._replace(dtype=matrix.dtype)
            return data or DenseDataset(matrix.values, None, units, workers), labels
        data = data or self._validate(matrix, workers)
        return data, _label_dataset(data, data.units.to_scaled(self._points))

    def _validate(self, matrix: Matrix, workers: ThreadExecutor) -> Any:
        return as_dataset(matrix, workers, None, self._cosine, self._points)

    def _get_indexable_rows(self, matrix: Matrix, data: LocalDataset | None) -> Any:
        """Return the rows for the prepared indexes, or None if those do not apply."""
        X, units = matrix.values, self._units
        if not isinstance(X, np.ndarray) or len(X) * self._points.size < _MIN_INDEXED_WORK:
            return None
        return None if units.is_rescaled or not units.magnitude else (data or matrix).for_kernels

    def _search(
        self, X: Any, n_neighbors: int, workers: ThreadExecutor
    ) -> tuple[Array, Array] | None:
        scan_cost = _estimate_quantized_cost(len(self._points), n_neighbors)
        use_tree = _should_use_tree(self._points, X.shape[0], n_neighbors, scan_cost)
        index = self._tree_index if use_tree else self._quantized_index
        return index.query(X, n_neighbors, workers) if index else None

    def _search_labels(self, X: Any, workers: ThreadExecutor) -> Array | None:
        point_count, n_features = self._points.shape
        if _should_use_tree(
            self._points, X.shape[0], 1, point_count * estimate_pair_cost(n_features)
        ):
            result = self._tree_index.query(X, 1, workers)
        elif self._has_tight_bounds and self._quantized_index:
            result = self._quantized_index.query(X, None, workers)
        else:
            index = self._get_tile_index(getattr(X, "dtype", np.dtype(float)))
            labels = np.empty(X.shape[0], np.int32)
            return labels if index and index.fill_labels(X, labels, workers) else None
        return result[0].reshape(-1) if result else None

    @cached_property
    def _tree_index(self) -> KdTreeIndex:
        return KdTreeIndex(self._units.to_scaled(self._points), ThreadExecutor(1))

    @cached_property
    def _quantized_index(self) -> QuantizedIndex | None:
        return build_quantized_index(self._points, ThreadExecutor(1))

    @cached_property
    def _has_tight_bounds(self) -> bool:
        index = should_quantize(*self._points.shape) and self._quantized_index
        return index.has_tight_bounds() if index else False

    def _get_tile_index(self, dtype: Any) -> TileIndex | None:
        """Return the tile index for queries of `dtype`, or None if float32 cannot scale them."""
        if dtype not in self._tile_indexes:
            points, magnitude, index = self._points, self._units.magnitude, None
            if dtype != np.float32 or distance_bounds.can_scale_in_float32(points, magnitude):
                quantizer = distance_bounds.fit_quantizer(points, magnitude, dtype)
                index = TileIndex(self._units.to_scaled(points), quantizer, ThreadExecutor(1))
            self._tile_indexes[dtype] = index
        return self._tile_indexes[dtype]
