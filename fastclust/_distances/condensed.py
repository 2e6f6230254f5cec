"""Condensed matrices: the distances above the diagonal, row by row."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.matrix import as_read_only
from .._data.rescaling import Units
from .._kernels.distances import pairwise
from .._kernels.jit import Array


def is_negative(minimum: float, maximum: float, rtol: float = 1e-6) -> bool:
    """Return True if `minimum` is negative beyond rounding, which can take 1 - r just below 0."""
    return bool(minimum < -max(rtol * maximum, 1e-15))


class CondensedDistances(NamedTuple):
    """A `DistanceSource` of precomputed distances."""

    values: Array
    n: int
    max_magnitude: float
    units: Units = Units()
    minimum: float = 0.0  # the smallest value, or 0 if none is negative

    @property
    def has_negatives(self) -> bool:
        return is_negative(self.minimum, self.max_magnitude)

    @property
    def space(self) -> None:
        """None, since precomputed distances have no rows."""

    @property
    def condensed_nbytes(self) -> int:
        return 0

    def check_euclidean(self, operation: str) -> None:
        if self.has_negatives:
            raise ValueError(
                f"X has a negative distance ({self.minimum} at position {self.values.argmin()}), "
                f"but {operation} requires Euclidean ones. Use average or complete linkage."
            )

    def clip_rounding(self, heights: Array) -> None:
        """Clip `heights` at 0 in place, if the distances are negative only by rounding error."""
        if self.minimum < 0 and not self.has_negatives:
            np.maximum(heights, 0, out=heights)

    def to_condensed(self, workers: ThreadExecutor) -> CondensedDistances:
        return self

    def compute_paired(self, pairs: Array, workers: ThreadExecutor) -> Array:
        low, high = pairs.min(axis=-1), pairs.max(axis=-1)
        return self.values[low * (2 * self.n - low - 3) // 2 + high - 1]

    def make_distance_function(
        self, columns: Array, workers: ThreadExecutor
    ) -> Callable[[Array], Array]:
        return lambda rows: self.compute_paired(
            np.stack(np.broadcast_arrays(rows[:, None], columns), axis=-1), workers
        )


def count_condensed_rows(length: int) -> int | None:
    """Return the n >= 2 rows that have `length` pairs, or None if no n does."""
    n = (1 + math.isqrt(1 + 8 * length)) // 2
    return n if n >= 2 and n * (n - 1) // 2 == length else None


def scan_condensed(values: Array, name: str, workers: ThreadExecutor) -> CondensedDistances:
    """Check the length of `values` and find their range, which is infinite if any is not finite."""
    if (n := count_condensed_rows(len(values))) is None:
        raise ValueError(
            f"{name} is 1-D, so it must hold the n(n-1)/2 distances among n >= 2 rows, but no n "
            f"gives {len(values):,}. For rows with one feature, use {name}.reshape(-1, 1)."
        )
    values = as_read_only(np.require(values, np.float64, ["C", "A"]))
    ranges = workers.parallel_for(pairwise.compute_distance_range, len(values), 0.5, values)
    minima, maxima = zip(*ranges, strict=True)
    return CondensedDistances(values, n, max(*maxima, -min(minima)), minimum=min(minima))


def check_finite_distances(distances: CondensedDistances, name: str) -> CondensedDistances:
    if distances.max_magnitude == math.inf:
        index = np.isfinite(distances.values).argmin()
        raise ValueError(
            f"{name} has NaN or infinity ({distances.values[index]} at position {index}). "
            "Distances must be finite."
        )
    return distances


def check_condensed(values: Array, name: str, workers: ThreadExecutor) -> CondensedDistances:
    return check_finite_distances(scan_condensed(values, name, workers), name)


def check_non_negative(distances: Array, minimum: float, maximum: float) -> None:
    if is_negative(minimum, maximum, max(1e-6, 100 * float(np.finfo(distances.dtype).eps))):
        position = ", ".join(map(str, np.unravel_index(distances.argmin(), distances.shape)))
        raise ValueError(
            f"X has a negative distance ({minimum:.6g} at position {position}). "
            "Distances must be 0 or more."
        )
