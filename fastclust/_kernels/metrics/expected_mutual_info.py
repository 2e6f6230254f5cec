"""The expected mutual information of two random partitions with fixed cluster sizes."""

import numpy as np

from ..jit import Array, inline, kernel

_MIN_PROBABILITY = 1e-22  # relative to the probability of the mode


@inline
def _compute_expected_term(a: float, b: float, n: float) -> float:
    """Return the mean of c·log(c·n / (a·b)) over the hypergeometric count c of one cell.

    Each probability follows from the ratio to its neighbor, outward from the mode, so no factorial
    is computed and the tails are skipped.
    """
    mode, expected = np.floor((a + 1) * (b + 1) / (n + 2)), a * b / n
    normalizer = total = 0.0
    count, probability = mode, 1.0
    while probability > _MIN_PROBABILITY:
        normalizer += probability
        total += probability * count * np.log(count / expected) if count else 0.0
        probability *= (a - count) * (b - count) / ((count + 1) * (n - a - b + count + 1))
        count += 1
    count, probability = mode, 1.0
    while True:
        probability *= count * (n - a - b + count) / ((a - count + 1) * (b - count + 1))
        count -= 1
        if probability <= _MIN_PROBABILITY:
            return total / normalizer
        normalizer += probability
        total += probability * count * np.log(count / expected) if count else 0.0


@kernel
def fill_expected_mutual_info(
    start: int,
    stop: int,
    sizes: Array,
    other_sizes: Array,
    other_multiplicities: Array,
    n: float,
    out: Array,
) -> None:
    """Set `out[i]` to the contribution of one cluster of size `sizes[i]`.

    The other partition has `other_multiplicities[j]` clusters of size `other_sizes[j]`.
    """
    for i in range(start, stop):
        total = 0.0
        for j in range(len(other_sizes)):
            term = _compute_expected_term(np.float64(sizes[i]), np.float64(other_sizes[j]), n)
            total += other_multiplicities[j] * term
        out[i] = total / n
