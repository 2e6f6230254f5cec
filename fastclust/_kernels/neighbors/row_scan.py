"""The nearest centers of one row, in a single pass over centers that have no index."""

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, kernel
from ..simd import FLOATS, convert, lane_sum, load, load_padded, muladd, splat
from .quantized import insert_neighbor

_STRIDE = 2 * FLOATS


@kernel
def find_nearest_centers(row: Array, centers: Array, labels: Array, sq_distances: Array) -> bool:
    """Fill the nearest `len(labels)` centers. Return False if a distance is not finite.

    `row` has a dtype at least as wide as that of `centers`. Estimates in that dtype exclude most
    centers: they are sums of squared differences, so their relative error is bounded.
    """
    vector_stop, factor = len(row) & -_STRIDE, 1 - (len(row) + 64) * 2.0**-23
    sq_distances[:] = np.inf
    for c in range(len(centers)):
        center, partial = centers[c], splat(row.dtype.type(0), _STRIDE)
        for j in range(0, vector_stop, _STRIDE):
            differences = load(row, j, _STRIDE) - convert(load(center, j, _STRIDE), row.dtype.type)
            partial = muladd(differences, differences, partial)
        if vector_stop < len(row):
            tail = convert(load_padded(center, vector_stop, _STRIDE), row.dtype.type)
            differences = load_padded(row, vector_stop, _STRIDE) - tail
            partial = muladd(differences, differences, partial)
        estimate = np.float64(lane_sum(partial))
        if not estimate < np.inf:
            return False
        if estimate * factor - 2.0**-100 <= sq_distances[-1]:  # 2**-100 covers underflow
            insert_neighbor(c, compute_sq_distance(row, center), labels, sq_distances)
    return True
