"""Bisecting k-means: split one cluster at a time by 2-means.

Steinbach, Karypis and Kumar (2000), "A comparison of document clustering techniques".
"""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_count, as_generator, check_choice
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._data.dataset import LocalDataset
from .._data.feature_weights import FeatureWeights
from .._kernels.jit import Array
from .assign import NO_BOUNDS
from .init import INIT_METHODS, choose_start, is_random
from .lloyd import Fit, assign_labels, create_state, fill_empty_clusters, run_lloyd_steps
from .objectives import Objective, as_local, get_means_objective
from .policy import Policy
from .problem import KMeansProblem
from .restarts import fit_from_centers, select_best_fit
from .result import KMeansResult

STRATEGIES = ("biggest_inertia", "largest_cluster")

type _Bisector = Callable[[LocalDataset], tuple[Array, Array]]


def _build_labels(n_rows: int, members: dict[int, Array], leaves: list[int]) -> Array:
    labels = np.empty(n_rows, np.int32)
    for label, leaf in enumerate(leaves):
        labels[members.get(leaf, [])] = label
    return labels


class BisectionTree:
    """Split s turns the node `parents[s]` into the nodes 2s + 1 and 2s + 2. The root is node 0.

    `bisect` returns the labels and centers of a cluster's two children.
    """

    def __init__(
        self, data: LocalDataset, objective: Objective, k: int, bisect: _Bisector, strategy: str
    ) -> None:
        root = run_lloyd_steps(data, objective, data.get_rows(np.zeros(1, np.intp)), 1)
        self._data, self._objective, self.parents = data, objective, list[int]()
        self.centers, self.inertias = [root.centers[0]], [root.inertia]
        self._members = {0: np.arange(data.n)}  # the row indices of each leaf
        paths, queue = [""], [(0.0, "", 0)]  # ties go to the leftmost leaf
        with Progress("bisecting k-means", k - 1, "splits") as progress:
            while queue and len(self._members) < k:
                _, path, parent = heapq.heappop(queue)
                for side, node in enumerate(self._split_node(parent, bisect)):
                    size = len(self._members[node])
                    score = size if strategy == "largest_cluster" else self.inertias[node]
                    paths.append(f"{path}{side}")
                    heapq.heappush(queue, (-score, paths[node], node))
                progress.advance()
        self.leaves = sorted(self._members, key=paths.__getitem__)

    def _split_node(self, parent: int, bisect: _Bisector) -> range:
        """Return the new nodes, of which there are none if all rows of `parent` are equal."""
        rows, first = self._members[parent], len(self.centers)
        if self.inertias[parent] and len(rows) > 1:
            subset = self._data.take(rows) if parent else self._data
            labels, centers = bisect(subset)
            if 0 < np.count_nonzero(labels) < len(rows):
                self.parents.append(parent)
                self.centers.extend(centers)
                costs = subset.apply_weights(self._objective.compute_costs(subset, centers, labels))
                self.inertias.extend(np.bincount(labels, costs))
                self._members |= {first + side: rows.compress(labels == side) for side in (0, 1)}
                del self._members[parent]
        return range(first, len(self.centers))

    def get_leaf_centers(self, n_clusters: int) -> Array:
        """Return the leaf centers from left to right, repeated to fill `n_clusters`."""
        return np.array([self.centers[leaf] for leaf in np.resize(self.leaves, n_clusters)])

    def get_labels(self) -> Array:
        return _build_labels(self._data.n, self._members, self.leaves)

    def build_linkage(self) -> Array:
        """Return the linkage matrix that reverses the splits, with the inertias as heights."""
        node_ids = {leaf: label for label, leaf in enumerate(self.leaves)}
        sizes = dict.fromkeys(self.leaves, 1)
        Z = np.empty((len(self.parents), 4))
        for step, (s, node) in enumerate(reversed(list(enumerate(self.parents)))):
            left, right = 2 * s + 1, 2 * s + 2
            node_ids[node], sizes[node] = len(self.leaves) + step, sizes[left] + sizes[right]
            height = self._objective.to_original_inertia(self.inertias[node], self._data.units)
            Z[step] = *sorted((node_ids[left], node_ids[right])), height, sizes[node]
        return Z


def predict_from_tree(
    data: LocalDataset, objective: Objective, centers: Array, parents: list[int], leaves: list[int]
) -> Array:
    """Label rows by descending to the nearer child at each split of a fitted tree."""
    members = {0: np.arange(data.n)}
    for s, parent in enumerate(parents):
        if len(indices := members.pop(parent, np.empty(0, np.intp))):
            subset = data.take(indices) if parent else data
            sides = assign_labels(subset, objective, centers[2 * s + 1 : 2 * s + 3])
            members |= {2 * s + 1 + side: indices.compress(sides == side) for side in (0, 1)}
    return _build_labels(data.n, members, leaves)


@fill_docstring
def bisecting_kmeans(
    X: ArrayLike,
    n_clusters: int,
    init: str = "k-means++",
    *,
    n_init: int = 1,
    max_iter: int = 4,
    sample_size: int = 500,
    bisecting_strategy: str = "biggest_inertia",
    metric: str = "euclidean",
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> KMeansResult:
    """Split one cluster at a time by 2-means, then run one Lloyd iteration on all rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The data: n rows of d finite numbers. It is never modified.
    {n_clusters}
    init : {"k-means++", "random", "online", "first", "maximin"}, default "k-means++"
        The initialization of each split.
    n_init : int, default 1
        The number of restarts of each split.
    max_iter : int, default 4
        The maximum number of iterations in each split.
    sample_size : int, default 500
        For a larger cluster, 2-means is fitted on a random sample of this many rows.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default "biggest_inertia"
        Which cluster to split next. A cluster whose rows are all equal is skipped.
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
        Its `tree` is a linkage matrix over the nonempty clusters, whose heights are the inertias of
        the clusters that were split.

    See Also
    --------
    kmeans : Clusters around means.
    divisive : A tree from the top down.

    References
    ----------
    .. [1] Steinbach, Karypis and Kumar (2000), "A comparison of document clustering techniques".

    Examples
    --------
    >>> bisecting_kmeans([[0], [2], [10], [12]], 2, rng=0).tree.tolist()
    [[0.0, 1.0, 104.0, 2.0]]
    """
    objective, generator = get_means_objective(metric), as_generator(rng)
    check_choice(init, "init", INIT_METHODS)
    check_choice(bisecting_strategy, "bisecting_strategy", STRATEGIES)
    n_init, max_iter = as_count(n_init, "n_init"), as_count(max_iter, "max_iter")
    n_runs = n_init if is_random(init) else 1
    sample_size = as_count(sample_size, "sample_size", minimum=2)
    problem = KMeansProblem(
        X,
        n_clusters,
        init,
        objective,
        sample_weight,
        generator,
        n_threads,
        scale=scale,
        feature_weights=feature_weights,
        allow_missing=allow_missing,
    )
    data, k = as_local(problem.data), problem.n_clusters

    def fit_two_means(subset: LocalDataset) -> Fit:
        starts = (choose_start(subset, objective, init, 2, problem.sampler) for _ in range(n_runs))
        return select_best_fit(
            fit_from_centers(subset, objective, start, Policy(max_iter), NO_BOUNDS)
            for start in starts
        )

    def bisect(subset: LocalDataset) -> tuple[Array, Array]:
        if subset.n > sample_size:
            sample = subset.take(generator.choice(subset.n, sample_size, replace=False))
            centers = fit_two_means(sample).centers
            state = create_state(subset, objective, 2, NO_BOUNDS)
            state.assign(centers)
            update = state.update(centers)
            if not update.n_empty:  # a sample can miss the few rows that differ
                return state.get_labels(), update.centers
        return fit_two_means(subset)[:2]

    positive_rows = data if data.weights is None else data.take(np.flatnonzero(data.weights))
    splits = BisectionTree(positive_rows, objective, k, bisect, bisecting_strategy)
    fit = run_lloyd_steps(data, objective, splits.get_leaf_centers(k), 1)
    fit = fit._replace(n_iter=len(splits.parents), converged=True)
    return problem.build_result(fill_empty_clusters(data, objective, fit), splits.build_linkage())
