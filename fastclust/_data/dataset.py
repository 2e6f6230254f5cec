"""The interface of validated rows with their weights and units, for any storage."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.distances.sparse import Csr
from .._kernels.jit import Array
from .chunked import ChunkedArray
from .containers import CsrArray
from .labels import Partition
from .rescaling import Units


@dataclass(frozen=True)
class Dataset(ABC):
    """Validated rows, scaled so that their squared distances are representable."""

    X: Array | CsrArray | ChunkedArray
    weights: Array | None
    units: Units
    workers: ThreadExecutor

    has_missing: ClassVar[bool] = False  # if NaN in `X` marks missing values

    @property
    @abstractmethod
    def storage(self) -> str:
        """The key under which algorithms are listed: "dense", "sparse", "file" or "dask"."""

    @property
    def n(self) -> int:
        return self.X.shape[0]

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @cached_property
    def weight_cdf(self) -> Array:
        """The cumulative weight of the rows, normalized to end at 1."""
        weights = np.ones(self.n) if self.weights is None else self.weights
        cumulative = (weights / weights.sum()).cumsum()
        return cumulative / cumulative[-1]

    @abstractmethod
    def take(self, indices: Array) -> LocalDataset:
        """Return the rows at `indices` with their weights, in memory and in the same units."""

    @abstractmethod
    def get_rows(self, indices: Array) -> Array:
        """Return the rows at `indices` as a dense float64 array."""

    @abstractmethod
    def fold(
        self,
        function: Callable[..., Any],
        merge: Callable[[list[Any]], Any],
        *args: Any,
        partition: Partition | None = None,
    ) -> Any:
        """Merge `function(block, first_row, *args)` over row blocks, each a `LocalDataset`.

        With a `partition`, the block's label codes are passed in place of `first_row`.
        """

    @abstractmethod
    def compute_mean_variance(self, mean: Array | None = None) -> float:
        """Return the mean of the unweighted feature variances. Pass the (1, d) `mean` if known."""

    def with_weights(self, weights: Array | None) -> Self:
        """Return the same rows with `weights`, which are not rescaled."""
        return dataclasses.replace(self, weights=weights, units=self.units.with_original_weights())


@dataclass(frozen=True)
class LocalDataset(Dataset):
    """Rows in this process's memory, which kernels can read."""

    X: Array | CsrArray

    storage: ClassVar[str]

    @property
    @abstractmethod
    def for_kernels(self) -> Array | Csr: ...

    @property
    @abstractmethod
    def row_cost(self) -> float:
        """The approximate time in nanoseconds of one pass over a row."""

    @abstractmethod
    def compute_sq_distances(self, centers: Array, labels: Array) -> Array:
        """Return the squared distance from each row i to `centers[labels[i]]`."""

    @abstractmethod
    def compute_inertia(self, centers: Array, labels: Array) -> float:
        """Return the weighted sum of `compute_sq_distances`."""

    @abstractmethod
    def compute_distances(self, centers: Array, dtype: Any) -> Array:
        """Return the (n, k) Euclidean distances to `centers`, in original units."""

    @abstractmethod
    def compute_ranking_squares(self, centers: Array, m: int) -> Array:
        """Return (n, k) squared distances that rank each row's nearest `m` centers exactly."""

    def apply_weights(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def get_original_rows(self) -> Array | CsrArray:
        rows = self.X * (1 / self.units.factor) if self.units.is_rescaled else self.X
        return rows.astype(self.units.dtype, copy=False)

    def mean(self) -> Array:
        """Return the unweighted mean row, of shape (1, d)."""
        return np.asarray(self.X.mean(axis=0, dtype=float))[None]

    def compute_mean_variance(self, mean: Array | None = None) -> float:
        mean = self.mean() if mean is None or self.weights is not None else mean
        scatter = self.with_weights(None).compute_inertia(mean, np.zeros(self.n, np.int32))
        return scatter / self.n / self.n_features

    def fold(
        self,
        function: Callable[..., Any],
        merge: Callable[[list[Any]], Any],
        *args: Any,
        partition: Partition | None = None,
    ) -> Any:
        return function(self, 0 if partition is None else partition.codes, *args)
