"""Mini-batch k-means as an estimator."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from sklearn import cluster
from sklearn.utils import check_random_state

from ..._core.docstrings import fill_docstring
from ..._core.progress import Progress
from ..._core.serializable import public_in
from ..._data.dataset import LocalDataset
from ..._data.validation import as_local_dataset
from ..._kernels.jit import Array
from ...centroids import (
    MEANS,
    NO_BOUNDS,
    ClusteringState,
    Sampler,
    assign_final_labels,
    create_state,
    fill_empty_clusters,
)
from ..call_log import record_call
from .base import CenterMixin
from .policies import ChoiceSampler


@dataclass
class _SmoothedInertia:
    """An exponentially weighted average of batch inertias, and the steps since its minimum."""

    alpha: float  # the weight of the newest batch
    value: float = math.nan
    minimum: float = math.inf
    n_stalled: int = 0

    def add_batch(self, inertia: float) -> None:
        is_first = math.isnan(self.value)
        self.value = inertia if is_first else self.value * (1 - self.alpha) + inertia * self.alpha
        self.n_stalled = 0 if self.value < self.minimum else self.n_stalled + 1
        self.minimum = min(self.minimum, self.value)


@public_in("fastclust")
@fill_docstring
class MiniBatchKMeans(CenterMixin, cluster.MiniBatchKMeans):
    """Mini-batch k-means, as a subclass of `sklearn.cluster.MiniBatchKMeans`.

    Each step labels a random batch of rows, and moves each center to the mean of all the rows that
    were assigned to it so far. On large data this is faster than `KMeans`, at a higher inertia.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of clusters, from 1 to the number of rows.
    init : {"k-means++", "random"}, array-like or callable, default "k-means++"
        As for `KMeans`, but applied to a sample of `init_size` rows.
    max_iter : int, default 100
        The maximum number of passes over the data.
    batch_size : int, default 1024
        The number of rows in a batch.
    {verbose}
    compute_labels : bool, default True
        Whether to set `labels_`, and in `partial_fit` also `inertia_`.
    {random_state}
    tol : float, default 0.0
        If positive, stop once a step's squared shifts sum to at most this times the features' mean
        variance.
    max_no_improvement : int or None, default 10
        Stop after this many steps without a new minimum of the smoothed batch inertia.
    init_size : int, optional
        The number of rows sampled for initialization. By default 3 × `batch_size`, or
        3 × `n_clusters` if that is fewer than `n_clusters`.
    n_init : "auto" or int, default "auto"
        The number of initializations, of which only the best on a sample is run. "auto" means 3
        for "random" or a callable, and otherwise 1.
    reassignment_ratio : float, default 0.01
        A center with less than this fraction of the largest count is reassigned to a random row.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, d)
        The centers.
    labels_ : ndarray of shape (n,)
        Each row's nearest center.
    inertia_ : float
        The weighted sum of squared distances from rows to their centers.
    n_iter_ : int
        The number of passes over the rows, rounded up.
    n_steps_ : int
        The number of batches.
    {features_in}

    Notes
    -----
    A `random_state` draws the batches that the installed scikit-learn draws. If they leave a center
    with no rows, `fit` continues with full-batch iterations to fill that cluster, and the result
    then differs from scikit-learn's.

    References
    ----------
    .. [1] Sculley (2010), "Web-scale k-means clustering".

    Examples
    --------
    >>> model = MiniBatchKMeans(2, init=[[0.0], [9.0]], random_state=0)
    >>> model.fit([[0.0], [2.0], [8.0], [9.0]]).labels_.tolist()
    [0, 0, 1, 1]
    """

    _default_n_init = 3

    def _prepare_first_fit(self, n_rows: int, stacklevel: int) -> None:
        k = self.n_clusters
        self._reset_counts(k, n_rows)
        if self.init_size is not None and self.init_size < k:
            message = f"init_size={self.init_size} should be larger than n_clusters={k}."
            warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)
        size = self.init_size or 3 * self._batch_size
        self._init_size = min(size if size >= k else 3 * k, n_rows)

    def _reset_counts(self, n_clusters: int, n_rows: int) -> None:
        """Reset the state, which has scikit-learn's names since other libraries read `_counts`."""
        self._counts, self._batch_size = np.zeros(n_clusters), min(self.batch_size, n_rows)
        self._n_since_last_reassign = self.n_steps_ = 0

    def _initialize_on_sample(self, data: LocalDataset, sampler: Sampler) -> Array:
        if self._init_size < data.n:
            data = data.take(sampler.rng.randint(0, data.n, self._init_size))
        if data.weights is not None and not data.weights.any():
            data = data.with_weights(None)  # the sample has no row of positive weight
        return self._initialize_centers(data, self.n_clusters, sampler).centers

    def _print_verbose(self, message: str) -> None:
        if self.verbose:
            print(message)

    def _reassign_small_clusters(
        self, batch: LocalDataset, centers: Array, counts: Array, sampler: Sampler
    ) -> None:
        """Move the `centers` with low `counts` to random rows. Both are modified in place."""
        is_small = counts < min(self.reassignment_ratio, 1) * counts.max()
        if np.count_nonzero(is_small) > batch.n / 2:
            is_small[counts.argsort()[batch.n // 2 :]] = False
        if count := int(np.count_nonzero(is_small)):
            centers[is_small] = batch.get_rows(sampler.rng.choice(batch.n, count, replace=False))
            counts[is_small] = counts[~is_small].min()
            self._print_verbose(f"Reassigning {count} cluster centers.")

    def _update_centers(
        self, batch: LocalDataset, old: Array, sampler: Sampler
    ) -> tuple[Array, ClusteringState]:
        """Return the running means after `batch`, and its assignment to the `old` centers."""
        state, units = create_state(batch, MEANS, len(old), NO_BOUNDS), batch.units
        state.assign(old)
        counts = self._counts + units.to_original_weights(state.get_totals("weight"))
        decay = np.divide(self._counts, counts, out=np.zeros(len(old)), where=counts > 0)
        means = state.compute_raw_centers(old).centers
        centers = units.round_centers(units.round_trip(means + (old - means) * decay[:, None]))
        self._n_since_last_reassign += self._batch_size
        if self._n_since_last_reassign >= 10 * len(old) or not self._counts.all():
            self._n_since_last_reassign = 0
            self._reassign_small_clusters(batch, centers, counts, sampler)
        self._counts = counts
        self.n_steps_ += 1
        return centers, state

    def _run_steps(self, data: LocalDataset, centers: Array, sampler: Sampler) -> Array:
        """Update `centers` from random batches, until they or the smoothed inertia stall."""
        size, n_steps = self._batch_size, self.max_iter * data.n // self._batch_size
        shift_limit = self.tol and self.tol * data.compute_mean_variance()
        smoothed = _SmoothedInertia(min(1, 2 * size / (data.n + 1)))
        with Progress("mini-batch k-means", None, "batches") as progress:
            for step in range(1, n_steps + 1):
                batch, old = data.take(sampler.draw(data, size)).with_weights(None), centers
                centers, state = self._update_centers(batch, old, sampler)
                progress.advance()
                inertia = state.compute_inertia(old)
                mean = batch.units.to_original_total(inertia) / size
                self._print_verbose(f"Minibatch step {step}/{n_steps}: mean batch inertia: {mean}")
                if step == 1:  # this inertia is that of the initialization
                    continue
                smoothed.add_batch(inertia / size)
                if shift_limit and ((centers - old) ** 2).sum() <= shift_limit:
                    self._print_verbose(f"Converged (small centers change) at step {step}")
                    break
                limit = self.max_no_improvement
                if limit is not None and smoothed.n_stalled >= limit:
                    self._print_verbose(
                        f"Converged (lack of improvement in inertia) at step {step}"
                    )
                    break
        return centers

    def _fit_dataset(self, data: LocalDataset, sampler: Sampler) -> None:
        self._prepare_first_fit(data.n, stacklevel=4)
        validation_indices = sampler.rng.randint(0, data.n, self._init_size)
        starts = [self._initialize_on_sample(data, sampler) for _ in range(self._n_init)]
        if len(starts) > 1:
            sample = data.take(validation_indices)
            starts.sort(
                key=lambda centers: assign_final_labels(sample, MEANS, centers, 0, True).inertia
            )
        centers = self._run_steps(data, starts[0], sampler)
        self.n_iter_ = math.ceil(self.n_steps_ * self._batch_size / data.n)
        fit = fill_empty_clusters(data, MEANS, assign_final_labels(data, MEANS, centers, 0, True))
        self._set_centers(data, fit.centers)
        self.inertia_ = data.units.to_original_total(fit.inertia)
        if self.compute_labels:
            self.labels_ = fit.labels

    @fill_docstring
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the centers with `X` as a single mini-batch.

        The first call also selects the initial centers, so it needs at least `n_clusters` rows.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        self
            The estimator, whose `labels_` and `inertia_` are those of this batch.

        Examples
        --------
        >>> model = MiniBatchKMeans(1, random_state=0).partial_fit([[0.0], [2.0]])
        >>> model.partial_fit([[7.0]]).cluster_centers_.tolist()
        [[3.0]]
        """
        self._validate_params()
        if not hasattr(self, "_random_state"):
            self._random_state = check_random_state(self.random_state)
        sampler = ChoiceSampler(self._random_state)
        with record_call(type(self).__name__):
            if hasattr(self, "cluster_centers_"):
                batch = self._validate_rows(X, sample_weight)
                previous = self._get_predictor(batch.matrix).centers
                matrix = batch.matrix._replace(dtype=previous.dtype)
                data = as_local_dataset(matrix, batch.workers, batch.weights, centers=previous)
                centers = data.units.to_scaled(previous)
                if len(getattr(self, "_counts", ())) != len(previous):  # the user set these centers
                    self._reset_counts(len(previous), data.n)
            else:
                data = cast(LocalDataset, self._read_training_data(X, sample_weight))
                self._prepare_first_fit(data.n, stacklevel=3)
                centers = self._initialize_on_sample(data, sampler)
            centers = self._update_centers(data, centers, sampler)[0]
            self._set_centers(data, centers)
            if self.compute_labels:
                fit = assign_final_labels(data, MEANS, centers, 0, True)
                self.labels_, self.inertia_ = fit.labels, data.units.to_original_total(fit.inertia)
        return self
