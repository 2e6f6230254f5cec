"""An oracle for error messages: each must name a defect that the input really has."""

import re

import numpy as np


def count_distinct_rows(X):
    return len({tuple(row) for row in X.tolist()})


def has_unrepresentable_range(X):
    """Return True if float64 cannot hold the squares of both the largest and smallest values."""
    exponents = np.log10(abs(X[(X != 0) & np.isfinite(X)]), dtype=float)
    return bool(exponents.size) and np.ptp(exponents) > 250


def has_extreme_magnitude(X):
    largest = float(abs(X).max())
    return largest > 1e60 or 0 < largest < 1e-60


def exceeds_limit(value, limit):
    return abs(float(value)) > limit


# A pattern, and a predicate of X and the integers that the pattern captures.
CAUSES = {
    r"has no rows|array with 0 sample": lambda X: not len(X),
    r"has no columns|array with 0 feature": lambda X: not X.shape[1],
    r"only one row|(?:has|with) 1 sample": lambda X: len(X) == 1,
    r"X has one feature": lambda X: X.shape[1] == 1,
    r"n_clusters is (\d+), but there are only (\d+) rows": lambda X, k, n: k > n == len(X),
    r"n_components is (\d+), but there are only (\d+) rows": lambda X, k, n: k > n == len(X),
    r"n_samples=(\d+) should be >= n_clusters=(\d+)": lambda X, n, k: k > n == len(X),
    r"n_neighbors is (\d+), but there are only (\d+) other": lambda X, k, n: k > n == len(X) - 1,
    r"n_neighbors is (\d+), but there are only (\d+) indexed": lambda X, k, n: k > n == len(X),
    r"min_samples is (\d+), but the number of rows is only (\d+)": lambda X, k, n: k > n == len(X),
    r"n_neighbors = (\d+), n_samples_fit = (\d+)": lambda X, k, n: k >= n == len(X),
    r"Number of labels is (\d+)\.": lambda X, k: k == len(X) < 3,
    r"ks must hold": lambda X: count_distinct_rows(X) < 3 or len(X) == 3,
    r"All rows of X are equal": lambda X: count_distinct_rows(X) == 1,
    r"NaN.* \(first at row (\d+), column (\d+)\)": lambda X, i, j: not np.isfinite(X[i, j]),
    r"Column (\d+) of X has infinity \(first at row (\d+)\)": lambda X, j, i: np.isinf(X[i, j]),
    r"Row (\d+) of X has no value present": lambda X, i: np.isnan(X[i]).all(),
    r"Row (\d+) of X is all zeros": lambda X, i: not np.nan_to_num(X[i]).any(),
    r"^Row (\d+) of X is constant": lambda X, i: (X[i] == X[i, 0]).all(),
    r"resample of the features: Row (\d+) of X is constant": lambda X, i: X.shape[1] > 1,
    r"Row (\d+) of X has the latitude": lambda X, i: exceeds_limit(X[i, 0], np.pi / 2),
    r"Row (\d+) of X has the longitude": lambda X, i: exceeds_limit(X[i, 1], np.pi),
    r"X has (\d+) features, but the haversine": lambda X, d: 2 != d == X.shape[1],
    r"cannot hold the squares of both": has_unrepresentable_range,
    r"largest value of X is above 1e60 or below 1e-60": has_extreme_magnitude,
    r"too large to draw": lambda X: exceeds_limit(np.nanmax(abs(X)), 1e300),
}


def names_true_cause(message, X):
    """Return True if `message` states one of the `CAUSES`, and that statement holds for `X`."""
    return any(
        predicate(X, *map(int, match.groups()))
        for pattern, predicate in CAUSES.items()
        if (match := re.search(pattern, message))
    )
