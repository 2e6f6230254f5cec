"""Hierarchical clustering as an estimator."""

import heapq
from typing import Any, Self

import numpy as np
from sklearn import cluster
from sklearn.utils.validation import check_array, check_is_fitted, check_memory, validate_data

from ..._core.arguments import as_cluster_count
from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored, public_in
from ..._core.threads import ThreadExecutor
from ..._data.containers import drop_saved_index, is_frame, is_sparse
from ..._data.validation import check_values
from ..._distances import MetricLike, as_metric
from ..._input import InputSpec, validate_input
from ..._kernels.jit import Array
from ...hierarchy import (
    METHODS,
    LinkageJob,
    StopCriterion,
    build_tree,
    find_roots,
    read_tree,
    validate_connectivity,
)
from ..call_log import record_call, record_fallback
from .base import check_rows, load_parts
from .edge_linkage import link_by_edges
from .patched_meta import PatchedEstimatorMeta, is_patched

# For these, scikit-learn's single linkage uses Prim's algorithm and leaves children unsorted.
_PRIM_METRICS = "euclidean l2 cityblock l1 manhattan chebyshev minkowski hamming jaccard"
# For these too, but with its own distance formulas, so the fit is delegated to it.
_DELEGATED_METRICS = (
    "braycurtis canberra dice haversine mahalanobis matching rogerstanimoto russellrao seuclidean "
    "sokalsneath"
)


def _compute_linkage(
    X: Array, connectivity: Any, method: str, metric: MetricLike, n_merges: int
) -> tuple[Array, int]:
    """Return at least `n_merges` rows of the linkage matrix, and the connected component count."""
    workers, data, data_metric = ThreadExecutor(), X, metric
    if callable(metric) and connectivity is None:  # with a graph, it takes two rows instead
        n, data, data_metric = X.shape[0], np.asarray(metric(X)), "precomputed"
        if data.shape != (n, n):
            raise ValueError(f"metric returned shape {data.shape}, but must map X to ({n}, {n}).")
    source = validate_input(data, InputSpec(as_metric(data_metric)), workers).to_source()
    job = LinkageJob(source, METHODS[method], StopCriterion(n_merges), workers)
    if connectivity is None:
        oriented = method == "single" and metric in _PRIM_METRICS.split()
        return build_tree(job._replace(oriented=oriented))[:n_merges], 1
    edges, n_components = validate_connectivity(connectivity, source, workers)
    if method == "ward":
        return build_tree(job._replace(edges=edges)), n_components
    return link_by_edges(job, edges, X, metric), n_components


def _cut_like_sklearn(Z: Array, n_clusters: int) -> Array:
    """Cut `Z` as scikit-learn does: a label is the cluster's index in a max-heap of node ids."""
    n = len(Z) + 1
    heap = [2 - 2 * n]
    for first, second in Z[n - n_clusters :, :2].astype(np.intp)[::-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heappushpop(heap, -second)
    labels = np.empty(2 * n - 1, np.intp)
    labels[np.negative(heap)] = np.arange(n_clusters)
    return labels[find_roots(Z[: n - n_clusters], n)[0]]


@public_in("fastclust")
@fill_docstring
class AgglomerativeClustering(
    Stored, cluster.AgglomerativeClustering, metaclass=PatchedEstimatorMeta
):
    """Hierarchical clustering, with the parameters and attributes of scikit-learn's estimator.

    Parameters
    ----------
    n_clusters : int or None, default 2
        The number of clusters, or None if `distance_threshold` is given.
    metric : str or callable, default "euclidean"
        A metric's name, "precomputed", or a callable from X to its square distance matrix.
        Ward linkage takes the Euclidean metric and, unlike scikit-learn's, "precomputed".
    memory : str or joblib.Memory, optional
        Where to cache the tree, so that another cut of the same data need not build it again.
    connectivity : array-like, sparse matrix or callable, optional
        An adjacency matrix, or a callable from X to one. Only adjacent clusters may merge.
    compute_full_tree : "auto" or bool, default "auto"
        If false, merging stops at `n_clusters`, which saves the work above the cut. "auto" stops
        early only with `connectivity` and `n_clusters` of at least max(100, 0.02 n).
    linkage : {"ward", "complete", "average", "single"}, default "ward"
        How the distance between two clusters is measured.
    distance_threshold : float, optional
        Merging stops before the first merge at this distance or more.
    compute_distances : bool, default False
        Keep `distances_` even if there is no `distance_threshold`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster.
    n_clusters_ : int
        The number of clusters found.
    children_ : ndarray of shape (merges, 2)
        The two nodes that each merge joined. Merge i makes node n + i.
    distances_ : ndarray of shape (merges,)
        The height of each merge, with `compute_distances` or `distance_threshold`.
    n_leaves_ : int
        The number of rows.
    n_connected_components_ : int
        The number of connected components of `connectivity`, before they were joined.
    {features_in}

    Notes
    -----
    With `connectivity`, single, complete and average linkage use only the distances along its
    edges, as in scikit-learn. `agglomerate` uses all pairs of rows in the two clusters.

    {cite_muellner}

    Examples
    --------
    >>> AgglomerativeClustering(2).fit_predict([[0], [1], [10], [11]]).tolist()
    [1, 1, 0, 0]
    """

    _estimator_type = "clusterer"  # some libraries still read this instead of the tags

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse()
        return tags

    def _accepts_sparse(self) -> bool:
        return self.metric != "precomputed" and not is_patched()

    def _check_parameters(self) -> None:
        self._validate_params()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be None.")
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if there is a distance_threshold.")
        if self.linkage == "ward" and self.metric not in ("euclidean", "l2", "precomputed"):
            raise ValueError(
                f"metric is {self.metric!r}, but Ward can only work with euclidean distances. "
                "Use 'euclidean' or 'precomputed', or another linkage."
            )

    def _should_build_full_tree(self, n: int) -> bool:
        if self.distance_threshold is not None:
            return True
        if self.connectivity is None:  # scikit-learn then ignores `compute_full_tree`
            return bool(self.compute_full_tree) or is_patched()
        if self.compute_full_tree == "auto":
            return bool(self.n_clusters < max(100, 0.02 * n))
        return bool(self.compute_full_tree)

    @fill_docstring
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d), or array-like of shape (n, n)
            The rows or, if `metric` is "precomputed", their distances. Sparse rows take the metrics
            "cosine", "euclidean" and "sqeuclidean".
        {y}

        Returns
        -------
        AgglomerativeClustering
            This estimator, fitted.

        Examples
        --------
        >>> AgglomerativeClustering(2).fit([[0], [1], [10]]).children_.tolist()
        [[0, 1], [2, 3]]
        """
        self._check_parameters()
        with record_call("AgglomerativeClustering"):
            return self._fit_tree(X)

    def _fit_tree(self, X: Any) -> Self:
        workers, graph, X = ThreadExecutor(), self.connectivity, load_parts(X)
        table = drop_saved_index(X)
        if is_reordered := self.metric == "haversine" and is_frame(X):
            spec = InputSpec(as_metric(self.metric))
            X = validate_input(X, spec, workers, keep_low_precision=False).matrix.values
        if graph is None and self.linkage == "single" and self.metric in _DELEGATED_METRICS.split():
            record_fallback(f"metric={self.metric!r} is not compiled")
            for name in vars(self).keys() & {"_heights", "distances_"}:  # of an earlier fit
                delattr(self, name)
            super().fit(X)
            if is_reordered:
                validate_data(self, table, skip_check_array=True)
            return self
        checked = check_rows(X, self, sparse=self._accepts_sparse())
        # A callable metric, and scikit-learn's edge distances, would compute in low precision.
        keep_low_precision = graph is None and not callable(self.metric)
        rows = validate_input(
            checked, InputSpec(), workers, keep_low_precision=keep_low_precision
        ).matrix
        if self.metric != "precomputed":  # one triangle of a distance matrix may be NaN
            check_values(rows, workers)
        validate_data(self, table if hasattr(X, "shape") else rows.values, skip_check_array=True)
        X = rows.values
        if (n := X.shape[0]) < 2:
            raise ValueError("X has 1 sample, but a minimum of 2 is required.")
        if graph is not None:
            # scikit-learn converts every dtype but float32 to float64.
            if not is_sparse(X) and np.asarray(checked).dtype != np.float32:
                X = X.astype(np.float64, copy=False)
            graph = check_array(graph(X) if callable(graph) else graph, accept_sparse="csr")
        k = 1 if self.n_clusters is None else as_cluster_count(self.n_clusters, n)
        is_full = self._should_build_full_tree(n)
        link = _compute_linkage
        if self.memory is not None:
            link = check_memory(self.memory).cache(link)
        Z, n_components = link(X, graph, self.linkage, self.metric, n - (1 if is_full else k))

        self.children_, self._heights = Z[:, :2].astype(np.intp), Z[:, 2].copy()
        self.n_leaves_, self.n_connected_components_ = n, n_components
        if self.distance_threshold is not None or self.compute_distances:
            self.distances_ = Z[:, 2].copy()
        if self.distance_threshold is not None:
            # With inversions, scikit-learn's rule can keep a merge above the threshold.
            k = n - StopCriterion(n - 1, self.distance_threshold).count_merges(Z)
        self.n_clusters_ = k
        if is_full:
            self.labels_ = _cut_like_sklearn(Z, k)
        else:
            self.labels_ = np.unique(find_roots(Z[: n - k], n)[0], return_inverse=True)[1]
        return self

    def to_linkage(self) -> Array:
        """Convert the fitted tree to a linkage matrix, for `dendrogram` and the tree functions.

        Returns
        -------
        ndarray of shape (n - 1, 4)
            For each merge: its two children, its height and its count of leaves.

        Raises
        ------
        ValueError
            If the fit stopped early or kept no heights. The message names the parameter to set.

        Examples
        --------
        >>> AgglomerativeClustering(linkage="single").fit([[0], [1], [5]]).to_linkage().tolist()
        [[0.0, 1.0, 1.0, 2.0], [3.0, 2.0, 4.0, 3.0]]
        """
        check_is_fitted(self)
        if len(self.children_) < self.n_leaves_ - 1:
            raise ValueError(
                f"The fit stopped at {self.n_clusters_:,} clusters, so the tree is incomplete. "
                "Set compute_full_tree=True and refit."
            )
        # A fit that scikit-learn made has heights only with `compute_distances`.
        heights = getattr(self, "_heights", getattr(self, "distances_", None))
        if heights is None:
            raise ValueError("The fit stored no heights. Set compute_distances=True and refit.")
        return read_tree(np.column_stack([self.children_, heights])).to_linkage_matrix()
