"""Each row's candidate centers, for assignment under size limits.

A row stores the few centers of minimum cost + price, and a lower bound on cost + price at all
others.
"""

from typing import Any, NamedTuple

import numpy as np

from ..argmin import find_argmin, pad_to_scan_width
from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel, routine
from ..rows import get_row
from .update import two_sum

_NONE = -1
_N_EXACT_RANKS = 3  # candidates proven to be the best; more would need more exact distances


class CostReduction(NamedTuple):
    """Offsets that are added to costs without rounding, so that huge terms cancel.

    The reduced cost of a row is its cost plus all offsets of the cluster, minus that sum at the
    row's reference cluster. With no levels of `offsets`, costs are not reduced.
    """

    offsets: Array  # (levels, clusters)
    references: Array  # int32 (rows,)


NO_REDUCTION = CostReduction(np.empty((0, 0)), np.empty(0, np.int32))


class CandidateCenters(NamedTuple):
    centers: Array  # int32 (rows, candidates)
    costs: Array  # (rows, candidates): weighted, without prices
    lower_bounds: Array  # on cost + price at every other center
    weights: Array
    hashes: Array  # equal for equal rows
    reduction: CostReduction


class CenterSubset(NamedTuple):
    """The centers that correspond to the columns of a block of squared distances."""

    indices: Array
    columns: Array  # the column of each center, or -1
    prices: Array
    exact: Array  # all centers if the block holds only lower bounds, and otherwise empty
    scale: float  # converts the lower bounds to squared distances
    priced_costs: Array  # a buffer, padded with infinity


def make_center_subset(
    indices: Array, prices: Array, exact: Array, scale: float = 1.0
) -> CenterSubset:
    """Select the centers in `indices`. If that is all of them, `prices` is shared, not copied."""
    columns = np.full(len(prices), _NONE)
    columns[indices] = np.arange(len(indices))
    subset_prices = prices if len(indices) == len(prices) else prices[indices]
    priced_costs = np.full(pad_to_scan_width(len(indices)), np.inf)
    return CenterSubset(indices, columns, subset_prices, exact, scale, priced_costs)


class PricedAssignment(NamedTuple):
    labels: Array
    costs: Array
    exit_prices: Array  # a lower bound on the price of its cluster at which a row would leave


@inline
def compute_reduced_cost(
    candidates: CandidateCenters, i: int, c: int, sq_distance: float, reference_sq_distance: float
) -> float:
    """Return row `i`'s reduced cost at center `c`."""
    offsets, reference = candidates.reduction.offsets, candidates.reduction.references[i]
    cost, error = sq_distance * candidates.weights[i], 0.0
    reference_cost = reference_sq_distance * candidates.weights[i]
    # The smaller cost is added last, after the offsets have canceled the larger one.
    total, rest = (cost, -reference_cost) if cost > reference_cost else (-reference_cost, cost)
    for level in range(len(offsets)):
        if offsets[level, c] != offsets[level, reference]:
            for term in (offsets[level, c], -offsets[level, reference]):
                total, rounding = two_sum(total, term)
                total, error = two_sum(total, error + rounding)
    return (total + rest) + error


@routine
def reduce_cost_row(candidates: CandidateCenters, i: int, distance_row: Array) -> None:
    """Convert row `i`'s squared distances to all centers into reduced costs, in place."""
    reference_sq = distance_row[candidates.reduction.references[i]]
    for c in range(candidates.reduction.offsets.shape[1]):
        distance_row[c] = compute_reduced_cost(candidates, i, c, distance_row[c], reference_sq)


@kernel
def reduce_cost_rows(
    row_indices: Array, candidates: CandidateCenters, distance_rows: Array
) -> None:
    for r, i in enumerate(row_indices):
        reduce_cost_row(candidates, i, distance_rows[r])


@inline
def _get_cost_factor(candidates: CandidateCenters, i: int) -> float:
    """Return the factor from row `i`'s distances to its costs. Reduced costs are weighted."""
    return 1.0 if len(candidates.reduction.offsets) else candidates.weights[i]


@inline
def _insert_sorted(
    centers: Array, costs: Array, prices: Array, rank: int, c: int, cost: float
) -> None:
    """Insert center `c` into `centers[:rank]` by cost + price, overwriting the entry at `rank`."""
    while rank and cost + prices[c] < costs[rank - 1] + prices[centers[rank - 1]]:
        centers[rank], costs[rank], rank = centers[rank - 1], costs[rank - 1], rank - 1
    centers[rank], costs[rank] = c, cost


@routine
def _update_row(
    X: Any, i: int, distance_row: Array, subset: CenterSubset, prices: Array, out: CandidateCenters
) -> None:
    """Rebuild row `i`'s candidates if `subset` has all centers, or else merge `subset` in."""
    centers, costs, priced = out.centers[i], out.costs[i], subset.priced_costs
    weight = _get_cost_factor(out, i)
    for column in range(len(subset.prices)):
        priced[column] = distance_row[column] * subset.scale * weight + subset.prices[column]
    count, lower_bound, last = 0, np.inf, len(centers) - 1
    if len(subset.indices) < len(prices):
        count, lower_bound = len(centers), out.lower_bounds[i]
        for rank in range(count):
            _insert_sorted(centers, costs, prices, rank, centers[rank], costs[rank])
        for c in centers:
            if subset.columns[c] != _NONE:
                priced[subset.columns[c]] = np.inf
    exact_rank = min(_N_EXACT_RANKS - 1, last)
    while True:
        column = find_argmin(priced)
        if count > last and priced[column] >= costs[exact_rank] + prices[centers[exact_rank]]:
            out.lower_bounds[i] = min(lower_bound, priced[column])
            return
        c, priced[column] = subset.indices[column], np.inf
        squared = (
            compute_sq_distance(get_row(X, i), subset.exact[c])
            if len(subset.exact)
            else distance_row[column]
        )
        if count > last:
            worst, value = costs[last] + prices[centers[last]], squared * weight + prices[c]
            lower_bound = min(lower_bound, max(worst, value))
            if value >= worst:
                continue
        _insert_sorted(centers, costs, prices, min(count, last), c, squared * weight)
        count += 1


@kernel
def update_candidates(
    X: Any,
    row_indices: Array,
    distance_rows: Array,
    subset: CenterSubset,
    prices: Array,
    out: CandidateCenters,
) -> None:
    """Update the candidates of `row_indices` from their `distance_rows` to `subset`."""
    for r, i in enumerate(row_indices):
        _update_row(X, i, distance_rows[r], subset, prices, out)


@kernel
def fill_candidate_costs(
    start: int, stop: int, X: Any, centers: Array, out: CandidateCenters
) -> None:
    for i in range(start, stop):
        for rank, c in enumerate(out.centers[i]):
            out.costs[i, rank] = compute_sq_distance(get_row(X, i), centers[c]) * out.weights[i]


@kernel
def assign_to_candidates(
    start: int,
    stop: int,
    candidates: CandidateCenters,
    prices: Array,
    out: PricedAssignment,
    sizes: Array,
) -> None:
    """Assign each row to the candidate of minimum cost + price, and count it in `sizes`."""
    for i in range(start, stop):
        best, min_value, second = 0, np.inf, candidates.lower_bounds[i]
        for rank in range(candidates.centers.shape[1]):
            value = candidates.costs[i, rank] + prices[np.uint32(candidates.centers[i, rank])]
            best = rank if value < min_value else best
            min_value, second = min(min_value, value), min(second, max(min_value, value))
        out.labels[i], out.costs[i] = candidates.centers[i, best], candidates.costs[i, best]
        out.exit_prices[i] = second - out.costs[i]
        sizes[out.labels[i]] += 1
