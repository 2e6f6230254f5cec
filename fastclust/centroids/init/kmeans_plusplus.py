"""k-means++: each seed is sampled in proportion to its squared distance to the nearest earlier one.

Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding". The greedy variant
samples several trials for each seed, and keeps the one that most decreases the potential: the
weighted sum of those squared distances.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._core.progress import Progress
from ..._data.dataset import Dataset
from ..._kernels.jit import Array
from ..policy import Sampler
from .seeders import DenseSeeder, FileSeeder, SparseSeeder, StepwiseSeeder

_SEEDERS: dict[str, Callable[..., DenseSeeder | StepwiseSeeder]] = {
    "dense": DenseSeeder,
    "sparse": SparseSeeder,
    "file": FileSeeder,
}


def run_kmeans_plusplus(data: Dataset, first: int, uniforms: Array) -> tuple[Array, Array | None]:
    """Return the seeds' row indices and, if it is a by-product, each row's nearest seed.

    `uniforms` has shape (n_clusters - 1, n_trials), for the seeds after the row `first`.
    """
    seeder = _SEEDERS[data.storage](data, first, uniforms.shape[1])
    seeds = [first]
    with Progress("k-means++", len(uniforms), "centers") as progress:
        for batch in seeder.generate_seeds(uniforms):
            seeds += batch
            progress.advance(len(batch))
    seeds += [first] * (len(uniforms) + 1 - len(seeds))  # if every row equals a seed
    return np.array(seeds, np.intp), seeder.labels


def choose_trial_count(n_clusters: int) -> int:
    return 2 + int(math.log(n_clusters))


def run_greedy_kmeans_plusplus(
    data: Dataset, n_clusters: int, sampler: Sampler, n_trials: int | None = None
) -> tuple[Array, Array | None]:
    first, n_trials = int(sampler.draw(data, 1)[0]), n_trials or choose_trial_count(n_clusters)
    return run_kmeans_plusplus(data, first, sampler.rng.random((n_clusters - 1, n_trials)))
