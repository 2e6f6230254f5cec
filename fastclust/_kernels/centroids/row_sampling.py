"""Poisson sampling of rows, with a random number that depends only on a key and the row's index.

The hash is that of Steele, Lea and Flood (2014), "Fast splittable pseudorandom number generators".
"""

import numpy as np

from ..jit import Array, inline, kernel


@inline
def _hash_to_uniform(key: int, index: int) -> float:
    z = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@kernel
def sample_rows(
    start: int,
    stop: int,
    costs: Array,
    weights: Array | None,
    totals: tuple[float, float],
    size: float,
    key: int,
    indices: Array,
    probabilities: Array,
) -> int:
    """Sample rows start:stop half by weighted cost and half by weight, for `size` rows in all.

    `totals` has the weighted cost and the weight of all rows. Write the `indices` and inclusion
    `probabilities` of the sampled rows, and return their count.
    """
    count, (total_cost, total_weight) = 0, totals
    for i in range(start, stop):
        weight = 1.0 if weights is None else weights[i]
        probability = weight * (costs[i] / total_cost + 1 / total_weight) / 2 * size
        if _hash_to_uniform(key, i) < probability:
            indices[count], probabilities[count] = i, min(probability, 1.0)
            count += 1
    return count
