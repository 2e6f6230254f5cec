"""Lower bounds on the pairwise squared distances of a set of points, by tiles or by rows."""

import itertools
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._data.matrix import as_read_only
from ..._distances import MetricSpace
from ..._kernels.distances import pairwise
from ..._kernels.hierarchy.linkage.candidates import N_RETAINED
from ..._kernels.hierarchy.linkage.cluster_costs import ROUNDING_MARGIN
from ..._kernels.jit import Array
from ..._kernels.neighbors import distance_bounds, quantized
from ..._kernels.neighbors.quantized import LANES, QuantizedRows
from ...neighbors.scalar_quantizer import (
    QuantizedIndex,
    allocate_bounds,
    build_quantized_index,
    should_quantize,
)

_MIN_POINTS_FOR_LEADING = 8000
_SAMPLE_SIZE, _FEATURE_GROUPS = 512, 12
_EXACT_COST, _RESCAN_COST = 150, 1.5  # per pair, relative to the first pass


class QuantizedBounds:
    """Bounds from integer products. Times `unit`, they are in the units of the points."""

    tile_size = 512

    def __init__(self, index: QuantizedIndex) -> None:
        self._points, self._quantizer = index.points, index.quantizer
        self._rows, self._columns = index.rows, index.packed
        self.unit, self.pair_cost = index.quantizer.scale**-2, index.cost_per_pair

    def compute_tile(self, top: int, left: int) -> Array:
        """Return the bounds of `tile_size` rows from `top` and columns from `left`, padded."""
        indices = np.arange(top, min(top + self.tile_size, len(self._points)))
        blocks = slice(left // LANES, (left + self.tile_size) // LANES)
        columns = QuantizedRows(self._columns.codes[blocks], self._columns.stats[blocks])
        bounds = allocate_bounds(len(indices), columns)
        quantized.fill_lower_bounds(0, len(columns.codes), self._rows, indices, columns, bounds)
        return bounds[: len(indices)]

    def compute_rows(self, indices: Array, workers: ThreadExecutor) -> Array:
        """Return the bounds from the points at `indices` to all the columns, padded."""
        bounds = allocate_bounds(len(indices), self._columns)
        cost = len(bounds) * LANES * self.pair_cost
        arguments = self._rows, indices, self._columns, bounds
        workers.parallel_for(
            quantized.fill_lower_bounds, len(self._columns.codes), cost, *arguments
        )
        return bounds[: len(indices)]

    def select_columns(self, indices: Array) -> None:
        del self._columns
        selected = QuantizedRows(self._rows.codes[indices], self._rows.stats[indices])
        self._columns = self._quantizer.pack(selected)

    def update(self, indices: Array, column_indices: Array) -> None:
        """Requantize the moved points at `indices`, which are the columns `column_indices`."""
        buffer = np.empty_like(self._quantizer.origin)
        state = self._quantizer[:3], self._rows, self._columns, buffer
        quantized.repack_points(self._points, indices, column_indices, *state)


class ExactBounds:
    """Exact distances as bounds, for points that are sparse, low-dimensional or quantize badly."""

    unit = ROUNDING_MARGIN

    def __init__(self, space: MetricSpace) -> None:
        self._space = self._columns = space
        self.tile_size = 1536 if space.is_sparse else 384
        self.pair_cost = space.pair_cost / 3

    @cached_property
    def _blocks(self) -> list[Any]:
        indices, size = np.arange(self._space.n), self.tile_size
        return [self._space.take(indices[i : i + size]) for i in range(0, len(indices), size)]

    def compute_tile(self, top: int, left: int) -> Array:
        rows, columns = (self._blocks[first // self.tile_size] for first in (top, left))
        return columns.compute_cross(rows.X, ThreadExecutor(1))

    def compute_rows(self, indices: Array, workers: ThreadExecutor) -> Array:
        vars(self).pop("_blocks", None)
        return self._columns.compute_cross(self._space.X[indices], workers)

    def select_columns(self, indices: Array) -> None:
        self._columns = self._space.take(indices)

    def update(self, indices: Array, column_indices: Array) -> None:
        tiles, lanes = np.divmod(column_indices, pairwise.WIDTH)
        self._columns.packed[tiles, :, lanes] = self._space.X[indices]


DistanceBounds = QuantizedBounds | ExactBounds


def build_distance_bounds(space: MetricSpace, workers: ThreadExecutor) -> DistanceBounds:
    """Return the fastest bounds that are tight for the squared Euclidean `space`."""
    if not space.is_sparse and should_quantize(space.n, space.n_features):
        index = build_quantized_index(space.X, workers)
        if index and index.has_tight_bounds():
            return QuantizedBounds(index)
    return ExactBounds(space)


def select_leading_features(
    space: MetricSpace, limit: float, workers: ThreadExecutor
) -> MetricSpace | None:
    """Return the leading features of `space` if they bound most pairs above `limit`, or None.

    A squared distance in some features is a lower bound on that in all. A sample gives the
    feature count at which the undecided pairs cost less than further features would.
    """
    n, n_features = space.n, space.n_features
    is_large = n >= _MIN_POINTS_FOR_LEADING and n_features >= 8 * _FEATURE_GROUPS
    if space.is_sparse or limit == np.inf or not is_large:
        return None
    sample = space.X[distance_bounds.sample_indices(n, _SAMPLE_SIZE)]
    ends = np.arange(_FEATURE_GROUPS + 1) * n_features // _FEATURE_GROUPS
    sq_distances, near_counts = np.zeros((_SAMPLE_SIZE, _SAMPLE_SIZE)), []
    for start, stop in itertools.pairwise(ends):
        part = replace(space, rows=as_read_only(sample[:, start:stop].copy()))
        sq_distances += part.compute_cross(part.X, workers)
        near_counts.append(np.count_nonzero(sq_distances < limit, axis=1))
    undecided = (np.array(near_counts) - near_counts[-1]) / _SAMPLE_SIZE
    # An undecided pair is computed exactly, and a row with too many is rescanned in all features.
    overheads = _EXACT_COST * undecided + _RESCAN_COST * np.minimum(1, undecided * n / N_RETAINED)
    costs = ends[1:] / n_features + overheads.mean(axis=1)
    if costs.min() > 0.9:
        return None
    return replace(space, rows=as_read_only(space.X[:, : ends[1 + costs.argmin()]].copy()))
