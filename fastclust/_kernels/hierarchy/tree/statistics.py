"""Cophenetic distances and inconsistency coefficients."""

import math

from ...distances.pairwise import get_condensed_offset
from ...jit import Array, inline, kernel
from .distances import choose_safe_scale


@kernel
def fill_cophenetic(
    start: int,
    stop: int,
    children: Array,
    heights: Array,
    parent_rows: Array,
    sizes: Array,
    starts: Array,
    leaves: Array,
    by_position: Array,
    condensed: Array,
) -> None:
    """Write the condensed rows of `leaves[start:stop]`, each in one pass.

    `by_position` holds the current leaf's distances in leaf order, where a subtree is a slice.
    """
    n = len(leaves)
    for position in range(start, stop):
        node = leaf = leaves[position]
        while node < 2 * n - 2:
            row = parent_rows[node]
            sibling = children[row, 0] + children[row, 1] - node
            by_position[starts[sibling] : starts[sibling] + sizes[sibling]] = heights[row]
            if position > start and node == children[row, 1]:
                break  # the previous leaf has the same ancestors from here up
            node = n + row
        positions = starts[leaf + 1 : n]
        target = condensed[get_condensed_offset(leaf, n) + leaf + 1 :]
        for j in range(len(positions)):
            target[j] = by_position[positions[j]]


@kernel
def sum_cophenetic_products(
    distances: Array,
    row_merges: Array,
    offset: int,
    column_merges: Array,
    heights: Array,
    scale: float,
    shift: float,
) -> tuple[float, float, float]:
    """Return the sums of d, d² and d · cophenetic distance over a block of pairs in leaf order.

    The lowest common ancestor of two leaves is the latest merge of adjacent leaves between them.
    `column_merges[j]` joins column j to the preceding leaf, and `row_merges[i]` is the latest merge
    between row i and those. The first row is `offset` leaves before the first column. Each d is
    `distance * scale - shift`.
    """
    total = squares = products = 0.0
    for i in range(len(distances)):
        ancestor, first = row_merges[i], max(i + 1 - offset, 0)
        row, merges = distances[i][first:], column_merges[first:]
        for j in range(len(merges)):
            ancestor, d = max(ancestor, merges[j]), row[j] * scale - shift
            total, squares, products = total + d, squares + d * d, products + d * heights[ancestor]
    return total, squares, products


@inline
def _collect_heights(
    children: Array, heights: Array, root: int, depth: int, stack: Array, subtree_heights: Array
) -> int:
    """Gather the heights within `depth` levels of row `root`, parents first. Return their count."""
    n = len(children) + 1
    stack[0, 0], stack[0, 1] = root, 1
    stack_size, count = 1, 0
    while stack_size:
        stack_size -= 1
        row, level = stack[stack_size, 0], stack[stack_size, 1]
        subtree_heights[count] = heights[row]
        count += 1
        for child in (children[row, 0], children[row, 1]):
            if child >= n and level < depth:
                stack[stack_size, 0], stack[stack_size, 1] = child - n, level + 1
                stack_size += 1
    return count


@kernel
def fill_inconsistency(
    start: int,
    stop: int,
    children: Array,
    heights: Array,
    depth: int,
    stack: Array,
    subtree_heights: Array,
    out: Array,
) -> None:
    for row in range(start, stop):
        count = _collect_heights(children, heights, row, depth, stack, subtree_heights)
        max_height = total = squares = 0.0
        for height in subtree_heights[:count]:
            max_height = max(max_height, height)
        scale = choose_safe_scale(max_height)
        # Sum children first and in one pass, to round as SciPy does: thresholds often tie.
        for i in range(count - 1, -1, -1):
            height = subtree_heights[i] * scale
            total += height
            squares += height * height
        mean, variance = total / count, (squares - total * total / count) / max(count - 1, 1)
        std = math.sqrt(variance) if variance > 0 else 0.0
        out[row, 0], out[row, 1], out[row, 2] = mean / scale, std / scale, count
        out[row, 3] = (heights[row] * scale - mean) / std if std else 0.0
