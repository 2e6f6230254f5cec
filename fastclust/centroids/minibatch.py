"""Mini-batch k-means: each center is a moving average of its rows in random batches.

Sculley (2010), "Web-scale k-means clustering".
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_count, as_generator, as_non_negative
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._data.chunked import is_chunked
from .._data.containers import is_dask
from .._data.dataset import Dataset, LocalDataset
from .._data.feature_weights import FeatureWeights
from .._kernels.jit import Array
from .init import InitLike, choose_start
from .lloyd import fill_empty_clusters, run_lloyd_steps
from .moving_averages import MiniBatchTrainer, create_averages, is_relocation_step, sample_rows
from .objectives import get_means_objective
from .problem import KMeansProblem
from .result import KMeansResult

_DEFAULT_TOL = 3e-4
# At the default `tol`, a run ends once it has reached all of these.
_SUFFICIENT_PASSES, _SUFFICIENT_ROWS, _SUFFICIENT_STEPS = 3, 160_000, 20
_CONVERGED_STEPS = 3  # consecutive steps within `tol`, since one may be by chance
_PREFETCH_SIZE = 2**23  # values
_MIN_RELOCATION_GAIN = 3  # times `tol`. After a step that gains less, the centers only converge


def _iter_random_batches(
    data: Dataset, size: int, rng: np.random.Generator, max_batches: int
) -> Iterator[LocalDataset]:
    """Yield unweighted batches from shuffled passes over the rows, which are sampled by weight.

    On embeddings, batches drawn with replacement end with a 2% higher inertia.
    """
    prefetch_count = 1  # one scan of a file reads several batches
    if not isinstance(data, LocalDataset):
        prefetch_count = min(max_batches, 64, 1 + _PREFETCH_SIZE // (size * data.n_features))
    count, queue = prefetch_count * size, np.empty(0, np.intp)
    while True:
        while len(queue) < count:
            sample = sample_rows(data, min(data.n, max_batches * size), rng)
            queue = np.append(queue, rng.permutation(sample))
        rows = data.take(np.sort(queue[:count].reshape(-1, size)).ravel()).with_weights(None)
        queue = queue[count:]
        for first in range(0, count, size):
            yield rows.take(np.arange(first, first + size)) if prefetch_count > 1 else rows


def _count_sufficient_steps(n_rows: int, batch_size: int, tol: float) -> float:
    """Return a step limit for small clusters, whose shifts are mostly sampling noise.

    That noise falls as 1 / step², hence the root.
    """
    row_count = max(_SUFFICIENT_PASSES * n_rows, _SUFFICIENT_ROWS)
    n_steps = max(row_count / batch_size, _SUFFICIENT_STEPS)
    return n_steps * math.sqrt(_DEFAULT_TOL / tol) if tol else math.inf


def _run_minibatch(
    data: Dataset,
    centers: Array,
    rng: np.random.Generator,
    batch_size: int,
    max_iter: int,
    tol: float,
) -> tuple[Array, int, bool]:
    """Return the centers, the number of steps, and whether the run converged."""
    max_steps = math.ceil(min(max_iter, _count_sufficient_steps(data.n, batch_size, tol)))
    k, converged_steps, is_exploring = len(centers), 0, True
    trainer = MiniBatchTrainer(
        data, create_averages(centers.copy(), np.zeros(k), rng), centers[:: 1 + k // 128]
    )
    batches = _iter_random_batches(data, batch_size, rng, max_steps)
    with Progress("mini-batch k-means", None, "batches") as progress:
        for step in range(1, max_steps + 1):
            shifts = trainer.centers.astype(np.float64)
            decay = (1 - 1 / step) ** 2  # batch t has weight t², so that early assignments fade
            should_relocate = is_exploring and is_relocation_step(step, max_steps)
            labels, sq_distances = trainer.train_batch(next(batches), decay, 1.0, should_relocate)
            progress.advance()
            shifts -= trainer.centers
            gain = np.einsum("cf,cf->c", shifts, shifts)[labels].sum()
            max_gain = tol * sq_distances[:, 0].sum()
            is_exploring &= gain > _MIN_RELOCATION_GAIN * max_gain
            converged_steps = converged_steps + 1 if gain <= max_gain else 0
            if converged_steps == _CONVERGED_STEPS:
                return trainer.get_centers(), step, True
    return trainer.get_centers(), max_steps, max_steps < max_iter


@fill_docstring
def minibatch_kmeans(
    X: ArrayLike,
    n_clusters: int,
    init: InitLike = "k-means++",
    *,
    batch_size: int | None = None,
    max_iter: int = 300,
    tol: float = _DEFAULT_TOL,
    metric: str = "euclidean",
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> KMeansResult:
    """Run k-means on random batches of rows, and then take two steps on all of them.

    Each center is a moving average in which later batches count more. A center that is cheap to
    remove is moved to split another cluster, if that gains more than its own rows lose.

    It trades a slightly higher inertia for time. Labels are still exact nearest centers, and all
    clusters are in use if there are enough distinct rows.

    Parameters
    ----------
    {rows}
    {n_clusters}
    {init}
    batch_size : int, optional
        By default two rows for each cluster, up to an eighth of the rows, and at least 4,096.
    max_iter : int, default 300
        The maximum number of batches.
    tol : float, default 3e-4
        Stop after three consecutive steps whose shifts amount to less than this fraction of the
        batch's inertia. At the default, also stop after three passes over the rows, but no sooner
        than 20 batches and 160,000 rows. A quarter of the `tol` doubles that limit.
    {means_metric}
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
    {rng}
    {n_threads}

    Returns
    -------
    KMeansResult
        Its `n_iter` counts the batches.

    See Also
    --------
    kmeans : Clusters around means.
    KMeansStream : The same for rows that arrive in batches.

    References
    ----------
    .. [1] Sculley (2010), "Web-scale k-means clustering".

    Examples
    --------
    >>> sorted(minibatch_kmeans([[0], [2], [10], [12]], 2, rng=0).centers.tolist())
    [[1.0], [11.0]]
    """
    objective, generator = get_means_objective(metric), as_generator(rng)
    max_iter, tol = as_count(max_iter, "max_iter"), as_non_negative(tol, "tol")
    if is_dask(X) and sample_weight is not None:
        raise ValueError("minibatch_kmeans cannot weigh the rows of a Dask collection. Use kmeans.")
    arguments = X, n_clusters, init, objective, sample_weight, generator, n_threads, is_chunked(X)
    problem = KMeansProblem(
        *arguments, scale=scale, feature_weights=feature_weights, allow_missing=allow_missing
    )
    data, k, sampler = problem.data, problem.n_clusters, problem.sampler
    size = max(4096, min(2 * k, data.n // 8))
    size = size if batch_size is None else as_count(batch_size, "batch_size")
    size = min(size, data.n)
    is_sampled = isinstance(problem.init, str) and problem.init != "first"
    seed_batches = _iter_random_batches(data, max(size, 3 * k), generator, 1)
    seed_data = next(seed_batches) if is_sampled else data
    centers = choose_start(seed_data, objective, problem.init, k, sampler).centers
    n_steps, converged = 0, True
    if tol < np.inf:
        centers, n_steps, converged = _run_minibatch(data, centers, generator, size, max_iter, tol)
    fit = run_lloyd_steps(data, objective, data.units.round_centers(centers), 2)
    fit = fit._replace(n_iter=n_steps, converged=converged)
    return problem.build_result(fill_empty_clusters(data, objective, fit))
