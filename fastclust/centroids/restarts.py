"""Single runs of Lloyd's algorithm, and the selection of the best restart."""

import functools
from collections.abc import Iterable

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.chunked import Block, as_chunked
from .._data.dataset import Dataset
from .._kernels.jit import Array
from .init import Start, choose_start
from .lloyd import Fit, Step, create_state, run_lloyd
from .objectives import MEANS, Objective
from .policy import Policy, Sampler


def fit_from_centers(
    data: Dataset,
    objective: Objective,
    start: Start,
    policy: Policy,
    algorithm: str = "auto",
    keep_history: bool = False,
) -> Fit:
    state = create_state(data, objective, len(start.centers), algorithm)
    state.start(start.centers, start.nearest)
    return run_lloyd(state, Step(start.centers, history=[] if keep_history else None), policy)


def fit_kmeans(
    data: Dataset,
    n_clusters: int,
    rng: np.random.Generator,
    centers: Array | None = None,
    tol: float = 0.0,
) -> Fit:
    """Run k-means once, from k-means++ or from `centers` in the scaled units of `data`."""
    init = "k-means++" if centers is None else Start(centers)
    start = choose_start(data, MEANS, init, n_clusters, Sampler(rng))
    return fit_from_centers(data, MEANS, start, Policy(tol=tol))


def _find_label_pairs(block: Block) -> Array:
    a, b = block.arrays
    return np.unique(a.astype(np.int64) << 32 | b)


def _is_same_partition(a: Fit, b: Fit) -> bool:
    if not np.array_equal(np.sort(a.sizes), np.sort(b.sizes)):
        return False
    both = as_chunked(a.labels, "labels", ThreadExecutor(1)).zip_blocks(b.labels, "labels")
    pairs = both.fold_blocks(_find_label_pairs, lambda parts: np.unique(np.concatenate(parts)))
    return len(pairs) == np.count_nonzero(a.sizes)


def select_best_fit(fits: Iterable[Fit], margin: float = 0.0) -> Fit:
    """Return the best fit. A later one must differ, and lower the inertia by the ratio `margin`."""

    def select_better(best: Fit, fit: Fit) -> Fit:
        is_better = fit.inertia < best.inertia * (1 - margin) and not _is_same_partition(fit, best)
        return fit if is_better else best

    return functools.reduce(select_better, fits)
