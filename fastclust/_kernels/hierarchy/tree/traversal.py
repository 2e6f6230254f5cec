"""Passes up and down a tree."""

import numpy as np

from ...jit import Array, kernel

FINE, NOT_A_NODE, NOT_FORMED, MERGED_TWICE = range(4)


@kernel
def read_children(
    table: Array, children: Array, sizes: Array, is_merged: Array
) -> tuple[int, int, int]:
    """Read a tree's first two columns and count each node's leaves, up to the first fault.

    Gives the kind of fault, its row and its column.
    """
    n = len(table) + 1
    sizes[:n] = 1
    for row in range(n - 1):
        for side in range(2):
            value = table[row, side]
            if not (value >= 0 and value == np.floor(value)):
                return NOT_A_NODE, row, side
            if value >= n + row:
                return NOT_FORMED, row, side
            if is_merged[int(value)]:
                return MERGED_TWICE, row, side
            children[row, side], is_merged[int(value)] = int(value), True
        sizes[n + row] = sizes[children[row, 0]] + sizes[children[row, 1]]
    return FINE, 0, 0


@kernel
def place_nodes(children: Array, sizes: Array, starts: Array) -> None:
    """Find where each node's leaves start in the left-to-right order."""
    n = len(children) + 1
    starts[-1] = 0
    for row in range(n - 2, -1, -1):
        left, right = children[row, 0], children[row, 1]
        starts[left] = starts[n + row]
        starts[right] = starts[n + row] + sizes[left]


@kernel
def raise_to_subtree_maximum(children: Array, values: Array) -> None:
    n = len(children) + 1
    for row in range(n - 1):
        for child in (children[row, 0], children[row, 1]):
            if child >= n:
                values[row] = max(values[row], values[child - n])


@kernel
def lower_to_ancestor_minimum(children: Array, values: Array) -> None:
    n = len(children) + 1
    for row in range(n - 2, -1, -1):
        for child in (children[row, 0], children[row, 1]):
            if child >= n:
                values[child - n] = min(values[child - n], values[row])


@kernel
def list_by_level(children: Array, rows: Array) -> None:
    """List the rows from the root down, each level from right to left."""
    n = len(children) + 1
    rows[0], listed = n - 2, 1
    for i in range(n - 1):
        for child in (children[rows[i], 1], children[rows[i], 0]):
            if child >= n:
                rows[listed] = child - n
                listed += 1
