"""Near ties in the candidate chain: costs that SciPy's rounding could reorder."""

import math
from typing import Literal

import numpy as np

from ..._kernels.hierarchy.linkage.candidate_chain import CostLimits
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies
from .candidate_points import compute_threshold_cost, has_means

# "ignore" breaks ties in its own order, "follow" as SciPy does, and "raise" raises `TooManyTies`
# for any that could change the result.
TiePolicy = Literal["ignore", "raise", "follow"]

_RTOL = 2.0**-40
_COSINE_ATOL = 2.0**-45
_MEAN_ERROR = 2.0**-47  # times the norm of a row


def compute_tie_bounds(limits: CostLimits, costs: Array, slots: Array) -> Array:
    """Return the bounds below which other costs nearly tie with `costs`."""
    return costs * (1 + limits.relative) + limits.errors[slots] * np.sqrt(costs) + limits.absolute


def compute_tie_free_bound(limits: CostLimits, cost: float) -> float:
    """Return a cost that is too high to tie with `cost`."""
    if cost == math.inf:
        return cost
    tie_bound = compute_tie_bounds(limits, np.array(cost), np.array(limits.errors.argmax()))
    return math.nextafter(float(2 * tie_bound - cost) * (1 + 2.0**-20), math.inf)


def compute_limits(job: LinkageJob, ties: TiePolicy, points: Array) -> CostLimits:
    """Compute the tie tolerances, and the cost bounds that the job's threshold implies."""
    errors, tolerance = np.zeros(points.shape[0]), (0.0, 0.0)
    if ties != "ignore":
        tolerance = _RTOL, _COSINE_ATOL if job.space.is_normalized else np.finfo(float).tiny
        if has_means(job) or (job.space.is_normalized and not job.space.is_sparse):
            errors = _MEAN_ERROR * np.sqrt(np.einsum("rf,rf->r", points, points))
    limits = CostLimits(math.inf, math.inf, *tolerance, errors)
    if ties == "follow":
        return limits
    upper = compute_tie_free_bound(limits, compute_threshold_cost(job))
    return limits._replace(upper_bound=upper, initial_bound=compute_tie_free_bound(limits, upper))


def find_near_ties(limits: CostLimits, merges: Array) -> tuple[Array, Array]:
    """Return the order of `merges` by cost, and whether each nearly ties with the next."""
    order = merges[:, 2].argsort(kind="stable")
    slots, costs = merges[order, 1].astype(np.intp), merges[order, 2]
    highs = compute_tie_bounds(limits, costs, slots)
    lows = np.minimum.accumulate((2 * costs - highs)[::-1])[::-1]
    return order, lows[1:] <= np.maximum.accumulate(highs)[:-1]


def check_no_tied_heights(
    job: LinkageJob, limits: CostLimits, merges: Array, n_duplicates: int
) -> None:
    """Raise `TooManyTies` if heights tie at the cut or, for a full tree, anywhere."""
    order, is_tied = find_near_ties(limits, merges)
    costs, slots = merges[order, 2], merges[order, 1].astype(np.intp)
    if n_duplicates:
        is_tied = np.append(costs[:1] <= limits.absolute, is_tied)
        is_tied = np.append(np.ones(n_duplicates - 1, bool), is_tied)
        costs, slots = np.pad(costs, (n_duplicates, 0)), np.pad(slots, (n_duplicates, 0))
    if job.stop.is_partial(job.source.n):
        last = job.stop.n_merges if job.stop.n_merges < job.source.n - 1 else job.source.n + 1
        is_tied = is_tied[max(last - 2, 0) : last]
    tolerances = compute_tie_bounds(limits, costs, slots) - costs
    if is_tied.any() or (abs(costs - compute_threshold_cost(job)) <= tolerances).any():
        raise TooManyTies
