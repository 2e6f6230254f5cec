"""Maximin: farthest-first traversal, from the row that is farthest from the overall center.

Gonzalez (1985), "Clustering to minimize the maximum intercluster distance".
"""

import numpy as np

from ..._data.chunked.dataset import ChunkedDataset
from ..._data.dataset import Dataset, LocalDataset
from ..._kernels.jit import Array
from ..lloyd import compute_overall_center
from ..objectives import Objective
from .kmeans_parallel import CandidateSet


def select_maximin_seeds(data: Dataset, objective: Objective, n_clusters: int) -> Array:
    center = compute_overall_center(data, objective)
    if isinstance(data, ChunkedDataset):
        with_center = CandidateSet(data, center)
        first = with_center.add_farthest()
        seeds = CandidateSet(data, with_center.points[1:])
        return np.array([first, *(seeds.add_farthest() for _ in range(n_clusters - 1))])
    assert isinstance(data, LocalDataset)
    indices, zeros = np.empty(n_clusters, np.intp), np.zeros(data.n, np.int32)
    costs = objective.compute_costs(data, center, zeros)
    is_eligible = True if data.weights is None else data.weights > 0
    for c in range(n_clusters):
        indices[c] = np.where(is_eligible, costs, -1).argmax()
        to_latest = objective.compute_costs(data, data.get_rows(indices[c : c + 1]), zeros)
        costs = np.minimum(costs, to_latest) if c else to_latest
    return indices
