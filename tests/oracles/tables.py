"""A mixed table as scaled features, from lists of plain values with None if missing."""

import statistics

import numpy as np

NORMAL_IQR = 2 * statistics.NormalDist().inv_cdf(0.75)


def _compute_location_and_scale(values, method):
    deviation = statistics.pstdev(values)
    if method == "robust":
        low, median, high = statistics.quantiles(values, method="inclusive")
        return median, high - low or NORMAL_IQR * deviation or 1
    scale = max(values) - min(values) if method == "range" else deviation
    return statistics.fmean(values), scale or 1


def _encode_indicators(fitted, column, method):
    """Every boolean and category has an indicator for each level."""
    present = [value for value in fitted if value is not None]
    levels = sorted(set(present))
    variance = sum(statistics.pvariance([float(v == level) for v in present]) for level in levels)
    scale = {"range": 2**0.5, "zscore": variance**0.5, "robust": NORMAL_IQR * variance**0.5}
    return [
        [np.nan if v is None else (v == level) / (scale[method] or 1) for v in column]
        for level in levels
    ]


def compute_scaled_features(fitted, method, later=None):
    """Of the table `fitted`, or of `later` rows. Only the distances between rows are defined."""
    features = []
    for name, column in (later or fitted).items():
        present = [value for value in fitted[name] if value is not None]
        if isinstance(present[0], str | bool):
            features += _encode_indicators(fitted[name], column, method)
        else:
            location, scale = _compute_location_and_scale(present, method)
            features.append([np.nan if v is None else (v - location) / scale for v in column])
    return np.array(features).T
