"""Vectorized argmin."""

import numpy as np

from .jit import Array, inline
from .simd import bits, lane_min, load, lowest_bit, minimum, splat

SCAN_WIDTH = 16  # the input of `find_argmin` is padded with infinity to a multiple of this


def pad_to_scan_width(count: int) -> int:
    return -(-count // SCAN_WIDTH) * SCAN_WIDTH


@inline
def find_argmin(values: Array) -> int:
    """Return the index of the first occurrence of the minimum."""
    min_value, min_block = np.inf, 0
    for block in range(0, len(values), 8 * SCAN_WIDTH):
        minima = splat(np.inf, SCAN_WIDTH)
        for i in range(block, min(block + 8 * SCAN_WIDTH, len(values)), SCAN_WIDTH):
            minima = minimum(load(values, i, SCAN_WIDTH), minima)
        if bits(minima < min_value):
            min_value, min_block = lane_min(minima), block
    for i in range(min_block, len(values), SCAN_WIDTH):
        matches = bits(load(values, i, SCAN_WIDTH) == min_value)
        if matches:
            return i + lowest_bit(matches)
    return 0
