"""The costs of intervals of sorted values, and the best interval that ends at each index.

The interval (start, stop) contains `values[start:stop]`. Prefix sums from the first value would
suffer cancellation with an outlier or a large offset. So sums run outward from a pivot, and are
used only for intervals that contain it: no value outside an interval affects its cost.

The costs satisfy the quadrangle inequality, so the best start is nondecreasing in the stop.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, inline, routine


class SortedValues(NamedTuple):
    """Ascending values with positive weights, and buffers that are one element longer."""

    values: Array
    weights: Array
    degree: int  # 2 for squared distances to the mean, and 1 for distances to the median
    weight_sums: Array  # total weight between an index and the pivot; for means, its reciprocal
    moments: Array  # weighted sum of distances to the pivot; for means, their mean
    scatters: Array  # for means, the cost of the values between an index and the pivot
    is_canceled: Array  # one boolean, set by another thread to abort; the output is then invalid


@inline
def _accumulate_outward(data: SortedValues, pivot: int, count: int, step: int) -> None:
    """Accumulate `count` values: those before `pivot` if `step` is -1, or else those from it on."""
    origin, first = data.values[pivot], pivot - (step < 0)
    weight_sum = moment = mean = scatter = 0.0
    for offset in range(count):
        i, index = np.uint64(first + step * offset), np.uint64(pivot + step * (offset + 1))
        weight, distance, previous_sum = data.weights[i], abs(data.values[i] - origin), weight_sum
        weight_sum, moment = weight_sum + weight, moment + weight * distance
        if data.degree == 1:
            data.weight_sums[index], data.moments[index] = step * weight_sum, moment
        else:
            # Welford's update, whose terms are all nonnegative.
            scatter += weight * (previous_sum / weight_sum) * (distance - mean) ** 2
            mean = moment / weight_sum
            data.weight_sums[index] = 1 / weight_sum
            data.moments[index], data.scatters[index] = mean, scatter


@routine
def _accumulate_around_pivot(data: SortedValues, first: int, pivot: int, last: int) -> None:
    """Compute the sums for the intervals with first <= start <= pivot < stop <= last."""
    data.weight_sums[pivot] = 0.0 if data.degree == 1 else np.inf
    data.moments[pivot] = data.scatters[pivot] = 0.0
    _accumulate_outward(data, pivot, pivot - first, -1)
    _accumulate_outward(data, pivot, last - pivot, 1)


@inline
def _find_best_start_l2(
    data: SortedValues, totals: Array, low: int, high: int, stop: int
) -> tuple[float, int]:
    best: Any = low
    min_total, inverse_weight, mean = np.inf, data.weight_sums[stop], data.moments[stop]
    for start in range(np.uint64(low), np.uint64(high + 1)):
        merge_cost = (data.moments[start] + mean) ** 2 / (data.weight_sums[start] + inverse_weight)
        total = totals[start] + data.scatters[start] + merge_cost
        best = np.int64(start) if total <= min_total else best
        min_total = total if total < min_total else min_total
    return min_total + data.scatters[stop], best


@routine
def _find_best_start_l1(
    data: SortedValues, totals: Array, low: int, high: int, stop: int, pivot: int
) -> tuple[float, int]:
    weight_sums, moments, min_total, best = data.weight_sums, data.moments, np.inf, low
    median, upper = low, stop - 1
    while median < upper:
        middle = (median + upper) // 2
        if 2 * weight_sums[middle + 1] < weight_sums[low] + weight_sums[stop]:
            median = middle + 1
        else:
            upper = middle
    for start in range(low, high + 1):
        end_sum, median = weight_sums[start] + weight_sums[stop], max(median, start)
        while median < stop - 1 and 2 * weight_sums[median + 1] < end_sum:
            median += 1
        shift = (data.values[median] - data.values[pivot]) * (end_sum - 2 * weight_sums[median])
        total = totals[start] + (moments[start] - 2 * moments[median] - shift)
        if total <= min_total:
            min_total, best = total, start
    return min_total + moments[stop], best  # added last: an outlier in it would absorb the rest


@routine
def extend_paths(
    data: SortedValues,
    totals: Array,
    starts: tuple[int, int],
    stops: tuple[int, int],
    new_totals: Array,
    parents: Array,
) -> None:
    """For each stop, find the start that minimizes `totals[start]` plus the interval's cost.

    `starts` and `stops` are inclusive ranges, and every stop exceeds every start. The minima go to
    `new_totals` and their starts to `parents`. Each round solves the stops midway between those
    already solved.
    """
    (low, pivot), (first, last) = starts, stops
    _accumulate_around_pivot(data, low, pivot, last)
    stride = 1
    while stride <= last - first:
        stride *= 2
    top_stop = last
    while stride and not data.is_canceled[0]:
        for stop in range(top_stop, first - 1, -2 * stride):
            left = parents[stop - stride] if stop - stride >= first else low
            right = parents[stop + stride] if stop < last else pivot
            if data.degree == 1:
                best = _find_best_start_l1(data, totals, left, right, stop, pivot)
            else:
                best = _find_best_start_l2(data, totals, left, right, stop)
            new_totals[stop], parents[stop] = best
        stride //= 2
        top_stop = last - stride


@routine
def compute_interval_center(data: SortedValues, start: int, stop: int) -> float:
    """Return the mean or median. If the weight splits evenly, the median is a midpoint."""
    values, weights = data.values[start:stop], data.weights[start:stop]
    weight_sum = 0.0
    for weight in weights:
        weight_sum += weight
    median, cumulative = 0, weights[0]
    while 2 * cumulative < weight_sum:
        median += 1
        cumulative += weights[median]
    if data.degree == 1:
        return (values[median] + values[median + (2 * cumulative == weight_sum)]) / 2
    moment = 0.0
    for i, value in enumerate(values):
        moment += weights[i] * (value - values[median])
    return values[median] + moment / weight_sum


@routine
def compute_interval_cost(data: SortedValues, start: int, stop: int) -> float:
    center, cost = compute_interval_center(data, start, stop), 0.0
    for i in range(start, stop):
        distance = abs(data.values[i] - center)
        cost += data.weights[i] * (distance if data.degree == 1 else distance * distance)
    return cost
