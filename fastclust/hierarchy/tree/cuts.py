"""Flat clusters from a tree."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core import memory
from ..._core.arguments import check_choice
from ..._core.docstrings import fill_docstring
from ..._core.threads import ThreadExecutor
from ..._data.matrix import as_numbers
from ..._kernels.hierarchy.tree import cuts, traversal
from ..._kernels.jit import Array
from .statistics import compute_inconsistency
from .structure import Tree, as_tree

_CRITERIA = ("inconsistent", "distance", "maxclust", "monocrit", "maxclust_monocrit")


def _as_values(values: ArrayLike | None, name: str, shape: tuple[int, ...], hint: str) -> Array:
    if values is None:
        raise ValueError(f"{name} is None. {hint}")
    array = as_numbers(values, name).astype(np.float64)
    if array.shape != shape and not (array.size == 1 and shape == ()):
        raise ValueError(f"{name} has shape {array.shape}, but must have {shape}. {hint}")
    if np.isnan(array).any():
        raise ValueError(f"{name} has NaN. {hint}")
    return array.reshape(shape)


def _check_positive_counts(counts: Array, name: str) -> None:
    if (counts < 1).any():
        raise ValueError(f"{name} asks for {counts.min():g} clusters. Ask for 1 or more.")


@fill_docstring
def fcluster(
    Z: ArrayLike,
    t: float,
    criterion: str = "inconsistent",
    depth: int = 2,
    R: ArrayLike | None = None,
    monocrit: ArrayLike | None = None,
) -> Array:
    """Cut a tree into flat clusters, keeping whole each subtree whose score is low enough.

    Parameters
    ----------
    {Z}
    t : float
        The maximum score of a subtree that forms one cluster or, under a "maxclust" criterion, the
        maximum number of clusters.
    criterion : str, default "inconsistent"
        How a subtree is scored: "inconsistent" by its largest inconsistency coefficient, "distance"
        and "maxclust" by its greatest height, and "monocrit" and "maxclust_monocrit" by its entry
        in `monocrit`.
    depth : int, default 2
        The levels over which inconsistency is measured.
    R : array-like of shape (n - 1, 4), optional
        The result of `inconsistent`, if it is already computed.
    monocrit : array-like of shape (n - 1,), optional
        A score for each merge, which should not decrease toward the root.

    Returns
    -------
    ndarray of shape (n,)
        Each row's cluster, numbered from 1 as in SciPy.

    See Also
    --------
    fastclust.hierarchy.cut_tree : Flat clusters from a tree.

    Notes
    -----
    The two "maxclust" criteria take the lowest threshold that leaves at most `t` clusters, so tied
    scores can give fewer. `cut_tree` gives an exact number.

    Examples
    --------
    >>> fcluster([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], 2, "maxclust").tolist()
    [1, 2, 1]
    """
    tree = as_tree(Z)
    check_choice(criterion, "criterion", _CRITERIA)
    n, threshold = tree.n_leaves, _as_values(t, "t", (), "Pass one number.")
    if criterion.endswith("monocrit"):
        scores = _as_values(monocrit, "monocrit", (n - 1,), "Pass a number for each row of Z.")
    elif criterion == "inconsistent":
        table = compute_inconsistency(tree, depth, "depth") if R is None else R
        table = _as_values(table, "R", (n - 1, 4), "Give the result of inconsistent(Z).")
        scores = tree.compute_subtree_max(table[:, 3])
    else:
        scores = tree.compute_subtree_max(tree.heights)
    if criterion.startswith("maxclust"):
        _check_positive_counts(threshold, "t")
        if threshold >= n:
            return np.arange(1, n + 1, dtype=np.int32)
        # A row is then split only if its own score is over the threshold, and adds one cluster.
        traversal.lower_to_ancestor_minimum(tree.children, scores)
        threshold = np.partition(scores, -int(threshold))[-int(threshold)]
    counts, labels = np.empty((2, 2 * n - 1), np.int32)
    cuts.label_depth_first(tree.children, scores <= threshold, counts, labels)
    return labels[:n].copy()


def _as_cut_points(values: ArrayLike, name: str) -> Array:
    points = np.atleast_1d(as_numbers(values, name))
    return _as_values(points, name, (points.size,), "Pass a number or a list of numbers.")


def _sort_by_height(tree: Tree, heights: Array) -> Array:
    from_root = np.empty(len(heights), np.intp)
    traversal.list_by_level(tree.children, from_root)
    rows = from_root[::-1]
    return rows[np.argsort(heights[rows], kind="stable")]


def compute_cut_order(tree: Tree) -> Array:
    """Return the merge indices in the order that `cut_tree` applies them.

    They are sorted by height, with ties deepest first and then from the left, as in SciPy. A tree
    with inversions keeps its row order.
    """
    if (tree.compute_subtree_max(tree.heights) > tree.heights).any():
        return np.arange(len(tree.heights))
    return _sort_by_height(tree, tree.heights)


def resolve_cuts(
    tree: Tree, n_clusters: ArrayLike | None, height: ArrayLike | None
) -> tuple[Array, Array]:
    """Return an order of the merges, and the number of them below each cut."""
    n = tree.n_leaves
    if n_clusters is not None and height is not None:
        raise ValueError("n_clusters and height are both given. Give at most one of them.")
    if height is not None:
        max_heights = tree.compute_subtree_max(tree.heights)
        order = _sort_by_height(tree, max_heights)
        return order, np.searchsorted(max_heights[order], _as_cut_points(height, "height"))
    if n_clusters is None:
        return compute_cut_order(tree), np.arange(n)
    counts = _as_cut_points(n_clusters, "n_clusters")
    _check_positive_counts(counts, "n_clusters")
    return compute_cut_order(tree), n - np.ceil(np.minimum(counts, n)).astype(np.intp)


@fill_docstring
def cut_tree(
    Z: ArrayLike, n_clusters: ArrayLike | None = None, height: ArrayLike | None = None
) -> Array:
    """Cut a tree at several numbers of clusters, or at several heights.

    With neither `n_clusters` nor `height`, the cuts run from n clusters down to one.

    Parameters
    ----------
    {Z}
    n_clusters : int or array-like of int, optional
        Each gives exactly that many clusters. A tree with inversions is cut in the order of its
        rows.
    height : float or array-like of float, optional
        Each keeps whole the subtrees that lie entirely below it.

    Returns
    -------
    ndarray of shape (n, cuts)
        A column of labels for each cut, numbered from 0 in order of first appearance.

    Raises
    ------
    ValueError
        If both `n_clusters` and `height` are given.

    See Also
    --------
    fastclust.hierarchy.fcluster : Flat clusters by SciPy's criteria.
    fastclust.agglomerate : Hierarchical clusters, with `predict`.

    Examples
    --------
    >>> cut_tree([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], [2, 3]).T.tolist()
    [[0, 1, 0], [0, 1, 2]]
    """
    tree = as_tree(Z)
    n, (order, n_merges) = tree.n_leaves, resolve_cuts(tree, n_clusters, height)
    description = f"Making {len(n_merges):,} cuts of {n:,} leaves"
    memory.check_available(8 * n * len(n_merges), None, description, "Pass a few n_clusters.")
    labels, first_leaves = np.empty((len(n_merges), n), np.int64), tree.leaves[tree.starts]

    def fill_labels(start: int, stop: int) -> None:
        block, workspace = slice(start, stop), np.empty((2, 2 * n - 1), np.intp)
        cuts.label_by_first_occurrence(
            tree.children, order, first_leaves, n_merges[block], workspace, labels[block]
        )

    ThreadExecutor().parallel_for(fill_labels, len(labels), 6.0 * n)  # page faults dominate
    return labels.T


@fill_docstring
def leaders(Z: ArrayLike, T: ArrayLike) -> tuple[Array, Array]:
    """Find the root node of each flat cluster.

    Parameters
    ----------
    {Z}
    T : array-like of int, of shape (n,)
        The labels of a cut of this tree, as from `fcluster`.

    Returns
    -------
    nodes : ndarray of shape (clusters,)
        The node whose leaves are exactly one cluster.
    labels : ndarray of shape (clusters,)
        That cluster's label in `T`.

    Raises
    ------
    ValueError
        If a cluster is not one subtree.

    Examples
    --------
    >>> nodes, labels = leaders([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], [1, 2, 1])
    >>> nodes.tolist(), labels.tolist()
    ([1, 3], [2, 1])
    """
    tree, labels = as_tree(Z), np.asarray(T)
    n = tree.n_leaves
    if labels.dtype.kind not in "iu":
        raise TypeError(f"T has type {labels.dtype}. Pass integers, as from fcluster.")
    if labels.shape != (n,):
        raise ValueError(f"T has shape {labels.shape}, but Z has {n:,} leaves. Label each leaf.")
    labels, last_offsets = labels[tree.leaves], tree.starts + tree.sizes - 1
    runs = np.append(0, (labels[1:] != labels[:-1]).cumsum())
    is_uniform = runs[tree.starts] == runs[last_offsets]
    splits = np.flatnonzero(~is_uniform)
    splits = splits[last_offsets[splits].argsort(kind="stable")]  # children first, in SciPy's order
    children = tree.children[splits - n].ravel() if len(splits) else np.array([2 * n - 2])
    roots = children[is_uniform[children]]
    root_labels = labels[tree.starts[roots]]
    if len(set(root_labels.tolist())) < len(root_labels):
        raise ValueError("T has a cluster that is not one subtree of Z. Pass a cut of this tree.")
    return roots.astype(np.int32), root_labels
