"""The base class of the objects that store rows and search among them."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.threads import ThreadExecutor
from .._distances import MetricSpace, restore_space
from .._input import FittedResult, InputSpec, validate_input
from .._kernels.jit import Array
from .base import Search
from .points import MatrixRows, Points, as_points
from .search import build_search


class SearchInput(NamedTuple):
    """A user's rows or precomputed distances, as points."""

    points: Points
    weights: Array | None
    spec: InputSpec  # fitted
    space: MetricSpace | None  # None for precomputed distances

    @classmethod
    def from_arguments(
        cls,
        X: Any,
        spec: InputSpec,
        workers: ThreadExecutor,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        validated = validate_input(X, spec, workers, sample_weight=sample_weight, square=True)
        spec, weights = validated.spec, validated.weights
        if spec.metric.is_precomputed:
            matrix = validated.matrix.values
            return cls(MatrixRows(matrix, np.arange(len(matrix))), weights, spec, None)
        space = validated.to_space()
        return cls(as_points(space, workers), weights, spec._replace(metric=space.metric), space)

    def copy_rows(self, indices: Array) -> dict[str, Any] | None:
        """Return the rows at `indices` as the `_reference` of a `NeighborModel`."""
        return self.space.to_reference(rows=self.space.take(indices).rows) if self.space else None


class NeighborModel(FittedResult):
    _reference: dict[str, Any] | None  # the stored rows, unless distances were precomputed
    _algorithm = "auto"

    @cached_property
    def _space(self) -> MetricSpace:
        if self._reference is None:
            raise ValueError(
                "This result was fitted to precomputed distances or a graph, so it cannot measure "
                "new rows. Fit it to the rows, with their metric."
            )
        return restore_space(self._reference, self._spec.metric)

    def _get_search(self, workers: ThreadExecutor) -> Search:
        """Return the search among the stored rows, which is built on first use."""
        if not self._searches:
            points = as_points(self._space, workers)
            self._searches.append(build_search(points, workers, self._algorithm))
        return self._searches[0]

    @cached_property
    def _searches(self) -> list[Search]:
        return []

    def _read_queries(self, X: Any, workers: ThreadExecutor) -> Points:
        return as_points(self._validate_queries(X, self._space, workers), workers)
