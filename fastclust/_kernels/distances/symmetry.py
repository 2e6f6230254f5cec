"""The symmetry check for a square distance matrix."""

import numpy as np

from ..jit import Array, kernel

BLOCK = 64  # a block of this size and its transpose both fit in the CPU cache


@kernel
def find_asymmetry(
    start: int, stop: int, D: Array, tolerance: float, typical_distance: float
) -> tuple[int, int]:
    """Return an (i, j) in a range of row blocks where `D` is asymmetric, or (-1, -1).

    Squared distances are compared, since the square root amplifies the rounding error of dot
    products near zero. They may differ by `tolerance * max(distance, typical_distance) ** 2`.
    """
    for row_start in range(start * BLOCK, min(stop * BLOCK, len(D)), BLOCK):
        for column_start in range(row_start, len(D), BLOCK):
            for i in range(row_start, min(row_start + BLOCK, len(D))):
                for j in range(max(column_start, i + 1), min(column_start + BLOCK, len(D))):
                    a, b = np.float64(D[i, j]), np.float64(D[j, i])
                    if a != b:
                        scale = max(abs(a), abs(b), typical_distance)
                        if not abs(a - b) / scale * ((abs(a) + abs(b)) / scale) <= tolerance:
                            return i, j
    return -1, -1
