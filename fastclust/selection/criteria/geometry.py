"""Silhouettes under the metric itself, and Euclidean points for the scores that need means."""

from typing import Any

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._data.dense import DenseDataset
from ..._data.labels import Partition
from ..._data.matrix import as_matrix
from ..._distances import MetricSpace
from ..._kernels.jit import Array
from ...metrics import compute_silhouettes, read_float64_dataset, silhouette_score
from ..null_models import draw_fixed_indices
from ..observations import Observations, compute_square_distances

_MIN_SCORED_ROWS = 50_000  # scoring all rows would take O(n²) time
_LANDMARK_COUNT = 500
_MAX_COMPONENTS = 50


def _embed_distances(distances: Array) -> Array:
    """Return points with approximately these `distances`, by landmark MDS.

    De Silva and Tenenbaum (2004), "Sparse multidimensional scaling using landmark points".
    """
    landmarks = draw_fixed_indices(len(distances), _LANDMARK_COUNT)
    squares = (distances[:, landmarks] / distances.max()) ** 2
    squares -= squares[landmarks].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(-squares[landmarks] / 2)
    components = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:_MAX_COMPONENTS]
    return squares @ (vectors[:, components] / np.sqrt(values[components])) * (-distances.max() / 2)


def embed_rows(data: Observations) -> tuple[DenseDataset, MetricSpace | Array]:
    """Return Euclidean points, and the space or square matrix that gives the true distances."""
    metric, workers = data.metric, data.workers
    if metric.degree or (metric.normalizes and not metric.ranks):
        rows = data.dataset.X.astype(np.float64, copy=False) if metric.degree else data.imputed
        space = MetricSpace.from_matrix(as_matrix(rows, "X", workers), metric, workers)
        source = data.space if data.has_missing else space
        if metric.degree:
            return data.dataset, source
        return read_float64_dataset(space.compute_points(workers), workers), source
    distances = data.values
    if data.has_rows:
        unscaled = Observations(distances, data.spec._replace(encoder=None), None, workers)
        distances = compute_square_distances(unscaled.space, workers)
    return read_float64_dataset(_embed_distances(distances), workers), distances


def compute_mean_silhouettes(
    source: MetricSpace | Array, partitions: list[Partition], workers: ThreadExecutor
) -> Array:
    if isinstance(source, MetricSpace):
        stride = max(1, source.n // _MIN_SCORED_ROWS)
        return np.mean(compute_silhouettes(source, partitions, workers, stride), axis=1)
    options: dict[str, Any] = {"metric": "precomputed", "n_threads": workers.n_threads}
    return np.array([silhouette_score(source, p.codes, **options) for p in partitions])
