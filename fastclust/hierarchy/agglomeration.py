"""Agglomerative clustering that stops at flat clusters, and predicts labels for new rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_cluster_count, as_count, as_non_negative
from .._core.docstrings import fill_docstring
from .._core.report import format_html_table
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.feature_weights import FeatureWeights
from .._data.outliers import find_large_clusters
from .._distances import (
    PRECOMPUTED,
    DistanceSource,
    MetricLike,
    MetricSpace,
    as_metric,
    restore_space,
)
from .._input import FittedResult, InputSpec, load_input, validate_input
from .._kernels.jit import Array
from .connectivity import validate_connectivity
from .job import LinkageJob, check_budget, check_weights
from .merges import StopCriterion, find_roots
from .methods import MethodLike, as_method
from .plan import build_tree
from .prediction import (
    compute_min_distances,
    describe_clusters,
    find_nearest_clusters,
    get_input_dtype,
)
from .representatives import find_representatives
from .tree.cuts import compute_cut_order
from .tree.structure import read_tree

_PRECOMPUTED_SPEC = InputSpec(PRECOMPUTED)


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class Agglomeration(FittedResult):
    """Flat clusters from the bottom of a hierarchy, as found by `agglomerate`.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each row's cluster, numbered from 0 in order of first appearance.
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    merges : ndarray of shape (n - n_clusters, 4)
        The computed rows of the linkage matrix. Row i creates node n + i.

    Examples
    --------
    >>> agglomerate([[0.0], [1.0], [10.0]], 2).sizes.tolist()
    [2, 1]
    """

    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    merges: NDArray[np.float64]
    _reference: dict[str, Any] | None = None  # from `describe_clusters`
    _spec: InputSpec = _PRECOMPUTED_SPEC
    _method_name: str | None = None

    @cached_property
    def _space(self) -> MetricSpace:
        """The preprocessed reference rows. This cache is not serialized."""
        assert self._reference is not None
        return restore_space(self._reference, self._spec.metric)

    @property
    def _stored_row_count(self) -> int:
        return 0 if self._reference is None else self._reference["row_count"]

    @property
    def _holds_rows(self) -> bool:
        """Whether this result, and so its pickles and files, contain training rows."""
        return self._stored_row_count > 0

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return len(self.sizes)

    def _get_reference(self, method_name: str) -> dict[str, Any]:
        if self._reference is None:
            raise ValueError(
                f"{method_name} requires features, but these clusters came from distances. "
                "Call agglomerate on the feature matrix X."
            )
        return self._reference

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Find the cluster that each new row would join first, by the linkage's own distance.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            New rows, with the features of those that were clustered. They may be sparse if those
            were. Pass them unscaled: the fitted scaling, ranges and categories are applied.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The cluster of each row. After a fit with `distance_threshold`, a row gets -1 if its
            linkage distance to every cluster is at or above the threshold.

        Raises
        ------
        ValueError
            If the clusters were computed from precomputed distances.

        Notes
        -----
        Flexible and custom linkages use the average distance. A row that was clustered may get
        a label other than its own, since merges are never undone.

        Examples
        --------
        >>> agglomerate([[0.0], [1.0], [10.0]], 2).predict([[8.0], [2.0]]).tolist()
        [1, 0]
        >>> agglomerate([[0.0], [1.0]], distance_threshold=2).predict([[2.0], [8.0]]).tolist()
        [0, -1]
        """
        workers, reference = ThreadExecutor(n_threads), self._get_reference("predict")
        queries = self._validate_queries(X, self._space, workers)
        return find_nearest_clusters(queries, self._space, reference, workers)

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Score each row by its linkage distance to the nearest large cluster.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            As for `predict`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The distances that `predict` compares, which are higher for anomalies. Under single
            linkage, every clustered row of a large cluster has the score 0.

        Notes
        -----
        {large_clusters}

        Examples
        --------
        >>> import fastclust as fc
        >>> X = [[0], [1], [2], [50]]
        >>> fc.agglomerate(X, 2, "centroid").score_outliers(X).tolist()
        [1.0, 0.0, 1.0, 49.0]
        """
        workers, reference = ThreadExecutor(n_threads), self._get_reference("score_outliers")
        queries = self._validate_queries(X, self._space, workers)
        clusters = find_large_clusters(self.sizes)
        _, distances = compute_min_distances(queries, self._space, reference, clusters, workers)
        return self._space.units.to_original(distances)

    @fill_docstring
    def representatives(
        self, X: ArrayLike, m: int = 1, *, distinct: bool = False, n_threads: int | None = None
    ) -> NDArray[np.intp]:
        """Find the `m` rows of each cluster that are nearest its center.

        Parameters
        ----------
        X : array-like
            The rows, or the distances, that were clustered.
        m : int, default 1
            The number of rows for each cluster.
        {distinct}
        {n_threads}

        Returns
        -------
        ndarray of shape (n_clusters, m)
            Row indices, nearest first, and the lowest first on a tie. The row of a cluster with
            fewer than `m` rows is padded with ``len(X)``, which is not a valid index.

        Notes
        -----
        Under Euclidean distances, squared or not, the center is the method's own for Ward, centroid
        and median, and otherwise the mean of the rows. Under other metrics, including
        precomputed ones, rows are ranked by their summed distances to the rest of their cluster, so
        the first is its medoid. For cosine, that is the order of distance to the mean direction.

        Examples
        --------
        >>> X = [[0], [4], [3], [20]]
        >>> agglomerate(X, 2).representatives(X, 2).tolist()
        [[2, 1], [3, 4]]
        """
        m, workers = as_count(m, "m"), ThreadExecutor(n_threads)
        source: DistanceSource
        if space := self._space if self._reference else None:
            source = self._validate_queries(X, space, workers)
        elif len((X := load_input(X)).shape) == 2 and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"X has shape {X.shape}, but these clusters came from distances. Pass those."
            )
        else:
            source = validate_input(X, self._spec, workers).to_source(min_rows=1)
        return find_representatives(source, space, self.labels, m, distinct, workers)

    def __repr__(self) -> str:
        summary = f"{len(self.labels):,} rows in {self.n_clusters:,} clusters"
        if self._holds_rows:
            summary += f"; holds {self._stored_row_count:,} of the training rows for predict"
        return f"Agglomeration({summary})"

    def _repr_html_(self) -> str:
        return format_html_table(
            {"cluster": range(self.n_clusters), "rows": self.sizes}, [repr(self)]
        )


def _build_partial_tree(job: LinkageJob, algorithm: str) -> Array:
    """Return the merges below the cut that `cut_tree` makes, as a partial linkage matrix."""
    stop, n = job.stop, job.source.n
    # One extra merge shows whether the cut splits a tie.
    extended_stop = StopCriterion(min(stop.n_merges + 1, n - 1), stop.height)
    Z = build_tree(job._replace(stop=extended_stop), algorithm)
    n_merges = stop.count_merges(Z)
    if n_merges in (0, len(Z)) or Z[n_merges - 1, 2] != Z[n_merges, 2]:
        return Z[:n_merges]
    # The cut splits a tie, which is broken by depth in the whole tree.
    Z = Z if len(Z) == n - 1 else build_tree(job._replace(stop=StopCriterion(n - 1)), algorithm)
    rows, node_ids = np.sort(compute_cut_order(read_tree(Z))[:n_merges]), np.arange(2 * n - 1)
    node_ids[n + rows] = n + np.arange(n_merges)
    return np.column_stack([node_ids[Z[rows, :2].astype(np.intp)], Z[rows, 2:]])


@fill_docstring
def agglomerate(
    X: ArrayLike,
    n_clusters: int | None = None,
    method: MethodLike = "ward",
    metric: MetricLike = "euclidean",
    *,
    distance_threshold: float | None = None,
    beta: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    connectivity: Any = None,
    algorithm: str = "auto",
    memory_budget: float | None = None,
    n_threads: int | None = None,
) -> Agglomeration:
    """Merge until `n_clusters` are left, or the next merge would reach `distance_threshold`.

    Pass either or both. The labels are those that `cut_tree` finds in the tree of `linkage`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or array-like of shape (n (n - 1) / 2,)
        Rows, or their condensed distances, as in `fastclust.hierarchy.linkage`.
    n_clusters : int, optional
        The minimum number of clusters.
    method : str, sequence of four floats, or callable, default "ward"
        A method of `fastclust.hierarchy.linkage`, which describes the other options in full.
    metric : str or callable, default "euclidean"
        A metric of `fastclust.hierarchy.linkage`, such as "cosine", "gower" or "precomputed".
    distance_threshold : float, optional
        Make no merge at this height or above. `predict` then gives -1 to a row that is at least
        this far from every cluster.
    beta, metric_params : optional
        The parameters of the method and of the metric, as in `fastclust.hierarchy.linkage`.
    {scale}
    {feature_weights}
    {allow_missing}
    sample_weight, connectivity, algorithm, memory_budget : optional
        As in `fastclust.hierarchy.linkage`.
    {n_threads}

    Returns
    -------
    Agglomeration
        The labels, the sizes and the merges. Its `predict` labels new rows.

    Raises
    ------
    ValueError
        If neither `n_clusters` nor `distance_threshold` is given, or `linkage` would raise it.
    MemoryError
        If the job needs a matrix that does not fit.

    See Also
    --------
    fastclust.hierarchy.linkage : The whole tree, as a linkage matrix.
    fastclust.plot.dendrogram : Draw a tree.
    choose_k : Recommend a number of clusters.

    {cite_muellner}

    Examples
    --------
    >>> result = agglomerate([[0.0], [1.0], [10.0], [11.0]], 2)
    >>> result.labels.tolist(), result.predict([[8.0]]).tolist()
    ([0, 0, 1, 1], [1])
    """
    if n_clusters is None and distance_threshold is None:
        raise ValueError(
            "n_clusters and distance_threshold are both None. "
            "Pass one, or use linkage for the whole tree."
        )
    workers, linkage_method = ThreadExecutor(n_threads), as_method(method, beta)
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    validated = validate_input(X, spec, workers, sample_weight=sample_weight, accept_condensed=True)
    source, spec, n = validated.to_source(min_rows=1), validated.spec, validated.n_rows
    weights = check_weights(validated.weights, n, linkage_method)
    stop = StopCriterion(n - (1 if n_clusters is None else as_cluster_count(n_clusters, n)))
    if distance_threshold is not None:
        stop = stop._replace(height=as_non_negative(distance_threshold, "distance_threshold"))
    budget = check_budget(memory_budget)
    edges = None
    if connectivity is not None:
        edges = validate_connectivity(connectivity, source, workers)[0]
    job = LinkageJob(source, linkage_method, stop, workers, weights, budget, edges)
    Z = _build_partial_tree(job, algorithm)
    roots, row_fractions = find_roots(Z, n, weights, linkage_method.equal_weights)
    _, first_rows, inverse = np.unique(roots, return_index=True, return_inverse=True)
    labels = first_rows.argsort().argsort().astype(np.int32)[inverse]
    reference = None
    if space := source.space:
        spec = spec._replace(metric=space.metric)
        dtype = None if spec.encoder else get_input_dtype(X)
        reference = describe_clusters(space, linkage_method, labels, row_fractions, weights, dtype)
        if stop.height < math.inf:
            reference["threshold"] = stop.height
    return Agglomeration(labels, np.bincount(labels), Z, reference, spec, linkage_method.name)
