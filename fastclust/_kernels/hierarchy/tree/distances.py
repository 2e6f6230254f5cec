"""Scaling and expansion of condensed distances."""

from ...distances.pairwise import get_condensed_offset
from ...jit import Array, kernel


@kernel
def choose_safe_scale(magnitude: float) -> float:
    """Return a power of two that keeps sums and squares of values up to `magnitude` in range."""
    if magnitude > 1e120:
        return 2.0**-600
    return 2.0**600 if magnitude < 1e-120 else 1.0


@kernel
def expand_condensed(
    start: int, stop: int, condensed: Array, order: Array, upper_only: bool, square: Array
) -> None:
    """Expand `condensed` into `square`, with rows and columns permuted by `order`."""
    n = len(order)
    for p in range(start, stop):
        for q in range(p if upper_only else 0, n):
            i, j = min(order[p], order[q]), max(order[p], order[q])
            square[p, q] = condensed[get_condensed_offset(i, n) + j] if i != j else 0.0
