"""Assignment for embeddings, whose distances are too concentrated for Elkan's bounds to skip many.

Rows are quantized, and each has Hamerly's two bounds: an upper one on the distance to its center,
and a lower one on the distance to any other. In each step the centers that moved farthest are
checked separately, so that their drift does not loosen every row's lower bound.
"""

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.centroids.quantized_hamerly import (
    ROUNDING_FACTOR,
    CenterDrift,
    RowBounds,
    relabel_rows,
)
from ..._kernels.jit import Array
from ..._kernels.neighbors.quantized import LANES, ROW_BATCH, QuantizedRows
from ...neighbors.scalar_quantizer import QuantizedIndex, ScalarQuantizer, allocate_bounds
from ...neighbors.tile_quantizer import label_by_tiles
from .base import Assigner
from .elkan import ElkanAssigner
from .stateless import StatelessAssigner

_PROBE_COUNT = 48
_MIN_ROWS_PER_CENTER = 32  # with fewer, the rows that share Elkan's bounds are dissimilar
_NEAR_FACTOR = 1.5  # times the squared distance to the nearest center
_MIN_NEAR_FRACTION = 0.05  # of the centers. With fewer near a row, Elkan's bounds are faster


class QuantizedAssigner(Assigner[DenseDataset]):
    """Falls back to another assigner if the data quantizes badly or suits Elkan's bounds."""

    def __init__(self, data: DenseDataset, is_short_run: bool) -> None:
        super().__init__(data)
        self._is_short_run, self._n_steps = is_short_run, 0
        self._upper, self._lower = np.zeros((2, data.n))  # in scaled units
        self._quantizer = ScalarQuantizer.fit(data.sample_rows(128), data.has_missing)
        self._rows: QuantizedRows | None = None
        self._fallback: Assigner | None = None

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        if self._fallback is None and not self._try_assign(centers, sq_shifts):
            data, self._rows = self.data, None
            if self._is_short_run:
                self._fallback = StatelessAssigner(data, label_by_tiles)
            else:
                self._fallback = ElkanAssigner(data, len(centers))
            self._fallback.labels = self.labels
        if self._fallback is not None:
            self._fallback.assign(centers, sq_shifts)

    def _try_assign(self, centers: Array, sq_shifts: Array | None) -> bool:
        data = self.data
        points = centers.astype(np.float32) if is_exact_in_float32(centers) else centers
        index = QuantizedIndex.from_points(points, self._quantizer, data.workers)
        self._n_steps += 1
        if index is None or (self._n_steps <= 2 and not index.has_tight_bounds()):
            return False
        if self._is_short_run and sq_shifts is None:  # possibly the only step, so copy nothing
            if result := index.query(data.for_kernels, None, data.workers):
                self.labels[:], self._lower[:] = result[0][:, 0], 0
            return result is not None
        self._rows = rows = self._rows or index.quantizer.quantize(data.for_kernels, data.workers)
        if rows is None:
            return False
        if sq_shifts is None:
            self.labels[:], self._lower[:], sq_shifts = 0, 0, np.zeros(len(centers))
        elif self._n_steps <= 2 and not self._is_short_run and _has_contrast(index, rows):
            return False
        self._relabel_rows(index, rows, sq_shifts)
        return True

    def _relabel_rows(self, index: QuantizedIndex, rows: QuantizedRows, sq_shifts: Array) -> None:
        data, upper, lower, scale = self.data, self._upper, self._lower, index.quantizer.scale
        distances = np.sqrt(sq_shifts) * (scale * ROUNDING_FACTOR)
        order, stride = np.argsort(-distances, kind="stable"), 1 + data.n // 1024
        margins = lower[::stride] - upper[::stride] - distances[self.labels[::stride]]
        n_fast, n_comparisons = _count_fast_centers(distances[order], margins)
        columns = np.full(len(order), -1, np.int32)
        columns[order[:n_fast]] = np.arange(n_fast)
        fast = index.quantizer.pack(QuantizedRows(*(part[order[:n_fast]] for part in index.rows)))
        drift = CenterDrift(distances, distances[order[n_fast]], fast, columns)
        centers, bounds = (index.packed, index.points, scale), RowBounds(self.labels, upper, lower)

        def relabel_range(start: int, stop: int) -> None:
            sq_bounds = allocate_bounds(ROW_BATCH, fast), allocate_bounds(ROW_BATCH, index.packed)
            outputs = np.empty(ROW_BATCH, np.int32), np.empty((ROW_BATCH, 2))
            buffers = np.empty(stop - start, np.intp), *sq_bounds, *outputs
            relabel_rows(start, stop, data.for_kernels, rows, centers, drift, bounds, buffers)

        data.workers.parallel_for(relabel_range, data.n, 3 + n_comparisons * index.cost_per_pair)


def is_exact_in_float32(centers: Array) -> bool:
    """Return True if `centers` is exact in float32, which is faster to read."""
    with np.errstate(over="ignore"):
        return bool((centers == centers.astype(np.float32)).all())


def _has_contrast(index: QuantizedIndex, rows: QuantizedRows) -> bool:
    """Return True if most centers are much farther from a typical row than its nearest."""
    if len(rows.codes) < _MIN_ROWS_PER_CENTER * len(index.points):
        return False
    probes = np.arange(0, len(rows.codes), -(-len(rows.codes) // _PROBE_COUNT))
    bounds = index.compute_bounds(rows, probes)
    second = np.partition(bounds, 1, axis=1)[:, 1:2]  # the nearest may be the row itself
    return bool((bounds <= _NEAR_FACTOR * second).mean() < _MIN_NEAR_FRACTION)


def _count_fast_centers(descending_drift: Array, margins: Array) -> tuple[int, float]:
    """Return the best number of centers to check separately, and the comparisons per row.

    A row whose margin exceeds the drift of the rest is compared with those, and any other with all.
    """
    counts = np.arange(0, len(descending_drift) * 0.7, LANES).astype(np.intp)
    stale_counts = np.sort(margins).searchsorted(descending_drift[counts], "right")
    stale_costs = stale_counts * (len(descending_drift) + LANES)
    costs = stale_costs + (len(margins) - stale_counts) * counts * 1.2
    return int(counts[costs.argmin()]), costs.min() / len(margins)
