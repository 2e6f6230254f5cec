"""The matrix algorithms for few rows, where passing an `Arena` takes longer than the merges.

Each kernel assembles one from `floats`, of `n + N_FLOAT_LISTS` rows, and from zeroed `integers`.
"""

from typing import Any

import numpy as np

from ...distances.pairwise import EuclideanDistance
from ...jit import Array, inline, kernel
from .generic import RowMinima, find_row_minima, run_generic
from .lance_williams import Rule
from .matrix import N_LISTS, Arena, fill_square
from .mst_prim import run_prim
from .nn_chain import run_chain

N_FLOAT_LISTS, N_INTEGER_LISTS = 3, N_LISTS + 3
_MAX_MAGNITUDE = 1e100  # and its inverse, between which no square of a difference is out of range

# Inlined, so that the code for large matrices is dropped.
_fill_square, _find_row_minima, _run_chain, _run_generic, _run_prim = (
    inline(function.py_func)  # type: ignore[union-attr]
    for function in (fill_square, find_row_minima, run_chain, run_generic, run_prim)
)


@kernel
def is_in_range(values: Array, allow_negative: bool) -> bool:
    """Return True if the `values` are finite, and need no rescaling."""
    is_valid = True
    for i in range(len(values)):
        magnitude = abs(values[i]) if allow_negative else values[i]
        is_valid &= (magnitude == 0) | (magnitude * _MAX_MAGNITUDE > 1) & (
            magnitude < _MAX_MAGNITUDE
        )
    return is_valid


@inline
def _assemble_arena(buffers: Any, is_square: bool) -> tuple[Arena, Array, Array, Array, Array]:
    """Return the arena, two float lists of infinity, and two integer lists of zeros."""
    condensed, floats, integers, counts, merges, no_points = buffers
    n, width = len(merges) + 1, integers.shape[1]
    sizes, first, second = floats[n][:width], floats[n + 1][:width], floats[n + 2][:width]
    sizes[:n], sizes[n:], first[:], second[:] = 1, 0, np.inf, np.inf
    # fmt: off
    arena = Arena(
        condensed, condensed[:0], no_points, EuclideanDistance(True, 1.0), 1.0, sizes, integers[-1],
        integers[:N_LISTS], floats[:n], is_square, counts, merges, integers[0], integers[1],
        integers[2], integers[3], integers[4], integers[5], integers[6], integers[7],
    )
    # fmt: on
    if is_square:
        _fill_square(condensed, 1.0, arena.rows)
    return arena, first, second, integers[-2], integers[-3]


@kernel
def link_by_prim(buffers: Any, rule: Any) -> None:
    arena, min_distances, row, _, _ = _assemble_arena(buffers, False)
    _run_prim(len(arena.merges), arena, min_distances, row)


@kernel
def link_by_chain(buffers: Any, rule: Any) -> None:
    arena, _, _, links, depths = _assemble_arena(buffers, True)
    _run_chain(len(arena.merges), arena, Rule(*rule), False, links, depths)


@kernel
def link_by_generic(buffers: Any, rule: Any) -> None:
    arena, min_distances, is_singleton, neighbors, searched_at = _assemble_arena(buffers, True)
    for slot in range(len(is_singleton)):
        is_singleton[slot] = arena.sizes[slot]
    minima = RowMinima(min_distances, neighbors, searched_at, is_singleton)
    _find_row_minima(0, len(arena.merges) + 1, arena, minima)
    _run_generic(len(arena.merges), arena, minima, Rule(*rule), arena.rows)
