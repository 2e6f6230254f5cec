"""Core distances from sorted lists of neighbors."""

import numpy as np

from ..jit import Array, kernel


@kernel
def fill_core_distances(
    rows: Array, neighbors: Array, distances: Array, weights: Array, deficits: Array, out: Array
) -> None:
    """Write the distance at which the neighbors' weights cover each row's deficit, or NaN."""
    for r, row in enumerate(rows):
        deficit, distance = deficits[row], 0.0
        for rank in range(neighbors.shape[1]):
            if deficit <= 0:
                break
            deficit, distance = deficit - weights[neighbors[r, rank]], distances[r, rank]
        out[row] = distance if deficit <= 0 else np.nan
