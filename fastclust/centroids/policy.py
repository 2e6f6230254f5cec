"""Stopping criteria, empty-cluster handling and row sampling. `_compat` subclasses them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._kernels.jit import Array
from .means import CenterUpdate
from .state import ClusteringState, TopK

_MIN_IMPROVEMENT = 0.01  # of the inertia, in one step
NO_LIMIT = -1.0  # on shifts: the run continues until no label changes


def choose_moves_to_empty(candidates: TopK, counts: Array) -> dict[int, int]:
    """Return the new labels of the highest-cost `candidates` that fill the clusters of count 0."""
    # Each cluster must keep one row, so the `n_clusters` highest-cost rows include enough
    # candidates for all empty clusters.
    moves, counts, empty = {}, counts.copy(), np.flatnonzero(counts == 0).tolist()
    for row, label in zip(candidates.rows.tolist(), candidates.payload, strict=True):
        if empty and counts[label] > 1:
            counts[label] -= 1
            moves[row] = empty.pop(0)
    return moves


def estimate_gain(state: ClusteringState, update: CenterUpdate) -> float:
    """Return the decrease in inertia from moving the centers to `update`. It is exact for means."""
    gains = state.get_totals("weight") * update.sq_shifts ** (state.objective.degree / 2)
    return float(gains.sum())


@dataclass
class Policy:
    """The stopping and empty-cluster rules of one batch run."""

    stops_by_shift = True  # whether `has_converged` is False for any shift above `shift_limit`

    max_iter: float = 300
    tol: float = 0.0  # on the sum of the centers' squared shifts, over the features' mean variance
    shift_limit: float | None = None  # on that sum itself, once it is known

    # If the tolerance ended the run:
    final_shift: float = 0.0
    final_inertia: float | None = None

    def __post_init__(self) -> None:
        if self.shift_limit is None and not self.tol:
            self.shift_limit = NO_LIMIT

    def handle_empty_clusters(self, state: ClusteringState, centers: Array) -> bool:
        """Relocate rows to empty clusters, and return True if any row moved."""
        candidates = state.find_highest_cost_rows(centers)
        if moves := choose_moves_to_empty(candidates, state.get_totals("n_positive")):
            state.relocate(moves)
        return bool(moves)

    def has_converged(self, state: ClusteringState, update: CenterUpdate) -> bool:
        """Return True if the run should stop. The rows are already assigned to `update`."""
        if self.shift_limit is None:
            fractions = state.get_totals("size") / state.data.n
            mean = np.einsum("c,cf->f", fractions, update.centers)[None]
            self.shift_limit = self.tol * state.objective.compute_variance(state.data, mean)
        shift = update.sq_shifts.sum() if self.shift_limit >= 0 else math.inf
        if shift > self.shift_limit or (shift and not state.get_totals("n_positive").all()):
            return False
        inertia = state.compute_inertia(update.centers)
        if self.is_still_improving(state, update, inertia):
            self.shift_limit = NO_LIMIT
            return False
        self.final_shift, self.final_inertia = shift, inertia
        return True

    def is_still_improving(
        self, state: ClusteringState, update: CenterUpdate, inertia: float
    ) -> bool:
        """Outliers inflate the variance, so a small shift may still be a large gain."""
        return estimate_gain(state, update) > _MIN_IMPROVEMENT * inertia


class Sampler:
    """Draws rows in proportion to their weights."""

    may_subsample = True  # whether k-means++ may evaluate its trials on a sample of the rows
    min_estimation_work = 2**28  # rows × seeds × features above which it may estimate

    def __init__(self, rng: Any) -> None:
        self.rng = rng

    def draw(self, data: Dataset, count: int) -> Array:
        """Return `count` row indices, drawn with replacement."""
        return self.map_uniforms_to_rows(data, self.rng.random(count))

    def map_uniforms_to_rows(self, data: Dataset, uniforms: Array) -> Array:
        if data.weights is None:
            return (uniforms * data.n).astype(np.intp)
        return data.weight_cdf.searchsorted(uniforms, "right")

    def draw_distinct(self, data: Dataset, count: int) -> Array:
        """Draw without replacement. Indices repeat only if too few rows have positive weight."""
        if data.weights is None:
            return self.rng.choice(data.n, count, replace=False)
        return self.draw_with_rejection(data, count)

    def draw_with_rejection(self, data: Dataset, count: int) -> Array:
        """Draw with replacement, then redraw each duplicate from the remaining rows."""
        weights = data.weights
        size = count if weights is None else min(count, int(np.count_nonzero(weights)))
        drawn = dict.fromkeys(self.draw(data, size).tolist())
        while len(drawn) < size:
            weights = np.ones(data.n) if weights is None else weights.copy()
            weights[list(drawn)] = 0
            rest = data.with_weights(weights)
            drawn |= dict.fromkeys(self.draw(rest, size - len(drawn)).tolist())
        return np.resize(list(drawn), count)
