"""Hartigan's dip statistic: the distance from an empirical CDF to the nearest unimodal CDF.

Hartigan and Hartigan (1985), "The dip test of unimodality", section 4. Heights are row counts, so
the CDF steps from i to i + 1 at x[i].
"""

from ..jit import Array, kernel, routine


@routine
def _fill_hull(x: Array, low: int, high: int, side: float, knots: Array, heights: Array) -> int:
    """Compute the lower (`side` = 1) or upper (-1) hull of (x[i], i). Return the knot count."""
    n_knots = 0
    for i in range(low, high + 1):
        while n_knots > 1:
            a, b = knots[n_knots - 2], knots[n_knots - 1]
            if side * ((x[b] - x[a]) * (i - b) - (x[i] - x[b]) * (b - a)) > 0:
                break
            n_knots -= 1
        knots[n_knots] = i
        n_knots += 1
    for knot in range(n_knots - 1):
        a, b = knots[knot], knots[knot + 1]
        slope = (b - a) / (x[b] - x[a])
        for i in range(a, b):
            heights[i] = a + slope * (x[i] - x[a])
    heights[high] = high
    return n_knots


@kernel
def compute_dip(x: Array, knots: Array, heights: Array) -> float:
    """Return the dip of strictly increasing `x`. `knots` and `heights` are (2, len(x)) buffers."""
    lower_knots, upper_knots, minorant, majorant = knots[0], knots[1], heights[0], heights[1]
    low, high, max_deviation = 0, len(x) - 1, 0.0
    while low < high:  # [low, high] is the modal interval
        n_lower = _fill_hull(x, low, high, 1.0, lower_knots, minorant)
        n_upper = _fill_hull(x, low, high, -1.0, upper_knots, majorant)
        max_spread, argmax = 0.0, low
        for i in range(low, high + 1):
            if majorant[i] - minorant[i] > max_spread:
                max_spread, argmax = majorant[i] - minorant[i], i
        if max_spread <= max_deviation:
            break
        new_low, new_high = low, high
        for i in lower_knots[:n_lower]:
            if i <= argmax:
                new_low = i
        for i in upper_knots[:n_upper]:
            if i >= argmax:
                new_high = min(new_high, i)
        for i in range(low, new_low):
            max_deviation = max(max_deviation, i - minorant[i])
        for i in range(new_high, high):
            max_deviation = max(max_deviation, majorant[i] - i)
        if new_low == low and new_high == high:  # the hulls differ only by rounding
            break
        low, high = new_low, new_high
    return (max_deviation + 1) / (2 * len(x))
