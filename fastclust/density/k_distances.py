"""The smallest `eps` at which each row of a random sample is a core row."""

from typing import Any

import numpy as np

from .._core.arguments import as_count, as_generator
from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from ..neighbors.model import SearchInput
from ..neighbors.search import build_search
from .common import DistinctPoints, as_positive
from .core_distances import CoreDistances


def sample_k_distances(
    rows: SearchInput, min_samples: float, sample_size: int, rng: Any, workers: ThreadExecutor
) -> Array:
    """Return the sorted core distances of up to `sample_size` rows, measured among all rows."""
    min_samples, n_rows = as_positive(min_samples, "min_samples"), rows.points.n
    count = min(n_rows, as_count(sample_size, "sample_size"))
    sample = np.sort(as_generator(rng).choice(n_rows, count, replace=False))
    # Limited as in `dbscan`, so that the weights are rounded alike.
    weights = None if rows.weights is None else np.minimum(rows.weights, min_samples)
    points, weights = DistinctPoints.from_points(rows.points, weights)[:2]
    if (total := weights.sum()) < min_samples:
        noun = "the number of rows" if rows.weights is None else "the total sample_weight"
        raise ValueError(
            f"min_samples is {min_samples:,g}, but {noun} is only {total:,g}, so no eps gives a "
            "core row. Reduce min_samples."
        )
    if not weights.all():
        points, weights = points.take(np.flatnonzero(weights)), weights[weights > 0]
    cores = CoreDistances(build_search(points, workers), weights, min_samples, workers)
    return np.sort(points.to_distances(cores.compute(rows.points.take(sample))))
