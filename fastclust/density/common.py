"""What DBSCAN and HDBSCAN share: distinct weighted points, and the base of their results."""

import math
import numbers
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._core.report import Report
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from ..neighbors.model import NeighborModel
from ..neighbors.points import Points


def as_positive(value: Any, name: str) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 < float(value) < math.inf):
        raise ValueError(f"{name} is {value!r}. Give a finite number above 0.")
    return float(value)


def round_weights(weights: Array) -> Array:
    """Round up to multiples of one power of two, so that any sum is exact in any order."""
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    if total == math.inf:
        raise ValueError("The sum of sample_weight overflows float64. Give smaller weights.")
    exponent = math.frexp(total)[1] - 51
    return np.ldexp(np.ceil(np.ldexp(weights, -exponent)), exponent)


class DistinctPoints(NamedTuple):
    """Equal rows as one point that has their total weight, in order of first occurrence."""

    points: Points
    weights: Array
    codes: Array  # the point of each row
    first_rows: Array  # the first row of each point

    @classmethod
    def from_points(cls, points: Points, weights: Array | None) -> Self:
        codes, first_rows = points.factorize()
        totals = np.bincount(codes, None if weights is None else round_weights(weights))
        distinct = points if len(first_rows) == points.n else points.take(first_rows)
        return cls(distinct, totals.astype(np.float64, copy=False), codes, first_rows)


def number_clusters(keys: Array) -> Array:
    """Number the non-negative `keys` from 0 in order of first occurrence, and the others -1."""
    labels, is_member = np.full(len(keys), -1, np.int32), keys >= 0
    if is_member.any():
        labels[is_member] = factorize_rows(keys[is_member].astype(np.int64))[0]
    return labels


def count_members(labels: Array, weights: Array | None = None) -> Array:
    """Return the number of rows in each cluster, or their total weight."""
    return np.bincount(labels + 1, weights)[1:]


class DensityResult(Report, NeighborModel):
    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    weights: NDArray[np.float64] | None

    @property
    def n_clusters(self) -> int:
        """The number of clusters, which does not count noise."""
        return len(self.sizes)

    def _get_columns(self) -> dict[str, Any]:
        columns = {"cluster": range(self.n_clusters), "rows": self.sizes}
        return columns if self.weights is None else columns | {"weight": self.weights}

    def _format_summary(self) -> list[str]:
        n_rows, noun = len(self.labels), "cluster" if self.n_clusters == 1 else "clusters"
        n_noise = n_rows - int(self.sizes.sum())
        return [
            f"{self.n_clusters:,} {noun}. Noise, labeled -1: {n_noise:,} of {n_rows:,} rows "
            f"({n_noise / n_rows:.1%})."
        ]
