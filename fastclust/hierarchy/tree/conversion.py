"""Conversions between linkage matrices and other tree formats."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._kernels.jit import Array
from .structure import as_merge_table, as_tree, read_tree


def import_scipy_hierarchy() -> Any:
    return import_module("scipy.cluster.hierarchy")


@fill_docstring
def to_tree(Z: ArrayLike, rd: bool = False) -> Any:
    """Convert a linkage matrix into linked `ClusterNode` objects.

    Parameters
    ----------
    {Z}
    rd : bool, default False
        Also return a list of all the nodes.

    Returns
    -------
    root : ClusterNode
        The root node.
    nodes : list of ClusterNode
        Only with `rd`: every node, at the index of its number.

    Examples
    --------
    >>> to_tree([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]).pre_order()
    [1, 0, 2]
    """
    tree, node = as_tree(Z), import_scipy_hierarchy().ClusterNode
    nodes = list(map(node, range(tree.n_leaves)))
    lefts, rights = tree.children.T.tolist()
    for left, right, height in zip(lefts, rights, tree.heights, strict=True):
        nodes.append(node(len(nodes), nodes[left], nodes[right], height))
    return (nodes[-1], nodes) if rd else nodes[-1]


def from_mlab_linkage(Z: ArrayLike) -> Array:
    """Convert a tree from MATLAB's form into a linkage matrix.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 3)
        The merges, with nodes counted from 1 and no column of sizes.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        The linkage matrix.

    Examples
    --------
    >>> from_mlab_linkage([[1, 3, 1.0], [2, 4, 5.0]]).tolist()
    [[0.0, 2.0, 1.0, 2.0], [1.0, 3.0, 5.0, 3.0]]
    """
    if not np.size(Z):
        return np.array(Z, np.float64)
    return read_tree(as_merge_table(Z, 3) - (1.0, 1.0, 0.0)).to_linkage_matrix()
