"""Distances from sparse rows to dense centers.

They are computed from dot products, which suffer cancellation if one feature has a large
magnitude, such as a column of years. So a few such features are stored separately as a dense
array, and their differences are computed directly.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from ..simd import convert, load, muladd, splat, sqrt, store, store_within
from .euclidean import compute_sq_distance

LANES = 32
CANCELLATION_RATIO = 1e-3  # a result below this fraction of its terms has lost too many digits


class Csr(NamedTuple):
    """A CSR matrix with sorted column indices."""

    data: Array  # float64
    indices: Array
    indptr: Array
    shape: tuple[int, int]


class SplitCsr(NamedTuple):
    sparse_part: Csr  # with zeros in the large-magnitude features
    large_features: Array  # their indices
    large_values: Array  # (rows, large features)


class TransposedCenters(NamedTuple):
    """Centers, padded to a multiple of `LANES` with zero vectors whose `sq_norms` are infinite."""

    transposed: Array  # times `scale`, with zeros in the large features; float32 for estimates
    sq_norms: Array  # excluding the large features
    large_values: Array  # (large features, centers)
    scale: float


@inline
def get_row_entries(X: SplitCsr, i: int) -> tuple[Array, Array]:
    """Return the values and column indices of row `i`."""
    start, stop = X.sparse_part.indptr[i], X.sparse_part.indptr[i + 1]
    return X.sparse_part.data[start:stop], X.sparse_part.indices[start:stop]


@inline
def compute_center_sq_distance(
    X: SplitCsr, i: int, center: Array, sq_norm: float, scratch: Array
) -> float:
    """Return the squared distance from row `i` to `center`.

    `sq_norm` is the center's squared norm over the features in `X.sparse_part`.
    `scratch` is a dense row that is zero outside `X.large_features`, on entry and on return.
    """
    values, columns = get_row_entries(X, i)
    if len(center) > 8 * len(values) + 256:
        nonzero_sum = covered_sq_norm = 0.0
        for k, column in enumerate(columns):
            if values[k]:
                nonzero_sum += (values[k] - center[column]) ** 2
                covered_sq_norm += center[column] ** 2
        for k, column in enumerate(X.large_features):
            nonzero_sum += (X.large_values[i, k] - center[column]) ** 2
        total = nonzero_sum + max(0.0, sq_norm - covered_sq_norm)
        if total > CANCELLATION_RATIO * sq_norm:
            return total
    for k, column in enumerate(columns):
        scratch[column] = values[k]
    for k, column in enumerate(X.large_features):
        scratch[column] = X.large_values[i, k]
    total = compute_sq_distance(scratch, center)
    for column in columns:
        scratch[column] = 0
    return total


@kernel
def fill_assigned_sq_distances(
    start: int,
    stop: int,
    X: SplitCsr,
    centers: Array,
    sq_norms: Array,
    labels: Array,
    scratch: Array,
    out: Array,
) -> None:
    for i in range(start, stop):
        out[i] = compute_center_sq_distance(X, i, centers[labels[i]], sq_norms[labels[i]], scratch)


@inline
def estimate_row(X: SplitCsr, i: int, centers: TransposedCenters, out: Array) -> float:
    """Estimate the squared distances of row `i` by dot products, and return its squared norm."""
    values, indices = get_row_entries(X, i)
    sq_norm = 0.0
    for value in values:
        sq_norm += value * value
    for first in range(0, len(out), LANES):
        scaled = splat(centers.transposed.dtype.type(0), LANES)
        for k, column in enumerate(indices):
            coordinates = load(centers.transposed, (np.uint32(column), first), LANES)
            scaled = muladd(coordinates, values[k] * centers.scale, scaled)
        dots = convert(scaled, np.float64) * (1 / centers.scale**2)
        sq_distances = load(centers.sq_norms, first, LANES) + sq_norm - 2 * dots
        for k, value in enumerate(X.large_values[i]):
            differences = load(centers.large_values, (k, first), LANES) - value
            sq_distances = muladd(differences, differences, sq_distances)
        store(out, first, sq_distances)
    return sq_norm


@kernel
def estimate_rows(
    start: int, stop: int, X: SplitCsr, centers: TransposedCenters, out: Array
) -> None:
    for i in range(start, stop):
        estimate_row(X, i, centers, out[i])


@kernel
def fill_center_distances(
    start: int,
    stop: int,
    X: SplitCsr,
    centers: Array,
    transposed: TransposedCenters,
    sq_distances: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Compute the distances to all `centers`. `transposed` holds them in float64."""
    for i in range(start, stop):
        sq_norm = estimate_row(X, i, transposed, sq_distances)
        for c in range(len(centers)):
            if sq_distances[c] < CANCELLATION_RATIO * (sq_norm + transposed.sq_norms[c]):
                sq_distances[c] = compute_center_sq_distance(
                    X, i, centers[c], transposed.sq_norms[c], scratch
                )
        for first in range(0, len(centers), LANES):
            store_within(out[i], first, sqrt(load(sq_distances, first, LANES)))


@kernel
def split_rows(
    start: int, stop: int, X: Csr, slots: Array, sparse_data: Array, large_values: Array
) -> None:
    """Copy `X.data` to `sparse_data`, moving features with `slots >= 0` to `large_values`.

    `large_values` must be initialized to zero.
    """
    for i in range(start, stop):
        for k in range(np.uint64(X.indptr[i]), np.uint64(X.indptr[i + 1])):
            slot, sparse_data[k] = slots[np.uint32(X.indices[k])], X.data[k]
            if slot >= 0:
                large_values[i, slot], sparse_data[k] = X.data[k], 0


@kernel
def transpose_centers(start: int, stop: int, centers: Array, out: TransposedCenters) -> None:
    for j in range(start, stop):
        row = out.transposed[j]
        for first in range(0, len(row), LANES):
            store(row, first, splat(row.dtype.type(0), LANES))
        for c in range(len(centers)):
            row[c] = centers[c, j] * out.scale
