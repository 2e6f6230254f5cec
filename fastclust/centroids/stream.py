"""Mini-batch k-means on rows that arrive in batches."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count, as_generator
from .._core.docstrings import fill_docstring
from .._core.serializable import Stored, public_in
from .._core.threads import ThreadExecutor
from .._data.matrix import Matrix
from .._distances import as_metric
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .init import Init, InitLike, choose_start, validate_init
from .objectives import OBJECTIVES, as_local, get_means_objective, read_dataset
from .policy import Sampler
from .predict import PredictorCache
from .running_means import update_running_means


@public_in("fastclust")
@fill_docstring
class KMeansStream(Stored):
    """Run k-means on rows that arrive in batches, in O(k d) memory between them.

    Each center is the running mean of the rows assigned to it. An unused center moves to a batch's
    highest-cost row. A cluster with under 1/8 of the mean weight may merge into a neighbor, so that
    its center can split another cluster, but only if that lowers the scatter of all the rows seen.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    {init}
        It is applied to the first batch.
    {means_metric}
    {rng}
    {n_threads}

    Attributes
    ----------
    weights : ndarray of shape (n_clusters,)
        The total weight of the rows assigned to each center.

    See Also
    --------
    minibatch_kmeans : A quicker k-means, from batches of rows.

    References
    ----------
    .. [1] Sculley (2010), "Web-scale k-means clustering".

    Examples
    --------
    >>> stream = KMeansStream(2, init=[[0.0], [10.0]])
    >>> stream.partial_fit([[1.0], [9.0]]).partial_fit([[3.0]]).centers.tolist()
    [[2.0], [9.0]]
    """

    def __init__(
        self,
        n_clusters: int,
        init: InitLike = "k-means++",
        *,
        metric: str = "euclidean",
        rng: Any = None,
        n_threads: int | None = None,
    ) -> None:
        ThreadExecutor(n_threads)  # validates `n_threads`
        self.n_clusters = as_count(n_clusters, "n_clusters")
        self.metric = get_means_objective(metric).metric
        self._init, self._rng, self._n_threads = init, as_generator(rng), n_threads
        self._centers: Array | None = None
        self._columns: tuple[Any, ...] | None = None
        self.weights: NDArray[np.float64] = np.zeros(self.n_clusters)

    def __getstate__(self) -> dict[str, Any]:
        # After the first batch `init` is not needed, and it may be a function or a large array.
        return super().__getstate__() | {"_init": self._init if self._centers is None else None}

    def __repr__(self) -> str:
        weight = self.weights.sum()
        return f"KMeansStream({self.n_clusters:,} clusters from a weight of {weight:,.6g})"

    @property
    def centers(self) -> NDArray[np.float64]:
        """The current centers, of shape (n_clusters, d)."""
        if self._centers is None:
            raise ValueError(
                "The stream has seen no rows, so it has no centers. Call partial_fit first."
            )
        return self._centers

    def _validate(
        self, X: ArrayLike, workers: ThreadExecutor, sample_weight: Any = None
    ) -> tuple[Matrix, Array | None]:
        n_features = None if self._centers is None else self._centers.shape[1]
        spec = InputSpec(as_metric(self.metric), columns=self._columns, n_features=n_features)
        batch = validate_input(X, spec, workers, sample_weight=sample_weight)
        return batch.matrix._replace(dtype=np.dtype(float)), batch.weights

    @fill_docstring
    def partial_fit(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Take one step on a batch of rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The batch. It is never modified.
        {sample_weight}

        Returns
        -------
        KMeansStream
            This stream.

        Examples
        --------
        >>> KMeansStream(1, rng=0).partial_fit([[0], [2]]).partial_fit([[7]]).centers.tolist()
        [[3.0]]
        """
        workers, objective = ThreadExecutor(self._n_threads), OBJECTIVES[self.metric]
        k = self.n_clusters
        (matrix, weights), sampler = self._validate(X, workers, sample_weight), Sampler(self._rng)
        init: Init | None = self._centers
        if init is None:
            start = self._init(X, k, self._rng) if callable(self._init) else self._init
            init = validate_init(start, matrix, k, objective, workers)
        init_centers = init if isinstance(init, np.ndarray) else None
        batch = as_local(read_dataset(matrix, objective, workers, weights, init_centers))
        count = min(k, batch.n) if isinstance(init, str) else k  # a small batch repeats seeds
        centers = choose_start(batch, objective, init, count, sampler).centers[np.arange(k) % count]
        centers, totals = update_running_means(batch, objective, centers, self.weights)
        self._centers, self.weights = batch.units.to_original_centers(centers), totals
        self._columns = self._columns or matrix.columns
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Label rows with their nearest centers.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows with the features that were clustered.

        Returns
        -------
        ndarray of shape (m,)
            The index of each row's nearest center, the lowest on a tie.

        Examples
        --------
        >>> stream = KMeansStream(2, init=[[0], [9]]).partial_fit([[0], [2], [8]])
        >>> stream.predict([[3], [7]]).tolist()
        [0, 1]
        """
        workers, objective = ThreadExecutor(self._n_threads), OBJECTIVES[self.metric]
        centers, matrix = self.centers, self._validate(X, workers)[0]
        return self._cache.predict_labels(matrix, centers, objective, workers)

    @cached_property
    def _cache(self) -> PredictorCache:
        return PredictorCache()
