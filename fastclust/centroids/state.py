"""The labels of a run, and the cluster statistics that depend on them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset, LocalDataset
from .._kernels.jit import Array
from .assign import Assigner, ElkanAssigner
from .fused_lloyd import FusedIterations, run_fused_iterations
from .means import CenterUpdate, MeanAccumulator
from .objectives import Objective


class TopK(NamedTuple):
    """At most `max_count` rows. After a merge, they are sorted by descending score."""

    scores: Array
    rows: Array
    payload: Array  # a value for each row, such as its label
    max_count: int


def merge_top_k(parts: list[TopK]) -> TopK:
    scores, rows, payload = (np.concatenate([part[i] for part in parts]) for i in range(3))
    order = np.argsort(-scores, kind="stable")[: parts[0].max_count]
    return TopK(scores[order], rows[order], payload[order], parts[0].max_count)


def select_highest_costs(
    costs: Array, weights: Array | None, labels: Array, count: int, first: int = 0
) -> TopK:
    """Return the rows of highest positive cost and nonzero weight, with indices from `first`."""
    if weights is not None:
        costs = np.where(weights == 0, 0, costs)
    top_count = min(count, len(costs))
    rows = np.flatnonzero((costs >= np.partition(costs, -top_count)[-top_count]) & (costs > 0))
    return merge_top_k([TopK(costs[rows], first + rows, labels[rows], count)])


def override_labels(labels: Array, moves: dict[int, int]) -> Array:
    if not moves:
        return labels
    result = labels.copy()
    result[list(moves)] = list(moves.values())
    return result


class ClusteringState(ABC):
    """Owns the labels, local or distributed. The loops see only centers and totals."""

    def __init__(self, data: Dataset, objective: Objective) -> None:
        self.data, self.objective = data, objective

    @abstractmethod
    def assign(self, centers: Array, sq_shifts: Array | None = None) -> int:
        """Assign the rows to their nearest centers, and return the number of changed labels.

        `sq_shifts` has each center's squared movement since the last call.
        """

    def start(self, centers: Array, labels: Array | None = None) -> None:
        """Make the first assignment. The nearest `labels` may be known already."""
        self.assign(centers)

    @abstractmethod
    def relocate(self, moves: dict[int, int]) -> None:
        """Override the labels of the rows in `moves` until the next assignment."""

    @abstractmethod
    def compute_raw_centers(self, old: Array) -> CenterUpdate:
        """Return each cluster's mean or median, before `Objective.project_centers`."""

    def update(self, old: Array) -> CenterUpdate:
        """Return the optimal centers for the current labels."""
        raw = self.compute_raw_centers(old)
        centers = self.objective.project_centers(raw.centers, old, self.data.units)
        if centers is raw.centers:
            return raw
        shifts = centers - old
        return CenterUpdate(centers, np.einsum("cf,cf->c", shifts, shifts), raw.n_empty)

    def run_fused_iterations(
        self, centers: Array, max_iter: float, shift_limit: float
    ) -> FusedIterations:
        """Run from 0 to `max_iter` iterations at once, with the results of `update` and `assign`.

        It stops after an assignment that changes no label, and before an update that has an empty
        cluster or a sum of squared shifts within `shift_limit`.
        """
        return FusedIterations(centers)

    @abstractmethod
    def get_totals(self, field: str) -> Array:
        """Return each cluster's "size", "weight" or "n_positive" (rows of positive weight)."""

    @abstractmethod
    def compute_inertia(self, centers: Array) -> float:
        """Return the weighted cost of the rows to their assigned `centers`."""

    @abstractmethod
    def find_highest_cost_rows(self, centers: Array) -> TopK:
        """Return the `len(centers)` rows with the largest cost to their assigned center."""

    @abstractmethod
    def get_labels(self) -> Any:
        """Return the labels as an array, or as a Dask array for Dask input."""


class LocalState(ClusteringState):
    """The state of rows in memory."""

    data: LocalDataset

    def __init__(self, assigner: Assigner, objective: Objective, n_clusters: int) -> None:
        super().__init__(assigner.data, objective)
        self._assigner, self._labels = assigner, assigner.labels
        self.accumulator = objective.create_accumulator(self.data, n_clusters)

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> int:
        self._assigner.assign(centers, sq_shifts)
        return self.accumulator.update_labels(self._labels)

    def start(self, centers: Array, labels: Array | None = None) -> None:
        if labels is None:
            self.assign(centers)
        else:
            self._labels[:] = labels
            self.accumulator.update_labels(self._labels)

    def relocate(self, moves: dict[int, int]) -> None:
        self.accumulator.update_labels(override_labels(self._labels, moves))

    def compute_raw_centers(self, old: Array) -> CenterUpdate:
        return self.accumulator.compute_centers(old)

    def run_fused_iterations(
        self, centers: Array, max_iter: float, shift_limit: float
    ) -> FusedIterations:
        assigner, accumulator = self._assigner, self.accumulator
        if (
            isinstance(assigner, ElkanAssigner)
            and isinstance(accumulator, MeanAccumulator)
            # Missing values need other means, and each other row type another compilation.
            and isinstance(assigner.data.for_kernels, np.ndarray)
            and not self.objective.normalizes
            and self.data.units.round_trip(centers) is centers
        ):
            return run_fused_iterations(assigner, accumulator, centers, max_iter, shift_limit)
        return FusedIterations(centers)

    def get_totals(self, field: str) -> Array:
        return self.accumulator.get_totals(field)

    def compute_inertia(self, centers: Array) -> float:
        return self.objective.compute_inertia(self.data, centers, self._labels)

    def find_highest_cost_rows(self, centers: Array) -> TopK:
        costs = self.objective.compute_costs(self.data, centers, self._labels)
        return select_highest_costs(costs, self.data.weights, self._labels, len(centers))

    def get_labels(self) -> Array:
        return self._labels
