"""Validated limits on the total weight of each cluster."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.jit import Array
from .limits import SizeLimits

_RTOL = 2.0**-40  # so that three weights of 0.1 are within a limit of 0.3


def _as_limit(value: ArrayLike, name: str, n_clusters: int) -> Array:
    limit = np.asarray(value)
    if limit.shape not in ((), (n_clusters,)):
        raise ValueError(
            f"{name} has shape {limit.shape}. Give one total weight, or one for each of the "
            f"{n_clusters:,} clusters."
        )
    if limit.dtype.kind not in "iuf" or not np.all(limit >= 0):
        raise ValueError(f"{name} is {value!r}. Give non-negative totals of sample_weight.")
    return np.broadcast_to(limit.astype(float), n_clusters)


def _check_feasibility(lower: Array, upper: Array, weights: Array) -> None:
    """Raise ValueError if a necessary condition fails. The full problem is NP-complete."""
    total, k = weights.sum(), len(lower)
    mean = f"the mean per cluster is {total / k:,.10g}"
    if lower.sum() > total:
        raise ValueError(
            f"weight_min needs a total of {lower.sum():,.10g}, but sample_weight sums to "
            f"{total:,.10g}. Lower weight_min: {mean}."
        )
    if upper.sum() < total:
        raise ValueError(
            f"weight_max allows a total of only {upper.sum():,.10g}, but sample_weight sums to "
            f"{total:,.10g}. Raise weight_max: {mean}."
        )
    heaviest = f"Row {weights.argmax()} has the sample_weight {weights.max():,.10g}"
    remedy = "or divide the row's weight among copies of the row"
    if weights.max() > upper.max():
        raise ValueError(
            f"{heaviest}, but weight_max is at most {upper.max():,.10g}, and rows are not split. "
            f"Raise weight_max, {remedy}."
        )
    if (row_count := np.count_nonzero(weights)) < np.count_nonzero(lower):
        raise ValueError(
            f"weight_min is positive for {np.count_nonzero(lower):,} clusters, but only "
            f"{row_count:,} rows have a positive sample_weight. Use fewer clusters."
        )
    if np.minimum(weights, lower.max()).sum() < lower.sum():
        raise ValueError(
            f"{heaviest}, and rows are not split, so too little weight remains for the weight_min "
            f"of the other clusters. Lower weight_min, {remedy}."
        )


def _round_to_multiples(lower: Array, upper: Array, weights: Array) -> tuple[Array, Array]:
    """Tighten the limits to multiples of the greatest common divisor of integer `weights`."""
    total = weights.sum()
    if total > 1 / _RTOL or (weights != weights.round()).any():
        return lower, upper
    divisor = np.gcd.reduce(weights.astype(np.int64))
    lower, upper = np.ceil(lower / divisor) * divisor, upper // divisor * divisor
    if (lower > upper).any() or not lower.sum() <= total <= upper.sum():
        kind = "an integer" if divisor == 1 else f"a multiple of {divisor:,}"
        raise ValueError(
            f"Each sample_weight is {kind}, and so is each cluster's weight. No such values from "
            f"weight_min to weight_max sum to the total of {total:,.0f}. Widen the limits."
        )
    return lower * (1 - _RTOL), upper * (1 + _RTOL)


class WeightLimits(NamedTuple):
    """Finite bounds on each cluster's total weight, in the units of `sample_weight`."""

    min_weights: Array
    max_weights: Array

    @classmethod
    def from_arguments(
        cls,
        weight_min: ArrayLike | None,
        weight_max: ArrayLike | None,
        weights: Array | None,
        n_clusters: int,
    ) -> Self:
        if weights is None:
            raise ValueError(
                "weight_min and weight_max limit totals of sample_weight, which is None. Give "
                "sample_weight, or use size_min and size_max to limit the number of rows."
            )
        lower = _as_limit(0 if weight_min is None else weight_min, "weight_min", n_clusters)
        upper = _as_limit(np.inf if weight_max is None else weight_max, "weight_max", n_clusters)
        if (lower > upper).any():
            c = (lower > upper).argmax()
            raise ValueError(
                f"weight_min is {lower[c]:,.10g} for cluster {c}, above its weight_max of "
                f"{upper[c]:,.10g}. Lower weight_min, or raise weight_max."
            )
        weights = np.asarray(weights, float)
        lower, upper = lower * (1 - _RTOL), np.minimum(upper, weights.sum()) * (1 + _RTOL)
        _check_feasibility(lower, upper, weights)
        return cls(*_round_to_multiples(lower, upper, weights))

    def compute_violations(self, cluster_weights: Array) -> Array:
        lower, upper = self
        return np.maximum(lower - cluster_weights, cluster_weights - upper).clip(0)

    def to_size_limits(self, unit_weight: float) -> SizeLimits:
        """Return fractional limits on the number of rows of weight `unit_weight`."""
        return SizeLimits(self.min_weights / unit_weight, self.max_weights / unit_weight)
