"""The result of `leiden`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count
from .._core.docstrings import fill_docstring
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._input import InputSpec
from .._kernels.jit import Array
from ..hierarchy import find_representatives
from ..neighbors.model import NeighborModel


def compute_outlier_scores(radii: Array, neighbor_radii: Array) -> Array:
    """Return each mean distance to the neighbors, over the same for those neighbors."""
    references = neighbor_radii.mean(axis=1)
    return np.divide(radii, references, out=np.where(radii > 0, np.inf, 1.0), where=references > 0)


def _is_clustered(distances: Array) -> Array:
    """Return which queries equal their nearest row, except for rounding."""
    return distances[:, 0] <= 1e-4 * distances[:, min(1, distances.shape[1] - 1)]


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class LeidenResult(Report, NeighborModel):
    """Communities of rows or of nodes, as found by `leiden`.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        The community of each row or node. Communities are numbered from the largest.
    sizes : ndarray of shape (n_clusters,)
        The number of rows or nodes in each community.
    modularity : float
        The modularity of the communities at `resolution`.
    resolution : float
        The resolution that was given, or that was found for `n_clusters`.
    outlier_scores : ndarray of shape (n,), or None
        Each row's mean distance to its neighbors, over the mean of that for those neighbors. It is
        about 1 for a typical row, and higher for an anomaly. None for an adjacency matrix.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.leiden([[0], [1], [2], [3], [10], [11], [12]], n_neighbors=2, rng=0)
    cluster  rows
          0     4
          1     3
    2 communities. Modularity 0.4898 at resolution 1.
    """

    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    modularity: float
    resolution: float
    outlier_scores: NDArray[np.float64] | None
    _node_labels: NDArray[np.int32]  # of the distinct rows, as is the next
    _radii: NDArray[np.float64] | None  # the mean distance to the neighbors
    _n_neighbors: int
    _reference: dict[str, Any] | None
    _spec: InputSpec

    @property
    def n_clusters(self) -> int:
        """The number of communities."""
        return len(self.sizes)

    def _query(self, X: ArrayLike, count: int, n_threads: int | None) -> tuple[Array, Array]:
        workers = ThreadExecutor(n_threads)
        queries = self._read_queries(X, workers)
        return self._get_search(workers).query(queries, min(count, len(self._node_labels)), workers)

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label each new row by a vote of its nearest clustered rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The most frequent community among the `n_neighbors` nearest distinct rows, or on a tie
            the one that has the nearest row. A row that was clustered gets its own label.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.leiden([[0], [1], [2], [3], [10], [11], [12]], n_neighbors=2, rng=0)
        >>> result.predict([[9], [4]]).tolist()
        [1, 0]
        """
        neighbors, distances = self._query(X, max(1, self._n_neighbors), n_threads)
        labels = self._node_labels[neighbors]
        votes = np.column_stack([(labels == column[:, None]).sum(axis=1) for column in labels.T])
        ranks = np.where(_is_clustered(distances), 0, votes.argmax(axis=1))
        return labels[np.arange(len(labels)), ranks]

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Give new rows the outlier scores that `outlier_scores` gives the clustered rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered. A row is not its own neighbor.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            About 1 for a typical row, and higher for an anomaly.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.leiden([[0], [1], [2], [3]], n_neighbors=1, rng=0)
        >>> result.score_outliers([[2], [9]]).tolist()
        [1.0, 6.0]
        """
        neighbors, distances = self._query(X, self._n_neighbors + 1, n_threads)
        assert self._radii is not None
        ranks = (np.arange(max(1, self._n_neighbors)) + _is_clustered(distances)[:, None]).clip(
            max=distances.shape[1] - 1
        )
        neighbors, distances = (np.take_along_axis(a, ranks, 1) for a in (neighbors, distances))
        return compute_outlier_scores(distances.mean(axis=1), self._radii[neighbors])

    @fill_docstring
    def representatives(
        self, X: ArrayLike, m: int = 1, *, distinct: bool = False, n_threads: int | None = None
    ) -> NDArray[np.intp]:
        """Find the `m` most central rows of each community.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The rows that were clustered.
        m : int, default 1
            The number of rows for each community.
        {distinct}
        {n_threads}

        Returns
        -------
        ndarray of shape (n_clusters, m)
            Row indices, ranked and padded with ``len(X)`` as in `Agglomeration.representatives`.

        Notes
        -----
        Dense rows under Euclidean or cosine distances are ranked by their distance to the mean, in
        linear time. Other input takes time quadratic in the size of a community.

        Examples
        --------
        >>> import fastclust as fc
        >>> X = [[0], [1], [1], [3], [10], [11], [13]]
        >>> fc.leiden(X, n_neighbors=2, rng=0).representatives(X, 2, distinct=True).tolist()
        [[1, 0], [5, 4]]
        """
        m, workers = as_count(m, "m"), ThreadExecutor(n_threads)
        rows = self._validate_queries(X, self._space, workers)
        return find_representatives(rows, None, self.labels, m, distinct, workers)

    def _get_columns(self) -> dict[str, Any]:
        return {"cluster": range(self.n_clusters), "rows": self.sizes}

    def _format_summary(self) -> list[str]:
        noun = "community" if self.n_clusters == 1 else "communities"
        return [
            f"{self.n_clusters:,} {noun}. "
            f"Modularity {self.modularity:.4g} at resolution {self.resolution:.4g}."
        ]
