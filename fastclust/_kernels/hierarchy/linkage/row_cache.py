"""Kernels for linkage whose rows of distances are computed when needed."""

import numpy as np

from ...argmin import find_argmin
from ...jit import Array, kernel
from .lance_williams import Rule, merge_rows, update_distance


@kernel
def apply_merges(rule: Rule, row: Array, own_size: float, pairs: Array, terms: Array) -> int:
    """Apply merges of other clusters to a cluster's `row` of distances, and return its argmin.

    Each merge has the slots (source, target) in `pairs`, and its height and their sizes in `terms`.
    """
    for step in range(len(pairs)):
        source, target = pairs[step, 0], pairs[step, 1]
        height, n_i, n_j = terms[step, 0], terms[step, 1], terms[step, 2]
        row[target] = update_distance(rule, row[source], row[target], height, n_i, n_j, own_size)
        row[source] = np.inf
    return find_argmin(row)


@kernel
def merge_two_rows(
    rule: Rule, row_i: Array, row_j: Array, pairs: Array, terms: Array, sizes: Array
) -> None:
    """Overwrite `row_j` with the row of the last union in `pairs`. `sizes` starts as weights."""
    for step in range(len(pairs)):
        sizes[pairs[step, 0]], sizes[pairs[step, 1]] = 0, terms[step, 1] + terms[step, 2]
    sizes[pairs[-1, 1]] = 0
    no_table = terms  # never read, as no reducible method has a table of coefficients
    merge_rows(rule, row_i, row_j, terms[-1, 0], terms[-1, 1], terms[-1, 2], sizes, no_table)
