"""The centers of k-medians: each feature's weighted median over a cluster's rows.

Bradley, Mangasarian and Street (1997), "Clustering via concave minimization".
"""

from functools import partial

import numpy as np

from .._core.interrupts import run_interruptibly
from .._data.dense import DenseDataset
from .._data.labels import sort_by_label
from .._data.missing import IncompleteDataset
from .._kernels.centroids import medians
from .._kernels.jit import Array
from .means import CenterUpdate


def _compute_medians(features: Array, weights: Array | None, has_missing: bool) -> Array:
    """Return the median of each row of `features`, which is overwritten.

    An even split gives the midpoint. NaN is ignored, and a row of only NaN gives NaN.
    """
    if weights is None and has_missing:
        features.sort()  # NaN goes last
        counts, indices = np.count_nonzero(features == features, axis=1), np.arange(len(features))
        lower = features[indices, (counts - 1) // 2].astype(np.float64)
        return (lower + features[indices, counts // 2]) / 2
    if weights is None:
        half = features.shape[1] // 2
        features.partition(half)
        upper = features[:, half].astype(np.float64)
        return upper if features.shape[1] % 2 else (features[:, :half].max(axis=1) + upper) / 2
    order = features.argsort()
    sorted_weights = weights[order]
    if has_missing:
        sorted_weights[np.take_along_axis(np.isnan(features), order, axis=1)] = 0
    cumulative = sorted_weights.cumsum(axis=1)
    halves, indices = cumulative[:, -1:] / 2, np.arange(len(features))
    lower, upper = (
        features[indices, order[indices, is_past.argmax(axis=1)]]
        for is_past in (cumulative >= halves, cumulative > halves)
    )
    return (lower.astype(np.float64) + upper) / 2


class MedianAccumulator:
    """The accumulator of k-medians. It recomputes only the clusters that gained or lost a row."""

    def __init__(self, data: DenseDataset, n_clusters: int) -> None:
        self._data, self._labels = data, np.full(data.n, -1, np.int32)
        self._is_stale = np.zeros(n_clusters + 1, bool)  # the last entry is for label -1
        self._sizes = np.zeros(n_clusters + 1, np.int64)
        self._medians = np.empty((n_clusters, data.n_features))

    def get_totals(self, field: str) -> Array:
        weights = self._data.weights
        if weights is None or field == "size":
            return self._sizes[:-1]
        row_weights = weights if field == "weight" else weights > 0
        return np.bincount(self._labels, row_weights, len(self._medians))

    def update_labels(self, labels: Array) -> int:
        return medians.apply_moves(labels, self._labels, self._sizes, self._is_stale)

    def compute_centers(self, old: Array) -> CenterUpdate:
        data, stale = self._data, self._is_stale[:-1].nonzero()[0]
        order, ends = sort_by_label(self._labels, len(old))
        is_canceled = np.zeros(1, bool)

        def fill(task: int) -> None:
            c = stale[task]
            rows, weights = order[ends[c - 1] if c else 0 : ends[c]], None
            if data.weights is not None:
                rows = rows[data.weights[rows] > 0]
                weights = data.weights[rows]
            if len(rows) and not is_canceled[0]:
                features = np.empty((data.n_features, len(rows)), data.X.dtype)
                medians.gather_features(data.X, rows, features)
                values = _compute_medians(features, weights, data.has_missing)
                self._medians[c] = data.units.round_centers(values)

        size = data.X.size * len(stale) // len(old)
        no_features = np.empty((data.n_features, 0), data.X.dtype)
        medians.gather_features(data.X, order[:0], no_features)  # compiles on this thread
        fill_all = partial(data.workers.map, fill, len(stale), 5.0 * size)
        run_interruptibly(fill_all, size // 8, is_canceled)  # about 1/8 of a search's cost
        self._is_stale[:] = False
        is_empty = self.get_totals("n_positive") == 0
        new = np.where(is_empty[:, None], old, self._medians)
        if isinstance(data, IncompleteDataset):
            new = np.where(np.isnan(new), data.fill, new)
        return CenterUpdate(new, ((new - old) ** 2).sum(axis=1), int(is_empty.sum()))
