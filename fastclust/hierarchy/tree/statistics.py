"""Statistics of a tree: cophenetic distances, inconsistency and subtree heights."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core import memory
from ..._core.arguments import as_count
from ..._core.docstrings import fill_docstring
from ..._core.threads import ThreadExecutor, ThreadLocal
from ..._data.matrix import as_numbers
from ..._kernels.hierarchy.tree.distances import choose_safe_scale
from ..._kernels.hierarchy.tree.statistics import fill_cophenetic, fill_inconsistency
from ..._kernels.jit import Array
from .structure import Tree, as_tree

_SUM_BLOCK_SIZE = 2**15  # values centered at a time, which keeps them in cache


@fill_docstring
def cophenet(Z: ArrayLike, Y: ArrayLike | None = None, *, n_threads: int | None = None) -> Any:
    """Find the height at which each pair of leaves is first merged.

    Parameters
    ----------
    {Z}
    Y : array-like of shape (n (n - 1) / 2,), optional
        The condensed distances from which the tree was built.
    {n_threads}

    Returns
    -------
    correlation : float
        Only if `Y` is given: its Pearson correlation with the cophenetic distances.
    distances : ndarray of shape (n (n - 1) / 2,)
        The cophenetic distances, in condensed form.

    References
    ----------
    .. [1] Sokal and Rohlf (1962), "The comparison of dendrograms by objective methods".

    Examples
    --------
    >>> cophenet([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]).tolist()
    [5.0, 1.0, 5.0]
    """
    tree, workers = as_tree(Z), ThreadExecutor(n_threads)
    if Y is None:
        return _compute_cophenetic(tree, workers)
    distances, n_pairs = as_numbers(Y, "Y"), math.comb(tree.n_leaves, 2)
    if distances.shape != (n_pairs,):
        raise ValueError(
            f"Y has shape {distances.shape}, but the {tree.n_leaves:,} leaves of Z make "
            f"{n_pairs:,} pairs. Pass the condensed distances between them."
        )
    cophenetic = _compute_cophenetic(tree, workers)
    return _compute_correlation(cophenetic, distances), cophenetic


def _compute_cophenetic(tree: Tree, workers: ThreadExecutor) -> Array:
    n = tree.n_leaves
    memory.check_available(
        4 * n * n, None, f"Listing the pairs of {n:,} leaves", "Use a smaller tree."
    )
    condensed = np.empty(math.comb(n, 2))
    parent_rows = np.empty(2 * n - 2, np.intp)
    parent_rows[tree.children] = np.arange(n - 1)[:, None]
    # Unsigned offsets avoid the inner loop's check for negative indices.
    layout = parent_rows, tree.sizes, tree.starts.astype(np.uint32), tree.leaves

    def fill(start: int, stop: int) -> None:
        fill_cophenetic(start, stop, tree.children, tree.heights, *layout, np.empty(n), condensed)

    workers.parallel_for(fill, n, 6.0 * n)  # page faults dominate
    return condensed


def _compute_correlation(x: Array, y: Array) -> np.float64:
    scales = np.array([[choose_safe_scale(float(max(v.max(), abs(v.min())))) for v in (x, y)]]).T
    blocks = [slice(start, start + _SUM_BLOCK_SIZE) for start in range(0, len(x), _SUM_BLOCK_SIZE)]

    def scale_block(block: slice) -> Array:
        return np.stack([x[block], y[block]]) * scales

    means = sum(scale_block(block).sum(axis=1, keepdims=True) for block in blocks) / len(x)
    products = np.zeros(3)
    for block in blocks:
        dx, dy = scale_block(block) - means
        products += [np.einsum("i,i", *pair) for pair in ((dx, dy), (dx, dx), (dy, dy))]
    return products[0] / np.sqrt(products[1:]).prod()


@fill_docstring
def inconsistent(Z: ArrayLike, d: int = 2) -> Array:
    """Compare each merge's height with the heights just under it.

    Parameters
    ----------
    {Z}
    d : int, default 2
        The number of levels to include, counting the merge itself.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        For each merge: the mean of those heights, their standard deviation, their count, and the
        inconsistency coefficient, which is how many deviations the merge lies above the mean.

    Examples
    --------
    >>> inconsistent([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]).round(2).tolist()
    [[1.0, 0.0, 1.0, 0.0], [3.0, 2.83, 2.0, 0.71]]
    """
    return compute_inconsistency(as_tree(Z), d, "d")


def compute_inconsistency(tree: Tree, depth: float, name: str) -> Array:
    n_rows = len(tree.heights)
    integer_depth = int(depth) if isinstance(depth, float) and depth.is_integer() else depth
    levels = min(as_count(integer_depth, name, minimum=0), n_rows)
    table = np.empty((n_rows, 4))
    buffers = ThreadLocal(lambda: (np.empty((levels + 1, 2), np.intp), np.empty(n_rows)))

    def fill(start: int, stop: int) -> None:
        fill_inconsistency(start, stop, tree.children, tree.heights, levels, *buffers.value, table)

    # Each merge is read by `levels` ancestors.
    ThreadExecutor().parallel_for(fill, n_rows, 20.0 * levels)
    return table


@fill_docstring
def maxdists(Z: ArrayLike) -> Array:
    """Find the greatest height at or under each merge.

    Parameters
    ----------
    {Z}

    Returns
    -------
    ndarray of shape (n - 1,)
        The maximum for each row of `Z`. It is the row's own height unless there is an inversion.

    Examples
    --------
    >>> maxdists([[0, 2, 4.0, 2], [1, 3, 3.0, 3]]).tolist()
    [4.0, 4.0]
    """
    tree = as_tree(Z)
    return tree.compute_subtree_max(tree.heights)


@fill_docstring
def maxRstat(Z: ArrayLike, R: ArrayLike, i: int) -> Array:
    """Find the largest value of an inconsistency statistic at or under each merge.

    Parameters
    ----------
    {Z}
    R : array-like of shape (n - 1, 4)
        The result of `inconsistent`.
    i : int
        The column of `R`, from 0 to 3.

    Returns
    -------
    ndarray of shape (n - 1,)
        The maximum for each row of `Z`.

    Examples
    --------
    >>> Z = [[0, 2, 1.0, 2], [1, 3, 5.0, 3]]
    >>> maxRstat(Z, inconsistent(Z), 0).tolist()
    [1.0, 3.0]
    """
    tree, table = as_tree(Z), as_numbers(R, "R")
    if not isinstance(i, numbers.Integral):
        raise TypeError(f"i is {i!r}. Pass a column index of R.")
    if not 0 <= i <= 3:
        raise ValueError(f"i is {i}. Pass a column index of R, from 0 to 3.")
    if table.shape != (len(tree.heights), 4):
        raise ValueError(
            f"R has shape {table.shape}, but must have {len(tree.heights), 4}. "
            "Give the result of inconsistent(Z)."
        )
    return tree.compute_subtree_max(table[:, i].astype(np.float64))


@fill_docstring
def maxinconsts(Z: ArrayLike, R: ArrayLike) -> Array:
    """Find the largest inconsistency coefficient at or under each merge.

    Parameters
    ----------
    {Z}
    R : array-like of shape (n - 1, 4)
        The result of `inconsistent`.

    Returns
    -------
    ndarray of shape (n - 1,)
        The maximum for each row of `Z`.

    Examples
    --------
    >>> Z = [[0, 2, 1.0, 2], [1, 3, 5.0, 3]]
    >>> maxinconsts(Z, inconsistent(Z)).round(2).tolist()
    [0.0, 0.71]
    """
    return maxRstat(Z, R, 3)
