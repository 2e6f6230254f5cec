"""Minimum-cost assignment under size limits: approximate dual variables, then shortest paths."""

import hashlib
import math

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.centroids import shortest_paths, transport
from ..._kernels.centroids.cluster_graph import build_cluster_graph
from ..._kernels.jit import Array
from ..._kernels.neighbors.distance_bounds import sample_indices
from ...neighbors.scalar_quantizer import should_quantize
from ..assign.base import Assigner
from .candidates import CandidateLists, estimate_small_value
from .coarsening import CoarseClusters, should_coarsen
from .dual import maximize_dual
from .limits import SizeLimits

_SUBSAMPLING_FACTOR = 4  # from one level to the next
_MIN_SAMPLE_ROWS_PER_CLUSTER = 3
_KERNEL_BUDGET = 30_000_000  # nanoseconds per call, since Ctrl-C waits for it
_MAX_DYNAMIC_RANGE = 2.0**28  # of prices and costs over a small cost, for 21 significant bits
_PRICE_TOLERANCE = 2.0**-36  # relative to the largest price or cost; above accumulated rounding


def _merge_close_prices(prices: Array, tolerance: float) -> Array:
    """Replace each run of prices at most `tolerance` apart by its median, or by 0 if it spans 0."""
    values = np.append(prices, 0)
    ordered = np.sort(values)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > tolerance)
    medians = ordered[(starts + np.append(starts[1:], len(values))) // 2]
    groups = ordered[starts].searchsorted(values, "right") - 1
    medians[groups[-1]] = 0
    return medians[groups[:-1]]


class ConstrainedAssigner(Assigner[DenseDataset]):
    """Computes the minimum-cost labels whose cluster sizes satisfy `limits`."""

    def __init__(
        self,
        data: DenseDataset,
        limits: SizeLimits,
        reduction: transport.CostReduction = transport.NO_REDUCTION,
    ) -> None:
        super().__init__(data)
        self._limits, self._lists = limits, CandidateLists(data, len(limits.min_sizes), reduction)
        self._prices: Array | None = None
        self._label_digests: set[bytes] = set()
        self.is_cycling = False  # the rounding of huge costs has led back to earlier labels

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        self._solve_approximately(centers, sq_shifts)
        prices = self._solve_exactly()
        if sq_shifts is not None:  # prices at the initial centers are a poor warm start
            self._prices = prices
        labels = self._refine_labels(centers, prices)
        if sq_shifts is None or self._has_lower_cost(centers, labels):
            self.labels[:] = labels
            if labels is not self._lists.assignment.labels:
                digest = hashlib.sha256(labels.data).digest()
                self.is_cycling = digest in self._label_digests
                self._label_digests.add(digest)

    def compute_prices(self, centers: Array) -> Array:
        """Return the optimal prices at `centers`, without updating `labels`."""
        self._solve_approximately(centers)
        return self._solve_exactly()

    def _refine_labels(self, centers: Array, prices: Array) -> Array:
        """Solve again, in reduced costs, while huge prices or costs round away the small costs.

        This is iterative refinement. A huge price is accurate even so: it becomes an offset, and it
        proves that its cluster's size is at a limit. Nearly equal prices get the same offset, so
        that it cancels exactly among their clusters.
        """
        solver, offsets, previous_magnitude = self, np.empty((0, len(centers))), np.inf
        data, costs = self.data, self._lists.assignment.costs
        while True:
            labels, reduced_costs, _ = solver._lists.assignment
            magnitude = max(solver._lists.max_price, np.abs(reduced_costs).max())
            is_accurate = magnitude <= _MAX_DYNAMIC_RANGE * estimate_small_value(costs)
            if is_accurate or magnitude > previous_magnitude / 2:
                return labels
            level = _merge_close_prices(prices, _PRICE_TOLERANCE * magnitude)
            offsets, sizes = np.vstack([offsets, level]), np.bincount(labels, None, len(centers))
            limits = SizeLimits(*(np.where(level, sizes, limit) for limit in solver._limits))
            solver = ConstrainedAssigner(data, limits, transport.CostReduction(offsets, labels))
            solver._prices = np.zeros(len(centers))
            prices, previous_magnitude = solver.compute_prices(centers), magnitude
            costs = data.apply_weights(
                data.compute_sq_distances(centers, solver._lists.assignment.labels)
            )

    def _solve_approximately(self, centers: Array, sq_shifts: Array | None = None) -> None:
        """Assign the rows at prices for which the total surplus is small."""
        if self._prices is None:
            self._lists.set_centers(centers, self._estimate_prices(centers), None)
        else:
            self._lists.set_centers(centers, self._prices, sq_shifts)
        maximize_dual(self._lists, self._limits)

    def _estimate_prices(self, centers: Array) -> Array:
        """Solve a subsample, since Newton's method converges slowly from 0 on skewed data.

        If the subsample has too few rows per cluster, nearby clusters are merged.
        """
        n, k, size = self.data.n, len(centers), self.data.n // _SUBSAMPLING_FACTOR
        # With many features, Newton's method converges sooner and shortest paths cost more.
        is_high_dimensional = should_quantize(*centers.shape)
        min_size = _MIN_SAMPLE_ROWS_PER_CLUSTER * k
        is_sample_small = size < min_size * (_SUBSAMPLING_FACTOR if is_high_dimensional else 1)
        if is_sample_small and not should_coarsen(self._limits, n, centers.shape[1]):
            return np.zeros(k)
        sample = self.data.take(np.sort(sample_indices(n, size)))
        limits, coarse = self._limits, None
        if is_sample_small:
            coarse = CoarseClusters.from_centers(sample, centers, limits, k // _SUBSAMPLING_FACTOR)
        sample_limits = (coarse.limits if coarse else limits).scale_to_sample(n, size)
        solver = ConstrainedAssigner(sample, sample_limits)
        solver._solve_approximately(coarse.centers if coarse else centers)
        prices = solver._lists.prices if is_high_dimensional else solver._solve_exactly()
        if coarse:
            labels = solver._lists.assignment.labels
            prices = coarse.interpolate_prices(centers, prices, sample, labels)
        return limits.normalize_prices(prices, n)

    def _solve_exactly(self) -> Array:
        """Move all surplus along shortest paths, and return the prices that certify optimality."""
        lists, (min_sizes, max_sizes), n = self._lists, self._limits, self.data.n
        quotas = self._limits.compute_quotas(lists.sizes, lists.prices)
        surplus = np.append(lists.sizes - quotas, quotas.sum() - n)
        prices = np.append(lists.prices, 0)
        network = shortest_paths.FlowNetwork(prices, surplus, quotas, min_sizes, max_sizes)
        graph = build_cluster_graph(lists.candidates, lists.assignment, lists.centers)
        state = graph, network, shortest_paths.allocate_dijkstra_workspace(len(prices))
        while surplus.any():
            shortest_paths.move_surplus(self.data.for_kernels, *state, _KERNEL_BUDGET)
        lists.max_price = max(lists.max_price, np.abs(prices).max())
        # These prices already equal the pool's, up to rounding.
        prices[:-1][(min_sizes < quotas) & (quotas < max_sizes)] = prices[-1]
        return self._limits.normalize_prices(prices[:-1], n)

    def _has_lower_cost(self, centers: Array, labels: Array) -> bool:
        """Compare `labels` with `self.labels`, so that tied rows are not exchanged forever."""
        changed = np.flatnonzero(labels != self.labels)
        if not len(changed):
            return False
        subset = self.data.take(changed)
        new = subset.apply_weights(subset.compute_sq_distances(centers, labels[changed]))
        old = subset.apply_weights(subset.compute_sq_distances(centers, self.labels[changed]))
        # An exact sum, since the costs of fill values would round away the gain of the other rows.
        gain = math.fsum(np.append(old, -new).tolist())
        if labels is not self._lists.assignment.labels:
            gain = abs(gain)  # refined labels are optimal; a loss is the rounding of a huge cost
        return gain > 2.0**-48 * len(old) * float(old.min())
