"""The dip by its definition, as one linear program for each index of the mode."""

import numpy as np
from scipy.optimize import linprog


def compute_dip(values):
    x, n = np.sort(values), len(values)
    return min(_compute_distance(x, n, mode) for mode in range(n))


def _compute_distance(x, n, mode):
    """The unknowns are the heights at each value, with two at the mode, and then the distance."""
    positions = np.insert(x, mode, x[mode])
    unit = np.eye(n + 2)
    heights, distance = unit[:-1], unit[-1]
    steps = np.arange(n + 1) / n
    upper_bounds = np.insert(steps[:-1], mode + 1, steps[mode + 1])
    lower_bounds = np.insert(steps[1:], mode, steps[mode])
    rises, runs = np.diff(heights, axis=0), np.diff(positions)
    convex = np.diff(rises[:mode] / runs[:mode, None], axis=0)
    concave = np.diff(rises[mode + 1 :] / runs[mode + 1 :, None], axis=0)
    rows = np.vstack([heights - distance, -heights - distance, -rises, -convex, concave])
    limits = np.concatenate([upper_bounds, -lower_bounds, np.zeros(len(rows) - 2 * (n + 1))])
    return linprog(distance, rows, limits, bounds=(0, 1)).fun
