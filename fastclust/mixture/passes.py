"""Threaded passes of a Gaussian mixture over rows. Their sums do not depend on the thread count."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.threads import IndexRange, ThreadExecutor, split_range
from .._data.dataset import LocalDataset
from .._data.matrix import as_read_only
from .._kernels.jit import Array
from .._kernels.mixture import em
from .._kernels.mixture.densities import BLOCK_ROWS, FEATURE_PADDING, MIN_LOG_RATIO, Components
from .._kernels.mixture.em import Statistics
from .._kernels.neighbors.distance_bounds import allocate_aligned
from .parameters import MixtureParameters

LABEL, LOG_LIKELIHOOD, LOG_RESPONSIBILITY, RESPONSIBILITIES = range(4)  # the columns of `describe`
_MIN_NORMAL_LOG = -700.0
_CHUNK_VALUES = 2**16  # converted to float64 at once
_MIN_TASK_COST, _MAX_TASK_COST, _TARGET_TASKS = 1e6, 30e6, 64
_MAX_PENDING_BYTES = 2**26  # of the statistics that wait to be summed in order


class PassResult(NamedTuple):
    log_likelihood: float
    statistics: Statistics


def merge_results(parts: list[PassResult]) -> PassResult:
    log_likelihoods, statistics = zip(*parts, strict=True)
    totals = Statistics._make(np.array(values) for values in statistics[0])
    for part in statistics[1:]:
        for total, values in zip(totals, part, strict=True):
            total += values
    return PassResult(functools.reduce(operator.add, log_likelihoods), totals)


def pad_features(values: Array, n_axes: int = 1) -> Array:
    """Return a float64 copy in which the last `n_axes` are padded with zeros for the kernels."""
    shape = values.shape[:-n_axes] + tuple(
        size + -size % FEATURE_PADDING for size in values.shape[-n_axes:]
    )
    padded = np.zeros(shape)
    padded[tuple(map(slice, values.shape))] = values
    return padded


class MixtureModel:
    """`parameters`, prepared for the kernels. Rows are measured from the mixture's `origin`.

    `inverses`, as `factor_covariances` returns them, replace the covariances if they are given.
    """

    def __init__(
        self,
        parameters: MixtureParameters,
        workers: ThreadExecutor,
        allow_missing: bool = False,
        inverses: Array | None = None,
    ) -> None:
        self.parameters, (k, d) = parameters, parameters.means.shape
        # The heaviest component's mean, since an outlier would drag the overall one away.
        self.origin = parameters.means[parameters.weights.argmax()].astype(float)
        means = parameters.means - self.origin
        if inverses is None:
            inverses = parameters.factor_covariances(workers)[1]
        if parameters.has_matrices:
            scales, factors, diagonals = np.ones((k, d)), inverses, np.diagonal(inverses, 0, 1, 2)
            shifts = np.einsum("cab,cb->ca", inverses, means)
        else:
            scales, factors, diagonals = inverses, np.empty((0, d, d)), inverses
            shifts = inverses * means
        precisions = np.einsum("cia,cib->cab", factors, factors) if allow_missing else factors[:0]
        with np.errstate(divide="ignore"):
            constants = np.log(parameters.weights, dtype=float) - d / 2 * math.log(2 * math.pi)
        vectors = pad_features(means), pad_features(-shifts), pad_features(scales)
        matrices = pad_features(factors, 2), pad_features(precisions, 2)
        self._components = Components(
            *vectors, *matrices, constants + np.log(diagonals).sum(axis=1), d
        )
        self._row_cost = 20 + d + k * (2 + 0.06 * d * (1 + d / 3 * parameters.has_matrices))
        self._row_cost *= 1 + 9 * allow_missing

    def _split_rows(self, n_rows: int, min_cost: float = 0) -> list[IndexRange]:
        """Return ranges of at least `min_cost`, which do not depend on the thread count."""
        cost = n_rows * self._row_cost
        task_cost = min(max(cost / _TARGET_TASKS, _MIN_TASK_COST, min_cost), _MAX_TASK_COST)
        return split_range(n_rows, min(math.ceil(cost / task_cost), -(-n_rows // BLOCK_ROWS)))

    def _iter_chunks(
        self, X: Array, start: int, stop: int, has_missing: bool
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Yield ranges of `X`, their rows relative to `origin`, and their missing values."""
        width = self._components.means.shape[1]
        step = BLOCK_ROWS * -(-_CHUNK_VALUES // width // BLOCK_ROWS)
        buffer = allocate_aligned((min(step, stop - start), width), np.float64)
        buffer[:, X.shape[1] :] = 0
        for first in range(start, stop, step):
            span = slice(first, min(first + step, stop))
            values = X[span] if X.itemsize > 2 else X[span].astype(np.float32)
            em.center_rows(as_read_only(values), self.origin, rows := buffer[: len(values)])
            yield span, rows, np.isnan(values if has_missing else values[:0])

    def accumulate(
        self, data: LocalDataset, origins: Array, covariance_type: str, is_hard: bool = False
    ) -> PassResult:
        """Return the statistics for `covariance_type` about `origins`, in scaled weights.

        If `is_hard`, each row belongs only to its most likely component.
        """
        model, origins = self._components, pad_features(origins - self.origin)
        k, width = origins.shape
        n_scatters = 1 if covariance_type == "tied" else k
        shape = n_scatters, width if covariance_type in ("full", "tied") else 1, width
        min_log_ratio, X = 0.0 if is_hard else MIN_LOG_RATIO, np.asarray(data.X)

        def accumulate_range(start: int, stop: int) -> PassResult:
            statistics = Statistics(np.zeros(k), np.zeros((k, width)), np.zeros(shape))
            log_likelihood = 0.0
            work = em.allocate_workspace(model)
            for span, rows, is_missing in self._iter_chunks(X, start, stop, data.has_missing):
                weights = (
                    np.ones(len(rows)) if data.weights is None else np.array(data.weights[span])
                )
                arguments = rows, is_missing, weights, min_log_ratio, work, statistics
                log_likelihood += em.accumulate_statistics(model, origins, *arguments)
            return PassResult(log_likelihood, statistics)

        cost, workers = data.n * self._row_cost, data.workers
        ranges = self._split_rows(data.n, 30 * math.prod(shape))
        batch_size = max(workers.count_threads(cost), _MAX_PENDING_BYTES // 8 // math.prod(shape))
        total: list[PassResult] = []
        # `batched` allocates its full size, even for a short batch.
        for batch in itertools.batched(ranges, min(batch_size, len(ranges) or 1), strict=False):
            batch_cost = cost * len(batch) / len(ranges)
            parts = workers.map(lambda i, b=batch: accumulate_range(*b[i]), len(batch), batch_cost)  # type: ignore[misc]
            total = [merge_results(total + parts)]
        return total[0]

    def describe(
        self,
        data: LocalDataset,
        consume: Callable[[slice, Array], None],
        with_responsibilities: bool = False,
    ) -> None:
        """Call `consume(span, table)` on fixed ranges of rows, from any thread.

        The columns of `table` are those from `LABEL` on. The responsibilities are optional.
        """
        model, X = self._components, np.asarray(data.X)
        width = RESPONSIBILITIES + len(model.means) * with_responsibilities
        min_log_ratio = _MIN_NORMAL_LOG if with_responsibilities else MIN_LOG_RATIO

        def describe_range(start: int, stop: int) -> None:
            work = em.allocate_workspace(model)
            for span, rows, is_missing in self._iter_chunks(X, start, stop, data.has_missing):
                table = np.empty((len(rows), width))
                em.describe_rows(model, rows, is_missing, min_log_ratio, work, table)
                consume(span, table)

        ranges = self._split_rows(data.n)
        data.workers.map(lambda i: describe_range(*ranges[i]), len(ranges), data.n * self._row_cost)
