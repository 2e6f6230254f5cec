"""Near ties with SciPy's rounding, for the algorithms that store no matrix."""

from functools import cached_property

import numpy as np

from ..._kernels.hierarchy.linkage.replay import (
    MergeHistory,
    append_merges,
    has_near_ties,
    replay_pairs,
)
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies


def _compute_budget(n: int, n_features: int) -> int:
    """Return the number of distance evaluations that take a fraction of a matrix's time."""
    return int(n * n * (0.4 + 0.006 * n_features) / (10 + n_features))


def new_merge_history(X: Array) -> MergeHistory:
    n, n_features = X.shape
    return MergeHistory(
        X,
        sizes=np.ones(2 * n - 1),
        children=np.empty((n - 1, 2), np.intp),
        heights=np.full(n - 1, np.nan),
        calls=np.empty((n + 1, 3), np.intp),
        values=np.empty(2 * n + 2),
        budget=np.array([_compute_budget(n, n_features)], np.int64),
    )


def check_no_ties(
    job: LinkageJob, condensed: Array, weights: Array, merges: Array, tolerance: float
) -> None:
    """Raise `TooManyTies` if any of a chain's `merges` on `condensed` had a near tie."""
    rule = job.method.name == "complete", job.method.equal_weights
    if has_near_ties(*rule, condensed.copy(), weights.copy(), merges, tolerance):
        raise TooManyTies


class DistanceReplay:
    """SciPy's distances after some merges of slots. Raises `TooManyTies` if they take too long."""

    def __init__(self, job: LinkageJob) -> None:
        self._job, self._nodes, self._n_merged = job, np.arange(job.source.n), 0

    @cached_property
    def _history(self) -> MergeHistory:
        return new_merge_history(self._job.space.X)

    def _append_merges(self, merges: Array) -> None:
        append_merges(self._n_merged, self._history, merges, self._nodes)
        self._n_merged = len(merges)

    def _replay_pairs(self, pairs: Array) -> Array:
        distances, job = np.empty(len(pairs)), self._job
        replay_pairs(self._history, job.space.metric_kernel, job.method.rule, pairs, distances)
        if self._history.budget[0] < 0:
            raise TooManyTies
        return distances

    def compute_distances(self, merges: Array, node: int, others: Array) -> Array:
        self._append_merges(merges)
        return self._replay_pairs(np.column_stack([np.full(len(others), node, np.intp), others]))

    def compute_heights(self, merges: Array, steps: Array) -> Array:
        if not len(steps):
            return np.empty(0)
        self._append_merges(merges)
        return self._replay_pairs(self._history.children[steps])
