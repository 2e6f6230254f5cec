"""Cholesky factors and their inverses. Unlike LAPACK's, they do not depend on a thread count."""

import numpy as np

from ..jit import Array, inline, kernel
from ..simd import lane_sum, load_padded, muladd, splat


@inline
def _compute_dot(x: Array, y: Array) -> float:
    total = splat(0.0, 8)
    for j in range(0, len(x), 8):
        total = muladd(load_padded(x, j, 8), load_padded(y, j, 8), total)
    return lane_sum(total)


@kernel
def factor_matrices(start: int, stop: int, matrices: Array, roots: Array, inverses: Array) -> None:
    """Fill the zeroed `roots` with lower factors, and `inverses` with their inverses.

    The last entry of a root is NaN if its matrix is not positive definite.
    """
    for c in range(start, stop):
        matrix, root, inverse = matrices[c], roots[c], inverses[c]
        for a in range(len(matrix)):
            for b in range(a):
                root[a, b] = (matrix[a, b] - _compute_dot(root[a, :b], root[b, :b])) / root[b, b]
            pivot = matrix[a, a] - _compute_dot(root[a, :a], root[a, :a])
            root[a, a] = np.sqrt(pivot) if pivot > 0 else np.nan
            row = inverse[a]
            row[a] = 1 / root[a, a]
            for b in range(a):
                factor, earlier = root[a, b] * row[a], inverse[b]
                for j in range(b + 1):
                    row[j] -= factor * earlier[j]
