"""Bisecting k-means as an estimator."""

from typing import Any

import numpy as np
from sklearn import cluster

from ..._core.docstrings import fill_docstring
from ..._core.serializable import public_in
from ..._data.dataset import LocalDataset
from ..._data.validation import as_local_dataset
from ..._kernels.jit import Array
from ...centroids import (
    MEANS,
    BisectionTree,
    Fit,
    fit_from_centers,
    predict_from_tree,
    select_best_fit,
)
from .base import CenterMixin
from .policies import AbsoluteTolerance, ChoiceSampler


@public_in("fastclust")
@fill_docstring
class BisectingKMeans(CenterMixin, cluster.BisectingKMeans):
    """Bisecting k-means, as a subclass of `sklearn.cluster.BisectingKMeans`.

    It starts from one cluster, and splits a cluster by 2-means until there are `n_clusters`.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of clusters, from 1 to the number of rows.
    init : {"random", "k-means++"} or callable, default "random"
        The initialization method for each split. A callable is used as in `KMeans`.
    n_init : int, default 1
        The number of runs per split, of which the one with the lowest inertia is kept.
    {random_state}
    max_iter : int, default 300
        The maximum number of iterations per run.
    {verbose}
    tol : float, default 1e-4
        Stop a run once the centers' squared shifts sum to at most this. It is not scaled by the
        variance.
    {copy_x}
    algorithm : {"lloyd", "elkan"}, default "lloyd"
        Has no effect, since an exact method is chosen automatically.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default "biggest_inertia"
        Which cluster to split next. One whose rows are all equal is skipped.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, d)
        The centers.
    labels_ : ndarray of shape (n,)
        Each row's cluster, which need not be that of its nearest center.
    inertia_ : float
        The weighted sum of squared distances from rows to their centers.
    {features_in}

    Notes
    -----
    A split reads only its own cluster's rows and is never undone. So with many clusters this is
    usually faster than `KMeans`, and its inertia higher.

    References
    ----------
    .. [1] Steinbach, Karypis and Kumar (2000), "A comparison of document clustering techniques".

    Examples
    --------
    >>> model = BisectingKMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]])
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [11.0]]
    """

    def _fit_dataset(self, data: LocalDataset, sampler: ChoiceSampler) -> None:
        units, origin = data.units, self._compute_origin(data)
        # scikit-learn does not scale this tolerance by the variance.
        shift_limit = units.to_scaled_squares(self.tol)

        def fit_two_means(subset: LocalDataset) -> Fit:
            policy = AbsoluteTolerance(self.max_iter, shift_limit=shift_limit)
            start = self._initialize_centers(subset, 2, sampler, origin)
            return fit_from_centers(subset, MEANS, start, policy)

        def bisect_cluster(subset: LocalDataset) -> tuple[Array, Array]:
            fit = select_best_fit((fit_two_means(subset) for _ in range(self.n_init)), margin=1e-6)
            if self.verbose:
                print(f"New centroids from bisection: {units.to_original_centers(fit.centers)}")
            return fit.labels, fit.centers

        splits = BisectionTree(
            data, MEANS, self.n_clusters, bisect_cluster, self.bisecting_strategy
        )
        self._warn_about_empty_clusters(len(splits.leaves))
        self._set_centers(data, splits.get_leaf_centers(self.n_clusters))
        node_centers = units.to_original_centers(np.array(splits.centers))
        self._tree = node_centers, splits.parents, splits.leaves
        self.labels_ = splits.get_labels()
        self.inertia_ = units.to_original_total(
            sum(splits.inertias[leaf] for leaf in splits.leaves)
        )

    @fill_docstring
    def predict(self, X: Any) -> Array:
        """Label rows by descending to the nearer child at each split, not by nearest center.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n,)
            Each row's cluster.

        Examples
        --------
        >>> model = BisectingKMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]])
        >>> model.cluster_centers_[model.predict([[3.0]])].tolist()
        [[1.0]]
        """
        rows = self._validate_rows(X)
        centers, parents, leaves = self._tree
        data = as_local_dataset(rows.matrix, rows.workers, centers=centers)
        return predict_from_tree(data, MEANS, data.units.to_scaled(centers), parents, leaves)
