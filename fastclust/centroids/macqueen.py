"""MacQueen's k-means: each row in turn is assigned to its nearest center, which is updated at once.

MacQueen (1967), "Some methods for classification and analysis of multivariate observations".
"""

import dataclasses

import numpy as np

from .._data.dense import DenseDataset
from .._kernels.argmin import pad_to_scan_width
from .._kernels.centroids import sequential
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .assign.base import Assigner
from .init import Init, Start, choose_start
from .lloyd import Fit, Step, assign_final_labels, assign_labels, iterate_lloyd
from .objectives import MEANS
from .policy import Policy, Sampler
from .state import LocalState


class SequentialAssigner(Assigner[DenseDataset]):
    """Each step is one pass over all rows. The label -1 marks an unassigned row."""

    uses_hartigan_cost = False  # if True, a move's cost includes the shift of both means

    def __init__(self, data: DenseDataset, labels: Array) -> None:
        super().__init__(data, labels)
        self._weights = np.ones(data.n) if data.weights is None else data.weights

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        self._reassign_rows(np.arange(self.data.n), self._build_means(centers))

    def _build_means(self, centers: Array) -> sequential.RunningMeans:
        packed, k = pairwise.pack_rows(centers, filler=np.inf), len(centers)
        slots, totals = self.labels + 1, np.ones(len(packed) * pairwise.WIDTH)
        weights = self.data.weights
        counts = np.bincount(slots if weights is None else slots[weights > 0], minlength=k + 1)[1:]
        totals[:k] = counts if weights is None else np.bincount(slots, weights, k + 1)[1:]
        costs = np.full(pad_to_scan_width(k), np.inf)
        return sequential.RunningMeans(packed, totals, counts, costs)

    def _reassign_rows(self, rows: Array, means: sequential.RunningMeans) -> int:
        step = 1 + 10**8 // (means.packed.size + 100)  # so that Ctrl-C is prompt
        arguments = self.data.X, self._weights, self.labels, means, self.uses_hartigan_cost
        batches = (rows[i : i + step] for i in range(0, len(rows), step))
        return sum(sequential.reassign_rows(batch, *arguments) for batch in batches)


def with_float64_centers(data: DenseDataset) -> DenseDataset:
    """Return the same rows with float64 centers, since single moves need unrounded means."""
    units = data.units._replace(dtype=np.dtype(np.float64))
    return dataclasses.replace(data.to_full_precision(), units=units)


def finalize_fit(data: DenseDataset, step: Step) -> Fit:
    centers = data.units.round_centers(step.centers)
    fit = assign_final_labels(data, MEANS, centers, step.n_iter, not step.has_changed)
    return fit._replace(history=step.history)


def _fit_once(data: DenseDataset, start: Start, max_iter: int, history: list[float] | None) -> Fit:
    exact, (centers, _, indices, codes) = with_float64_centers(data), start
    labels = np.full(data.n, -1, np.int32) if codes is None else codes.copy()
    state = LocalState(SequentialAssigner(exact, labels), MEANS, len(centers))
    if indices is None and codes is None:  # explicit centers have no initial members
        state.start(centers, assign_labels(exact, MEANS, centers))
    else:
        if indices is not None:
            labels[indices] = np.arange(len(centers))
        state.start(centers)
    last = iterate_lloyd(state, Step(centers, history=history), Policy(max_iter))
    return finalize_fit(data, last)


def fit_macqueen(
    data: DenseDataset,
    init: Init | Start,
    n_clusters: int,
    sampler: Sampler,
    max_iter: int,
    history: list[float] | None,
) -> Fit:
    start = choose_start(with_float64_centers(data), MEANS, init, n_clusters, sampler)
    fit = _fit_once(data, start, max_iter, history)
    has_members = start.row_indices is not None or start.codes is not None
    if has_members and fit.converged and not fit.sizes.all():  # two seeds were equal rows
        refit = _fit_once(data, Start(fit.centers), max_iter, history)
        return refit._replace(n_iter=fit.n_iter + refit.n_iter)
    return fit
