"""The rows nearest each center."""

from functools import partial

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.dataset import LocalDataset
from .._data.matrix import Matrix
from .._data.missing import find_missing_values, select_observed_rows
from .._data.ranking import Ranking, hash_row, merge_rankings
from .._kernels.jit import Array
from .lloyd import assign_labels
from .objectives import Objective, read_dataset


def _rank_block(
    block: LocalDataset, first: int, objective: Objective, centers: Array, m: int, distinct: bool
) -> Ranking:
    labels = assign_labels(block, objective, centers)
    costs = objective.compute_costs(block, centers, labels)
    hasher = partial(hash_row, block.X) if distinct else None
    return Ranking.from_costs(labels, costs, first + np.arange(block.n), m, hasher)


def find_representatives(
    matrix: Matrix,
    centers: Array,
    objective: Objective,
    m: int,
    distinct: bool,
    workers: ThreadExecutor,
) -> Array:
    """See `KMeansResult.representatives`."""
    if (is_missing := find_missing_values(matrix)) is not None:
        indices = np.append(np.flatnonzero(~is_missing), len(is_missing))  # ends with the padding
        if is_missing.all():
            return np.full((len(centers), m), indices[-1])
        present = select_observed_rows(matrix, is_missing)
        return indices[find_representatives(present, centers, objective, m, distinct, workers)]
    data = read_dataset(matrix, objective, workers, None, centers)
    scaled_centers = data.units.to_scaled(centers)
    ranking = data.fold(_rank_block, merge_rankings, objective, scaled_centers, m, distinct)
    return ranking.table(len(centers))
