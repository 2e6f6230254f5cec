"""The two methods of scikit-learn-extra, on a square matrix of distances.

"alternate" is the Voronoi iteration of Maranzana (1963), "On the location of supply points to
minimize transportation costs". "pam" is the SWAP phase of Kaufman and Rousseeuw (1990), "Finding
Groups in Data", which makes the single best swap in each round.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor, split_range
from .._kernels.jit import Array
from .fasterpam import MedoidSolution, SwapTable, find_two_nearest
from .subsample_search import group_rows

_TILE_SIZE = 2**17  # distances per thread, which stay in the L2 cache
_MIN_RELATIVE_GAIN = 1e-13


def _iterate_alternate(
    D: Array, weights: Array, medoids: Array, workers: ThreadExecutor
) -> Iterator[Array]:
    """Yield the medoids after each round that changes them."""
    while True:
        labels, updated = find_two_nearest(D, medoids, workers).label, medoids.copy()
        for cluster, rows in enumerate(group_rows(labels, medoids, np.flatnonzero(weights))):
            blocks = split_range(len(rows), min(len(rows), 1 + len(rows) ** 2 // _TILE_SIZE))
            costs = np.concatenate(
                [(D[np.ix_(rows[a:b], rows)] * weights[rows]).sum(axis=1) for a, b in blocks]
            )
            if costs.min() < costs[np.searchsorted(rows, medoids[cluster])]:
                updated[cluster] = rows[costs.argmin()]
        if np.array_equal(updated, medoids):
            return
        yield (medoids := updated)


def _iterate_pam(
    D: Array, weights: Array, medoids: Array, workers: ThreadExecutor
) -> Iterator[Array]:
    """Yield the medoids after each swap."""
    table = SwapTable(D, weights, medoids, workers)
    table.recompute(np.arange(len(D)), weights)
    while len(candidates := np.setdiff1d(np.flatnonzero(weights), medoids)):
        best = candidates[(table.costs.min(axis=0) - table.gains)[candidates].argmin()]
        medoids = medoids.copy()
        medoids[table.costs[:, best].argmin()] = best
        previous, table.nearest = table.nearest, find_two_nearest(D, medoids, workers)
        # The loss itself decides, so that rounding in the table cannot cause a cycle.
        loss = table.compute_loss(previous)
        if table.compute_loss(table.nearest) >= loss - abs(loss) * _MIN_RELATIVE_GAIN:
            return
        yield medoids
        table.update(previous)


CLASSIC_METHODS: dict[str, Callable[[Array, Array, Array, ThreadExecutor], Iterator[Array]]] = {
    "alternate": _iterate_alternate,
    "pam": _iterate_pam,
}


def search_classic(
    method: str, D: Array, weights: Array, start: Array, max_iter: int, workers: ThreadExecutor
) -> MedoidSolution:
    """Run at most `max_iter` rounds of `method` from the medoids `start`."""
    medoids, change_count = start, 0
    with Progress("k-medoids", None, "rounds") as progress:
        for updated in islice(CLASSIC_METHODS[method](D, weights, start, workers), max_iter):
            medoids, change_count = updated, change_count + 1
            progress.advance()
    loss = float((weights * find_two_nearest(D, medoids, workers).distance).sum())
    return MedoidSolution(medoids, loss, min(change_count + 1, max_iter), change_count < max_iter)
