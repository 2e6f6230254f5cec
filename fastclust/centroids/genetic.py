"""A genetic algorithm, with regional crossover and swap search as its local search.

After Gribel and Vidal (2019), "HG-means: a scalable hybrid genetic algorithm for minimum
sum-of-squares clustering". A child here takes neighboring centers from its second parent, not
scattered ones, so that most clusters of both parents stay intact.
"""

import math

import numpy as np

from .._data.dense import DenseDataset
from .._kernels.jit import Array
from .init import select_seeds
from .policy import Sampler
from .swaps import SwapResult, SwapSearch, sample_swaps

_INITIAL_POPULATION = 8  # it shrinks to 2 as the budget is spent
_FIRST_GENERATION_FRACTION = 0.3  # of the budget
_SWAPS_PER_CHILD = 6


def _cross_parents(base: Array, donor: Array, rng: np.random.Generator) -> Array:
    """Replace up to half of the `base` centers, around a random one, by those of `donor`."""
    pivot, count = base[rng.integers(len(base))], rng.integers(len(base) // 2) + 1
    orders = [np.square(c - pivot).sum(axis=1).argsort(kind="stable") for c in (base, donor)]
    return np.vstack([base[orders[0][count:]], donor[orders[1][:count]]])


def run_genetic_search(data: DenseDataset, centers: Array, sampler: Sampler) -> Array:
    """Return the best centers that a fixed work budget finds, from `centers` and new seeds."""
    k, rng = len(centers), sampler.rng
    search = SwapSearch(data, k)
    # 2,000 passes plus a constant, with less for few rows or clusters, up to a cap.
    pass_work, max_passes = search.pass_work, min(300 * k, 8000)
    budget = min(130_000_000 + 2000 * pass_work, max_passes * pass_work, 1_000_000_000)
    member_budget = int(budget * _FIRST_GENERATION_FRACTION / _INITIAL_POPULATION)

    def improve_all(starts: list[Array], n_swaps: int) -> list[SwapResult]:
        swaps = [sample_swaps(n_swaps, rng) for _ in starts]  # serially, for reproducibility
        cost = len(starts) * min(member_budget, (4 + n_swaps) * pass_work)
        return data.workers.map(
            lambda i: search.improve_centers(starts[i], swaps[i], member_budget), len(starts), cost
        )

    seeds = [
        data.get_rows(select_seeds(data, k, sampler)[0]) for _ in range(_INITIAL_POPULATION - 1)
    ]
    members = improve_all([centers, *seeds], 20 * k)
    remaining = crossover_budget = budget - sum(member.work for member in members)
    while remaining > 0:
        size = 2 + int((_INITIAL_POPULATION - 1.5) * remaining / crossover_budget)
        members = sorted(members, key=lambda member: member.cost)[:size]
        donors = (np.arange(size) + rng.integers(1, size, size)) % size
        starts = [
            _cross_parents(base.centers, members[donor].centers, rng)
            for base, donor in zip(members, donors, strict=True)
        ]
        for i, child in enumerate(improve_all(starts, _SWAPS_PER_CHILD)):
            remaining -= child.work
            is_duplicate = any(math.isclose(child.cost, member.cost) for member in members)
            if child.cost < members[i].cost and not is_duplicate:
                members[i] = child
    return min(members, key=lambda member: member.cost).centers
