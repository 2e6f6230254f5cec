"""Bootstrap support for the branches of a tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import memory
from .._core.arguments import as_count, as_generator
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.containers import is_sparse
from .._data.shards import join_if_sparse
from .._distances import DistanceSource, MetricLike, as_metric
from .._input import InputSpec, validate_input
from .._kernels.hierarchy.tree.support import BranchIndex, count_matching_branches
from .._kernels.jit import Array
from .job import LinkageJob
from .merges import StopCriterion
from .methods import MethodLike, as_method
from .plan import build_tree
from .resampling import choose_resampler
from .tree.structure import Tree, read_tree

_FEATURES_PER_BATCH = 2**20
_MAX_CONCURRENT_ROWS = 10_000  # a larger tree in a worker thread would delay Ctrl-C too long


@fill_docstring
def branch_support(
    X: ArrayLike,
    method: MethodLike = "average",
    metric: MetricLike = "euclidean",
    *,
    n_resamples: int = 1000,
    beta: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Build a tree, and find how often each branch recurs when the features are resampled.

    Each resample draws d of the d features with replacement, and clusters the same rows. A branch
    recurs if the new tree has one with exactly its leaves.

    Parameters
    ----------
    {X}
    method : str, sequence of four floats, or callable, default "average"
        A method of `linkage`.
    {metric}
    n_resamples : int, default 1000
        The number of resamples. With 1000, a fraction has a standard error of at most 0.016.
    beta : float, optional
        The β of "flexible", by default -0.25.
    metric_params : dict, optional
        Arguments of the metric. "w" and "V" are resampled with their features.
    {rng}
    {n_threads}

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        The tree of all the features, as `linkage` gives it.
    support : ndarray of shape (n - 1,)
        For each row of `Z`, the fraction of resamples in which it recurs. The root has 1.

    See Also
    --------
    fastclust.hierarchy.to_newick : Export a tree.
    fastclust.stability : Whether other samples give the same clusters.

    Notes
    -----
    This is the bootstrap probability (BP) of R's pvclust, and is not a p-value. It assumes many
    features that are roughly independent. A branch as high as its parent does not count, since
    it only records how a tie was broken.

    References
    ----------
    .. [1] Felsenstein (1985), "Confidence limits on phylogenies: an approach using the bootstrap".
    .. [2] Day (1985), "Optimal algorithms for comparing trees with labeled leaves".

    Examples
    --------
    >>> X = [[0, 0, 0], [1, 1, 1], [8, 9, 8], [9, 8, 9]]
    >>> Z, support = branch_support(X, rng=0)
    >>> support.tolist()
    [1.0, 1.0, 1.0]
    """
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    n_resamples, linkage_method = as_count(n_resamples, "n_resamples"), as_method(method, beta)
    if is_sparse(X := join_if_sparse(X, "X")):
        raise ValueError("X is sparse, but branch_support needs dense rows. Give X.toarray().")
    spec = InputSpec(as_metric(metric, metric_params))
    source = validate_input(X, spec, workers, accept_condensed=True).to_source()
    _check_resampling(source)
    job = LinkageJob(source, linkage_method, StopCriterion(source.n - 1), workers)
    Z = build_tree(job)
    counts = _count_recurrences(job, metric_params or {}, read_tree(Z), n_resamples, generator)
    return Z, counts[source.n :] / n_resamples


def _check_resampling(source: DistanceSource) -> None:
    space = source.space
    if space is None:
        raise ValueError("X holds distances, which have no features to resample. Pass the rows.")
    if space.n_features < 2:
        raise ValueError("X has one feature, so every resample is the same. Pass more features.")
    if not space.metric.supports_resampling:
        raise ValueError(
            f"branch_support cannot resample the features of the {space.metric.name} distance, "
            "which is undefined when a feature is drawn twice. Use a metric that treats all "
            "features alike, such as 'cityblock' or 'seuclidean'."
        )


def _index_branches(tree: Tree) -> BranchIndex:
    left, right = tree.children.T
    left_by_last, right_by_first = np.zeros((2, tree.n_leaves), np.intp)
    left_by_last[tree.starts[right] - 1], right_by_first[tree.starts[right]] = left, right
    return BranchIndex(tree.starts, tree.sizes, left_by_last, right_by_first)


def _count_recurrences(
    job: LinkageJob,
    params: Mapping[str, Any],
    tree: Tree,
    n_resamples: int,
    generator: np.random.Generator,
) -> Array:
    """Return, for each node of `tree`, the number of resamples that contain it."""
    (n, n_features), n_threads = job.space.rows.shape, job.workers.n_threads
    resampler, branches = choose_resampler(job, params), _index_branches(tree)
    fits_in_memory = memory.can_allocate(n_threads * 16 * n * (n + 2 * n_features), None)
    has_callback = callable(job.space.metric.name) or job.method.coefficients is not None
    # Parallelize over resamples if possible, and otherwise within each tree.
    is_concurrent = n <= _MAX_CONCURRENT_ROWS and fits_in_memory and not has_callback
    resample_workers = job.workers if is_concurrent else ThreadExecutor(1)
    tree_workers = ThreadExecutor(1) if is_concurrent else job.workers
    cost = n * (n / 2 * (5 + job.space.pair_cost) + 200)
    counts = np.zeros(2 * n - 1, np.intp)
    batch_size = n_threads * (1 + _FEATURES_PER_BATCH // n_features)

    def count_batch(start: int, stop: int, draws: Array) -> Array:
        try:
            trees = resampler.build_trees(draws[start:stop], tree_workers)
        except ValueError as error:
            raise ValueError(f"In a resample of the features: {error}") from error
        batch_counts = np.zeros_like(counts)
        count_matching_branches(trees, branches, np.empty((len(counts), 2), np.intp), batch_counts)
        progress.advance(stop - start)
        return batch_counts

    with Progress("branch support", n_resamples, "resamples") as progress:
        for n_done in range(0, n_resamples, batch_size):
            shape = min(batch_size, n_resamples - n_done), n_features
            draws = generator.integers(n_features, size=shape)
            counts += sum(resample_workers.parallel_for(count_batch, len(draws), cost, draws))
    return counts
