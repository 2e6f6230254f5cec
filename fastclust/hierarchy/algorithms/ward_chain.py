"""Ward linkage by the nearest-neighbor chain on an index of centers, with SciPy's ties.

Ward (1963), "Hierarchical grouping to optimize an objective function".
Murtagh (1983), "A survey of recent advances in hierarchical clustering algorithms".
"""

import numpy as np

from ..._kernels.graph import heap
from ..._kernels.hierarchy.linkage import ward_chain
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies
from .center_index import TieTolerance, remove_offsets
from .center_search import CenterSearch
from .replay import new_merge_history

# Lance–Williams rounding reaches a few ulps for each level of the tree.
_RTOL = 2.0**-30
_CENTER_ERROR = 2.0**-45  # the rounding error of two centers, over a cluster's largest row norm
_MIN_RELATIVE_SPACING = 1 / 16  # an isolated value rounds within `_RTOL`


def _bound_row_errors(points: Array) -> Array:
    """Bound the rounding error of the centers that contain each row.

    A value far from all others in its feature, such as a sentinel, does not count. Its duplicates
    have an exact mean, and any other merge with it is so high that `_RTOL` is enough.
    """
    sq_norms = np.zeros(len(points))
    for feature in points.T:
        values = np.unique(feature)
        spacings = np.diff(values, prepend=-np.inf, append=np.inf)
        is_isolated = np.minimum(spacings[:-1], spacings[1:]) > _MIN_RELATIVE_SPACING * abs(values)
        sq_norms += np.where(np.isin(feature, values[is_isolated]), 0, feature**2)
    return _CENTER_ERROR * np.sqrt(sq_norms)


class _WardSearch(CenterSearch):
    def __init__(self, job: LinkageJob, use_tree: bool | None) -> None:
        X = job.space.X
        n, points, self._history = len(X), X.copy(), new_merge_history(X)
        remove_offsets(points)
        self._chain = ward_chain.WardChain(
            self._history,
            links=np.empty(n, np.intp),
            depths=np.zeros(n, np.int32),
            positions=np.full(n, -1, np.intp),
            nodes=np.arange(n),
            errors=np.pad(_bound_row_errors(points), (0, n - 1)),
            counts=np.zeros(1, ward_chain.COUNTS),
            cache=heap.new_heap(n),
            cached_nodes=np.empty(n, np.intp),
            cached_costs=np.empty(2),
        )
        tolerance = TieTolerance(_RTOL, np.finfo(float).tiny)
        super().__init__(job, points, np.ones(n), np.arange(n), use_tree, tolerance=tolerance)
        self._sync_with_index()
        self._find_neighbors(max_near_ties=int(self._history.budget[0]) // 4)

    def _sync_with_index(self) -> None:
        rows = self._state.rows
        self._chain.positions[rows] = np.arange(len(rows))
        self._state.clusters.errors[:] = self._bound_height_errors(self._chain.nodes[rows])

    def _bound_height_errors(self, nodes: Array) -> Array:
        return self._chain.errors[nodes] * np.sqrt(self._history.sizes[nodes])

    def _merge(self, stop: int, max_searches: int) -> int:
        self._check_budget()
        state = self._state, self._chain, not self._is_tree
        return ward_chain.run_chain(self._n_merged, stop, max_searches, *state)

    def _check_budget(self) -> None:
        if self._history.budget[0] < 0:
            raise TooManyTies

    def replay_tied_heights(self) -> None:
        """Apply SciPy's rounding to the heights whose order it could decide."""
        heights, exact = self._merges[:, 2], self._history.heights
        order = heights.argsort()
        ascending = heights[order]
        center_errors = self._bound_height_errors(len(self._history.X) + order)
        errors = ascending * (_RTOL / 4) + center_errors / 2
        lows, highs, is_close = ascending - errors, ascending + errors, np.zeros(len(order), bool)
        is_close[1:] = lows[1:] <= np.maximum.accumulate(highs)[:-1]
        is_close[:-1] |= highs[:-1] >= np.minimum.accumulate(lows[::-1])[-2::-1]
        ward_chain.replay_heights(self._chain, order[is_close])
        self._check_budget()
        np.copyto(heights, exact, where=~np.isnan(exact))


def link(job: LinkageJob, use_tree: bool | None) -> Array:
    """Return all merges, or raise `TooManyTies` once a matrix would be faster."""
    runner = _WardSearch(job, use_tree)
    merges = runner.merge_until(job.source.n - 1)
    runner.replay_tied_heights()
    return merges
