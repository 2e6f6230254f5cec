"""The result of `hdbscan`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import memory
from .._core.arguments import as_non_negative
from .._core.docstrings import fill_docstring
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._input import InputSpec
from .._kernels.density import selection
from .._kernels.density.condense import Dendrogram
from .._kernels.density.selection import CondensedTree, SelectedSubtrees, Selection
from .._kernels.graph.concurrent_union_find import fill_roots
from .._kernels.jit import Array
from .attachment import attach_queries
from .common import DensityResult, as_positive, count_members, number_clusters
from .condensed_tree import SelectionOptions, condense_dendrogram, select_clusters


class Hierarchy(NamedTuple):
    """All that a fit computes before it selects clusters. The field names are a file format."""

    parents: Array  # these four are the `Dendrogram` of the distinct rows with positive weight
    heights: Array
    cores: Array
    weights: Array
    row_points: Array  # the point that each row equals, or attaches to if it has no weight
    row_heights: Array  # the height at which it attaches. Empty if every row has weight
    min_samples: float
    is_weighted: bool

    @property
    def dendrogram(self) -> Dendrogram:
        # Loaded arrays may be read-only, for which the kernels would be compiled again.
        return Dendrogram(*(np.require(array, None, ["W", "A"]) for array in self[:4]))


def _assign_rows(
    tree: CondensedTree, chosen: Selection, points: Array, heights: Array, workers: ThreadExecutor
) -> tuple[Array, Array, Array]:
    """Return each row's selected cluster in `tree` or -1, its strength and its outlier score."""
    outputs = np.empty(len(points), np.int32), np.empty(len(points)), np.empty(len(points))
    arguments = tree, chosen, points, heights, *outputs
    workers.parallel_for(selection.assign_rows, len(points), 10.0, *arguments)
    return outputs


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class HDBSCANResult(DensityResult):
    """Clusters of varying density and their hierarchy, as found by `hdbscan`.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each row's cluster, or -1 for noise. Clusters are numbered by their first rows.
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    weights : ndarray of shape (n_clusters,), or None
        The total `sample_weight` of each cluster, if that was given.
    probabilities : ndarray of shape (n,)
        Each row's membership strength: its density over the highest at which its cluster is whole.
        It is 0 for noise. In a cluster that ends in copies of one row, only those have a strength.
    outlier_scores : ndarray of shape (n,)
        Each row's GLOSH score, from 0 to 1: one minus its density over the highest finite density
        in the region that it joins.
    stabilities : ndarray of shape (n_clusters,)
        Each cluster's excess of mass, which is infinite if it ends in copies of one row.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.hdbscan([[0], [1], [2], [3], [20], [24], [28], [32], [90]], min_cluster_size=3)
    cluster  rows  stability
          0     4      1.765
          1     4     0.2647
    2 clusters. Noise, labeled -1: 1 of 9 rows (11.1%).
    """

    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    weights: NDArray[np.float64] | None
    probabilities: NDArray[np.float64]
    outlier_scores: NDArray[np.float64]
    stabilities: NDArray[np.float64]
    _cluster_labels: NDArray[np.int32]  # for each cluster of the condensed tree, its label or -1
    _hierarchy_state: dict[str, Any]
    _options: dict[str, Any]
    _reference: dict[str, Any] | None  # the points of the hierarchy
    _spec: InputSpec

    @classmethod
    def _from_hierarchy(
        cls,
        hierarchy: Hierarchy,
        options: SelectionOptions,
        reference: dict[str, Any] | None,
        spec: InputSpec,
        workers: ThreadExecutor,
    ) -> Self:
        tree = condense_dendrogram(hierarchy.dendrogram, options.min_cluster_size)
        chosen = select_clusters(tree.clusters, options)
        rows = hierarchy.row_points, hierarchy.row_heights
        owners, probabilities, outlier_scores = _assign_rows(tree, chosen, *rows, workers)
        labels = number_clusters(owners)
        cluster_labels = np.full(len(tree.clusters) + 1, -1, np.int32)
        cluster_labels[owners] = labels
        sizes, selected = count_members(labels), np.flatnonzero(cluster_labels >= 0)
        stabilities = tree.clusters["stability"][selected[cluster_labels[selected].argsort()]]
        state = cluster_labels[:-1], hierarchy._asdict(), options._asdict(), reference, spec
        weights = None
        if hierarchy.is_weighted:
            points = np.arange(len(hierarchy.weights), dtype=np.int32)
            point_owners = _assign_rows(tree, chosen, points, np.empty(0), workers)[0]
            weights = count_members(cluster_labels[point_owners], hierarchy.weights)
        result = cls(labels, sizes, weights, probabilities, outlier_scores, stabilities, *state)
        vars(result).update(_tree=tree, _selection=chosen)
        return result

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(**self._hierarchy_state)

    @cached_property
    def _tree(self) -> CondensedTree:
        return condense_dendrogram(self._hierarchy.dendrogram, self.min_cluster_size)

    @cached_property
    def _selection(self) -> Selection:
        return select_clusters(self._tree.clusters, SelectionOptions(**self._options))

    @cached_property
    def _subtrees(self) -> SelectedSubtrees:
        indices = np.empty((3, len(self._cluster_labels)), np.intp)
        values = np.empty((2, len(self._cluster_labels)))
        subtrees = SelectedSubtrees(*indices, *values)
        selection.summarize_subtrees(self._tree, self._cluster_labels, subtrees)
        return subtrees

    @property
    def min_cluster_size(self) -> float:
        """The minimum number of rows in a cluster, or their minimum total weight."""
        return float(self._options["min_cluster_size"])

    @property
    def min_samples(self) -> float:
        """The number of rows, or their total weight, that defines a core distance."""
        return self._hierarchy.min_samples

    @property
    def condensed_tree(self) -> NDArray[Any]:
        """The clusters of the hierarchy, as a structured array with the root last.

        Its fields are `parent` (an index, or -1), `birth_distance` (below which the cluster is
        separate), `split_distance` (below which it splits or ends), `size` (its rows or weight at
        birth), `stability`, and `label` (-1 unless it is selected).
        """
        clusters = self._tree.clusters
        sources = "parent", "birth_height", "split_height", "weight", "stability"
        names = "parent, birth_distance, split_distance, size, stability, label"
        columns = [*(clusters[name] for name in sources), self._cluster_labels]
        return np.asarray(np.rec.fromarrays(columns, names=names.split(", ")))

    def extract_clusters(
        self,
        min_cluster_size: float | None = None,
        *,
        cluster_selection_method: str | None = None,
        cluster_selection_epsilon: float | None = None,
        max_cluster_size: float | None = None,
        allow_single_cluster: bool | None = None,
    ) -> HDBSCANResult:
        """Select other clusters from the same hierarchy, with no search for neighbors.

        Parameters
        ----------
        min_cluster_size : float, optional
            As for `hdbscan`. Each option that is left out keeps its value, as does `min_samples`.
        cluster_selection_method : {"eom", "leaf"}, optional
            As for `hdbscan`.
        cluster_selection_epsilon : float, optional
            As for `hdbscan`.
        max_cluster_size : float, optional
            As for `hdbscan`.
        allow_single_cluster : bool, optional
            As for `hdbscan`.

        Returns
        -------
        HDBSCANResult
            What `hdbscan` would give with these options and the same `min_samples`.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.hdbscan([[0], [1], [5], [6], [40], [41], [45], [46]], 2)
        >>> result.n_clusters, result.extract_clusters(min_cluster_size=3).n_clusters
        (4, 2)
        """
        given: dict[str, Any] = {
            "min_cluster_size": min_cluster_size,
            "cluster_selection_method": cluster_selection_method,
            "cluster_selection_epsilon": cluster_selection_epsilon,
            "max_cluster_size": max_cluster_size,
            "allow_single_cluster": allow_single_cluster,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        options = SelectionOptions(**self._options | changes).validate(self._hierarchy.is_weighted)
        model = self._reference, self._spec, ThreadExecutor(1)
        return self._from_hierarchy(self._hierarchy, options, *model)

    def cut(self, eps: float, min_cluster_size: float | None = None) -> NDArray[np.int32]:
        """Label the dense regions at one radius, as `dbscan` does but with no border rows.

        Parameters
        ----------
        eps : float
            The radius, inclusive.
        min_cluster_size : float, optional
            Smaller regions are noise. By default it is that of the fit.

        Returns
        -------
        ndarray of shape (n,)
            Each row's cluster, or -1 for noise.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.hdbscan([[0], [1], [5], [6], [40], [41], [90]], 2).cut(4).tolist()
        [0, 0, 0, 0, 1, 1, -1]
        """
        eps, tree = as_non_negative(eps, "eps"), self._hierarchy
        size = self.min_cluster_size if min_cluster_size is None else min_cluster_size
        indices = np.arange(len(tree.parents), dtype=np.int32)
        fill_roots(0, len(indices), np.where(tree.heights <= eps, tree.parents, indices), indices)
        is_large = np.bincount(indices, tree.weights) >= as_positive(size, "min_cluster_size")
        keys = np.where(is_large[indices] & (tree.cores <= eps), indices, -1)[tree.row_points]
        keys[np.flatnonzero(tree.row_heights > eps)] = -1
        return number_clusters(keys)

    def _attach(self, X: ArrayLike, workers: ThreadExecutor) -> tuple[Array, Array]:
        queries, tree = self._read_queries(X, workers), self._hierarchy
        arguments = tree.cores, tree.dendrogram.weights, tree.min_samples, workers
        return attach_queries(self._get_search(workers), queries, *arguments)

    def _describe_rows(self, X: ArrayLike, n_threads: int | None) -> tuple[Array, Array, Array]:
        """Return the labels, membership strengths and outlier scores of new rows."""
        workers = ThreadExecutor(n_threads)
        attachments = self._attach(X, workers)
        owners, strengths, scores = _assign_rows(self._tree, self._selection, *attachments, workers)
        return np.where(owners < 0, -1, self._cluster_labels[owners]), strengths, scores

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label new rows by where they would join the hierarchy, which does not change.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            Each row's cluster, or -1 for noise. The rows that were clustered get their `labels`.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.hdbscan([[0], [1], [2], [20], [21], [22]], 3)
        >>> result.predict([[19], [90]]).tolist()
        [1, -1]
        """
        return self._describe_rows(X, n_threads)[0]

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Give new rows the outlier scores that `outlier_scores` gives the clustered rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            Scores from 0 to 1, which are higher for anomalies.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.hdbscan([[0], [1], [2], [20], [21], [22]], 3)
        >>> result.score_outliers([[1], [120]]).tolist()
        [0.0, 0.98]
        """
        return self._describe_rows(X, n_threads)[2]

    @fill_docstring
    def predict_proba(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Give each row a soft membership in every cluster.

        Draw a density threshold uniformly, up to the peak of the row's cluster. If the row is that
        dense, assign it at random to one of the clusters that it is then connected to. These are
        the probabilities of the outcomes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (m, n_clusters)
            Each row sums to at most 1, and the remainder is its probability of being noise. For a
            row in a cluster, that cluster has the highest value.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.hdbscan([[0], [1], [2], [20], [21], [22]], 3)
        >>> result.predict_proba([[1], [24]]).round(2).tolist()
        [[0.94, 0.06], [0.06, 0.44]]
        """
        workers = ThreadExecutor(n_threads)
        points, heights = self._attach(X, workers)
        operation = f"The memberships of {len(points):,} rows in {self.n_clusters:,} clusters"
        memory.check_available(
            8 * len(points) * self.n_clusters, None, operation, "Use fewer rows."
        )
        memberships = np.empty((len(points), self.n_clusters))
        if self.n_clusters:
            arguments = self._tree, self._selection, self._subtrees, points, heights, memberships
            cost = 50 + 2 * self.n_clusters
            workers.parallel_for(selection.fill_memberships, len(points), cost, *arguments)
        return memberships

    def _get_columns(self) -> dict[str, Any]:
        return super()._get_columns() | {"stability": self.stabilities}
