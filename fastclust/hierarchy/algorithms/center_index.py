"""Indexes for nearest-neighbor search among cluster centers, which merges move and remove.

For few features the index is a kd-tree. For many it is a scan of quantized tiles.
"""

from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadExecutor, ThreadLocal
from ..._kernels.hierarchy.linkage import search
from ..._kernels.jit import Array
from ..._kernels.neighbors import distance_bounds, kd_tree
from ...neighbors.kd_tree import build_tree, sort_in_tree_order
from ...neighbors.tile_quantizer import encode_tiles, make_sequential_tile_indices

_PADDING = max(distance_bounds.TILE, kd_tree.LEAF_SIZE)


class TieTolerance(NamedTuple):
    """By how much a cost may exceed the minimum and still count as a near tie."""

    relative: float
    absolute: float

    def find_near_ties(self, costs: Array) -> Array:
        """Return the indices of the ascending `costs` that nearly tie with the next one."""
        return np.flatnonzero(np.diff(costs) <= costs[1:] * self.relative + self.absolute)


NO_TOLERANCE = TieTolerance(0.0, 0.0)


class CenterIndex(NamedTuple):
    clusters: search.Clusters
    structure: search.Index
    order: Array  # the input index of each cluster
    search_cost: float  # estimated nanoseconds per query


def should_use_tree(shape: tuple[int, ...], forced: bool | None = None) -> bool:
    """Return True if there are enough points per feature for a kd-tree to prune, or `forced`."""
    if forced is not None:
        return forced
    n, n_features = shape
    return n_features <= 4 or (n_features <= 20 and n >= 100 * 1.6**n_features)


def remove_offsets(points: Array) -> None:
    """Shift features that are far from zero, exactly, so that centers lose no precision."""
    for feature in points.T if points.shape[1] < 8 else [points]:
        low, high = feature.min(axis=0), feature.max(axis=0)
        feature -= np.where(high - low <= np.minimum(abs(low), abs(high)), low, 0)
    # A sentinel, such as 0 among timestamps, hides an offset from the range but not from a sample.
    sample = np.sort(points[:: -(-len(points) // 16)], axis=0)
    low, high = sample[len(sample) // 4], sample[3 * len(sample) // 4]
    for j in np.flatnonzero((low < high) & (high - low < 2.0**-10 * abs(low))):
        mantissa, exponent = np.frexp(low[j])
        offset = np.ldexp(np.round(mantissa * 2.0**40), exponent - 40)  # short, to subtract exactly
        shifted = points[:, j] - offset
        if np.array_equal(shifted + offset, points[:, j]):
            points[:, j] = shifted


def allocate_workspace(
    shape: tuple[int, ...], tolerance: TieTolerance
) -> ThreadLocal[search.Scratch]:
    n, n_features = shape
    batch_size = distance_bounds.BATCH
    capacity = batch_size * n + 2**14 if tolerance.relative else 0  # enough for any one search

    def allocate() -> search.Scratch:
        batch = np.empty(batch_size, np.intp), np.arange(batch_size, dtype=np.uint32)
        stack = np.empty(64, np.intp), np.empty(64)
        encoded = distance_bounds.allocate_rows(distance_bounds.TILE, n_features)
        limits = np.empty((batch_size, 2), np.float32)
        near_ties = np.empty((capacity, 2), np.int32), np.zeros(1, np.intp)
        return search.Scratch(*batch, encoded, *stack, limits, *near_ties, np.full(1, np.inf))

    return ThreadLocal(allocate)


def _pad(values: Array) -> Array:
    return np.concatenate([values, np.full(-len(values) % _PADDING, values[-1])])


def _build_tree_index(clusters: search.Clusters) -> search.TreeIndex:
    tree = build_tree(clusters.centers)
    index = search.TreeIndex(tree, np.ones(len(tree.boxes)), np.full(len(tree.boxes), -1, np.int32))
    if clusters.ward:
        kd_tree.reduce_subtrees(clusters.weights, index.min_weights, False)
    return index


def _build_scan_index(clusters: search.Clusters, workers: ThreadExecutor) -> search.ScanIndex:
    centers, n = clusters.centers, len(clusters.centers)
    quantizer = distance_bounds.fit_quantizer(centers, max(centers.max(), -centers.min()), float)
    members = make_sequential_tile_indices(n)
    tiles = encode_tiles(centers, members, quantizer, workers)
    inverse_weights = (1 / clusters.weights).astype(np.float32)
    inverse_weights[n:] = np.nan
    return search.ScanIndex(tiles, members, quantizer, inverse_weights)


def build_index(
    centers: Array,
    weights: Array,
    ward: bool,
    tolerance: TieTolerance,
    use_tree: bool,
    workers: ThreadExecutor,
) -> CenterIndex:
    """Index clusters that are each in their own group and have no neighbor yet."""
    n, n_features = centers.shape
    centers, order = sort_in_tree_order(centers, workers) if use_tree else (centers, np.arange(n))
    groups = _pad(np.arange(n, dtype=np.int32))
    costs, neighbors = np.full(n, np.inf), np.full(n, -1, np.int32)
    clusters = search.Clusters(
        centers, _pad(weights[order]), groups, costs, neighbors, np.zeros(n), ward, *tolerance
    )
    if use_tree:
        cost = min(150 * 1.6**n_features, 200.0 + n * n_features)
        return CenterIndex(clusters, _build_tree_index(clusters), order, cost)
    cost = 500 + n * (0.3 + 0.012 * n_features)
    return CenterIndex(clusters, _build_scan_index(clusters, workers), order, cost)
