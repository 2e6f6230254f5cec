"""Swap search: move a center to a row, reoptimize locally, and accept if the cost decreases.

The swaps are those of Fränti (2018), "Efficiency of random swap clustering", sampled with a bias
toward low-utility centers and high-cost clusters. The local search is Hartigan's method.
"""

from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadLocal
from .._data.dense import DenseDataset
from .._data.matrix import as_read_only
from .._kernels.argmin import pad_to_scan_width
from .._kernels.centroids import swap_search
from .._kernels.centroids.swap_search import SwapSearchInput, SwapSolution, SwapWorkspace
from .._kernels.distances.pairwise import WIDTH, pack_rows
from .._kernels.jit import Array

_CALL_OVERHEAD = 40_000  # of Python for each search, in units of work


class SwapResult(NamedTuple):
    cost: float  # comparable only within one `SwapSearch`
    centers: Array
    work: int


def estimate_row_work(data: DenseDataset, n_clusters: int) -> int:
    """Return the work of comparing one row with every center, in the kernel's units."""
    return 20 + n_clusters * (data.n_features + 1) // 10


def sample_swaps(count: int, rng: np.random.Generator) -> Array:
    return rng.random((count, swap_search.UNIFORMS_PER_SWAP))


def _allocate_solution(n: int, d: int, k: int) -> SwapSolution:
    padded = -(-k // WIDTH) * WIDTH
    ends = np.cumsum([padded * d, padded, k, k, k, n, n])
    buffer = np.zeros(ends[-1])
    packed, *float_fields, label_pairs = np.split(buffer, ends[:-1])
    label_fields = label_pairs.view(np.uint32).reshape(2, n)
    return SwapSolution._make([buffer, packed.reshape(-1, d, WIDTH), *float_fields, *label_fields])


class SwapSearch:
    """Searches on a float64 copy of the rows with positive weight. It is thread-safe."""

    def __init__(self, data: DenseDataset, k: int) -> None:
        weights = np.ones(data.n) if data.weights is None else data.weights
        indices, row_work = np.flatnonzero(weights), estimate_row_work(data, k)
        X, weights = as_read_only(data.get_rows(indices)), weights[indices]
        n, d = X.shape
        self.pass_work = n * row_work
        self._input = SwapSearchInput(X, weights / weights.mean(), row_work)

        def allocate_buffers() -> tuple[SwapSolution, SwapSolution, SwapWorkspace]:
            costs, stale_rows = np.full(pad_to_scan_width(k), np.inf), np.empty(n, np.uint32)
            workspace = SwapWorkspace(costs, stale_rows, np.empty(n), np.empty(k), np.empty(k))
            return _allocate_solution(n, d, k), _allocate_solution(n, d, k), workspace

        self._buffers = ThreadLocal(allocate_buffers)

    def improve_centers(self, centers: Array, swaps: Array, budget: int) -> SwapResult:
        """Optimize `centers` locally, then try `swaps` until they or `budget` are exhausted."""
        best, trial, workspace = self._buffers.value
        best.packed[:], best.factors[:], best.drift[:] = pack_rows(centers, filler=np.inf), 1, 0
        cost, work = swap_search.run_swap_search(self._input, best, trial, workspace, swaps, budget)
        means = best.packed.transpose(0, 2, 1).reshape(-1, centers.shape[1])[: len(centers)].copy()
        return SwapResult(cost, means, work + _CALL_OVERHEAD)
