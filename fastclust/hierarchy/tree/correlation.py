"""The cophenetic correlation, summed over blocks of pairs so that no matrix is stored."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._distances import CondensedDistances, DistanceSource, MetricLike, as_metric
from ..._input import InputSpec, validate_input
from ..._kernels.hierarchy.tree.distances import choose_safe_scale
from ..._kernels.hierarchy.tree.statistics import sum_cophenetic_products
from ..._kernels.jit import Array
from .structure import Tree, as_tree

_BLOCK_COLUMNS, _BLOCK_ROWS = 256, 512  # a block fits in the cache


@fill_docstring
def cophenetic_correlation(
    Z: ArrayLike,
    X: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    metric_params: Mapping[str, Any] | None = None,
    allow_missing: bool = False,
    n_threads: int | None = None,
) -> float:
    """Measure how well a tree preserves the distances between rows, with no matrix.

    This is ``cophenet(Z, pdist(X, metric))[0]``, in memory that is linear in the rows.

    Parameters
    ----------
    {Z}
    X : array-like or sparse matrix of shape (n, d), or array-like of shape (n (n - 1) / 2,)
        The rows, or their condensed distances.
    {metric}
        With "precomputed", `X` is a square matrix of distances.
    metric_params : dict, optional
        Arguments of the metric, as in `linkage`.
    {allow_missing}
    {n_threads}

    Returns
    -------
    float
        The Pearson correlation between the distance of each pair and the height at which it meets.
        It is NaN if all the distances or all the heights are equal.

    See Also
    --------
    fastclust.hierarchy.branch_support : The bootstrap probability of each branch.

    References
    ----------
    .. [1] Sokal and Rohlf (1962), "The comparison of dendrograms by objective methods".

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 4.5, 3]]
    >>> round(cophenetic_correlation(Z, [[0.0], [1.0], [5.0]]), 3)
    0.971
    """
    tree, workers = as_tree(Z), ThreadExecutor(n_threads)
    spec = InputSpec(as_metric(metric, metric_params), allow_missing=allow_missing)
    source = validate_input(X, spec, workers, accept_condensed=True).to_source()
    if source.n != (n := tree.n_leaves):
        raise ValueError(f"X has {source.n:,} rows, but Z has {n:,} leaves. Pass the tree's rows.")
    tree.check_finite_heights()
    n_pairs = tree.sizes[tree.children].prod(axis=1)  # that meet at each merge
    heights = tree.heights * choose_safe_scale(tree.heights.max())
    heights -= heights[n_pairs.argmax()]  # so that equal heights become exactly zero
    heights -= np.average(heights, weights=n_pairs)
    # A callable metric may not be thread-safe.
    workers = ThreadExecutor(1) if callable(metric) else workers
    total, squares, products = _sum_pairs(tree, heights, source, workers)
    sq_deviations = max(squares - total / math.comb(n, 2) * total, 0)
    denominator = math.sqrt(sq_deviations) * math.sqrt((n_pairs * heights**2).sum())
    return float(np.clip(products / denominator, -1, 1)) if denominator else math.nan


def _choose_scale_and_shift(source: DistanceSource, workers: ThreadExecutor) -> tuple[float, float]:
    """Return a scale that keeps squares in range, and a shift that avoids cancellation.

    The shift is the median of n sampled pairs. A median is within a standard deviation of the mean.
    """
    rows = np.random.default_rng(0).permutation(source.n)
    sample = source.compute_paired(np.column_stack([rows, np.roll(rows, 1)]), workers)
    scale = choose_safe_scale(
        source.max_magnitude if isinstance(source, CondensedDistances) else sample.max()
    )
    return scale, float(np.median(sample * scale))


def _sum_pairs(
    tree: Tree, heights: Array, source: DistanceSource, workers: ThreadExecutor
) -> Array:
    """Sum the shifted distances, their squares, and their products with `heights`."""
    n, leaves = tree.n_leaves, tree.leaves
    scale_and_shift = _choose_scale_and_shift(source, workers)
    adjacent_merges = np.zeros(n, np.uintp)  # the merge that joins each leaf to the one before it
    adjacent_merges[tree.starts[tree.children[:, 1]]] = np.arange(n - 1)
    starts = range(0, n, _BLOCK_COLUMNS)[::-1]  # the longest task first

    def sum_columns(task: int) -> Array:
        start, sums = starts[task], np.zeros(3)
        stop = min(start + _BLOCK_COLUMNS, n)
        compute_distances = source.make_distance_function(leaves[start:stop], ThreadExecutor(1))
        ancestors = np.zeros(stop, np.uintp)
        between = adjacent_merges[1:start]
        ancestors[: len(between)] = np.maximum.accumulate(between[::-1])[::-1]
        for row in range(0, stop, _BLOCK_ROWS):
            block = np.ascontiguousarray(compute_distances(leaves[:stop][row : row + _BLOCK_ROWS]))
            merges = ancestors[row:], start - row, adjacent_merges[start:stop]
            sums += sum_cophenetic_products(block, *merges, heights, *scale_and_shift)
        progress.advance(math.comb(stop, 2) - math.comb(start, 2))
        return sums

    with Progress("cophenetic correlation", math.comb(n, 2), "pairs") as progress:
        return np.sum(workers.map(sum_columns, len(starts), 2.0 * n * n), axis=0)
