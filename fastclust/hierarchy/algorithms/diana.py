"""Divisive analysis (DIANA), which builds a tree from the top down.

Kaufman and Rousseeuw (1990), "Finding Groups in Data: An Introduction to Cluster Analysis".
"""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._distances import MetricLike
from ..._input import read_condensed_distances
from ..._kernels.hierarchy.linkage.diana import DianaState, new_diana_state, split_clusters
from ..._kernels.hierarchy.tree.distances import choose_safe_scale, expand_condensed
from ..._kernels.jit import Array
from ..tree.structure import read_tree

_DISTANCES_PER_CALL = 10**7  # Ctrl-C waits for one call


@fill_docstring
def divisive(
    X: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    allow_missing: bool = False,
    n_threads: int | None = None,
) -> Array:
    """Build a tree from the top down, by DIANA.

    The point farthest on average from the rest of its cluster starts a splinter group. Points
    that are nearer on average to that group than to the rest then join it, the one with the
    largest difference first. Ties go to the lowest index.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or array-like of shape (n (n - 1) / 2,)
        Rows, or their condensed distances. It is never modified.
    metric : str or callable, default "euclidean"
        A metric that `scipy.spatial.distance.pdist` knows, "gower" for a table of mixed columns,
        "spearman", "haversine", a function of two rows, or "precomputed" for a square matrix of
        distances. Condensed input ignores it.
    {allow_missing}
    {n_threads}

    Returns
    -------
    ndarray of shape (n - 1, 4)
        A linkage matrix, in which each height is the diameter of the cluster that was split.

    Raises
    ------
    MemoryError
        If the distances, which take O(n²) memory, do not fit.

    See Also
    --------
    fastclust.hierarchy.linkage : The whole tree, as a linkage matrix.
    bisecting_kmeans : Top-down k-means, by repeated splits.

    References
    ----------
    .. [1] Kaufman and Rousseeuw (1990), "Finding Groups in Data: An Introduction to Cluster
       Analysis".

    Examples
    --------
    >>> divisive([[0.0], [1.0], [5.0], [7.0]]).tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 2.0, 2.0], [4.0, 5.0, 7.0, 4.0]]
    """
    workers = ThreadExecutor(n_threads)
    condensed, n = read_condensed_distances(X, metric, workers, 3.0, allow_missing=allow_missing)
    state = _initialize_state(condensed, n, workers)
    del condensed
    n_split, n_splits = 0, len(state.clusters)
    with Progress("Dividing", n_splits, "splits") as progress:
        while n_split < n_splits:
            previous, n_split = n_split, split_clusters(state, n_split, _DISTANCES_PER_CALL)
            progress.advance(n_split - previous)
    return _to_linkage(state.children, state.clusters["diameter"])


def _initialize_state(condensed: Array, n: int, workers: ThreadExecutor) -> DianaState:
    square, row_sums, points = np.empty((n, n)), np.empty(n), np.arange(n)
    weights = np.full(n, choose_safe_scale(float(condensed.max())))

    def fill(start: int, stop: int) -> None:
        expand_condensed(start, stop, condensed, points, False, square)
        row_sums[start:stop] = np.einsum("ij,j->i", square[start:stop], weights)

    workers.parallel_for(fill, n, 4.0 * n)
    return new_diana_state(square, row_sums)


def _to_linkage(children: Array, diameters: Array) -> Array:
    """Convert splits, listed parents first, to a linkage matrix."""
    n = len(children) + 1
    order = n - 2 - np.argsort(diameters[::-1], kind="stable")  # a tie puts children first
    nodes = np.arange(2 * n - 1)
    nodes[n + order] = np.arange(n, 2 * n - 1)
    table = np.column_stack([np.sort(nodes[children[order]], axis=1), diameters[order]])
    return read_tree(table).to_linkage_matrix()
