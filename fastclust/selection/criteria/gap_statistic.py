"""The gap statistic: the within-cluster scatter, compared with that of uniform noise.

Tibshirani, Walther and Hastie (2001), "Estimating the number of clusters in a data set via the gap
statistic".
"""

import math

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.jit import Array
from ...hierarchy import linkage
from ...metrics import read_float64_dataset
from ..null_models import sample_uniform
from ..observations import Observations
from .scoring import compute_clipped_log


def compute_ward_scatters(data: DenseDataset, ks: list[int]) -> Array:
    """Return the log unexplained fraction of the scatter at each of `ks`, from one Ward tree."""
    heights = linkage(data.X, "ward", n_threads=data.workers.n_threads)[:, 2]
    scatters = np.cumsum((heights / (heights[-1] or 1)) ** 2)
    return compute_clipped_log(scatters[-np.array(ks)] / (scatters[-1] or 1))


def simulate_uniform_null(
    ks: list[int], data: Observations, scales: Array, rng: np.random.Generator
) -> Array:
    noise = read_float64_dataset(sample_uniform(scales, data.n, rng), data.workers)
    return compute_ward_scatters(noise, ks)


def compute_gaps(observed: Array, references: list[Array]) -> tuple[Array, Array]:
    """Return the gap statistic at each k, and its standard error."""
    errors = np.std(references, axis=0, ddof=1) * math.sqrt(1 + 1 / len(references))
    return np.mean(references, axis=0) - observed, errors
