"""FasterPAM on a distance matrix, trying the candidates with the largest gains first.

A table holds the loss change of every swap. Eager swaps among its best candidates move the medoids,
and only the terms of the affected rows are recomputed.
"""

from typing import NamedTuple

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._kernels import medoids as kernels
from .._kernels.jit import Array
from .._kernels.medoids import NearestMedoids
from .priority_sampling import draw_priority_sample

_CANDIDATE_COUNT = 256  # in total, subject to the minimum for each cluster
_MIN_CLUSTER_CANDIDATES = 4
_BATCH_SIZE = 512  # candidates in one call of the kernel, which bounds the Ctrl-C latency
_SAMPLED_ROUNDS, _SAMPLING_DIVISOR = 2, 8  # the first tables sample one row in eight
_MIN_UPDATE_RATIO = 1e-3  # below this new/old ratio, subtracting old terms loses precision


class MedoidSolution(NamedTuple):
    medoids: Array
    loss: float
    n_iter: int
    converged: bool


def _take_rows(nearest: NearestMedoids, rows: Array) -> NearestMedoids:
    return NearestMedoids(*(field[rows] for field in nearest))


def _draw_seeds(D: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Draw each medoid in proportion to its weighted distance from the earlier ones."""
    medoids, unused_weights, min_distances = np.empty(k, np.intp), weights.copy(), np.ones(len(D))
    for index in range(k):
        cdf = (unused_weights * min_distances).cumsum()
        cdf = cdf if cdf[-1] > 0 else unused_weights.cumsum()
        row = medoids[index] = np.searchsorted(cdf / cdf[-1], rng.random(), "right")
        unused_weights[row] = 0
        min_distances = np.minimum(min_distances, D[row].clip(0)) if index else D[row].clip(0)
    return medoids


def find_two_nearest(D: Array, medoids: Array, workers: ThreadExecutor) -> NearestMedoids:
    n = D.shape[1]
    nearest = NearestMedoids(np.empty(n, np.intp), np.empty(n), np.empty(n, np.intp), np.empty(n))
    workers.parallel_for(kernels.find_nearest_medoids, n, 2 * len(medoids), D, medoids, nearest)
    return nearest


def _swap_candidates(
    candidates: Array, D: Array, weights: Array, medoids: Array, nearest: NearestMedoids
) -> bool:
    """Swap until none of `candidates` lowers the loss. Return whether any did."""
    state = medoids, nearest, np.empty(len(weights)), np.empty((2, len(medoids)))
    has_swapped = False
    batches = np.array_split(candidates, 1 + len(candidates) // _BATCH_SIZE)
    while sum(kernels.apply_eager_swaps(D, weights, batch, *state) for batch in batches):
        has_swapped = True
    return has_swapped


def search_pool(D: Array, weights: Array, start: Array, workers: ThreadExecutor) -> Array:
    """Return locally optimal medoids, given the distances `D` from candidates to rows."""
    medoids = start.copy()
    _swap_candidates(np.arange(len(D)), D, weights, medoids, find_two_nearest(D, medoids, workers))
    return medoids


class SwapTable:
    """Swapping medoid m for row c changes the loss by `costs[m, c] - gains[c]`."""

    def __init__(self, D: Array, weights: Array, medoids: Array, workers: ThreadExecutor) -> None:
        n, k = len(D), len(medoids)
        self.D, self.weights, self.medoids, self.workers = D, weights, medoids, workers
        self.nearest = find_two_nearest(D, medoids, workers)
        self.gains, self.costs = np.empty(n), np.empty((k, n))

    def compute_loss(self, nearest: NearestMedoids) -> float:
        return float((self.weights * nearest.distance).sum())

    def _accumulate(self, rows: Array, weights: Array, nearest: NearestMedoids) -> None:
        arguments = self.D, rows, weights, nearest, self.gains, self.costs
        self.workers.parallel_for(
            kernels.accumulate_swap_costs, len(self.D), 0.4 * len(rows), *arguments
        )

    def recompute(self, rows: Array, weights: Array) -> None:
        """Rebuild the table from `rows`, visited in cluster order for cache locality."""
        self.gains[:], self.costs[:] = 0, 0
        order = self.nearest.label[rows].argsort(kind="stable")
        self._accumulate(rows[order], weights[order], _take_rows(self.nearest, rows[order]))

    def update(self, old: NearestMedoids) -> None:
        """Update a table that was computed for the `old` assignment."""
        new, n = self.nearest, len(self.D)
        is_changed = (old.label != new.label) | (old.distance != new.distance)
        rows = np.flatnonzero(is_changed | (old.second_distance != new.second_distance))
        may_cancel = self.compute_loss(new) < _MIN_UPDATE_RATIO * self.compute_loss(old)
        may_cancel |= bool((new.second_distance < _MIN_UPDATE_RATIO * old.second_distance).any())
        if may_cancel or len(rows) > 0.7 * n:
            return self.recompute(np.arange(n), self.weights)
        rows = rows[new.label[rows].argsort(kind="stable")]
        # A row's old terms are subtracted just before its new ones are added, so it is read once.
        interleaved = NearestMedoids(
            *(np.c_[a[rows], b[rows]].ravel() for a, b in zip(old, new, strict=True))
        )
        signed_weights = np.outer(self.weights[rows], [-1, 1]).ravel()
        return self._accumulate(rows.repeat(2), signed_weights, interleaved)

    def select_candidates(self) -> Array:
        """Return the best few candidates of each cluster, sorted by loss change."""
        changes, is_candidate = self.costs.min(axis=0) - self.gains, self.weights > 0
        is_candidate[self.medoids] = False
        rows = np.flatnonzero(is_candidate)
        rows = rows[np.lexsort((changes[rows], self.nearest.label[rows]))]
        labels = self.nearest.label[rows]
        ranks = np.arange(len(rows)) - np.searchsorted(labels, labels)
        rows = rows[ranks < max(_MIN_CLUSTER_CANDIDATES, _CANDIDATE_COUNT // len(self.medoids))]
        return rows[changes[rows].argsort(kind="stable")]

    def apply_swaps(self) -> bool:
        candidates = self.select_candidates()
        return _swap_candidates(candidates, self.D, self.weights, self.medoids, self.nearest)


def search_matrix(
    D: Array,
    weights: Array,
    start: Array | int,
    max_iter: int,
    rng: np.random.Generator,
    workers: ThreadExecutor,
) -> MedoidSolution:
    """Swap until no swap lowers the loss. `start` is the initial medoids, or their count."""
    n = len(D)
    medoids = _draw_seeds(D, weights, start, rng) if isinstance(start, int) else start.copy()
    table = SwapTable(D, weights, medoids, workers)
    if max_iter and isinstance(start, int) and n > _SAMPLING_DIVISOR * _CANDIDATE_COUNT:
        for _ in range(_SAMPLED_ROUNDS):
            table.recompute(*draw_priority_sample(weights, weights, n // _SAMPLING_DIVISOR, rng))
            table.apply_swaps()
    table.recompute(np.arange(n), weights)
    with Progress("k-medoids", None, "rounds") as progress:
        for n_iter in range(1, max_iter + 1):
            old = _take_rows(table.nearest, np.arange(n))
            if not table.apply_swaps():
                return MedoidSolution(medoids, table.compute_loss(old), n_iter, True)
            table.update(old)
            progress.advance()
    return MedoidSolution(medoids, table.compute_loss(table.nearest), max_iter, False)
