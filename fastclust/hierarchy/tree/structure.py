"""The validation of linkage matrices, and the validated `Tree`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.matrix import as_numbers, as_read_only
from ..._kernels.hierarchy.tree import traversal
from ..._kernels.jit import Array

_ERROR_MESSAGES = {
    traversal.NOT_A_NODE: ("an invalid node number", "Use non-negative integers."),
    traversal.NOT_FORMED: ("a node used before it is formed", "Row i may join those below n + i."),
    traversal.MERGED_TWICE: ("a node that is merged more than once", "Give each node one parent."),
}


@dataclass(frozen=True)
class Tree:
    """A valid tree. Leaves are the nodes below n, and row i of `children` creates node n + i."""

    children: Array
    heights: Array  # of each row
    sizes: Array  # the leaf count of each node

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    @cached_property
    def starts(self) -> Array:
        """The offset in `leaves` of each node's first leaf."""
        starts = np.empty_like(self.sizes)
        traversal.place_nodes(self.children, self.sizes, starts)
        return starts

    @cached_property
    def leaves(self) -> Array:
        """The leaves from left to right."""
        leaves = np.empty(self.n_leaves, np.intp)
        leaves[self.starts[: self.n_leaves]] = np.arange(self.n_leaves)
        return leaves

    def compute_subtree_max(self, values: Array) -> Array:
        """Return, for each merge, the maximum of `values` over its subtree."""
        maxima = values.copy()
        traversal.raise_to_subtree_maximum(self.children, maxima)
        return maxima

    def flip_children(self, rows: Array) -> Tree:
        """Return a copy with the children swapped where the mask `rows` is true."""
        children = np.where(rows[:, None], self.children[:, ::-1], self.children)
        return Tree(children, self.heights, self.sizes)

    def check_finite_heights(self) -> None:
        _check_values(self.heights < np.inf, self.heights, "an infinite height", "Use finite ones.")

    def to_linkage_matrix(self) -> Array:
        return np.column_stack([self.children, self.heights, self.sizes[self.n_leaves :]])


def _check_values(is_valid: Array, values: Array, problem: str, hint: str) -> None:
    if not is_valid.all():
        index = tuple(np.argwhere(~is_valid)[0])
        raise ValueError(f"Z has {problem} ({values[index]:.15g} in row {index[0]}). {hint}")


def as_merge_table(Z: ArrayLike, n_columns: int) -> Array:
    table = as_numbers(Z, "Z").astype(np.float64, copy=False)
    if table.ndim != 2 or table.shape[1] != n_columns or not len(table):
        raise ValueError(
            f"Z has shape {table.shape}, but must be (n - 1, {n_columns}) for n leaves, with n "
            "at least 2. Pass a linkage matrix."
        )
    return table


def read_tree(table: Array) -> Tree:
    """Check that the first two columns describe a tree. The third holds its heights."""
    table, n = as_read_only(np.require(table, np.float64, ["C", "A"])), len(table) + 1
    children, sizes = np.empty((n - 1, 2), np.intp), np.empty(2 * n - 1, np.intp)
    error_code, row, side = traversal.read_children(table, children, sizes, np.zeros(2 * n, bool))
    if error_code:
        problem, hint = _ERROR_MESSAGES[error_code]
        raise ValueError(f"Z has {problem} ({table[row, side]:.15g} in row {row}). {hint}")
    return Tree(children, table[:, 2].copy(), sizes)


def as_tree(Z: ArrayLike) -> Tree:
    """Check a linkage matrix. Kernels trust the result, and read it with no bounds checks."""
    table = as_merge_table(Z, 4)
    tree = read_tree(table)
    _check_values(tree.heights >= 0, tree.heights, "a negative or NaN height", "Use heights >= 0.")
    # Sizes are recomputed, since hand-written trees often have placeholders in that column.
    if len(table) > 1:
        is_valid = (table[:, 3] >= 0) & (table[:, 3] <= tree.n_leaves)
        problem = "negative or excessive observations in a cluster"
        _check_values(is_valid, table[:, 3], problem, "Count the leaves.")
    return tree


def as_leaf_labels(labels: Iterable[Any], n_leaves: int) -> Array:
    """Return `labels` as an object array of length `n_leaves`, ignoring any index."""
    array = np.fromiter(labels, object)
    if len(array) != n_leaves:
        raise ValueError(
            f"labels has {len(array):,} entries, but Z has {n_leaves:,} leaves. "
            "Dimensions of Z and labels must be consistent."
        )
    return array
