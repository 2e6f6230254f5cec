"""Lazy greedy selection of seeds, from estimated distances between trials and a row sample."""

import numpy as np

from ..jit import Array, inline, kernel
from ..neighbors.quantized import LANES
from ..simd import lane_sum, load, maximum, minimum, muladd, splat, store


@inline
def _compute_gain(
    sq_distances: Array, trial: int, min_sq: Array, weights: Array, row_weights: Array
) -> float:
    """Return the decrease in potential if row `trial` becomes a seed.

    A sampled row represents `weights` of the data, but as a seed it removes the entire cost of only
    its own `row_weights`.
    """
    gains = splat(np.float32(0), LANES)
    for first in range(0, len(sq_distances), LANES):
        reduction = load(min_sq, first, LANES) - maximum(load(sq_distances, first, LANES), 0)
        gains = muladd(maximum(reduction, 0), load(weights, first, LANES), gains)
    return lane_sum(gains) - min_sq[trial] * (weights[trial] - row_weights[trial])


@kernel
def select_seeds(
    sq_distances: Array,
    trials: Array,
    min_sq: Array,
    weights: Array,
    row_weights: Array,
    gains: Array,
    seeds: Array,
) -> tuple[int, float]:
    """Fill `seeds` greedily with the trials that decrease the potential most.

    Return their count and the last seed's gain. Gains never increase as seeds are added, so only
    the largest needs to be recomputed.
    """
    for t, trial in enumerate(trials):
        sq_distances[t, trial] = 0
        gains[t] = _compute_gain(sq_distances[t], trial, min_sq, weights, row_weights)
    n_seeds, last_gain = 0, 0.0
    while n_seeds < len(seeds):
        t = int(gains.argmax())
        if gains[t] == -np.inf:
            break
        gains[t] = _compute_gain(sq_distances[t], trials[t], min_sq, weights, row_weights)
        if min_sq[trials[t]] == 0:
            gains[t] = -np.inf
        elif gains.argmax() == t:
            seeds[n_seeds], last_gain = trials[t], gains[t]
            gains[t], n_seeds = -np.inf, n_seeds + 1
            for first in range(0, len(min_sq), LANES):
                to_seed = maximum(load(sq_distances[t], first, LANES), 0)
                store(min_sq, first, minimum(to_seed, load(min_sq, first, LANES)))
    return n_seeds, last_gain
