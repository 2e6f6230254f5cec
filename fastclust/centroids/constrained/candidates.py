"""Each row's few best centers, maintained as the centers and prices change."""

import numpy as np

from ..._data.dense import DenseDataset
from ..._data.matrix import as_read_only
from ..._kernels.centroids import transport
from ..._kernels.distances import pairwise
from ..._kernels.jit import Array
from ..._kernels.neighbors.distance_bounds import sample_indices
from ..._kernels.neighbors.quantized import LANES, ROW_BATCH, QuantizedRows, fill_lower_bounds
from ...neighbors.scalar_quantizer import (
    QuantizedIndex,
    ScalarQuantizer,
    allocate_bounds,
    should_quantize,
)
from ..assign.quantized import is_exact_in_float32

_N_CANDIDATES = 6
_TILE_SIZE = 2**17  # distances per thread, which stay in the L2 cache
_MIN_MARGIN = 1 / 8  # of `spread`. Rows with less would soon need rebuilding one at a time
_DRIFT_ROUNDING = 1 + 2.0**-20  # above the relative error of a drift
_OUTLIER_RATIO = 2.0**24


def estimate_small_value(values: Array) -> float:
    """Return the 5th percentile of the positive `values`, or infinity if there are none."""
    positive = values[values > 0]
    index = len(positive) // 20
    return float(np.partition(positive, index)[index]) if len(positive) else np.inf


def hash_rows(data: DenseDataset) -> Array:
    """Hash each row's cost at an arbitrary point."""
    point = np.average(data.sample_rows(16), axis=0, weights=np.sqrt(np.arange(2, 18)))[None]
    costs = data.apply_weights(data.compute_sq_distances(point, np.zeros(data.n, np.int32)))
    return costs.view(np.int64) % (2**31 - 1)


class CandidateLists:
    """Maintains `candidates`, and assigns each row to the center that minimizes cost + price.

    It uses quantized lower bounds where they are faster, and otherwise exact distances.
    With `masses`, whose mean is 1, a row counts as that many rows in sizes and in the total cost.
    """

    def __init__(
        self,
        data: DenseDataset,
        k: int,
        reduction: transport.CostReduction,
        masses: Array | None = None,
    ) -> None:
        self.masses = masses
        self._data, n, shape = data, data.n, (data.n, min(k, _N_CANDIDATES))
        weights = np.ones(n) if data.weights is None else np.array(data.weights, float)
        buffers = np.empty(shape, np.int32), np.empty(shape), np.empty(n)
        self.candidates = transport.CandidateCenters(*buffers, weights, hash_rows(data), reduction)
        self.assignment = transport.PricedAssignment(np.empty(n, np.int32), *np.empty((2, n)))
        self.prices = np.zeros(k)
        self.spread = 0.0  # the price change that invalidates a typical row's candidates
        self.max_price = 0.0  # since the last full rebuild: it bounds the lower bounds' rounding
        self._all_centers, self._sample = np.arange(k), sample_indices(n, 512)
        self._is_reduced = len(reduction.offsets) > 0
        is_quantized = not self._is_reduced and should_quantize(k, data.n_features)
        quantizer = ScalarQuantizer.fit(data.sample_rows(128)) if is_quantized else None
        self._quantized = quantizer.quantize(data.for_kernels, data.workers) if quantizer else None
        self._quantizer = quantizer if self._quantized else None

    def set_centers(self, centers: Array, prices: Array, sq_shifts: Array | None) -> None:
        """Replace the centers. `sq_shifts` are their squared displacements, if known."""
        is_float32 = self._data.X.dtype != np.float64 and is_exact_in_float32(centers)
        self.centers = centers.astype(np.float32) if is_float32 else centers
        index = QuantizedIndex.from_points(self.centers, self._quantizer, self._data.workers)
        self._index = index if index and index.has_tight_bounds() else None
        if self._index and sq_shifts is not None:
            self.set_prices(prices, np.sqrt(sq_shifts) * _DRIFT_ROUNDING)
        else:
            self._rebuild_all(prices)

    def set_prices(self, prices: Array, drift: Array | None = None) -> None:
        """Decrease the lower bounds by the worst-case change, and rebuild rows with small margins.

        The centers that changed most are rescanned, so that they do not loosen every bound.
        """
        data, lower_bounds, drops = self._data, self.candidates.lower_bounds, self.prices - prices
        shifts = np.zeros(len(prices)) if drift is None else drift
        rescanned, bounded, relative_cost = self._partition_centers(drops, shifts)
        if relative_cost > 0.8:
            self._rebuild_all(prices)
            return
        if drift is not None:
            lower_bounds -= drift[bounded].max() * self._compute_slopes(slice(None))
            state = data.for_kernels, self.centers, self.candidates
            cost = _N_CANDIDATES * data.row_cost
            data.workers.parallel_for(transport.fill_candidate_costs, data.n, cost, *state)
        lower_bounds -= drops[bounded].max()
        self.prices, self.max_price = prices, max(self.max_price, np.abs(prices).max())
        self.sizes = self._assign_rows(prices, self.assignment)
        if len(rescanned):
            is_stale = self._compute_margins(slice(None)) < _MIN_MARGIN * self.spread
            self._scan_centers(np.flatnonzero(~is_stale), rescanned)
            lower_bounds[is_stale] = -np.inf
        is_stale = self._compute_margins(slice(None)) < _MIN_MARGIN * self.spread
        self._scan_centers(np.flatnonzero(is_stale), self._all_centers)
        self.sizes = self._assign_rows(prices, self.assignment)

    def assign_to_candidates(self, prices: Array) -> tuple[transport.PricedAssignment, Array]:
        """Return the assignment and sizes at trial `prices`, without updating the candidates."""
        trial = transport.PricedAssignment(*map(np.empty_like, self.assignment))
        return trial, self._assign_rows(prices, trial)

    def _rebuild_all(self, prices: Array) -> None:
        self.prices, self.max_price = prices, np.abs(prices).max()
        self._scan_centers(np.arange(self._data.n), self._all_centers)
        self.sizes = self._assign_rows(prices, self.assignment)
        center_indices, costs, *_ = self.candidates
        priced = costs[self._sample] + prices[center_indices[self._sample]]
        excess = priced - priced.min(axis=1, keepdims=True)
        limit = _OUTLIER_RATIO * estimate_small_value(excess)  # excludes fill values
        self.spread = excess.max(axis=1, where=excess <= limit, initial=0).mean()

    def _compute_margins(self, rows: Array | slice) -> Array:
        labels, costs, _ = self.assignment
        return self.candidates.lower_bounds[rows] - costs[rows] - self.prices[labels[rows]]

    def _compute_slopes(self, rows: Array | slice) -> Array:
        """Return the maximum decrease in the lower bounds of `rows` per unit of center drift."""
        costs = (self.candidates.lower_bounds[rows] - self.prices.min()).clip(0)
        return 2 * np.sqrt(costs * self.candidates.weights[rows])

    def _partition_centers(self, drops: Array, drift: Array) -> tuple[Array, Array, float]:
        """Return the centers to rescan, the others, and the cost relative to a full rebuild."""
        margins = self._compute_margins(self._sample) - _MIN_MARGIN * self.spread
        if not self._index:
            return self._all_centers[:0], self._all_centers, (margins < drops.max()).mean()
        slopes, k = self._compute_slopes(self._sample), len(drops)
        order = np.argsort(-drops - np.median(slopes) * drift, kind="stable")
        counts = np.arange(0, 0.7 * k, LANES * (1 + k // 1024)).astype(np.intp)
        max_drop = np.maximum.accumulate(drops[order[::-1]])[k - 1 - counts]
        max_drift = np.maximum.accumulate(drift[order[::-1]])[k - 1 - counts]
        stale = (margins[:, None] < max_drop + slopes[:, None] * max_drift).mean(axis=0)
        relative_costs = stale + (1 - stale) * np.where(counts, 1.2 * counts + LANES, 0) / k
        count = counts[relative_costs.argmin()]
        return order[:count], order[count:], relative_costs.min()

    def _assign_rows(self, prices: Array, out: transport.PricedAssignment) -> Array:
        """Assign each row to its best candidate, and return the cluster sizes."""
        state, data = (self.candidates, prices, out), self._data

        def assign_range(start: int, stop: int) -> Array:
            sizes = np.zeros(len(self.prices), np.int64)
            transport.assign_to_candidates(start, stop, *state, sizes)
            return sizes

        sizes = np.sum(data.workers.parallel_for(assign_range, data.n, 12), axis=0)
        return sizes if self.masses is None else np.bincount(out.labels, self.masses, len(prices))

    def _scan_centers(self, row_indices: Array, center_indices: Array) -> None:
        """Update the candidates of these rows from their distances to these centers."""
        data, centers, index, quantized = self._data, self.centers, self._index, self._quantized
        step = ROW_BATCH * max(1, _TILE_SIZE // max(centers.shape) // ROW_BATCH)
        if index and quantized:
            selected = QuantizedRows(*(part[center_indices] for part in index.rows))
            packed = index.quantizer.pack(selected)
            exact, scale = centers, index.quantizer.scale**-2
            cost = data.row_cost + len(center_indices) * index.quantizer.estimate_pair_cost()

            def compute_block(batch: Array) -> Array:
                bounds = allocate_bounds(len(batch), packed)
                fill_lower_bounds(0, len(packed.codes), quantized, batch, packed, bounds)
                return bounds

        else:
            tiles, metric = pairwise.pack_rows(centers), pairwise.EuclideanDistance(False, 1.0)
            exact, scale, cost = centers[:0], 1.0, len(centers) + 0.1 * centers.size

            def compute_block(batch: Array) -> Array:
                rows, out = as_read_only(data.get_rows(batch)), np.empty((len(batch), len(centers)))
                pairwise.fill_cross(0, len(tiles), metric, rows, tiles, out)
                if self._is_reduced:
                    transport.reduce_cost_rows(batch, self.candidates, out)
                return out

        def scan_range(start: int, stop: int) -> None:
            subset = transport.make_center_subset(center_indices, self.prices, exact, scale)
            state = subset, self.prices, self.candidates
            for first in range(start, stop, step):
                batch = row_indices[first : min(first + step, stop)]
                transport.update_candidates(data.for_kernels, batch, compute_block(batch), *state)

        data.workers.parallel_for(scan_range, len(row_indices), 100 + cost)
