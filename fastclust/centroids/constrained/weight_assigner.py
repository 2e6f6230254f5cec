"""Assignment under weight limits: approximate prices, the linear relaxation, rounding and repair.

Prices are per unit of weight, so a row's label minimizes its squared distance + price.
"""

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.centroids import transport
from ..._kernels.jit import Array
from ..assign.base import Assigner
from .assigner import ConstrainedAssigner
from .candidates import CandidateLists
from .dual import maximize_dual
from .limits import SizeLimits
from .relaxation import Relaxation, RowGroups
from .repair import pack_rows, repair_labels, select_movable_rows
from .weight_limits import WeightLimits

_SUBSAMPLING_FACTOR = 4
_HEAVY_ROW_RATIO = 2  # to the median weight
_INITIAL_PENALTY = 2.0**-10  # relative to a typical squared distance
_STRICT_PENALTY = 2.0**20  # likewise. Moves then rarely increase a violation


class WeightLimitedAssigner(Assigner[DenseDataset]):
    """Computes labels of nearly minimum cost whose total weights satisfy `limits`."""

    def __init__(self, data: DenseDataset, limits: WeightLimits) -> None:
        super().__init__(data)
        assert data.weights is not None
        self._limits = WeightLimits(*np.ldexp(limits, data.units.weight_exponent))
        self._weights, k = np.array(data.weights, float), len(limits.min_weights)
        self._max_split_weight = _HEAVY_ROW_RATIO * np.median(self._weights[self._weights > 0])
        self._groups = groups = RowGroups.from_rows(data.with_weights(None), self._weights)
        self._size_limits = self._limits.to_size_limits(groups.totals.mean())
        masses = groups.totals / groups.totals.mean()
        self._lists = CandidateLists(groups.data, k, transport.NO_REDUCTION, masses)
        self._prices: Array | None = None
        self.is_cycling = False  # the last assignment found no labels of lower cost

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        lists, is_first = self._lists, sq_shifts is None
        prices = self._estimate_prices(centers) if self._prices is None else self._prices
        lists.set_centers(centers, prices, sq_shifts)
        maximize_dual(lists, self._size_limits)
        relaxation = Relaxation(self._groups, lists, self._limits)
        relaxation.solve()
        prices = self._size_limits.normalize_prices(relaxation.get_prices(), self._groups.data.n)
        self._prices = None if is_first else prices  # the initial centers give a poor warm start
        labels = relaxation.round_to_labels(self._weights, self._max_split_weight)
        is_feasible = self._repair(centers, labels, relaxation.get_prices(), _INITIAL_PENALTY)
        if is_first:
            self.labels[:] = labels if is_feasible else self._find_feasible_labels(centers, labels)
            return
        if not is_feasible:
            labels = self.labels.copy()
            is_feasible = self._repair(centers, labels, prices, _STRICT_PENALTY)
        self.is_cycling = not (is_feasible and self._has_lower_cost(centers, labels))
        np.copyto(self.labels, labels, where=(self._weights == 0) | (not self.is_cycling))

    def _estimate_prices(self, centers: Array) -> Array:
        """Solve the problem of size limits on a systematic sample, drawn by weight."""
        groups, n = self._groups, self._groups.data.n
        size, cumulative = max(n // _SUBSAMPLING_FACTOR, len(centers)), groups.totals.cumsum()
        indices = cumulative.searchsorted((np.arange(size) + 0.5) * cumulative[-1] / size)
        lower, upper = (np.rint(limit.cumsum() * size / n) for limit in self._size_limits)
        min_sizes, max_sizes = (np.diff(x, prepend=0).astype(np.int64) for x in (lower, upper))
        limits = SizeLimits(min_sizes, np.maximum(min_sizes, max_sizes))
        prices = ConstrainedAssigner(groups.data.take(indices), limits).compute_prices(centers)
        return self._size_limits.normalize_prices(prices, n)

    def _compute_violation(self, labels: Array) -> float:
        totals = np.bincount(labels, self._weights, len(self._lists.prices))
        return self._limits.compute_violations(totals).sum()

    def _repair(self, centers: Array, labels: Array, prices: Array, penalty: float) -> bool:
        """Improve `labels` in place, and return True if they satisfy the limits."""
        lists, weights, indices = self._lists, self._weights, self._groups.indices
        own_labels, costs, exit_prices = lists.assignment
        margins = np.where(
            labels == own_labels[indices], (exit_prices - lists.prices[own_labels])[indices], 0
        )
        margins = np.where(weights > 0, margins, np.inf)
        rows = select_movable_rows(labels, margins, len(centers))
        sq_distances = self.data.take(rows).compute_ranking_squares(centers, len(centers))
        scale = lists.spread or costs.max() or 1.0
        repair_labels(labels, weights, self._limits, rows, sq_distances, prices, penalty * scale)
        return not self._compute_violation(labels)

    def _find_feasible_labels(self, centers: Array, infeasible_labels: Array) -> Array:
        """Repair a packing that ignores the distances, or raise ValueError."""
        labels = pack_rows(self._weights, self._limits)
        if self._repair(centers, labels, np.zeros(len(centers)), _STRICT_PENALTY):
            return labels
        violation = min(map(self._compute_violation, (labels, infeasible_labels)))
        amounts = self.data.units.to_original_weights(np.array([violation, self._weights.max()]))
        raise ValueError(
            "No labels were found that satisfy weight_min and weight_max without splitting a row: "
            f"the best miss the limits by a total of {amounts[0]:,.6g}, and the largest "
            f"sample_weight is {amounts[1]:,.10g}. Widen the limits, or divide the weights of "
            "heavy rows among copies of those rows."
        )

    def _has_lower_cost(self, centers: Array, labels: Array) -> bool:
        changed = np.flatnonzero(labels != self.labels)
        if not len(changed):
            return False
        subset = self.data.take(changed)
        new, old = (subset.compute_inertia(centers, x[changed]) for x in (labels, self.labels))
        return new < old * (1 - 2.0**-40)
