"""Low-inertia k-means fits for a range of k, from a few deterministic initializations.

Random restarts rarely separate all of many clusters. Ward's clusters, a split of the fit for k - 1
or a merge in the fit for k + 1 usually does, and converges in few iterations.
"""

import numpy as np
from scipy.spatial.distance import cdist

from ..._data.dense import DenseDataset
from ..._data.labels import as_partition
from ..._kernels.jit import Array
from ...centroids import MEANS, Fit, can_solve_1d, compute_cluster_means, fit_kmeans, solve_1d_path
from ...hierarchy import cut_tree, linkage
from ...metrics import read_float64_dataset
from ..null_models import draw_fixed_indices

_TOLERANCE, _COARSE_TOLERANCE = 1e-4, 1e-3
_MIN_WARD_ROWS = 1000
_WARD_ROWS_PER_CLUSTER = 30


def _compute_ward_centers(data: DenseDataset, ks: list[int]) -> list[Array]:
    size, workers = max(_MIN_WARD_ROWS, _WARD_ROWS_PER_CLUSTER * ks[-1]), data.workers
    rows = data.X[draw_fixed_indices(data.n, size)]
    sample = read_float64_dataset(rows, workers)
    cuts = cut_tree(linkage(rows, "ward", n_threads=workers.n_threads), ks).T
    means = (compute_cluster_means(sample, as_partition(cut, sample.n, workers))[0] for cut in cuts)
    return [sample.units.to_original_centers(centers) for centers in means]


def _split_cluster(data: DenseDataset, fit: Fit) -> Array:
    """Add a center to the highest-cost cluster, a third of the way to its farthest row."""
    costs = data.compute_sq_distances(fit.centers, fit.labels)
    cluster = np.bincount(fit.labels, costs).argmax()
    center, farthest = fit.centers[cluster], np.where(fit.labels == cluster, costs, -1).argmax()
    return np.vstack([fit.centers, center + (data.X[farthest] - center) / 3])


def _merge_clusters(fit: Fit) -> Array:
    """Return the centers after merging the pair of clusters with the minimum Ward cost."""
    centers, sizes = fit.centers.copy(), np.maximum(fit.sizes, 1)
    costs = cdist(centers, centers, "sqeuclidean") / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    a, b = divmod(costs.argmin(), len(costs))
    centers[a] += (centers[b] - centers[a]) * (sizes[b] / (sizes[a] + sizes[b]))
    return np.delete(centers, b, axis=0)


def fit_kmeans_path(
    data: DenseDataset, ks: list[int], rng: np.random.Generator, is_thorough: bool
) -> list[Fit]:
    """Return a fit for each of the sorted `ks`. Unless `is_thorough`, use only Ward's centers."""
    if can_solve_1d(data, MEANS):
        return list(solve_1d_path(data, MEANS, ks))
    fits: dict[int, Fit] = {}

    def try_start(k: int, start: Array) -> None:
        fit = fit_kmeans(data, k, rng, start, tol=_TOLERANCE if is_thorough else _COARSE_TOLERANCE)
        if k not in fits or fit.inertia < fits[k].inertia:
            fits[k] = fit

    for k, start in zip(ks, _compute_ward_centers(data, ks), strict=True):
        try_start(k, start)
        if is_thorough and k - 1 in fits:
            try_start(k, _split_cluster(data, fits[k - 1]))
    for k in reversed(ks):
        if is_thorough and k + 1 in fits:
            try_start(k, _merge_clusters(fits[k + 1]))
    return [fits[k] for k in ks]
