"""What every linkage algorithm returns, and when it may stop."""

import math
from typing import NamedTuple

import numpy as np

from .._data.rescaling import Units
from .._kernels.data.factorize import factorize_rows
from .._kernels.hierarchy.linkage.merges import fill_linkage, propagate_roots
from .._kernels.jit import Array


class TooManyTies(Exception):
    """Breaking the ties as SciPy does would take longer than a matrix."""


class StopCriterion(NamedTuple):
    """Merging may end after `n_merges`, or before the first merge at `height` or above."""

    n_merges: int
    height: float = math.inf

    def is_partial(self, n: int) -> bool:
        """Return whether less than the full tree of `n` rows may be needed."""
        return self.n_merges < n - 1 or self.height < math.inf

    def count_merges(self, Z: Array) -> int:
        """Count the leading rows of the linkage matrix `Z` that come before this stop."""
        return int(np.append(Z[: self.n_merges, 2] >= self.height, True).argmax())

    def is_reached(self, latest: Array, units: Units) -> bool:
        """Return whether the `latest` merges, made in their final order, reach `height`."""
        if self.height == math.inf:
            return False
        return bool((units.to_original(latest[:, 2]) >= self.height).any())


def _argsort_stable(heights: Array) -> Array:
    """Sort stably. On large unsorted input, two vectorized sorts beat NumPy's stable one."""
    if len(heights) < 4000 or np.count_nonzero(np.diff(heights) < 0) < len(heights) / 50:
        return heights.argsort(kind="stable")
    order = heights.argsort()
    ranks = np.append(0, (np.diff(heights[order]) != 0).cumsum())
    return np.sort(ranks << 32 | order) & (2**32 - 1)


class Merges(NamedTuple):
    table: Array  # for each merge: a row from each of the two clusters, and the height
    units: Units  # of the heights

    def to_linkage(self, n: int, *, sort: bool, oriented: bool = False) -> Array:
        """Build the linkage matrix. Children are ascending or, if `oriented`, as in `table`."""
        heights = self.table[:, 2]
        order = _argsort_stable(heights) if sort else np.arange(len(heights))
        Z = np.empty((min(len(heights), n - 1), 4))
        fill_linkage(self.table, order, oriented, np.empty((2, n), np.intp), Z)
        return to_original_units(Z, self.units)


def to_original_units(Z: Array, units: Units) -> Array:
    if units.is_rescaled:
        with np.errstate(over="ignore"):
            Z[:, 2] = units.to_original(Z[:, 2])
        if np.isinf(Z[:, 2]).any():
            raise ValueError("The tree's heights are beyond the range of float64. Scale X down.")
    return Z


def find_roots(
    Z: Array, n: int, weights: Array | None = None, equal_weights: bool = False
) -> tuple[Array, Array]:
    """Return each row's root after the merges in `Z`, and its weight in the root's center."""
    roots, (fractions, node_weights) = np.arange(n + len(Z)), np.ones((2, n + len(Z)))
    node_weights[:n] = 1 if weights is None else weights
    propagate_roots(
        np.require(Z, requirements=["C", "W"]), node_weights, equal_weights, roots, fractions
    )
    return roots[:n], fractions[:n]


def reindex_merges(merges: Array, indices: Array) -> Array:
    """Replace each row index i in `merges` by `indices[i]`, in place, and return `merges`."""
    merges[:, :2] = indices[merges[:, :2].astype(np.intp)]
    return merges


class UniqueRows(NamedTuple):
    indices: Array
    weights: Array  # summed over duplicates
    duplicate_merges: Array  # which join each duplicate to its unique row, at height 0

    def expand_merges(self, merges: Array) -> Array:
        """Convert the `merges` of the unique rows to those of all rows."""
        return np.concatenate([self.duplicate_merges, reindex_merges(merges, self.indices)])


def find_unique_rows(X: Array, weights: Array | None, deduplicate: bool = True) -> UniqueRows:
    """Group the equal rows of `X`. Without `deduplicate`, every row counts as unique."""
    if not deduplicate:
        weights = np.ones(X.shape[0]) if weights is None else weights.astype(float)
        return UniqueRows(np.arange(X.shape[0]), weights, np.empty((0, 3)))
    inverse, indices = factorize_rows(X)
    duplicates = np.delete(np.arange(len(X)), indices)
    merges = np.column_stack([indices[inverse[duplicates]], duplicates, np.zeros(len(duplicates))])
    return UniqueRows(indices, np.bincount(inverse, weights).astype(np.float64), merges)
