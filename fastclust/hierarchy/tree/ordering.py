"""The order of a tree's leaves."""

from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor, ThreadLocal
from ..._distances import MetricLike
from ..._input import read_condensed_distances
from ..._kernels.hierarchy.tree.distances import choose_safe_scale, expand_condensed
from ..._kernels.hierarchy.tree.minplus import PACKED_SHAPE
from ..._kernels.hierarchy.tree.ordering import backtrack_endpoints, fill_ordering_costs
from ..._kernels.jit import Array
from .structure import Tree, as_tree

_BLOCK_ROWS = 128  # rows that share a packed block
_MIN_TASK_ROWS = 16  # with fewer, packing would cost more than the min-plus product
_MIN_PARALLEL_NS = 3e5
_MAX_BATCH_NS = 2e7


@fill_docstring
def leaves_list(Z: ArrayLike) -> Array:
    """List a tree's leaves from left to right.

    Parameters
    ----------
    {Z}

    Returns
    -------
    ndarray of shape (n,)
        The leaf indices, in the order of a dendrogram.

    Examples
    --------
    >>> leaves_list([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]).tolist()
    [1, 0, 2]
    """
    return as_tree(Z).leaves.astype(np.int32)


@fill_docstring
def optimal_leaf_ordering(
    Z: ArrayLike, y: ArrayLike, metric: MetricLike = "euclidean", *, n_threads: int | None = None
) -> Array:
    """Flip a tree's merges to minimize the total distance between neighboring leaves.

    Parameters
    ----------
    {Z}
    y : array-like of shape (n, d) or (n (n - 1) / 2,)
        Rows, or their condensed distances. It is never modified.
    metric : str or callable, default "euclidean"
        A metric that `scipy.spatial.distance.pdist` knows, a function of two rows, or "precomputed"
        for a square matrix of distances. Condensed input ignores it.
    {n_threads}

    Returns
    -------
    ndarray of shape (n - 1, 4)
        The same tree, with the children of some merges exchanged.

    See Also
    --------
    fastclust.plot.heatmap : Draw a table with its trees.

    Notes
    -----
    This takes O(n²) memory, and from O(n²) time on a chain to O(n³) on a balanced tree.

    References
    ----------
    .. [1] Bar-Joseph, Gifford and Jaakkola (2001), "Fast optimal leaf ordering for hierarchical
       clustering".

    Examples
    --------
    >>> leaves_list(optimal_leaf_ordering([[0, 2, 1, 2], [1, 3, 4, 3]], [[0], [5], [1]])).tolist()
    [1, 2, 0]
    """
    input_tree, workers = as_tree(Z), ThreadExecutor(n_threads)
    condensed, n = read_condensed_distances(y, metric, workers, n_matrices=5.0)
    if n != input_tree.n_leaves:
        raise ValueError(
            f"y describes {n:,} points, but Z has {input_tree.n_leaves:,} leaves. "
            "Pass the data that the tree was built from."
        )
    left_sizes, right_sizes = input_tree.sizes[input_tree.children].T
    larger_first = left_sizes > right_sizes
    tree = input_tree.flip_children(larger_first)
    bounds = tree.starts[:, None] + tree.sizes[:, None] * [0, 1, 1]
    bounds[n:, 1] = tree.starts[tree.children[:, 1]]
    distances = _expand_distances(tree, condensed, workers)
    costs = _compute_path_costs(tree, bounds, distances, workers)

    middle = bounds[-1, 1]
    first = costs[:middle, middle:].min(axis=1).argmin()
    last = middle + costs[first, middle:].argmin()
    ends = np.empty((2 * n - 1, 2), np.intp)
    ends[-1] = (last, first) if larger_first[-1] else (first, last)  # the root is not flipped
    for stop in range(n - 1, 0, -_BLOCK_ROWS):  # in batches, for Ctrl-C
        backtrack_endpoints(
            max(stop - _BLOCK_ROWS, 0), stop, tree.children, bounds, distances, costs, ends
        )
    return tree.flip_children(ends[n:, 0] > ends[n:, 1]).to_linkage_matrix()


def _expand_distances(tree: Tree, condensed: Array, workers: ThreadExecutor) -> Array:
    """Return an upper triangular matrix in leaf order, scaled so that sums cannot overflow."""
    n = tree.n_leaves
    square, scale = np.zeros((n, n)), choose_safe_scale(float(condensed.max()))

    def fill(start: int, stop: int) -> None:
        expand_condensed(start, stop, condensed, tree.leaves, True, square)
        if scale != 1:
            square[start:stop] *= scale

    workers.parallel_for(fill, n, 4.0 * n)
    return square


def _compute_path_costs(
    tree: Tree, bounds: Array, distances: Array, workers: ThreadExecutor
) -> Array:
    n = tree.n_leaves
    costs = np.zeros((n, n))
    buffers = ThreadLocal(lambda: (np.empty((_BLOCK_ROWS, n)), np.empty(PACKED_SHAPE)))

    def fill(rows: slice, start: int, stop: int) -> None:
        row_range = start * _MIN_TASK_ROWS, stop * _MIN_TASK_ROWS
        fill_ordering_costs(
            tree.children[rows], row_range, bounds, distances, costs, *buffers.value
        )

    small, large = tree.sizes[tree.children].T
    end_pairs = np.diff(bounds).prod(axis=1)[tree.children]
    times = 0.2 * (end_pairs[:, 0] * large + end_pairs[:, 1] * small) + 5.0 * small * large
    # Expensive merges run in parallel. Consecutive cheap ones are batched in one call.
    is_parallel = times > _MIN_PARALLEL_NS
    breaks = is_parallel[1:] | is_parallel[:-1] | (np.diff(times.cumsum() // _MAX_BATCH_NS) > 0)
    with Progress("Ordering leaves", n - 1, "merges") as progress:
        for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), n - 1]):
            task = partial(fill, slice(start, stop))
            if is_parallel[start]:
                n_tasks = -(-int(small[start]) // _MIN_TASK_ROWS)
                workers.parallel_for(task, n_tasks, times[start] / n_tasks)
            else:
                task(0, n)
            progress.advance(stop - start)
    return costs
