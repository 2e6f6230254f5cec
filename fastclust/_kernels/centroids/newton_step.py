"""The Newton step on cluster prices: the density of rows at each boundary, and a linear solver."""

import numpy as np

from ..jit import Array, kernel
from .transport import CandidateCenters


@kernel
def accumulate_boundaries(
    stride: int,
    candidates: CandidateCenters,
    labels: Array,
    prices: Array,
    pairs: Array,
    totals: Array,
) -> None:
    """Count rows by their two best clusters, and sum the differences in cost + price between them.

    `pairs` is a hash table whose length is a power of two, with -1 in empty slots.
    """
    mask = len(pairs) - 1
    for i in range(0, len(labels), stride):
        own_cost, second, second_cost = 0.0, 0, np.inf
        for rank, c in enumerate(candidates.centers[i]):
            value = candidates.costs[i, rank] + prices[c]
            own_cost, value = (value, np.inf) if c == labels[i] else (own_cost, value)
            second, second_cost = c if value < second_cost else second, min(value, second_cost)
        pair = min(labels[i], second) * len(prices) + max(labels[i], second)
        slot = (pair * 2654435761 >> 15) & mask
        while pairs[slot] != pair and pairs[slot] != -1:
            slot = (slot + 1) & mask
        pairs[slot] = pair
        totals[slot, 0] += 1
        totals[slot, 1] += second_cost - own_cost


@kernel
def solve_laplacian(
    a: Array, b: Array, weights: Array, diagonal: Array, residual: Array, x: Array, workspace: Array
) -> None:
    """Run conjugate gradients from `x` = 0, on a matrix with `-weights` at (a, b) and (b, a).

    Hestenes and Stiefel (1952). `workspace` is two rows of zeros.
    """
    direction, product, max_norm, previous_norm = workspace[0], workspace[1], 0.0, np.inf
    for _ in range(200):
        norm = curvature = 0.0
        for c in range(len(x)):
            norm += residual[c] ** 2 / diagonal[c]
        max_norm = max(max_norm, norm)
        if norm <= 1e-5 * max_norm:
            return
        for c in range(len(x)):
            direction[c] = residual[c] / diagonal[c] + norm / previous_norm * direction[c]
            product[c] = diagonal[c] * direction[c]
        for edge in range(len(a)):
            product[a[edge]] -= weights[edge] * direction[b[edge]]
            product[b[edge]] -= weights[edge] * direction[a[edge]]
        for c in range(len(x)):
            curvature += direction[c] * product[c]
        for c in range(len(x)):
            x[c] += norm / curvature * direction[c]
            residual[c] -= norm / curvature * product[c]
        previous_norm = norm
