"""The optimal partition of n sorted values into k intervals, in O(n) memory.

A partition is a path of cuts from 0 to n. With a penalty per interval instead of a constraint on
their number, one pass finds the optimal path, which is also optimal among paths of its length. The
search varies the penalty until that length is near k. The optimal paths of k and k + 1 intervals
interleave, so each remaining step takes one more pass.

Aggarwal, Schieber and Tokuyama (1994), "Finding a minimum-weight k-link path in graphs with the
concave Monge property and applications". Grønlund et al. (2017), "Fast exact k-means, k-medians and
Bregman divergence clustering in 1D".
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine
from .interval_costs import (
    SortedValues,
    compute_interval_center,
    compute_interval_cost,
    extend_paths,
)

_ZERO: Any = np.int64(0)  # a literal would make Numba compile each routine that takes it twice
_MAX_STEPS = 3  # of one interval each; beyond that, another penalty is cheaper
# After this many passes, a guess that gains little is followed by the secant slope, which always
# makes progress.
_UNCHECKED_GUESSES = 4


class PathWorkspace(NamedTuple):
    """Buffers with one element for each cut position."""

    totals: Array  # the cost of the best path to the cut
    trial_totals: Array
    parents: Array  # the previous cut on that path
    trial_parents: Array
    cuts: Array  # the current path
    short_path: Array  # the longest path found with fewer than k intervals
    long_path: Array  # the shortest path found with more than k


def allocate_path_workspace(n_values: int, degree: int) -> tuple[SortedValues, PathWorkspace]:
    """Allocate buffers for up to `n_values` values. `degree` is 2 for means and 1 for medians."""
    values, weights, weight_sums, moments, scatters, totals, trial_totals = np.empty(
        (7, n_values + 1)
    )
    data = SortedValues(values, weights, degree, weight_sums, moments, scatters, np.zeros(1, bool))
    return data, PathWorkspace(totals, trial_totals, *np.empty((5, n_values + 1), np.int64))


@inline
def _copy_prefix(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@routine
def _find_last_interval(
    data: SortedValues, paths: PathWorkspace, low: int, stop: int
) -> tuple[float, int]:
    """Return the minimum total at `stop`, and the last interval's start, at least `low`."""
    extend_paths(
        data, paths.totals, (low, stop - 1), (stop, stop), paths.trial_totals, paths.trial_parents
    )
    return paths.trial_totals[stop], paths.trial_parents[stop]


@routine
def _find_penalized_path(data: SortedValues, paths: PathWorkspace, n: int, penalty: float) -> int:
    """Write the optimal path under `penalty` to `paths.cuts`. Return its interval count.

    A block of stops is extended from the solved starts. The result is valid up to the first stop
    that has a better start inside the block, as in Wilber (1988), "The concave least-weight
    subsequence problem revisited".
    """
    totals, parents = paths.totals, paths.parents
    totals[0] = parents[0] = solved = _ZERO
    while solved < n:
        low, first = parents[solved], solved + 1
        last = min(n, first + 3 * (solved - low) // 4)
        extend_paths(data, totals, (low, solved), (first, last), totals, parents)
        for stop in range(first, last + 1):
            totals[stop] += penalty
        valid, invalid, stop = first, last + 1, last
        while valid + 1 < invalid:
            total, start = _find_last_interval(data, paths, first, stop)
            if total + penalty < totals[stop]:
                totals[stop], parents[stop], invalid = total + penalty, start, stop
            else:
                valid = stop
            stop = (valid + invalid) // 2
        if data.is_canceled[0]:
            return 0
        solved = min(invalid, last)
    count, cut = 0, n
    while cut:
        count, cut = count + 1, parents[cut]
    paths.cuts[count] = n
    for t in range(count, 0, -1):
        paths.cuts[t - 1] = parents[paths.cuts[t]]
    return count


@routine
def _resize_path(data: SortedValues, paths: PathWorkspace, count: int, new_count: int) -> None:
    """Convert the optimal path of `count` intervals into that of `new_count` = `count` ± 1.

    Each new cut lies in a window between two old cuts. Adjacent windows share an endpoint, so the
    parent of each window's first index is stored separately, in `first_parents`.
    """
    totals, parents, cuts, first_parents = paths.totals, paths.parents, paths.cuts, paths.long_path
    old_cuts, n, shift = paths.short_path, cuts[count], int(new_count < count)
    _copy_prefix(cuts, old_cuts, count + 1)
    totals[0] = low = high = _ZERO
    for t in range(1, new_count + 1):
        first, last = (old_cuts[t + shift - 1], old_cuts[t + shift]) if t < new_count else (n, n)
        total, start = np.inf, low
        if low < high == first:
            total, start = _find_last_interval(data, paths, low, first)
        if high < last:
            extend_paths(data, totals, (low, high), (max(first, high + 1), last), totals, parents)
        if data.is_canceled[0]:
            return
        if high < first:
            total, start = totals[first], parents[first]
        totals[first], first_parents[t], low, high = total, start, first, last
    cuts[new_count], cuts[new_count - 1] = n, first_parents[new_count]
    for t in range(new_count - 1, 0, -1):
        cuts[t - 1] = first_parents[t] if cuts[t] == old_cuts[t + shift - 1] else parents[cuts[t]]


@inline
def _splice_paths(paths: PathWorkspace, n_short: int, k: int) -> None:
    """Splice `long_path` and `short_path`, both optimal under one penalty, into `k` intervals."""
    extra, crossed = k - n_short, False
    for t in range(k + 1):
        crossed = crossed or (t > extra and paths.long_path[t] <= paths.short_path[t - extra])
        paths.cuts[t] = paths.short_path[t - extra] if crossed else paths.long_path[t]


@inline
def _estimate_penalty(data: SortedValues, n: int, k: int) -> float:
    """Estimate the gain from a `k`-th interval, assuming a piecewise uniform density.

    An outlier at either end is excluded, since it would dominate the estimate.
    """
    low, high = data.values[1], data.values[n - 2]
    first = int(low - data.values[0] > high - low)
    count = n - first - int(data.values[n - 1] - high > high - low)
    n_segments, power, root_sum = min(k, (n + 3) // 4), data.degree + 1.0, 0.0
    for s in range(n_segments):
        start, stop = first + s * count // n_segments, first + (s + 1) * count // n_segments
        root_sum += compute_interval_cost(data, start, stop) ** (1 / power)
    return data.degree * (root_sum / k) ** power


@routine
def _search_penalty(data: SortedValues, paths: PathWorkspace, n: int, k: int) -> int:
    """Write an optimal path of about `k` intervals (2 < k < n) to `cuts`. Return its length."""
    n_short, short_cost, max_penalty = 1, compute_interval_cost(data, _ZERO, n), np.inf
    n_long, long_cost, min_penalty = n, 0.0, 0.0
    paths.short_path[0], paths.short_path[1] = 0, n
    for cut in range(n + 1):
        paths.long_path[cut] = cut
    guess, may_guess, n_passes = _estimate_penalty(data, n, k), True, 0
    while True:
        guess = min(guess, (short_cost - long_cost) / (k - n_short))
        is_guess = may_guess and min_penalty < guess < max_penalty
        penalty = guess if is_guess else (short_cost - long_cost) / (n_long - n_short)
        count, cost = _find_penalized_path(data, paths, n, penalty), 0.0
        if abs(count - k) <= _MAX_STEPS or data.is_canceled[0]:
            return count
        is_between, n_passes = n_short < count < n_long, n_passes + 1
        if not (is_between or is_guess):
            _splice_paths(paths, n_short, k)
            return k
        for t in range(count):
            cost += compute_interval_cost(data, paths.cuts[t], paths.cuts[t + 1])
        is_converging = 2 * abs(count - k) <= min(k - n_short, n_long - k)
        if n_short <= count < k:
            n_short, short_cost, max_penalty = count, cost, penalty
            _copy_prefix(paths.cuts, paths.short_path, count + 1)
        elif k < count <= n_long:
            n_long, long_cost, min_penalty = count, cost, penalty
            _copy_prefix(paths.cuts, paths.long_path, count + 1)
        guess = penalty * (count / k) ** (data.degree + 1.0)
        may_guess = n_passes < _UNCHECKED_GUESSES or is_converging or not is_guess


@inline
def _merge_duplicates(values: Array, weights: Array, data: SortedValues) -> int:
    n = 0
    for i, value in enumerate(values):
        weight = weights[i] if len(weights) else 1.0
        if n and value == data.values[n - 1]:
            data.weights[n - 1] += weight
        elif weight > 0:
            data.values[n], data.weights[n], n = value, weight, n + 1
    return n


@kernel
def find_optimal_centers(
    values: Array, weights: Array, centers: Array, data: SortedValues, paths: PathWorkspace
) -> None:
    """Fill `centers` in ascending order, for sorted `values`.

    `weights` is empty if all are 1, and otherwise has a positive element. `data` and `paths` come
    from `allocate_path_workspace`. With too few distinct values, the last center is repeated.
    """
    n, k = _merge_duplicates(values, weights, data), len(centers)
    if n <= k:
        for t in range(k):
            centers[t] = data.values[min(t, n - 1)]
        return
    paths.cuts[0], paths.cuts[1] = 0, n
    count = _search_penalty(data, paths, n, k) if k > 2 else 1
    while count != k and not data.is_canceled[0]:
        new_count = count + 1 if count < k else count - 1
        _resize_path(data, paths, count, new_count)
        count = new_count
    if data.is_canceled[0]:  # `parents` may be incomplete, so no cut is valid
        return
    for t in range(k):
        centers[t] = compute_interval_center(data, paths.cuts[t], paths.cuts[t + 1])


@kernel
def label_values(start: int, stop: int, values: Array, centers: Array, labels: Array) -> None:
    """Label unsorted `values` with the nearest of ascending `centers`; the lowest wins a tie."""
    for i in range(start, stop):
        value, label, span = values[i], 0, len(centers)
        while span > 1:
            half = span // 2
            label += half * (centers[np.uint64(label + half)] < value)
            span -= half
        next_label = min(label + 1, len(centers) - 1)
        label += abs(centers[next_label] - value) < abs(centers[label] - value)
        while label and abs(centers[label - 1] - value) <= abs(centers[label] - value):
            label -= 1
        labels[i] = label
