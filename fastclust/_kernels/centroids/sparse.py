"""Assignment and normalization of sparse rows, bitwise equal to those of the same dense rows.

The dense squared distance adds feature `j` to lane `j % 8`, and the last `n_features % 8` features
to the sum of the lanes. A zero term changes no sum, so the same order can be followed over the
stored entries alone.
"""

import math

import numpy as np

from ..distances.sparse import (
    LANES,
    Csr,
    SplitCsr,
    TransposedCenters,
    compute_center_sq_distance,
    estimate_row,
    get_row_entries,
)
from ..jit import Array, inline, kernel
from ..simd import bits, lane_min, lane_sum, load, lowest_bit, minimum, muladd, splat, store

TIED = -1  # the label of a row whose nearest center only `refine_sq_distances` can determine
TERM_COUNT = 16  # the length of the buffer `terms`: 8 lanes, then the remaining features


@inline
def _add_term(terms: Array, feature: int, feature_count: int, term: float) -> None:
    terms[(feature & 7) + 8 * (feature >= feature_count & -8)] += term


@inline
def _sum_terms(terms: Array) -> float:
    """Return the sum of `terms`, and reset them to zero."""
    total = lane_sum(load(terms, 0, 8))
    for term in terms[8:]:
        total += term
    terms[:] = 0
    return total


@kernel
def normalize_entries(start: int, stop: int, X: Csr, terms: Array, out: Array) -> None:
    """Scale rows to unit L2 norm, with the rounding of the dense kernel. A zero row gives NaN."""
    for i in range(start, stop):
        entries, magnitude = range(X.indptr[i], X.indptr[i + 1]), 0.0
        for entry in entries:
            magnitude = max(magnitude, abs(X.data[entry]))
        scale = math.ldexp(1.0, min(-math.frexp(magnitude)[1], 1000))
        for entry in entries:
            _add_term(terms, X.indices[entry], X.shape[1], (X.data[entry] * scale) ** 2)
        norm = np.sqrt(_sum_terms(terms))
        for entry in entries:
            out[entry] = X.data[entry] * scale / norm


@kernel
def refine_sq_distances(
    start: int, stop: int, X: Csr, centers: Csr, thresholds: Array, terms: Array, estimates: Array
) -> None:
    """Replace each of `estimates[i]` that is at most `thresholds[i]` by the exact value."""
    feature_count = X.shape[1]
    for i in range(start, stop):
        for c in range(centers.shape[0]):
            if estimates[i, c] > thresholds[i]:
                continue
            a, a_stop = X.indptr[i], X.indptr[i + 1]
            b, b_stop = centers.indptr[c], centers.indptr[c + 1]
            while a < a_stop or b < b_stop:
                a_feature = X.indices[a] if a < a_stop else feature_count
                b_feature = centers.indices[b] if b < b_stop else feature_count
                difference = 0.0
                if a_feature <= b_feature:
                    difference, a = X.data[a], a + 1
                if b_feature <= a_feature:
                    difference, b = difference - centers.data[b], b + 1
                _add_term(terms, min(a_feature, b_feature), feature_count, difference * difference)
            estimates[i, c] = _sum_terms(terms)


@kernel
def label_rows(
    start: int,
    stop: int,
    X: SplitCsr,
    centers: Array,
    columns: TransposedCenters,
    labels: Array,
    estimates: Array,
    dense: Array,
    tolerance: float,
) -> None:
    """Label each row with its nearest center, or `TIED` if two are within relative `tolerance`."""
    for i in range(start, stop):
        sq_norm = estimate_row(X, i, columns, estimates)
        n_terms = len(get_row_entries(X, i)[0]) + 8
        sum_roundoff = (len(dense) + 64) * 2.0**-54
        roundoff = n_terms * 2.0**-23 + sum_roundoff  # the products are float32
        underflow = n_terms * 2.0**-90 / columns.scale**2
        upper_bounds = splat(np.inf, LANES)
        for first in range(0, len(estimates), LANES):
            q = load(estimates, first, LANES)
            error = (load(columns.sq_norms, first, LANES) + sq_norm) * roundoff + underflow
            error = muladd(q, sum_roundoff, error)
            upper_bounds = minimum(q + error, upper_bounds)
            store(estimates, first, q - error)  # NaN in the padding, so never a candidate
        threshold, n_close = lane_min(upper_bounds), 0
        for first in range(0, len(estimates), LANES):
            close_mask = bits(load(estimates, first, LANES) <= threshold)
            n_close += (close_mask != 0) + (close_mask & (close_mask - 1) != 0)
        best = second = np.inf
        for first in range(0, len(estimates), LANES):
            candidate_mask = bits(load(estimates, first, LANES) <= threshold)
            while candidate_mask:
                c = first + lowest_bit(candidate_mask)
                candidate_mask &= candidate_mask - 1
                squared = 0.0
                if n_close > 1:
                    squared = compute_center_sq_distance(
                        X, i, centers[c], columns.sq_norms[c], dense
                    )
                second = min(second, max(best, squared))
                if squared < best:
                    labels[i], best = c, squared
        if second <= best * (1 + tolerance):
            labels[i] = TIED
